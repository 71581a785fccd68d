"""An estimator's training rows, on Dask. Each chunk is measured where it lies."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.column_moments import ColumnMoments
from leastwise.errors import DataError, OptionError
from leastwise.estimators.arrays import array_block, naming_bad_cells
from leastwise.estimators.moments import fold_moments, with_dense_moments
from leastwise.estimators.splits import SplitMoments, consecutive_fold_edges, list_splits
from leastwise.parallel import dask_tasks

if TYPE_CHECKING:
    from dask.array import Array
    from dask.delayed import Delayed

    from leastwise.core.spool import Spool

T = TypeVar("T")


@dataclass(frozen=True)
class DaskRows:
    """The `TrainingRows` of Dask arrays, which are all cut into the same chunks of rows."""

    features: "Array"
    targets: "Array"
    weights: "Array | None" = None
    fold_starts: tuple[int, ...] | None = None  # the first row of each fold but the first

    @classmethod
    def of(cls, X: "Array", y: Any, sample_weight: Any) -> "DaskRows":
        """X is already in chunks of whole rows. The others may be in memory."""
        targets = _chunked_like(X, y, "y")
        if sample_weight is None:
            return cls(features=X, targets=targets)
        weights = _chunked_like(X, sample_weight, "sample_weight")
        return cls(features=X, targets=targets, weights=weights)

    @property
    def shape(self) -> tuple[int, int]:
        count, features = self.features.shape
        return count, features + self.target_count

    @property
    def target_count(self) -> int:
        return math.prod(self.targets.shape[1:])

    @property
    def is_flat(self) -> bool:
        return self.targets.ndim == 1

    @property
    def block(self) -> None:
        return None

    @property
    def on_device(self) -> None:
        return None

    @property
    def wide_block(self) -> None:
        return None

    def require_weight(self) -> None:
        """Nothing yet: it would take a pass, and the moments will show it anyway."""

    def naming_bad_cells(self) -> AbstractContextManager[None]:
        """Each chunk names its own, as it is measured."""
        return nullcontext()

    def reduce(self, measure: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        return dask_tasks.merge_in_tree(self._tasks(measure), merge)

    def add_up(self, measure: Callable[[Block], Floats]) -> Floats:
        return self.reduce(measure, np.add)

    def held_locally(self) -> "Spool":
        from leastwise.core.spool import Spool

        return Spool(dask_tasks.in_waves(self._tasks(lambda block: block)))

    def with_moments(self, use: Callable[[ColumnMoments], T]) -> T:
        return with_dense_moments(self, use)

    def split_moments(self, cv: object, X: object, groups: object) -> SplitMoments:
        if not (cv is None or isinstance(cv, Integral)):
            raise OptionError(
                "With Dask arrays, cv must be a number of folds: a splitter would list every row."
            )
        if groups is not None:
            raise OptionError(
                "With Dask arrays the folds are consecutive rows, so they cannot follow groups. "
                "Use arrays in memory, or leave groups out."
            )
        splits = list_splits(cv, len(self.features), X, None, groups)
        starts = consecutive_fold_edges(len(self.features), len(splits))[1:-1]
        in_folds = replace(self, fold_starts=tuple(starts))
        return SplitMoments.of_folds(fold_moments(in_folds, len(splits)), splits)

    def _tasks(self, measure: Callable[[Block], object]) -> list["Delayed"]:
        arrays = [self.features, self.targets]
        if self.weights is not None:
            arrays.append(self.weights)
        chunks = zip(*(array.to_delayed().ravel() for array in arrays), strict=True)
        chunk_lengths = self.features.chunks[0]
        first_rows = accumulate(chunk_lengths[:-1], initial=0)
        return [
            dask_tasks.task(partial(_measure_chunk, measure, first_row, self.fold_starts), *chunk)
            for chunk, first_row in zip(chunks, first_rows, strict=True)
        ]


def by_rows(collection: Any) -> "Array":
    """A Dask array or frame, as an array in chunks of whole rows whose lengths are known."""
    array = collection
    if hasattr(collection, "to_dask_array"):
        array = collection.to_dask_array(lengths=True)
    elif np.isnan(collection.shape[0]):
        array = collection.copy().compute_chunk_sizes()
    return array.rechunk({1: -1}) if array.ndim > 1 else array


def _chunked_like(X: "Array", values: Any, name: str) -> "Array":
    import dask.array

    array = by_rows(values) if dask_tasks.is_dask(values) else dask.array.asarray(values)
    if array.shape[:1] != X.shape[:1]:
        raise DataError(
            f"X has {len(X):,} rows and {name} has shape {array.shape}: "
            "inconsistent numbers of samples."
        )
    return array.rechunk((X.chunks[0], *array.shape[1:]))


def _measure_chunk(
    measure: Callable[[Block], T],
    first_row: int,
    fold_starts: tuple[int, ...] | None,
    X: Floats,
    y: Floats,
    weights: Floats | None = None,
) -> T:
    """Runs on a worker."""
    block = array_block(X, y, weights, first_row)
    if fold_starts is not None:
        row_numbers = first_row + np.arange(len(block))
        block = replace(block, folds=np.searchsorted(fold_starts, row_numbers, side="right"))
    with naming_bad_cells(block, first_row):
        return measure(block)
