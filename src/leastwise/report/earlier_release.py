"""The questions that a model cannot answer because an earlier release saved it."""

from leastwise.findings import EARLIER_RELEASE
from leastwise.results import Summary

FIT_AGAIN = "An earlier release saved this model: fitting it again will tell."
NOT_KNOWN = f"Not known. {FIT_AGAIN}"


def is_from_earlier_release(summary: Summary) -> bool:
    return summary.has_finding(EARLIER_RELEASE)


def lacks_overall_test(summary: Summary) -> bool:
    """An exact fit needs none."""
    statistics = summary.statistics
    is_exact = statistics.get("residual_std_error") == 0
    is_judged = is_exact or statistics.get("f_p_value") is not None
    return is_from_earlier_release(summary) and not is_judged


def lacks_direction(summary: Summary) -> bool:
    is_unknown = any(row.direction == "unknown" for row in summary.variables)
    return is_from_earlier_release(summary) and is_unknown


def lacks_importance(summary: Summary) -> bool:
    """A ranking takes every variable's test, and a share of each."""
    rows = summary.variables
    are_tested = all(row.p_value is not None for row in rows)
    have_shares = all(row.share is not None or row.unique_share is not None for row in rows)
    can_rank = are_tested and (have_shares or len(rows) == 1)
    return is_from_earlier_release(summary) and not can_rank
