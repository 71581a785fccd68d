"""A reader that supplies derived columns as if the table stored them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Mask
from leastwise.design.constants import check_types
from leastwise.design.derived.date_parts import DATE_PARTS
from leastwise.design.derived.definitions import (
    Derivation,
    DerivedColumns,
    needed_for,
    stored_columns,
)
from leastwise.design.derived.skipped_rows import SkippedRows
from leastwise.design.factor_values import FactorValues
from leastwise.errors import DataError
from leastwise.tables.cells.dates import SECONDS_PER_DAY
from leastwise.tables.cells.text import MISSING_NAME
from leastwise.tables.cells.values import Levels, Numbers, summarised
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

LEVEL_DIGITS = 15  # as in R, so that 0.1 + 0.2 and 0.3 are one level


@dataclass(frozen=True, eq=False)
class Lagged:
    """A lag or a difference, for every row of a table."""

    values: Floats | Levels
    lacks_history: Mask  # the rows for which the table has no row in the earlier period
    precision: float = EPSILON  # of the numbers that it comes from
    order: tuple[str, ...] = ()  # of an ordered category's levels

    def only(self, rows: Mask) -> "Lagged":
        values = self.values
        if isinstance(values, Levels):
            values = values._replace(codes=values.codes[rows])
        else:
            values = values[rows]
        return replace(self, values=values, lacks_history=self.lacks_history[rows])


@dataclass(frozen=True, slots=True)
class DerivedReader(Reader):
    """Most derived columns come from a chunk's own rows. Lags are held for the whole table."""

    derived: DerivedColumns
    lagged: dict[str, Lagged] = field(default_factory=dict)
    skipped: SkippedRows | None = None  # if lags follow the order of the rows

    def numbers(self, chunk: Chunk, column: str) -> Numbers:
        derivation = self.derived.definitions.get(column)
        if derivation is None:
            return Reader.numbers(self, chunk, column)
        key = self._key(Numbers, column)
        if key not in chunk.derived:
            chunk.derived[key] = self._derive_numbers(chunk, column, derivation)
        return chunk.derived[key]

    def levels(self, chunk: Chunk, column: str) -> Levels:
        derivation = self.derived.definitions.get(column)
        if derivation is None:
            return Reader.levels(self, chunk, column)
        key = self._key(Levels, column)
        if key not in chunk.derived:
            chunk.derived[key] = self._derive_levels(chunk, column, derivation)
        return chunk.derived[key]

    def order(self, chunk: Chunk, column: str) -> tuple[str, ...]:
        derivation = self.derived.definitions.get(column)
        if derivation is None:
            return Reader.order(self, chunk, column)
        if derivation.rule.looks_back:
            return self.lagged[column].order
        if derivation.function in DATE_PARTS:
            return DATE_PARTS[derivation.function].levels
        return () if derivation.source.steps else self.order(chunk, derivation.source.column)

    def place(self, chunk: Chunk, row: int, column: str) -> str:
        return chunk.place(row, self.spellings.get(column, column))

    def lacks_history(self, chunk: Chunk) -> Mask | None:
        return self.lacks_history_of(chunk, self.lagged) if self.lagged else None

    def follows_skipped(self, chunk: Chunk) -> Mask | None:
        return self.skipped.follows_skipped[_rows_of(chunk)] if self.skipped else None

    def is_skipped(self, chunk: Chunk) -> Mask | None:
        return self.skipped.is_skipped[_rows_of(chunk)] if self.skipped else None

    def lacks_history_of(self, chunk: Chunk, columns: Iterable[str]) -> Mask:
        """The rows in which one of these columns needs an earlier row that the table lacks."""
        lacks = np.zeros(chunk.count, bool)
        for name in needed_for(columns, self.derived.definitions).keys() & self.lagged.keys():
            lacks |= self.lagged[name].lacks_history[_rows_of(chunk)]
        return lacks

    def _key(self, kind: type, column: str) -> object:
        """Under which a chunk remembers the column. Another reader may have other lags."""
        needed = needed_for([column], self.derived.definitions)
        types = (self.column_types[name] for name in stored_columns([column], needed))
        return kind, column, *types, *(self.lagged.get(name) for name in needed)

    def _derive_numbers(self, chunk: Chunk, column: str, derivation: Derivation) -> Numbers:
        if derivation.function in DATE_PARTS:
            dates = self.on_own_clock(chunk, derivation.source.column)
            return summarised(DATE_PARTS[derivation.function].numbers(dates), chunk, column)
        lagged = self.lagged[column]
        assert not isinstance(lagged.values, Levels)
        numbers = summarised(lagged.values[_rows_of(chunk)], chunk, column)
        return numbers._replace(precision=lagged.precision)

    def _derive_levels(self, chunk: Chunk, column: str, derivation: Derivation) -> Levels:
        source = derivation.source
        if not self.is_category(column):  # a number as a key, such as an absorbed year(d)
            are_dates = self.column_types[column].kind == "date"
            return _as_levels(self.numbers(chunk, column).values, are_dates=are_dates)
        if derivation.function in DATE_PARTS:
            dates = self.on_own_clock(chunk, source.column)
            return DATE_PARTS[derivation.function].category(dates)
        if derivation.rule.looks_back:
            whole = self.lagged[column].values
            assert isinstance(whole, Levels)
            return Levels(names=whole.names, codes=whole.codes[_rows_of(chunk)])
        if self.is_category(source.column) and not source.steps:
            return self.levels(chunk, source.column)
        factors = FactorValues(chunk, self, case_sensitive=self.derived.case_sensitive)
        is_date = not source.steps and self.column_types[source.column].kind == "date"
        return _as_levels(factors.factor(source), are_dates=is_date)


def _rows_of(chunk: Chunk) -> slice:
    return slice(chunk.first, chunk.first + chunk.count)


def _as_levels(values: Floats, *, are_dates: bool) -> Levels:
    """A level for each distinct value."""
    distinct, codes = np.unique(values + 0.0, return_inverse=True)  # adding zero makes -0.0 into 0
    name = _date_name if are_dates else _number_name
    names = [MISSING_NAME if np.isnan(value) else name(value) for value in distinct.tolist()]
    return Levels(names=names, codes=codes)


def _number_name(value: float) -> str:
    return np.format_float_positional(value, LEVEL_DIGITS, fractional=False, trim="-")


def _date_name(days: float) -> str:
    instant = np.datetime64(round(days * SECONDS_PER_DAY), "s")
    return str(instant).removesuffix("T00:00:00")


def deriving(reader: Reader, derived: DerivedColumns) -> DerivedReader:
    """A reader of these columns too, once `history` has added any lags."""
    column_types = dict(reader.column_types)
    for name, derivation in derived.definitions.items():
        check_types(derivation.source, column_types)
        if problem := derivation.type_problem(column_types):
            raise DataError(problem)
        column_types[name] = derivation.column_type(column_types)
    return DerivedReader(
        column_types=column_types,
        spellings=reader.spellings,
        na=reader.na,
        exceptions=reader.exceptions,
        derived=derived,
    )
