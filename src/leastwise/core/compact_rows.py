"""A matrix whose rows each have one entry of their own, plus multiples of a few shared rows.

The root of a covariance has this form where a category has many levels, and so have the rows that
it whitens. Their memory, and the time for a product, grow only in proportion to the levels.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, overload

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask

CANCELLED = 1e-3  # of its terms: a smaller sum of squares would have lost three digits


@dataclass(frozen=True, slots=True)
class CompactRows:
    """Row i is loadings[i] @ axes, with entries[i] added at columns[i]."""

    columns: Integers
    entries: Floats  # zero for a row that has none
    loadings: Floats
    axes: Floats

    __array_ufunc__: ClassVar[None] = None  # so that NumPy leaves `array @ rows` to this class

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.axes.shape[1]

    def __len__(self) -> int:
        return len(self.entries)

    @overload
    def __getitem__(self, rows: int) -> Floats: ...

    @overload
    def __getitem__(self, rows: slice | Integers | Mask | list[int]) -> "CompactRows": ...

    def __getitem__(self, rows: int | slice | Integers | Mask | list[int]) -> "AnyRows":
        if isinstance(rows, int | np.integer):
            return as_matrix(self[[rows]])[0]
        return CompactRows(self.columns[rows], self.entries[rows], self.loadings[rows], self.axes)

    def __mul__(self, scales: Floats | float) -> "CompactRows":
        """By a number, or by a column that has one for each row."""
        entries = self.entries * _by_row(scales)
        return replace(self, entries=entries, loadings=self.loadings * scales)

    def __truediv__(self, scales: Floats | float) -> "CompactRows":
        entries = self.entries / _by_row(scales)
        return replace(self, entries=entries, loadings=self.loadings / scales)

    def __matmul__(self, values: Floats) -> Floats:
        product = self.loadings @ (self.axes @ values)
        product += (values[self.columns].T * self.entries).T
        return product

    def __rmatmul__(self, multiples: Floats) -> Floats:
        product = (multiples @ self.loadings) @ self.axes
        pairs = zip(np.atleast_2d(product), np.atleast_2d(multiples), strict=True)
        for row, of_row in pairs:
            row += np.bincount(self.columns, of_row * self.entries, len(row))
        return product

    def plus(self, loadings: Floats, axes: Floats) -> "CompactRows":
        """These rows plus loadings @ axes."""
        loadings = np.hstack([self.loadings, loadings])
        return replace(self, loadings=loadings, axes=np.vstack([self.axes, axes]))

    def entries_only(self) -> "CompactRows":
        return replace(self, loadings=self.loadings[:, :0], axes=self.axes[:0])

    def padded(self, rows: int, columns: int) -> "CompactRows":
        """With so many rows and columns of zeros before these."""
        return CompactRows(
            columns=np.pad(self.columns + columns, (rows, 0)),
            entries=np.pad(self.entries, (rows, 0)),
            loadings=np.pad(self.loadings, ((rows, 0), (0, 0))),
            axes=np.pad(self.axes, ((0, 0), (columns, 0))),
        )

    def above(self, other: "CompactRows") -> "CompactRows":
        """These rows and then the other's, which has the same axes."""
        return CompactRows(
            columns=np.append(self.columns, other.columns),
            entries=np.append(self.entries, other.entries),
            loadings=np.vstack([self.loadings, other.loadings]),
            axes=self.axes,
        )

    def squared_lengths(self) -> Floats:
        shared = self.loadings @ np.asarray(np.linalg.qr(self.axes.T, mode="r")).T
        of_shared = np.einsum("ij,ij->i", shared, shared)
        at_entries = np.einsum("ij,ij->i", self.loadings, self.axes.T.take(self.columns, axis=0))
        squares = of_shared + self.entries * (self.entries + 2 * at_entries)
        is_cancelled = squares < CANCELLED * of_shared
        squares[is_cancelled] = np.square(as_matrix(self[is_cancelled])).sum(axis=1)
        return squares

    def trace(self) -> float:
        on_diagonal = self.entries[self.columns == np.arange(len(self))]
        return float(on_diagonal.sum() + np.einsum("ij,ji->", self.loadings, self.axes))

    def bounds(self) -> Floats:
        """For each row, a size that none of its elements exceeds."""
        return np.abs(self.entries) + np.abs(self.loadings) @ np.abs(self.axes).max(axis=1)

    def condensed(self) -> "CompactRows":
        """A row for each column and at most one for each axis, with the same Σ xxᵀ.

        The rows whose entries share a column become one, and what varies among them a triangle.
        """
        width = self.shape[1]
        sizes = np.sqrt(np.bincount(self.columns, np.square(self.entries), width))
        shares = self.entries / np.where(sizes > 0, sizes, 1.0)[self.columns]
        sums = np.array([np.bincount(self.columns, shares * one, width) for one in self.loadings.T])
        within = self.loadings.T - shares * sums.take(self.columns, axis=1)
        triangle = np.linalg.qr(within.T, mode="r")
        return CompactRows(
            columns=np.pad(np.arange(width), (0, len(triangle))),
            entries=np.pad(sizes, (0, len(triangle))),
            loadings=np.vstack([sums.T, triangle]),
            axes=self.axes,
        )


def _by_row(scales: Floats | float) -> Floats:
    assert np.ndim(scales) != 1, "a vector would scale the columns, which have no compact form"
    return np.ravel(scales)


# Either kind has a shape, gives some of its rows, and can be scaled or multiplied by an array.
AnyRows = Floats | CompactRows


def as_matrix(rows: AnyRows) -> Floats:
    """With every element written out. A whole root then needs memory for levels × levels."""
    if not isinstance(rows, CompactRows):
        return rows
    matrix = rows.loadings @ rows.axes
    matrix[np.arange(len(rows)), rows.columns] += rows.entries
    return matrix


def times_transposed(left: AnyRows, right: AnyRows) -> AnyRows:
    """left @ right.T, which is compact if both are. Right's entries are in distinct columns.

    With right = E + L A, for its entries, loadings and axes, the product is left Eᵀ + (left Aᵀ) Lᵀ.
    """
    if not (isinstance(left, CompactRows) and isinstance(right, CompactRows)):
        return left @ as_matrix(right).T
    filled = np.flatnonzero(right.entries)
    row_at = np.zeros(right.shape[1], np.intp)  # any row will do for a column with no entry
    row_at[right.columns[filled]] = filled
    entry_at = np.bincount(right.columns, right.entries, right.shape[1])
    on_entries = CompactRows(
        columns=row_at[left.columns],
        entries=left.entries * entry_at[left.columns],
        loadings=left.loadings,
        axes=left.axes[:, right.columns] * right.entries,
    )
    return on_entries.plus(left @ right.axes.T, right.loadings.T)
