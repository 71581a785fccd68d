"""The rows that the search works on, in coordinates that no outlier has stretched."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.losses import BREAKDOWN_TUNING, NORMAL_MEDIAN

SCALE_TOLERANCE = 1e-6  # of a Newton step, so that the error left is about its square
MOST_SCALE_STEPS = 100
LONGEST_STEP = 16.0  # as a factor in the squared scale, where Newton's method overshoots
LEAST_SLOPE = 1e-300  # where the loss is flat, this gives the longest step and no overflow
TOGETHER_UP_TO_WIDTH = 40  # wider fits are summed in turn, without their rows of no weight
DAMPING = 1e-14  # of a diagonal: a direction that no row with weight spans is left as it is


@dataclass(frozen=True)
class Points:
    """Rows, each times the root of its precision. A fit is a coefficient for each column.

    The methods take many fits at once, with a row of `fits` or of `residuals` for each.
    """

    basis: Floats
    targets: Floats
    counts: Floats  # of the observations that each row stands for
    loss_share: float  # the mean loss, of at most 1, at the right scale: (n − p) / 2n
    least_scale: float  # any less is rounding

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def width(self) -> int:
        return self.basis.shape[1]

    @cached_property
    def shares(self) -> Floats:
        return self.counts / self.counts.sum()

    def take(self, rows: Integers, counts: Floats) -> "Points":
        return replace(self, basis=self.basis[rows], targets=self.targets[rows], counts=counts)

    def residuals(self, fits: Floats) -> Floats:
        return self.targets - fits @ self.basis.T

    def losses(self, residuals: Floats, scales: Floats | float) -> Floats:
        """The mean loss of each fit. Below `loss_share`, the fit's own scale is less."""
        room = room_left(residuals, scales)
        return 1 - (room * room * room) @ self.shares

    def scales(
        self, residuals: Floats, near: Floats | None = None, tolerance: float = SCALE_TOLERANCE
    ) -> Floats:
        """The scale at which each fit's mean loss is `loss_share`.

        The loss is concave in 1 / scale², so Newton's method in that closes in from one side.
        """
        if near is None:
            middle = len(self) // 2
            near = np.partition(np.abs(residuals), middle)[:, middle] / NORMAL_MEDIAN
        scales = np.maximum(near, self.least_scale)
        for _ in range(MOST_SCALE_STEPS):
            room = room_left(residuals, scales[:, None])
            squares = room * room
            mean_squares = squares @ self.shares
            mean_cubes = (squares * room) @ self.shares
            before = scales
            stepped = newton_scale(scales, mean_squares, mean_cubes, self.loss_share)
            scales = np.maximum(stepped, self.least_scale)
            if np.abs(scales / before - 1).max() < tolerance:
                break
        return scales

    def steps(self, weights: Floats, pulls: Floats) -> Floats:
        """For each row of weights and of pulls, the d that solves XᵀWX d = Xᵀ pulls."""
        products = self._cross_products(weights * self.shares)
        diagonals = np.einsum("kii->ki", products)
        diagonals += DAMPING * (np.abs(diagonals) + 1 / len(self))
        gradients = (pulls * self.shares) @ self.basis
        try:
            return np.linalg.solve(products, gradients[..., None])[..., 0]
        except np.linalg.LinAlgError:  # only weights of both signs can cancel so
            return np.zeros_like(gradients)

    def _cross_products(self, weights: Floats) -> Floats:
        if self.width <= TOGETHER_UP_TO_WIDTH:
            return (self._columns * weights[:, None, :]) @ self.basis
        products = np.zeros((len(weights), self.width, self.width))
        for total, of_fit in zip(products, weights, strict=True):
            for sign in (1.0, -1.0):
                rows = np.flatnonzero(sign * of_fit > 0)
                weighted = self.basis[rows] * np.sqrt(sign * of_fit[rows])[:, None]
                total += sign * (weighted.T @ weighted)
        return products

    @cached_property
    def _columns(self) -> Floats:
        return np.ascontiguousarray(self.basis.T)


def room_left(residuals: Floats, scales: Floats | float) -> Floats:
    """1 − (r / ks)², or 0 beyond. A row's weight is its square, and its loss 1 less its cube.

    These are `Bisquare`'s, from one array that is made in place, since the search is little else.
    """
    room = residuals / (BREAKDOWN_TUNING * scales)
    np.clip(room, -1.0, 1.0, out=room)
    room *= room
    return np.subtract(1.0, room, out=room)


def newton_scale(
    scales: Floats | float, mean_squares: Floats, mean_cubes: Floats, loss_share: float
) -> Floats:
    """Newton's step in 1 / scale², towards the scale at which the mean loss is `loss_share`.

    The means are of the squares and of the cubes of `room_left`, at these scales.
    """
    excess = 1 - mean_cubes - loss_share
    slopes = 3 * (mean_squares - mean_cubes)  # of the loss, by the log of 1 / scale²
    factors = 1 - excess / np.maximum(slopes, LEAST_SLOPE)
    return scales / np.sqrt(np.clip(factors, 1 / LONGEST_STEP, LONGEST_STEP**4))


class Balance(NamedTuple):
    """Coordinates that make the columns nearly orthogonal among the usual rows.

    Least squares whitens by all the rows, so a few far ones would squeeze the rest into a sliver.
    Here each row counts by its direction alone.
    """

    to_slopes: Floats
    from_slopes: Floats

    @classmethod
    def of(cls, features: Floats) -> "Balance":
        sizes = np.sort(np.abs(features), axis=0)
        zeros = np.count_nonzero(sizes == 0, axis=0)
        middles = np.minimum((zeros + len(sizes)) // 2, len(sizes) - 1)
        units = sizes[middles, np.arange(features.shape[1])]  # the median size, zeros aside
        units[units == 0] = 1.0
        directions, _ = unit_rows(features / units)
        directions /= np.sqrt(len(features))
        triangle = np.linalg.qr(np.vstack([directions, DAMPING * np.eye(len(units))]), mode="r")
        return cls(to_slopes=np.linalg.inv(triangle) / units[:, None], from_slopes=triangle * units)


def unit_rows(rows: Floats) -> tuple[Floats, Floats]:
    """The rows at length one, or zero, and what each was divided by."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    lengths[lengths == 0] = 1.0
    return rows / lengths[:, None], lengths
