"""From what the user passed to a table. A file's first bytes decide its format, whatever its name."""

import os
from collections.abc import Collection, Mapping
from typing import Any

import polars as pl

from leastwise.errors import DataError
from leastwise.options import TableOptions
from leastwise.parallel.dask_tasks import is_dask
from leastwise.tables.sources.content import Content
from leastwise.tables.sources.delimited import DelimitedTable
from leastwise.tables.sources.frames import FrameTable, LazyTable, read_errors
from leastwise.tables.sources.many import ManyTable, matching_files, with_folder_columns
from leastwise.tables.table import Table


def open_table(
    data: Any, options: TableOptions, expected: Collection[str] = (), label: str = "the frame"
) -> Table:
    """`expected` holds names that the table should have, which help to find its header."""
    if is_dask(data) and hasattr(data, "columns"):
        from leastwise.tables.sources.distributed import DaskFrameTable

        return DaskFrameTable(data, label)
    table = _open(data, options, expected, label)
    if options.scheduler is None:
        return table
    from leastwise.tables.sources.distributed import ClusterFiles

    return ClusterFiles(table)


def _open(data: Any, options: TableOptions, expected: Collection[str], label: str) -> Table:
    if isinstance(data, pl.LazyFrame):
        return LazyTable(data, label)
    if isinstance(data, os.PathLike):
        data = os.fspath(data)
    files: Any = matching_files(data) if isinstance(data, str) else None
    if (
        isinstance(data, list | tuple)
        and data
        and all(isinstance(item, str | os.PathLike) for item in data)
    ):
        files, data = data, f"{data[0]} and others"
    if files:
        tables = [_open(os.fspath(file), options, expected, label) for file in files]
        return ManyTable([with_folder_columns(table, data) for table in tables], data)
    if isinstance(data, str) or hasattr(type(data), "read"):
        content = Content(data)
        table = _open_file(content, options, expected)
        table.paths = [content.path] if content.is_local else []
        table.content = content  # a private copy lives as long as this reference
        return table
    if isinstance(data, Mapping):
        data = {
            str(name): cells
            if hasattr(cells, "__len__") and not isinstance(cells, str)
            else [cells]
            for name, cells in data.items()
        }
    elif not hasattr(data, "columns") and not (
        isinstance(data, list) and data and isinstance(data[0], Mapping)
    ):
        raise DataError(
            f"A {type(data).__name__} is not a table with named columns. Pass a path, a frame or a dict of "
            "columns; for bare arrays, use lw.LinearRegression."
        )
    return FrameTable(data, label)


def _open_file(content: Content, options: TableOptions, expected: Collection[str]) -> Table:
    start = content.read(512)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from leastwise.tables.sources.workbook import WorkbookTable

        return WorkbookTable(content.read(), content.label, options, expected)
    text = start.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").replace(b"\0", b"")
    is_array = text.startswith(b"[") and text[1:].lstrip().startswith(b"{")
    is_columnar = start.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"))
    if not (is_columnar or is_array or text.startswith(b"{")):
        return DelimitedTable(content, options, expected)
    with read_errors(content.label):
        if is_columnar:
            source = content.read() if content.is_compressed else content.path
            if start.startswith(b"\xff"):
                return FrameTable(pl.read_ipc_stream(source), content.label)
            scan = pl.scan_parquet if start.startswith(b"PAR1") else pl.scan_ipc
            return LazyTable(scan(source, glob=False), content.label)
        read = pl.read_json if is_array else pl.read_ndjson
        records = b"".join(content.text(options.encoding, lambda _: None))
        return FrameTable(read(records, infer_schema_length=None), content.label)
