"""Blocks of numeric rows: what every pass over the data consumes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers, Mask
from leastwise.core.sparse_columns import SparseColumns

NARROW_SHARE = (
    1 / 4
)  # float32 has few digits to spare, so its noise gets less of a margin than float64's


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
