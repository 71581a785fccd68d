"""A column once it has been read: numbers with NaN for missing, or levels."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from leastwise.core.arrays import EPSILON, Floats, Integers
from leastwise.core.blocks import stored_precision
from leastwise.core.passes import LARGEST
from leastwise.errors import DataError
from leastwise.tables.cells.column_types import ColumnType
from leastwise.tables.cells.dates import compact_dates, native_days
from leastwise.tables.cells.evidence import (
    BOOLEANS,
    is_text,
    native_numbers,
    parsed_dates,
    parsed_numbers,
)
from leastwise.tables.cells.numbers import SCALES
from leastwise.tables.cells.text import (
    MISSING_LEVEL,
    MISSING_NAME,
    MISSING_NUMBER,
    Text,
    level_name,
)
from leastwise.tables.table import Chunk


@dataclass(frozen=True, slots=True)
class Numbers:
    values: Floats  # of the dtype they came in
    low: float
    high: float
    missing: int
    precision: float


@dataclass(frozen=True, slots=True)
class Levels:
    names: list[str]  # two spellings may share a name
    codes: Integers


def read_levels(chunk: Chunk, name: str, na: tuple[str, ...]) -> Levels:
    if (Levels, name) not in chunk.derived:
        text = Text.of(chunk, name)
        cells = zip(text.distinct.to_list(), text.is_missing(MISSING_LEVEL, na), strict=True)
        names = [MISSING_NAME if is_missing else level_name(cell) for cell, is_missing in cells]
        chunk.derived[Levels, name] = Levels(names, text.codes)
    return chunk.derived[Levels, name]


def read_numbers(chunk: Chunk, name: str, column_type: ColumnType, na: tuple[str, ...]) -> Numbers:
    if (column_type, name) not in chunk.derived:
        read = _from_text if is_text(chunk.columns[name]) else _from_native
        values = read(chunk, name, column_type, na)
        for mark in na if column_type.kind == "number" else ():
            with suppress(ValueError):
                values = np.where(values == float(mark), np.nan, values)
        chunk.derived[column_type, name] = _summarised(values, chunk, name)
    return chunk.derived[column_type, name]


def _from_native(chunk: Chunk, name: str, column_type: ColumnType, na: tuple[str, ...]) -> Floats:
    column = chunk.columns[name]
    if isinstance(column, pl.Series) and column.dtype in (pl.Date, pl.Datetime):
        return native_days(column)
    numbers = native_numbers(chunk, name)
    return compact_dates(numbers.astype(float)) if column_type.kind == "date" else numbers


def _from_text(chunk: Chunk, name: str, column_type: ColumnType, na: tuple[str, ...]) -> Floats:
    text = Text.of(chunk, name)
    if column_type.kind == "date":
        values = parsed_dates(chunk, name)[column_type.date_order or "dmy"]
    else:
        parsed = parsed_numbers(chunk, name)
        numbers = parsed[column_type.decimal]
        if column_type.scaled:
            numbers *= parsed["unit"].replace_strict(SCALES, default=1.0)
        values = numbers.fill_null(
            text.lowered.replace_strict(BOOLEANS, default=None, return_dtype=pl.Float64)
        ).to_numpy()
    return np.where(text.is_missing(MISSING_NUMBER, na), np.nan, values)[text.codes]


def _summarised(values: Floats, chunk: Chunk, name: str) -> Numbers:
    present = values
    low = float(values.min()) if len(values) else np.inf
    if np.isnan(low):
        present = values[~np.isnan(values)]
        low = float(present.min(initial=np.inf))
    if not len(present):
        return Numbers(values, np.inf, -np.inf, len(values), EPSILON)
    high = float(present.max())
    if max(-low, high) >= LARGEST:
        row = int((np.abs(values.astype(float)) >= LARGEST).argmax())
        problem = (
            "is infinite"
            if np.isinf(values[row])
            else f"{values[row]:g} is past the limit of {LARGEST:g}"
        )
        raise DataError(
            f"{chunk.place(row, name)}: the value {problem}.\nCorrect the cell, or "
            f"treat it as missing with --na={values[row]}."
        )
    precision = (
        EPSILON if values.dtype == np.float64 else float(stored_precision(present[:, None])[0])
    )
    return Numbers(values, low, high, len(values) - len(present), precision)
