"""An estimator's training rows, in memory."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.moments import DenseMoments
from leastwise.core.rows import ArrayRows
from leastwise.core.wide import WideMoments, is_wide
from leastwise.errors import DataError
from leastwise.estimators.arrays import NO_WEIGHT, naming_bad_cells, targets_of
from leastwise.estimators.moments import fold_moments, with_dense_moments
from leastwise.estimators.splits import (
    RowSplit,
    Split,
    SplitMoments,
    fold_labels,
    list_splits,
)

T = TypeVar("T")

# Every fold's matrix is held at once only while together they have no more cells than this.
MOST_FOLD_CELLS = 1 << 26


@dataclass(frozen=True, slots=True)
class MemoryRows(ArrayRows):
    """The `TrainingRows` of NumPy and SciPy arrays."""

    is_flat: bool = True

    @property
    def on_device(self) -> None:
        return None

    @property
    def wide_block(self) -> Block | None:
        block = self.block
        features = block.width - block.target_count
        return block if is_wide(len(block), features, sparse=block.sparse is not None) else None

    def require_weight(self) -> None:
        weights = self.block.weights
        if weights is not None and not weights.any():
            raise DataError(NO_WEIGHT)

    def naming_bad_cells(self) -> AbstractContextManager[None]:
        return naming_bad_cells(self.block)

    def add_up(self, measure: Callable[[Block], Floats]) -> Floats:
        return measure(self.block)

    def held_locally(self) -> ArrayRows:
        return self

    def with_moments(self, use: Callable[[ColumnMoments], T]) -> T:
        if self.wide_block is not None:
            return use(WideMoments.of(self.block, keep_sparse=True))
        return with_dense_moments(self, use)

    def split_moments(self, cv: object, X: object, groups: object) -> SplitMoments:
        """Folds that share out the rows take a single pass. Other splits take one for each side."""
        count = len(self.block)
        splits = list_splits(cv, count, X, targets_of(self.block), groups)
        if self.wide_block is not None:
            return reweighted_splits(WideMoments.of(self.block, keep_sparse=True), splits)

        labels = shared_out_folds(splits, self.shape, self.target_count)
        if labels is not None:
            labelled = ArrayRows(replace(self.block, folds=labels), self.threads)
            return SplitMoments.of_folds(fold_moments(labelled, len(splits)), splits)

        (whole,) = fold_moments(self)
        return SplitMoments.of(whole, map(self._copied_and_measured, splits))

    def _copied_and_measured(self, split: RowSplit) -> Split:
        count = len(self.block)
        return Split(
            training=self._moments_of(split.training_rows(count)),
            held=self._moments_of(split.held_rows(count)),
            held_rows=split.held,
        )

    def _moments_of(self, rows: Integers) -> DenseMoments:
        (moments,) = fold_moments(ArrayRows(self.block.take(rows), self.threads))
        return moments


def shared_out_folds(
    splits: list[RowSplit], shape: tuple[int, int], target_count: int
) -> Integers | None:
    """Each row's fold, if the splits share out the rows and there is room for all their moments."""
    count, width = shape
    has_room = len(splits) * (width - target_count + 1) * width <= MOST_FOLD_CELLS
    return fold_labels(splits, count) if has_room else None


def reweighted_splits(whole: WideMoments, splits: list[RowSplit]) -> SplitMoments:
    """Wide moments keep their rows, so each side of a split is only a change of weights."""
    count = len(whole.weights)

    def moments_of(rows: Integers) -> WideMoments:
        return whole.only(np.bincount(rows, minlength=count))

    def measured(split: RowSplit) -> Split:
        training = moments_of(split.training_rows(count))
        return Split(
            training=training,
            held=moments_of(split.held_rows(count)),
            held_rows=split.held,
            training_weights=training.weights,
        )

    return SplitMoments.of(whole, map(measured, splits))
