"""How many independent units an estimate's robust variance relies on.

A unit is a row, a cluster or a time. A sandwich sums one square for each, so where a few units
decide an estimate its variance is itself noisy, and where one does, it is not seen at all.
Everything here is in the bread's whitened coordinates, where an estimate is a direction.
"""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.compact_rows import AnyRows

# Units of less leverage leave any estimate 200 degrees of freedom, so they need not be told apart.
HEAVY_LEVERAGE = 0.005

MOST_KEPT_CELLS = 20_000_000  # bounds the memory of the rows that are kept for their leverage
LEAST_LONE_SHARE = 1e-6  # of an estimate's variance: less is rounding


class HeavyUnits(NamedTuple):
    """The units of high leverage, each as some orthogonal rows with the unit's cross-products."""

    rows: Floats
    inflations: Floats  # 1 / (1 − h) for each of those rows
    starts: Integers  # each unit's first row

    def shares(self, directions: AnyRows) -> Floats:
        """A column for each direction of unit length: each heavy row's share of its variance."""
        return np.square(directions @ self.rows.T).T

    def freedom(self, shares: Floats, most_freedom: float) -> Floats:
        """Bell and McCaffrey's (2002) degrees of freedom, by a lower bound that is cheap to find.

        With w a unit's share, and v the same with each row's divided by 1 − h, the bound is
        1 / Σ w v. It is exact for the mean of a group of equal units.
        """
        of_units = np.add.reduceat(shares, self.starts)
        inflated = np.add.reduceat(shares * self.inflations[:, None], self.starts)
        of_the_rest = 1 - of_units.sum(axis=0)
        concentration = (of_units * inflated).sum(axis=0) + of_the_rest**2 / most_freedom
        return 1 / np.clip(concentration, 1 / most_freedom, 1)


class Adjustment(NamedTuple):
    """What gives each test its own degrees of freedom: the fewest that any kind of unit leaves."""

    most_freedom: float  # if every unit mattered alike
    heavy: tuple[HeavyUnits, ...] = ()  # one for each way of clustering that has some

    def freedom_of_each(self, directions: AnyRows) -> Floats:
        """For each row of unit length, as an estimate by itself."""
        fewest = np.full(len(directions), self.most_freedom)
        for units in self.heavy:
            fewest = np.minimum(fewest, units.freedom(units.shares(directions), self.most_freedom))
        return fewest

    def joint_freedom(self, directions: AnyRows) -> float:
        """For the summed variance of orthonormal rows."""
        fewest = self.most_freedom
        for units in self.heavy:
            shares = units.shares(directions).mean(axis=1, keepdims=True)
            fewest = min(fewest, float(units.freedom(shares, self.most_freedom)[0]))
        return fewest


class Reliance(NamedTuple):
    """What a sandwich knows of its units, beyond the covariance. It is never saved."""

    bread_root: AnyRows
    lone: Floats  # orthonormal rows: the directions that a single unit decides
    adjustment: Adjustment | None = None  # None for the textbook's tests
    shows_lone_errors: bool = False  # as the textbook's figure, though they support no test
    least_lone_share: float = LEAST_LONE_SHARE  # more where those directions are not exact

    def is_lone(self, directions: AnyRows) -> Mask:
        """For each row of unit length: whether it could not be estimated without some one unit."""
        return np.square(directions @ self.lone.T).sum(axis=1) > self.least_lone_share
