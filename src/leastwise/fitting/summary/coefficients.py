"""The table of coefficients."""

import numpy as np

from leastwise.core.double_double import rounded
from leastwise.design.model_matrix import INTERCEPT
from leastwise.figures import defined
from leastwise.fitting.fitted import Fitted
from leastwise.results import CoefficientRow


def coefficient_table(fitted: Fitted, level: float) -> list[CoefficientRow]:
    """The intercept, if there is one, and then each slope. NaN marks what is undefined."""
    estimate = fitted.estimate
    moments = estimate.moments
    slopes = estimate.slopes
    estimates = np.append(estimate.coefficients.intercept, np.where(estimate.kept, slopes, np.nan))
    undefined = np.full(len(estimates), np.nan)

    standardised = estimates * np.append(1.0, moments.deviations[:-1])
    standardised[0] += rounded(moments.mean)[:-1] @ slopes  # the prediction at the means
    vifs = undefined if fitted.inflation is None else np.append(np.nan, fitted.inflation)
    errors = t_values = p_values = margins = undefined
    if covariance := fitted.covariance:
        errors = np.append(np.sqrt(covariance.intercept_variance()), covariance.slope_errors())
        errors[np.isnan(estimates)] = np.nan
        t_values = estimates / np.where(errors > 0, errors, np.nan)
        p_values = covariance.p_values(t_values)
        margins = covariance.critical_value(level) * errors

    table = [
        CoefficientRow(
            term=name,
            estimate=defined(estimates[at]),
            std_error=defined(errors[at]),
            t_value=defined(t_values[at]),
            p_value=defined(p_values[at]),
            ci_low=defined(estimates[at] - margins[at]),
            ci_high=defined(estimates[at] + margins[at]),
            standardised=defined(standardised[at]),
            vif=defined(vifs[at]),
        )
        for at, name in enumerate([INTERCEPT, *estimate.design.names])
    ]
    return table if estimate.design.intercept else table[1:]
