"""Many targets at once, on simulated data, as in a linear probe of a network's activations."""

import numpy as np
from sklearn import linear_model

import leastwise as lw
from benchmarks.timing import US, race, row, shape

GRID = np.logspace(-2, 4, 13)


def simulated(rows, columns, targets):
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, columns))
    noise = random.standard_normal((rows, targets))
    return X, X @ random.standard_normal((columns, targets)) + noise


def compared(name, alpha, rows, columns, targets, *, note=""):
    X, Y = simulated(rows, columns, targets)

    def fit_by(package):
        return lambda: getattr(package, name)(alpha).fit(X, Y).coef_

    times = race({US: fit_by(lw), "sklearn": fit_by(linear_model)}, budget=8)
    return row(f"`{name}`, {shape(rows, columns)}, {targets:,} targets{note}", times, target=2)


def many():
    yield compared("RidgeCV", GRID, 3_000, 512, 100)
    yield compared("RidgeCV", GRID, 300, 2_048, 50)
    yield compared("Ridge", 1.0, 2_000, 64, 4_000)
    yield compared("Ridge", 1.0, 2_000, 64, 40_000)
    yield compared("Ridge", np.geomspace(0.1, 100, 4_000), 2_000, 64, 4_000, note=", an alpha each")
