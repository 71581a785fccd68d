"""A fit's findings, in the order in which they are shown.

Each check lives in `diagnostics`. The notes worded here only say why a figure is missing or rough.
"""

from collections.abc import Iterator

from leastwise.core.moments import DenseMoments
from leastwise.diagnostics.copied_rows import copies_finding
from leastwise.diagnostics.generalisation import check_generalisation, count_idle_slopes
from leastwise.diagnostics.identity import check_identity
from leastwise.diagnostics.intercept import intercept_finding
from leastwise.diagnostics.leakage import check_leakage
from leastwise.diagnostics.missing_codes import check_missing_codes
from leastwise.findings import Finding, note
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.first_look import FirstLook
from leastwise.fitting.form_checks import FormFindings, bulk_if_bent
from leastwise.fitting.measurements import Measurements
from leastwise.fitting.robust_findings import limits_of_robust_errors
from leastwise.fitting.row_checks import (
    check_autocorrelation,
    check_collinear_columns,
    check_influential_rows,
    uneven_noise_finding,
)
from leastwise.options import ModelOptions
from leastwise.support.wording import counted


def run_checks(analysis: Analysis, of_form: FormFindings, options: ModelOptions) -> list[Finding]:
    """What was done to the data, what the method found, and what deserves a second look."""
    is_plain = not (analysis.estimate.instrumented or analysis.estimate.design.absorbed)
    can_penalise = is_plain and not analysis.estimate.loss and _can_penalise(options)
    findings = [
        *analysis.data.findings(),
        *_check_copies(analysis),
        *analysis.estimate.findings,
        *_limits_of_the_figures(analysis, can_penalise),
        *_check_generalisation(analysis, can_penalise),
    ]
    estimate = analysis.estimate
    by_loss = analysis.first_look.by_loss if analysis.first_look else None
    # Whatever the loss, every row fits exactly only if least squares leaves no residual.
    equations = by_loss.plain if by_loss else analysis.std_errors.equations
    if estimate.design.absorbed and estimate.design.derived.looks_back:
        from leastwise.fitting.dynamic_bias import check_dynamic_bias

        findings += check_dynamic_bias(analysis)
    if analysis.within:
        from leastwise.fitting.within.checks import check_held_out

        findings += check_held_out(analysis, analysis.within)
    if equations and not options.no_checks:
        findings += check_identity(estimate.design, estimate.moments, estimate.slopes, equations)
    if analysis.first_look is None or analysis.measured is None:
        message = (
            "Fitted from moments, without the rows: "
            "no checks, MAE, robust errors or conformal intervals."
        )
        findings.append(note("from_moments", message))
    elif by_loss:
        from leastwise.fitting.by_loss.checks import check_by_loss

        findings += check_by_loss(analysis)
    elif analysis.first_look.within:
        from leastwise.fitting.within.checks import check_rows_within

        findings += check_rows_within(analysis, analysis.first_look.within)
    elif analysis.first_look.is_checked:
        is_unconstrained = not (options.penalty or options.positive)
        findings += _check_rows(
            analysis,
            analysis.first_look,
            analysis.measured,
            of_form,
            can_penalise=can_penalise,
            can_change_loss=is_plain and is_unconstrained and not estimate.descent,
        )
    return findings


def _can_penalise(options: ModelOptions) -> bool:
    """Whether a penalty can be advised: the fit has none, nor standard errors that it would end."""
    has_chosen_errors = options.std_errors != "auto" or options.lags is not None
    has_clusters = options.cluster or options.group or options.panel
    return not (options.penalty or has_clusters or has_chosen_errors)


def _check_copies(analysis: Analysis) -> Iterator[Finding]:
    dataset = analysis.data.dataset
    if dataset and dataset.copies:
        is_clustered = bool(analysis.std_errors.cluster_columns)
        yield copies_finding(dataset.copies, analysis.std_errors.given_kind, is_clustered)


def _check_generalisation(analysis: Analysis, can_penalise: bool) -> Iterator[Finding]:
    estimate = analysis.estimate
    if analysis.generalisation and estimate.matrix_columns and not estimate.instrumented:
        findings = check_generalisation(
            analysis.generalisation,
            target=estimate.design.encoding.target,
            idle_slopes=count_idle_slopes(estimate.slopes, analysis.std_errors.equations),
            can_penalise=can_penalise,
        )
        # Where outliers or a missing intercept swamp the error, other features are not the remedy.
        lacks_intercept = analysis.first_look and analysis.first_look.missing_intercept
        equations = analysis.std_errors.equations
        is_swamped = lacks_intercept or bulk_if_bent(analysis.first_look, equations)
        yield from (one for one in findings if not (is_swamped and one.kind == "underfitting"))


def _limits_of_the_figures(analysis: Analysis, can_penalise: bool) -> Iterator[Finding]:
    """Why a figure is missing, or rough."""
    estimate = analysis.estimate
    is_tuned = estimate.penalty is not None and "chosen_by" in estimate.penalty
    has_no_error = analysis.prediction_errors.keys() == {"train"} and not estimate.fold_fits
    if is_tuned and has_no_error and estimate.is_optimal:
        yield note(
            "tuned",
            "An error that the tuning does not flatter takes 3 or more folds or groups, "
            "so none is given.",
        )
    if analysis.std_errors.kind and not (analysis.covariance or analysis.std_errors.obstacle):
        advice = "--penalty ridge" if can_penalise else "fewer features"
        yield Finding(
            "saturated",
            "There are no more rows than coefficients, so the noise cannot be estimated. "
            f"Try {advice}.",
        )
    yield from limits_of_robust_errors(analysis)
    for name, error in analysis.prediction_errors.items():
        if error.unseen_rows:
            rows = counted(error.unseen_rows, "held-out row" if name == "cv" else f"{name} row")
            message = f"{rows} had a level that the training rows lacked, and got the mean effect."
            yield note("unseen_levels", message)


def _check_rows(
    analysis: Analysis,
    first_look: FirstLook,
    measured: Measurements,
    of_form: FormFindings,
    *,
    can_penalise: bool,
    can_change_loss: bool,
) -> Iterator[Finding]:
    data = analysis.data
    estimate = analysis.estimate
    design = estimate.design
    residuals = first_look.residuals
    unusual = measured.unusual_rows

    yield from check_missing_codes(design, data.encoder.summary.ranges, residuals)
    trending = of_form.trending
    yield from trending
    if estimate.factorisation and isinstance(estimate.moments, DenseMoments) and not trending:
        yield from check_leakage(design, estimate.moments)
    if first_look.missing_intercept:
        yield intercept_finding(first_look.missing_intercept, design)
    yield from of_form.nonlinear
    if first_look.heteroscedasticity and not (trending or residuals.lacks_intercept):
        yield uneven_noise_finding(analysis, first_look.heteroscedasticity)
    yield from check_autocorrelation(analysis, first_look)
    if not residuals.lacks_intercept:  # or any columns that are far from zero would seem collinear
        yield from check_collinear_columns(analysis, can_penalise=can_penalise)
    if unusual.outliers.count or unusual.apart_from_bulk.count:
        from leastwise.fitting.outlier_advice import check_outliers_with_advice

        yield from check_outliers_with_advice(
            analysis, unusual, residuals, can_change_loss=can_change_loss
        )
    yield from check_influential_rows(analysis)
