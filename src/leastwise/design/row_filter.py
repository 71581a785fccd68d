"""Which rows are used, with what weight and in which part, and what the training rows among them hold."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.blocks import Identity
from leastwise.design.splits import Splitter
from leastwise.errors import DataError
from leastwise.tables.cells.text import level_key
from leastwise.tables.scan import Reader
from leastwise.tables.table import Part

ZERO_WEIGHT = ""  # the cause of a dropped row, where it is not a column with a missing number


class Placed(NamedTuple):
    rows: Integers | None  # None if every row is used
    weights: Floats | None
    parts: Integers
    dropped: Counter[str]


@dataclass(frozen=True, slots=True)
class Placement:
    reader: Reader
    required: tuple[str, ...]  # a row that lacks one of these numbers cannot be used
    refuse_missing: bool
    weights: str | None
    splitter: Splitter | int  # or the one part of a table that is all held out

    def identity(self, part: Part, rows: Integers | None, cluster: str | None = None) -> Identity:
        time = None if isinstance(self.splitter, int) else self.splitter.time
        identity = Identity(
            np.broadcast_to(np.array(part.label, object), part.count) if part.is_one_of_many else None,
            part.row_numbers(),
            self.reader.numbers(part, time).values if time else None,
        )
        if cluster:
            levels = self.reader.levels(part, cluster)
            identity = identity._replace(
                clusters=levels.codes, cluster_keys=np.array([level_key(name, False) for name in levels.names])
            )
        return identity if rows is None else identity.take(rows)

    def __call__(self, part: Part) -> Placed:
        if not (known := part.derived.get(Placement)) or known[0] != self:
            known = part.derived[Placement] = self, self._place(part)
        return known[1]

    def _place(self, part: Part) -> Placed:
        unusable: dict[str, Mask] = {}
        for column in self.required:
            if (numbers := self.reader.numbers(part, column)).missing:
                unusable[column] = np.isnan(numbers.values)
                if self.refuse_missing:
                    place = self.reader.place(part, int(unusable[column].argmax()), column)
                    raise DataError(f"{place}: the value is missing.\nFill it in, or use --missing drop or impute.")
        weights = self._weights(part, self.weights) if self.weights else None
        if weights is not None and (weightless := weights == 0).any():
            unusable[ZERO_WEIGHT] = weightless
        if isinstance(self.splitter, int):
            parts: Integers = np.full(part.count, self.splitter, np.int16)
        else:
            parts = self.splitter.label(part, self.reader)
        if not unusable:
            return Placed(None, weights, parts, Counter())
        rows = np.flatnonzero(~np.logical_or.reduce(list(unusable.values())))
        dropped = Counter({cause: int(mask.sum()) for cause, mask in unusable.items()})
        return Placed(rows, None if weights is None else weights[rows], parts[rows], dropped)

    def _weights(self, part: Part, column: str) -> Floats:
        numbers = self.reader.numbers(part, column)
        if numbers.low < 0:
            row = int((numbers.values < 0).argmax())
            place = self.reader.place(part, row, column)
            raise DataError(f"{place}: the weight {numbers.values[row]:g} is negative. Weights must be 0 or more.")
        return numbers.values.astype(np.float64, copy=False)


def training_rows(placed: Placed, training: tuple[bool, ...]) -> tuple[Integers | None, Floats | None]:
    """Their places in the part, or None for all of it, and their weights."""
    if all(training[: int(placed.parts.max(initial=0)) + 1]):
        return placed.rows, placed.weights
    chosen = np.flatnonzero(np.array(training)[placed.parts])
    return chosen if placed.rows is None else placed.rows[chosen], None if placed.weights is None else placed.weights[
        chosen
    ]
