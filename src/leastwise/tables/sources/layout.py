"""Where the table lies in a grid of text: titles, the header, a row of units, and rows that hold no data."""

import re
import statistics
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from leastwise.errors import DataError
from leastwise.support.wording import counted, quoted
from leastwise.tables.cells.numbers import either_way
from leastwise.tables.cells.text import MISSING_NUMBER
from leastwise.tables.names import loose, tidy_names
from leastwise.tables.table import Chunk

Row = Sequence[str]

SAMPLE_ROWS = 200
_NUMBER_OR_DATE = re.compile(
    r"[^\w\[]{0,3}\d[\d.,'/:\s-]*([eE][-+]?\d+|T[\d:.Z+-]+)?([^\w(\[]*|\s+\S{1,6})"
)
_TOTAL = re.compile(
    r"\W*(grand |sub)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt|合計|合计)\b.{0,20}", re.I
)
_STATISTIC = re.compile(
    r"(mean|average|avg|median|min|max|minimum|maximum|count|sd|std\.? ?(dev)?)\W*", re.I
)
_REMARK = re.compile(r"(sources?|notes?)\s*:|\(\d+ rows?\)|```", re.I)


@dataclass(frozen=True, slots=True)
class Layout:
    header: Row  # as written; empty if there is none
    names: list[str]
    start: int  # how many rows come before the data
    assumptions: list[str]
    units: dict[str, str]  # from a row of them


def find_layout(
    rows: Sequence[Row], label: str, expected: Collection[str], skip_rows: int | None
) -> Layout:
    """`expected` holds column names that the user has given: the row that has them is the header."""
    filled = {
        at: [cell.strip() for cell in row]
        for at, row in enumerate(rows)
        if at >= (skip_rows or 0) and _count(row)
    }
    if not filled:
        raise DataError(f"{label} has no rows.")
    body = list(filled.values())[len(filled) // 2 :]
    numeric = _numeric_columns(body)
    usual = statistics.median(map(_count, body))
    full = [at for at, row in filled.items() if _count(row) >= min(usual, max(2, 0.6 * usual))]

    filled |= {
        at: _uncommented(row, body)
        for at, row in list(filled.items())[:40]
        if row[0].startswith("#")
    }
    wanted = {loose(name) for name in expected}
    matches = {at: len(wanted & set(map(loose, filled[at]))) for at in list(filled)[:40]}
    named = [
        at for at, found in matches.items() if found and (at in full or _count(filled[at]) > 1)
    ]
    if skip_rows is not None:
        top = min(filled)
    elif named:
        # A title or a line of a preamble may mention the names too, but the header is the last such row.
        data = [at for at in full if not _is_header(filled[at], numeric)]
        early = [at for at in named if len(data) < 3 or at <= data[2]] or named[:1]
        top = max(
            early, key=lambda at: (matches[at], at in full, _is_header(filled[at], numeric), at)
        )
        top = next(at for at in named if filled[at] == filled[top])
    else:
        top = _first_table_row(filled, full, numeric)
    has_header = top in named or len(filled) == 1 or _is_header(filled[top], numeric)

    below = [at for at in filled if at > top]
    titles = sum(at < top for at in filled)
    assumptions = [f"{counted(titles, 'row')} above the table skipped"] if titles else []
    header, start = (filled[top], top + 1) if has_header else ([], top)
    units: Row = []
    if has_header and len(below) > 1 and _is_units(filled[below[0]], numeric):
        start, units = below[0] + 1, filled[below.pop(0)]
        assumptions.append(f"row {start} holds units and was left out")
    width = statistics.mode(len(filled[at]) for at in below) if below else len(filled[top])
    if len(header) == width - 1 and all(filled[at][-1] for at in below):
        if all(cell.isdecimal() for at in below for cell in filled[at]):
            raise DataError(
                f"{label}, row {below[0] + 1}: {width} cells, under a header of {len(header)}. If a comma there is a "
                "decimal mark, put quotes around such numbers. If the first cell names the row, give it a header too."
            )
        assumptions.append("the header is one cell short, so the first column holds row names")
        header = ["", *header]
    if not has_header:
        assumptions.append("no header, so the columns are column_1, column_2 and so on")
    names, renamed = tidy_names([*header, *[""] * (width - len(header))])
    return Layout(
        header, names, start, assumptions + renamed, dict(zip(names, units, strict=False))
    )


def _uncommented(row: list[str], body: Sequence[Row]) -> list[str]:
    """NumPy writes its header as a comment. A "#" that heads a column of its own stays."""
    if row[0].startswith("# ") and not row[0].startswith("# of "):
        return [row[0][2:].strip(), *row[1:]]
    return row[1:] if row[0] == "#" and len(row) > max(map(len, body)) else row


def _count(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_number(cell: str) -> bool:
    return len(cell) < 64 and bool(_NUMBER_OR_DATE.fullmatch(cell))


def _is_word(cell: str) -> bool:
    return cell.casefold() not in MISSING_NUMBER and not _is_number(cell)


def _numeric_columns(body: Sequence[Row]) -> list[int]:
    def is_numeric(at: int) -> bool:
        cells = [row[at] for row in body[:30] if at < len(row)]
        return sum(map(_is_number, cells)) > sum(map(_is_word, cells))

    return [at for at in range(max(map(len, body))) if is_numeric(at)]


def _first_table_row(filled: dict[int, list[str]], full: list[int], numeric: list[int]) -> int:
    """The first full row, unless it is a line of a preamble that a header follows."""
    top = full[0]
    for at in full[1:12] if numeric else ():
        row = filled[at]
        if _is_header(row, numeric) and (at - 1 not in filled or not _is_units(row, numeric)):
            if _count(row) < _count(filled[top]) or row == filled[top]:
                break
            top = at
    return top


def _is_header(row: Row, numeric: list[int]) -> bool:
    cells = [row[at] for at in numeric if at < len(row) and row[at]]
    if 2 * sum(map(_is_word, cells)) >= len(cells):
        return True
    whole = [int(cell) for cell in cells if cell.isdecimal() and len(cell) <= 4]
    are_years = all(1800 <= year <= 2200 for year in whole) and all(
        a < b for a, b in pairwise(whole)
    )
    return len(whole) >= max(3, len(cells) - 2) and (are_years or whole == list(range(len(cells))))


def _is_units(row: Row, numeric: list[int]) -> bool:
    under_numbers = [row[at] for at in numeric if at < len(row)]
    words = [cell for cell in under_numbers if _is_word(cell)]
    if _count(row) > 2 and not "".join(row).strip("-–—=_"):  # a rule, or a dash for each unit
        return True
    if not words or any(map(_is_number, under_numbers)):
        return False
    if len(words) > 1:
        return len(set(words)) > 1 or len(words[0]) <= 8
    return words[0][0] in "[(" or (_count(row) == 1 and len(words[0]) <= 8)


def data_rows(
    rows: Iterable[tuple[int, Row]],
    layout: Layout,
    label: str,
    empty_rows: bool,
    assume: Callable[[str], None],
) -> tuple[pl.DataFrame, np.ndarray]:
    """The numbered rows that hold data, as a frame of text, with their numbers."""
    width, kept, numbers = len(layout.names), [], []
    for number, row in rows:
        if not (count := _count(row)):
            if not (empty_rows and (len(row) > 1 or width == 1)):
                continue
        elif row[0].lstrip().startswith("#") and width > 1 and (count == 1 or len(row) != width):
            assume("comment lines skipped")
            continue
        elif (
            layout.header
            and row[-1].strip() == layout.header[-1]
            and [cell.strip() for cell in row] == layout.header
        ):
            assume("repeats of the header skipped")
            continue
        if _count(row[width:]):
            raise DataError(
                f"{label}, row {number}: {len(row)} cells, but the table has {width} columns; the last is "
                f"{quoted(row[-1])}. Put quotes around a cell that holds the separator, or set --separator."
            )
        kept.append([*row[:width], *[""] * (width - len(row))])
        numbers.append(number)
    return pl.DataFrame(kept, dict.fromkeys(layout.names, pl.String), orient="row"), np.array(
        numbers, np.int64
    )


def count_footer(tail: Sequence[Row], first_is_label: bool = False) -> int:
    """How many of the last rows are empty, or are remarks. A lone phrase is one, unless it may be a level."""
    for count, row in enumerate(reversed(tail)):
        first = row[0].strip() if row else ""
        is_phrase = (
            _count(row[1:]) == 0
            and len(first.split()) > 1
            and _is_word(first)
            and not first_is_label
        )
        if _count(row) and not (len(row) > 1 and (is_phrase or _REMARK.match(first))):
            return count
    return len(tail)


def count_summary(tail: Sequence[Row]) -> int:
    """How many of the last rows are a labelled total and the means and such below it. Zero if there is no total."""
    for count, row in enumerate(reversed(tail), 1):
        if any(_TOTAL.fullmatch(cell.strip()) for cell in row):
            return count
        if not any(_STATISTIC.fullmatch(cell.strip()) for cell in row):
            break
    return 0


def holds_sums(row: Row, names: Sequence[str], rows_above: Callable[[], Iterator[Chunk]]) -> bool:
    """Whether any of a row's numbers is the sum of its column. Its others may well be averages."""
    claims = {
        name: either_way(pl.Series([cell]))[:, 0]
        for name, cell in zip(names, row, strict=True)
        if _is_number(cell.strip())
    }
    sums = {name: np.zeros(2) for name in claims}
    for chunk in rows_above():
        for name in claims:
            sums[name] += np.nansum(either_way(chunk.series(name)), axis=1)
    return any(
        (np.isclose(claims[name], sums[name], rtol=2e-3, atol=0) & (sums[name] != 0)).any()
        for name in claims
    )
