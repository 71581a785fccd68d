"""What the reader of a workbook's values does not tell: which cells are shown as percentages."""

import io
import re
import warnings
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

# Quoted or escaped text in a number format. A percent sign there is only a label: 0"%".
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
# A style with a built-in format for percentages, or a format of its own that may be one.
_MAY_STYLE_PERCENTAGES = re.compile(rb"""numFmtId=["'](9|10)["']|%""")

_EXCEL_STYLES = "xl/styles.xml"
_OPEN_DOCUMENT_CELLS = "content.xml"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class Area(NamedTuple):
    """A rectangle of cells, counted from 0."""

    rows: range
    columns: range

    @classmethod
    def at(cls, row: int, column: int, height: int = 1, width: int = 1) -> "Area":
        return cls(rows=range(row, row + height), columns=range(column, column + width))

    @classmethod
    def between(cls, first: tuple[int, int], last: tuple[int, int]) -> "Area":
        """From the row and column of its first cell, and of its last."""
        return cls(rows=range(first[0], last[0] + 1), columns=range(first[1], last[1] + 1))


class Formats(NamedTuple):
    percentages: list[Area]
    merged: list[Area]  # only for OpenDocument, since Excel's come with the values


def is_open_document(content: bytes) -> bool:
    stream = io.BytesIO(content)
    return is_zipfile(stream) and _OPEN_DOCUMENT_CELLS in ZipFile(stream).namelist()


def find_formats(content: bytes, sheet: str) -> Formats:
    if is_open_document(content):
        return _ods_formats(content, sheet)
    find = _xlsx_percentages if content.startswith(b"PK") else _xls_percentages
    return Formats(percentages=list(find(content, sheet)), merged=[])


@cache
def _is_percentage(number_format: str) -> bool:
    return "%" in _LITERAL.sub("", number_format)


def _xlsx_percentages(content: bytes, name: str) -> Iterator[Area]:
    """This second read is much slower than the first, so most books are spared it."""
    archive = ZipFile(io.BytesIO(content))
    if _EXCEL_STYLES not in archive.namelist():
        return
    if not _MAY_STYLE_PERCENTAGES.search(archive.read(_EXCEL_STYLES)):
        return
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # of features that it could not save again
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        sheet = book[name]
        sheet.reset_dimensions()  # some programs state them wrongly
        for row in sheet.iter_rows():
            for cell in row:
                if cell.value is not None and _is_percentage(cell.number_format):
                    yield Area.at(cell.row - 1, cell.column - 1)


def _xls_percentages(content: bytes, name: str) -> Iterator[Area]:
    import xlrd

    book = xlrd.open_workbook(
        file_contents=content,
        formatting_info=True,
        on_demand=True,
        ignore_workbook_corruption=True,
        logfile=io.StringIO(),
    )
    formats = [book.format_map[style.format_key].format_str or "" for style in book.xf_list]
    styles = {style for style, one in enumerate(formats) if _is_percentage(one)}
    sheet = book.sheet_by_name(name)
    for row in range(sheet.nrows):
        for column in range(sheet.ncols):
            if sheet.cell_xf_index(row, column) in styles:
                yield Area.at(row, column)


def _ods_formats(content: bytes, name: str) -> Formats:
    formats = Formats(percentages=[], merged=[])
    for area, cell in _ods_cells(content, name):
        if cell.get(f"{_OFFICE}value-type") == "percentage":
            formats.percentages.append(area)
        height = _count(cell, "rows-spanned")
        width = _count(cell, "columns-spanned")
        if height * width > 1:
            formats.merged.append(Area.at(area.rows.start, area.columns.start, height, width))
    return formats


def _ods_cells(content: bytes, name: str) -> Iterator[tuple[Area, ElementTree.Element]]:
    """Each cell of the sheet, with the area over which it is repeated."""
    document = ElementTree.fromstring(ZipFile(io.BytesIO(content)).read(_OPEN_DOCUMENT_CELLS))
    sheets = {sheet.get(f"{_TABLE}name"): sheet for sheet in document.iter(f"{_TABLE}table")}
    top = 0
    for row in sheets[name].iter(f"{_TABLE}table-row"):
        height = _count(row, "rows-repeated")
        left = 0
        for cell in row:
            width = _count(cell, "columns-repeated")
            yield Area.at(top, left, height, width), cell
            left += width
        top += height


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))
