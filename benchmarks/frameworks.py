"""One epoch on each back end, beside its framework's fastest loop.

Each loop shuffles once an epoch, and has its gradient written out. Each framework runs in a process
of its own.
"""

import json
import statistics
import sys
from pathlib import Path

import numpy as np

import leastwise as lw
from benchmarks.descent import standardised
from benchmarks.timing import US, elsewhere, race, row, shape

RATE = 0.001
JOBS = [(6_132, 7, 128), (6_132, 7, 10), (200_000, 32, 128)]
NATIVE_TARGET = 3  # against lax.scan


def torch_loop(Z, y, batch_size):
    import torch

    Z = torch.tensor(Z)
    y = torch.tensor(y)
    weights = torch.zeros(Z.shape[1], dtype=torch.float64)

    @torch.inference_mode()
    def epoch():
        order = torch.randperm(len(y))
        batches = Z.index_select(0, order).split(batch_size)
        for features, targets in zip(batches, y[order].split(batch_size), strict=True):
            errors = torch.addmv(targets, features, weights, beta=-1)
            weights.addmv_(features.T, errors, alpha=-RATE / batch_size)

    return {"sliced tensors": epoch}


def shuffled_batches(random, rows, batch_size):
    """Row numbers, a batch to a line. The last few rows, short of a batch, are left out."""
    return random.permutation(rows)[: rows // batch_size * batch_size].reshape(-1, batch_size)


def keras_loop(Z, y, batch_size):
    import tensorflow as tf

    random = np.random.default_rng(0)
    on_device = tf.constant(Z), tf.constant(y)

    @tf.function(jit_compile=True)
    def loop(batches, Z, y):
        weights = tf.zeros(Z.shape[1], tf.float64)
        for batch in batches:
            features = tf.gather(Z, batch)
            errors = tf.linalg.matvec(features, weights) - tf.gather(y, batch)
            weights -= RATE / batch_size * tf.linalg.matvec(features, errors, transpose_a=True)
        return weights

    def epoch():
        loop(tf.constant(shuffled_batches(random, len(y), batch_size)), *on_device).numpy()

    return {"a loop compiled by XLA": epoch}


def mxnet_loop(Z, y, batch_size):
    from mxnet import nd

    random = np.random.default_rng(0)

    def epoch():
        order = random.permutation(len(y))
        rows = nd.array(Z[order], dtype="float64")
        targets = nd.array(y[order, None], dtype="float64")
        weights = nd.zeros((Z.shape[1], 1), dtype="float64")
        for start in range(0, len(y), batch_size):
            batch = slice(start, start + batch_size)
            features = rows[batch]
            errors = nd.linalg.gemm(features, weights, targets[batch], beta=-1)
            weights = nd.linalg.gemm(
                features, errors, weights, transpose_a=True, alpha=-RATE / batch_size
            )
        nd.waitall()

    return {"sliced arrays": epoch}


def jax_loop(Z, y, batch_size):
    import jax

    jax.config.update("jax_enable_x64", True)
    random = np.random.default_rng(0)
    on_device = jax.device_put((Z, y))

    @jax.jit
    def scan(batches, Z, y):
        def step(weights, batch):
            return weights - RATE / batch_size * ((Z[batch] @ weights - y[batch]) @ Z[batch]), None

        return jax.lax.scan(step, np.zeros(Z.shape[1]), batches)[0]

    def epoch():
        scan(shuffled_batches(random, len(y), batch_size), *on_device).block_until_ready()

    return {"lax.scan": epoch}


LOOPS = {"torch": torch_loop, "keras": keras_loop, "jax": jax_loop, "mxnet": mxnet_loop}


def our_epoch(X, y, batch_size, backend):
    """The median epoch in a fit's own history: the shared loop counts, and compiling does not."""
    epochs = 12 if len(y) < 10_000 else 5
    model = lw.GradientDescentRegressor(
        batch_size, RATE, epochs=epochs, stop="never", backend=backend
    ).fit(X, y)
    return statistics.median(np.diff([epoch["seconds"] for epoch in model.history_]))


def measure(backend):
    for rows, columns, batch_size in JOBS:
        X, y = standardised(rows, columns)
        Z = np.column_stack([np.ones(len(y)), X])
        fastest = race(LOOPS[backend](Z, y, batch_size), agree=None)
        job = f"{shape(rows, columns)}, batch {batch_size}"
        yield row(f"{backend}: {job}", {US: our_epoch(X, y, batch_size, backend)} | fastest)
        if backend == "jax":
            native = {US: our_epoch(X, y, batch_size, "native")}
            yield row(f"native: {job}", native | fastest, NATIVE_TARGET)


def epochs():
    for backend in LOOPS:
        python = Path(".venv-mxnet/bin/python") if backend == "mxnet" else sys.executable
        yield from elsewhere(python, "benchmarks.frameworks", backend)


if __name__ == "__main__":
    print(json.dumps(list(measure(sys.argv[1]))))
