"""The figures of a fit as a whole."""

import math

from leastwise.diagnostics.linearity import can_check_linearity
from leastwise.figures import Statistics, defined
from leastwise.fitting.analysis import Analysis
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.hypotheses import FTest, f_test


def whole_fit(analysis: Analysis) -> Statistics:
    """R² and, for a fit that has standard errors, the figures that go with them."""
    if analysis.estimate.explained:
        from leastwise.fitting.summary.by_loss import whole_fit_by_loss

        return whole_fit_by_loss(analysis, analysis.estimate.explained)
    equations = analysis.std_errors.equations
    if equations is None:
        return _r_squared(analysis)
    freedom = equations.degrees_of_freedom
    total = analysis.total_sum_of_squares
    residual_std_error = adjusted_r_squared = None
    if freedom > 0:
        variance = equations.residual_sum / freedom
        residual_std_error = variance**0.5
        if overall := analysis.overall_sum_of_squares:
            total_freedom = equations.observations - int(analysis.submodels.has_constant)
            adjusted_r_squared = 1 - variance / (overall / total_freedom)
    test = _overall_test(analysis, equations, total)
    statistics = Statistics(
        degrees_of_freedom=max(freedom, 0),
        residual_std_error=residual_std_error,
        adjusted_r_squared=adjusted_r_squared,
        f_value=test.f_value,
        f_p_value=test.p_value,
    )
    if analysis.estimate.instrumented:  # it maximises no likelihood
        return _r_squared(analysis) | statistics
    rows = analysis.data.encoder.summary
    log_weights = 0.0 if equations.by_frequency else rows.log_weights
    return _r_squared(analysis) | statistics | _information_criteria(equations, log_weights)


def _r_squared(analysis: Analysis) -> Statistics:
    estimate = analysis.estimate
    if equations := analysis.std_errors.equations:
        residual_sum = equations.residual_sum
    else:
        residual_sum = estimate.moments.squared_error(
            estimate.slopes, estimate.coefficients.intercept
        )

    def explained_share(total: float) -> float | None:
        return defined(1 - residual_sum / total) if total else None

    statistics = Statistics(r_squared=explained_share(analysis.overall_sum_of_squares))
    if estimate.design.absorbed:
        statistics["within_r_squared"] = explained_share(analysis.total_sum_of_squares)
    if not analysis.submodels.has_constant:
        statistics["r_squared_kind"] = "uncentred"
    if generalisation := analysis.generalisation:
        statistics["held_out_r_squared"] = defined(generalisation.held_out_r_squared)
        statistics["beats_mean"] = generalisation.beats_mean
    if judged := analysis.within and analysis.within.judged:
        statistics["held_out_r_squared"] = judged.within_r_squared
        statistics["beats_effects"] = judged.beats_effects
    if inflation := _next_period_inflation(analysis):
        statistics["next_period_inflation"] = inflation
    return statistics


def _next_period_inflation(analysis: Analysis) -> float | None:
    """If noise persists within absorbed levels. Clustering mends no new row's interval."""
    look = analysis.first_look.within if analysis.first_look else None
    if look is None or look.residuals is None:
        return None
    from leastwise.diagnostics.within.persistence import inflation_by_persistence

    return inflation_by_persistence(look.residuals)


def _overall_test(analysis: Analysis, equations: EstimatingEquations, total: float) -> FTest:
    """That nothing is needed but a constant, or the absorbed effects."""
    hypothesis = analysis.submodels.without_any_term()
    tested = len(hypothesis)
    residual_sum = equations.residual_sum
    if not (analysis.covariance and residual_sum and tested):
        return FTest(tested)
    if analysis.std_errors.kind != "classical" or analysis.estimate.instrumented:
        return analysis.wald.test(hypothesis)
    freedom = equations.degrees_of_freedom
    explained = max(0.0, total - residual_sum)  # the same figure, without inverting anything
    return f_test(explained / tested / (residual_sum / freedom), tested, freedom)


def _information_criteria(equations: EstimatingEquations, log_weights: float) -> Statistics:
    """For normal noise, as statsmodels counts them.

    R also counts the noise's variance as a parameter, which adds 2 to AIC and log n to BIC.
    """
    if equations.residual_sum <= 0:
        return Statistics(log_likelihood=None, aic=None, bic=None)
    count = equations.observations
    parameters = equations.bread.rank + equations.absorbed
    log_variance = math.log(2 * math.pi * equations.residual_sum / count)
    log_likelihood = (log_weights - count * (log_variance + 1)) / 2
    return Statistics(
        log_likelihood=log_likelihood,
        aic=2 * parameters - 2 * log_likelihood,
        bic=math.log(count) * parameters - 2 * log_likelihood,
    )


def how_examined(analysis: Analysis) -> Statistics:
    """How the intervals and the checks were made. Nothing without rows."""
    first_look = analysis.first_look
    if not (first_look and analysis.intervals and analysis.measured):
        return Statistics()
    is_checked = first_look.is_checked and not analysis.estimate.instrumented
    residuals = first_look.within.residuals if first_look.within else first_look.residuals
    if first_look.by_loss:
        from leastwise.fitting.by_loss.checks import rows_for_linearity

        residuals = rows_for_linearity(analysis)
    statistics = Statistics(
        interval_kind=analysis.intervals.kind,
        checked_linearity=is_checked and residuals is not None and can_check_linearity(residuals),
    )
    if not analysis.measured.saw_all_rows:
        statistics["sampled_rows"] = len(first_look.sample.block)
    return statistics


def how_errors_were_made(analysis: Analysis) -> Statistics:
    """The lags or clusters of robust standard errors, and whether their tests are adjusted."""
    statistics = Statistics()
    if analysis.std_errors.lags is not None:
        statistics["lags"] = analysis.std_errors.lags
    if analysis.std_errors.kind == "driscoll-kraay" and analysis.data.splitter.time:
        statistics["time_column"] = analysis.data.splitter.time
    if clusters := analysis.std_errors.clusters(analysis.measured):
        statistics["clusters"] = min(clusters.values())
        statistics["clustered_by"] = clusters
    reliance = analysis.covariance.reliance if analysis.covariance else None
    if reliance and reliance.adjustment:
        statistics["adjusted_tests"] = True
    return statistics
