"""The cells of one sheet of a workbook: as they are stored, and as they are shown."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from python_calamine import CalamineError, CalamineWorkbook

from leastwise.tables.sources.python_cells import Percentage, as_datetime, printed
from leastwise.tables.sources.sheet_formats import Area, find_formats, is_open_document

# A workbook stores a time as days since this one...
_DAY_ZERO = datetime(1899, 12, 31)
# ...and counts a 29 February 1900, which never was, as this day.
_FALSE_LEAP_DAY = timedelta(days=60)
# Below this, a float holds every whole number.
_EXACT_INTEGERS = 2**53


class Sheet:
    """Rows of typed cells, from the sheet's first row and from its first column with a value.

    An empty cell is None, and so is an error such as #DIV/0!.
    """

    def __init__(self, content: bytes, book: CalamineWorkbook, name: str) -> None:
        sheet = book.get_sheet_by_name(name, load_merged_cells=not is_open_document(content))
        _, self._left = sheet.start or (0, 0)
        rows = sheet.to_python(skip_empty_area=False)
        self.stored = [[_tidied(cell) for cell in row[self._left :]] for row in rows]

        try:
            formats = find_formats(content, name)
        except Exception as error:  # those libraries have no common class for a damaged file
            raise CalamineError(f"its number formats are damaged ({error})") from None
        self._merged = formats.merged
        if not is_open_document(content):
            ranges = sheet.merged_cell_ranges or []
            self._merged = [Area.between(first, last) for first, last in ranges]
        self.shown = [row.copy() for row in self.stored]
        for area in formats.percentages:
            for row, column in self._cells_in(area):
                self.shown[row][column] = _as_percentage(self.stored[row][column])

    def text(self) -> list[list[str]]:
        """The cells in print. A date always has its time, since it may be the name of a column."""
        return [
            [printed(as_datetime(cell) if type(cell) is date else cell) for cell in row]
            for row in self.shown
        ]

    def spread_merged_cells(self, first_row: int) -> bool:
        """From this row down, show a merged value in each cell that it covers. True if any was.

        A cell that is alone in its row is a heading or a remark, and stays in its own column.
        """
        is_any_spread = False
        for area in self._merged:
            cells = list(self._cells_in(area))
            top_left = (area.rows.start, area.columns.start - self._left)
            if top_left not in cells or area.rows.start < first_row:
                continue
            top, left = top_left
            value = self.shown[top][left]
            is_alone = sum(cell is not None for cell in self.stored[top]) == 1
            for row, column in cells[1:]:
                if value is not None and (column == left or not is_alone):
                    self.shown[row][column] = value
                    is_any_spread = True
        return is_any_spread

    def _cells_in(self, area: Area) -> Iterator[tuple[int, int]]:
        """The row and column of each cell that is both in the area and among our rows."""
        for row in range(area.rows.start, min(area.rows.stop, len(self.stored))):
            start = max(area.columns.start - self._left, 0)
            stop = min(area.columns.stop - self._left, len(self.stored[row]))
            for column in range(start, stop):
                yield row, column


def with_durations(cells: list[object]) -> list[object]:
    """A column in which every time is a duration, since 9:00 and 27:00 differ only in format."""
    if {time, timedelta}.isdisjoint(map(type, cells)):
        return cells
    return [_as_duration(cell) for cell in cells]


def with_booleans_apart(cells: list[object]) -> list[object]:
    """A column in which a TRUE among numbers is a word, as it is in a text file, and not a 1."""
    types = set(map(type, cells))
    if bool not in types or types.isdisjoint({int, float, Percentage}):
        return cells
    return [str(cell).upper() if isinstance(cell, bool) else cell for cell in cells]


def on_one_scale(cells: list[object]) -> tuple[list[object], str]:
    """A column whose numbers are all percentages or all plain, whichever most of them are.

    If the formats differ, it comes with the reading that was chosen. Zero suits either.
    """
    if Percentage not in map(type, cells):
        return cells, ""
    nonzero = Counter(type(cell) for cell in cells if cell)
    plain = nonzero[int] + nonzero[float]
    if not plain:
        return cells, ""
    if nonzero[Percentage] > plain:
        return [_as_percentage(cell) for cell in cells], "0.5 and 50% are both 50"
    return [_as_fraction(cell) for cell in cells], "0.5 and 50% are both 0.5"


def with_dates_as_text(cells: list[object]) -> list[object]:
    """A column as models of format 1 read it: a duration is a date, so long after day zero."""
    return [_as_date_text(cell) for cell in cells]


def _tidied(cell: object) -> object:
    """A workbook stores every number as a float, but shows a whole one as an integer."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < _EXACT_INTEGERS:
        return int(cell)
    return None if cell == "" else cell


def _as_percentage(cell: object) -> object:
    """The point moves in decimal, so that 0.07 is exactly 7%."""
    if type(cell) not in (int, float):
        return cell
    return Percentage(Decimal(repr(cell)).scaleb(2))


def _as_fraction(cell: object) -> object:
    return float(Decimal(repr(cell)).scaleb(-2)) if isinstance(cell, Percentage) else cell


def _as_duration(cell: object) -> object:
    if isinstance(cell, time):
        return datetime.combine(_DAY_ZERO, cell) - _DAY_ZERO
    if isinstance(cell, date) and cell.year <= 1900:  # a day or more, in a format such as h:mm
        elapsed = as_datetime(cell) - _DAY_ZERO
        return elapsed if elapsed < _FALSE_LEAP_DAY else elapsed + timedelta(days=1)
    return cell


def _as_date_text(cell: object) -> object:
    if isinstance(cell, time):
        cell = _as_duration(cell)
    if isinstance(cell, timedelta):
        cell = _DAY_ZERO + (cell if cell < _FALSE_LEAP_DAY else cell - timedelta(days=1))
    if not isinstance(cell, date):
        return cell
    return as_datetime(cell).isoformat(" ", "milliseconds").removesuffix(".000")
