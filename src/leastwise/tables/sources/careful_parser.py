"""Delimited text through the csv module, which is slow but can say what is wrong and where.

A record is one row of the file, with data in it or not. Inside quotes it may span lines.
"""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from leastwise.errors import DataError
from leastwise.tables.sources.footer import count_remarks
from leastwise.tables.sources.rows import Row

# Put on a line after the text. It comes back as a record of its own unless a quote is open.
_END_MARK = "\x1e"


class _Records(NamedTuple):
    rows: list[Row]
    has_open_quote: bool


@dataclass(frozen=True, slots=True)
class CarefulParser:
    separator: str
    label: str

    def records(self, text: str) -> Iterator[Row]:
        """The records as they stand, unchecked."""
        lines: Iterable[str] = io.StringIO(text)
        if self.separator == " ":  # columns are aligned with any amount of white space
            lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
        try:
            yield from csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        except csv.Error as error:
            raise DataError(
                f"{self.label} is not a table of text ({error}). Look for a quote left open."
            ) from None

    def has_open_quote(self, text: bytes) -> bool:
        return self._all_records(text).has_open_quote

    def checked_records(
        self, text: bytes, *, first_number: int, width: int, ends_file: bool
    ) -> list[Row]:
        """The records of a block of a table with `width` columns, if none of them is broken."""
        rows, has_open_quote = self._all_records(text)
        last_number = first_number + len(rows) - 1
        if has_open_quote:
            raise DataError(
                f"{self.label}, row {last_number}: a quote opens and never closes. "
                "Close it, or remove it."
            )
        ends_mid_line = ends_file and not text.endswith(b"\n")
        if ends_mid_line and rows and _is_cut_short(rows[-1], width):
            raise DataError(
                f"{self.label}, row {last_number}: the file ends after {len(rows[-1])} of {width} "
                "cells, so it may have been cut short. "
                "Fetch it again, or complete or remove that row."
            )
        if self.separator == " ":
            self._check_no_gaps(rows, first_number, width)
        return rows

    def _all_records(self, text: bytes) -> _Records:
        marked = text.decode().removesuffix("\n") + f"\n{_END_MARK}"
        rows = list(self.records(marked))
        if rows[-1] == [_END_MARK]:
            return _Records(rows=rows[:-1], has_open_quote=False)
        return _Records(rows=rows, has_open_quote=True)

    def _check_no_gaps(self, rows: list[Row], first_number: int, width: int) -> None:
        for number, row in enumerate(rows, first_number):
            if 0 < len(row) < width and not row[0].startswith("#"):
                raise DataError(
                    f"{self.label}, row {number}: {len(row)} of {width} cells, and spaces cannot "
                    "show which is missing. Write NA in its place."
                )


def _is_cut_short(row: Row, width: int) -> bool:
    """Whether a last row lacks cells, and is not a remark or a comment."""
    if len(row) >= width:
        return False
    with_empty_cell = [*row, ""]  # a lone cell would pass for the data of a one-column table
    return not count_remarks([with_empty_cell]) and not row[0].startswith("#")
