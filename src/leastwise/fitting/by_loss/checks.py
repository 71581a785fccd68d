"""The findings of a Huber, MM or quantile fit.

A missing term is tested on the scores. The other patterns are judged on the sample's bulk, as they
are for least squares, so that an outlier neither makes one nor hides one.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from leastwise.core.moments import DenseMoments
from leastwise.diagnostics.by_loss.bending import check_bending
from leastwise.diagnostics.by_loss.down_weighted import down_weighted_record, outlier_note
from leastwise.diagnostics.by_loss.generalisation import Losses, check_losses
from leastwise.diagnostics.collinearity import check_collinearity
from leastwise.diagnostics.generalisation import IDLE_WITHIN
from leastwise.diagnostics.influence import FAR
from leastwise.diagnostics.intercept import intercept_finding
from leastwise.diagnostics.leakage import check_leakage
from leastwise.diagnostics.linearity import can_check_linearity, check_linearity
from leastwise.diagnostics.missing_codes import check_missing_codes
from leastwise.diagnostics.residuals import Residuals, robust_deviation
from leastwise.diagnostics.trending import check_trending
from leastwise.figures import DownWeighted, judged_set
from leastwise.findings import MISSING_TERMS, Finding, note
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.by_loss.leverage import check_leverage
from leastwise.fitting.by_loss.look import LossLook
from leastwise.fitting.checks.shared import (
    check_autocorrelation,
    check_collinear_columns,
    uneven_noise_finding,
)
from leastwise.fitting.first_look import FirstLook


def check_by_loss(analysis: Analysis) -> Iterator[Finding]:
    first_look, look = _looks(analysis)
    assert analysis.measured
    yield from check_folds_converged(analysis)
    # Where a few rows decide the fit, that explains its errors and any pattern in the others.
    of_leverage = list(check_leverage(analysis, first_look, look))
    if not (of_leverage or first_look.missing_intercept):
        yield from _check_held_out(analysis)
    if first_look.is_checked:
        patterns = list(_check_patterns(analysis, first_look, look, has_leverage=bool(of_leverage)))
        yield from patterns
        yield from of_leverage
        lacks_term = any(finding.kind in MISSING_TERMS for finding in patterns)
        if not (of_leverage or lacks_term or first_look.missing_intercept):
            yield from _check_bending(analysis, first_look, look)
    yield from outlier_note(analysis.measured.unusual_rows.light)


def down_weighted_rows(analysis: Analysis) -> DownWeighted | None:
    """None if they were not looked for."""
    _, look = _looks(analysis)
    if not (look.lists_rows and analysis.measured):
        return None
    light = analysis.measured.unusual_rows.light
    return down_weighted_record(light, look.scoring, analysis.estimate.moments.rows)


def rows_for_linearity(analysis: Analysis) -> Residuals | None:
    """The scores in which a missing term would show. None if they cannot be trusted to."""
    first_look, look = _looks(analysis)
    if not first_look.is_checked or any(check_leverage(analysis, first_look, look)):
        return None
    return _telling_scores(analysis, first_look, look)


def _looks(analysis: Analysis) -> tuple[FirstLook, LossLook]:
    first_look = analysis.first_look
    assert first_look
    assert first_look.by_loss
    return first_look, first_look.by_loss


def _telling_scores(analysis: Analysis, first_look: FirstLook, look: LossLook) -> Residuals | None:
    scores = look.telling_scores(analysis.data, first_look.residuals, first_look.bulk)
    return scores if scores and can_check_linearity(scores) else None


def check_folds_converged(analysis: Analysis) -> Iterator[Finding]:
    """A note if the model reached its optimum, but a fit that cross-validates it did not."""
    error = analysis.prediction_errors.get("cv")
    if error and error.is_short and analysis.estimate.is_optimal:
        yield note(
            "fold_not_converged",
            "The fit of some fold stopped short of its optimum, so the cross-validated error "
            "is approximate. The model itself reached its own.",
        )


def _check_held_out(analysis: Analysis) -> Iterator[Finding]:
    estimate = analysis.estimate
    errors = analysis.prediction_errors
    name = judged_set(errors)
    if not (estimate.loss and name and estimate.matrix_columns):
        return
    splitter = analysis.data.splitter
    losses = Losses(
        record=estimate.loss,
        training=errors["train"].pooled_loss,
        held_out=errors[name].pooled_loss,
        has_same_rows=name == "cv" and splitter.time is None,
        in_time=splitter.time is not None,
    )
    is_idle = estimate.slopes != 0
    if analysis.covariance:
        is_idle &= np.abs(estimate.slopes) < IDLE_WITHIN * analysis.covariance.slope_errors()
    yield from check_losses(losses, estimate.design.encoding.target, int(is_idle.sum()))


def _check_patterns(
    analysis: Analysis, first_look: FirstLook, look: LossLook, *, has_leverage: bool
) -> Iterator[Finding]:
    design = analysis.design
    residuals = first_look.residuals

    yield from check_missing_codes(design, analysis.ranges, residuals)
    trending = list(check_trending(design, first_look.without_outliers)) if first_look.clock else []
    yield from trending
    if first_look.missing_intercept:
        yield intercept_finding(first_look.missing_intercept, design, look.flags)
    if not trending:
        yield from _check_leakage(analysis, first_look)
    if not (trending or has_leverage):
        yield from _check_linearity(analysis, first_look, look)
    if not (look.scoring.scale == 0 or has_leverage):
        if not (trending or residuals.lacks_intercept):
            yield from _check_spread(analysis, first_look, look)
        yield from check_autocorrelation(analysis, first_look)
    if not residuals.lacks_intercept:
        yield from _check_collinearity(analysis, first_look, look)


def _check_bending(analysis: Analysis, first_look: FirstLook, look: LossLook) -> Iterator[Finding]:
    """Only of Huber's fit: MM sets such rows aside, and a quantile is meant to count them."""
    is_huber = bool(look.scoring.scale) and not look.resists_leverage
    if not (is_huber and first_look.bulk and analysis.covariance):
        return
    estimate = analysis.estimate
    errors = analysis.covariance.slope_errors()
    yield from check_bending(
        first_look.residuals, first_look.bulk, estimate.design, estimate.slopes, errors
    )


def _check_spread(analysis: Analysis, first_look: FirstLook, look: LossLook) -> Iterator[Finding]:
    """A quantile is fitted because the spread may change, which only classical errors mind."""
    uneven = first_look.heteroscedasticity
    if uneven and look.scoring.quantile is None:
        yield uneven_noise_finding(analysis, uneven)
    elif uneven and analysis.std_errors.kind == "classical" and analysis.covariance:
        yield uneven_noise_finding(analysis, uneven, better_errors="auto")


def _check_linearity(
    analysis: Analysis, first_look: FirstLook, look: LossLook
) -> Iterator[Finding]:
    """A run of outliers has like scores, so a term must also be needed without any outliers.

    That is not asked of a quantile other than the median, which those rows may rightly decide.
    """
    scores = _telling_scores(analysis, first_look, look)
    if scores is None:
        return
    design = analysis.design
    ranges = analysis.ranges
    in_time = first_look.in_time
    findings = list(check_linearity(design, scores, ranges, in_time, look.flags))
    bulk = first_look.bulk
    is_central = look.scoring.quantile in (None, 0.5)
    if findings and bulk and is_central and can_check_linearity(bulk.residuals):
        in_bulk = check_linearity(design, bulk.residuals, ranges, in_time)
        confirmed = {term for finding in in_bulk for term in finding.terms}
        findings = [finding for finding in findings if not confirmed.isdisjoint(finding.terms)]
    yield from findings


def _check_leakage(analysis: Analysis, first_look: FirstLook) -> Iterator[Finding]:
    """One row that is far out in both the target and a column would correlate them by itself."""
    rows = first_look.without_outliers
    distances = np.abs(rows.targets - np.median(rows.targets))
    farthest = FAR * robust_deviation(distances) or np.inf  # if most targets are equal, keep all
    rows = rows.only(distances <= farthest)
    scope = "Outliers aside, " if len(rows) < len(first_look.residuals) else ""
    for finding in check_leakage(analysis.design, _moments_of(rows)):
        yield replace(finding, message=scope + finding.message)


def _check_collinearity(
    analysis: Analysis, first_look: FirstLook, look: LossLook
) -> Iterator[Finding]:
    """Rows that the fit sets aside neither tie its columns together nor tell them apart."""
    if not (look.resists_leverage and look.scoring.scale) or analysis.inflation is None:
        yield from check_collinear_columns(analysis, can_penalise=False)
        return
    estimate = analysis.estimate
    rows = first_look.residuals
    rows = rows.only(look.scoring.weights(rows) > 0)
    moments = _moments_of(rows)
    if not analysis.data.intercept:
        moments = moments.about_zero()
    varying = np.flatnonzero(estimate.kept & (moments.sums_of_squares[:-1] > 0))
    lengths = np.sqrt(moments.sums_of_squares[varying])
    correlations = moments.cross_products()[np.ix_(varying, varying)] / np.outer(lengths, lengths)
    inflation = np.full(len(estimate.kept), np.nan)
    inflation[varying] = np.linalg.pinv(correlations, hermitian=True).diagonal()
    freedom = rows.observations - look.plain.bread.rank
    yield from check_collinearity(
        estimate.design, inflation, analysis.estimability, freedom, can_penalise=False
    )


def _moments_of(rows: Residuals) -> DenseMoments:
    """Of the columns that have a slope, and the target."""
    columns = np.column_stack([rows.features, rows.targets])
    origin = columns.mean(axis=0)
    table = np.column_stack([columns - origin, np.ones(len(rows))]) * np.sqrt(rows.weights)[:, None]
    return DenseMoments.from_sums(
        rows=len(rows),
        origin=origin,
        sums=table.T @ table,
        precise=np.zeros(len(origin), bool),
        precision=np.zeros(len(origin)),
    )
