"""Which checks a fit gets, in the order in which they are shown. Each lives in `diagnostics`."""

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
from leastwise.fitting.fitted import Fitted
from leastwise.fitting.measurements import Measurements
from leastwise.fitting.sampled import Sampled
from leastwise.options import ModelOptions
from leastwise.support.wording import counted

FEW_CLUSTERS = 20


def run_checks(fitted: Fitted, options: ModelOptions) -> list[Finding]:
    """What was done to the data, what the method found, and what deserves a second look."""
    design = fitted.estimate.design
    coefficients = len(design.matrix_columns) + int(design.intercept)
    findings = [
        *fitted.data.findings(),
        *fitted.estimate.findings,
        *_limits_of_the_figures(fitted),
        *check_generalisation(fitted.errors, coefficients, is_penalised=bool(options.penalty)),
    ]
    if fitted.sampled is None or fitted.measured is None:
        message = (
            "Fitted from moments, without the rows: "
            "no checks, MAE, robust errors or conformal intervals."
        )
        findings.append(note("from_moments", message))
    elif fitted.sampled.is_checked:
        findings += _check_rows(fitted, fitted.sampled, fitted.measured)
    return findings


def _limits_of_the_figures(fitted: Fitted) -> Iterator[Finding]:
    """Why a figure is missing, or rough."""
    estimate = fitted.estimate
    is_tuned = estimate.penalty is not None and "chosen_by" in estimate.penalty
    has_no_error = fitted.errors.keys() == {"train"} and not estimate.fold_fits
    if is_tuned and has_no_error and estimate.is_optimal:
        yield note(
            "tuned",
            "An error that the tuning does not flatter takes 3 or more folds or groups, "
            "so none is given.",
        )
    if fitted.std_errors.kind and not fitted.covariance:
        yield Finding(
            "saturated",
            "There are no more rows than coefficients, so the noise cannot be estimated. "
            "Try --penalty ridge.",
        )
    clusters = fitted.std_errors.clusters(fitted.measured)
    if clusters and clusters < FEW_CLUSTERS:
        yield note("few_clusters", f"With only {clusters} clusters, the standard errors are rough.")
    for name, error in fitted.errors.items():
        if error.unseen_rows:
            rows = counted(error.unseen_rows, "held-out row" if name == "cv" else f"{name} row")
            message = f"{rows} had a level that the training rows lacked, and got the mean effect."
            yield note("unseen_levels", message)


def _check_rows(fitted: Fitted, sampled: Sampled, measured: Measurements) -> Iterator[Finding]:
    data = fitted.data
    estimate = fitted.estimate
    design = estimate.design
    residuals = sampled.residuals
    std_errors = fitted.std_errors.kind
    unusual = measured.unusual_rows

    yield from check_missing_codes(design, data.encoder.summary.ranges, residuals)
    if estimate.factorisation and isinstance(estimate.moments, DenseMoments):
        yield from check_leakage(design, estimate.moments)
    if can_check_linearity(residuals):
        yield from check_linearity(design, residuals)
    if sampled.heteroscedasticity:
        yield heteroscedasticity_finding(sampled.heteroscedasticity, design, std_errors)
    if sampled.autocorrelation.is_marked and std_errors != "cluster":
        has_time_folds = data.splitter.time is not None
        yield autocorrelation_finding(
            sampled.autocorrelation, sampled.clock, std_errors, has_time_folds
        )
    if fitted.inflation is not None:
        yield from check_collinearity(design, fitted.inflation)
    yield from check_outliers(unusual.outliers, design, residuals, measured.saw_all_rows)
    yield from check_influence(unusual.influential, measured.saw_all_rows)
