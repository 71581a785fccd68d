"""Zoned times as their own clock shows them. As numbers they are instants, counted in UTC."""

import polars as pl

from leastwise.core.arrays import Floats
from leastwise.tables.cells.dates import SECONDS_PER_DAY, native_days, parse_utc_offsets
from leastwise.tables.cells.parsing import is_text
from leastwise.tables.cells.text import Text
from leastwise.tables.table import Chunk


def on_own_clock(instants: Floats, chunk: Chunk, name: str) -> Floats:
    """Days since 1970-01-01 in each cell's own zone. `instants` are the column's values."""
    column = chunk.columns[name]
    if is_text(column):
        text = Text.of(chunk, name)
        return instants + parse_utc_offsets(text.lowered)[text.codes] / SECONDS_PER_DAY
    if name in chunk.utc_offsets:
        return instants + chunk.utc_offsets[name] / SECONDS_PER_DAY
    if isinstance(column, pl.Series) and getattr(column.dtype, "time_zone", None):
        return native_days(column.dt.replace_time_zone(None))
    return instants
