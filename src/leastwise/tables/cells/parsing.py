"""A chunk's column as numbers or dates, before it is known which reading is the right one."""

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats
from leastwise.options import DateOrder
from leastwise.tables.cells.dates import MICROSECONDS_PER_DAY, parse_dates
from leastwise.tables.cells.durations import parse_durations
from leastwise.tables.cells.numbers import DECIMAL_MARKS, parse_numbers
from leastwise.tables.cells.text import Text
from leastwise.tables.table import TEXT_TYPES, Chunk, RawColumn, is_mixed

BOOLEANS = {"true": 1.0, "false": 0.0}
_NANOSECONDS_PER_HOUR = 3600e9


def is_text(column: RawColumn) -> bool:
    if not isinstance(column, pl.Series):
        return False
    return isinstance(column.dtype, TEXT_TYPES) or is_mixed(column)


def is_plain(column: RawColumn) -> bool:
    """Whether it is typed as numbers."""
    return isinstance(column, np.ndarray) or column.dtype.is_numeric()


def native_numbers(column: RawColumn) -> Floats:
    """A column that is not text, as an array with NaN for null.

    Durations become days, and times of day become hours. Plain numbers are not copied.
    """
    if isinstance(column, np.ndarray):
        return column
    dtype = column.dtype
    if dtype.is_float():
        return column.to_numpy()
    if dtype == pl.Duration:
        return column.dt.total_microseconds().to_numpy() / float(MICROSECONDS_PER_DAY)
    if dtype == pl.Time:
        return column.to_physical().to_numpy() / _NANOSECONDS_PER_HOUR
    if dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128):  # which NumPy lacks
        return column.to_numpy()
    return column.cast(pl.Float64).to_numpy()


def parsed_numbers(chunk: Chunk, name: str) -> pl.DataFrame:
    """`parse_numbers` of a text column's distinct cells, worked out once."""
    key = ("numbers", name)
    if key not in chunk.derived:
        text = Text.of(chunk, name)
        parsed = parse_numbers(text.distinct)
        chunk.derived[key] = _with_typed_numbers(parsed, text, chunk.typed_numbers(name))
    return chunk.derived[key]


def _with_typed_numbers(parsed: pl.DataFrame, text: Text, typed: pl.Series | None) -> pl.DataFrame:
    """A cell that came as a number has that value, whichever the decimal mark."""
    if typed is None:
        return parsed
    _, first_rows = np.unique(text.codes, return_index=True)
    values = typed.gather(first_rows)
    return parsed.with_columns(values.fill_null(parsed[mark]).alias(mark) for mark in DECIMAL_MARKS)


def parsed_durations(chunk: Chunk, name: str) -> pl.DataFrame:
    """`parse_durations` of a text column's distinct cells, worked out once."""
    key = ("durations", name)
    if key not in chunk.derived:
        chunk.derived[key] = parse_durations(Text.of(chunk, name).distinct)
    return chunk.derived[key]


def parsed_dates(chunk: Chunk, name: str) -> dict[DateOrder, Floats]:
    """`parse_dates` of a text column's distinct cells, worked out once."""
    key = ("dates", name)
    if key not in chunk.derived:
        chunk.derived[key] = parse_dates(Text.of(chunk, name).lowered)
    return chunk.derived[key]
