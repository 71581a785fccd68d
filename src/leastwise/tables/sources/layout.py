"""Where a table lies in a grid of text: its header, and the first row of its data."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import NamedTuple

import polars as pl

from leastwise.errors import DataError
from leastwise.tables.names import loose, tidy_names
from leastwise.tables.sources import reasons
from leastwise.tables.sources.header import Head
from leastwise.tables.sources.rows import Row, count_filled, is_word, trimmed, usual_width
from leastwise.tables.sources.usual_row import UsualRow

# The layout is found from this many rows: enough for the lower half to be data.
SAMPLE_ROWS = 200
# Below a header, at most this many rows hold units or further headings.
MOST_FURTHER_HEADINGS = 3


class Layout(NamedTuple):
    header: Row  # as written; empty if there is none
    position: int  # how many rows come before the header
    names: list[str]
    start: int  # how many rows come before the data
    assumptions: list[str]
    units: dict[str, str]  # by column, if a row below the header gives them
    usual: UsualRow
    top_rows: frozenset[tuple[str, ...]]  # the titles and headings, which joined files repeat
    set_aside: Counter[str]  # the rows before the data, but for the header, by reason


def find_layout(
    rows: Sequence[Row], label: str, expected: Collection[str], skip_rows: int | None
) -> Layout:
    """The layout of a grid, from its first rows.

    `expected` holds column names that the user has given: the row that has them is the header.
    """
    filled = _filled_rows(rows, label, skip_rows or 0)
    head = Head(filled)
    top = head.find_top(expected, is_first_row=skip_rows is not None)
    header = top.header
    below = [at for at in head.rows if at >= top.position + bool(header)]
    further = _further_headings(head, below) if header else []
    start = max([top.position, *further]) + bool(header)

    body = {at: head.rows[at] for at in below if at >= start}
    width = _width(header, list(body.values()))
    assumptions = []
    if _has_row_names(header, body, width, label):
        assumptions.append("the header is one cell short, so the first column holds row names")
        header = ["", *header]
    if not header:
        assumptions.append("no header, so the columns are column_1, column_2 and so on")
    headings = [head.rows[at] for at in further]
    tidy = tidy_names(_padded(_with_index_name(header, headings, expected), width))

    has_units = len(headings) == 1 and len(headings[0]) >= len(top.header)
    above = [at for at in filled if at < top.position]
    skipped = min(skip_rows or 0, start)
    set_aside = Counter({reasons.ABOVE: skipped + len(above)})
    set_aside[reasons.UNITS if has_units else reasons.HEADINGS] = len(further)
    set_aside[reasons.COMMENT] = len(filled.keys() & range(top.position + 1, start)) - len(further)
    set_aside[reasons.EMPTY] = start - bool(header) - set_aside.total()

    usual = UsualRow.of(list(body.values()), len(tidy.names))
    titles = [filled[at] for at in filled if at < start and not usual.fits(filled[at])]
    return Layout(
        header=top.header,
        position=top.position,
        names=tidy.names,
        start=start,
        assumptions=assumptions + tidy.assumptions,
        units=dict(zip(tidy.names, headings[0], strict=False)) if has_units else {},
        usual=usual,
        top_rows=frozenset(map(trimmed, [top.header, *titles])),
        set_aside=+set_aside,
    )


def _further_headings(head: Head, below: list[int]) -> list[int]:
    """The positions of the rows of units, or of more headings, that follow the header."""
    candidates = below[:-1][:MOST_FURTHER_HEADINGS]  # the last row is data, whatever it holds
    return list(takewhile(head.looks_like_units, candidates))


def _with_index_name(header: Row, headings: Sequence[Row], expected: Collection[str]) -> Row:
    """Below stacked headings, pandas writes the first column's name in a row of its own."""
    if len(headings) < 2 or len(trimmed(headings[-1])) != 1:
        return header
    if loose(header[0]) in map(loose, expected):
        return header
    return [headings[-1][0], *header[1:]]


def _width(header: Row, body: Sequence[Row]) -> int:
    """How many cells the rows have, without any remarks that follow them."""
    lengths = [len(row) for row in body if not row[0].startswith("#")] or list(map(len, body))
    if not lengths:
        return len(header)
    width = usual_width(lengths)
    extra = [row[len(header)] for row in body if len(row) > len(header)]
    has_remarks = len(header) in lengths and all(map(is_word, extra))
    return min(width, len(header)) if has_remarks else width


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
    if not header or len(header) != width - 1:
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


def text_frame(rows: Sequence[Row], names: list[str]) -> pl.DataFrame:
    return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")


def _padded(row: Row, width: int) -> list[str]:
    blanks = [""] * (width - len(row))
    return [*row, *blanks]
