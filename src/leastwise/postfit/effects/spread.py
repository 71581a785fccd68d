"""The mean and the range of some numbers in each group."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.design.points import Points
from leastwise.postfit.effects.groups import Groups


class Spread(NamedTuple):
    """Each array has an entry for each number."""

    weight: float
    totals: Floats
    lows: Floats
    highs: Floats
    between: Floats  # how many rows are at neither end, or at least one if any is

    def merge(self, later: "Spread") -> "Spread":
        lows = np.minimum(self.lows, later.lows)
        highs = np.maximum(self.highs, later.highs)
        ends = np.array([self.lows, self.highs, later.lows, later.highs])
        return Spread(
            weight=self.weight + later.weight,
            totals=self.totals + later.totals,
            lows=lows,
            highs=highs,
            between=self.between + later.between + ((lows < ends) & (ends < highs)).sum(axis=0),
        )


@dataclass(frozen=True, slots=True)
class MeasureSpread:
    """For a few groups, since it goes through the rows once for each."""

    numbers: list[str]
    is_weighted: bool = False

    def __call__(self, points: Points, groups: Groups) -> list[Spread]:
        members = (np.flatnonzero(groups.codes == code) for code in range(len(groups.names)))
        return [self._spread(points.take(rows)) for rows in members]

    def _spread(self, points: Points) -> Spread:
        values = np.array([points.values[name] for name in self.numbers])
        weights = points.weights if self.is_weighted else np.ones(len(points))
        lows = values.min(axis=1)
        highs = values.max(axis=1)
        return Spread(
            weight=float(weights.sum()),
            totals=values @ weights,
            lows=lows,
            highs=highs,
            between=((lows[:, None] < values) & (values < highs[:, None])).sum(axis=1),
        )
