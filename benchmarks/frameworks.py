"""One epoch on each back end, beside its framework's usual loop.

Each framework runs in a process of its own.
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
JOBS = [(6_132, 7, 128), (6_132, 7, 10), (500_000, 32, 128)]


def torch_loop(X, y, batch_size):
    import torch

    rows = torch.utils.data.TensorDataset(torch.tensor(X), torch.tensor(y[:, None]))
    loader = torch.utils.data.DataLoader(rows, batch_size, shuffle=True)
    model = torch.nn.Linear(X.shape[1], 1, dtype=torch.float64)
    optimiser = torch.optim.SGD(model.parameters(), RATE)

    def epoch():
        for features, targets in loader:
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(model(features), targets).backward()
            optimiser.step()

    return {"DataLoader": epoch}


def keras_loop(X, y, batch_size):
    import keras

    model = keras.Sequential(
        [keras.Input(X.shape[1:], dtype="float64"), keras.layers.Dense(1, dtype="float64")]
    )
    model.compile(keras.optimizers.SGD(RATE), "mse")
    return {"fit": lambda: model.fit(X, y, batch_size, verbose=0) and None}


def mxnet_loop(X, y, batch_size):
    from mxnet import autograd, gluon, nd

    loader = gluon.data.DataLoader(gluon.data.ArrayDataset(X, y), batch_size, shuffle=True)
    model, loss = gluon.nn.Dense(1, dtype="float64"), gluon.loss.L2Loss()
    model.initialize()
    trainer = gluon.Trainer(model.collect_params(), "sgd", {"learning_rate": RATE})

    def epoch():
        for features, targets in loader:
            with autograd.record():
                error = loss(model(features), targets)
            error.backward()
            trainer.step(len(targets))
        nd.waitall()

    return {"gluon DataLoader": epoch}


def jax_loop(X, y, batch_size):
    import jax

    jax.config.update("jax_enable_x64", True)
    Z, random = np.column_stack([np.ones(len(y)), X]), np.random.default_rng(0)
    on_device = jax.device_put((Z, y))

    @jax.jit
    def step(weights, features, targets):
        return weights - RATE * jax.grad(lambda w: ((features @ w - targets) ** 2).mean() / 2)(
            weights
        )

    @jax.jit
    def scan(weights, batches, Z, y):
        return jax.lax.scan(lambda w, batch: (step(w, Z[batch], y[batch]), None), weights, batches)[
            0
        ]

    def stepped():
        weights, order = np.zeros(Z.shape[1]), random.permutation(len(y))
        for batch in (order[start : start + batch_size] for start in range(0, len(y), batch_size)):
            weights = step(weights, Z[batch], y[batch])
        weights.block_until_ready()

    def scanned():
        batches = random.permutation(len(y))[: len(y) // batch_size * batch_size].reshape(
            -1, batch_size
        )
        scan(np.zeros(Z.shape[1]), batches, *on_device).block_until_ready()

    return {"jitted step": stepped, "lax.scan": scanned}


def our_epoch(X, y, batch_size, backend):
    """The median epoch in a fit's own history: the shared loop counts, and compiling does not."""
    epochs = 30 if len(y) < 10_000 else 4
    model = lw.GradientDescentRegressor(
        batch_size, RATE, epochs=epochs, stop="never", backend=backend
    ).fit(X, y)
    return statistics.median(np.diff([epoch["seconds"] for epoch in model.history_]))


def measure(backend):
    for rows, columns, batch_size in JOBS:
        X, y = standardised(rows, columns)
        usual = race(globals()[f"{backend}_loop"](X, y, batch_size), agree=None, rounds=3, budget=8)
        job, ours = (
            f"{shape(rows, columns)}, batch {batch_size}",
            {US: our_epoch(X, y, batch_size, backend)},
        )
        first = next(iter(usual))
        yield row(f"{backend}: {job}", ours | {first: usual[first]}, 4 if batch_size == 128 else 1)
        if (rows, batch_size) == (6_132, 128) and backend in ("torch", "jax"):
            peer, target = ("DataLoader", 200) if backend == "torch" else ("lax.scan", 3)
            yield row(
                f"native: {job}",
                {US: our_epoch(X, y, batch_size, "native"), f"{backend} {peer}": usual[peer]},
                target,
            )


def epochs():
    for backend in ("torch", "keras", "jax", "mxnet"):
        python = Path(".venv-mxnet/bin/python") if backend == "mxnet" else sys.executable
        yield from elsewhere(python, "benchmarks.frameworks", backend)


if __name__ == "__main__":
    print(json.dumps(list(measure(sys.argv[1]))))
