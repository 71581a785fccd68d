"""Delimited text through polars, which is fast but serves only where every line is data."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from leastwise.tables.cells.text import MISSING_NUMBER
from leastwise.tables.sources.careful_parser import CarefulParser
from leastwise.tables.sources.layout import Layout
from leastwise.tables.sources.quotes import fewest_cells, hides_rows
from leastwise.tables.sources.rows import Row
from leastwise.tables.table import Request

# A column's type is guessed from this many rows. A wrong guess costs only a second parse, as text.
GUESS_FROM_ROWS = 64

# Longer runs of digits do not fit polars' integers.
LONGEST_CODE = 18

# Such as -12, 1.5, .5 or 1e-3: what polars reads as we would.
_PLAIN_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# Such as 1.234, where the point may group thousands.
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")

# Such as 01001, which may be a code.
_PADDED = re.compile(r"0\d+", re.ASCII)

# A line that starts with "#"...
_HASHED_LINE = re.compile(rb'\n([ \t]*"?#.*)')
# ...and one whose first word is not plainly an id such as #12.
_COMMENT_AMONG_IDS = re.compile(rb'\n([ \t]*"?#(?!\w+[^\w ]).*)')

# polars applies a list of marks for missing to all columns. One such as "None" may be a level in
# another column, so it is left to the column's own reading. Of these, only "NA" ever is.
_SAFE_NULL_MARKS = {"NA", "?", "NULL", "null", "N/A", "#N/A", "-"}


class FastParser:
    """Parses blocks of a file. Columns that start with plain numbers come back as numbers."""

    def __init__(
        self, layout: Layout, careful: CarefulParser, first_rows: Sequence[Row], decimal: str | None
    ) -> None:
        self.names = layout.names
        self.header = layout.header
        self.usual = layout.usual
        self.careful = careful
        self.separator = careful.separator
        self.number_types: dict[str, type[pl.DataType]] = {}
        self.null_marks: list[str] = []
        # For whole numbers that start all of one width, the least that needs no zero to fill it.
        self.least_unpadded: dict[str, int] = {}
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
            if any(map(_PADDED.fullmatch, numbers)):
                continue
            if number_type := self._number_type(numbers):
                self.number_types[name] = number_type
            width, *other_widths = set(map(len, numbers))
            if 1 < width <= LONGEST_CODE and not other_widths and all(map(str.isdecimal, numbers)):
                self.least_unpadded[name] = 10 ** (width - 1)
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
        null_marks = self._null_marks(numeric, request)
        frame = self._read(text, projection, numeric=numeric, null_marks=null_marks)
        if frame is not None and (padded := self._padded_columns(text, frame, numeric)):
            numeric -= padded
            null_marks = self._null_marks(numeric, request)
            frame = self._read(text, projection, numeric=numeric, null_marks=null_marks)
        if frame is None:
            frame = self._read(text, projection, numeric=(), null_marks=[])
        if frame is None:
            return None
        if projection and not self._has_even_rows(text, frame):
            return None
        if b'"' in text and self._may_hide_rows(text, frame):
            return None
        if self._has_comments(text, frame):
            return None
        if self._may_have_other_lines(frame):
            return None
        return frame.rechunk()  # as NumPy will need, and here it is done without the GIL

    def _null_marks(self, numeric: set[str], request: Request) -> list[str] | dict[str, str]:
        """The marks for polars to take as missing. In a column of text, "NA" must stay "NA"."""
        if not numeric or request.as_text:
            return []
        if "NA" in self.null_marks and not numeric.issuperset(request.columns):
            return dict.fromkeys(numeric, "NA")
        return self.null_marks

    def _padded_columns(self, text: bytes, frame: pl.DataFrame, numeric: set[str]) -> set[str]:
        """The columns that may have lost a leading zero, as 01001 below 48201 and 36061 would."""
        padded = set()
        for name in numeric & self.least_unpadded.keys() & set(frame.columns):
            least = self.least_unpadded[name]
            numbers = frame[name]
            narrow = numbers.filter(numbers < least).head(1).cast(pl.Int64, strict=False)
            if not narrow.count():
                continue
            cell = str(narrow[0]).zfill(len(str(least))).encode()
            starts = (self.separator.encode(), b"\n", b'"')
            if text.startswith(cell) or any(start + cell in text for start in starts):
                padded.add(name)
        return padded

    def _projection(self, text: bytes, request: Request) -> list[int] | None:
        """The positions of the columns to parse, or None for all.

        With a projection polars no longer counts the cells in a row. Without quotes we can count
        them ourselves.
        """
        # The first shows comments and headers, and the last shows short rows.
        needed = {*request.columns, self.names[0], self.names[-1]}
        if len(needed) >= len(self.names) or b'"' in text:
            return None
        return [position for position, name in enumerate(self.names) if name in needed]

    def _read(
        self,
        text: bytes,
        projection: list[int] | None,
        *,
        numeric: Collection[str],
        null_marks: list[str] | dict[str, str],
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

    def _has_even_rows(self, text: bytes, frame: pl.DataFrame) -> bool:
        """Whether every line has a cell to a column."""
        characters = np.frombuffer(text, np.uint8)
        is_separator = characters == ord(self.separator)
        per_row = len(self.names) - 1
        if np.count_nonzero(is_separator) != len(frame) * per_row:
            return False
        if not frame.to_series(-1).has_nulls():  # no row is short, so none can be long
            return True
        line_starts = np.append(0, np.flatnonzero(characters[:-1] == ord("\n")) + 1)
        counts = np.add.reduceat(is_separator, line_starts, dtype=np.uint32)
        return bool((counts == per_row).all())

    def _may_hide_rows(self, text: bytes, frame: pl.DataFrame) -> bool:
        """Whether stray quotes may have made one row of several."""
        line_ends = np.count_nonzero(np.frombuffer(text, np.uint8)[:-1] == ord("\n"))
        inner_line_ends = line_ends + 1 - len(frame)
        if not inner_line_ends:
            return False
        is_suspect = pl.repeat(False, len(frame), eager=True)
        for cells in frame.select(pl.col(pl.String)):
            breaks = cells.str.count_matches("\n", literal=True)
            inner_line_ends -= int(breaks.sum())
            if breaks.max():
                is_suspect |= (breaks > 0) & self._may_hold_rows(cells)
        suspects = frame.filter(is_suspect).cast(pl.String).fill_null("").iter_rows()
        return inner_line_ends != 0 or any(
            hides_rows(row, self.separator, self.usual) for row in suspects
        )

    def _may_hold_rows(self, cells: pl.Series) -> pl.Series:
        """Which cells have the separators of a row, with a number between two of them."""
        separators = cells.str.count_matches(self.separator, literal=True)
        has_enough = separators >= fewest_cells(self.usual) - 1
        if not self.usual.numeric_columns or self.usual.width == 1:
            return has_enough
        separator = f"\\x{ord(self.separator):02x}"
        number = rf"[^\w\n]*\d[^\pL\n]*[^{separator}\n]{{0,7}}"  # perhaps with a unit
        between = rf"(?m){separator}{number}({separator}|$)|^{number}{separator}"
        return has_enough & cells.str.contains(between)

    def _has_comments(self, text: bytes, frame: pl.DataFrame) -> bool:
        """Whether a comment takes up a line, or follows the last number on one."""
        last = frame.to_series(-1)
        ends_in_number = len(self.names) - 1 in self.usual.numeric_columns
        if ends_in_number and last.dtype == pl.String and last.str.contains(r"\s#").any():
            return True
        first = frame.to_series(0)
        if first.dtype != pl.String or b"#" not in text:
            return False
        pattern = _COMMENT_AMONG_IDS if self.usual.starts_with_hash else _HASHED_LINE
        lines = b"\n".join(pattern.findall(b"\n" + text))
        return any(map(self.usual.is_comment, self.careful.records(lines.decode())))

    def _may_have_other_lines(self, frame: pl.DataFrame) -> bool:
        """Whether any row may be empty, or the header again."""
        first = frame.to_series(0)
        if first.dtype != pl.String:  # a header would not have parsed as a number
            return first.has_nulls() and _has_empty_row(frame)
        if self._ends_in_data(frame.to_series(-1)):
            return False
        first = first.fill_null("").str.strip_chars()
        is_suspect = first == ""
        if self.header:
            is_suspect |= first == self.header[0]
        # Data may start like that too, but then its last cell is neither blank nor a heading.
        last = frame.filter(is_suspect).to_series(-1)
        last = last.cast(pl.String).fill_null("").str.strip_chars()
        return bool(last.is_in(["", last.name, *self.header[-1:]]).any())

    def _ends_in_data(self, last: pl.Series) -> bool:
        """Whether every cell of the last column is a number, which its heading is not."""
        headings = pl.Series([last.name, *self.header[-1:]]).cast(pl.Float64, strict=False)
        return last.dtype.is_numeric() and not last.has_nulls() and not headings.count()


def _has_empty_row(frame: pl.DataFrame) -> bool:
    is_empty = pl.all_horizontal(pl.all().is_null())
    return frame.select(is_empty.any()).item()
