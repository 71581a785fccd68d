"""Means, deviations and correlations of columns with gaps, from sums that merge."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.tables.cells.values import Numbers

ORIGIN_VALUES = 15  # the median of these is typical even if a few are wild
# If centring leaves less than this share of a column's squares, what it leaves is rounding.
ROUNDING_SHARE = 1e-12


@dataclass(frozen=True, slots=True)
class PairwiseSums:
    """Square matrices. Entry (i, j) of each is taken over the rows that have both xᵢ and xⱼ.

    Each column is measured from an origin among its values, so that its squares do not cancel. A
    figure that is undefined, as for a column with no values or one value, comes out as NaN.
    """

    origins: Floats
    counts: Floats
    sums: Floats  # Σ xᵢ
    squares: Floats  # Σ xᵢ²
    products: Floats  # Σ xᵢ xⱼ

    @classmethod
    def of(cls, columns: Sequence[Numbers], rows: int) -> "PairwiseSums":
        origins = np.array([_origin(column) for column in columns])
        shifted = np.empty((len(columns), rows))
        for at, column in enumerate(columns):
            np.subtract(column.values, origins[at], out=shifted[at], dtype=np.float64)
        if any(column.missing for column in columns):
            return cls._of_incomplete(shifted, origins)
        return cls._of_complete(shifted, origins)

    @classmethod
    def _of_complete(cls, columns: Floats, origins: Floats) -> "PairwiseSums":
        """From an array with a row for each column. With no gaps, one product is enough."""
        width, rows = columns.shape
        ones = np.ones(width)
        products = columns @ columns.T
        return cls(
            origins=origins,
            counts=np.outer(ones * rows, ones),
            sums=np.outer(columns.sum(axis=1), ones),
            squares=np.outer(products.diagonal(), ones),
            products=products,
        )

    @classmethod
    def _of_incomplete(cls, columns: Floats, origins: Floats) -> "PairwiseSums":
        """From an array with a row for each column. Its NaNs are overwritten with zeros."""
        present = (~np.isnan(columns)).astype(float)
        columns[present == 0] = 0.0
        return cls(
            origins=origins,
            counts=present @ present.T,
            sums=columns @ present.T,
            squares=columns**2 @ present.T,
            products=columns @ columns.T,
        )

    def merge(self, later: "PairwiseSums") -> "PairwiseSums":
        """Each column keeps the origin of the first rows in which it has any value."""
        origins = np.where(self.counts.diagonal() > 0, self.origins, later.origins)
        later = later._about(origins)
        return PairwiseSums(
            origins=origins,
            counts=self.counts + later.counts,
            sums=self.sums + later.sums,
            squares=self.squares + later.squares,
            products=self.products + later.products,
        )

    def _about(self, origins: Floats) -> "PairwiseSums":
        """The same rows' sums, with each column measured from another origin."""
        shifts = (self.origins - origins)[:, None]
        sums = self.sums + shifts * self.counts
        # Each product gains xᵢ's shift times the mean of xⱼ's old and new sums, and the reverse.
        half_change = shifts * (self.sums + sums).T / 2
        return PairwiseSums(
            origins=origins,
            counts=self.counts,
            sums=sums,
            squares=self.squares + shifts * (self.sums + sums),
            products=self.products + (half_change + half_change.T),
        )

    def means(self) -> Floats:
        with np.errstate(all="ignore"):
            return self.origins + self.sums.diagonal() / self.counts.diagonal()

    def deviations(self) -> Floats:
        """Each column's sample standard deviation, √(Σ (x − x̄)² / (n − 1))."""
        with np.errstate(all="ignore"):
            return np.sqrt(self._centred_squares().diagonal() / (self.counts.diagonal() - 1))

    def correlations(self) -> Floats:
        """Pearson's r for each pair, Σ (x − x̄)(y − ȳ) / √(Σ (x − x̄)² Σ (y − ȳ)²)."""
        with np.errstate(all="ignore"):
            centred_squares = self._centred_squares()
            centred_products = self.products - self.sums * self.sums.T / self.counts
            lengths = np.sqrt(centred_squares)  # since a product of squares could overflow
            correlations = (centred_products / (lengths * lengths.T)).clip(-1, 1)
            varies = centred_squares > ROUNDING_SHARE * self.squares
        np.fill_diagonal(correlations, 1.0)  # exactly, whatever the rounding of the lengths
        correlations[~(varies & varies.T)] = np.nan
        return correlations

    def _centred_squares(self) -> Floats:
        return np.maximum(self.squares - self.sums**2 / self.counts, 0)


def _origin(column: Numbers) -> float:
    """A typical value of the column: the median of its first few."""
    present = column.values[~np.isnan(column.values)] if column.missing else column.values
    return float(np.median(present[:ORIGIN_VALUES])) if len(present) else 0.0
