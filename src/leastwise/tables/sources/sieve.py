"""Which of the rows below a header hold data. Each of the others is counted, with its reason."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.core.arrays import Integers
from leastwise.errors import DataError
from leastwise.support.wording import quoted
from leastwise.tables.names import loose
from leastwise.tables.sources import reasons
from leastwise.tables.sources.footer import is_marked_remark
from leastwise.tables.sources.layout import Layout, text_frame
from leastwise.tables.sources.rows import Row, count_filled, is_number, is_word, trimmed

# The titles of a second table, with the empty rows among them, take at most this many rows.
MOST_TITLE_ROWS = 20

_COMMENT_AFTER_VALUE = re.compile(r"(\S+)\s+#.*")
# These may be part of the number before them, so they are no remark: a multiple, or a lone unit.
_MULTIPLE = r"(dozen|hundred|thousand|lakh|crore|\w+illi(on|ard))\w*( .*)?"
_PART_OF_NUMBER = re.compile(rf"{_MULTIPLE}|([kmbt%]|bn|mn) .*|\S{{1,3}}", re.IGNORECASE)


class NumberedRow(NamedTuple):
    number: int
    cells: Row


class DataRows(NamedTuple):
    frame: pl.DataFrame  # of text
    row_numbers: Integers
    set_aside: Counter[str]  # how many rows, by reason


class Sieve:
    """Sorts the rows of one pass over a grid, which may come in several blocks.

    The table ends where new titles lead to a header, or an empty row leads to a new header.
    """

    def __init__(
        self, layout: Layout, label: str, *, keep_empty: bool, separator: str | None = None
    ) -> None:
        self.layout = layout
        self.usual = layout.usual
        self.label = label
        self.keep_empty = keep_empty
        self.is_text = separator is not None  # a workbook has no separator
        self.is_spaced = separator == " "
        self.has_ended = False
        self._header = trimmed(layout.header)
        self._gap: list[NumberedRow] = []  # empty rows and titles, while a header may yet follow
        self._set_aside: Counter[str] = Counter()

    @property
    def is_within_data(self) -> bool:
        """Whether the last row seen was plainly a row of the table."""
        return not self._gap and not self.has_ended

    def sift(self, rows: Iterable[Row], first_number: int, *, is_last: bool) -> DataRows:
        """The rows of a block that hold data, padded to the table's width."""
        self._set_aside = Counter()
        kept = []
        row_numbers = []
        for number, row in self._first_table(rows, first_number, is_last=is_last):
            if reason := self._reason_to_skip(row):
                self._set_aside[reason] += 1
            else:
                kept.append(self._fitted_to_width(row, number))
                row_numbers.append(number)
        return DataRows(
            frame=text_frame(kept, self.layout.names),
            row_numbers=np.array(row_numbers, np.int64),
            set_aside=self._set_aside,
        )

    # Where the table ends.

    def _first_table(
        self, rows: Iterable[Row], first_number: int, *, is_last: bool
    ) -> Iterator[tuple[int, Row]]:
        for number, row in enumerate(rows, first_number):
            if self.has_ended:
                self._set_aside[reasons.LATER_TABLE] += 1
            elif not self._gap and count_filled(row) > 1:
                yield number, row
            elif self._heads_another_table(row):
                self.has_ended = True
                self._set_aside[reasons.LATER_TABLE] += len(self._gap) + 1
                self._gap = []
            else:
                self._gap.append(NumberedRow(number=number, cells=row))
                if not self._may_be_title(row) or len(self._gap) > MOST_TITLE_ROWS:
                    yield from self._close_gap()
        if is_last:
            yield from self._close_gap()

    def _close_gap(self) -> list[NumberedRow]:
        rows = self._gap
        self._gap = []
        return rows

    def _may_be_title(self, row: Row) -> bool:
        is_one_phrase = self.is_spaced or count_filled(row) <= 1
        return (is_one_phrase or self.usual.is_comment(row)) and not self.usual.fits(row)

    def _heads_another_table(self, row: Row) -> bool:
        """Files that were joined repeat their titles and header, and are still one table."""
        if not self._gap or count_filled(row) < 2 or self.usual.is_comment(row):
            return False
        titles = [cells for _, cells in self._gap if count_filled(cells)]
        has_new_title = any(map(self._is_new_title, titles))
        cells = trimmed(row)
        if sorted(map(loose, cells)) == sorted(map(loose, self._header)):
            return has_new_title
        follows_empty_row = len(titles) < len(self._gap)
        if not follows_empty_row or cells in self.layout.top_rows or is_marked_remark(row):
            return False
        # A row of data may have words for its numbers, so it takes a title or another width too.
        words = self.usual.over_numbers(row)
        are_headings = all(map(is_word, cells[1:])) and not is_number(cells[0]) and any(words)
        are_distinct = len(set(words)) == len(words)
        is_other_shape = len(cells) != self.usual.width and count_filled(words) > 1
        is_telling = (has_new_title or is_other_shape) and not self.usual.has_label(row[0])
        return are_headings and are_distinct and is_telling

    def _is_new_title(self, row: Row) -> bool:
        is_data = len(row) > 1 and self.usual.has_label(row[0])  # with all its values missing
        return not (is_data or is_marked_remark(row) or self._reason_to_skip(row))

    # Rows within the table.

    def _reason_to_skip(self, row: Row) -> str | None:
        if not count_filled(row):
            # ",,," is a row of missing values. A blank line is one only in a single column.
            is_row = len(row) > 1 or self.usual.width == 1
            return None if self.keep_empty and is_row else reasons.EMPTY
        if self.usual.is_comment(row):
            return reasons.COMMENT
        if trimmed(row) in self.layout.top_rows:
            return reasons.REPEAT
        return None

    def _fitted_to_width(self, row: Row, number: int) -> list[str]:
        width = self.usual.width
        values = self._without_remark(row)
        if values is not None:
            self._set_aside[reasons.TRAILING_REMARK] += 1
            return values
        is_long = count_filled(row[width:]) > 0
        if (is_long or self.is_spaced) and is_marked_remark(row) and not self.usual.fits(row):
            row = [" ".join(row)]  # one cell, for the footer to take
        elif is_long:
            raise DataError(
                f"{self.label}, row {number}: {len(row)} cells, but the table has {width} columns; "
                f"the last is {quoted(row[-1])}. "
                "Put quotes around a cell that holds the separator, or set --separator."
            )
        elif self.is_spaced and 0 < len(row) < width:
            raise DataError(
                f"{self.label}, row {number}: {len(row)} of {width} cells, and spaces cannot "
                "show which is missing. Write NA in its place."
            )
        return [*row[:width], *[""] * (width - len(row))]

    def _without_remark(self, row: Row) -> list[str] | None:
        """A row's values, if a comment follows them or, where spaces separate, any words do."""
        last = self.usual.width - 1
        if not self.is_text or len(row) <= last or last not in self.usual.numeric_columns:
            return None
        if "#" in row[last]:
            commented = _COMMENT_AFTER_VALUE.fullmatch(row[last].strip())
            if commented and not is_word(commented[1]):
                return [*row[:last], commented[1]]
        if len(row) == last + 1:
            return None
        values = row[: last + 1]
        following = row[last + 1].strip()
        is_comment = following == "#" or following.startswith("# ")
        rest = " ".join(row[last + 1 :]).strip()
        is_remark = self.is_spaced and is_word(following) and not _PART_OF_NUMBER.fullmatch(rest)
        return list(values) if (is_comment or is_remark) and self.usual.fits(values) else None
