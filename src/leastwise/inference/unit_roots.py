"""Does a series keep returning to its mean, or does it wander like a random walk?"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from leastwise.core.arrays import Floats

ROUNDING = 1e-16  # of the changes' sum of squares: what is left of a series that has no noise


def dickey_fuller(series: Floats) -> float:
    """The t statistic of the last level, when each change is fitted on it and on earlier changes.

    That is the augmented test (Said and Dickey, 1984), with a constant, and the lags chosen by BIC.
    The more negative it is, the more surely the series returns to its mean.
    """
    most_lags = int(len(series) ** (1 / 3))
    windows = sliding_window_view(np.diff(series), most_lags + 1)
    changes = windows[:, -1]
    levels = series[most_lags:-1]
    earlier_changes = windows[:, -2::-1]
    columns = np.column_stack([levels, earlier_changes, changes])
    triangle = np.asarray(np.linalg.qr(columns - columns.mean(axis=0), mode="r"))

    # Fitting on the first k columns leaves the squares of the last column from row k down.
    residual_sums = np.cumsum(triangle[::-1, -1] ** 2)[::-1][1:]
    has_noise = residual_sums > ROUNDING * (changes @ changes)
    if not (has_noise[0] and triangle[0, 0]):  # a steady rise, or a constant
        return 0.0
    rows = len(changes)
    sizes = np.arange(1, has_noise.sum() + 1)
    criteria = rows * np.log(residual_sums[has_noise]) + sizes * math.log(rows)
    size = int(sizes[criteria.argmin()])

    of_level = np.linalg.pinv(triangle[:size, :size])[0]
    variance = residual_sums[size - 1] / (rows - size - 1)
    return float(of_level @ triangle[:size, -1] / math.sqrt(variance * (of_level @ of_level)))


def is_stationary(series: Floats) -> bool:
    """Whether a unit root is rejected at 1%, by MacKinnon's (2010) critical value."""
    times = len(series)
    return dickey_fuller(series) < -3.43035 - 6.5393 / times - 16.786 / times**2


def engle_granger_bound(features: int, times: int) -> float:
    """The 5% critical value of `dickey_fuller` for the residuals of a fit on wandering features.

    See Engle and Granger (1987). This curve follows MacKinnon's (2010) table, which ends at 11.
    """
    return -math.sqrt(8.5 + 2.72 * features) - (3.4 + 2.85 * features) / times
