"""HAC: standard errors for noise that is correlated in time (Newey and West, 1987).

The meat is Σᵢⱼ k(|i − j|) sᵢ sⱼᵀ over the rows' scores, with Bartlett's k(d) = 1 − d / (lags + 1).
"""

import math
from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.rows import BLOCK_CELLS
from leastwise.inference.covariance import Covariance
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.sandwich.meat import Meat, ScoredRows, between_bread


@dataclass(frozen=True, slots=True)
class OrderedMeat:
    """For rows that come in time order. Only a stretch's ends can touch its neighbours."""

    lags: int
    total: Floats
    head: Floats  # the first `lags` rows' scores
    tail: Floats  # and the last

    def merge(self, later: "OrderedMeat") -> "OrderedMeat":
        lags = self.lags
        seam = bartlett_sum(np.vstack([self.tail, later.head]), lags)
        across = seam - bartlett_sum(self.tail, lags) - bartlett_sum(later.head, lags)
        return OrderedMeat(
            lags=lags,
            total=self.total + later.total + across,
            head=np.vstack([self.head, later.head])[:lags],
            tail=_last(np.vstack([self.tail, later.tail]), lags),
        )

    def covariance(self, equations: EstimatingEquations) -> Covariance:
        return between_bread(self.total, equations)


@dataclass(frozen=True, slots=True)
class UnorderedMeat:
    """For rows in any order, whose scores must all be kept until they can be sorted."""

    lags: int
    times: list[Floats]
    scores: list[Floats]

    def merge(self, later: "UnorderedMeat") -> "UnorderedMeat":
        return UnorderedMeat(
            lags=self.lags, times=self.times + later.times, scores=self.scores + later.scores
        )

    def covariance(self, equations: EstimatingEquations) -> Covariance:
        order = np.argsort(np.concatenate(self.times), kind="stable")
        return between_bread(bartlett_sum(np.vstack(self.scores)[order], self.lags), equations)


@dataclass(frozen=True, slots=True)
class SerialSandwich:
    lags: int
    is_sorted: bool  # whether the rows come in time order

    def cells_at_once(self, width: int) -> int:
        return BLOCK_CELLS  # each merge costs three more sums

    def meat(self, rows: ScoredRows) -> Meat:
        scores = rows.scores()
        times = rows.identity.times
        if times is not None and not self.is_sorted:
            return UnorderedMeat(lags=self.lags, times=[times[rows.stretch]], scores=[scores])
        return OrderedMeat(
            lags=self.lags,
            total=bartlett_sum(scores, self.lags),
            head=scores[: self.lags].copy(),
            tail=_last(scores, self.lags).copy(),
        )


def _last(scores: Floats, count: int) -> Floats:
    return scores[max(0, len(scores) - count) :]


def bartlett_sum(scores: Floats, lags: int) -> Floats:
    """The meat of these rows, at a cost that does not grow with the lags.

    Bartlett's triangle is a box convolved with itself, so the meat is the square of moving sums.
    """
    windows = np.zeros((len(scores) + lags, scores.shape[1]))
    windows[: len(scores)] = scores
    np.cumsum(windows, axis=0, out=windows)
    windows[lags + 1 :] -= windows[: max(0, len(scores) - 1)].copy()
    return windows.T @ windows / (lags + 1)


def automatic_lags(rows: int, autocorrelation: float) -> int:
    """Andrews's (1991) bandwidth for AR(1) noise, or Newey and West's rule of thumb if larger."""
    rho = min(abs(autocorrelation), 0.99)
    andrews = 1.1447 * (rows * 4 * rho**2 / (1 - rho**2) ** 2) ** (1 / 3)
    rule_of_thumb = int(4 * (rows / 100) ** (2 / 9))
    return max(1, min(rows // 4, max(math.ceil(andrews), rule_of_thumb)))
