"""A column once it has been read: numbers with NaN for missing, or levels."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from leastwise.core.arrays import EPSILON, Floats, Integers
from leastwise.core.blocks import stored_precision
from leastwise.core.passes import LARGEST
from leastwise.errors import DataError
from leastwise.tables.cells.column_types import Reading
from leastwise.tables.cells.dates import compact_dates, native_days
from leastwise.tables.cells.evidence import BOOLEANS, is_text, native_numbers, parsed_dates, parsed_numbers
from leastwise.tables.cells.numbers import SCALES
from leastwise.tables.cells.text import MISSING_LEVEL, MISSING_NAME, MISSING_NUMBER, Text, level_name
from leastwise.tables.table import Part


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


def read_levels(part: Part, name: str, na: tuple[str, ...]) -> Levels:
    if (Levels, name) not in part.derived:
        text = Text.of(part, name)
        cells = zip(text.distinct.to_list(), text.is_missing(MISSING_LEVEL, na), strict=True)
        names = [MISSING_NAME if is_missing else level_name(cell) for cell, is_missing in cells]
        part.derived[Levels, name] = Levels(names, text.codes)
    return part.derived[Levels, name]


def read_numbers(part: Part, name: str, reading: Reading, na: tuple[str, ...]) -> Numbers:
    if (reading, name) not in part.derived:
        read = _from_text if is_text(part.columns[name]) else _from_native
        values = read(part, name, reading, na)
        for mark in na if reading.kind == "number" else ():
            with suppress(ValueError):
                values = np.where(values == float(mark), np.nan, values)
        part.derived[reading, name] = _summarised(values, part, name)
    return part.derived[reading, name]


def _from_native(part: Part, name: str, reading: Reading, na: tuple[str, ...]) -> Floats:
    column = part.columns[name]
    if isinstance(column, pl.Series) and column.dtype in (pl.Date, pl.Datetime):
        return native_days(column)
    numbers = native_numbers(part, name)
    return compact_dates(numbers.astype(float)) if reading.kind == "date" else numbers


def _from_text(part: Part, name: str, reading: Reading, na: tuple[str, ...]) -> Floats:
    text = Text.of(part, name)
    if reading.kind == "date":
        values = parsed_dates(part, name)[reading.date_order or "dmy"]
    else:
        parsed = parsed_numbers(part, name)
        numbers = parsed[reading.decimal]
        if reading.scaled:
            numbers *= parsed["unit"].replace_strict(SCALES, default=1.0)
        values = numbers.fill_null(
            text.lowered.replace_strict(BOOLEANS, default=None, return_dtype=pl.Float64)
        ).to_numpy()
    return np.where(text.is_missing(MISSING_NUMBER, na), np.nan, values)[text.codes]


def _summarised(values: Floats, part: Part, name: str) -> Numbers:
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
        problem = "is infinite" if np.isinf(values[row]) else f"{values[row]:g} is past the limit of {LARGEST:g}"
        raise DataError(
            f"{part.place(row, name)}: the value {problem}.\nCorrect the cell, or "
            f"treat it as missing with --na={values[row]}."
        )
    precision = EPSILON if values.dtype == np.float64 else float(stored_precision(present[:, None])[0])
    return Numbers(values, low, high, len(values) - len(present), precision)
