"""Which rows are used, with what weight and in which part, and what the training rows among them hold."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.identity import Identity
from leastwise.design.splits import Splitter
from leastwise.errors import DataError
from leastwise.tables.cells.text import level_key
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

ZERO_WEIGHT = ""  # the cause of a dropped row, where it is not a column with a missing number


class FilteredRows(NamedTuple):
    rows: Integers | None  # None if every row is used
    weights: Floats | None
    folds: Integers
    dropped: Counter[str]


@dataclass(frozen=True, slots=True)
class RowFilter:
    reader: Reader
    required: tuple[str, ...]  # a row that lacks one of these numbers cannot be used
    refuse_missing: bool
    weights: str | None
    splitter: Splitter | int  # or the one part of a table that is all held out

    def identity(self, chunk: Chunk, rows: Integers | None, cluster: str | None = None) -> Identity:
        time = None if isinstance(self.splitter, int) else self.splitter.time
        identity = Identity(
            np.broadcast_to(np.array(chunk.label, object), chunk.count)
            if chunk.is_one_of_many
            else None,
            chunk.row_numbers(),
            self.reader.numbers(chunk, time).values if time else None,
        )
        if cluster:
            levels = self.reader.levels(chunk, cluster)
            identity = identity._replace(
                clusters=levels.codes,
                cluster_keys=np.array([level_key(name, False) for name in levels.names]),
            )
        return identity if rows is None else identity.take(rows)

    def __call__(self, chunk: Chunk) -> FilteredRows:
        if not (known := chunk.derived.get(RowFilter)) or known[0] != self:
            known = chunk.derived[RowFilter] = self, self._place(chunk)
        return known[1]

    def _place(self, chunk: Chunk) -> FilteredRows:
        unusable: dict[str, Mask] = {}
        for column in self.required:
            if (numbers := self.reader.numbers(chunk, column)).missing:
                unusable[column] = np.isnan(numbers.values)
                if self.refuse_missing:
                    place = self.reader.place(chunk, int(unusable[column].argmax()), column)
                    raise DataError(
                        f"{place}: the value is missing.\nFill it in, or use --missing drop or impute."
                    )
        weights = self._weights(chunk, self.weights) if self.weights else None
        if weights is not None and (weightless := weights == 0).any():
            unusable[ZERO_WEIGHT] = weightless
        if isinstance(self.splitter, int):
            folds: Integers = np.full(chunk.count, self.splitter, np.int16)
        else:
            folds = self.splitter.label(chunk, self.reader)
        if not unusable:
            return FilteredRows(None, weights, folds, Counter())
        rows = np.flatnonzero(~np.logical_or.reduce(list(unusable.values())))
        dropped = Counter({cause: int(mask.sum()) for cause, mask in unusable.items()})
        return FilteredRows(rows, None if weights is None else weights[rows], folds[rows], dropped)

    def _weights(self, chunk: Chunk, column: str) -> Floats:
        numbers = self.reader.numbers(chunk, column)
        if numbers.low < 0:
            row = int((numbers.values < 0).argmax())
            place = self.reader.place(chunk, row, column)
            raise DataError(
                f"{place}: the weight {numbers.values[row]:g} is negative. Weights must be 0 or more."
            )
        return numbers.values.astype(np.float64, copy=False)


def training_rows(
    filtered: FilteredRows, training: tuple[bool, ...]
) -> tuple[Integers | None, Floats | None]:
    """Their places in the part, or None for all of it, and their weights."""
    if all(training[: int(filtered.folds.max(initial=0)) + 1]):
        return filtered.rows, filtered.weights
    chosen = np.flatnonzero(np.array(training)[filtered.folds])
    return chosen if filtered.rows is None else filtered.rows[
        chosen
    ], None if filtered.weights is None else filtered.weights[chosen]
