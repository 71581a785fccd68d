"""The checks of rows that are made in the same way with and without absorbed effects."""

from collections.abc import Iterator

from leastwise.diagnostics.autocorrelation import autocorrelation_finding
from leastwise.diagnostics.collinearity import check_collinearity
from leastwise.diagnostics.heteroscedasticity import Heteroscedasticity, heteroscedasticity_finding
from leastwise.diagnostics.influence import check_influence
from leastwise.diagnostics.levers import check_levers
from leastwise.findings import Finding
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.first_look import FirstLook


def uneven_noise_finding(
    analysis: Analysis, found: Heteroscedasticity, better_errors: str = "hc3"
) -> Finding:
    """Its advice depends on whether the target could be logged."""
    design = analysis.design
    target = design.encoding.target
    is_positive = not target.steps and analysis.ranges[target.column].low > 0
    return heteroscedasticity_finding(
        found,
        design,
        analysis.std_errors.given_kind,
        is_positive=is_positive,
        better_errors=better_errors,
    )


def check_autocorrelation(analysis: Analysis, first_look: FirstLook) -> Iterator[Finding]:
    """Not where a missing intercept explains it, or clusters allow for it."""
    is_explained = first_look.residuals.lacks_intercept or analysis.std_errors.cluster_columns
    if first_look.autocorrelation.is_worth_a_warning and not is_explained:
        has_time_folds = analysis.data.splitter.time is not None
        yield autocorrelation_finding(
            first_look.autocorrelation,
            first_look.clock,
            analysis.std_errors.given_kind,
            has_time_folds,
        )


def check_collinear_columns(analysis: Analysis, *, can_penalise: bool) -> Iterator[Finding]:
    """With instruments, a VIF that only a first stage raises does not count."""
    estimate = analysis.estimate
    inflation = analysis.inflation
    equations = analysis.std_errors.equations
    if inflation is None or equations is None:
        return
    if estimate.instrumented:
        from leastwise.fitting.instruments.second_stage import only_where_collinear

        inflation = only_where_collinear(inflation, estimate)
    freedom = equations.degrees_of_freedom
    yield from check_collinearity(
        estimate.design, inflation, analysis.estimability, freedom, can_penalise
    )


def check_influential_rows(analysis: Analysis) -> Iterator[Finding]:
    """Not with instruments, for which the formulas for leaving a row out do not hold."""
    estimate = analysis.estimate
    if estimate.instrumented:
        return
    assert analysis.measured
    unusual = analysis.measured.unusual_rows
    yield from check_influence(unusual.influential)
    if equations := analysis.std_errors.equations:
        yield from check_levers(
            unusual.levers, estimate.design, analysis.ranges, estimate.slopes, equations
        )
