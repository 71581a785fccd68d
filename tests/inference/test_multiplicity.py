"""The studentised range, against SciPy's adaptive integration and against Student's t."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.multitest import multipletests

from leastwise.inference.multiplicity import adjust_pairs
from leastwise.inference.studentised_range import critical_values, upper_tail


@pytest.mark.parametrize("means", [3, 50, 141])
def test_tails_and_quantiles_agree_with_scipy(means):
    values = np.array([0.5, 4, 6, 9])
    freedom = np.array([5, 1, 200, 12.5])
    expected = stats.studentized_range.sf(values, means, freedom)
    assert_allclose(upper_tail(values, means, freedom), expected, rtol=1e-9)
    for level in (0.01, 0.95):
        quantiles = critical_values(level, means, freedom[:2])
        assert_allclose(
            stats.studentized_range.cdf(quantiles, means, freedom[:2]), level, rtol=1e-9
        )


@given(st.floats(0, 30), st.floats(1, 1e9))
def test_the_range_of_two_is_students_t_far_into_the_tail(t_value, freedom):
    (tail,) = upper_tail(np.array([t_value * np.sqrt(2)]), 2, np.array([freedom]))
    assert tail == pytest.approx(2 * stats.t.sf(t_value, freedom), rel=1e-10, abs=0)


def test_a_huge_range_has_no_chance():
    assert upper_tail(np.array([1e3, 1e150]), 5, np.array([1e6, 30])).tolist() == [0, 0]


def test_interpolated_quantiles_have_their_level():
    freedom = np.geomspace(2, 500, 100)
    assert_allclose(upper_tail(critical_values(0.9, 7, freedom), 7, freedom), 0.1, rtol=1e-8)


@settings(max_examples=8)
@given(arrays(float, (5, 3), elements=st.floats(-8, 8)))
def test_adjustments_lie_between_none_and_bonferronis(t_values):
    families = (t_values, np.full((5, 3), 30.0), np.array([[0, 1], [0, 2], [1, 2]]), 0.95)
    plain, holm, tukey = (adjust_pairs(kind, *families) for kind in ("none", "holm", "tukey"))
    assert_allclose(holm.p_values[1], multipletests(plain.p_values[1], method="holm")[1])
    assert (plain.p_values - 1e-12 <= tukey.p_values).all()
    assert (tukey.p_values <= 3 * plain.p_values).all()
    assert (plain.critical_values < tukey.critical_values).all()
    assert (tukey.critical_values < holm.critical_values).all()
