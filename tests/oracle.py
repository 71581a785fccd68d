"""Least squares in exact rational arithmetic, and the small table that many tests share."""

from fractions import Fraction

import numpy as np
import pandas as pd

A = np.arange(1.0, 9.0)
B = np.array([6.0, 2, 7, 3, 9, 1, 8, 4])
Y = np.array([15.0, 13, 22, 21, 30, 26, 37, 37])
Y0 = np.array([50.0, 51, 49, 50, 51, 52, 48, 49])
W = np.array([1.0, 3, 1, 2, 5, 1, 4, 2])
E = np.array([1.0, -1, 0, 1, -1, 0, 1, -1])
G = list("ppqqrrpq")
AB = np.column_stack([A, B])


def exact_fit(X, y, weights=None, intercept=True, ridge=0):
    """The coefficients, intercept first, or None if they are not unique."""
    ones = [Fraction(1)] if intercept else []
    rows = [ones + _fractions([*x, target]) for x, target in zip(X, y, strict=True)]
    weights = [1] * len(rows) if weights is None else _fractions(weights)
    size = len(rows[0]) - 1

    def cross_product(i, j):
        return sum(weight * row[i] * row[j] for row, weight in zip(rows, weights, strict=True))

    normal_equations = [[cross_product(i, j) for j in range(size + 1)] for i in range(size)]
    for i in range(len(ones), size):
        normal_equations[i][i] += Fraction(ridge)
    return _solve(normal_equations)


def _fractions(values):
    return [Fraction(float(value)) for value in values]


def _solve(system):
    """Gauss-Jordan elimination on rows that end in their right-hand sides. None if singular."""
    for k in range(len(system)):
        if system[k][k] == 0:
            return None
        pivot = [value / system[k][k] for value in system[k]]
        system = [[v - row[k] * p for v, p in zip(row, pivot, strict=True)] for row in system]
        system[k] = pivot
    return np.array([float(row[-1]) for row in system])


def correct_digits(values, certified):
    """The fewest correct digits among the values, leaving out those certified as zero."""
    values = np.asarray(values, float)
    certified = np.asarray(certified, float)
    nonzero = certified != 0
    errors = np.abs(values - certified)[nonzero] / np.abs(certified[nonzero])
    return -np.log10(errors.max(initial=1e-16))


def coefficients(estimator):
    return np.append(estimator.intercept_, estimator.coef_)


def simulated(rows, columns, seed=0, noise=1.0):
    """Simulated linear data: X, then y."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    return X, 2 + X @ random.normal(size=columns) + noise * random.normal(size=rows)


def table(**more):
    """The small table, as columns."""
    return {"a": A, "b": B, "y": Y, **more}


def column(model, field="estimate"):
    """One field of a model's coefficients, with NaN for what is undefined."""
    return np.array([entry[field] for entry in model.to_dict()["coefficients"]], float)


def terms(model):
    return [entry["term"] for entry in model.to_dict()["coefficients"]]


def messages(model, kind):
    return " ".join(finding.message for finding in model.findings if finding.kind == kind)


def simulated_table(rows, seed=0):
    """A pandas frame of simulated sales: numbers, a category, a flag, a date and weights."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "price": random.lognormal(3, 0.4, rows).round(2),
            "area": random.uniform(500, 9000, rows).round(1),
            "zone": random.choice(["north", "south", "Île de Ré"], rows, p=[0.5, 0.3, 0.2]),
            "sale": random.random(rows) < 0.4,
            "day": pd.Timestamp("2023-01-01")
            + pd.to_timedelta(random.integers(0, 700, rows), unit="D"),
            "w": random.integers(1, 5, rows),
        }
    )
    signal = (
        90 - 0.5 * frame.price + 0.004 * frame.area + 6 * (frame.zone == "south") + 3 * frame.sale
    )
    return frame.assign(y=(signal + random.normal(0, 3, rows)).round(3))


def variables(model):
    """The rows of a model's table of variables, by name."""
    return {row["variable"]: row for row in model.to_dict()["variables"]}
