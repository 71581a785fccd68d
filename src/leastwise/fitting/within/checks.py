"""The checks of a model with absorbed effects, in the order in which their findings are shown."""

from collections.abc import Iterable, Iterator

from leastwise.core.moments import DenseMoments
from leastwise.diagnostics.copied_rows import copies_finding
from leastwise.diagnostics.generalisation import FEWEST_IDLE_SLOPES, count_idle_slopes
from leastwise.diagnostics.leakage import check_leakage
from leastwise.diagnostics.linearity import can_check_linearity, check_added_terms
from leastwise.diagnostics.missing_codes import check_missing_codes
from leastwise.diagnostics.trending import check_trending
from leastwise.diagnostics.within.outliers import check_outliers_within
from leastwise.diagnostics.within.overfitting import check_overfitting
from leastwise.diagnostics.within.persistence import check_persistence
from leastwise.findings import Finding, note
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.checks.shared import (
    check_collinear_columns,
    check_influential_rows,
    uneven_noise_finding,
)
from leastwise.fitting.standard_errors.kinds import SERIAL
from leastwise.fitting.within.evaluation import WithinEvaluation
from leastwise.fitting.within.look import WithinLook
from leastwise.fitting.within.scores import Scores

SET_NAMES = {"cv": "of the folds", "validation": "for validation", "test": "for the test"}


def check_held_out(analysis: Analysis, evaluation: WithinEvaluation) -> Iterator[Finding]:
    """Slopes that add little to the effects are usual, so nothing is said of underfitting."""
    yield from check_convergence(evaluation.scores.values())
    for name in evaluation.unscorable:
        yield note(
            "unscored",
            f"No held-out row {SET_NAMES[name]} could be scored, since the training rows gave no "
            "effect for its absorbed levels.",
        )
    equations = analysis.std_errors.equations
    total = analysis.total_sum_of_squares
    judged = evaluation.judged
    if not (equations and total and judged) or analysis.estimate.instrumented:
        return
    if count_idle_slopes(analysis.estimate.slopes, equations) >= FEWEST_IDLE_SLOPES:
        yield from check_overfitting(
            training=1 - equations.residual_sum / total,
            held_out=judged.within_r_squared,
            held_out_rows=judged.metrics["rows"],
            equations=equations,
        )


def check_convergence(scores: Iterable[Scores]) -> Iterator[Finding]:
    """Of the effects that were learned again to predict the held-out rows."""
    if not all(one.converged for one in scores):
        yield _shortfall("the held-out errors")


def check_rows_within(analysis: Analysis, look: WithinLook) -> Iterator[Finding]:
    first_look = analysis.first_look
    assert first_look
    assert analysis.measured
    design = analysis.design
    ranges = analysis.ranges
    kind = analysis.std_errors.kind
    is_clustered = bool(analysis.std_errors.cluster_columns)

    if look.residuals and not look.residuals.within.converged:
        yield _shortfall("the checks")
    if look.copies:
        yield copies_finding(look.copies, kind, is_clustered, are_scored_once=True)
    if look.residuals:
        yield from check_missing_codes(design, ranges, look.residuals)
    has_times = analysis.data.splitter.time is not None
    trending = list(check_trending(design, first_look.residuals)) if has_times else []
    yield from trending
    if not trending:
        yield from _check_patterns(analysis, look)
    if look.residuals and not is_clustered and kind not in SERIAL:
        yield from check_persistence(look.residuals, look.unit)
    yield from check_collinear_columns(analysis, can_penalise=False)
    unusual = analysis.measured.unusual_rows
    yield from check_outliers_within(
        unusual.outliers, look.outlier_bound, design, first_look.residuals
    )
    yield from check_influential_rows(analysis)


def _shortfall(purpose: str) -> Finding:
    """Some of the rows may link the levels more poorly than all of them do."""
    return Finding(
        "not_converged",
        f"The absorbed effects did not converge on the rows that were used for {purpose}, "
        "so those may be wrong. Absorb fewer factors, or coarser ones.",
    )


def _check_patterns(analysis: Analysis, look: WithinLook) -> Iterator[Finding]:
    """Those that series which trend would show by chance."""
    estimate = analysis.estimate
    design = estimate.design
    ranges = analysis.ranges
    if isinstance(estimate.moments, DenseMoments):
        yield from check_leakage(design, estimate.moments)
    if look.residuals and can_check_linearity(look.residuals):
        trial = look.residuals.trial()
        yield from check_added_terms(design, look.residuals, slice(None), trial, ranges)
    if look.heteroscedasticity:
        yield uneven_noise_finding(analysis, look.heteroscedasticity)
