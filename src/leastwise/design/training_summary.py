"""What the training rows hold: counts, ranges and levels."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.design.row_filter import Placement, training_rows
from leastwise.errors import DataError
from leastwise.tables.cells.values import Numbers
from leastwise.tables.scan import merge_by_key
from leastwise.tables.table import Part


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


def too_many_levels(name: str, limit: int) -> DataError:
    return DataError(f'"{name}" has more than {limit:,} levels, which is the limit. Group its levels, or leave it out.')


def far_limits(span: Span) -> tuple[float, float]:
    """Half the training range beyond each end, rounded outwards so that the extreme rows' values are not kept."""
    width = (span.high - span.low) or abs(span.high) or 1.0
    if not math.isfinite(width):
        return 0.0, 0.0
    digits = -math.floor(math.log10(width / 4))
    unit = 10.0**-digits
    low, high = math.floor((span.low - width / 2) / unit), math.ceil((span.high + width / 2) / unit)
    return round(low * unit, digits), round(high * unit, digits)
