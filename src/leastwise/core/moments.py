"""Moments: all that least squares needs to know about a set of rows. They merge exactly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers, Mask
from leastwise.core.double_double import DoubleDouble, Numbers, rounded, side_by_side
from leastwise.core.level_products import LevelProducts
from leastwise.core.rank_one import add_outer

# The relative error of a sum in double-double: its 106 bits, less ten for accumulation.
PRECISE_EPSILON = 2.0**-96

# A squared error is taken in float64 unless that would cancel its terms by more than this factor.
TOLERATED_CANCELLATION = 1e3
# A far origin cancels before squaring, so it counts as a term with only this share of its square.
ORIGIN_SHARE = 1e-4


class TargetSums(NamedTuple):
    """Weighted sums of targets Y and features X, each less its origin."""

    products: Numbers  # [X, 1]ᵀ Y
    squares: Numbers  # the diagonal of YᵀY


@dataclass(frozen=True, slots=True)
class DenseMoments:
    """`ColumnMoments` as weighted means and centred cross-products, in float64 or double-double.

    The mean is origin + offset. Apart, they keep the digits that a far origin would take.

    Many targets are kept separate, and never multiplied by each other: `cross` then has rows for
    the features only, XᵀX beside XᵀY, and `target_squares` has the diagonal of YᵀY.

    With a large category, `products` leaves out the square of its levels. `cross` then makes the
    whole matrix each time that it is asked for.
    """

    rows: int
    weight: Numbers | float  # the total
    origin: Floats
    offset: Numbers
    products: Numbers | LevelProducts
    error: Floats  # arithmetic has moved cross[i, j] by about sqrt(error[i] * error[j])
    precise: Mask  # the columns whose cross-products were summed in double-double
    precision: Floats
    target_squares: Numbers | None = None  # None unless the targets are separate

    @classmethod
    def from_sums(
        cls,
        rows: int,
        origin: Floats,
        sums: Numbers | LevelProducts,
        precise: Mask,
        precision: Floats,
    ) -> "DenseMoments":
        """Centre the sums ZᵀZ, where Z = √weights · [columns − origin, 1]."""
        with_ones = sums.strip[:, -1] if isinstance(sums, LevelProducts) else sums[-1]
        weight = with_ones[-1]
        totals = with_ones[:-1]
        error = diagonal_of(sums)[:-1] * _epsilons(precise)
        offset = totals / weight if rows else totals
        cross: Numbers | LevelProducts
        if isinstance(sums, LevelProducts):
            cross = sums.centred()
        else:
            cross = sums[:-1, :-1].copy()
            add_outer(cross, -offset, totals)
        return cls(
            rows=rows,
            weight=weight,
            origin=origin,
            offset=offset,
            products=cross,
            error=error,
            precise=precise,
            precision=precision,
        )

    def with_targets(self, origin: Floats, sums: TargetSums, precision: Floats) -> "DenseMoments":
        """These moments of features, and separate targets of this origin and precision."""
        totals = sums.products[-1]
        offset = totals / self.weight if self.rows else totals
        products = sums.products[:-1].copy()
        add_outer(products, -self.offset, totals)
        precise = np.full(len(origin), isinstance(products, DoubleDouble))
        return replace(
            self,
            origin=np.append(self.origin, origin),
            offset=side_by_side(self.offset, offset),
            products=side_by_side(self.cross, products),
            error=np.append(self.error, rounded(sums.squares) * _epsilons(precise)),
            precise=np.append(self.precise, precise),
            precision=np.append(self.precision, precision),
            target_squares=sums.squares - offset * totals,
        )

    @property
    def width(self) -> int:
        return len(self.origin)

    @property
    def cross(self) -> Numbers:
        """The centred cross-products, as a matrix."""
        if isinstance(self.products, LevelProducts):
            return self.products.columns(np.arange(self.width))
        return self.products

    def cross_columns(self, first: int) -> Floats:
        """The columns of `cross` from this one on, in float64."""
        if isinstance(self.products, LevelProducts):
            return self.products.columns(np.arange(first, self.width))
        return rounded(self.products)[:, first:]

    @property
    def crossed(self) -> int:
        """How many columns have their products with every other: all but separate targets."""
        return self.width if self.target_squares is None else len(rounded(self.cross))

    @property
    def diagonal(self) -> Floats:
        """Each column's product with itself, which rounding may have taken below zero."""
        diagonal = diagonal_of(self.products)
        if self.target_squares is None:
            return diagonal
        return np.append(diagonal, rounded(self.target_squares))

    @property
    def total_weight(self) -> float:
        return float(rounded(self.weight))

    @property
    def mean(self) -> Numbers:
        return self.origin + self.offset

    @property
    def sums_of_squares(self) -> Floats:
        return np.maximum(self.diagonal, 0.0)

    @property
    def deviations(self) -> Floats:
        return np.sqrt(self.sums_of_squares / self.total_weight)

    @property
    def noise(self) -> Floats:
        mean = self.origin + rounded(self.offset)
        from_spread = self.precision**2 * self.sums_of_squares
        from_mean = self.total_weight * (self.precision * mean) ** 2
        return from_spread + from_mean

    def cross_products(self) -> Floats:
        return rounded(self.cross)

    def merge(self, other: "DenseMoments") -> "DenseMoments":
        """Chan, Golub and LeVeque's update: C = C₁ + C₂ + ddᵀ w₁w₂ / (w₁ + w₂), d = m₂ − m₁."""
        if not self.rows:
            return other
        if not other.rows:
            return self
        weight = self.weight + other.weight
        other_origin: Numbers = other.origin
        if self.is_precise or other.is_precise:
            other_origin = DoubleDouble.of(other_origin)  # so that the origins subtract exactly
        gap = (other_origin - self.origin) + (other.offset - self.offset)
        step = gap * (other.weight / weight)
        weighted_gap = step * self.weight
        squares = None
        if self.target_squares is not None and other.target_squares is not None:
            squares = self.target_squares + other.target_squares
        cross: Numbers | LevelProducts
        if isinstance(self.products, LevelProducts) and isinstance(other.products, LevelProducts):
            cross = self.products.merged(other.products, rounded(weighted_gap), rounded(gap))
        else:
            cross = self.cross + other.cross
            squares = _add_products(cross, squares, weighted_gap, gap)
        precise = self.precise & other.precise
        added_error = rounded(weighted_gap) * rounded(gap) * _epsilons(precise)
        return DenseMoments(
            rows=self.rows + other.rows,
            weight=weight,
            origin=self.origin,
            offset=self.offset + step,
            products=cross,
            error=self.error + other.error + added_error,
            precise=precise,
            precision=np.maximum(self.precision, other.precision),
            target_squares=squares,
        )

    def select(self, columns: Sequence[int] | Integers) -> "DenseMoments":
        chosen = np.asarray(columns, dtype=np.intp)
        if len(chosen) == self.width and np.array_equal(chosen, np.arange(self.width)):
            return self
        cross, squares = self._products_among(chosen)
        return DenseMoments(
            rows=self.rows,
            weight=self.weight,
            origin=self.origin[chosen],
            offset=self.offset[chosen],
            products=cross,
            error=self.error[chosen],
            precise=self.precise[chosen],
            precision=self.precision[chosen],
            target_squares=squares,
        )

    def _products_among(self, chosen: Integers) -> tuple[Numbers | LevelProducts, Numbers | None]:
        """`products` and `target_squares` of some columns. One target is no longer separate."""
        if isinstance(self.products, LevelProducts):
            return self.products.among(chosen), None
        if self.target_squares is None:
            return self.cross[chosen[:, None], chosen], None
        count = np.count_nonzero(chosen < self.crossed)
        features, targets = np.split(chosen, [count])
        assert (features < self.crossed).all(), "separate targets come last"
        squares = self.target_squares[targets - self.crossed]
        if len(targets) != 1:
            return self.cross[np.ix_(features, chosen)], squares if len(targets) else None
        cross = self.cross[np.ix_(np.append(features, 0), chosen)]  # with a row to write over
        cross[-1, :-1] = cross[:-1, -1]
        cross[-1, -1:] = squares
        return cross, None

    def extended(self, combinations: Floats) -> "DenseMoments":
        """With a further column for each row of multiples of these columns.

        Such a column inherits their errors, and their noise as more error.
        """
        count = len(combinations)
        places = np.append(np.arange(self.width), np.zeros(count, np.intp))
        added = slice(self.width, None)
        cross = self.cross[np.ix_(places, places)]
        offset = self.offset[places]
        for at, combination in enumerate(combinations, self.width):
            # A row of zeros still uses one column, so that no sum is empty.
            used = np.flatnonzero(combination) if combination.any() else np.zeros(1, np.intp)
            products = cross[:, used] @ combination[used]
            products[at] = products[used] @ combination[used]
            cross[:, at] = products
            cross[at] = products
            offset[at] = self.mean[used] @ combination[used]
        # A multiple is never squared alone, since that may overflow.
        inherited = np.einsum("ij,ij->i", combinations * (self.error + self.noise), combinations)
        precise = self.precise[places]
        precise[added] = ~combinations[:, ~self.precise].any(axis=1)
        return replace(
            self,
            origin=np.append(self.origin, np.zeros(count)),
            offset=offset,
            products=cross,
            error=np.append(self.error, inherited),
            precise=precise,
            precision=np.append(self.precision, np.full(count, EPSILON)),
        )

    def emptied(self) -> "DenseMoments":
        """The moments of no rows, in the same columns."""
        sums = np.zeros((self.width + 1, self.width + 1))
        return self.from_sums(0, self.origin, sums, np.zeros(self.width, bool), self.precision)

    def moved(self, shifts: Floats) -> "DenseMoments":
        """The moments of the columns with these constants added, which rounds nothing."""
        return replace(self, origin=shifts, offset=self.offset + self.origin, products=self.cross)

    def about_zero(self) -> "DenseMoments":
        mean = self.mean
        cross: Numbers | LevelProducts
        if isinstance(self.products, LevelProducts):
            cross = self.products.about_zero(rounded(mean))
            squares = None
        else:
            cross = self.products.copy()
            squares = _add_products(cross, self.target_squares, mean * self.weight, mean)
        uncentred = replace(
            self,
            origin=self.origin * 0.0,
            offset=self.offset * 0.0,
            products=cross,
            target_squares=squares,
        )
        return replace(uncentred, error=self.error + uncentred.diagonal * _epsilons(self.precise))

    @property
    def is_precise(self) -> bool:
        return isinstance(self.products, DoubleDouble)

    def coarse(self) -> "DenseMoments":
        offset = rounded(self.offset)
        squares_about_origin = self.sums_of_squares + self.total_weight * offset**2
        return DenseMoments(
            rows=self.rows,
            weight=rounded(self.weight),
            origin=self.origin,
            offset=offset,
            products=self.products.high
            if isinstance(self.products, DoubleDouble)
            else self.products,
            error=self.error + EPSILON * squares_about_origin,
            precise=np.zeros(self.width, bool),
            precision=self.precision,
            target_squares=None if self.target_squares is None else rounded(self.target_squares),
        )

    def settled(self) -> "DenseMoments":
        """The same moments for rows that cannot be read again: their error now counts as noise."""
        squares = self.target_squares
        return replace(
            self,
            products=DoubleDouble.of(self.cross),
            precise=np.ones(self.width, bool),
            target_squares=None if squares is None else DoubleDouble.of(squares),
        )

    def squared_error(self, slopes: Floats, intercept: float) -> float:
        """cᵀCc + w (mᵀc − intercept)², where c = [−slopes, 1] combines columns into residuals."""
        combination = np.concatenate([-slopes, [1.0]])
        if isinstance(self.products, DoubleDouble):
            # Its cost is repaid only where float64 would cancel several digits.
            mean = self.origin + rounded(self.offset)
            in_float64 = self._squared_error(self.products.high, mean, combination, intercept)
            sizes = self.sums_of_squares + ORIGIN_SHARE * self.total_weight * self.origin**2
            if TOLERATED_CANCELLATION * in_float64 > (sizes * combination) @ combination:
                return in_float64
        return self._squared_error(self.products, self.mean, combination, intercept)

    def _squared_error(
        self, cross: Numbers | LevelProducts, mean: Numbers, combination: Floats, intercept: float
    ) -> float:
        spread = float(rounded((cross @ combination) @ combination))
        bias = float(rounded(mean @ combination - intercept))
        return max(spread, 0.0) + self.total_weight * bias**2

    def squared_errors(self, slopes: Floats, intercepts: Floats) -> Floats:
        combinations = np.full((len(slopes), self.width), -1.0)
        combinations[:, :-1] = slopes
        spreads = np.einsum("ij,ij->i", combinations @ rounded(self.cross), combinations)
        biases = combinations @ rounded(self.mean) + intercepts
        return np.maximum(spreads, 0.0) + self.total_weight * biases**2


def diagonal_of(products: Numbers | LevelProducts) -> Floats:
    """Each column's product with itself, in float64."""
    return (products.high if isinstance(products, DoubleDouble) else products).diagonal()


def _add_products(
    cross: Numbers, target_squares: Numbers | None, left: Numbers, right: Numbers
) -> Numbers | None:
    """Add left ⊗ right to `cross` in place, and return the separate targets' squares with it."""
    if target_squares is None:
        add_outer(cross, left, right)
        return None
    crossed = len(rounded(cross))
    add_outer(cross, left[:crossed], right)
    return target_squares + left[crossed:] * right[crossed:]


def _epsilons(precise: Mask) -> Floats:
    """The relative error of the arithmetic that sums each column."""
    return np.where(precise, PRECISE_EPSILON, EPSILON)


def merge_foldwise(first: list[DenseMoments], second: list[DenseMoments]) -> list[DenseMoments]:
    """Given the moments of each fold in two blocks, those of each fold in both."""
    return [ours.merge(theirs) for ours, theirs in zip(first, second, strict=True)]
