"""Where a table lies in a grid of text, and which of the rows below its header hold data."""

import statistics
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.core.arrays import Integers
from leastwise.errors import DataError
from leastwise.support.wording import counted, quoted
from leastwise.tables.names import tidy_names
from leastwise.tables.sources.header import Head
from leastwise.tables.sources.rows import Row, count_filled

# The layout is found from this many rows: enough for the lower half to be data.
SAMPLE_ROWS = 200


class Layout(NamedTuple):
    header: Row  # as written; empty if there is none
    names: list[str]
    start: int  # how many rows come before the data
    assumptions: list[str]
    units: dict[str, str]  # by column, if a row below the header gives them


class DataRows(NamedTuple):
    frame: pl.DataFrame  # of text
    row_numbers: Integers


def find_layout(
    rows: Sequence[Row], label: str, expected: Collection[str], skip_rows: int | None
) -> Layout:
    """The layout of a grid, from its first rows.

    `expected` holds column names that the user has given: the row that has them is the header.
    """
    head = Head(_filled_rows(rows, label, skip_rows or 0))
    top = head.find_top(expected, is_first_row=skip_rows is not None)
    above = [at for at in head.rows if at < top.position]
    below = [at for at in head.rows if at > top.position]
    assumptions = []
    if above:
        assumptions.append(f"{counted(len(above), 'row')} above the table skipped")

    header: Row = []
    units: Row = []
    start = top.position
    if top.is_header:
        header = head.rows[top.position]
        start += 1
        if len(below) > 1 and head.looks_like_units(below[0]):
            units_position = below.pop(0)
            units = head.rows[units_position]
            start = units_position + 1
            assumptions.append(f"row {start} holds units and was left out")

    body = {at: head.rows[at] for at in below}
    width = statistics.mode(map(len, body.values())) if body else len(head.rows[top.position])
    if _has_row_names(header, body, width, label):
        assumptions.append("the header is one cell short, so the first column holds row names")
        header = ["", *header]
    if not top.is_header:
        assumptions.append("no header, so the columns are column_1, column_2 and so on")

    tidy = tidy_names(_padded(header, width))
    return Layout(
        header=header,
        names=tidy.names,
        start=start,
        assumptions=assumptions + tidy.assumptions,
        units=dict(zip(tidy.names, units, strict=False)),
    )


def _filled_rows(rows: Sequence[Row], label: str, skipped: int) -> dict[int, list[str]]:
    """The rows that are not empty, trimmed, by their positions."""
    filled = {
        at: [cell.strip() for cell in row]
        for at, row in enumerate(rows)
        if at >= skipped and count_filled(row)
    }
    if not filled:
        raise DataError(f"{label} has no rows.")
    return filled


def _has_row_names(header: Row, body: dict[int, list[str]], width: int, label: str) -> bool:
    """Whether each row starts with a name that has no heading, as R writes them."""
    if len(header) != width - 1:
        return False
    if not all(row[-1] for row in body.values()):  # the extra cell is just a trailing separator
        return False
    # If there are only digits, the extra cell may as well come from an unquoted 15,5.
    if all(cell.isdecimal() for row in body.values() for cell in row):
        raise DataError(
            f"{label}, row {min(body) + 1}: {width} cells, under a header of {len(header)}. "
            "If a comma there is a decimal mark, put quotes around such numbers. "
            "If the first cell names the row, give it a header too."
        )
    return True


def data_rows(
    numbered_rows: Iterable[tuple[int, Row]],
    layout: Layout,
    label: str,
    *,
    keep_empty: bool,
    assume: Callable[[str], None],
) -> DataRows:
    """The rows that hold data, without blank lines, comments and repeats of the header."""
    width = len(layout.names)
    kept = []
    row_numbers = []
    for number, row in numbered_rows:
        filled = count_filled(row)
        if not filled:
            # ",,," is a row of missing values. A blank line is one only in a single column.
            is_row = len(row) > 1 or width == 1
            if not (keep_empty and is_row):
                continue
        elif _is_comment(row, filled, width):
            assume("comment lines skipped")
            continue
        elif _repeats(layout.header, row):
            assume("repeats of the header skipped")
            continue
        if count_filled(row[width:]):
            raise DataError(
                f"{label}, row {number}: {len(row)} cells, but the table has {width} columns; "
                f"the last is {quoted(row[-1])}. "
                "Put quotes around a cell that holds the separator, or set --separator."
            )
        kept.append(_padded(row[:width], width))
        row_numbers.append(number)
    return DataRows(
        frame=text_frame(kept, layout.names), row_numbers=np.array(row_numbers, np.int64)
    )


def text_frame(rows: Sequence[Row], names: list[str]) -> pl.DataFrame:
    return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")


def _is_comment(row: Row, filled: int, width: int) -> bool:
    """A row of data may start with "#" too, as in #12, but then it has the table's shape."""
    if width <= 1 or not row[0].lstrip().startswith("#"):
        return False
    return filled == 1 or len(row) != width


def _repeats(header: Row, row: Row) -> bool:
    if not header or row[-1].strip() != header[-1]:  # one cell rules out nearly every row
        return False
    return [cell.strip() for cell in row] == header


def _padded(row: Row, width: int) -> list[str]:
    blanks = [""] * (width - len(row))
    return [*row, *blanks]
