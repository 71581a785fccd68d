"""Rows whose side of Huber's corners, and of the median size, is taken as known."""

from dataclasses import dataclass
from typing import NamedTuple

from leastwise.core.arrays import Floats


class Sums(NamedTuple):
    """Over observations, with r the residual at some point."""

    cross: Floats  # Σ row rowᵀ, between the corners
    products: Floats  # Σ r · row, likewise
    squares: float  # Σ r², likewise
    signed: Floats  # Σ sign(r) · row, beyond the corners
    beyond: float  # how many those are
    below: float  # how many are smaller than the median
    observations: float


@dataclass(frozen=True, slots=True)
class Settled:
    """While they keep their sides, their part of the objective is a quadratic."""

    sums: Sums
    base: Floats  # the point at which they were summed

    def products(self, point: Floats) -> Floats:
        """Σ residual · row, between the corners."""
        return self.sums.products - self.sums.cross @ (point - self.base)

    def squares(self, point: Floats) -> float:
        """Σ residual², between the corners."""
        fall = (point - self.base) @ (self.sums.products + self.products(point))
        return self.sums.squares - float(fall)

    def pull(self, point: Floats, corner: float) -> Floats:
        """Minus the gradient, with the corners at residuals of this size."""
        return self.products(point) + corner * self.sums.signed
