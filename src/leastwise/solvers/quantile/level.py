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


class _Bracketed(NamedTuple):
    below: float  # the weight of the targets under the bracket
    within: Tally

    def merge(self, other: "_Bracketed") -> "_Bracketed":
        return _Bracketed(below=self.below + other.below, within=self.within.merge(other.within))


def level_at(rows: Rows, quantile: float, total_weight: float) -> Level | None:
    """From a sample and one pass (Floyd and Rivest, 1975). None if the sample's bracket misses."""
    sample = np.sort(sampled(rows, lambda block: block.targets[:, 0]))
    ends = np.concatenate([[-np.inf], sample, [np.inf]])
    rank = quantile * len(sample)
    margin = BRACKET * (math.sqrt(rank * (1 - quantile)) + 1)
    low = ends[max(int(rank - margin), 0)]
    high = ends[min(int(rank + margin), len(ends) - 1)]

    def measure(block: Block) -> _Bracketed:
        targets = block.targets[:, 0].astype(np.float64, copy=False)
        is_below = targets < low
        within = np.flatnonzero(~is_below & (targets <= high))
        if block.weights is None:
            return _Bracketed(float(np.count_nonzero(is_below)), Tally.of(targets[within], None))
        within = within[block.weights[within] > 0]
        below = (block.weights * is_below).sum()
        return _Bracketed(float(below), Tally.of(targets[within], block.weights[within]))

    below, tally = rows.reduce(measure, _Bracketed.merge)
    slack = 2 * SLACK * total_weight
    ranks = quantile * total_weight - below + np.array([-slack, slack])
    if ranks[0] <= 0 or ranks[1] >= tally.weights.sum():
        return None
    values = tally.locate(ranks).values()
    if values is None:
        return None
    return Level(value=float(values[0]), is_unique=bool(values[0] == values[1]))
