"""Mostly-zero columns, such as a category's levels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class SparseColumns(NamedTuple):
    """Columns in compressed sparse row (CSR) form, with no repeated entry.

    It does without SciPy, which takes longer to import than a small fit takes to run.
    """

    starts: Integers  # row r holds the entries starts[r]:starts[r + 1]
    columns: Integers  # of each entry
    values: Floats  # of each entry
    width: int

    @classmethod
    def of(cls, matrix: "csr_array") -> "SparseColumns":
        """A view of a SciPy CSR matrix."""
        return cls(
            starts=matrix.indptr, columns=matrix.indices, values=matrix.data, width=matrix.shape[1]
        )

    @classmethod
    def join(cls, pieces: Sequence["SparseColumns"]) -> "SparseColumns":
        """The pieces' rows, one after another."""
        lengths = np.concatenate([np.diff(piece.starts) for piece in pieces])
        return cls(
            starts=_starts_from(lengths),
            columns=np.concatenate([piece.columns for piece in pieces]),
            values=np.concatenate([piece.values for piece in pieces]),
            width=pieces[0].width,
        )

    @property
    def row_count(self) -> int:
        return len(self.starts) - 1

    def to_dense(self) -> Floats:
        dense = np.zeros((self.row_count, self.width))
        dense[self._entry_rows(), self.columns] = self.values
        return dense

    def to_scipy(self) -> "csr_array":
        from scipy.sparse import csr_array

        shape = (self.row_count, self.width)
        return csr_array((self.values, self.columns, self.starts), shape=shape)

    def rows(self, rows: slice) -> "SparseColumns":
        """A view of consecutive rows. The slice must give its start and its stop."""
        starts = self.starts[rows.start : rows.stop + 1]
        entries = slice(starts[0], starts[-1])
        return self._with_entries(entries, starts - starts[0])

    def take(self, rows: Integers) -> "SparseColumns":
        """A copy of these rows."""
        lengths = self.starts[rows + 1] - self.starts[rows]
        starts = _starts_from(lengths)
        moves = self.starts[rows] - starts[:-1]  # from where each row will start to where it does
        entries = np.arange(starts[-1]) + np.repeat(moves, lengths)
        return self._with_entries(entries, starts)

    def leading(self, width: int) -> "SparseColumns":
        """The first so many columns."""
        if width == self.width:
            return self
        return self.select(np.arange(width))

    def select(self, columns: Integers) -> "SparseColumns":
        """These columns, which must rise, numbered afresh."""
        places = np.full(self.width, -1, self.columns.dtype)
        places[columns] = np.arange(len(columns))
        renumbered = places[self.columns]
        is_kept = renumbered >= 0
        return SparseColumns(
            starts=_starts_from(is_kept.astype(np.intp))[self.starts],
            columns=renumbered[is_kept],
            values=self.values[is_kept],
            width=len(columns),
        )

    def row_sums(self, entries: Floats) -> Floats:
        """Given a number for each entry, their sum in each row."""
        return np.bincount(self._entry_rows(), weights=entries, minlength=self.row_count)

    def may_have_full_column(self) -> bool:
        """A quick test: false only if every column lacks an entry in some row."""
        if np.diff(self.starts).min() == 0:
            return False
        in_first_row = self.columns[: self.starts[1]]
        in_last_row = self.columns[self.starts[-2] :]
        return len(np.intersect1d(in_first_row, in_last_row)) > 0

    def exact_shifts(self) -> Floats:
        """For each column, its first value if every row has one near it, and otherwise zero.

        Near is within a half, so that the subtraction is exact (Sterbenz's lemma).
        """
        first_row = slice(self.starts[1])
        shifts = np.zeros(self.width)
        shifts[self.columns[first_row]] = self.values[first_row]
        is_near = np.abs(self.values - shifts[self.columns]) < np.abs(shifts[self.columns]) / 2
        rows_near = np.bincount(self.columns[is_near], minlength=self.width)
        shifts *= rows_near == self.row_count
        return shifts

    def _with_entries(self, entries: slice | Integers, starts: Integers) -> "SparseColumns":
        return SparseColumns(
            starts=starts,
            columns=self.columns[entries],
            values=self.values[entries],
            width=self.width,
        )

    def _entry_rows(self) -> Integers:
        """The row of each entry."""
        rows = np.arange(self.row_count)
        lengths = self.starts[1:] - self.starts[:-1]
        return rows if (lengths == 1).all() else np.repeat(rows, lengths)


def _starts_from(lengths: Integers) -> Integers:
    return np.append(0, np.cumsum(lengths))
