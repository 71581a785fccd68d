"""HAC: standard errors for noise that is correlated in time (Newey and West, 1987).

The meat is Σᵢⱼ k(|i − j|) sᵢ sⱼᵀ over periods, with Bartlett's k(d) = 1 − d / (lags + 1). A period
is a distinct time, whose rows' scores are summed (Driscoll and Kraay, 1998), or else one row.
Driscoll-Kraay errors by that name are the same, with the lags and the correction of R's fixest.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.rows import BLOCK_CELLS
from leastwise.inference.covariance import Covariance
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.reliance import Adjustment, Reliance
from leastwise.inference.sandwich.cluster_rows import runs
from leastwise.inference.sandwich.keyed_sums import Groups, KeyedSums
from leastwise.inference.sandwich.meat import Meat, ScoredRows, between_bread, with_lone_noise

VANISHING = 1e-13  # of the meat's largest eigenvalue: less is rounding

# Student's t on 0.8 degrees of freedom for each window of lags + 1 periods has, at 5%, about the
# fixed-b critical value of Kiefer and Vogelsang (2005). Fewer allow for the bias that remains
# when a feature is persistent too.
FREEDOM_PER_WINDOW = 0.6

LAGS_PER_ROOT_PERIOD = 1.3  # the rule for tests, of Lazarus, Lewis, Stock and Watson (2018)
BARTLETT_CONSTANT = 1.1447  # of the best bandwidth for this kernel (Andrews, 1991)
MOST_AUTOCORRELATION = 0.99  # at one, that bandwidth would be infinite


class Periods(NamedTuple):
    """The scores of consecutive periods, forward or backward in time."""

    scores: Floats
    times: Floats | None  # None if each row is a period

    @classmethod
    def of(cls, scores: Floats, times: Floats | None) -> "Periods":
        """From rows in order, with those of one time summed."""
        if times is None:
            return cls(scores, None)
        starts, _ = runs(times)
        if len(starts) == len(times):
            return cls(scores, times)
        return cls(np.add.reduceat(scores, starts), times[starts])

    def then(self, later: "Periods") -> "Periods":
        """Joined into one period where a time lies on both sides of the seam."""
        scores = np.vstack([self.scores, later.scores])
        if self.times is None or later.times is None:
            return Periods(scores, None)
        return Periods.of(scores, np.append(self.times, later.times))

    def part(self, periods: slice) -> "Periods":
        times = None if self.times is None else self.times[periods].copy()
        return Periods(self.scores[periods].copy(), times)


@dataclass(frozen=True, slots=True)
class SerialSandwich:
    """Newey and West's estimator, over so many lags."""

    lags: int
    is_sorted: bool  # whether the rows come in time order, forward or backward
    most_freedom: float = math.inf  # where times are tied, one less than the periods
    adjusted_freedom: float | None = None  # None for the textbook's tests
    is_absorbed: bool = False
    only_squares: ClassVar[bool] = False

    def cells_at_once(self, width: int) -> int:
        return BLOCK_CELLS  # each merge costs three more sums

    def meat(self, rows: ScoredRows) -> Meat:
        if self.is_absorbed:
            rows.whitened.drop_constant()
        scores = rows.scores()
        times = None if rows.identity.times is None else rows.identity.times[rows.stretch]
        if times is not None and not self.is_sorted:
            return UnorderedMeat(
                sandwich=self, by_time=KeyedSums.of(Groups.of_times(times), list(scores.T))
            )
        periods = Periods.of(scores, times)
        return self.ordered(bartlett_sum(periods.scores, self.lags), periods, periods)

    def ordered(self, total: Floats, start: Periods, end: Periods) -> "OrderedMeat":
        """Only so many periods at a stretch's ends can touch its neighbours."""
        reach = self.lags + 2  # one may be shared with a neighbour, and the innermost is spoilt
        return OrderedMeat(
            sandwich=self,
            total=total,
            head=start.part(slice(reach)),
            tail=end.part(slice(-reach, None)),
        )

    def covariance(self, meat: Floats, equations: EstimatingEquations) -> Covariance:
        """What one period decides, such as its own effect, has scores that sum to nothing."""
        values, vectors = np.linalg.eigh(meat)
        lone = vectors.T[values <= VANISHING * max(values[-1], equations.noise_variance)]
        if len(values) - len(lone) >= self.most_freedom:  # so few periods explain the zeros
            lone = lone[:0]
        adjustment = None
        if self.adjusted_freedom is not None:
            adjustment = Adjustment(most_freedom=self.adjusted_freedom)
            meat = with_lone_noise(meat, lone, equations)
        reliance = Reliance(
            bread_root=equations.bread.root,
            lone=lone,
            adjustment=adjustment,
            shows_lone_errors=adjustment is None,
        )
        freedom = float(min(equations.degrees_of_freedom, self.most_freedom))
        covariance = between_bread(meat, equations)
        return replace(covariance, degrees_of_freedom=freedom, reliance=reliance)


@dataclass(frozen=True, slots=True)
class OrderedMeat:
    """For rows that come in time order."""

    sandwich: SerialSandwich
    total: Floats
    head: Periods
    tail: Periods

    def merge(self, later: "OrderedMeat") -> "OrderedMeat":
        lags = self.sandwich.lags
        seam = bartlett_sum(self.tail.then(later.head).scores, lags)
        apart = bartlett_sum(self.tail.scores, lags) + bartlett_sum(later.head.scores, lags)
        return self.sandwich.ordered(
            total=self.total + later.total + (seam - apart),
            start=self.head.then(later.head),
            end=self.tail.then(later.tail),
        )

    def covariance(self, equations: EstimatingEquations) -> Covariance:
        return self.sandwich.covariance(self.total, equations)


@dataclass(frozen=True, slots=True)
class UnorderedMeat:
    """For rows in any order, whose scores are summed by time until the times can be sorted."""

    sandwich: SerialSandwich
    by_time: KeyedSums

    def merge(self, later: "UnorderedMeat") -> "UnorderedMeat":
        return replace(self, by_time=self.by_time.merge(later.by_time))

    def total(self, lags: int) -> Floats:
        ids, scores = self.by_time.whole
        return bartlett_sum(scores[np.argsort(ids[:, 0].view(np.float64))], lags)

    def covariance(self, equations: EstimatingEquations) -> Covariance:
        return self.sandwich.covariance(self.total(self.sandwich.lags), equations)


@dataclass(frozen=True, slots=True)
class DriscollKraaySandwich:
    lags: int | None  # None for the fourth root of the number of periods
    is_absorbed: bool
    only_squares: ClassVar[bool] = False

    def cells_at_once(self, width: int) -> int:
        return BLOCK_CELLS

    def meat(self, rows: ScoredRows) -> "DriscollKraayMeat":
        sums = SerialSandwich(lags=0, is_sorted=False, is_absorbed=self.is_absorbed).meat(rows)
        assert isinstance(sums, UnorderedMeat)
        return DriscollKraayMeat(sums=sums, given_lags=self.lags)


@dataclass(frozen=True, slots=True)
class DriscollKraayMeat:
    sums: UnorderedMeat
    given_lags: int | None

    def merge(self, later: "DriscollKraayMeat") -> "DriscollKraayMeat":
        return replace(self, sums=self.sums.merge(later.sums))

    @property
    def periods(self) -> int:
        return len(self.sums.by_time.whole.ids)

    @property
    def lags(self) -> int:
        by_rule = math.isqrt(math.isqrt(self.periods))
        return by_rule if self.given_lags is None else self.given_lags

    def covariance(self, equations: EstimatingEquations) -> Covariance:
        """For T periods, the correction is T / (T − 1) · (n − 1) / (n − K)."""
        freedom = self.periods - 1
        correction = self.periods / freedom * (equations.observations - 1)
        correction /= equations.degrees_of_freedom
        sandwich = replace(self.sums.sandwich, most_freedom=freedom)
        covariance = sandwich.covariance(self.sums.total(self.lags) * correction, equations)
        return replace(covariance, degrees_of_freedom=float(freedom), rank=freedom)


def bartlett_sum(scores: Floats, lags: int) -> Floats:
    """The meat of these periods, at a cost that does not grow with the lags.

    Bartlett's triangle is a box convolved with itself, so the meat is the square of moving sums.
    """
    windows = np.zeros((len(scores) + lags, scores.shape[1]))
    windows[: len(scores)] = scores
    np.cumsum(windows, axis=0, out=windows)
    windows[lags + 1 :] -= windows[: max(0, len(scores) - 1)].copy()
    return windows.T @ windows / (lags + 1)


def textbook_lags(periods: int, autocorrelation: float) -> int:
    """Andrews's (1991) bandwidth for AR(1) noise, or Newey and West's rule of thumb if larger."""
    rho = min(abs(autocorrelation), MOST_AUTOCORRELATION)
    andrews = BARTLETT_CONSTANT * (periods * 4 * rho**2 / (1 - rho**2) ** 2) ** (1 / 3)
    rule_of_thumb = int(4 * (periods / 100) ** (2 / 9))
    return max(1, min(periods // 4, max(math.ceil(andrews), rule_of_thumb)))


def lags_for_tests(periods: int, autocorrelation: float) -> int:
    """More than the textbook's, which are best for the variance but leave tests too much bias."""
    by_length = math.ceil(LAGS_PER_ROOT_PERIOD * math.sqrt(periods))
    by_correlation = 2 * textbook_lags(periods, autocorrelation)
    return max(1, min(periods // 3, max(by_length, by_correlation)))


def fixed_b_freedom(periods: int, lags: int) -> float:
    """Degrees of freedom that allow for the noise and the bias of a HAC variance."""
    return max(1.0, FREEDOM_PER_WINDOW * periods / (lags + 1))
