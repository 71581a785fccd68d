"""Moments: all that least squares needs to know about a set of rows. They merge exactly."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Protocol, Self, TypeVar

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers, Mask
from leastwise.core.double_double import DoubleDouble, Numbers, add_outer, rounded

PRECISE_EPSILON = 2.0**-96


class ColumnMoments(Protocol):
    """What a solver may ask of a set of rows, whether or not their cross-products are stored.

    `DenseMoments` stores the matrix. `WideMoments` keeps the rows, for data too wide for one.
    """

    @property
    def rows(self) -> int:
        """How many have a positive weight."""

    @property
    def width(self) -> int:
        """How many columns there are, the targets last."""

    @property
    def total_weight(self) -> float: ...

    @property
    def mean(self) -> Numbers: ...

    @property
    def sums_of_squares(self) -> Floats: ...

    @property
    def deviations(self) -> Floats: ...

    @property
    def precision(self) -> Floats: ...

    @property
    def error(self) -> Floats: ...

    @property
    def noise(self) -> Floats: ...

    def merge(self, other: Self) -> Self: ...

    def select(self, columns: Sequence[int] | Integers) -> "ColumnMoments": ...

    def about_zero(self) -> Self: ...

    def squared_error(self, slopes: Floats, intercept: float) -> float: ...

    def squared_errors(self, slopes: Floats, intercepts: Floats) -> Floats: ...


M = TypeVar("M", bound=ColumnMoments)


@dataclass(frozen=True, slots=True)
class DenseMoments:
    """Weighted means and centred cross-products of some columns, in float64 or double-double."""

    rows: int  # those of positive weight
    weight: Numbers
    origin: Floats  # the mean is origin + offset; apart, they keep the digits that a far origin would take
    offset: Numbers
    cross: Numbers
    error: Floats  # arithmetic has moved cross[i, j] by about sqrt(error[i] * error[j])
    precise: Mask  # the columns whose cross-products were summed in double-double
    precision: Floats  # relative rounding of each column as it was given

    @classmethod
    def from_sums(
        cls, rows: int, origin: Floats, sums: Numbers, precise: Mask, precision: Floats
    ) -> "DenseMoments":
        """From the weighted cross-products of the columns less `origin`, bordered by a column of ones."""
        weight, totals, cross = sums[-1, -1], sums[-1, :-1], sums[:-1, :-1].copy()
        error = rounded(cross).diagonal() * np.where(precise, PRECISE_EPSILON, EPSILON)
        offset = totals / weight if rows else totals
        add_outer(cross, -offset, totals)
        return cls(rows, weight, origin, offset, cross, error, precise, precision)

    @property
    def width(self) -> int:
        return len(self.origin)

    @property
    def total_weight(self) -> float:
        return float(rounded(self.weight))

    @property
    def mean(self) -> Numbers:
        return self.origin + self.offset

    @property
    def sums_of_squares(self) -> Floats:
        """Each column's, about its mean."""
        return np.maximum(rounded(self.cross).diagonal(), 0.0)

    @property
    def deviations(self) -> Floats:
        """Population standard deviations."""
        return np.sqrt(self.sums_of_squares / self.total_weight)

    @property
    def noise(self) -> Floats:
        """The sum of squares that rounding the input alone could have given each column."""
        mean = self.origin + rounded(self.offset)
        return (
            self.precision**2 * self.sums_of_squares
            + self.total_weight * (self.precision * mean) ** 2
        )

    def merge(self, other: "DenseMoments") -> "DenseMoments":
        """The moments of both sets of rows (Chan, Golub and LeVeque's update)."""
        if not (self.rows and other.rows):
            return self if self.rows else other
        cross, weight = self.cross + other.cross, self.weight + other.weight
        other_origin = (
            DoubleDouble.of(other.origin) if isinstance(cross, DoubleDouble) else other.origin
        )
        gap = (other_origin - self.origin) + (other.offset - self.offset)
        step = gap * (other.weight / weight)
        pull = step * self.weight
        add_outer(cross, pull, gap)
        precise = self.precise & other.precise
        added_error = rounded(pull) * rounded(gap) * np.where(precise, PRECISE_EPSILON, EPSILON)
        error = self.error + other.error + added_error
        precision = np.maximum(self.precision, other.precision)
        rows = self.rows + other.rows
        return DenseMoments(
            rows, weight, self.origin, self.offset + step, cross, error, precise, precision
        )

    def select(self, columns: Sequence[int] | Integers) -> "DenseMoments":
        """The moments of these columns, in this order."""
        at = np.asarray(columns, dtype=np.intp)
        if np.array_equal(at, np.arange(self.width)):
            return self
        origin, offset, cross = self.origin[at], self.offset[at], self.cross[np.ix_(at, at)]
        error, precise, precision = self.error[at], self.precise[at], self.precision[at]
        return DenseMoments(
            self.rows, self.weight, origin, offset, cross, error, precise, precision
        )

    def about_zero(self) -> "DenseMoments":
        """Moments for a model through the origin: zero means, and uncentred cross-products."""
        mean, cross = self.mean, self.cross.copy()
        add_outer(cross, mean * self.weight, mean)
        error = self.error + rounded(cross).diagonal() * np.where(
            self.precise, PRECISE_EPSILON, EPSILON
        )
        return replace(
            self, origin=self.origin * 0.0, offset=self.offset * 0.0, cross=cross, error=error
        )

    def coarse(self) -> "DenseMoments":
        """In float64, which is many times quicker to merge and to solve."""
        cross, error = (
            rounded(self.cross),
            self.error
            + EPSILON * (self.sums_of_squares + self.total_weight * rounded(self.offset) ** 2),
        )
        figures = rounded(self.weight), self.origin, rounded(self.offset), cross, error
        return DenseMoments(self.rows, *figures, np.zeros(self.width, bool), self.precision)

    def settled(self) -> "DenseMoments":
        """For rows that cannot be read again: whatever error they carry now counts as noise."""
        return replace(self, cross=DoubleDouble.of(self.cross), precise=np.ones(self.width, bool))

    def squared_error(self, slopes: Floats, intercept: float) -> float:
        """The weighted sum of squared residuals, over these rows, of a model for the last column."""
        combination = np.append(-slopes, 1.0)
        if isinstance(
            self.cross, DoubleDouble
        ):  # its cost is repaid only where float64 would cancel several digits
            error = self.coarse().squared_error(slopes, intercept)
            if (
                1e3 * error
                > (self.sums_of_squares + 1e-4 * self.total_weight * self.origin**2)
                @ combination**2
            ):
                return error
        spread = float(rounded((self.cross @ combination) @ combination))
        bias = float(rounded(self.mean @ combination - intercept))
        return max(spread, 0.0) + self.total_weight * bias**2

    def squared_errors(self, slopes: Floats, intercepts: Floats) -> Floats:
        """The same for a row of slopes each, in float64, which is enough to compare them."""
        combinations = np.full((len(slopes), self.width), -1.0)
        combinations[:, :-1] = slopes
        spreads = np.einsum("ij,ij->i", combinations @ rounded(self.cross), combinations)
        return (
            np.maximum(spreads, 0.0)
            + self.total_weight * (combinations @ rounded(self.mean) + intercepts) ** 2
        )


def merge_all(folds: Iterable[M]) -> M:
    return reduce(lambda first, second: first.merge(second), folds)


def merge_foldwise(first: list[DenseMoments], second: list[DenseMoments]) -> list[DenseMoments]:
    return [ours.merge(theirs) for ours, theirs in zip(first, second, strict=True)]


def all_but_each(folds: Sequence[M], outside: M | None = None) -> Iterator[M]:
    """For each part in turn, the moments of all the others.

    They are merged, in k log k steps: subtracting a part that holds an outlier would cancel every digit.
    """
    if len(folds) == 1:
        assert outside is not None
        yield outside
        return
    halves = folds[: len(folds) // 2], folds[len(folds) // 2 :]
    for inside, rest in (halves, halves[::-1]):
        yield from all_but_each(inside, merge_all([*rest, outside] if outside else rest))
