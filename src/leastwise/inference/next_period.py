"""How much persistent noise adds to the error of predicting a unit's next period.

A unit's effect is the mean of its T rows. If their noise follows an AR(1), that mean holds more of
the noise than 1 / T, and the residuals hold less. Variances here are in units of the noise's own.
"""

import numpy as np

from leastwise.core.arrays import Floats, Integers

# The autocorrelations that are tried. At 1 the noise would have no variance of its own.
CORRELATIONS = np.linspace(0, 0.999, 200)


def next_period_inflation(residuals: Floats, units: Integers) -> float:
    """The variance of the next period's error, over what independent noise would make it seem.

    The rows are in order within each unit. Their autocorrelation is the one at which the panel's
    Durbin-Watson ratio is expected to be what it is, which allows for taking out the means.
    """
    lengths, counts = np.unique(np.unique(units, return_counts=True)[1], return_counts=True)
    steps = np.diff(residuals)[units[1:] == units[:-1]]
    ratio = (steps @ steps) / (residuals @ residuals)

    rho = CORRELATIONS[:, None]
    freedom = (lengths - 1) @ counts
    sum_of_powers = (1 - rho**lengths) / (1 - rho)
    mean_variances = (1 + rho - 2 * rho * sum_of_powers / lengths) / (lengths * (1 - rho))
    residual_variances = (lengths * (1 - mean_variances)) @ counts / freedom
    expected_ratios = 2 * (1 - CORRELATIONS) / residual_variances

    errors = 1 + mean_variances - 2 * rho * sum_of_powers / lengths
    inflations = (errors / (1 + 1 / lengths)) @ counts / counts.sum() / residual_variances
    return max(1.0, float(np.interp(-ratio, -expected_ratios, inflations)))
