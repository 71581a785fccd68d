"""How densely a quantile fit's residuals lie around it, from their order statistics.

The density is the share of the rows in a window about the fit, over the window's width (Siddiqui,
1960). The window holds as many rows on each side, so in a long tail it is lopsided. One that is as
wide on each side would overstate the density there, and make intervals too short.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats
from leastwise.core.order_statistics import Tally
from leastwise.inference.losses.fitted_rows import FittedRows, Noise

# Of the rows beyond the quantile. A window that reaches further is as wide as the wildest of them.
MOST_REACH = 0.35
WIDEST_REACH = 0.125  # of all the rows: further out, heavy tails are much sparser than their centre
NORMAL_QUARTILES = 1.34  # the distance between them, rounded as in R's quantreg


class ResidualTally(NamedTuple):
    """All of a fit's residuals, with those that are only rounding set to zero."""

    tally: Tally
    below: float  # observations
    on_fit: float
    size: float
    total: float
    squares: float

    @classmethod
    def of(cls, rows: FittedRows, rounding: float) -> "ResidualTally":
        def measure(noise: Noise) -> ResidualTally:
            values = without_rounding(noise, rounding)
            return cls(
                tally=Tally.of(values, noise.frequencies),
                below=float(noise.counted(values < 0).sum()),
                on_fit=float(noise.counted(values == 0).sum()),
                size=float(noise.counted(np.ones(len(values))).sum()),
                total=float(noise.counted(values).sum()),
                squares=float(noise.counted(values) @ values),
            )

        return rows.reduce(measure, cls.merge)

    def merge(self, other: "ResidualTally") -> "ResidualTally":
        sums = np.add(self[1:], other[1:]).tolist()
        return ResidualTally(self.tally.merge(other.tally), *sums)

    @property
    def above(self) -> float:
        return self.size - self.below - self.on_fit

    def at(self, *ranks: float) -> Floats:
        """The residuals of these ranks. The smallest has every rank up to one."""
        return self.tally.near(np.array(ranks))

    def normal_deviation(self) -> float:
        """The standard deviation or, if it is less, what the quartiles make it (Silverman)."""
        variance = (self.squares - self.total**2 / self.size) / (self.size - 1)
        places = 1 + (self.size - 1) * np.array([0.25, 0.75])
        ranks, fractions = np.divmod(places, 1)
        lower = self.at(*ranks)
        upper = self.at(*(ranks + 1))
        quartiles = lower + fractions * (upper - lower)
        by_quartiles = float(quartiles[1] - quartiles[0]) / NORMAL_QUARTILES
        return min(variance**0.5, by_quartiles or np.inf)


class Window(NamedTuple):
    """The range of residuals around the fit in which their density is measured."""

    below: float  # how far it reaches under the fit
    above: float
    share: float  # of the rows, that it is meant to hold
    density: float

    @classmethod
    def of(cls, residuals: ResidualTally, quantile: float, rank: int) -> "Window":
        """The rows that the fit passes through, one for each coefficient, are left out."""
        free = residuals.size - rank
        reach = reach_of(quantile, residuals.size)
        tied = max(0.0, residuals.on_fit - rank)
        each_side = max(1.0, round(reach * free - tied / 2))
        under = min(each_side, residuals.below)
        over = min(each_side, residuals.above)
        first_rank = residuals.below - under + min(under, 1.0)
        last_rank = residuals.size - residuals.above + over
        low, high = residuals.at(first_rank, last_rank)
        below = -float(low) if under else 0.0
        above = float(high) if over else 0.0
        width = below + above
        density = (under + tied + over) / (free + 1) / width if width > 0 else np.inf
        return cls(below=below, above=above, share=2 * reach, density=density)

    def distances(self, residuals: Floats) -> Floats:
        """From the fit, where the window's edge on that side is at one."""
        below = self.below or self.above
        above = self.above or self.below
        return np.maximum(residuals / above, residuals / -below)


def without_rounding(noise: Noise, rounding: float) -> Floats:
    """The residuals, with zero for the rows that lie on the fit."""
    bound = rounding if noise.precisions is None else rounding * np.sqrt(noise.precisions)
    return np.where(np.abs(noise.residuals) <= bound, 0.0, noise.residuals)


def normal_density(values: Floats) -> Floats:
    return np.exp(-np.square(values) / 2) / np.sqrt(2 * np.pi)


def hall_sheather(quantile: float, count: float) -> float:
    """The share of the rows on each side that is best for 95% intervals (1988)."""
    normal = special.ndtri(quantile)
    shape = 1.5 * normal_density(normal) ** 2 / (2 * normal**2 + 1)
    return float((special.ndtri(0.975) ** 2 * shape / count) ** (1 / 3))


def reach_of(quantile: float, count: float) -> float:
    """The share of the rows that the window holds on each side."""
    tail = min(quantile, 1 - quantile)
    return min(hall_sheather(quantile, count), MOST_REACH * tail, WIDEST_REACH)


def powell_bandwidth(residuals: ResidualTally, quantile: float) -> float:
    """Of the normal kernel in R's summary.rq(se = "ker")."""
    reach = hall_sheather(quantile, residuals.size)
    while reach > min(quantile, 1 - quantile):
        reach /= 2
    width = special.ndtri(quantile + reach) - special.ndtri(quantile - reach)
    return float(width) * residuals.normal_deviation()
