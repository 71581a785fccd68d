"""Means, deviations and correlations of columns with gaps, from sums that merge."""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats


@dataclass(frozen=True, slots=True)
class PairwiseSums:
    """Square matrices. Entry (i, j) of each is taken over the rows that have both xᵢ and xⱼ.

    A figure that is undefined, as for a column with no values or one value, comes out as NaN.
    """

    counts: Floats
    sums: Floats  # Σ xᵢ
    squares: Floats  # Σ xᵢ²
    products: Floats  # Σ xᵢ xⱼ

    @classmethod
    def of_complete(cls, columns: Floats) -> "PairwiseSums":
        """From an array with a row for each column. With no gaps, one product is enough."""
        width, rows = columns.shape
        ones = np.ones(width)
        products = columns @ columns.T
        return cls(
            counts=np.outer(ones * rows, ones),
            sums=np.outer(columns.sum(axis=1), ones),
            squares=np.outer(products.diagonal(), ones),
            products=products,
        )

    @classmethod
    def of_incomplete(cls, columns: Floats) -> "PairwiseSums":
        """From an array with a row for each column. Its NaNs are overwritten with zeros."""
        present = (~np.isnan(columns)).astype(float)
        columns[present == 0] = 0.0
        return cls(
            counts=present @ present.T,
            sums=columns @ present.T,
            squares=columns**2 @ present.T,
            products=columns @ columns.T,
        )

    def merge(self, other: "PairwiseSums") -> "PairwiseSums":
        return PairwiseSums(
            counts=self.counts + other.counts,
            sums=self.sums + other.sums,
            squares=self.squares + other.squares,
            products=self.products + other.products,
        )

    def means(self) -> Floats:
        with np.errstate(all="ignore"):
            return self.sums.diagonal() / self.counts.diagonal()

    def deviations(self) -> Floats:
        """Each column's sample standard deviation, √(Σ (x − x̄)² / (n − 1))."""
        with np.errstate(all="ignore"):
            return np.sqrt(self._centred_squares().diagonal() / (self.counts.diagonal() - 1))

    def correlations(self) -> Floats:
        """Pearson's r for each pair, Σ (x − x̄)(y − ȳ) / √(Σ (x − x̄)² Σ (y − ȳ)²)."""
        with np.errstate(all="ignore"):
            centred_squares = self._centred_squares()
            centred_products = self.products - self.sums * self.sums.T / self.counts
            scales = centred_squares * centred_squares.T
            correlations = (centred_products / np.sqrt(scales)).clip(-1, 1)
            both_vary = scales > 0
        correlations[~both_vary] = np.nan
        return correlations

    def _centred_squares(self) -> Floats:
        return np.maximum(self.squares - self.sums**2 / self.counts, 0)
