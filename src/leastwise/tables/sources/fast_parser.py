"""Delimited text through polars, which is fast but serves only where every line is data."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from leastwise.tables.cells.text import MISSING_NUMBER
from leastwise.tables.sources.layout import Layout
from leastwise.tables.sources.rows import Row
from leastwise.tables.table import Request

# A column's type is guessed from this many rows. A wrong guess costs only a second parse, as text.
GUESS_FROM_ROWS = 64

# Such as -12, 1.5, .5 or 1e-3: what polars reads as we would.
_PLAIN_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# Such as 1.234, where the point may group thousands.
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")

# polars applies a mark for missing to all columns. One such as "None" may be a level in another
# column, so it is left to the column's own reading. These are missing wherever they stand.
_SAFE_NULL_MARKS = {"NA", "?", "NULL", "null", "N/A", "#N/A", "-"}


class FastParser:
    """Parses blocks of a file. Columns that start with plain numbers come back as numbers."""

    def __init__(
        self, layout: Layout, separator: str, first_rows: Sequence[Row], decimal: str | None
    ) -> None:
        self.names = layout.names
        self.header = layout.header
        self.separator = separator
        self.number_types: dict[str, type[pl.DataType]] = {}
        self.null_marks: list[str] = []
        if decimal != ",":
            self._guess_types(first_rows[:GUESS_FROM_ROWS])

    def _guess_types(self, rows: Sequence[Row]) -> None:
        marks: set[str] = set()
        columns = zip(*rows, strict=True)
        for name, cells in zip(self.names, columns, strict=False):
            numbers = {cell for cell in cells if _PLAIN_NUMBER.fullmatch(cell)}
            others = set(cells) - numbers
            if not numbers or any(cell.casefold() not in MISSING_NUMBER for cell in others):
                continue
            if number_type := self._number_type(numbers):
                self.number_types[name] = number_type
            marks |= others
        self.null_marks = sorted(marks & _SAFE_NULL_MARKS)

    def _number_type(self, numbers: set[str]) -> type[pl.DataType] | None:
        """The type that polars may parse a column as, or None if its points are in doubt."""
        fractions = [cell for cell in numbers if not cell.removeprefix("-").isdecimal()]
        if not fractions:
            # Beside other separators a later 1.234 may be thousands. As an integer it fails to
            # parse, and so is read as text.
            return pl.Float64 if self.separator == "," else pl.Int64
        if all(map(_MAY_BE_THOUSANDS.fullmatch, fractions)):
            return None
        return pl.Float64

    def parse(self, text: bytes, request: Request) -> pl.DataFrame | None:
        """The block with at least the requested columns, or None unless every line is data."""
        if not text or text.isspace():
            return None
        projection = self._projection(text, request)
        numeric = self.number_types.keys() - request.as_text
        # Where spelling matters, "NA" must stay "NA".
        null_marks = self.null_marks if numeric and not request.as_text else []
        frame = self._read(text, projection, numeric=numeric, null_marks=null_marks)
        if frame is None:
            frame = self._read(text, projection, numeric=(), null_marks=[])
        if frame is None:
            return None
        if projection and not self._has_all_separators(text, rows=len(frame)):
            return None
        return None if self._may_have_other_lines(frame) else frame

    def _projection(self, text: bytes, request: Request) -> list[int] | None:
        """The positions of the columns to parse, or None for all.

        With a projection polars no longer counts the cells in a row. Without quotes we can count
        them ourselves.
        """
        needed = {*request.columns, self.names[0]}  # the first shows comments and headers
        if len(needed) >= len(self.names) or b'"' in text:
            return None
        return [position for position, name in enumerate(self.names) if name in needed]

    def _read(
        self,
        text: bytes,
        projection: list[int] | None,
        *,
        numeric: Collection[str],
        null_marks: list[str],
    ) -> pl.DataFrame | None:
        schema = {
            name: self.number_types[name] if name in numeric else pl.String for name in self.names
        }
        try:
            return pl.read_csv(
                text,
                has_header=False,
                separator=self.separator,
                schema=schema,
                columns=projection,
                null_values=null_marks or None,
            )
        except pl.exceptions.PolarsError:
            return None

    def _has_all_separators(self, text: bytes, rows: int) -> bool:
        separators = np.count_nonzero(np.frombuffer(text, np.uint8) == ord(self.separator))
        return bool(separators == rows * (len(self.names) - 1))

    def _may_have_other_lines(self, frame: pl.DataFrame) -> bool:
        """Whether any row may be empty, a comment, or the header again."""
        first = frame.to_series(0)
        if first.dtype != pl.String:  # a comment or a header would not have parsed as a number
            return first.has_nulls() and _has_empty_row(frame)
        first = first.fill_null("").str.strip_chars()
        is_suspect = (first == "") | first.str.starts_with("#")
        if self.header:
            is_suspect |= first == self.header[0]
        # Data may start like that too, but then its last cell is neither blank nor a heading.
        last = frame.filter(is_suspect).to_series(-1)
        last = last.cast(pl.String).fill_null("").str.strip_chars()
        return bool(last.is_in(["", last.name]).any())


def _has_empty_row(frame: pl.DataFrame) -> bool:
    is_empty = pl.all_horizontal(pl.all().is_null())
    return frame.select(is_empty.any()).item()
