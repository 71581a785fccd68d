"""Dask arrays as rows: each chunk is measured where it lies."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np

from leastwise.core.blocks import Block
from leastwise.errors import DataError
from leastwise.estimators.inputs import array_block, naming_bad_cells
from leastwise.parallel import dask_tasks

T = TypeVar("T")


def by_rows(array: Any) -> Any:
    """A Dask array or frame, in chunks of whole rows whose lengths are known."""
    if hasattr(array, "to_dask_array"):
        array = array.to_dask_array(lengths=True)
    elif np.isnan(array.shape[0]):
        array = array.copy().compute_chunk_sizes()
    return array.rechunk({1: -1}) if array.ndim > 1 else array


def _measure_chunk(
    measure: Callable[[Block], T], first: int, fold_edges: Any, X: Any, y: Any, weights: Any = None
) -> T:
    block = array_block(X, y, weights, first)
    if fold_edges is not None:
        block = replace(
            block, folds=np.searchsorted(fold_edges, first + np.arange(len(block)), side="right")
        )
    with naming_bad_cells(block, first):
        return measure(block)


@dataclass(frozen=True)
class DaskRows:
    """Stands in for a `Block` where the estimators only ask its size, and for `Rows` where they reduce it."""

    arrays: tuple[Any, ...]  # features, targets, and perhaps weights
    fold_edges: Any = None  # the end of each fold but the last
    sparse = weights = None

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any) -> "DaskRows":
        import dask.array

        others = [
            by_rows(given) if dask_tasks.is_dask(given) else dask.array.asarray(given)
            for given in (y, sample_weight)
            if given is not None
        ]
        for name, other in zip(("y", "sample_weight"), others, strict=False):
            if other.shape[:1] != X.shape[:1]:
                raise DataError(
                    f"X has {len(X):,} rows and {name} has shape {other.shape}: inconsistent numbers of samples."
                )
        return cls((X, *(other.rechunk((X.chunks[0], *other.shape[1:])) for other in others)))

    def __len__(self) -> int:
        return len(self.arrays[0])

    @property
    def target_count(self) -> int:
        return int(np.prod(self.arrays[1].shape[1:]))

    @property
    def width(self) -> int:
        return self.arrays[0].shape[1] + self.target_count

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    def _tasks(self, measure: Callable[[Block], Any]) -> list[Any]:
        chunks = zip(*(array.to_delayed().ravel() for array in self.arrays), strict=True)
        firsts = accumulate(self.arrays[0].chunks[0], initial=0)
        return [
            dask_tasks.task(partial(_measure_chunk, measure, first, self.fold_edges), *chunk)
            for chunk, first in zip(chunks, firsts, strict=False)
        ]

    def reduce(self, measure: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        return dask_tasks.merge_in_tree(self._tasks(measure), merge)

    def blocks(self) -> Iterator[Block]:
        return dask_tasks.in_waves(self._tasks(lambda block: block))
