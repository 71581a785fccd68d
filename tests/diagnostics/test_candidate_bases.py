"""The splines that the linearity check tries, and then suggests."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

import leastwise as lw
from leastwise.diagnostics.candidate_bases import _bends


@pytest.mark.parametrize("skew", [0.1, 1, -2])
def test_the_bends_and_a_line_span_every_natural_spline(skew):
    values = np.exp(skew * np.random.default_rng(0).normal(size=300))
    knots = np.quantile(values, np.linspace(0, 1, 5))
    splines = CubicSpline(knots, np.eye(5), bc_type="natural")(values)
    columns = np.vstack([np.ones(300), values, _bends(values, knots)]).T
    fitted = columns @ np.linalg.lstsq(columns, splines)[0]
    assert_allclose(fitted, splines, atol=1e-9 * np.abs(splines).max())


@pytest.mark.parametrize("term", ["poly(x, 1)", "poly(x, 1, raw=TRUE)", "spline(x, 1)"])
def test_the_advice_for_a_curve_of_one_column_can_be_fitted(term):
    random = np.random.default_rng(0)
    x = random.uniform(1, 9, 300)
    rows = pl.DataFrame({"x": x, "y": x**2 + random.normal(size=300)})
    (finding,) = [one for one in lw.fit(rows, f"y ~ {term}").findings if one.kind == "curvature"]
    assert finding.formula == "y ~ spline(x, 4)"
