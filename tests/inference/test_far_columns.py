"""Robust errors keep their digits when a column is far from zero. All rows are simulated."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import column

import leastwise as lw

OFFSET = 1e9


def simulated(count):
    """Every number is a multiple of 2⁻²⁰, so adding the offset rounds none."""
    random = np.random.default_rng(0)
    z, other, noise = random.normal(size=(3, count))
    x = random.exponential(size=count) + z
    numbers = pd.DataFrame({"x": x, "z": z, "other": other, "y": 0.7 * x + other + x * noise})
    rows = np.arange(count)
    return (numbers * 2**20).round().div(2**20).assign(firm=rows % 23, w=1 + rows % 3, g=rows % 4)


def exact_errors(x, y, kind):
    """Of the intercept and the slope of a straight line, in rational arithmetic."""
    x = np.array([Fraction(value) for value in x])
    y = np.array([Fraction(value) for value in y])
    mean = x.sum() / len(x)
    gaps = x - mean
    on_slope = gaps / (gaps @ gaps)
    on_intercept = Fraction(1, len(x)) - mean * on_slope
    residuals = y - on_intercept @ y - x * (on_slope @ y)
    leverages = on_intercept + x * on_slope
    noise = residuals**2 / (1 - leverages) ** {"hc0": 0, "hc2": 1, "hc3": 2}[kind]
    return [float(noise @ pulls**2) ** 0.5 for pulls in (on_intercept, on_slope)]


@pytest.mark.parametrize("kind", ["hc0", "hc2", "hc3"])
@pytest.mark.parametrize("far", ["x", "y"])
def test_hc_errors_are_those_of_exact_arithmetic(kind, far):
    rows = simulated(40)
    rows[far] += OFFSET
    model = lw.fit(rows, "y ~ x", std_errors=kind)
    assert_allclose(column(model, "std_error"), exact_errors(rows.x, rows.y, kind), rtol=1e-12)


@pytest.mark.parametrize(
    ("count", "formula", "options"),
    [
        (200, "y ~ x + other + C(g)", {"std_errors": "hc3", "weights": "w", "split": "80/20"}),
        (200, "y ~ x + other", {"std_errors": "cr3", "cluster": "firm"}),
        (200, "y ~ x + other", {"std_errors": "hac", "lags": 3}),
        (200, "y ~ other | x ~ z", {"std_errors": "hc1"}),
        (600_000, "y ~ x + other + C(g)", {"std_errors": "hc3", "no_checks": True}),
    ],
)
def test_an_offset_changes_no_error_of_a_slope(count, formula, options):
    rows = simulated(count)
    near = lw.fit(rows, formula, **options)
    far = lw.fit(rows.assign(x=rows.x + OFFSET, z=rows.z - OFFSET), formula, **options)
    assert_allclose(column(far, "std_error")[1:], column(near, "std_error")[1:], rtol=1e-11)
    first_stages = [model.to_dict().get("first_stage", []) for model in (far, near)]
    assert_allclose(*([one["f_value"] for one in each] for each in first_stages), rtol=1e-11)
