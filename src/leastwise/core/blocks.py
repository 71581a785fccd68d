"""Blocks of numeric rows: what every pass over the data consumes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers, Mask
from leastwise.core.level_products import FEWEST_LEVELS
from leastwise.core.separate_columns import SeparateColumns
from leastwise.core.sparse_columns import SparseColumns

# float32 has few digits to spare, so its noise gets less of a margin than float64's.
NARROW_SHARE = 1 / 4

# So many rows show most columns not to be whole numbers, without reading the rest.
GLANCE_ROWS = 32


class _GatheredOnUse:
    """A block's dense columns. They may be given apart, and become a matrix when it is read."""

    def __get__(self, block: "Block", _: type) -> Floats:
        stored = block.stored
        if isinstance(stored, SeparateColumns):
            stored = stored[:]
            self.__set__(block, stored)
        return stored

    def __set__(self, block: "Block", columns: Floats | SeparateColumns) -> None:
        vars(block)["stored"] = columns


@dataclass(frozen=True)
class Block:
    """Some rows of the model matrix, with their targets.

    The columns are numbered in this order: sparse, dense, targets.

    Reading `dense`, as slicing and `replace` also do, copies a table's separate columns side by
    side. A pass that need not copy them reads `stored`.
    """

    dense: Floats  # rows × columns, of any real dtype and memory order
    targets: Floats  # rows × targets
    weights: Floats | None = None
    folds: Integers | None = None  # of each row; None puts every row in fold 0
    sparse: SparseColumns | None = None
    precision: Floats | None = None  # each column's relative rounding; None takes it from the dtype
    # Predictions made without each row's fold, where those took other columns than these.
    held_out: Floats | None = None
    joint: "Block | None" = None  # the same rows with their instruments too, if there are any
    # What absorbed effects took from each row's target, if that is needed to undo a transform.
    absorbed: Floats | None = None
    levels: tuple[Integers, ...] = ()  # of each factor whose effects were taken out

    @property
    def stored(self) -> Floats | SeparateColumns:
        """The dense columns as they lie. Either kind has a shape, and gives rows as a matrix."""
        return vars(self)["stored"]

    @classmethod
    def join(cls, blocks: Sequence["Block"]) -> "Block":
        """The blocks' rows, one after another. All have weights or none does, and so for folds."""
        first = blocks[0]
        if len(blocks) == 1:
            return first
        weights = [block.weights for block in blocks if block.weights is not None]
        folds = [block.folds for block in blocks if block.folds is not None]
        held_out = [block.held_out for block in blocks if block.held_out is not None]
        absorbed = [block.absorbed for block in blocks if block.absorbed is not None]
        sparse = [block.sparse for block in blocks if block.sparse]
        joint = [block.joint for block in blocks if block.joint is not None]
        return cls(
            dense=np.concatenate([block.dense for block in blocks]),
            targets=np.concatenate([block.targets for block in blocks]),
            weights=None if first.weights is None else np.concatenate(weights),
            folds=None if first.folds is None else np.concatenate(folds),
            sparse=SparseColumns.join(sparse) if sparse else None,
            precision=first.precision,
            held_out=np.concatenate(held_out) if held_out else None,
            joint=cls.join(joint) if joint else None,
            absorbed=np.concatenate(absorbed) if absorbed else None,
            levels=tuple(map(np.concatenate, zip(*(one.levels for one in blocks), strict=True))),
        )

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: slice) -> "Block":
        """A view of consecutive rows."""
        sparse = self.sparse.rows(rows) if self.sparse else None
        return self._with_rows(rows, sparse)

    def take(self, rows: Integers) -> "Block":
        """A copy of these rows."""
        sparse = self.sparse.take(rows) if self.sparse else None
        return self._with_rows(rows, sparse)

    def pick(self, rows: Integers) -> "Block":
        """As `take`, but separate columns stay where they are, and so are kept whole."""
        stored = self.stored
        if not isinstance(stored, SeparateColumns):
            return self.take(rows)
        others = replace(self, dense=np.empty((len(self), 0))).take(rows)
        places = rows if stored.rows is None else stored.rows[rows]
        return replace(others, dense=ungathered(replace(stored, rows=places)))

    def _with_rows(self, rows: slice | Integers, sparse: SparseColumns | None) -> "Block":
        joint = self.joint
        if joint is not None:
            joint = joint[rows] if isinstance(rows, slice) else joint.take(rows)
        return Block(
            dense=self.dense[rows] if isinstance(rows, slice) else self.stored[rows],
            targets=self.targets[rows],
            weights=None if self.weights is None else self.weights[rows],
            folds=None if self.folds is None else self.folds[rows],
            sparse=sparse,
            precision=self.precision,
            held_out=None if self.held_out is None else self.held_out[rows],
            joint=joint,
            absorbed=None if self.absorbed is None else self.absorbed[rows],
            levels=tuple(codes[rows] for codes in self.levels),
        )

    def with_effects(self, values: Floats) -> Floats:
        """Targets or predictions, one for each row, as a transform of the target gave them."""
        return values if self.absorbed is None else values + self.absorbed

    @property
    def sparse_width(self) -> int:
        return self.sparse.width if self.sparse else 0

    @property
    def has_many_levels(self) -> bool:
        """Whether the sparse columns are so many for each entry that they should stay sparse."""
        if not (self.sparse and len(self)):
            return False
        entries_per_row = len(self.sparse.values) / len(self)
        return self.sparse_width >= FEWEST_LEVELS * max(entries_per_row, 1)

    @property
    def weighted_rows(self) -> int:
        """How many rows have a positive weight."""
        return len(self) if self.weights is None else int(np.count_nonzero(self.weights))

    @property
    def target_count(self) -> int:
        return self.targets.shape[1]

    @property
    def width(self) -> int:
        """How many columns there are, counting the targets."""
        return self.sparse_width + self.stored.shape[1] + self.targets.shape[1]

    def features(self, columns: Sequence[int] | Integers | None = None) -> Floats:
        """The sparse and dense columns as one array, or only these, in the order given."""
        if columns is None:
            return np.hstack([self.sparse.to_dense(), self.dense]) if self.sparse else self.dense
        chosen = np.array(columns, np.intp)
        if not self.sparse:
            return self.dense[:, chosen]
        is_sparse = chosen < self.sparse_width
        rising, places = np.unique(chosen[is_sparse], return_inverse=True)
        features = np.empty((len(self), len(chosen)), order="F")
        features[:, is_sparse] = self.sparse.select(rising).to_dense()[:, places]
        features[:, ~is_sparse] = self.dense[:, chosen[~is_sparse] - self.sparse_width]
        return features

    def times(self, slopes: Floats, *, compiled: bool = False) -> Floats:
        """The features times a slope for each: Xβ. If `compiled`, no column is copied."""
        dense_slopes = slopes[self.sparse_width :]
        if compiled:
            from leastwise.core.kernels.fitted import by_one_fit, of_sparse

            from_dense = by_one_fit(self.stored, dense_slopes)
            return from_dense + of_sparse(self.sparse, slopes[None]) if self.sparse else from_dense
        from_dense = self.dense @ dense_slopes
        if not self.sparse:
            return from_dense
        products = self.sparse.values * slopes[self.sparse.columns]
        return from_dense + self.sparse.row_sums(products)

    def absolute(self) -> "Block":
        """The block with the size of each feature in place of its value."""
        sparse = self.sparse._replace(values=np.abs(self.sparse.values)) if self.sparse else None
        return replace(self, dense=np.abs(self.dense), sparse=sparse)

    def uses(self, columns: Mask) -> Mask:
        """The rows that are nonzero in any of these sparse columns."""
        if not self.sparse or not columns.any():
            return np.zeros(len(self), bool)
        entries = columns[self.sparse.columns] & (self.sparse.values != 0)
        return self.sparse.row_sums(entries) > 0

    def with_full_columns_shifted(self) -> tuple["Block", Floats | float]:
        """The block with its full sparse columns moved near zero, and what was taken from each.

        A sparse column with no zeros, such as a timestamp, may lie far from zero.
        """
        sparse = self.sparse
        is_from_table = self.precision is not None  # a table's levels need no shift
        if not sparse or is_from_table or len(self) < 2 or not sparse.may_have_full_column():
            return self, 0.0
        shifts = sparse.exact_shifts()
        shifted = sparse._replace(values=sparse.values - shifts[sparse.columns])
        return replace(self, sparse=shifted), shifts

    def column_precision(self) -> Floats:
        """The relative rounding that each column may carry."""
        if self.precision is not None:
            return self.precision
        precision = np.full(self.width, EPSILON)
        if self.sparse and self.sparse.values.dtype != np.float64:
            of_entries = stored_precision(self.sparse.values[None])
            rough_columns = self.sparse.columns[of_entries > EPSILON]
            precision[rough_columns] = of_entries.max(initial=0)
        if self.stored.dtype != np.float64:
            dense_columns = slice(self.sparse_width, self.width - self.target_count)
            precision[dense_columns] = stored_precision(self.dense)
        return precision


# Set here, since in the class it would pass for a default.
Block.dense = _GatheredOnUse()  # type: ignore[assignment]


def ungathered(stored: Floats | SeparateColumns) -> Floats:
    """Columns to give a block as its `dense`, which gathers them only if that is read."""
    return cast(Floats, stored)


def stored_precision(columns: Floats) -> Floats:
    """The relative rounding that each column may carry, given its dtype.

    Whole numbers that are stored exactly carry only float64's.
    """
    precision = np.full(columns.shape[1], EPSILON)
    is_narrow_float = columns.dtype.kind == "f" and columns.dtype.itemsize < 8
    if not is_narrow_float:
        return precision
    epsilon = float(np.finfo(columns.dtype).eps)
    is_exact = _hold_exact_integers(columns[:GLANCE_ROWS], epsilon)
    if is_exact.any():
        is_exact[is_exact] = _hold_exact_integers(columns[:, is_exact], epsilon)
    precision[~is_exact] = epsilon * NARROW_SHARE
    return precision


def _hold_exact_integers(columns: Floats, epsilon: float) -> Mask:
    largest_exact = 2 / epsilon
    cells = (columns == np.rint(columns)) & (np.abs(columns) <= largest_exact)
    return cells.all(axis=0)
