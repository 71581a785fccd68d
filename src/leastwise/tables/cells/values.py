"""A column once it has been read: numbers with NaN for missing, or levels."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.core.arrays import EPSILON, Floats, Integers, Mask
from leastwise.core.blocks import stored_precision
from leastwise.core.extents import Extent, extent
from leastwise.core.passes import LARGEST
from leastwise.errors import DataError
from leastwise.tables.cells.column_types import ColumnType
from leastwise.tables.cells.dates import compact_dates, native_days
from leastwise.tables.cells.numbers import SCALES
from leastwise.tables.cells.parsing import (
    BOOLEANS,
    is_text,
    native_numbers,
    parsed_dates,
    parsed_durations,
    parsed_numbers,
)
from leastwise.tables.cells.periods import compact_months, parse_compact_months, parse_seasons
from leastwise.tables.cells.text import (
    MISSING_LEVEL,
    MISSING_NAME,
    Text,
    level_name,
)
from leastwise.tables.ranges import plain_columns
from leastwise.tables.table import Chunk, RawColumn


class Numbers(NamedTuple):
    """A chunk's column of numbers or dates."""

    values: Floats  # of the dtype they came in
    low: float  # ∞ if every value is missing
    high: float  # −∞ likewise
    missing: int
    precision: float  # the relative rounding error that they were stored with


class Levels(NamedTuple):
    """A chunk's column of a category: row i has the level `names[codes[i]]`."""

    names: list[str]  # two spellings may share a name
    codes: Integers


def read_levels(chunk: Chunk, name: str, column_type: ColumnType, na: tuple[str, ...]) -> Levels:
    """A chunk's column as levels, worked out once."""
    key = (Levels, column_type.na_is_level, name)
    if key not in chunk.derived:
        text = Text.of(chunk, name)
        missing = missing_levels(text, na, na_is_level=column_type.na_is_level)
        cells = zip(text.distinct.to_list(), missing, strict=True)
        names = [MISSING_NAME if is_missing else level_name(cell) for cell, is_missing in cells]
        chunk.derived[key] = Levels(names=names, codes=text.codes)
    return chunk.derived[key]


def missing_levels(text: Text, na: tuple[str, ...], *, na_is_level: bool) -> Mask:
    """Which distinct cells name no level."""
    missing = text.is_missing(MISSING_LEVEL, na)
    return missing & ~text.is_na_code(na) if na_is_level else missing


def declared_order(chunk: Chunk, name: str) -> tuple[str, ...]:
    """The levels of an ordered category, in their order. Any other column has none."""
    dtype = chunk.columns[name].dtype
    return tuple(map(level_name, dtype.categories)) if isinstance(dtype, pl.Enum) else ()


def read_numbers(chunk: Chunk, name: str, column_type: ColumnType, na: tuple[str, ...]) -> Numbers:
    """A chunk's column as numbers, worked out once. Dates are days since 1970-01-01."""
    # Every pass asks for every column, and hashing a column's type is slow beside this test.
    last_type, numbers = chunk.derived.get((Numbers, name), (None, None))
    if last_type is not column_type:
        if last_type != column_type:
            numbers = _read_numbers(chunk, name, column_type, na)
        chunk.derived[Numbers, name] = (column_type, numbers)
    return numbers


def _read_numbers(chunk: Chunk, name: str, column_type: ColumnType, na: tuple[str, ...]) -> Numbers:
    column = chunk.columns[name]
    plain = plain_columns(chunk).get(name)
    if plain:
        values = _from_native(plain.values, column_type)
    elif is_text(column):
        values = _from_text(chunk, name, column_type, na)
    else:
        values = _from_native(column, column_type)
    if column_type.kind == "number":
        values = _without_sentinels(values, na)
    return summarised(
        values, chunk, name, plain.extent if plain and values is plain.values else None
    )


def _from_native(column: RawColumn, column_type: ColumnType) -> Floats:
    if isinstance(column, pl.Series) and column.dtype in (pl.Date, pl.Datetime):
        return native_days(column)
    numbers = native_numbers(column)
    if column_type.duration == "days" and column.dtype == pl.Time:  # which counts in hours
        return numbers / 24
    if column_type.period == "yyyymm":
        return compact_months(numbers.astype(float))
    if column_type.kind == "date":
        return compact_dates(numbers.astype(float))
    return numbers


def _from_text(chunk: Chunk, name: str, column_type: ColumnType, na: tuple[str, ...]) -> Floats:
    text = Text.of(chunk, name)
    if column_type.period == "yyyymm":
        distinct_values = parse_compact_months(text.distinct)
    elif column_type.period == "season":
        distinct_values = parse_seasons(text.distinct)
    elif column_type.duration:
        lengths = parsed_durations(chunk, name)[column_type.duration]
        distinct_values = lengths.fill_null(0).to_numpy()  # a bare zero needs no unit
    elif column_type.kind == "date":
        order = column_type.date_order or "dmy"  # any will do where no cell depended on it
        distinct_values = parsed_dates(chunk, name)[order]
    else:
        distinct_values = _distinct_numbers(parsed_numbers(chunk, name), text, column_type)
    distinct_values = np.where(text.is_missing_number(na), np.nan, distinct_values)
    return distinct_values[text.codes]


def _distinct_numbers(parsed: pl.DataFrame, text: Text, column_type: ColumnType) -> Floats:
    numbers = parsed[column_type.decimal]
    if column_type.scaled:
        numbers = numbers * parsed["unit"].replace_strict(SCALES, default=1.0)
    booleans = text.lowered.replace_strict(BOOLEANS, default=None, return_dtype=pl.Float64)
    return numbers.fill_null(booleans).to_numpy()


def _without_sentinels(values: Floats, na: tuple[str, ...]) -> Floats:
    """The values, with NaN for those that the user has named as missing, such as −999."""
    for mark in na:
        with suppress(ValueError):  # the mark is not a number
            values = np.where(values == float(mark), np.nan, values)
    return values


def summarised(values: Floats, chunk: Chunk, name: str, known: Extent | None = None) -> Numbers:
    """The values with their extent, which may be `known`. One too large to square is refused."""
    low, high, missing = known or extent(values)
    if max(-low, high) >= LARGEST:
        raise _too_large_error(values, chunk, name)
    precision = EPSILON
    if values.dtype != np.float64 and missing < len(values):
        present = values[~np.isnan(values)] if missing else values
        precision = float(stored_precision(present[:, None])[0])
    return Numbers(values=values, low=low, high=high, missing=missing, precision=precision)


def _too_large_error(values: Floats, chunk: Chunk, name: str) -> DataError:
    row = int((np.abs(values.astype(float)) >= LARGEST).argmax())
    value = values[row]
    problem = "is infinite" if np.isinf(value) else f"{value:g} is past the limit of {LARGEST:g}"
    return DataError(
        f"{chunk.place(row, name)}: the value {problem}.\n"
        f"Correct the cell, or treat it as missing with --na={value}."
    )
