"""The columns of a result that say which group, and which chosen values, each row is for."""

from collections.abc import Sequence

import polars as pl

from leastwise.postfit.effects.groups import Group, Label
from leastwise.tables.cells.text import MISSING_NAME

LARGEST_WHOLE = 2**53  # past this, every float is a whole number


def key_columns(names: Sequence[str], keys: Sequence[Group]) -> list[pl.Series]:
    """A column for each name, from a key for each row."""
    columns = zip(names, zip(*keys, strict=True), strict=True)
    return [_column(labels).alias(name) for name, labels in columns]


def key_texts(names: Sequence[str], keys: Sequence[Group]) -> list[list[str]]:
    """Each key's values, as text."""
    texts = [column.cast(pl.String).fill_null(MISSING_NAME) for column in key_columns(names, keys)]
    return [[column[row] for column in texts] for row in range(len(keys))]


def _column(labels: Sequence[Label]) -> pl.Series:
    """Whole numbers become integers, and midnights dates, if all the column's values are such."""
    column = pl.Series([label.value for label in labels])
    if column.dtype == pl.Float64:
        is_whole = (column == column.floor()) & (column.abs() < LARGEST_WHOLE)
        return column.cast(pl.Int64) if is_whole.all() else column
    if column.dtype == pl.Datetime and (column == column.dt.truncate("1d")).all():
        return column.cast(pl.Date)
    return column
