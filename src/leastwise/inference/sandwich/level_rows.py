"""Whitened rows of a model with one large category, which are never spread out in full.

This is for a bread whose root is not compact, as beside a second large category. Such a row is its
level's row of that root, plus a few rows that every level shares. The shared ones are made
orthonormal and taken out of the levels' own, so no digits cancel in a square.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.compact_rows import as_matrix
from leastwise.core.row_lengths import squared_lengths
from leastwise.inference.covariance import Covariance
from leastwise.inference.sandwich.whitened_rows import WhitenedRows

MOST_SHARED_CELLS = 20_000_000  # of a block's other columns, which are made dense


@dataclass(frozen=True)
class LevelRows(WhitenedRows):
    """Row i is loadings[i] @ axes + entries[i] · remainders[slopes[i]].

    They have no `values`, so they serve only a sandwich that `only_squares` its rows.
    """

    loadings: Floats
    axes: Floats  # orthonormal rows
    entries: Floats  # zero for a level that has no slope
    slopes: Integers
    remainders: Floats  # a row for each slope, orthogonal to the axes

    @classmethod
    def of(cls, bread: Covariance, block: Block, matrix_columns: list[int]) -> Self | None:
        """None unless a table's block has one large category, few other columns and many rows."""
        sparse = block.sparse
        if not sparse or len(block) < block.width or bread.stand_in:
            return None
        if np.ptp(np.diff(sparse.starts)):  # in a table, each term has its place in every row
            return None
        columns = sparse.columns.reshape(len(block), -1)
        largest = int(np.ptp(columns, axis=0).argmax())
        other_levels = np.unique(np.delete(columns, largest, axis=1))
        shared = np.append(other_levels, np.arange(sparse.width, block.width - 1))
        if len(shared) > min(sparse.width / 2, MOST_SHARED_CELLS / len(block)):
            return None

        slope_at = np.full(block.width, -1)
        slope_at[matrix_columns] = np.arange(len(matrix_columns))
        slopes = slope_at[columns[:, largest]]
        entries = sparse.values.reshape(columns.shape)[:, largest] * (slopes >= 0)
        features = np.hstack([sparse.select(other_levels).to_dense(), block.dense])
        features = features[:, slope_at[shared] >= 0]
        shared_slopes = slope_at[shared][slope_at[shared] >= 0]
        level_centre = bread.centre.copy()
        level_centre[shared_slopes] = 0.0

        slope_roots = as_matrix(bread.root[1:])
        constant = bread.root[0] - level_centre @ slope_roots
        axes, triangle = np.linalg.qr(np.vstack([constant, slope_roots[shared_slopes]]).T)
        along_axes = slope_roots @ axes
        loadings = (features - bread.centre[shared_slopes]) @ triangle.T[1:] + triangle.T[0]
        loadings += entries[:, None] * along_axes[slopes]
        remainders = along_axes @ -axes.T
        remainders += slope_roots
        return cls(
            loadings=loadings,
            axes=axes.T,
            entries=entries,
            slopes=slopes.clip(0),
            remainders=remainders,
        )

    @property
    def width(self) -> int:
        return self.axes.shape[1]

    @cached_property
    def squared_lengths(self) -> Floats:
        of_levels = squared_lengths(self.remainders)
        of_loadings = squared_lengths(self.loadings)
        return of_loadings + np.square(self.entries) * of_levels[self.slopes]

    def take(self, rows: Integers) -> Floats:
        own = self.entries[rows, None] * self.remainders[self.slopes[rows]]
        return self.loadings[rows] @ self.axes + own

    def square(self, scales: Floats) -> Floats:
        """Σ scale² xxᵀ: that of each level's mean row, plus what varies within the levels."""
        count = len(self.remainders)
        entries = self.entries * scales
        loadings = self.loadings * scales[:, None]
        sizes = np.bincount(self.slopes, np.square(entries), count)
        sums = np.array([np.bincount(self.slopes, entries * one, count) for one in loadings.T])
        means = (sums / np.where(sizes > 0, sizes, 1.0)).T
        loadings -= entries[:, None] * means[self.slopes]
        between = means @ self.axes
        between += self.remainders
        between *= np.sqrt(sizes)[:, None]
        total = between.T @ between
        total += self.axes.T @ (loadings.T @ loadings) @ self.axes
        return total
