"""With no features, the fit is the target's own quantile, which selection finds more quickly."""

import math
from typing import NamedTuple

import numpy as np

from leastwise.core.blocks import Block
from leastwise.core.order_statistics import SLACK, Tally
from leastwise.core.rows import Rows
from leastwise.solvers.quantile.start import sampled

BRACKET = 5  # standard errors of a sample's quantile, on each side


class Level(NamedTuple):
    value: float  # the lowest that is optimal
    is_unique: bool


def level_at(rows: Rows, quantile: float, total_weight: float) -> Level | None:
    """From a sample and one pass (Floyd and Rivest, 1975). None if the sample's bracket misses."""
    sample = np.sort(sampled(rows, lambda block: block.targets[:, 0]))
    ends = np.concatenate([[-np.inf], sample, [np.inf]])
    rank = quantile * len(sample)
    margin = BRACKET * (math.sqrt(rank * (1 - quantile)) + 1)
    low = ends[max(int(rank - margin), 0)]
    high = ends[min(int(rank + margin), len(ends) - 1)]

    def measure(block: Block) -> tuple[float, Tally]:
        targets = block.targets[:, 0].astype(np.float64, copy=False)
        is_below = targets < low
        within = np.flatnonzero(~is_below & (targets <= high))
        if block.weights is None:
            return float(np.count_nonzero(is_below)), Tally.of(targets[within], None)
        within = within[block.weights[within] > 0]
        below = (block.weights * is_below).sum()
        return float(below), Tally.of(targets[within], block.weights[within])

    below, tally = rows.reduce(measure, lambda a, b: (a[0] + b[0], a[1].merge(b[1])))
    slack = 2 * SLACK * total_weight
    ranks = quantile * total_weight - below + np.array([-slack, slack])
    if ranks[0] <= 0 or ranks[1] >= tally.weights.sum():
        return None
    values = tally.locate(ranks).values()
    if values is None:
        return None
    return Level(value=float(values[0]), is_unique=bool(values[0] == values[1]))
