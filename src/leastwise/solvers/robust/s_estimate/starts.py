"""Rough fits, of which one at least should owe nothing to the outliers."""

import math

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.sampling import scrambled
from leastwise.solvers.robust.s_estimate.points import Points, unit_rows
from leastwise.solvers.robust.s_estimate.refining import Fits, reweighted
from leastwise.solvers.trimmed import trimmed_fits

SUBSETS_PER_CLEAN_ONE = 30  # were half the rows outliers, so many subsets would still have none
MOST_SUBSETS = 1_000
SUBSET_BUDGET = 10_000_000  # multiplications, to solve them all
MOST_REWEIGHTED = 60
FEWEST_REWEIGHTED = 3
REWEIGHTING_BUDGET = 2_000_000  # multiplications in one step
REWEIGHTING_STEPS = 2
REWEIGHTED_PER_TRIMMED = 3  # so many starts are afforded for each trimmed fit that is kept
RANKS = np.linspace(0.1, 0.9, 9)  # the quantiles at which a single coefficient is tried
RIDGE = 1e-12  # a subset may lack a level: in the directions left open, it keeps to the anchor


def rough_fits(points: Points, regions: Mask, seed: int, known: Floats | None = None) -> Fits:
    """The best of many starts, a little refined. `known` are further starts.

    Small subsets find any fit that most rows follow, if the columns are few. With more columns it
    falls to the trimmed fits, and to least squares on each of the `regions`.
    """
    pool = _pool(points)
    if points.width == 1:
        return _through_single_rows(points, pool)
    covered = (len(pool) + points.width + 1) // 2
    trimmed = trimmed_fits(points.basis[pool], points.targets[pool], covered, seed)
    of_regions = points.steps(regions.astype(np.float64), regions * points.targets)
    others = [of_regions] if known is None else [of_regions, known]
    count = affordable(points, REWEIGHTING_BUDGET, FEWEST_REWEIGHTED, MOST_REWEIGHTED)
    best_trimmed = trimmed[: math.ceil(count / REWEIGHTED_PER_TRIMMED)]
    broad = Fits.roughly_ranked(points, np.vstack([*others, best_trimmed]))

    exact = _subset_fits(points, pool, broad.coefficients[0], seed)
    losses = points.losses(points.residuals(exact), broad.scales[0])
    promising = exact[np.argsort(losses, kind="stable")[:count]]
    starts = Fits.roughly_ranked(points, np.vstack([broad.coefficients, promising]))
    return reweighted(points, starts, REWEIGHTING_STEPS)


def affordable(points: Points, budget: int, fewest: int, most: int) -> int:
    """How many fits can take a step of reweighting, for so many multiplications."""
    return min(max(budget // (len(points) * points.width**2), fewest), most)


def _through_single_rows(points: Points, pool: Integers) -> Fits:
    """With one coefficient, those at a few ranks among the rows' own cover every case."""
    rows = pool[points.basis[pool, 0] != 0]
    own = np.sort(np.append(points.targets[rows] / points.basis[rows, 0], 0.0))
    places = (RANKS * len(own)).astype(np.intp)
    return Fits.ranked(points, own[places, None])


def _pool(points: Points) -> Integers:
    """The rows to draw from: all, unless some stand for far fewer observations than the rest."""
    places = (np.arange(2 * len(points)) + 0.5) / (2 * len(points))
    pool = np.unique(np.searchsorted(np.cumsum(points.shares), places))
    return pool if len(pool) > points.width else np.arange(len(points))


def _subset_fits(points: Points, pool: Integers, anchor: Floats, seed: int) -> Floats:
    """Fits through as many rows as there are coefficients, cut from shuffles of the pool."""
    width = points.width
    count = min(SUBSETS_PER_CLEAN_ONE * 2**width, MOST_SUBSETS, SUBSET_BUDGET // width**3)
    size = min(width, len(pool))
    per_shuffle = len(pool) // size
    shuffle_count = math.ceil(count / per_shuffle)
    draws = scrambled(np.arange(shuffle_count * len(pool)), seed)
    shuffles = np.argsort(draws.reshape(-1, len(pool)))[:, : per_shuffle * size]
    subsets = pool[shuffles].reshape(-1, size)[:count]

    directions, lengths = unit_rows(points.basis)
    rows = directions[subsets]
    columns = np.ascontiguousarray(rows.transpose(0, 2, 1))
    misses = (points.residuals(anchor) / lengths)[subsets]
    moves = np.linalg.solve(columns @ rows + RIDGE * np.eye(width), columns @ misses[..., None])
    return anchor + moves[..., 0]
