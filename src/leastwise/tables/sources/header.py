"""Which of the first rows of a grid is the header, among titles, preambles and rows of units.

The main clue is in the columns that hold numbers further down: a header has words there.
"""

from collections.abc import Collection, Sequence
from itertools import islice, pairwise, takewhile
from typing import NamedTuple

import numpy as np

from leastwise.tables.names import loose
from leastwise.tables.sources.rows import (
    Row,
    are_numbers,
    count_filled,
    is_number,
    is_word,
    numeric_columns,
    usual_width,
)

# A header with the user's names in it is looked for among this many rows.
NAMED_HEADER_WITHIN = 40
# With no names to go by the risk of taking data for a header is higher, so the search is shorter.
UNNAMED_HEADER_WITHIN = 12
# A title fills few cells. A row of the table fills at least this share of the usual number.
FULL_SHARE = 0.6
# A line or two of a preamble may look like data, but after this many rows the table has begun.
DATA_ROWS_THAT_SETTLE = 3
# A word any longer is more likely a remark than a unit.
LONGEST_UNIT = 8
# Column headings in this range are taken for years.
PLAUSIBLE_YEARS = range(1800, 2201)


class TopRow(NamedTuple):
    """The first row of the table proper."""

    position: int
    header: list[str]  # empty if the row holds data


class Head:
    """The first rows of a grid, without the empty ones. A row is known by its position."""

    def __init__(self, filled_rows: dict[int, list[str]]) -> None:
        comments = _opening_comments(filled_rows)
        self.rows = {at: row for at, row in filled_rows.items() if at not in comments}
        # Titles and preambles are at the top, so the lower half shows what data looks like.
        body = list(self.rows.values())[len(self.rows) // 2 :]
        self._width = usual_width(map(len, body))
        self._numeric_columns = numeric_columns(body)
        self._full = _full_rows(self.rows, body)
        self._candidates = list(self.rows)[:NAMED_HEADER_WITHIN]
        self._comments = _uncommented(comments, self._width)

    def find_top(self, expected: Collection[str], *, is_first_row: bool) -> TopRow:
        """Where the table starts. `is_first_row` means that the user has skipped all above it."""
        wanted = {loose(name) for name in expected}
        named = self._rows_with_names(wanted)
        if is_first_row:
            top = min(self.rows)
        elif named:
            top = self._best_named_row(named)
        else:
            top = self._first_table_row()
        is_header = top in named or len(self.rows) == 1 or self._looks_like_header(top)
        if top not in named:
            commented = self._commented_header(wanted, has_rival=is_header)
            if commented is not None:
                return TopRow(position=commented, header=self._comments[commented])
        if is_header:
            return TopRow(position=top, header=self.rows[top])
        while self._is_sparse_data(top - 1):
            top -= 1
        return TopRow(position=top, header=[])

    def _is_sparse_data(self, at: int) -> bool:
        """Whether a row that fills few cells has the table's width, and numbers in their place."""
        if at not in self.rows or len(self.rows[at]) != self._width:
            return False
        return are_numbers(self._over_numbers(at))

    def _commented_header(self, wanted: set[str], *, has_rival: bool) -> int | None:
        """The comment that names the columns, as NumPy writes one.

        It has the user's names in it or, failing that, it comes last and has a cell to a column.
        """
        comments = {at: row for at, row in self._comments.items() if any(map(_has_text, row))}
        # The shorter kind has no heading for the rows' names.
        fitting = [at for at, row in comments.items() if len(row) >= self._width - 1]
        matches = {at: len(wanted & set(map(loose, comments[at]))) for at in fitting}
        if any(matches.values()):
            return max(fitting, key=lambda at: (len(comments[at]) == self._width, matches[at], at))
        if not comments or any(name.startswith("column ") for name in wanted):
            return None
        last = max(comments)
        row = comments[last]
        is_beaten = has_rival and bool(self._numeric_columns)  # else any row passes for one
        is_heading = len(row) == self._width and not is_number(row[-1])
        return last if is_heading and not is_beaten else None

    def looks_like_units(self, at: int) -> bool:
        """Whether a row has short words, and no numbers, where the rows below have numbers."""
        row = self.rows[at]
        is_all_dashes = not "".join(row).strip("-–—=_")
        if count_filled(row) > 2 and is_all_dashes:  # a rule, or a dash for each unit
            return True
        cells = self._over_numbers(at)
        words = [cell for cell in cells if is_word(cell)]
        if not words or any(map(is_number, cells)):
            return False
        is_short = len(words[0]) <= LONGEST_UNIT
        if len(words) > 1:
            # One long word throughout, such as "suppressed", is a row of data with no values.
            return len(set(words)) > 1 or is_short
        # A single word may be a slip in the first row of data, so it needs more in its favour.
        is_bracketed = words[0].startswith(("[", "("))
        return is_bracketed or (count_filled(row) == 1 and is_short)

    def _looks_like_header(self, at: int) -> bool:
        cells = [cell for cell in self._over_numbers(at) if cell]
        words = [cell for cell in cells if is_word(cell)]
        return 2 * len(words) >= len(cells) or _are_numbered_headings(cells)

    def _over_numbers(self, at: int) -> list[str]:
        """A row's cells in the columns that hold numbers further down."""
        row = self.rows[at]
        return [row[column] for column in self._numeric_columns if column < len(row)]

    def _rows_with_names(self, wanted: set[str]) -> dict[int, int]:
        """How many of the expected names each row has, for the rows that have any."""
        named = {}
        for at in self._candidates:
            row = self.rows[at]
            matches = len(wanted & set(map(loose, row)))
            is_title = at not in self._full and count_filled(row) <= 1
            if matches and not is_title:
                named[at] = matches
        return named

    def _best_named_row(self, named: dict[int, int]) -> int:
        """A title or a preamble may mention the names too, but the header is the last to do so."""
        like_data = (at for at in self._full if not self._looks_like_header(at))
        data_rows = list(islice(like_data, DATA_ROWS_THAT_SETTLE))
        early = list(named)
        if len(data_rows) == DATA_ROWS_THAT_SETTLE:
            table_has_begun = data_rows[-1]
            early = [at for at in named if at <= table_has_begun] or early[:1]

        def merit(at: int) -> tuple[int, bool, bool, int]:
            return named[at], at in self._full, self._looks_like_header(at), at

        best = self.rows[max(early, key=merit)]
        # Files that were joined end to end repeat their header, and the table starts at the first.
        return next(at for at in named if self.rows[at] == best)

    def _first_table_row(self) -> int:
        """The first full row, unless it is a line of a preamble that a header follows."""
        top = self._full[0]
        if not self._numeric_columns:  # then every row looks like a header
            return top
        for at in self._full[1:UNNAMED_HEADER_WITHIN]:
            if not self._looks_like_header(at):
                continue
            follows_a_row = at - 1 in self.rows
            replaces_title = self._spans_table(at) and not self._may_span_table(top)
            if replaces_title:
                top = at
                continue
            if follows_a_row and self.looks_like_units(at):
                continue
            is_narrower = count_filled(self.rows[at]) < count_filled(self.rows[top])
            if is_narrower or self.rows[at] == self.rows[top]:
                break
            top = at
        return top

    def _spans_table(self, at: int) -> bool:
        return count_filled(self.rows[at]) == self._width

    def _may_span_table(self, at: int) -> bool:
        """A header may have blank cells, within the table or beyond it."""
        return self._spans_table(at) or len(self.rows[at]) == self._width


def _opening_comments(rows: dict[int, list[str]]) -> dict[int, list[str]]:
    """The first rows that start with "#", unless the data do so too, as ids such as #12 would."""
    opening = dict(takewhile(lambda item: item[1][0].startswith("#"), rows.items()))
    rest = [row for at, row in rows.items() if at not in opening]
    plain = [row for row in rest if not row[0].startswith("#")]
    if 2 * len(plain) > len(rest):
        return opening
    spaced = dict(takewhile(lambda item: not item[1][0][1:2].isalnum(), opening.items()))
    return spaced if len(spaced) < len(rows) else {}


def _has_text(cell: str) -> bool:
    """Whether a cell is more than part of a rule."""
    return any(map(str.isalnum, cell))


def _full_rows(rows: dict[int, list[str]], body: Sequence[Row]) -> list[int]:
    """The positions of the rows that fill enough cells to be part of the table."""
    usual = float(np.median([count_filled(row) for row in body]))
    more_than_a_title = max(2, FULL_SHARE * usual)
    enough = min(usual, more_than_a_title)  # a table may have only one column
    return [at for at, row in rows.items() if count_filled(row) >= enough]


def _uncommented(comments: dict[int, list[str]], width: int) -> dict[int, list[str]]:
    """The comments without their marks. A single "#" that heads a column of its own stays."""
    are_marks_apart = len([row for row in comments.values() if row[0] == "#"]) > 1
    bare = dict(comments)
    for at, (first, *rest) in comments.items():
        if first.startswith("# ") and not first.startswith("# of "):
            bare[at] = [first.removeprefix("# ").strip(), *rest]
        elif first == "#" and (are_marks_apart or len(rest) >= width):
            bare[at] = rest
    return bare


def _are_numbered_headings(cells: list[str]) -> bool:
    """Whether nearly all the cells are rising years, or all count from 0, as pandas writes them."""
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) <= 4]
    # Fewer than three could be chance. Two other headings may stand beside them, such as "Total".
    if len(numbers) < max(3, len(cells) - 2):
        return False
    are_years = all(number in PLAUSIBLE_YEARS for number in numbers)
    are_rising = all(earlier < later for earlier, later in pairwise(numbers))
    return (are_years and are_rising) or numbers == list(range(len(cells)))
