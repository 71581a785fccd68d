"""The checks of a least-squares fit's rows, where no effects are absorbed."""

from collections.abc import Iterator
from typing import NamedTuple

from leastwise.core.moments import DenseMoments
from leastwise.diagnostics.intercept import intercept_finding
from leastwise.diagnostics.leakage import check_leakage
from leastwise.diagnostics.missing_codes import check_missing_codes
from leastwise.diagnostics.trending import check_trending
from leastwise.findings import Finding
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.checks.form import check_form
from leastwise.fitting.checks.shared import (
    check_autocorrelation,
    check_collinear_columns,
    check_influential_rows,
    uneven_noise_finding,
)
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.first_look import FirstLook
from leastwise.fitting.measurements import Measurements
from leastwise.options import ModelOptions


class Remedies(NamedTuple):
    """What a finding may advise, since the user could add it to this fit."""

    can_penalise: bool  # the fit has no penalty, nor standard errors that one would end
    can_change_loss: bool

    @classmethod
    def of(cls, estimate: Estimate, options: ModelOptions) -> "Remedies":
        if estimate.instrumented or estimate.design.absorbed or estimate.loss or options.penalty:
            return cls(can_penalise=False, can_change_loss=False)
        has_chosen_errors = options.std_errors != "auto" or options.lags is not None
        has_clusters = options.cluster or options.group or options.panel
        return cls(
            can_penalise=not (has_clusters or has_chosen_errors),
            can_change_loss=not (options.positive or estimate.descent),
        )


def check_least_squares(
    analysis: Analysis,
    first_look: FirstLook,
    measured: Measurements,
    remedies: Remedies,
) -> Iterator[Finding]:
    estimate = analysis.estimate
    design = estimate.design
    residuals = first_look.residuals
    unusual = measured.unusual_rows

    yield from check_missing_codes(design, analysis.ranges, residuals)
    # Series that trend correlate closely, and seem to curve or to spread, by chance.
    trending = list(check_trending(design, residuals)) if first_look.clock else []
    yield from trending
    if estimate.factorisation and isinstance(estimate.moments, DenseMoments) and not trending:
        yield from check_leakage(design, estimate.moments)
    if first_look.missing_intercept:
        yield intercept_finding(first_look.missing_intercept, design)
    if not (trending or estimate.instrumented):
        yield from check_form(analysis, first_look)
    if first_look.heteroscedasticity and not (trending or residuals.lacks_intercept):
        yield uneven_noise_finding(analysis, first_look.heteroscedasticity)
    yield from check_autocorrelation(analysis, first_look)
    if not residuals.lacks_intercept:  # or any columns that are far from zero would seem collinear
        yield from check_collinear_columns(analysis, can_penalise=remedies.can_penalise)
    if unusual.outliers.count or unusual.apart_from_bulk.count:
        from leastwise.fitting.checks.outlier_advice import check_outliers_with_advice

        yield from check_outliers_with_advice(
            analysis, unusual, residuals, can_change_loss=remedies.can_change_loss
        )
    yield from check_influential_rows(analysis)
