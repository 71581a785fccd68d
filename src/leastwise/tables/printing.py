"""Typed values as text, for levels, messages and output that has no types."""

import json
from datetime import timedelta

import polars as pl

_SECONDS_PER_MINUTE = 60
_SECONDS_PER_HOUR = 3600


def as_clock(duration: timedelta) -> str:
    """A duration as a spreadsheet shows it: 27:05:00, with any fraction of a second."""
    sign = "-" if duration < timedelta(0) else ""
    length = abs(duration)
    hours, rest = divmod(length // timedelta(seconds=1), _SECONDS_PER_HOUR)
    minutes, seconds = divmod(rest, _SECONDS_PER_MINUTE)
    fraction = f".{length.microseconds:06}".rstrip(".0")
    return f"{sign}{hours}:{minutes:02}:{seconds:02}{fraction}"


def needs_printing(column: pl.Series) -> bool:
    """Whether polars has no text of its own for the column's type."""
    return column.dtype.is_nested() or column.dtype in (pl.Duration, pl.Binary, pl.Object)


def as_text(column: pl.Series) -> pl.Series:
    """A column of any type as text. Nulls stay null."""
    if not needs_printing(column):
        return column.cast(pl.String)
    texts = [None if cell is None else _printed(cell) for cell in column.to_list()]
    return pl.Series(column.name, texts, dtype=pl.String)


def _printed(cell: object) -> str:
    if isinstance(cell, timedelta):
        return as_clock(cell)
    if isinstance(cell, bytes):
        return cell.hex()
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=_printed)
    return str(cell)
