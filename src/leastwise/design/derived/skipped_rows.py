"""The rows that are no period when lags follow the order of the rows.

A file's empty rows are left out as it is read for a fit. A frame keeps them, and so does a table to
predict for. They are found here, so that every table has the lags that it would have without them.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.core.arrays import Integers, Mask
from leastwise.support.wording import counted
from leastwise.tables.cells.column_types import ColumnType
from leastwise.tables.cells.text import MISSING_NAME
from leastwise.tables.cells.values import read_levels
from leastwise.tables.scan import Scan
from leastwise.tables.table import Chunk

ROWS_PER_FILE = 1 << 40  # more than any has, so that a file and a row's number make one key


class SkippedRows(NamedTuple):
    """For each row of a table."""

    is_skipped: Mask
    follows_skipped: Mask  # whether the row above is skipped, or was left out as the file was read


def find_skipped_rows(scan: Scan) -> SkippedRows:
    """The table's note counts them. Empty rows at the end are periods still, to be forecast."""
    keys = np.concatenate(list(scan.map(_row_keys)))
    is_skipped = _is_empty(scan, keys)
    filled = np.flatnonzero(~is_skipped)
    is_skipped[filled.max(initial=0) :] = False
    between = np.diff(keys[filled]) - 1
    between[np.diff(keys[filled] // ROWS_PER_FILE) > 0] = 0
    follows_skipped = np.zeros(len(keys), bool)
    follows_skipped[filled[1:]] = between > 0
    if between.any():
        scan.table.assume(
            f"lags pass over {counted(int(between.sum()), 'row')} with no data "
            "(if periods are missing there, fit with --time)"
        )
    return SkippedRows(is_skipped=is_skipped, follows_skipped=follows_skipped)


def _is_empty(scan: Scan, keys: Integers) -> Mask:
    """In a table of one column, a missing value is a period, and only a blank line is empty."""
    table = scan.table
    if len(table.names) == 1:
        request = scan.request._replace(empty_rows=False)
        return ~np.isin(keys, np.concatenate(list(table.map(request, _row_keys, scan.options))))
    has_no_value = _HasNoValue(scan.options.na)
    is_empty = np.concatenate(list(scan.map(has_no_value)))
    if not is_empty.any():  # so the other columns need not be read
        return is_empty
    every_column = scan.request._replace(columns=tuple(table.names))
    return np.concatenate(list(table.map(every_column, has_no_value, scan.options)))


def _row_keys(chunk: Chunk) -> Integers:
    return chunk.row_numbers().astype(np.int64) + chunk.file * ROWS_PER_FILE


@dataclass(frozen=True, slots=True)
class _HasNoValue:
    """Gives the rows of a chunk in which every cell is missing."""

    na: tuple[str, ...]

    def __call__(self, chunk: Chunk) -> Mask:
        rows = np.arange(chunk.count)
        for name in chunk.columns:
            if len(rows):
                rows = rows[self._is_missing(chunk, name, rows)]
        has_no_value = np.zeros(chunk.count, bool)
        has_no_value[rows] = True
        return has_no_value

    def _is_missing(self, chunk: Chunk, name: str, rows: Integers) -> Mask:
        cells = chunk.series(name)[rows]
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
        if cells.dtype != pl.String:
            return cells.is_null().to_numpy()
        texts = replace(chunk, columns={name: cells}, count=len(rows), derived={})
        levels = read_levels(texts, name, ColumnType("category"), self.na)
        return np.array([level == MISSING_NAME for level in levels.names])[levels.codes]
