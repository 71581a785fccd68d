"""The losses other than the square: what a residual costs, and how hard it pulls on the fit.

Each is a function of u, a residual in units of the fit's scale. The check loss needs no scale, so
its u is the residual itself.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block

HUBER_TUNING = 1.345  # 95% as efficient as least squares, on normal noise
BISQUARE_TUNING = 4.685  # likewise
BREAKDOWN_TUNING = 1.548  # a scale from this bisquare withstands half the rows being wild
NORMAL_MEDIAN = 0.6745  # of |z|, rounded as in R's MASS::rlm


class Loss(Protocol):
    def rho(self, u: Floats) -> Floats:
        """What each residual costs."""

    def psi(self, u: Floats) -> Floats:
        """The derivative of `rho`: how hard each residual pulls on the fit."""

    def psi_slope(self, u: Floats) -> Floats:
        """The derivative of `psi`."""

    def weight(self, u: Floats) -> Floats:
        """How much each row counts, from 0 to 1, beside one that is fitted exactly."""


@dataclass(frozen=True, slots=True)
class Huber:
    """Half the square up to `tuning`, and a straight line beyond (Huber, 1964)."""

    tuning: float = HUBER_TUNING

    def rho(self, u: Floats) -> Floats:
        pull = self.psi(u)
        return pull * (u - pull / 2)

    def psi(self, u: Floats) -> Floats:
        return np.clip(u, -self.tuning, self.tuning)

    def psi_slope(self, u: Floats) -> Floats:
        return (np.abs(u) <= self.tuning).astype(np.float64)

    def weight(self, u: Floats) -> Floats:
        return self.tuning / np.maximum(np.abs(u), self.tuning)


@dataclass(frozen=True, slots=True)
class Bisquare:
    """Tukey's biweight: half the square near 0, and flat beyond `tuning`."""

    tuning: float = BISQUARE_TUNING

    @property
    def ceiling(self) -> float:
        """What a residual costs, however large."""
        return self.tuning**2 / 6

    def rho(self, u: Floats) -> Floats:
        reach = self._reach(u)
        return self.ceiling * reach * (3 - reach * (3 - reach))  # 1 − (1 − reach)³

    def psi(self, u: Floats) -> Floats:
        return np.clip(u, -self.tuning, self.tuning) * self.weight(u)

    def psi_slope(self, u: Floats) -> Floats:
        reach = self._reach(u)
        return (1 - reach) * (1 - 5 * reach)

    def weight(self, u: Floats) -> Floats:
        return (1 - self._reach(u)) ** 2

    def _reach(self, u: Floats) -> Floats:
        """(u / tuning)², up to 1."""
        return np.minimum(np.abs(u) / self.tuning, 1.0) ** 2


@dataclass(frozen=True, slots=True)
class Check:
    """The check, or pinball, loss, which a quantile minimises (Koenker and Bassett, 1978)."""

    quantile: float = 0.5

    def rho(self, u: Floats) -> Floats:
        return u * self.psi(u)

    def psi(self, u: Floats) -> Floats:
        return self.quantile - (u < 0)

    def psi_slope(self, u: Floats) -> Floats:
        """Nothing, but for the jump at 0: standard errors need the density of the noise there."""
        return np.zeros_like(u)

    def weight(self, u: Floats) -> Floats:
        """Every row counts, by its side of the fit alone."""
        return np.ones_like(u)


class Cost(NamedTuple):
    """A loss as it applies to weighted rows, at one scale so that all are judged alike."""

    loss: Loss
    scale: float | None  # of the noise in a row of weight one; None for a quantile
    by_frequency: bool

    def of(self, block: Block, residuals: Floats) -> Floats:
        """Each row's loss, before it is multiplied by `counts`. NaN if the scale is zero."""
        if self.scale is None:
            return self.loss.rho(residuals)
        if not self.scale:
            return np.full(len(residuals), np.nan)
        return self.loss.rho(self.in_scales(block, residuals))

    def in_scales(self, block: Block, residuals: Floats) -> Floats:
        """Each residual over the scale of its own row's noise."""
        assert self.scale
        if self.by_frequency or block.weights is None:
            return residuals / self.scale
        return residuals * np.sqrt(block.weights) / self.scale

    def counts(self, block: Block) -> Floats | None:
        """What each row's loss counts for, unless for one. A scale has taken in any precisions."""
        return block.weights if self.by_frequency or self.scale is None else None
