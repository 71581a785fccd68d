"""Excel and OpenDocument workbooks."""

from collections.abc import Collection, Iterator

import fastexcel
import polars as pl

from leastwise.errors import DataError, OptionError
from leastwise.options import ReadingOptions
from leastwise.support.wording import quoted, suggestion
from leastwise.tables.names import loose
from leastwise.tables.sources.footer import FOOTER_ROWS
from leastwise.tables.sources.grid import GridTable, RawChunk
from leastwise.tables.sources.header import NAMED_HEADER_WITHIN
from leastwise.tables.sources.layout import SAMPLE_ROWS, data_rows, find_layout
from leastwise.tables.table import Request


class WorkbookTable(GridTable):
    """One sheet of a workbook, held whole and as text."""

    def __init__(
        self, content: bytes, label: str, options: ReadingOptions, expected: Collection[str]
    ) -> None:
        try:
            book = fastexcel.read_excel(content)
            if options.sheet is None:
                sheet = _likeliest_sheet(book, expected)
            else:
                sheet = _find_sheet(book.sheet_names, options.sheet, label)
            self.grid = _cells_as_text(book, sheet).rows()
        except fastexcel.FastExcelError as error:
            reason = str(error).partition("\n")[0]
            raise DataError(
                f"{label} cannot be read as a workbook: {reason}. Check that it is whole."
            ) from None
        self.layout = find_layout(self.grid[:SAMPLE_ROWS], label, expected, options.skip_rows)
        self.label = label
        self.names = self.layout.names
        self.rows = len(self.grid)
        self.assumptions = []
        if len(book.sheet_names) > 1:
            self.assume(f"sheet {quoted(sheet)}")
        self.assumptions += self.layout.assumptions

    def raw_chunks(self, request: Request) -> Iterator[RawChunk]:
        start = self.layout.start
        numbered = enumerate(self.grid[start:], start + 1)
        frame, row_numbers = data_rows(
            numbered, self.layout, self.label, keep_empty=request.empty_rows, assume=self.assume
        )
        yield RawChunk(frame=frame, row_numbers=row_numbers, tail=frame.tail(FOOTER_ROWS).rows())


def _find_sheet(names: list[str], asked: str | int, label: str) -> str:
    """The sheet of this name or, failing that, at this position, counted from 1."""
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    by_name = {loose(name): name for name in names}
    known = by_position | by_name
    key = loose(str(asked))
    if key not in known:
        raise OptionError(f"{label} has no sheet {quoted(asked)}. {suggestion(str(asked), names)}")
    return known[key]


def _likeliest_sheet(book: fastexcel.ExcelReader, expected: Collection[str]) -> str:
    """The first sheet with most of the expected columns, or else the first with a table."""
    if len(book.sheet_names) <= 1:
        return book.sheet_names[0]
    wanted = {loose(name) for name in expected}

    def merit(sheet: str) -> tuple[int, bool]:
        top = _load(book, sheet, "string", rows=NAMED_HEADER_WITHIN)
        cells = {loose(cell) for column in top for cell in column.drop_nulls()}
        has_table = top.height > 1 and top.width > 1
        return len(cells & wanted), has_table

    return max(book.sheet_names, key=merit)


def _cells_as_text(book: fastexcel.ExcelReader, sheet: str) -> pl.DataFrame:
    """Every cell as text. The library's own text rounds numbers, so those are read again."""
    as_text = _load(book, sheet, "string")
    as_numbers = _load(book, sheet, "float")
    columns = []
    for text, exact in zip(as_text, as_numbers, strict=True):
        was_rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
        columns.append(exact.cast(pl.String).zip_with(was_rounded, text).fill_null(""))
    return pl.DataFrame(columns)


def _load(
    book: fastexcel.ExcelReader, sheet: str, dtype: fastexcel.DType, rows: int | None = None
) -> pl.DataFrame:
    loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes=dtype)
    return loaded.to_polars()
