"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Collection, Iterator

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    SheetMetadata,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from leastwise.errors import DataError, OptionError
from leastwise.options import ReadingOptions
from leastwise.support.wording import quoted, suggestion
from leastwise.tables.names import loose
from leastwise.tables.sources.grid import GridTable, RawChunk
from leastwise.tables.sources.header import NAMED_HEADER_WITHIN
from leastwise.tables.sources.layout import SAMPLE_ROWS, find_layout
from leastwise.tables.sources.python_cells import column_of
from leastwise.tables.sources.sheet import (
    Sheet,
    on_one_scale,
    with_booleans_apart,
    with_dates_as_text,
    with_durations,
)
from leastwise.tables.sources.sieve import Sieve
from leastwise.tables.table import RawColumn, Request


class WorkbookTable(GridTable):
    """One sheet of a workbook, held whole. Its text shows the layout, and its cells the values."""

    def __init__(
        self, content: bytes, label: str, options: ReadingOptions, expected: Collection[str]
    ) -> None:
        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(content))
            if options.sheet is None:
                name = _likeliest_sheet(book, expected)
            else:
                name = _find_sheet(book.sheet_names, options.sheet, label)
            self.sheet = Sheet(content, book, name)
        except CalamineError as error:
            reason = str(error).partition("\n")[0]
            raise DataError(
                f"{label} cannot be read as a workbook: {reason}. Check that it is whole."
            ) from None
        self.grid = self.sheet.text()
        self.layout = find_layout(self.grid[:SAMPLE_ROWS], label, expected, options.skip_rows)
        self.label = label
        self.names = self.layout.names
        self.header = self.grid[self.layout.position] if self.layout.header else []
        self.rows = len(self.grid)
        self.assumptions = []
        if len(book.sheet_names) > 1:
            self.assume(f"sheet {quoted(name)}")
        self.assumptions += self.layout.assumptions
        if self.sheet.spread_merged_cells(self.layout.start):
            self.assume("a merged cell counts in each cell that it covers")

    def raw_chunks(self, request: Request) -> Iterator[RawChunk]:
        start = self.layout.start
        sieve = Sieve(self.layout, self.label, keep_empty=request.empty_rows)
        rows = sieve.sift(self.grid[start:], start + 1, is_last=True)
        yield RawChunk.of(rows, ends_table=True)

    def _columns(self, raw: RawChunk, count: int, request: Request) -> dict[str, RawColumn]:
        cells = self.sheet.stored if request.as_stored else self.sheet.shown
        read_times = with_dates_as_text if request.as_stored else with_durations
        rows = [cells[number - 1] for number in raw.row_numbers[:count].tolist()]
        columns: dict[str, RawColumn] = {}
        for name in request.columns:
            position = self.positions[name]
            scaled, reading = on_one_scale([row[position] for row in rows])
            if reading:
                self.assume(f"only some cells of {quoted(name)} are percentages, so {reading}")
            columns[name] = column_of(read_times(with_booleans_apart(scaled)))
        return columns


def _find_sheet(names: list[str], asked: str | int, label: str) -> str:
    """The sheet of this name or, failing that, at this position, counted from 1."""
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    by_name = {loose(name): name for name in names}
    known = by_position | by_name
    key = loose(str(asked))
    if key not in known:
        raise OptionError(f"{label} has no sheet {quoted(asked)}. {suggestion(str(asked), names)}")
    return known[key]


def _likeliest_sheet(book: CalamineWorkbook, expected: Collection[str]) -> str:
    """The first sheet with most of the expected columns, or else the first with a table.

    A hidden sheet is chosen only if it does better than every visible one.
    """
    if len(book.sheet_names) <= 1:
        return book.sheet_names[0]
    wanted = {loose(name) for name in expected}

    def merit(sheet: SheetMetadata) -> tuple[int, bool, bool]:
        if sheet.typ != SheetTypeEnum.WorkSheet:
            return 0, False, False
        loaded = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
        top = loaded.to_python(nrows=NAMED_HEADER_WITHIN)
        cells = {loose(str(cell).removesuffix(".0")) for row in top for cell in row}
        has_table = loaded.height > 1 and loaded.width > 1
        return len(cells & wanted), has_table, sheet.visible == SheetVisibleEnum.Visible

    return max(book.sheets_metadata, key=merit).name
