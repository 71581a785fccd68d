"""The direct fit on arrays in memory."""

import tracemalloc
from contextlib import suppress

import glum
import numpy as np
from polars_ds.linear_models import LR
from sklearn import linear_model

import leastwise as lw
from benchmarks.timing import US, race, row, shape, simulated

SHAPES = {
    (6_132, 7): 1,
    (5_000_000, 8): 3,
    (1_000_000, 32): 3,
    (500_000, 100): 2,
    (50_000, 1_000): 1.4,
}


def peers(X, y):
    contenders = {
        US: lambda: lw.LinearRegression().fit(X, y).coef_,
        "sklearn": lambda: linear_model.LinearRegression().fit(X, y).coef_,
        "sklearn Ridge": lambda: linear_model.Ridge(1e-9).fit(X, y).coef_,
        "glum": lambda: glum.GeneralizedLinearRegressor(alpha=0).fit(X, y).coef_,
        "polars-ds": lambda: LR(has_bias=True).fit(X, y.reshape(-1, 1)).coeffs(),
    }
    with suppress(ImportError):  # built for x86-64 only
        from sklearnex.linear_model import LinearRegression

        contenders["sklearn-intelex"] = lambda: LinearRegression().fit(X, y).coef_
    return contenders


def arrays():
    for size, target in SHAPES.items():
        times = race(peers(*simulated(*size)), rounds=3)
        yield row(shape(*size), times, target)
        if target == 1:
            yield row(shape(*size), {name: times[name] for name in (US, "sklearn")}, 4)


def redundant():
    for size in SHAPES:
        X, y = simulated(*size)
        for kind, remainder in (("redundant", 0), ("nearly redundant", 1e-5)):
            X[:, -1] = (
                X[:, 0] + X[:, 1] + remainder * np.random.default_rng(1).standard_normal(len(y))
            )
            contenders = peers(X, y)
            yield row(
                f"{shape(*size)}, {kind}",
                race({name: contenders[name] for name in (US, "sklearn")}, rounds=2),
                2,
            )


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
