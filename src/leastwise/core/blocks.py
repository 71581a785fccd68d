"""Blocks of numeric rows: what every pass over the data consumes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers, Mask
from leastwise.parallel.threads import in_order

T = TypeVar("T")

BLOCK_CELLS, MERGE_ROWS_PER_COLUMN = 1 << 22, 16
CACHE_CELLS = 1 << 16
NARROW_SHARE = (
    1 / 4
)  # float32 has few digits to spare, so its noise gets less of a margin than float64's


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


@dataclass(frozen=True, slots=True)
class Block:
    """Some rows. Their columns are numbered in this order: sparse, dense, targets."""

    dense: Floats  # rows × columns, of any real dtype and memory order
    targets: Floats  # rows × targets
    weights: Floats | None = None
    folds: Integers | None = None  # the fold or split of each row; None puts every row in part 0
    sparse: SparseColumns | None = None
    precision: Floats | None = None  # each column's relative rounding; None takes it from the dtype

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def sparse_width(self) -> int:
        return self.sparse.width if self.sparse else 0

    @property
    def target_count(self) -> int:
        return self.targets.shape[1]

    @property
    def width(self) -> int:
        return self.sparse_width + self.dense.shape[1] + self.targets.shape[1]

    def features(self) -> Floats:
        """The sparse and dense columns as one array."""
        return np.hstack([self.sparse.to_dense(), self.dense]) if self.sparse else self.dense

    def times(self, slopes: Floats) -> Floats:
        """The features times a slope for each."""
        total = self.dense @ slopes[self.sparse_width :]
        return (
            total + self.sparse.row_sums(self.sparse.values * slopes[self.sparse.columns])
            if self.sparse
            else total
        )

    def uses(self, columns: Mask) -> Mask:
        """The rows that are nonzero in any of these sparse columns."""
        if not self.sparse:
            return np.zeros(len(self), bool)
        return self.sparse.row_sums(columns[self.sparse.columns] & (self.sparse.values != 0)) > 0

    def with_full_columns_shifted(self) -> tuple["Block", Floats | float]:
        """A sparse column with no zeros, such as a timestamp, may lie far from zero. Also returns the shifts."""
        if (
            not self.sparse or self.precision is not None or len(self) < 2
        ):  # a table's levels need none
            return self, 0.0
        starts, columns, values, width = self.sparse
        if np.diff(starts).min() == 0 or not len(
            np.intersect1d(columns[: starts[1]], columns[starts[-2] :])
        ):
            return self, 0.0
        shifts = np.zeros(width)
        shifts[columns[: starts[1]]] = values[: starts[1]]
        near = (
            np.abs(values - shifts[columns]) < np.abs(shifts[columns]) / 2
        )  # then the subtraction is exact
        shifts *= np.bincount(columns[near], minlength=width) == len(self)
        return replace(self, sparse=self.sparse._replace(values=values - shifts[columns])), shifts

    def column_precision(self) -> Floats:
        if self.precision is not None:
            return self.precision
        precision = np.full(self.width, EPSILON)
        if self.sparse and self.sparse.values.dtype != np.float64:
            rough = stored_precision(self.sparse.values[None])  # of each entry
            precision[self.sparse.columns[rough > EPSILON]] = rough.max(initial=0)
        if self.dense.dtype != np.float64:
            precision[self.sparse_width : self.width - self.targets.shape[1]] = stored_precision(
                self.dense
            )
        return precision

    def __getitem__(self, rows: slice) -> "Block":
        sparse = self.sparse and self.sparse.rows(rows)
        weights = None if self.weights is None else self.weights[rows]
        folds = None if self.folds is None else self.folds[rows]
        return Block(self.dense[rows], self.targets[rows], weights, folds, sparse, self.precision)

    def take(self, rows: Integers) -> "Block":
        """A copy of these rows."""
        weights, folds = (
            None if values is None else values[rows] for values in (self.weights, self.folds)
        )
        sparse = self.sparse and self.sparse.take(rows)
        return Block(self.dense[rows], self.targets[rows], weights, folds, sparse, self.precision)

    @classmethod
    def join(cls, blocks: Sequence["Block"]) -> "Block":
        if len(blocks) == 1:
            return blocks[0]

        def joined(name: str, owners: Sequence[Any] = blocks) -> Any:
            return (
                None
                if getattr(owners[0], name) is None
                else np.concatenate([getattr(owner, name) for owner in owners])
            )

        sparse = None
        if pieces := [block.sparse for block in blocks if block.sparse]:
            starts = np.append(
                0, np.cumsum(np.concatenate([np.diff(piece.starts) for piece in pieces]))
            )
            sparse = SparseColumns(
                starts, joined("columns", pieces), joined("values", pieces), pieces[0].width
            )
        return cls(
            joined("dense"),
            joined("targets"),
            joined("weights"),
            joined("folds"),
            sparse,
            blocks[0].precision,
        )


class Identity(NamedTuple):
    """Who a block's rows are, beyond their numbers."""

    labels: Any  # of each row's file, where there are several; or None
    numbers: Integers  # as a spreadsheet would show them
    times: Floats | None = None
    clusters: Integers | None = None  # places in `cluster_keys`
    cluster_keys: Any = None

    def place(self, row: int) -> tuple[str, int]:
        return "" if self.labels is None else self.labels[row], int(self.numbers[row])

    def take(self, rows: Integers) -> "Identity":
        labels, times, clusters = (
            None if values is None else values[rows]
            for values in (self.labels, self.times, self.clusters)
        )
        return Identity(labels, self.numbers[rows], times, clusters, self.cluster_keys)

    @classmethod
    def join(cls, pieces: Sequence["Identity"]) -> "Identity":
        """Without the clusters. A piece that lacks times or labels gets blanks."""

        def joined(field: int, blank: Any) -> Any:
            if all(piece[field] is None for piece in pieces):
                return None
            return np.concatenate(
                [np.full(len(p.numbers), blank) if p[field] is None else p[field] for p in pieces]
            )

        return cls(joined(0, ""), joined(1, 0), joined(2, np.nan))


def stored_precision(columns: Any) -> Floats:
    """The relative rounding that each column may carry. Whole numbers stored exactly carry only float64's."""
    precision = np.full(columns.shape[1], EPSILON)
    if columns.dtype.kind != "f" or columns.dtype.itemsize >= 8:
        return precision
    epsilon = float(np.finfo(columns.dtype).eps)

    def are_whole(values: Floats) -> Any:
        return ((values == np.rint(values)) & (np.abs(values) <= 2 / epsilon)).all(axis=0)

    whole = are_whole(columns[:32])  # settles most columns without reading them
    if whole.any():
        whole[whole] = are_whole(columns[:, whole])
    precision[~whole] = epsilon * NARROW_SHARE
    return precision


class Rows(Protocol):
    """Rows that can be read block by block, as often as needed: from memory, files or a cluster."""

    @property
    def shape(self) -> tuple[int, int]:
        """Roughly how many rows, and exactly how many columns."""

    def reduce(self, measure: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        """Measure every block, and merge the results in an order that timing cannot change."""


@dataclass(frozen=True, slots=True)
class ArrayRows:
    """Rows in memory. Their blocks are views, cut by shape alone so that threads change no digit."""

    block: Block
    threads: int | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.block), self.block.width

    def reduce(self, measure: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        stored_width = self.block.width - self.block.sparse_width
        pieces = block_slices(*self.shape, stored_width)
        if len(pieces) == 1:
            return measure(self.block)
        return reduce(
            merge, in_order((partial(measure, self.block[piece]) for piece in pieces), self.threads)
        )


def block_slices(rows: int, width: int, stored_width: int) -> list[slice]:
    """Cuts long enough that merging width² moments costs little beside computing them."""
    count = -(
        -rows
        // max(BLOCK_CELLS // stored_width, MERGE_ROWS_PER_COLUMN * width * width // stored_width)
    )
    if rows * width * (width + 32) > 1 << 26:
        count += count % 2  # so that neither of two threads waits for the other
    return _cut(rows, count)


def stretches(rows: int, width: int, cells: int = CACHE_CELLS) -> list[slice]:
    """Cuts short enough for a dense copy of each to stay in cache."""
    return _cut(rows, -(-rows // max(512, cells // max(width, 1))))


def _cut(rows: int, count: int) -> list[slice]:
    edges = [rows * index // max(count, 1) for index in range(max(count, 1) + 1)]
    return [slice(start, stop) for start, stop in pairwise(edges)]
