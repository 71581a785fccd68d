"""Which rows are used, with what weight and in which part, and what the training rows among them hold."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.blocks import Identity
from leastwise.errors import DataError
from leastwise.tables.cells.text import level_key
from leastwise.tables.cells.values import Numbers
from leastwise.tables.scan import Reader, merge_by_key
from leastwise.tables.splits import Splitter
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


@dataclass(frozen=True, slots=True)
class Span:
    """A numeric column's training values."""

    low: float
    high: float
    missing: int
    nonzero: int  # or more
    total: float = 0.0  # weighted, as is `weight`; both are kept only for imputing
    weight: float = 0.0

    def merge(self, other: "Span") -> "Span":
        sums = (getattr(self, name) + getattr(other, name) for name in ("missing", "nonzero", "total", "weight"))
        return Span(min(self.low, other.low), max(self.high, other.high), *sums)


@dataclass(frozen=True, slots=True)
class LevelCounts:
    """How many training rows, and how much weight, each combination of some categories' levels has."""

    rows: Counter[tuple[str, ...]]
    weight: Counter[tuple[str, ...]]

    def merge(self, other: "LevelCounts") -> "LevelCounts":
        return LevelCounts(self.rows + other.rows, self.weight + other.weight)


@dataclass(frozen=True, slots=True)
class Tally:
    read: int
    used: int
    training: int
    log_weights: float  # their sum over the training rows, for the likelihood
    dropped: Counter[str]
    spans: dict[str, Span]
    levels: dict[tuple[str, ...], LevelCounts]

    def merge(self, other: "Tally") -> "Tally":
        counts = self.read + other.read, self.used + other.used, self.training + other.training
        spans, levels = merge_by_key(self.spans, other.spans), merge_by_key(self.levels, other.levels)
        return Tally(*counts, self.log_weights + other.log_weights, self.dropped + other.dropped, spans, levels)


@dataclass(frozen=True, slots=True)
class Tallier:
    placement: Placement
    training: tuple[bool, ...]  # for each part
    numeric: tuple[str, ...]
    crossings: tuple[tuple[str, ...], ...]  # each category, and each set of them that a term multiplies
    impute: bool
    max_levels: int

    def __call__(self, part: Part) -> Tally:
        placed, reader = self.placement(part), self.placement.reader
        rows, weights = training_rows(placed, self.training)
        spans = {name: self._span(reader.numbers(part, name), rows, weights) for name in self.numeric}
        levels = {columns: self._levels(part, columns, rows, weights) for columns in self.crossings}
        counts = part.count, len(placed.parts), part.count if rows is None else len(rows)
        return Tally(*counts, 0.0 if weights is None else float(np.log(weights).sum()), placed.dropped, spans, levels)

    def _span(self, numbers: Numbers, rows: Integers | None, weights: Floats | None) -> Span:
        values = numbers.values if rows is None else numbers.values[rows]
        count, low, high = len(values), numbers.low, numbers.high
        if numbers.missing:
            present = ~np.isnan(values)
            values, weights = values[present], None if weights is None else weights[present]
        if not len(values):
            return Span(np.inf, -np.inf, count, 0)
        if rows is not None:
            low, high = float(values.min()), float(values.max())
        nonzero = len(values) if low * high else int(np.count_nonzero(values != 0))
        if not self.impute:
            return Span(low, high, count - len(values), nonzero)
        weights = np.ones(len(values)) if weights is None else weights
        return Span(low, high, count - len(values), nonzero, float(weights @ values), float(weights.sum()))

    def _levels(
        self, part: Part, columns: tuple[str, ...], rows: Integers | None, weights: Floats | None
    ) -> LevelCounts:
        levels = [self.placement.reader.levels(part, column) for column in columns]
        sizes = [max(1, len(level.names)) for level in levels]
        if np.prod(sizes, dtype=float) > 20 * self.max_levels:
            raise too_many_levels(":".join(columns), self.max_levels)
        cells = np.ravel_multi_index([level.codes if rows is None else level.codes[rows] for level in levels], sizes)
        cell_rows = np.bincount(cells)
        cell_weights = cell_rows if weights is None else np.bincount(cells, weights)
        counts, filled = LevelCounts(Counter(), Counter()), np.flatnonzero(cell_rows)
        for cell, *codes in zip(filled, *np.unravel_index(filled, sizes), strict=True):
            names = tuple(level.names[code] for level, code in zip(levels, codes, strict=True))
            counts.rows[names] += int(cell_rows[cell])
            counts.weight[names] += cell_weights[cell].item()
        return counts


def training_rows(placed: Placed, training: tuple[bool, ...]) -> tuple[Integers | None, Floats | None]:
    """Their places in the part, or None for all of it, and their weights."""
    if all(training[: int(placed.parts.max(initial=0)) + 1]):
        return placed.rows, placed.weights
    chosen = np.flatnonzero(np.array(training)[placed.parts])
    return chosen if placed.rows is None else placed.rows[chosen], None if placed.weights is None else placed.weights[
        chosen
    ]


def too_many_levels(name: str, limit: int) -> DataError:
    return DataError(f'"{name}" has more than {limit:,} levels, which is the limit. Group its levels, or leave it out.')
