"""One type for a column whose batches differ: that of all its cells in one frame."""

from collections.abc import Collection, Iterable

import polars as pl

from leastwise.tables.sources.python_cells import as_mixed
from leastwise.tables.table import MIXED


class SeenTypes:
    """The types that each column has had so far. A batch with no value in it has no say."""

    def __init__(self) -> None:
        self._declared: dict[str, pl.DataType] = {}
        self._filled: dict[str, dict[pl.DataType, None]] = {}

    def add(self, frame: pl.DataFrame) -> None:
        for column in frame:
            self._declared.setdefault(column.name, column.dtype)
            if not _is_blank(column):
                self._filled.setdefault(column.name, {})[column.dtype] = None

    def shared(self) -> dict[str, pl.DataType]:
        filled = {name: _shared_type(dtypes) for name, dtypes in self._filled.items()}
        return self._declared | filled


def concatenated(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Frames with the same columns as one, in types that hold all their cells."""
    schema = frames[0].schema
    if any(frame.schema != schema for frame in frames):
        seen = SeenTypes()
        for frame in frames:
            seen.add(frame)
        dtypes = seen.shared()
        frames = [in_types(frame, dtypes) for frame in frames]
    return pl.concat(frames, rechunk=False)


def in_types(columns: Iterable[pl.Series], dtypes: dict[str, pl.DataType]) -> pl.DataFrame:
    return pl.DataFrame({column.name: _as_type(column, dtypes[column.name]) for column in columns})


def _is_blank(column: pl.Series) -> bool:
    """pandas reads a stretch of empty cells as NaN, whatever the column holds elsewhere."""
    if column.null_count() == len(column):
        return True
    may_be_nan = column.dtype.is_float() and not column.head(1).is_not_nan().any()
    return may_be_nan and column.is_nan().all()


def _shared_type(dtypes: Collection[pl.DataType]) -> pl.DataType:
    if len(dtypes) == 1:
        return next(iter(dtypes))
    if all(dtype.is_integer() or dtype == pl.Boolean for dtype in dtypes):
        return _supertype(dtypes)
    if all(dtype.is_numeric() or dtype == pl.Boolean for dtype in dtypes):
        return pl.Float64()
    if all(dtype in (pl.Date, pl.Datetime) for dtype in dtypes):
        zones = {getattr(dtype, "time_zone", None) for dtype in dtypes}
        return _supertype(dtypes) if len(zones) == 1 else pl.Datetime("us", "UTC")
    if all(dtype == pl.Duration for dtype in dtypes):
        return _supertype(dtypes)
    if all(dtype in (pl.Categorical, pl.Enum) for dtype in dtypes):
        return pl.Categorical()
    has_numbers = any(dtype.is_numeric() or dtype == MIXED for dtype in dtypes)
    return MIXED if has_numbers else pl.String()


def _supertype(dtypes: Collection[pl.DataType]) -> pl.DataType:
    empty = [pl.DataFrame(schema={"cells": dtype}) for dtype in dtypes]
    return pl.concat(empty, how="vertical_relaxed").dtypes[0]


def _as_type(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if column.dtype == dtype:
        return column
    if dtype == MIXED:
        return as_mixed(column.fill_nan(None).to_list() if column.dtype.is_float() else column)
    if _is_blank(column):
        return pl.Series(dtype=dtype).extend_constant(None, len(column))
    if dtype == pl.String and column.dtype not in (pl.Categorical, pl.Enum):
        return as_mixed(column).struct.field("printed")
    return column.cast(dtype)
