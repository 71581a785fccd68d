"""A fit's findings, in the order in which they are shown.

Each check lives in `diagnostics`. The notes worded here only say why a figure is missing or rough.
"""

from collections.abc import Iterator

from leastwise.diagnostics.copied_rows import copies_finding
from leastwise.diagnostics.generalisation import check_generalisation, count_idle_slopes
from leastwise.diagnostics.identity import check_identity
from leastwise.findings import Finding, note
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.checks.dynamic_bias import check_dynamic_bias
from leastwise.fitting.checks.form import bulk_if_bent
from leastwise.fitting.checks.least_squares import Remedies, check_least_squares
from leastwise.fitting.checks.robust_errors import limits_of_robust_errors
from leastwise.options import ModelOptions
from leastwise.support.wording import counted


def run_checks(analysis: Analysis, options: ModelOptions) -> list[Finding]:
    """What was done to the data, what the method found, and what deserves a second look."""
    remedies = Remedies.of(analysis.estimate, options)
    return [
        *analysis.data.findings(),
        *_check_copies(analysis),
        *analysis.estimate.findings,
        *_limits_of_the_figures(analysis, remedies.can_penalise),
        *_check_generalisation(analysis, remedies.can_penalise),
        *check_dynamic_bias(analysis),
        *_check_held_out_within(analysis),
        *(() if options.no_checks else _check_exact_fit(analysis)),
        *_check_rows(analysis, remedies),
    ]


def _check_held_out_within(analysis: Analysis) -> Iterator[Finding]:
    if analysis.within is None:
        return
    from leastwise.fitting.within.checks import check_held_out

    yield from check_held_out(analysis, analysis.within)


def _check_exact_fit(analysis: Analysis) -> Iterator[Finding]:
    """Whatever the loss, every row fits exactly only if least squares leaves no residual."""
    estimate = analysis.estimate
    by_loss = analysis.first_look.by_loss if analysis.first_look else None
    equations = by_loss.plain if by_loss else analysis.std_errors.equations
    if equations:
        yield from check_identity(estimate.design, estimate.moments, estimate.slopes, equations)


def _check_rows(analysis: Analysis, remedies: Remedies) -> Iterator[Finding]:
    """Each kind of fit has its own checks of the rows, in its own order."""
    first_look = analysis.first_look
    if first_look is None or analysis.measured is None:
        yield note(
            "from_moments",
            "Fitted from moments, without the rows: "
            "no checks, MAE, robust errors or conformal intervals.",
        )
    elif first_look.by_loss:
        from leastwise.fitting.by_loss.checks import check_by_loss

        yield from check_by_loss(analysis)
    elif first_look.within:
        from leastwise.fitting.within.checks import check_rows_within

        yield from check_rows_within(analysis, first_look.within)
    elif first_look.is_checked:
        yield from check_least_squares(analysis, first_look, analysis.measured, remedies)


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
    if analysis.has_tests and not (analysis.covariance or analysis.std_errors.obstacle):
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
