"""Whether groups' estimates scatter more than their noise explains, and by how much."""

from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats
from leastwise.inference.groups.estimates import GroupEstimates, squared_normal_scores

MOST_STEPS = 30  # of either iteration here, which usually needs a few
SETTLED_STATISTIC = 1e-4  # a step that lowers the statistic by a smaller share is the last
SETTLED_VARIANCE = 0.01  # likewise, for a variance that is shown to two or three digits


class Scatter(NamedTuple):
    ratio: float  # of the statistic to its degrees of freedom: about 1 if there is only noise
    p_value: float


class RealSpread(NamedTuple):
    std_deviation: float  # of the groups' true values
    share: float  # of the variance of a typical group's estimate that is not noise


def scatter(estimates: GroupEstimates, start: float) -> Scatter:
    """Cochran's Q, with each t turned into a normal score so that tiny groups keep its level.

    Q is the least sum of squared scores about any common value, found by reweighting from `start`.
    It is compared with χ² on one degree of freedom fewer than the groups.
    """
    distances = estimates.values - start
    statistic = np.inf
    for _ in range(MOST_STEPS):
        squares = squared_normal_scores(distances / estimates.errors, estimates.freedom)
        previous = statistic
        statistic = min(previous, float(squares.sum()))
        if statistic >= previous * (1 - SETTLED_STATISTIC):
            break
        variances = estimates.freedom * estimates.errors**2 + distances**2
        weights = (estimates.freedom - 0.5) / variances
        distances = distances - np.average(distances, weights=weights)
    freedom = len(estimates) - 1
    return Scatter(ratio=statistic / freedom, p_value=float(special.chdtrc(freedom, statistic)))


def real_spread(estimates: GroupEstimates) -> RealSpread | None:
    """The spread that is left without the noise, if any is.

    A few noisy groups can hide it, so classical errors then set the weights themselves. Robust
    ones may not: where they are too small, they would show a spread that is not there.
    """
    spread = _weighted_spread(estimates, estimates.noise)
    if spread is None and not estimates.are_robust:
        return _weighted_spread(estimates, estimates.errors**2)
    return spread


def _weighted_spread(estimates: GroupEstimates, noise: Floats) -> RealSpread | None:
    """Its variance τ² is the mean of (b − mean)² − error², with weights of 1 / (noise + τ²)²."""
    variances = estimates.errors**2
    typical_noise = float(np.median(noise))

    between = 0.0
    for _ in range(MOST_STEPS):
        previous = between
        precisions = (typical_noise + between) / (noise + between)
        between = _excess_variance(estimates.values, variances, precisions)
        if abs(between - previous) <= SETTLED_VARIANCE * between:
            break
    if between == 0:
        return None
    return RealSpread(std_deviation=between**0.5, share=between / (between + typical_noise))


def _excess_variance(values: Floats, variances: Floats, precisions: Floats) -> float:
    """τ² by the method of moments, allowing for each value's own pull on the mean."""
    pulls = precisions / precisions.sum()
    squares = (values - pulls @ values) ** 2
    from_noise = (1 - 2 * pulls) * variances + pulls**2 @ variances
    from_spread = 1 - 2 * pulls + pulls @ pulls
    weights = pulls**2
    return max(0.0, float(weights @ (squares - from_noise) / (weights @ from_spread)))
