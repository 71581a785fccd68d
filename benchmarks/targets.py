"""Many targets at once, on simulated data, as in a linear probe of a network's activations."""

import numpy as np
from sklearn import linear_model

import leastwise as lw
from benchmarks.timing import US, race, row, scaled, shape

GRID = np.logspace(-2, 4, 13)


def simulated(rows, columns, targets):
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, columns))
    noise = random.standard_normal((rows, targets))
    return X, X @ random.standard_normal((columns, targets)) + noise


def compared(name, alpha, rows, columns, targets, *, note=""):
    X, Y = simulated(scaled(rows), scaled(columns, floor=64), scaled(targets, floor=4_000))

    # One decomposition then serves every target's strength.
    options = {"solver": "svd"} if name == "Ridge" and np.ndim(alpha) else {}
    contenders = {
        US: lambda: getattr(lw, name)(alpha).fit(X, Y).coef_,
        "sklearn": lambda: getattr(linear_model, name)(alpha, **options).fit(X, Y).coef_,
    }
    times = race(contenders)
    return row(f"`{name}`, {shape(rows, columns)}, {targets:,} targets{note}", times, target=2)


def many():
    yield compared("RidgeCV", GRID, 3_000, 512, 100)
    yield compared("RidgeCV", GRID, 300, 2_048, 50)
    yield compared("Ridge", 1.0, 2_000, 64, 4_000)
    yield compared("Ridge", 1.0, 2_000, 64, 40_000)
    yield compared("Ridge", np.geomspace(0.1, 100, 4_000), 2_000, 64, 4_000, note=", an alpha each")
