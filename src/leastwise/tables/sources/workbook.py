"""Excel and OpenDocument workbooks."""

from collections.abc import Collection, Iterator
from typing import Any

import fastexcel
import polars as pl

from leastwise.errors import DataError, OptionError
from leastwise.options import ReadingOptions
from leastwise.support.wording import quoted, suggestion
from leastwise.tables.names import loose
from leastwise.tables.sources.grid import FOOTER_ROWS, GridTable, RawChunk
from leastwise.tables.sources.layout import SAMPLE_ROWS, data_rows, find_layout
from leastwise.tables.table import Request


class WorkbookTable(GridTable):
    def __init__(
        self, content: bytes, label: str, options: ReadingOptions, expected: Collection[str]
    ) -> None:
        try:
            book = fastexcel.read_excel(content)
            sheet = _choose_sheet(book, options.sheet, expected, label)
            self.grid = _cells(book, sheet).rows()
        except fastexcel.FastExcelError as error:
            reason = str(error).partition("\n")[0]
            raise DataError(
                f"{label} cannot be read as a workbook: {reason}. Check that it is whole."
            ) from None
        self.layout = find_layout(self.grid[:SAMPLE_ROWS], label, expected, options.skip_rows)
        self.label, self.names, self.rows = label, self.layout.names, len(self.grid)
        self.assumptions = [f"sheet {quoted(sheet)}"] * (
            len(book.sheet_names) > 1
        ) + self.layout.assumptions

    def raw_chunks(self, request: Request) -> Iterator[RawChunk]:
        numbered = enumerate(self.grid[self.layout.start :], self.layout.start + 1)
        frame, numbers = data_rows(
            numbered, self.layout, self.label, request.empty_rows, self.assume
        )
        yield RawChunk(frame, numbers, frame.tail(FOOTER_ROWS).rows())


def _choose_sheet(book: Any, asked: str | int | None, expected: Collection[str], label: str) -> str:
    """The one asked for, or else the first with the expected columns, or else the first with a table."""
    names: list[str] = book.sheet_names
    if asked is not None:
        known = {str(at): name for at, name in enumerate(names, 1)} | {
            loose(name): name for name in names
        }
        if loose(str(asked)) not in known:
            raise OptionError(
                f"{label} has no sheet {quoted(asked)}. {suggestion(str(asked), names)}"
            )
        return known[loose(str(asked))]

    def merit(name: str) -> tuple[int, bool]:
        top = _load(book, name, "string", n_rows=40)
        found = {loose(cell) for column in top for cell in column.drop_nulls()}
        return len(found & set(map(loose, expected))), min(top.shape) > 1

    return max(names, key=merit) if len(names) > 1 else names[0]


def _load(book: Any, sheet: str, dtype: str, **more: Any) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype, **more).to_polars()


def _cells(book: Any, sheet: str) -> pl.DataFrame:
    """Every cell as text. The library's own text rounds numbers, so those are read again in full."""
    columns = []
    for text, exact in zip(_load(book, sheet, "string"), _load(book, sheet, "float"), strict=True):
        was_rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
        columns.append(exact.cast(pl.String).zip_with(was_rounded, text).fill_null(""))
    return pl.DataFrame(columns)
