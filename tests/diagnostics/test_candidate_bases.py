"""The quick columns that the linearity check tries span the spline that it then suggests."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

from leastwise.diagnostics.candidate_bases import _bends


@pytest.mark.parametrize("skew", [0.1, 1, -2])
def test_the_bends_and_a_line_span_every_natural_spline(skew):
    values = np.exp(skew * np.random.default_rng(0).normal(size=300))
    knots = np.quantile(values, np.linspace(0, 1, 5))
    splines = CubicSpline(knots, np.eye(5), bc_type="natural")(values)
    columns = np.vstack([np.ones(300), values, _bends(values, knots)]).T
    fitted = columns @ np.linalg.lstsq(columns, splines)[0]
    assert_allclose(fitted, splines, atol=1e-9 * np.abs(splines).max())
