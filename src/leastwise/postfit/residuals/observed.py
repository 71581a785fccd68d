"""The rows of a table that have a residual, with those that may have trained the model marked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

import numpy as np

from leastwise.core.arrays import Integers
from leastwise.core.blocks import Block
from leastwise.design.row_filter import RowFilter
from leastwise.design.rows import encode_rows
from leastwise.postfit.absorbed import effects_of
from leastwise.postfit.residuals.places import Places
from leastwise.results import Result
from leastwise.tables.scan import Scan
from leastwise.tables.table import Chunk

if TYPE_CHECKING:
    from leastwise.postfit.absorbed.rows import RowEffects

T = TypeVar("T")

# A block's folds here.
TRAINING = 0
HELD_OUT = 1
FOLD_COUNT = 2


class Observed(NamedTuple):
    rows: Integers | None  # their places in the chunk; None for all of them
    block: Block
    absorbed: "RowEffects | None"


@dataclass(frozen=True, slots=True)
class Observer:
    """Called on a chunk, it encodes the rows that have a target and every feature."""

    result: Result
    row_filter: RowFilter
    places: Places | None = None  # None to take every such row for a training row
    training_folds: int | None = None  # in place of `places`, if the filter is the fit's own

    @property
    def knows_rows(self) -> bool:
        """Whether it can tell which rows the fit used, and which of those trained it."""
        return self.places is not None or self.training_folds is not None

    def __call__(self, chunk: Chunk) -> Observed:
        filtered = self.row_filter(chunk)
        if self.places is not None:
            rows = np.arange(chunk.count) if filtered.rows is None else filtered.rows
            is_used = self.places.is_used(chunk)[rows]
            is_training = self.places.is_training(chunk)[rows[is_used]]
            filtered = filtered._replace(
                rows=rows[is_used],
                weights=None if filtered.weights is None else filtered.weights[is_used],
                folds=np.where(is_training, TRAINING, HELD_OUT).astype(np.int16),
            )
        elif self.training_folds is not None:
            is_held_out = filtered.folds >= self.training_folds
            filtered = filtered._replace(folds=is_held_out * np.int16(HELD_OUT))
        block = encode_rows(chunk, self.result.encoding, self.row_filter, filtered)
        absorbed = effects_of(self.result, chunk, self.row_filter.reader, filtered.rows)
        if absorbed and not absorbed.is_estimable.all():  # such as singletons, which did not train
            folds = np.where(absorbed.is_estimable, filtered.folds, HELD_OUT)
            block = replace(block, folds=folds.astype(np.int16))
        return Observed(rows=filtered.rows, block=block, absorbed=absorbed)

    def at(self, places: Places) -> "Observer":
        """With only the rows that the fit used."""
        return replace(self, places=places)


@dataclass(frozen=True, slots=True)
class ObservedRows:
    """Implements `Rows`. They are as the fit saw them, with any absorbed effects taken out."""

    scan: Scan
    observer: Observer

    @property
    def shape(self) -> tuple[int, int]:
        return self.scan.table.rows, self.observer.result.encoding.width + 1

    def reduce(self, measure: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        return self.scan.reduce(_OfBlock(self.observer, measure), merge)


@dataclass(frozen=True, slots=True)
class _OfBlock(Generic[T]):
    observer: Observer
    measure: Callable[[Block], T]

    def __call__(self, chunk: Chunk) -> T:
        _, block, absorbed = self.observer(chunk)
        return self.measure(absorbed.as_fitted(block, self.observer.result) if absorbed else block)
