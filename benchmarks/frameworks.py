"""One epoch on each back end, beside its framework's fastest loops.

Each loop shuffles once an epoch, takes the short last batch, and has its gradient written out.
Before it is timed, it must reach our weights. Each framework runs in a process of its own.
"""

import json
import math
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.testing import assert_allclose

import leastwise as lw
from benchmarks.descent import standardised
from benchmarks.timing import US, elsewhere, race, row, scaled, shape

RATE = 0.001
JOBS = [(6_132, 7, 128), (6_132, 7, 10), (200_000, 32, 128)]
NATIVE_TARGET = 3  # against lax.scan
STEPS = 100_000  # in our fit: enough that the Keras back end is compiled for the median epoch
EARLY_EPOCHS = 10  # which the Keras back end runs before it compiles
CHECKED_EPOCHS = 2  # the second shows that a loop carries its weights over


class Loop(NamedTuple):
    """A peer. `epoch` takes an order of the rows, and returns the weights after them."""

    epoch: Callable
    shuffle: Callable = np.random.default_rng(0).permutation

    def shuffled_epoch(self, rows):
        return self.epoch(self.shuffle(rows))


def whole_and_short(order, batch_size):
    """The whole batches, one to a line, and the rows left over."""
    end = len(order) // batch_size * batch_size
    return order[:end].reshape(-1, batch_size), order[end:]


def torch_loops(Z, y, batch_size):
    import torch

    Z = torch.tensor(Z)
    y = torch.tensor(y)

    def gathered_step(weights, batch):
        features = Z.index_select(0, batch)
        errors = y.index_select(0, batch).addmv_(features, weights, beta=-1)
        weights.addmv_(features.T, errors, alpha=-RATE / len(batch))

    @torch.inference_mode()
    def gathered(weights, order):
        for batch in torch.as_tensor(order).split(batch_size):
            gathered_step(weights, batch)
        return weights

    @torch.inference_mode()
    def sliced(weights, order):
        whole, short = whole_and_short(torch.as_tensor(order), batch_size)
        batches = Z.index_select(0, whole.ravel()).unflatten(0, whole.shape)
        for features, transposed, targets in zip(batches, batches.mT, y.take(whole), strict=True):
            errors = targets.addmv_(features, weights, beta=-1)
            weights.addmv_(transposed, errors, alpha=-RATE / batch_size)
        if len(short):
            gathered_step(weights, short)
        return weights

    return {
        name: Loop(partial(epoch, Z.new_zeros(Z.shape[1])), shuffle=torch.randperm)
        for name, epoch in {"sliced tensors": sliced, "gathered batches": gathered}.items()
    }


def keras_loops(Z, y, batch_size):
    import tensorflow as tf

    on_device = tf.constant(Z), tf.constant(y)
    weights = tf.zeros(Z.shape[1], tf.float64)

    @tf.function(jit_compile=True)
    def loop(weights, order, Z, y):
        def step(weights, batch):
            features = tf.gather(Z, batch)
            errors = tf.linalg.matvec(features, weights) - tf.gather(y, batch)
            return weights - RATE / len(batch) * tf.linalg.matvec(features, errors, True)

        end = len(order) // batch_size * batch_size
        for batch in tf.reshape(order[:end], (-1, batch_size)):
            weights = step(weights, batch)
        return step(weights, order[end:]) if end < len(order) else weights

    traced = loop.get_concrete_function(weights, tf.TensorSpec([len(y)], tf.int64), *on_device)

    def epoch(order):
        nonlocal weights
        weights = traced(weights, tf.constant(order), *on_device)
        return weights.numpy()

    return {"a loop compiled by XLA": Loop(epoch)}


def mxnet_loops(Z, y, batch_size):
    from mxnet import nd, sym

    array = partial(nd.array, dtype="float64")
    inputs = {"Z": array(Z), "y": array(y[:, None]), "weights": array(np.zeros((Z.shape[1], 1)))}

    def gather(rows):
        return [sym.take(sym.var(name), sym.var(rows)) for name in ("Z", "y")]

    def step(batch, weights, size=batch_size):
        features, targets = batch
        errors = sym.linalg.gemm(features, weights, targets, beta=-1)
        return [], sym.linalg.gemm(features, errors, weights, transpose_a=True, alpha=-RATE / size)

    _, end = sym.contrib.foreach(step, gather("whole"), sym.var("weights"))
    left_over = len(y) % batch_size
    if left_over:
        _, end = step(gather("short"), end, left_over)
    graph = nd.CachedOp(end)
    names = end.list_inputs()

    def epoch(order):
        inputs["whole"], inputs["short"] = map(array, whole_and_short(order, batch_size))
        inputs["weights"] = graph(*(inputs[name] for name in names))
        return inputs["weights"].asnumpy().ravel()

    return {"a symbolic loop": Loop(epoch)}


def jax_loops(Z, y, batch_size):
    import jax

    jax.config.update("jax_enable_x64", True)
    on_device = jax.device_put((Z, y))
    weights = jax.device_put(np.zeros(Z.shape[1]))

    @jax.jit
    def scan(weights, order, Z, y):
        def step(weights, batch):
            return weights - RATE / len(batch) * ((Z[batch] @ weights - y[batch]) @ Z[batch]), None

        whole, short = whole_and_short(order, batch_size)
        weights, _ = jax.lax.scan(step, weights, whole)
        return step(weights, short)[0] if len(short) else weights

    def epoch(order):
        nonlocal weights
        weights = scan(weights, order, *on_device)
        return weights.block_until_ready()

    return {"lax.scan": Loop(epoch)}


LOOPS = {"torch": torch_loops, "keras": keras_loops, "jax": jax_loops, "mxnet": mxnet_loops}


def check(loops, X, y, batch_size):
    """Each loop, given the rows in their own order, reaches the weights that we reach."""
    ours = lw.GradientDescentRegressor(
        batch_size, RATE, epochs=CHECKED_EPOCHS, stop="never", shuffle=False
    ).fit(X, y)
    for name, loop in loops.items():
        for _ in range(CHECKED_EPOCHS):
            weights = loop.epoch(np.arange(len(y)))
        assert_allclose(weights, [ours.intercept_, *ours.coef_], rtol=1e-9, err_msg=name)


def our_epochs(X, y, batch_size, backend):
    """The seconds of each epoch but the first, from a fit's own history. The shared loop counts."""
    epochs = math.ceil(scaled(STEPS) * batch_size / len(y))
    model = lw.GradientDescentRegressor(
        batch_size, RATE, epochs=epochs, stop="never", backend=backend
    ).fit(X, y)
    return np.diff([epoch["seconds"] for epoch in model.history_])


def measure(backend):
    for rows, columns, batch_size in JOBS:
        X, y = standardised(rows, columns)
        loops = LOOPS[backend](np.column_stack([np.ones(len(y)), X]), y, batch_size)
        check(loops, X, y, batch_size)
        contenders = {name: partial(loop.shuffled_epoch, len(y)) for name, loop in loops.items()}
        peers = race(contenders, agree=None)

        job = f"{shape(rows, columns)}, batch {batch_size}"
        ours = our_epochs(X, y, batch_size, backend)
        yield row(f"{backend}: {job}", {US: np.median(ours)} | peers)
        if backend == "keras":
            early = np.median(ours[:EARLY_EPOCHS])
            yield row(f"keras, before it compiles: {job}", {US: early} | peers)
        if backend == "jax":
            native = np.median(our_epochs(X, y, batch_size, "native"))
            yield row(f"native: {job}", {US: native} | peers, NATIVE_TARGET)


def epochs():
    for backend in LOOPS:
        python = Path(".venv-mxnet/bin/python") if backend == "mxnet" else sys.executable
        yield from elsewhere(python, "benchmarks.frameworks", backend)


if __name__ == "__main__":
    print(json.dumps(list(measure(sys.argv[1]))))
