"""Estimates and tests of linear combinations of a model's coefficients, by its own standard errors.

A combination is a row of multiples: of the intercept, and then of each of `Result.slopes`. In a
model with no intercept, the first multiple counts for nothing.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats
from leastwise.errors import OptionError
from leastwise.inference.hypotheses import Combinations, Estimates, FTest, Wald, t_estimates
from leastwise.postfit.obstacles import (
    Reasons,
    first_reasons,
    has_reason,
    instrument_caution,
    table_rows,
    why_no_covariance,
    why_no_errors,
    why_not_estimable,
)
from leastwise.postfit.saved_tests import FREEDOM_NOT_SAVED, SavedTests
from leastwise.results import Result

# Why there is no test.
LONE = "it rests on one cluster or one time"
THIN = "too few rows decide it"
EXACT_FIT = "the fit is exact, which leaves no noise to judge by"
NO_NOISE = "the rows that decide it have no noise to judge by"


class RowEstimates(NamedTuple):
    """One of each for each combination. NaN marks what cannot be said, and its note says why."""

    estimates: Floats
    std_errors: Floats
    t_values: Floats
    p_values: Floats
    lows: Floats
    highs: Floats
    freedoms: Floats  # the degrees of freedom of each t
    notes: Reasons

    def frame(self) -> pl.DataFrame:
        """With the names that the table of coefficients uses, and then `note`."""
        figures = {
            "estimate": self.estimates,
            "std_error": self.std_errors,
            "t_value": self.t_values,
            "p_value": self.p_values,
            "ci_low": self.lows,
            "ci_high": self.highs,
        }
        columns = [pl.Series(name, values, nan_to_null=True) for name, values in figures.items()]
        return pl.DataFrame([*columns, pl.Series("note", self.notes, pl.String)])


class JointTest(NamedTuple):
    test: FTest
    note: str | None = None  # why it has no figures, or they are not safe


def estimate_rows(result: Result, rows: Floats, constants: Floats | None = None) -> RowEstimates:
    """rows @ [intercept, *slopes] + constants, each with its test against zero and its interval."""
    rows = _on_own_coefficients(result, rows)
    not_estimable = why_not_estimable(result, rows)
    no_errors = first_reasons(not_estimable, why_no_errors(result, rows))
    level = result.summary.confidence
    wald = _wald_of(result, rows, constants)
    found = wald.estimate(Combinations.each_of(len(rows)), level)
    thin = [f"no standard error: {THIN}" if is_thin else None for is_thin in wald.thin_slopes()]
    no_errors = first_reasons(no_errors, thin)
    errors = np.where(has_reason(no_errors), np.nan, found.std_errors)
    freedoms = found.freedoms
    no_freedom = f"no test: {LONE}"
    if saved := SavedTests.of(result):
        doubts: Reasons = [
            f"no standard error: {saved.doubt}" if is_doubtful else None
            for is_doubtful in saved.may_be_lone(rows)
        ]
        no_errors = first_reasons(no_errors, doubts)
        errors[has_reason(doubts)] = np.nan
        freedoms = saved.freedoms(rows)
        no_freedom = f"no test: {FREEDOM_NOT_SAVED}"

    values = np.where(has_reason(not_estimable), np.nan, found.values)
    tested = t_estimates(values, errors, np.where(np.isnan(errors), np.nan, freedoms), level)
    is_exact = result.covariance and result.covariance.is_exact_fit
    untested = _why_untested(tested, rows, no_freedom, EXACT_FIT if is_exact else NO_NOISE)
    return RowEstimates(
        estimates=values,
        std_errors=errors,
        t_values=values / np.where(np.isnan(tested.p_values), np.nan, errors),
        p_values=tested.p_values,
        lows=tested.lows,
        highs=tested.highs,
        freedoms=tested.freedoms,
        notes=first_reasons(no_errors, untested, [instrument_caution(result)] * len(rows)),
    )


def joint_test(result: Result, rows: Floats, constants: Floats | None = None) -> JointTest:
    """That rows @ [intercept, *slopes] + constants are all zero. The rows must be independent."""
    rows = _on_own_coefficients(result, rows)
    untested = FTest(len(rows))
    for reason in [*why_not_estimable(result, rows), *why_no_errors(result, rows)]:
        if reason:
            return JointTest(untested, reason)
    wald = _wald_of(result, rows, constants)
    assert wald.covariance
    if saved := SavedTests.of(result):
        freedom = saved.joint_freedom(rows)
        if saved.may_be_lone(rows).any():
            return JointTest(untested, f"no test: {saved.doubt}")
        if freedom is None:
            return JointTest(untested, f"no test: {FREEDOM_NOT_SAVED}")
        wald = replace(wald, covariance=replace(wald.covariance, degrees_of_freedom=freedom))
    test = wald.test_all()
    if test.p_value is None or test.degrees_of_freedom < len(rows):
        return JointTest(untested, f"no test: {_why_no_joint_test(wald)}")
    return JointTest(test, instrument_caution(result))


def covariance_matrix(result: Result) -> Floats:
    """In the order of the table of coefficients, with NaN for those that have no error there."""
    if result.covariance is None:
        raise OptionError(f"The coefficients have no covariance: {why_no_covariance(result)}.")
    roots = result.covariance.of_coefficients(result.covariance.root)
    matrix = roots @ roots.T
    lacks_error = [row.std_error is None for row in table_rows(result)]
    matrix[lacks_error] = np.nan
    matrix[:, lacks_error] = np.nan
    return matrix if result.design.shows_intercept else matrix[1:, 1:].copy()


def _on_own_coefficients(result: Result, rows: Floats) -> Floats:
    """With no multiple of an intercept that the model lacks."""
    rows = np.array(rows, np.float64)
    if not result.design.intercept:
        rows[:, 0] = 0.0
    return rows


def _wald_of(result: Result, rows: Floats, constants: Floats | None) -> Wald:
    if constants is None:
        constants = np.zeros(len(rows))
    finite_rows = np.where(np.isfinite(rows), rows, 0.0)  # the others are not estimable
    return Wald(result.slopes, result.covariance).combined(result.intercept, finite_rows, constants)


def _why_untested(tested: Estimates, rows: Floats, no_freedom: str, no_error: str) -> Reasons:
    reasons: Reasons = [None] * len(rows)
    for at in np.flatnonzero(np.isnan(tested.p_values)):
        if not rows[at].any():
            reasons[at] = "no test: it depends on no coefficient"
        elif np.isnan(tested.freedoms[at]):
            reasons[at] = no_freedom
        else:
            reasons[at] = f"no test: {no_error}"
    return reasons


def _why_no_joint_test(wald: Wald) -> str:
    covariance = wald.covariance
    assert covariance
    if covariance.is_exact_fit:
        return EXACT_FIT
    if wald.lone_slopes().any():
        return LONE
    if covariance.thin:
        return "too few rows decide some of it"
    if len(wald.slopes) > covariance.rank:
        return f"there are too few clusters to test {len(wald.slopes):,} restrictions at once"
    return "the covariance of the restrictions is singular"
