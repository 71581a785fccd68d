"""A table's rows, encoded once and kept to be read many times: in memory, or else on disk."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from leastwise.core.arrays import Integers
from leastwise.core.blocks import Block
from leastwise.core.rows import BLOCK_CELLS, HeldBlocks, Rows
from leastwise.core.spool import Spool
from leastwise.fitting.data.protocol import TrainingData, filled_folds

T = TypeVar("T")

DENSE_UP_TO_LEVELS = 8  # so few columns take less room and time dense than sparse
SMALL_BELOW_ONE_IN = 8  # of the cells that a block in memory may have


@dataclass(frozen=True, slots=True)
class ChangedRows:
    """Implements `Rows`: other rows, with each block changed as it is read."""

    rows: Rows
    change: Callable[[Block], Block]

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape

    def reduce(self, measure: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        return self.rows.reduce(lambda block: measure(self.change(block)), merge)


class KeptRows:
    """Every usable row with its fold, in the tables' order, held-out tables too."""

    def __init__(self, data: TrainingData) -> None:
        dataset = data.dataset
        assert dataset, "a loss needs the rows themselves"
        self._threads = dataset.options.threads
        self._is_in_memory = all(scan.table.fits_in_memory for scan, _ in dataset.sources)
        self._filled = set(filled_folds(data))
        self._fold_count = len(data.folds)
        blocks = dataset.rows(data.encoder.encoding).blocks()
        self._blocks: list[Block] | Spool
        self._blocks = _joined_if_small(list(blocks)) if self._is_in_memory else Spool(blocks)

    @property
    def all(self) -> Rows:
        """With every column of the model matrix."""
        if isinstance(self._blocks, Spool):
            return self._blocks
        return HeldBlocks(self._blocks, self._threads)

    def in_folds(self, folds: Sequence[int]) -> Rows:
        """The rows in these folds, with every column, picked out as they are read."""
        return ChangedRows(self.all, lambda block: self._in_folds(block, folds))

    def copied(self, folds: Sequence[int], matrix_columns: Sequence[int]) -> Rows:
        """A copy of the rows in these folds, with only these columns, which must rise."""

        def copy(block: Block) -> Block:
            return self._in_folds(_with_columns(block, matrix_columns), folds)

        if self._is_in_memory:
            copies = self.all.reduce(lambda block: [copy(block)], operator.add)
            return HeldBlocks([one for one in copies if len(one)] or copies, self._threads)
        return Spool(copy(self._blocks[at]) for at in range(len(self._blocks)))

    def _in_folds(self, block: Block, folds: Sequence[int]) -> Block:
        assert block.folds is not None
        unlabelled = replace(block, folds=None)
        if self._filled.issubset(folds):
            return unlabelled
        is_wanted = np.array([fold in folds for fold in range(self._fold_count)]).take(block.folds)
        return unlabelled if is_wanted.all() else _taken(unlabelled, np.flatnonzero(is_wanted))


def _joined_if_small(blocks: list[Block]) -> list[Block]:
    """Long blocks are not worth copying, and short ones are not worth a thread each."""
    cells = sum(len(block) * block.width for block in blocks)
    if cells < len(blocks) * BLOCK_CELLS // SMALL_BELOW_ONE_IN:
        return [Block.join(blocks)]
    return [block for block in blocks if len(block)]


def _taken(block: Block, rows: Integers) -> Block:
    """As `Block.take`, but columns that are stored whole stay so, as the kernels like them."""
    if not block.dense.flags.f_contiguous:
        return block.take(rows)
    others = replace(block, dense=block.dense[:, :0]).take(rows)
    return replace(others, dense=block.dense.T.take(rows, axis=1).T)


def _with_columns(block: Block, matrix_columns: Sequence[int]) -> Block:
    columns = np.asarray(matrix_columns, np.intp)
    is_sparse = columns < block.sparse_width
    dense_columns = columns[~is_sparse] - block.sparse_width
    has_all_dense = len(dense_columns) == block.dense.shape[1]
    dense = block.dense if has_all_dense else block.dense[:, dense_columns]
    sparse = block.sparse.select(columns[is_sparse]) if block.sparse and is_sparse.any() else None
    if sparse and sparse.width <= DENSE_UP_TO_LEVELS:
        dense = np.hstack([sparse.to_dense(), dense])
        sparse = None
    precision = block.precision
    if precision is not None:
        precision = np.append(precision[columns], precision[-1])
    return replace(block, dense=dense, sparse=sparse, precision=precision)
