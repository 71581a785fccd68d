"""The table of coefficients."""

import numpy as np

from leastwise.core.double_double import rounded
from leastwise.design.model_matrix import INTERCEPT
from leastwise.figures import defined
from leastwise.fitting.analysis import Analysis
from leastwise.results import CoefficientRow


def coefficient_table(analysis: Analysis, level: float) -> list[CoefficientRow]:
    """The intercept, if there is one, and then each slope. NaN marks what is undefined."""
    estimate = analysis.estimate
    moments = estimate.moments
    slopes = estimate.slopes
    estimates = np.append(estimate.coefficients.intercept, np.where(estimate.kept, slopes, np.nan))
    undefined = np.full(len(estimates), np.nan)

    standardised = estimates * np.append(1.0, moments.deviations[:-1])
    standardised[0] += rounded(moments.mean)[:-1] @ slopes  # the prediction at the means
    vifs = undefined if analysis.inflation is None else np.append(np.nan, analysis.inflation)
    std_errors = t_values = p_values = margins = undefined
    if covariance := analysis.covariance:
        std_errors = np.append(np.sqrt(covariance.intercept_variance()), covariance.slope_errors())
        std_errors[np.isnan(estimates)] = np.nan
        t_values = estimates / np.where(std_errors > 0, std_errors, np.nan)
        p_values = covariance.p_values(t_values)
        margins = covariance.critical_value(level) * std_errors

    table = [
        CoefficientRow(
            term=name,
            estimate=defined(estimates[at]),
            std_error=defined(std_errors[at]),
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
