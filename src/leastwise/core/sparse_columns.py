"""Mostly-zero columns, such as a category's levels, stored by row."""

from typing import Any, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers


class SparseColumns(NamedTuple):
    """Mostly-zero columns, such as a category's levels, as compressed rows with no repeated entry."""

    starts: Integers  # row r holds the entries starts[r]:starts[r + 1]
    columns: Integers
    values: Floats
    width: int

    def to_dense(self) -> Floats:
        dense = np.zeros((len(self.starts) - 1, self.width))
        dense[self._entry_rows(), self.columns] = self.values
        return dense

    def row_sums(self, entries: Any) -> Any:
        return np.bincount(self._entry_rows(), entries, len(self.starts) - 1)

    def rows(self, rows: slice) -> "SparseColumns":
        starts = self.starts[rows.start : rows.stop + 1]
        entries = slice(starts[0], starts[-1])
        return SparseColumns(
            starts - starts[0], self.columns[entries], self.values[entries], self.width
        )

    @classmethod
    def of(cls, matrix: Any) -> "SparseColumns":
        """From a SciPy CSR matrix."""
        return cls(matrix.indptr, matrix.indices, matrix.data, matrix.shape[1])

    def take(self, rows: Integers) -> "SparseColumns":
        lengths = self.starts[rows + 1] - self.starts[rows]
        starts = np.append(0, np.cumsum(lengths))
        entries = np.arange(starts[-1]) + np.repeat(self.starts[rows] - starts[:-1], lengths)
        return SparseColumns(starts, self.columns[entries], self.values[entries], self.width)

    def _entry_rows(self) -> Integers:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def to_scipy(self) -> Any:
        from scipy.sparse import csr_array

        return csr_array(
            (self.values, self.columns, self.starts), shape=(len(self.starts) - 1, self.width)
        )
