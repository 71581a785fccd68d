"""What power of a quantile fit's precision weights makes its residuals equally large.

A weight multiplies a row's loss, whatever the row's noise. So the power is 0 for sampling weights,
½ for inverse variances and 1 for inverse deviations. The rows must tell which.
"""

import operator

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.inference.losses.fitted_rows import FittedRows, Noise
from leastwise.inference.losses.sparsity import without_rounding

LEAST_VARIANCE = 1e-6  # of the weights' logs: with less, every power gives the same residuals


def evening_power(rows: FittedRows, rounding: float) -> float:
    """From the slope of the weighted residuals' log sizes on the weights' logs, within 0 to 1."""

    def measure(noise: Noise) -> Floats:
        assert noise.block.weights is not None
        sizes = np.abs(without_rounding(noise, rounding))
        is_off_fit = sizes > 0
        log_sizes = np.log(sizes[is_off_fit])
        log_weights = np.log(noise.block.weights[is_off_fit])
        columns = np.column_stack([np.ones(len(log_sizes)), log_weights, log_sizes])
        return columns.T @ columns

    sums = rows.reduce(measure, operator.add)
    means = sums / (sums[0, 0] or 1.0)
    covariances = means[1:, 1:] - np.outer(means[0, 1:], means[0, 1:])
    variance, covariance = covariances[0]
    if variance < LEAST_VARIANCE:
        return 1.0
    return float(np.clip(1 - covariance / variance, 0, 1))
