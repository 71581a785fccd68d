"""What an instrumented fit may claim, given the strength and agreement of its instruments."""

from dataclasses import replace

from leastwise.core.arrays import Floats
from leastwise.core.double_double import rounded
from leastwise.diagnostics.instruments import (
    check_agreement,
    check_strength,
    check_uninstrumented,
    unchecked_note,
)
from leastwise.fitting.analysis import Analysis
from leastwise.inference.hypotheses import FTest
from leastwise.inference.instruments.projected_wald import AllowedSlopes, ProjectedWald
from leastwise.results import Summary

NEED_STRENGTH = ("outliers", "collinearity")  # findings that a wild estimate would make up


def with_instrument_findings(summary: Summary, analysis: Analysis) -> Summary:
    """The warnings about the instruments come first, since all else rests on them."""
    tests = summary.instrument_tests
    weakness = []
    if summary.statistics.get("residual_std_error"):
        weakness = list(check_strength(summary.first_stage, tests, summary.confidence))
    are_weak = bool(weakness)
    findings = [
        *weakness,
        *check_agreement(tests, are_weak=are_weak),
        *check_uninstrumented(analysis.design),
        *(one for one in summary.findings if not (are_weak and one.kind in NEED_STRENGTH)),
    ]
    if analysis.first_look and analysis.first_look.is_checked:
        has_effects = bool(analysis.design.absorbed)
        findings.append(unchecked_note(are_weak=are_weak, has_effects=has_effects))
    return replace(summary, findings=findings)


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
