"""Ridge on wide, float32 and strongly correlated arrays."""

import os

import numpy as np
from sklearn import linear_model

import leastwise as lw
from benchmarks.timing import MANY_CORES, US, needs_many_cores, race, row, scaled, shape, simulated

PRODUCT = "`X.T @ X`"
WITHIN_PRODUCT = 0.77  # no more than 1.3 times as long


def _race(X, y, agree=1e-6):
    def bare_product():
        X.T @ X

    contenders = {
        US: lambda: lw.Ridge().fit(X, y).coef_,
        "sklearn": lambda: linear_model.Ridge(solver="cholesky").fit(X, y).coef_,
        PRODUCT: bare_product,
    }
    return race(contenders, agree=agree)


def ridge():
    for size in [(20_000, 2_000), (12_000, 4_000)]:
        times = _race(*simulated(size[0], scaled(size[1], floor=100)))
        for peer, target in (("sklearn", 1), (PRODUCT, WITHIN_PRODUCT)):
            yield row(shape(*size), {US: times[US], peer: times[peer]}, target)

    job = f"{shape(30_000, 4_000)}, {MANY_CORES} cores"
    if os.cpu_count() < MANY_CORES:
        yield needs_many_cores(job, "1× sklearn")
    else:
        yield row(job, _race(*simulated(30_000, scaled(4_000, floor=100))), 1, against="sklearn")

    random = np.random.default_rng(0)
    for rows, columns in [(50_000, 768), (20_000, 2_048)]:
        X = random.standard_normal((scaled(rows), scaled(columns, floor=100)), np.float32)
        Y = X @ random.standard_normal((X.shape[1], 100), np.float32)
        Y += random.standard_normal(Y.shape, np.float32)
        job = f"{shape(rows, columns)}, float32, 100 targets"
        yield row(job, _race(X, Y, agree=1e-4), 1, against="sklearn")

    X = random.standard_normal((scaled(200_000), 20)) @ random.standard_normal((20, 200))
    X += 0.01 * X.std() * random.standard_normal(X.shape)
    y = X @ random.standard_normal(200) + random.standard_normal(len(X))
    yield row(f"{shape(200_000, 200)} of rank 20, with 1% noise", _race(X, y), 3, against="sklearn")
