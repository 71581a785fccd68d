"""Sets of about half the rows, of which one should miss a cluster of outliers altogether.

Among many columns no small subset is free of outliers. But a cluster makes the columns vary
together in its own direction, so it lies at one end of their first principal component. The idea is
that of Hubert, Rousseeuw and Verdonck (2012). Neither units nor origins matter.
"""

import math

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.solvers.trimmed import smallest

COVERED = 0.55  # of the rows: a little over the half that must be sound
GLANCE_ROWS = 500  # enough for a column's densest half
FARTHEST = 30.0  # in lengths of that half: one wild cell must not make a component by itself
POWER_STEPS = 8


def nearest_half(columns: Floats) -> Mask:
    """The rows nearest to where each column's values are densest."""
    return _lowest(np.square(_standardised(columns)).sum(axis=1)[None])[0]


def regions(columns: Floats, targets: Floats) -> Mask:
    """The nearest half; and each side of the first component, and of the target."""
    cells = _standardised(np.column_stack([columns, targets]))
    distances = np.square(cells).sum(axis=1)
    centred = cells - cells.mean(axis=0)
    scores = distances
    for _ in range(POWER_STEPS):
        direction = scores @ centred
        scores = centred @ (direction / (np.linalg.norm(direction) or 1.0))
    return _lowest(np.array([distances, scores, -scores, targets, -targets]))


def _standardised(columns: Floats) -> Floats:
    """By the middle and length of each column's shortest half, which a cluster hardly stretches."""
    ordered = np.sort(columns[:: math.ceil(len(columns) / GLANCE_ROWS)], axis=0)
    half = len(ordered) // 2
    lengths = ordered[half:] - ordered[: len(ordered) - half]
    shortest = lengths.min(axis=0)
    middles = ordered[lengths.argmin(axis=0) + half // 2, np.arange(columns.shape[1])]
    cells = (columns - middles) / np.where(shortest > 0, shortest, np.inf)
    return np.clip(cells, -FARTHEST, FARTHEST)


def _lowest(rankings: Floats) -> Mask:
    return smallest(rankings, math.ceil(COVERED * rankings.shape[1]))
