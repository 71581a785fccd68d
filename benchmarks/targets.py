"""Many targets at once, on simulated data, as in a linear probe of a network's activations."""

import numpy as np
from sklearn import linear_model

import leastwise as lw
from benchmarks.timing import US, race, row, shape

GRID = np.logspace(-2, 4, 13)
FLOAT32_AGREEMENT = 1e-3  # scikit-learn solves float32 rows in float32


def simulated(rows, columns, targets, dtype=np.float64):
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, columns), dtype)
    noise = random.standard_normal((rows, targets), dtype)
    return X, X @ random.standard_normal((columns, targets), dtype) + noise


def compared(name, alpha, rows, columns, targets, *, dtype=np.float64, note="", target=2):
    X, Y = simulated(rows, columns, targets, dtype)

    def fit_by(package):
        return lambda: getattr(package, name)(alpha).fit(X, Y).coef_

    agree = FLOAT32_AGREEMENT if dtype == np.float32 else 1e-6
    times = race({US: fit_by(lw), "sklearn": fit_by(linear_model)}, agree=agree, budget=8)
    return row(f"`{name}`, {shape(rows, columns)}, {targets:,} targets{note}", times, target)


def many():
    yield compared("RidgeCV", GRID, 3_000, 512, 100)
    yield compared("RidgeCV", GRID, 300, 2_048, 50)
    yield compared("Ridge", 1.0, 2_000, 64, 4_000)
    yield compared("Ridge", 1.0, 2_000, 64, 40_000)
    yield compared("Ridge", np.geomspace(0.1, 100, 4_000), 2_000, 64, 4_000, note=", an alpha each")
    for rows, columns in ((50_000, 768), (20_000, 2_048)):
        yield compared(
            "Ridge", 1.0, rows, columns, 100, dtype=np.float32, note=", float32", target=1
        )
