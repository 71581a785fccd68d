"""The figures of a fit as a whole."""

import math

import numpy as np

from leastwise.diagnostics.linearity import can_check_linearity
from leastwise.figures import Statistics
from leastwise.fitting.fitted import Fitted
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.hypotheses import FTest, f_test, wald_test


def whole_fit(fitted: Fitted) -> Statistics:
    """Nothing for a fit that has no standard errors."""
    equations = fitted.std_errors.equations
    if equations is None:
        return Statistics()
    freedom = equations.degrees_of_freedom
    total = _total_sum_of_squares(fitted)
    residual_std_error = adjusted_r_squared = None
    if freedom > 0:
        variance = equations.residual_sum / freedom
        residual_std_error = variance**0.5
        if total:
            total_variance = total / (equations.observations - int(fitted.data.intercept))
            adjusted_r_squared = 1 - variance / total_variance
    test = _overall_test(fitted, equations, total)
    statistics = Statistics(
        degrees_of_freedom=max(freedom, 0),
        residual_std_error=residual_std_error,
        adjusted_r_squared=adjusted_r_squared,
        f_value=test.f_value,
        f_p_value=test.p_value,
    )
    rows = fitted.data.encoder.summary
    log_weights = 0.0 if equations.by_frequency else rows.log_weights
    return statistics | _information_criteria(equations, log_weights)


def _total_sum_of_squares(fitted: Fitted) -> float:
    """Of the target: about its mean or, with no intercept, about zero."""
    moments = fitted.estimate.moments
    target = moments.select([moments.width - 1])
    if not fitted.data.intercept:
        target = target.about_zero()
    return float(target.sums_of_squares[0])


def _overall_test(fitted: Fitted, equations: EstimatingEquations, total: float) -> FTest:
    """That every slope is zero."""
    tested = np.flatnonzero(fitted.estimate.kept).tolist()
    residual_sum = equations.residual_sum
    if not (fitted.covariance and residual_sum and tested):
        return FTest(len(tested))
    if fitted.std_errors.kind != "classical":
        return wald_test(fitted.estimate.slopes, tested, fitted.covariance)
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


def how_examined(fitted: Fitted) -> Statistics:
    """How the intervals, the checks and the standard errors were made. Nothing without rows."""
    sampled = fitted.sampled
    if not (sampled and fitted.intervals and fitted.measured):
        return Statistics()
    statistics = Statistics(
        interval_kind=fitted.intervals.kind,
        checked_linearity=sampled.is_checked and can_check_linearity(sampled.residuals),
    )
    if fitted.std_errors.lags is not None:
        statistics["lags"] = fitted.std_errors.lags
    if clusters := fitted.std_errors.clusters(fitted.measured):
        statistics["clusters"] = clusters
    if not fitted.measured.saw_all_rows:
        statistics["sampled_rows"] = len(sampled.sample.block)
    return statistics
