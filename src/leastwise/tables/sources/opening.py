"""From what the user passed to a table. A file's first bytes decide its format, not its name."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import IO, Any, TypeGuard

import polars as pl

from leastwise.errors import DataError
from leastwise.options import TableOptions
from leastwise.parallel.dask_tasks import is_dask
from leastwise.support.files import PathLike
from leastwise.support.frames import TableSource
from leastwise.tables.sources.content import Content
from leastwise.tables.sources.delimited import DelimitedTable
from leastwise.tables.sources.frames import FrameTable, LazyTable, read_errors
from leastwise.tables.sources.multi_file import MultiFileTable, matching_files, with_folder_columns
from leastwise.tables.table import Table

# Enough of a file to tell its format, even after some white space.
SIGNATURE_BYTES = 512

_ZIP = b"PK\x03\x04"  # .xlsx and .ods
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # .xls
_PARQUET = b"PAR1"
_ARROW_FILE = b"ARROW1"
_ARROW_STREAM = b"\xff\xff\xff\xff"
_BEFORE_TEXT = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"  # byte-order marks and white space


def open_table(
    data: TableSource,
    options: TableOptions,
    expected: Collection[str] = (),
    label: str = "the frame",
) -> Table:
    """The table that `data` holds or names.

    `expected` holds names that the table should have, which help to find its header. `label` is
    what messages call it, if it is not a file.
    """
    if is_dask(data) and hasattr(data, "columns"):
        from leastwise.tables.sources.distributed import DaskFrameTable

        return DaskFrameTable(data, label)
    table = _open_locally(data, options, expected, label)
    if options.scheduler is None:
        return table
    from leastwise.tables.sources.distributed import ClusterFiles

    return ClusterFiles(table)


def _open_locally(
    data: TableSource, options: TableOptions, expected: Collection[str], label: str
) -> Table:
    if isinstance(data, pl.LazyFrame):
        return LazyTable(data, label)
    if isinstance(data, os.PathLike):
        data = os.fspath(data)
    if isinstance(data, str):
        return _open_name(data, options, expected)
    if _is_list_of_paths(data):
        return _open_files(data, options, expected, label=f"{data[0]} and others")
    if _is_stream(data):
        return _open_file(Content(data), options, expected)
    if isinstance(data, Mapping):
        columns = {str(name): _as_column(cells) for name, cells in data.items()}
        return FrameTable(columns, label)
    if hasattr(data, "columns") or _is_list_of_rows(data):
        return FrameTable(data, label)
    raise DataError(
        f"A {type(data).__name__} is not a table with named columns. "
        "Pass a path, a frame or a dict of columns; for bare arrays, use lw.LinearRegression."
    )


def _is_list_of_paths(data: object) -> TypeGuard[Sequence[PathLike]]:
    if not isinstance(data, list | tuple) or not data:
        return False
    return all(isinstance(item, str | os.PathLike) for item in data)


def _is_list_of_rows(data: object) -> bool:
    return isinstance(data, list) and len(data) > 0 and isinstance(data[0], Mapping)


def _is_stream(data: object) -> TypeGuard[IO[Any]]:
    return hasattr(type(data), "read")  # of the type, as a frame may have a column called "read"


def _as_column(cells: object) -> object:
    """A single value stands for a column of one row."""
    is_column = hasattr(cells, "__len__") and not isinstance(cells, str)
    return cells if is_column else [cells]


def _open_name(name: str, options: TableOptions, expected: Collection[str]) -> Table:
    """A folder, a pattern, a path, an address, or "-" for standard input."""
    if files := matching_files(name):
        return _open_files(files, options, expected, label=name)
    return _open_file(Content(name), options, expected)


def _open_files(
    files: Sequence[PathLike], options: TableOptions, expected: Collection[str], label: str
) -> Table:
    tables = [_open_name(os.fspath(file), options, expected) for file in files]
    return MultiFileTable([with_folder_columns(table, root=label) for table in tables], label)


def _open_file(content: Content, options: TableOptions, expected: Collection[str]) -> Table:
    table = _open_by_format(content, options, expected)
    table.paths = [content.path] if content.is_local else []
    table.content = content  # a private copy lives as long as this reference
    return table


def _open_by_format(content: Content, options: TableOptions, expected: Collection[str]) -> Table:
    signature = content.read(SIGNATURE_BYTES)
    if signature.startswith((_ZIP, _COMPOUND_FILE)):
        from leastwise.tables.sources.workbook import WorkbookTable

        return WorkbookTable(content.read(), content.label, options, expected)
    if signature.startswith((_PARQUET, _ARROW_FILE, _ARROW_STREAM)):
        return _open_columnar(content, signature)
    text = signature.lstrip(_BEFORE_TEXT).replace(b"\0", b"")  # so that UTF-16 reads as ASCII
    is_json_array = text.startswith(b"[") and text[1:].lstrip().startswith(b"{")
    if is_json_array or text.startswith(b"{"):
        return _open_json(content, options.encoding, is_array=is_json_array)
    return DelimitedTable(content, options, expected)


def _open_columnar(content: Content, signature: bytes) -> Table:
    with read_errors(content.label):
        source = content.read() if content.is_compressed else content.path
        if signature.startswith(_ARROW_STREAM):
            return FrameTable(pl.read_ipc_stream(source), content.label)
        if signature.startswith(_PARQUET):
            return LazyTable(pl.scan_parquet(source, glob=False), content.label)
        return LazyTable(pl.scan_ipc(source, glob=False), content.label)


def _open_json(content: Content, encoding: str | None, *, is_array: bool) -> Table:
    """An array of objects, or an object on each line."""
    with read_errors(content.label):
        text = b"".join(content.text(encoding, assume=lambda _: None))
        read = pl.read_json if is_array else pl.read_ndjson
        return FrameTable(read(text, infer_schema_length=None), content.label)
