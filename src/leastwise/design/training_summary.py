"""What the training rows hold: counts, ranges and levels."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.design.row_filter import RowFilter, training_rows
from leastwise.errors import DataError
from leastwise.tables.cells.values import Numbers
from leastwise.tables.scan import merge_by_key
from leastwise.tables.table import Chunk


@dataclass(frozen=True, slots=True)
class ColumnRange:
    """A numeric column's training values."""

    low: float
    high: float
    missing: int
    nonzero: int  # or more
    total: float = 0.0  # weighted, as is `weight`; both are kept only for imputing
    weight: float = 0.0

    def merge(self, other: "ColumnRange") -> "ColumnRange":
        sums = (
            getattr(self, name) + getattr(other, name)
            for name in ("missing", "nonzero", "total", "weight")
        )
        return ColumnRange(min(self.low, other.low), max(self.high, other.high), *sums)


@dataclass(frozen=True, slots=True)
class LevelCounts:
    """How many training rows, and how much weight, each combination of some categories' levels has."""

    rows: Counter[tuple[str, ...]]
    weight: Counter[tuple[str, ...]]

    def merge(self, other: "LevelCounts") -> "LevelCounts":
        return LevelCounts(self.rows + other.rows, self.weight + other.weight)


@dataclass(frozen=True, slots=True)
class TrainingSummary:
    read: int
    used: int
    training: int
    log_weights: float  # their sum over the training rows, for the likelihood
    dropped: Counter[str]
    ranges: dict[str, ColumnRange]
    levels: dict[tuple[str, ...], LevelCounts]

    def merge(self, other: "TrainingSummary") -> "TrainingSummary":
        counts = self.read + other.read, self.used + other.used, self.training + other.training
        ranges, levels = (
            merge_by_key(self.ranges, other.ranges),
            merge_by_key(self.levels, other.levels),
        )
        return TrainingSummary(
            *counts,
            self.log_weights + other.log_weights,
            self.dropped + other.dropped,
            ranges,
            levels,
        )


@dataclass(frozen=True, slots=True)
class Summariser:
    row_filter: RowFilter
    training: tuple[bool, ...]  # for each part
    numeric: tuple[str, ...]
    crossings: tuple[
        tuple[str, ...], ...
    ]  # each category, and each set of them that a term multiplies
    impute: bool
    max_levels: int

    def __call__(self, chunk: Chunk) -> TrainingSummary:
        filtered, reader = self.row_filter(chunk), self.row_filter.reader
        rows, weights = training_rows(filtered, self.training)
        ranges = {
            name: self._span(reader.numbers(chunk, name), rows, weights) for name in self.numeric
        }
        levels = {
            columns: self._levels(chunk, columns, rows, weights) for columns in self.crossings
        }
        counts = chunk.count, len(filtered.folds), chunk.count if rows is None else len(rows)
        return TrainingSummary(
            *counts,
            0.0 if weights is None else float(np.log(weights).sum()),
            filtered.dropped,
            ranges,
            levels,
        )

    def _span(self, numbers: Numbers, rows: Integers | None, weights: Floats | None) -> ColumnRange:
        values = numbers.values if rows is None else numbers.values[rows]
        count, low, high = len(values), numbers.low, numbers.high
        if numbers.missing:
            present = ~np.isnan(values)
            values, weights = values[present], None if weights is None else weights[present]
        if not len(values):
            return ColumnRange(np.inf, -np.inf, count, 0)
        if rows is not None:
            low, high = float(values.min()), float(values.max())
        nonzero = len(values) if low * high else int(np.count_nonzero(values != 0))
        if not self.impute:
            return ColumnRange(low, high, count - len(values), nonzero)
        weights = np.ones(len(values)) if weights is None else weights
        return ColumnRange(
            low, high, count - len(values), nonzero, float(weights @ values), float(weights.sum())
        )

    def _levels(
        self, chunk: Chunk, columns: tuple[str, ...], rows: Integers | None, weights: Floats | None
    ) -> LevelCounts:
        levels = [self.row_filter.reader.levels(chunk, column) for column in columns]
        sizes = [max(1, len(level.names)) for level in levels]
        if np.prod(sizes, dtype=float) > 20 * self.max_levels:
            raise too_many_levels(":".join(columns), self.max_levels)
        cells = np.ravel_multi_index(
            [level.codes if rows is None else level.codes[rows] for level in levels], sizes
        )
        cell_rows = np.bincount(cells)
        cell_weights = cell_rows if weights is None else np.bincount(cells, weights)
        counts, filled = LevelCounts(Counter(), Counter()), np.flatnonzero(cell_rows)
        for cell, *codes in zip(filled, *np.unravel_index(filled, sizes), strict=True):
            names = tuple(level.names[code] for level, code in zip(levels, codes, strict=True))
            counts.rows[names] += int(cell_rows[cell])
            counts.weight[names] += cell_weights[cell].item()
        return counts


def too_many_levels(name: str, limit: int) -> DataError:
    return DataError(
        f'"{name}" has more than {limit:,} levels, which is the limit. Group its levels, or leave it out.'
    )


def far_limits(column_range: ColumnRange) -> tuple[float, float]:
    """Half the training range beyond each end, rounded outwards so that the extreme rows' values are not kept."""
    width = (column_range.high - column_range.low) or abs(column_range.high) or 1.0
    if not math.isfinite(width):
        return 0.0, 0.0
    digits = -math.floor(math.log10(width / 4))
    unit = 10.0**-digits
    low, high = (
        math.floor((column_range.low - width / 2) / unit),
        math.ceil((column_range.high + width / 2) / unit),
    )
    return round(low * unit, digits), round(high * unit, digits)
