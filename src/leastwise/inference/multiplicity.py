"""P-values and intervals that allow for how many pairs of means are compared."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Integers
from leastwise.inference import studentised_range
from leastwise.options import Adjustment


class Adjusted(NamedTuple):
    p_values: Floats
    critical_values: Floats  # half an interval's width, in standard errors


def adjust_pairs(
    adjustment: Adjustment, t_values: Floats, freedom: Floats, pairs: Integers, level: float
) -> Adjusted:
    """The arrays have a row for each family, and a column for each of the `pairs` of its means.

    A pair with no test has NaN, and does not count. Nor does a mean that only such pairs have.
    Holm's steps give no intervals, so his go with Bonferroni's, as in R's emmeans.
    """
    sizes = np.abs(t_values)
    is_tested = ~np.isnan(sizes)
    p_values = 2 * special.stdtr(freedom, -sizes)
    tails = np.full(sizes.shape, (1 - level) / 2)
    if adjustment == "holm":
        p_values = _holm(p_values)
        tails /= np.maximum(1, is_tested.sum(axis=1, keepdims=True))
    critical_values = -special.stdtrit(freedom, tails)
    if adjustment == "tukey":
        counts = np.array([len(np.unique(pairs[tested])) for tested in is_tested])
        for means in np.unique(counts[counts > 2]).tolist():
            chosen = is_tested & (counts == means)[:, None]
            ranges = math.sqrt(2) * sizes[chosen]
            p_values[chosen] = studentised_range.upper_tail(ranges, means, freedom[chosen])
            quantiles = studentised_range.critical_values(level, means, freedom[chosen])
            critical_values[chosen] = quantiles / math.sqrt(2)
    return Adjusted(p_values=p_values, critical_values=critical_values)


def _holm(p_values: Floats) -> Floats:
    """A row's i-th smallest of m is multiplied by m − i + 1, and is no less than those before."""
    order = np.argsort(p_values, axis=1)  # which puts NaN last
    counts = np.count_nonzero(~np.isnan(p_values), axis=1, keepdims=True)
    multiplied = np.take_along_axis(p_values, order, 1) * (counts - np.arange(order.shape[1]))
    adjusted = np.empty(order.shape)
    np.put_along_axis(adjusted, order, np.maximum.accumulate(multiplied, axis=1), 1)
    return np.minimum(adjusted, 1.0)
