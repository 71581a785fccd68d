"""The direct fit on arrays in memory."""

import tracemalloc
from contextlib import suppress
from functools import partial

import numpy as np
from polars_ds.linear_models import LR
from sklearn import linear_model

import leastwise as lw
from benchmarks.by_hand import NUMPY, shortest_slopes_by_hand
from benchmarks.timing import US, is_smoke, race, row, shape, simulated

SHAPES = {
    (6_132, 7): 1,
    (5_000_000, 8): 3,
    (1_000_000, 32): 3,
    (500_000, 100): 2,
    (50_000, 1_000): 1.4,
}
SMALL = (6_132, 7)
REDUNDANT_SHAPES = [SMALL, (1_000_000, 32), (20_000, 1_000)]


def peers(X, y):
    contenders = {
        US: lambda: lw.LinearRegression().fit(X, y).coef_,
        "sklearn Ridge": lambda: linear_model.Ridge(1e-9).fit(X, y).coef_,
        "polars-ds": lambda: LR(has_bias=True).fit(X, y.reshape(-1, 1)).coeffs(),
    }
    with suppress(ImportError):  # built for x86-64 only
        from sklearnex.linear_model import LinearRegression

        contenders["sklearn-intelex"] = lambda: LinearRegression().fit(X, y).coef_
    return contenders


def by_lstsq(X, y):
    return {"sklearn": lambda: linear_model.LinearRegression().fit(X, y).coef_}


def sample(rows, columns):
    """A smoke run has fewer columns too, so that the rows still outnumber them."""
    return simulated(rows, min(columns, 100) if is_smoke() else columns)


def arrays():
    for size, target in SHAPES.items():
        X, y = sample(*size)
        times = race(peers(X, y) | (by_lstsq(X, y) if size == SMALL else {}))
        yield row(shape(*size), times, target)
        if size == SMALL:
            yield row(shape(*size), times, 4, against="sklearn")


def redundant():
    """The normal equations serve for an exact redundancy, but lose their digits near one."""
    for size in REDUNDANT_SHAPES:
        X, y = sample(*size)
        X = X.copy()
        ours = {US: peers(X, y)[US]}
        X[:, -1] = X[:, 0] + X[:, 1]
        times = race(ours | {NUMPY: partial(shortest_slopes_by_hand, X, y)})
        yield row(f"{shape(*size)}, redundant", times, 2)
        X[:, -1] += 1e-5 * np.random.default_rng(1).standard_normal(len(y))
        yield row(f"{shape(*size)}, nearly redundant", race(ours | by_lstsq(X, y)), 2)


def memory():
    for size in list(SHAPES)[1:4]:
        X, y = simulated(*size)
        lw.LinearRegression().fit(X, y)
        tracemalloc.start()  # sees NumPy's and numba's allocations alike
        lw.LinearRegression().fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield [
            shape(*size),
            f"{X.nbytes / 1e6:.0f} MB",
            f"{peak / 1e6:.2f} MB",
            f"{peak / X.nbytes:.2%}",
        ]


memory.header = ["Shape", "Input", "Extra memory at the peak", "Share (target: under 10%)"]
