"""Rules that measure the scale of a fit's residuals."""

import math
from collections.abc import Callable
from operator import add

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.losses import NORMAL_MEDIAN
from leastwise.core.order_statistics import Ranks, Tally
from leastwise.solvers.robust.objective import Objective
from leastwise.solvers.robust.stretches import Stretch, Stretches

# From an objective, a point and the scale that it was fitted at, to the scale of its residuals.
ScaleRule = Callable[[Objective, Floats, float], float]

# A median is the mean of the values just either side of half the weight. This is how far, as a
# share of the weight: beyond rounding in its sum, and within any one row's.
EITHER_SIDE = np.array([-1e-11, 1e-11])


def median_scale(objective: Objective, point: Floats, scale: float) -> float:
    """The median size of a residual over 0.6745, as in R's MASS::rlm."""
    rows = objective.rows
    if objective.settled is None:
        return median_size(rows, point) / NORMAL_MEDIAN
    assert isinstance(rows, Stretch)
    sums = objective.settled.sums
    ranks = (sums.observations + rows.observations) * (0.5 + EITHER_SIDE) - sums.below
    if ranks[0] < 0 or ranks[1] >= rows.observations:
        return math.nan  # the median is among the rows that were summed
    return value_at(np.abs(rows.residuals(point)), rows.counts, ranks) / NORMAL_MEDIAN


def concomitant_scale(objective: Objective, point: Floats, scale: float) -> float:
    """The root mean square of the pulls.

    It equals the scale where Σ s + 2 s ρ(residual / s) is least (Owen, 2007).
    """

    def measure(stretch: Stretch) -> Floats:
        pulls = objective.loss.psi(stretch.residuals(point) / scale)
        return np.array([stretch.counted(pulls) @ pulls, stretch.observations])

    squares, observations = objective.rows.reduce(measure, add)
    if settled := objective.settled:
        of_beyond = objective.loss.tuning**2 * settled.sums.beyond
        squares += settled.squares(point) / scale**2 + of_beyond
        observations += settled.sums.observations
    return scale * float(np.sqrt(max(squares, 0.0) / observations))


def median_size(rows: Stretches, point: Floats) -> float:
    """The exact median of |residual| over the observations, in bounded memory."""

    def sizes(stretch: Stretch) -> Floats:
        return np.abs(stretch.residuals(point))

    if isinstance(rows, Stretch):
        return median_of(sizes(rows), rows.counts)

    def tally_within(ranks: Ranks) -> Tally:
        return rows.reduce(lambda stretch: ranks.tally(sizes(stretch), stretch.counts), Tally.merge)

    tally = rows.reduce(lambda stretch: Tally.of(sizes(stretch), stretch.counts), Tally.merge)
    ranks = tally.locate(tally.weights.sum() * (0.5 + EITHER_SIDE))
    while (middle := ranks.values()) is None:
        ranks = tally_within(ranks).narrow(ranks)
    return float(middle.mean())


def median_of(values: Floats, counts: Floats | None) -> float:
    """The median of values that are each repeated so many times."""
    total = len(values) if counts is None else float(counts.sum())
    return value_at(values, counts, total * (0.5 + EITHER_SIDE))


def value_at(values: Floats, counts: Floats | None, ranks: Floats) -> float:
    """The mean of the values at two ranks. The least has every rank up to its own count."""
    last = len(values) - 1
    if counts is None:
        ordered = np.sort(values)
        low, high = (ordered[min(max(int(rank), 0), last)] for rank in ranks)
    else:
        order = np.argsort(values)
        places = np.searchsorted(np.cumsum(counts[order]), ranks)
        low, high = values[order[np.minimum(places, last)]]
    return float(low + high) / 2
