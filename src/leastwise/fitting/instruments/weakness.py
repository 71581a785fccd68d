"""The tests and intervals that an instrumented fit may give, if its instruments are weak."""

from dataclasses import replace

from leastwise.core.arrays import Floats
from leastwise.core.double_double import rounded
from leastwise.fitting.analysis import Analysis
from leastwise.inference.hypotheses import FTest
from leastwise.inference.instruments.projected_wald import AllowedSlopes, ProjectedWald
from leastwise.results import Summary


def allowing_for_weakness(analysis: Analysis, summary: Summary) -> Analysis:
    """The same analysis, with tests and intervals that weak instruments do not mislead."""
    projected = ProjectedWald(
        slopes=analysis.estimate.slopes,
        covariance=analysis.covariance,
        allowed=_allowed_slopes(analysis, summary),
    )
    return replace(analysis, projected=projected)


def _allowed_slopes(analysis: Analysis, summary: Summary) -> AllowedSlopes | None:
    """None unless the Anderson-Rubin set is one bounded interval that holds the estimate."""
    estimate = analysis.estimate
    equations = analysis.std_errors.equations
    assert equations
    tests = summary.instrument_tests
    pieces = tests.get("confidence_set", [])
    if len(pieces) != 1:
        return None
    low = pieces[0]["low"]
    high = pieces[0]["high"]
    position = estimate.design.names.index(summary.first_stage[0]["term"])
    if low is None or high is None or not low <= estimate.slopes[position] <= high:
        return None
    means = rounded(estimate.moments.mean)

    def residual_sum(slopes: Floats) -> float:
        intercept = means[-1] - means[:-1] @ slopes if estimate.design.intercept else 0.0
        return estimate.moments.squared_error(slopes, float(intercept))

    of_zero = tests["anderson_rubin"]
    return AllowedSlopes(
        position=position,
        low=low,
        high=high,
        test_of_zero=FTest(1, of_zero["statistic"], of_zero["p_value"]),
        bread=equations.bread,
        residual_sum=residual_sum,
    )
