"""What the training rows hold: counts, ranges and levels, measured in one pass."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.extents import Extent, extents
from leastwise.core.separate_columns import SeparateColumns
from leastwise.design.reading import derived_by
from leastwise.design.row_filter import RowFilter, UsableRows, take_rows, training_rows
from leastwise.design.storage import USUAL, Storage, merge_storage, of_category, of_numbers
from leastwise.design.terms import Key, key_name
from leastwise.errors import DataError
from leastwise.support.wording import quoted
from leastwise.tables.cells.values import Numbers
from leastwise.tables.scan import Reader, merge_by_key
from leastwise.tables.table import Chunk

# Several spellings may yet turn out to be one level, so a chunk is refused only when it has this
# many times the levels that a model may have.
SPELLINGS_PER_LEVEL = 20

GLANCED_ROWS = 64  # a column that starts with so many nonzero values is not worth counting
FEW_LEFT_OUT = 0.1  # of the rows: so few seldom hold the end of a range


@dataclass(frozen=True, slots=True)
class ColumnRange:
    """A summary of a numeric column's training values."""

    low: float
    high: float
    missing: int
    nonzero: int  # an upper bound, which is exact if it is small
    total: float = 0.0  # the weighted sum, kept only for imputing
    weight: float = 0.0  # of the rows in that sum

    @property
    def mean(self) -> float:
        """The weighted mean, or 0 if there were no values to sum."""
        return self.total / self.weight if self.weight else 0.0

    def merge(self, other: "ColumnRange") -> "ColumnRange":
        return ColumnRange(
            low=min(self.low, other.low),
            high=max(self.high, other.high),
            missing=self.missing + other.missing,
            nonzero=self.nonzero + other.nonzero,
            total=self.total + other.total,
            weight=self.weight + other.weight,
        )


@dataclass(frozen=True, slots=True)
class LevelCounts:
    """The training rows, and their weight, in each combination of some categories' levels."""

    rows: Counter[tuple[str, ...]]
    weight: Counter[tuple[str, ...]]
    order: tuple[str, ...] = ()  # of one category's levels, if its type declares one

    def merge(self, other: "LevelCounts") -> "LevelCounts":
        return LevelCounts(
            rows=self.rows + other.rows,
            weight=self.weight + other.weight,
            order=tuple(dict.fromkeys(self.order + other.order)),
        )


@dataclass(frozen=True, slots=True)
class TrainingSummary:
    """How many of a table's rows were read, used and trained on, and what the last hold."""

    read: int
    used: int
    training: int
    log_weights: float  # their sum over the training rows, for the likelihood
    dropped: Counter[str]  # rows, by cause
    ranges: dict[str, ColumnRange]  # by numeric column
    levels: dict[tuple[str, ...], LevelCounts]  # by crossing of categories
    storage: dict[str, Storage] = field(default_factory=dict)  # of the unusual columns

    def apart_from(self, *causes: str) -> "TrainingSummary":
        """With the rows that only these causes drop counted as used, since they lack nothing."""
        set_aside = Counter({cause: self.dropped[cause] for cause in causes})
        return replace(self, used=self.used + set_aside.total(), dropped=self.dropped - set_aside)

    def merge(self, other: "TrainingSummary") -> "TrainingSummary":
        return TrainingSummary(
            read=self.read + other.read,
            used=self.used + other.used,
            training=self.training + other.training,
            log_weights=self.log_weights + other.log_weights,
            dropped=self.dropped + other.dropped,
            ranges=merge_by_key(self.ranges, other.ranges),
            levels=merge_by_key(self.levels, other.levels),
            storage=merge_storage(self.storage, other.storage),
        )


@dataclass(frozen=True, slots=True)
class Summariser:
    """Gives a chunk's `TrainingSummary`. With no columns to describe, it only counts the rows."""

    row_filter: RowFilter
    training: tuple[bool, ...]  # for each fold, whether it trains
    numeric: tuple[str, ...] = ()
    crossings: tuple[tuple[str, ...], ...] = ()  # each category, and each set that a term crosses
    sources: tuple[str, ...] = ()  # the stored numbers and dates that features are derived from
    impute: bool = False
    max_levels: int = 0

    def __call__(self, chunk: Chunk) -> TrainingSummary:
        filtered = self.row_filter(chunk)
        training = training_rows(filtered, self.training)
        levels = {names: self._count_levels(chunk, names, training) for names in self.crossings}
        return TrainingSummary(
            read=chunk.count,
            used=len(filtered.folds),
            training=chunk.count if training.rows is None else len(training.rows),
            log_weights=0.0 if training.weights is None else float(np.log(training.weights).sum()),
            dropped=filtered.dropped,
            ranges=self._ranges(chunk, training),
            levels=levels,
            storage=self._storage(chunk, training),
        )

    def _storage(self, chunk: Chunk, training: UsableRows) -> dict[str, Storage]:
        reader = self.row_filter.reader
        stored = filter(reader.is_stored, dict.fromkeys([*self.numeric, *self.sources]))
        storage = {name: of_numbers(chunk, reader, name) for name in stored}
        for name, *crossed_with in self.crossings:
            if reader.is_stored(name) and not crossed_with:
                storage[name] = of_category(chunk, reader, name, training.rows)
        return {
            name: stored
            for name, stored in storage.items()
            if stored is not USUAL and stored != USUAL
        }

    def _ranges(self, chunk: Chunk, training: UsableRows) -> dict[str, ColumnRange]:
        read = [self.row_filter.reader.numbers(chunk, name) for name in self.numeric]
        found = _extents_among(read, training.rows, chunk.count)
        return {
            name: self._range(numbers.values, extent, training)
            for name, numbers, extent in zip(self.numeric, read, found, strict=True)
        }

    def _range(self, column: Floats, extent: Extent, training: UsableRows) -> ColumnRange:
        low, high, missing = extent
        rows = training.rows
        filled = len(column if rows is None else rows) - missing
        first = column[:GLANCED_ROWS] if rows is None else column[rows[:GLANCED_ROWS]]
        if not (missing or self.impute) and np.count_nonzero(first) == len(first):
            return ColumnRange(low=low, high=high, missing=0, nonzero=filled)

        values = take_rows(column, rows)
        weights = training.weights
        if missing:
            is_present = ~np.isnan(values)
            values = values[is_present]
            weights = None if weights is None else weights[is_present]
        may_be_mostly_zero = not values[:GLANCED_ROWS].all()
        nonzero = int(np.count_nonzero(values != 0)) if may_be_mostly_zero else filled
        if not self.impute:
            return ColumnRange(low=low, high=high, missing=missing, nonzero=nonzero)

        if weights is None:
            weights = np.ones(filled)
        return ColumnRange(
            low=low,
            high=high,
            missing=missing,
            nonzero=nonzero,
            total=float(weights @ values),
            weight=float(weights.sum()),
        )

    def _count_levels(
        self, chunk: Chunk, columns: tuple[str, ...], training: UsableRows
    ) -> LevelCounts:
        """The filled cells of these categories' contingency table."""
        categories = [self.row_filter.reader.levels(chunk, column) for column in columns]
        shape = [max(1, len(category.names)) for category in categories]
        if np.prod(shape, dtype=float) > SPELLINGS_PER_LEVEL * self.max_levels:
            raise too_many_levels(columns, self.row_filter.reader, self.max_levels)
        row_codes = [take_rows(category.codes, training.rows) for category in categories]
        cells = np.ravel_multi_index(row_codes, shape)
        rows = np.bincount(cells)
        weights = rows if training.weights is None else np.bincount(cells, training.weights)

        order = self.row_filter.reader.order(chunk, columns[0]) if len(columns) == 1 else ()
        counts = LevelCounts(rows=Counter(), weight=Counter(), order=order)
        filled = np.flatnonzero(rows)
        filled_codes = zip(*np.unravel_index(filled, shape), strict=True)
        for cell, codes in zip(filled, filled_codes, strict=True):
            levels = tuple(
                category.names[code] for category, code in zip(categories, codes, strict=True)
            )
            counts.rows[levels] += int(rows[cell])
            counts.weight[levels] += weights[cell].item()
        return counts


def _extents_among(read: list[Numbers], rows: Integers | None, count: int) -> list[Extent]:
    """Each column's extent in these of a chunk's `count` rows.

    That of the whole chunk is known, and it stands unless one of its ends is in the other rows.
    """
    found = [Extent(numbers.low, numbers.high, numbers.missing) for numbers in read]
    if rows is None or not read:
        return found
    columns = SeparateColumns.of([numbers.values for numbers in read]).columns
    if not 0 < count - len(rows) < FEW_LEFT_OUT * count:
        return extents(SeparateColumns(columns, rows))

    is_left_out = np.ones(count, bool)
    is_left_out[rows] = False
    of_left_out = extents(SeparateColumns(columns, np.flatnonzero(is_left_out)))
    for at, (whole, left_out) in enumerate(zip(found, of_left_out, strict=True)):
        if whole.low < left_out.low and left_out.high < whole.high:
            found[at] = whole._replace(missing=whole.missing - left_out.missing)
        else:
            (found[at],) = extents(SeparateColumns((columns[at],), rows))
    return found


def too_many_levels(columns: Key, reader: Reader, limit: int) -> DataError:
    """The error for a category, or for the product of several."""
    name = key_name(columns)
    written = derived_by(reader).in_formula(key_name(columns, in_formula=True))
    return DataError(
        f"{quoted(name)} has more than {limit:,} levels, which is the limit. "
        f"To allow for it without a coefficient for each, absorb it, as in y ~ x | {written}. "
        "Otherwise group its levels, or leave it out."
    )


def far_limits(column_range: ColumnRange) -> tuple[float, float]:
    """The values beyond which a new one is far outside the training range.

    They lie half the range beyond each end, and are rounded outwards so that a saved model does
    not keep the extreme rows' values.
    """
    width = (column_range.high - column_range.low) or abs(column_range.high) or 1.0
    if not math.isfinite(width):
        return 0.0, 0.0
    # Round to the largest power of ten that is at most a quarter of the width.
    decimals = -math.floor(math.log10(width / 4))
    unit = 10.0**-decimals
    low = math.floor((column_range.low - width / 2) / unit) * unit
    high = math.ceil((column_range.high + width / 2) / unit) * unit
    return round(low, decimals), round(high, decimals)
