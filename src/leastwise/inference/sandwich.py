"""Sandwich covariances. Each kind sums the rows' scores, in the coordinates that make the bread an identity."""

import math
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.inference.covariance import Covariance

ALONE = 1 - 1e-8  # a row with this leverage has a coefficient to itself


class Meat(Protocol):
    def merge(self, later: Self) -> Self: ...

    def total(self) -> Floats: ...


@dataclass(frozen=True, slots=True)
class Independent:
    """For HC0 to HC3."""

    squares: Floats

    @classmethod
    def of(
        cls,
        kind: str,
        spread: Floats,
        residuals: Floats,
        weights: Floats,
        copies: Floats,
        variance: float,
    ) -> "Independent":
        """`weights` are precisions and `copies` frequencies. `spread` is overwritten."""
        sizes = np.abs(weights * residuals)
        if kind in ("hc2", "hc3"):
            leverages = weights * np.einsum("ij,ij->i", spread, spread)
            room = np.where(leverages > ALONE, 1.0, 1 - leverages)
            sizes /= room if kind == "hc3" else np.sqrt(room)
            # Such a row's residual is zero whatever its noise, so it is given the typical noise.
            sizes[leverages > ALONE] = np.sqrt(variance * weights[leverages > ALONE])
        spread *= (sizes * np.sqrt(copies))[:, None]
        return cls(spread.T @ spread)

    def merge(self, later: "Independent") -> "Independent":
        return Independent(self.squares + later.squares)

    def total(self) -> Floats:
        return self.squares


@dataclass(frozen=True, slots=True)
class Clustered:
    keys: Any
    sums: Floats  # of each cluster's scores

    @classmethod
    def of(cls, keys: Any, codes: Integers, scores: Floats) -> "Clustered":
        """`codes` index `keys`, which may repeat."""
        used, codes = np.unique(codes, return_inverse=True)
        distinct, places = np.unique(keys[used], return_inverse=True)
        rows = places[codes]
        return cls(
            distinct,
            np.column_stack([np.bincount(rows, column, len(distinct)) for column in scores.T]),
        )

    def merge(self, later: "Clustered") -> "Clustered":
        keys = np.append(self.keys, later.keys)
        return Clustered.of(keys, np.arange(len(keys)), np.vstack([self.sums, later.sums]))

    def total(self) -> Floats:
        return self.sums.T @ self.sums


@dataclass(frozen=True, slots=True)
class Serial:
    """Newey and West's, for rows that come in time order. Only a stretch's ends can touch its neighbours."""

    lags: int
    within: Floats
    head: Floats
    tail: Floats

    @classmethod
    def of(cls, lags: int, scores: Floats) -> "Serial":
        return cls(
            lags,
            _bartlett(scores, lags),
            scores[:lags].copy(),
            scores[max(0, len(scores) - lags) :].copy(),
        )

    def merge(self, later: "Serial") -> "Serial":
        seam = _bartlett(np.vstack([self.tail, later.head]), self.lags)
        across = seam - _bartlett(self.tail, self.lags) - _bartlett(later.head, self.lags)
        head, tail = np.vstack([self.head, later.head]), np.vstack([self.tail, later.tail])
        return Serial(
            self.lags,
            self.within + later.within + across,
            head[: self.lags],
            tail[max(0, len(tail) - self.lags) :],
        )

    def total(self) -> Floats:
        return self.within


@dataclass(frozen=True, slots=True)
class Unsorted:
    """The same for rows in any order, which must all be kept until they can be sorted."""

    lags: int
    times: list[Floats]
    scores: list[Floats]

    def merge(self, later: "Unsorted") -> "Unsorted":
        return Unsorted(self.lags, self.times + later.times, self.scores + later.scores)

    def total(self) -> Floats:
        return _bartlett(
            np.vstack(self.scores)[np.argsort(np.concatenate(self.times), kind="stable")], self.lags
        )


def _bartlett(scores: Floats, lags: int) -> Floats:
    """Bartlett's triangle is a box convolved with itself, so moving sums give it at a cost free of the lags."""
    windows = np.zeros((len(scores) + lags, scores.shape[1]))
    windows[: len(scores)] = scores
    np.cumsum(windows, axis=0, out=windows)
    windows[lags + 1 :] -= windows[: max(0, len(scores) - 1)].copy()
    return windows.T @ windows / (lags + 1)


def automatic_lags(rows: int, autocorrelation: float) -> int:
    """Andrews's bandwidth for AR(1) noise, and never fewer than Newey and West's rule of thumb."""
    rho = min(abs(autocorrelation), 0.99)
    bandwidth = 1.1447 * (rows * 4 * rho**2 / (1 - rho**2) ** 2) ** (1 / 3)
    return max(1, min(rows // 4, max(math.ceil(bandwidth), int(4 * (rows / 100) ** (2 / 9)))))


def sandwich(
    kind: str, meat: Meat, unit: Covariance, classical: Covariance, observations: float
) -> Covariance:
    """The small-sample factors and degrees of freedom are those of statsmodels and Stata."""
    degrees, rank = classical.degrees_of_freedom, classical.rank
    factor = observations / degrees if kind == "hc1" else 1.0
    if isinstance(meat, Clustered):
        clusters = len(meat.keys)
        factor, degrees, rank = (
            clusters / (clusters - 1) * (observations - 1) / degrees,
            clusters - 1,
            clusters - 1,
        )
    values, vectors = np.linalg.eigh(meat.total() * factor)
    return replace(
        classical,
        root=unit.root @ (vectors * np.sqrt(values.clip(0))),
        degrees_of_freedom=float(degrees),
        rank=rank,
    )
