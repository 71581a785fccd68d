"""Which groups and terms can be compared, and what the comparison finds."""

from dataclasses import replace

import numpy as np

from leastwise.core.arrays import Integers
from leastwise.fits_result import FitsResult
from leastwise.fitting.many.summary.records import GroupTest, Keys, Outstanding, Untested
from leastwise.inference.groups.differences import differences
from leastwise.inference.groups.estimates import GroupEstimates

MOST_NAMED = 5  # of the groups that stand out in a term


def why_untested(result: FitsResult) -> Untested | None:
    """HC0 to HC2 are too small on average, and over many groups that passes for a difference."""
    if result.std_error_kind is None:
        return "penalty"
    return None if result.std_error_kind in ("classical", "hc3") else "small_errors"


def in_doubt(test: GroupTest) -> GroupTest:
    """What is left of a test whose errors are too small by an unknown amount."""
    if test.verdict == "no_evidence":
        return test
    return replace(
        test,
        verdict="unclear",
        real_std_deviation=None,
        real_share=None,
        standing_out=0,
        furthest=[],
    )


def group_tests(result: FitsResult) -> dict[int, GroupTest]:
    """By the term's place, for each slope that two groups or more give with an error."""
    is_usable = {
        at: result.has_noise & (result.std_errors[:, at] > 0) for at in result.slope_places
    }
    tested = [at for at, usable in is_usable.items() if np.count_nonzero(usable) > 1]
    return {at: _test(result, at, np.flatnonzero(is_usable[at]), len(tested)) for at in tested}


def keys_of(result: FitsResult, fit: int) -> Keys:
    return {name: result.keys[name][fit] for name in result.by}


def _test(result: FitsResult, term: int, groups: Integers, term_count: int) -> GroupTest:
    values = result.coefficients[:, term]
    errors = result.std_errors[:, term]
    classical = result.classical_std_errors
    unit = float(errors[groups[0]])  # so that no square overflows
    estimates = GroupEstimates.classical(
        values=values[groups] / unit,
        errors=(errors if classical is None else classical[:, term])[groups] / unit,
        freedom=result.degrees_of_freedom[groups],
        residual_errors=result.residual_std_error[groups],
    )
    if result.std_error_kind != "classical":
        estimates = estimates.made_robust(errors[groups] / unit)
    found = differences(estimates, term_count)

    distances = np.abs(estimates.values[found.standing_out] - found.median)
    ranks = np.argsort(-distances)[:MOST_NAMED]
    named = groups[found.standing_out[ranks]].tolist()
    furthest = [
        Outstanding(
            group=keys_of(result, fit),
            estimate=float(values[fit]),
            std_error=float(errors[fit]),
            adjusted_p_value=float(p_value),
        )
        for fit, p_value in zip(named, found.adjusted_p_values[ranks], strict=True)
    ]
    return GroupTest(
        groups=len(groups),
        verdict=found.verdict,
        p_value=found.p_value,
        median=unit * found.median,
        real_std_deviation=unit * found.spread.std_deviation if found.spread else None,
        real_share=found.spread.share if found.spread else None,
        standing_out=len(found.standing_out),
        furthest=furthest,
    )
