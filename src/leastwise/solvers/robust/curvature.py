"""The curvature of rows in memory, updated by the few whose weights changed since the last step.

It only steers the steps, so it may be slightly stale: the answer is where the exact pull is zero.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.solvers.robust.stretches import Stretch

REMEMBERED_FROM_WIDTH = 48  # with fewer columns, the products cost little beside the rest of a step
LEAST_CHANGE = 1e-3  # of a weight, which is at most one
MOST_CHANGED = 0.3  # of the rows: updating more is no quicker than starting afresh

# With fewer curved rows than this for each column, the damping's tiny weights matter too.
FEWEST_CURVED_PER_COLUMN = 2
MOST_SHRINKING = 100  # of a column's curvature: an update that takes more may cancel its digits


@dataclass(slots=True)
class RememberedCurvature:
    rows: Stretch
    _weights: Floats | None = None
    _sums: Floats | None = None

    def cross_products(self, weights: Floats) -> Floats:
        """As `Stretch.cross_products`."""
        sums = self._updated(weights)
        if sums is None:
            sums = self.rows.cross_products(weights)
            self._weights = weights
        self._sums = sums
        return sums

    def _updated(self, weights: Floats) -> Floats | None:
        if self._weights is None or self._sums is None:
            return None
        changes = weights - self._weights
        is_changed = np.abs(changes) > LEAST_CHANGE
        is_flat = weights.sum() < FEWEST_CURVED_PER_COLUMN * len(self._sums)
        if is_flat or is_changed.mean() > MOST_CHANGED:
            return None
        changed = np.flatnonzero(is_changed)
        sums = self._sums + self.rows.take(changed).cross_products(changes[changed])
        if (MOST_SHRINKING * sums.diagonal() < self._sums.diagonal()).any():
            return None
        self._weights = np.where(is_changed, weights, self._weights)
        return sums
