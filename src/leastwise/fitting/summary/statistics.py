"""The figures of a fit as a whole. Its F test, adjusted R² and AIC are those of squared loss."""

import math

import numpy as np

from leastwise.diagnostics.linearity import can_check_linearity
from leastwise.figures import Statistics
from leastwise.fitting.analysis import Analysis
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.hypotheses import FTest, f_test, wald_test


def whole_fit(analysis: Analysis) -> Statistics:
    """Nothing for a fit that has no standard errors."""
    equations = analysis.std_errors.equations
    if equations is None:
        return Statistics()
    freedom = equations.degrees_of_freedom
    total = _total_sum_of_squares(analysis)
    residual_std_error = adjusted_r_squared = None
    if freedom > 0:
        variance = equations.residual_sum / freedom
        residual_std_error = variance**0.5
        if total:
            total_variance = total / (equations.observations - int(analysis.data.intercept))
            adjusted_r_squared = 1 - variance / total_variance
    test = _overall_test(analysis, equations, total)
    statistics = Statistics(
        degrees_of_freedom=max(freedom, 0),
        residual_std_error=residual_std_error,
        adjusted_r_squared=adjusted_r_squared,
        f_value=test.f_value,
        f_p_value=test.p_value,
    )
    rows = analysis.data.encoder.summary
    log_weights = 0.0 if equations.by_frequency else rows.log_weights
    return statistics | _information_criteria(equations, log_weights)


def _total_sum_of_squares(analysis: Analysis) -> float:
    """Of the target: about its mean or, with no intercept, about zero."""
    moments = analysis.estimate.moments
    target = moments.select([moments.width - 1])
    if not analysis.data.intercept:
        target = target.about_zero()
    return float(target.sums_of_squares[0])


def _overall_test(analysis: Analysis, equations: EstimatingEquations, total: float) -> FTest:
    """That every slope is zero."""
    tested = np.flatnonzero(analysis.estimate.kept).tolist()
    residual_sum = equations.residual_sum
    if not (analysis.covariance and residual_sum and tested):
        return FTest(len(tested))
    if analysis.std_errors.kind != "classical":
        return wald_test(analysis.estimate.slopes, tested, analysis.covariance)
    freedom = equations.degrees_of_freedom
    explained = max(0.0, total - residual_sum)
    return f_test(explained / len(tested) / (residual_sum / freedom), len(tested), freedom)


def _information_criteria(equations: EstimatingEquations, log_weights: float) -> Statistics:
    """For normal noise, as statsmodels counts them.

    R also counts the noise's variance as a parameter, which adds 2 to AIC and log n to BIC.
    """
    if equations.residual_sum <= 0:
        return Statistics(log_likelihood=None, aic=None, bic=None)
    count = equations.observations
    parameters = equations.bread.rank
    log_variance = math.log(2 * math.pi * equations.residual_sum / count)
    log_likelihood = (log_weights - count * (log_variance + 1)) / 2
    return Statistics(
        log_likelihood=log_likelihood,
        aic=2 * parameters - 2 * log_likelihood,
        bic=math.log(count) * parameters - 2 * log_likelihood,
    )


def how_examined(analysis: Analysis) -> Statistics:
    """How the intervals, the checks and the standard errors were made. Nothing without rows."""
    first_look = analysis.first_look
    if not (first_look and analysis.intervals and analysis.measured):
        return Statistics()
    statistics = Statistics(
        interval_kind=analysis.intervals.kind,
        checked_linearity=first_look.is_checked and can_check_linearity(first_look.residuals),
    )
    if analysis.std_errors.lags is not None:
        statistics["lags"] = analysis.std_errors.lags
    if clusters := analysis.std_errors.clusters(analysis.measured):
        statistics["clusters"] = clusters
    if not analysis.measured.saw_all_rows:
        statistics["sampled_rows"] = len(first_look.sample.block)
    return statistics
