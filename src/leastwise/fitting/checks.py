"""A fit's findings, in the order in which they are shown.

Each check lives in `diagnostics`. The notes worded here only say why a figure is missing or rough.
"""

from collections.abc import Iterator

from leastwise.core.moments import DenseMoments
from leastwise.diagnostics.autocorrelation import autocorrelation_finding
from leastwise.diagnostics.collinearity import check_collinearity
from leastwise.diagnostics.generalisation import check_generalisation
from leastwise.diagnostics.heteroscedasticity import heteroscedasticity_finding
from leastwise.diagnostics.influence import check_influence
from leastwise.diagnostics.leakage import check_leakage
from leastwise.diagnostics.linearity import can_check_linearity, check_linearity
from leastwise.diagnostics.missing_codes import check_missing_codes
from leastwise.diagnostics.outliers import check_outliers
from leastwise.findings import Finding, note
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.first_look import FirstLook
from leastwise.fitting.measurements import Measurements
from leastwise.options import ModelOptions
from leastwise.support.wording import counted

FEW_CLUSTERS = 20


def run_checks(analysis: Analysis, options: ModelOptions) -> list[Finding]:
    """What was done to the data, what the method found, and what deserves a second look."""
    design = analysis.estimate.design
    coefficients = len(design.matrix_columns) + int(design.intercept)
    findings = [
        *analysis.data.findings(),
        *analysis.estimate.findings,
        *_limits_of_the_figures(analysis),
        *check_generalisation(
            analysis.prediction_errors, coefficients, is_penalised=bool(options.penalty)
        ),
    ]
    if analysis.first_look is None or analysis.measured is None:
        message = (
            "Fitted from moments, without the rows: "
            "no checks, MAE, robust errors or conformal intervals."
        )
        findings.append(note("from_moments", message))
    elif analysis.first_look.is_checked:
        findings += _check_rows(analysis, analysis.first_look, analysis.measured)
    return findings


def _limits_of_the_figures(analysis: Analysis) -> Iterator[Finding]:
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
    if analysis.std_errors.kind and not analysis.covariance:
        yield Finding(
            "saturated",
            "There are no more rows than coefficients, so the noise cannot be estimated. "
            "Try --penalty ridge.",
        )
    clusters = analysis.std_errors.clusters(analysis.measured)
    if clusters and clusters < FEW_CLUSTERS:
        yield note("few_clusters", f"With only {clusters} clusters, the standard errors are rough.")
    for name, error in analysis.prediction_errors.items():
        if error.unseen_rows:
            rows = counted(error.unseen_rows, "held-out row" if name == "cv" else f"{name} row")
            message = f"{rows} had a level that the training rows lacked, and got the mean effect."
            yield note("unseen_levels", message)


def _check_rows(
    analysis: Analysis, first_look: FirstLook, measured: Measurements
) -> Iterator[Finding]:
    data = analysis.data
    estimate = analysis.estimate
    design = estimate.design
    residuals = first_look.residuals
    std_errors = analysis.std_errors.kind
    unusual = measured.unusual_rows

    yield from check_missing_codes(design, data.encoder.summary.ranges, residuals)
    if estimate.factorisation and isinstance(estimate.moments, DenseMoments):
        yield from check_leakage(design, estimate.moments)
    if can_check_linearity(residuals):
        yield from check_linearity(design, residuals)
    if first_look.heteroscedasticity:
        yield heteroscedasticity_finding(first_look.heteroscedasticity, design, std_errors)
    if first_look.autocorrelation.is_marked and std_errors != "cluster":
        has_time_folds = data.splitter.time is not None
        yield autocorrelation_finding(
            first_look.autocorrelation, first_look.clock, std_errors, has_time_folds
        )
    if analysis.inflation is not None:
        yield from check_collinearity(design, analysis.inflation)
    yield from check_outliers(unusual.outliers, design, residuals, measured.saw_all_rows)
    yield from check_influence(unusual.influential, measured.saw_all_rows)
