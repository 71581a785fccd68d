"""Whether the groups' residuals, pooled, show that classical errors are too small.

A row's pull is how far its noise moves a coefficient, scaled so that a group's squared pulls add
up to 1. Each array has a column for each coefficient.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Mask
from leastwise.inference.groups.differences import LEAST_RATIO

# A needless change to HC3 costs only some power, and a missed one makes a false claim.
POOLED_LEVEL = 0.1
SINGLE_LEVEL = 0.01  # for the most uneven group, allowing for their number
LEAST_POOLED_RATIO = 1.05  # a smaller excess of variance is well within `LEAST_RATIO`
PERSISTENCE_LEVEL = 0.025  # stricter, since it leaves the question unanswered
LEAST_PERSISTENCE = 0.04  # this adds 8% to a variance, and short series show only a part of theirs


class LagSums(NamedTuple):
    """Over the pairs of neighbouring rows in every group."""

    products: Floats  # of their pulls times their residuals, less what independent noise gives
    squares: Floats  # of those products
    sizes: Floats  # the mean of the two squared pulls


def is_uneven(ratios: Floats, variances: Floats) -> bool:
    """Whether the groups as a whole, or any one, have more variance than classical errors say.

    `ratios` are of each group's HC2 variance to its classical one, or NaN. Under even noise they
    have a mean of 1 and these `variances`, and are taken to follow a scaled χ².
    """
    is_known = ~np.isnan(ratios) & (variances > 0)
    is_tested = is_known.any(axis=0)
    if not is_tested.any():
        return False
    counts = is_known.sum(axis=0)[is_tested]
    means = ratios.sum(axis=0, where=is_known)[is_tested] / counts
    mean_variances = variances.sum(axis=0, where=is_known)[is_tested] / counts**2
    is_significant = _upper_tail(means, mean_variances) < POOLED_LEVEL / len(means)
    if (is_significant & (means > LEAST_POOLED_RATIO)).any():
        return True
    level = SINGLE_LEVEL / counts.sum()
    # So far out, χ² has a heavier tail than the normal, which cheaply rules out nearly every group.
    is_far = (ratios - 1) ** 2 > special.ndtri(level) ** 2 * variances
    is_large = is_known & is_far & (ratios > LEAST_RATIO)
    return bool((_upper_tail(ratios[is_large], variances[is_large]) < level).any())


def persists(lags: LagSums) -> Mask:
    """For each coefficient, whether its scores have a marked lag-one autocorrelation.

    Noise that persists misleads only where the column does too, and the scores measure both.
    """
    critical_value = -special.ndtri(PERSISTENCE_LEVEL)
    is_significant = lags.products > critical_value * np.sqrt(lags.squares)
    return is_significant & (lags.products > LEAST_PERSISTENCE * lags.sizes)


def _upper_tail(ratios: Floats, variances: Floats) -> Floats:
    freedom = 2 / variances
    return special.chdtrc(freedom, freedom * ratios)
