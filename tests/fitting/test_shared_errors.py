"""Compared models share their standard errors. All the data are simulated."""

import numpy as np
import polars as pl
import pytest

import leastwise as lw


def errors_row(comparison):
    line = next(line for line in str(comparison).splitlines() if line.startswith("Standard errors"))
    return line.split()[2:]


@pytest.mark.parametrize("option", ["cluster", "panel"])
def test_one_model_that_needs_the_jackknife_gives_it_to_all(option):
    rng = np.random.default_rng(0)
    unit = np.repeat(np.arange(200), 4)
    x = rng.normal(size=800)
    z = rng.normal(size=800) * np.where(unit == 0, 12, 1)
    y = x + rng.normal(size=200)[unit] + rng.normal(size=800)
    table = pl.DataFrame({"unit": unit, "x": x, "z": z, "y": y})
    formulas = ["y ~ x", "y ~ x + z"]

    even = lw.compare(table, "y ~ x", "y ~ 1", **{option: "unit"})
    assert errors_row(even) == ["clustered", "clustered"]
    compared = lw.compare(table, *formulas, **{option: "unit"})
    assert errors_row(compared) == ["CR3", "CR3"]
    left_out = [np.polyfit(x[unit != one], y[unit != one], 1)[0] for one in range(200)]
    jackknife = np.sqrt(199 / 200 * np.sum((left_out - np.polyfit(x, y, 1)[0]) ** 2))
    assert f"({jackknife:.3f})" in str(compared)
