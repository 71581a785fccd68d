"""The evidence of one column of a chunk, whether its cells are typed or are text."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats
from leastwise.tables.cells.dates import compact_dates
from leastwise.tables.cells.evidence import DATE_STYLES, NUMBER_STYLES, Affix, Evidence
from leastwise.tables.cells.parsing import is_text, native_numbers
from leastwise.tables.cells.periods import (
    FIRST_COMPACT_MONTH,
    LAST_COMPACT_MONTH,
    Months,
    compact_months,
)
from leastwise.tables.cells.text_survey import TextSurvey
from leastwise.tables.table import Cell, Chunk, RawColumn

GLANCED_CELLS = 8

_BARE = Affix(currency="", unit="")


def gather(chunk: Chunk, name: str, na: tuple[str, ...], *, has_unit: bool = False) -> Evidence:
    """The evidence of one column of one chunk. `na` holds the user's own marks for missing.

    `has_unit` says that the whole column shows a unit. Then cells like 31psi are no codes, and
    numbers that lack it are worth pointing at.
    """
    column = chunk.columns[name]
    if is_text(column):
        return TextSurvey(chunk, name, na, has_unit=has_unit).evidence()
    if isinstance(column, np.ndarray):
        evidence = _of_numbers(column, rows=chunk.count, filled=chunk.count)
    else:
        evidence = _of_typed_series(column, rows=chunk.count)
    if has_unit and evidence.fits["number"]:
        evidence = _with_bare_numbers(evidence, chunk, name)
    if evidence.fits["yyyymm"]:
        days = compact_months(np.unique(native_numbers(column)).astype(float))
        return replace(evidence, months=Months.of(days, name))
    return evidence


def _with_bare_numbers(evidence: Evidence, chunk: Chunk, name: str) -> Evidence:
    """The evidence of typed numbers, with those other than zero counted and the first in hand."""
    numbers = native_numbers(chunk.columns[name])
    rows = np.flatnonzero(np.abs(numbers) > 0)
    if not len(rows):
        return replace(evidence, affixes=Counter())
    first = Cell(place=chunk.place(int(rows[0]), name), text=str(numbers[rows[0]]))
    return replace(evidence, affixes=Counter({_BARE: len(rows)}), affix_cells={_BARE: first})


def _of_typed_series(column: pl.Series, rows: int) -> Evidence:
    dtype = column.dtype
    filled = rows - column.null_count()
    if dtype.is_numeric():
        return _of_numbers(column, rows=rows, filled=filled)
    if not (dtype.is_temporal() or dtype in (pl.Boolean, pl.Null)):
        return Evidence(unusable=str(dtype.base_type()))
    if dtype == pl.Boolean:
        return Evidence(rows=rows, filled=filled, fits=_all_fitting(["boolean"], filled))
    if dtype in (pl.Date, pl.Datetime):
        return Evidence(rows=rows, filled=filled, fits=_all_fitting(DATE_STYLES, filled))
    evidence = _of_numbers(column, rows=rows, filled=filled)
    if dtype in (pl.Duration, pl.Time):
        evidence.fits["duration" if dtype == pl.Duration else "time of day"] = filled
    return evidence


def _of_numbers(column: RawColumn, rows: int, filled: int) -> Evidence:
    styles: tuple[str, ...] = NUMBER_STYLES
    if rows:
        styles += _compact_date_styles(column)
    return Evidence(
        rows=rows,
        filled=filled,
        fits=_all_fitting(styles, filled),
        affixes=Counter({_BARE: filled}),
    )


def _all_fitting(styles: Iterable[str], filled: int) -> Counter[str]:
    return Counter(dict.fromkeys(styles, filled))


def _compact_date_styles(column: RawColumn) -> tuple[str, ...]:
    """The styles that fit if every number reads as a date like 20240131, or a month like 202401.

    Few columns do, so the first cell and then the first few are tried before the whole.
    """
    first = column[0]
    if isinstance(first, int | float | np.number) and abs(float(first)) < FIRST_COMPACT_MONTH:
        return ()
    head = _finite(column[:GLANCED_CELLS])
    if len(head) and not _date_styles(head):
        return ()
    return _date_styles(_finite(column))


def _finite(column: RawColumn) -> Floats:
    numbers = native_numbers(column).astype(float)
    return numbers[np.isfinite(numbers)]


def _date_styles(numbers: Floats) -> tuple[str, ...]:
    if not len(numbers):
        return ()
    is_short = numbers[0] <= LAST_COMPACT_MONTH
    as_days = compact_months if is_short else compact_dates
    if np.isnan(as_days(numbers)).any():
        return ()
    return ("yyyymm",) if is_short else DATE_STYLES
