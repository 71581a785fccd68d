"""Delimited text through the csv module, which is slow but can say what is wrong and where.

A record is one row of the file, with data in it or not. Inside quotes it may span lines.
"""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import NamedTuple

from leastwise.errors import DataError
from leastwise.support.wording import counted
from leastwise.tables.sources.footer import count_remarks
from leastwise.tables.sources.quotes import hides_rows
from leastwise.tables.sources.rows import QuotedCell, Row
from leastwise.tables.sources.usual_row import UsualRow

# No record is longer. A quote that is still open after this much text never closes.
LONGEST_RECORD_BYTES = 64 << 20

# Put on a line after the text. It comes back as a record of its own unless a quote is open.
_END_MARK = "\x1e"
_OTHER_SPACES = str.maketrans("\t\v\f\N{IDEOGRAPHIC SPACE}", "    ")


def _own_csv_module() -> ModuleType:
    """Another copy of the csv module's reader, so that the process keeps its own limit on cells."""
    spec = find_spec("_csv")
    assert spec is not None
    assert spec.loader is not None
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(LONGEST_RECORD_BYTES)
    return module


csv = _own_csv_module()


class _Records(NamedTuple):
    rows: list[Row]
    has_open_quote: bool


@dataclass(frozen=True, slots=True)
class CarefulParser:
    separator: str
    label: str

    def records(self, text: str) -> Iterator[Row]:
        """The records as they stand, unchecked."""
        stream = io.StringIO(text)
        start = 0
        for row in self._split(stream):
            if text.startswith('"#', start):
                row[0] = QuotedCell(row[0])
            start = stream.tell()
            yield row

    def record_ends(self, text: bytes) -> Iterator[int]:
        """Where each record stops. The last may stop inside quotes."""
        stream = io.BytesIO(text)
        for _ in self._split(map(bytes.decode, stream)):
            yield stream.tell()

    def with_spaces(self, record: str) -> Row:
        """A record's cells as most other programs read them, with the spaces that lead them."""
        if self.separator == " ":
            return []
        return next(csv.reader(io.StringIO(record, newline=""), delimiter=self.separator))

    def _split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        if self.separator == " ":  # columns are aligned with any amount of white space
            lines = (line.translate(_OTHER_SPACES).strip(" \n") + "\n" for line in lines)
        try:
            yield from csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        except csv.Error as error:
            raise DataError(
                f"{self.label} is not a table of text ({error}). Look for a quote left open."
            ) from None

    def checked_records(
        self, text: bytes, *, first_number: int, usual: UsualRow, ends_file: bool
    ) -> list[Row]:
        """The records of a block of a table, if none of them is broken."""
        rows, has_open_quote = self._all_records(text)
        last_number = first_number + len(rows) - 1
        width = usual.width
        if has_open_quote:
            raise DataError(
                f"{self.label}, row {last_number}: a quote opens and never closes. "
                "Close it, or remove it."
            )
        if b'"' in text:
            self._check_no_stray_quotes(rows, first_number, usual)
        ends_mid_line = ends_file and not text.endswith(b"\n")
        if ends_mid_line and rows and _is_cut_short(rows, usual):
            raise DataError(
                f"{self.label}, row {last_number}: the file ends after {len(rows[-1])} of {width} "
                "cells, so it may have been cut short. "
                "Fetch it again, or complete or remove that row."
            )
        return rows

    def _all_records(self, text: bytes) -> _Records:
        if not text:
            return _Records(rows=[], has_open_quote=False)
        marked = text.decode().removesuffix("\n") + f"\n{_END_MARK}"
        rows = list(self.records(marked))
        if rows[-1] == [_END_MARK]:
            return _Records(rows=rows[:-1], has_open_quote=False)
        return _Records(rows=rows, has_open_quote=True)

    def _check_no_stray_quotes(self, rows: list[Row], first_number: int, usual: UsualRow) -> None:
        for number, row in enumerate(rows, first_number):
            if hides_rows(row, self.separator, usual):
                hidden = sum(cell.count("\n") for cell in row)
                raise DataError(
                    f"{self.label}, row {number}: a quote opens, and closes only "
                    f"{counted(hidden, 'line')} later, so rows of data would become one cell. "
                    "Close both quotes, or remove them."
                )


def _is_cut_short(rows: list[Row], usual: UsualRow) -> bool:
    """Whether the last row lacks cells that all others have, and is not a remark or a comment."""
    row = rows[-1]
    if not row or len(row) >= usual.width:
        return False
    if any(len(other) == len(row) and usual.fits(other) for other in rows[:-1]):
        return False
    with_empty_cell = [*row, ""]  # a lone cell would pass for the data of a one-column table
    return not count_remarks([with_empty_cell], usual) and not usual.is_comment(row)
