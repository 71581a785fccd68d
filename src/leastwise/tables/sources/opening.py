"""From what the user passed to a table. A file's first bytes decide its format, not its name."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import IO, Any, TypeGuard, cast

import polars as pl

from leastwise.errors import DataError
from leastwise.options import TableOptions
from leastwise.parallel.dask_tasks import is_dask
from leastwise.support.addresses import without_secrets
from leastwise.support.files import PathLike
from leastwise.support.frames import Reopenable, TableSource, is_array, is_cursor, is_read_once
from leastwise.support.wording import quoted
from leastwise.tables.sources import packing
from leastwise.tables.sources.content import Content
from leastwise.tables.sources.delimited import DelimitedTable
from leastwise.tables.sources.folders import open_name, open_names
from leastwise.tables.sources.frames import FrameTable, LazyTable, read_errors
from leastwise.tables.sources.signatures import (
    SIGNATURE_BYTES,
    Archive,
    Columnar,
    format_of,
    unread_format,
)
from leastwise.tables.table import Table

# No real file is packed more often than this, but an archive can be made to hold itself.
MOST_LAYERS = 4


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
    if options.scheduler is None or table.is_private:
        return table
    from leastwise.tables.sources.distributed import ClusterFiles

    return ClusterFiles(table)


def _open_locally(
    data: TableSource, options: TableOptions, expected: Collection[str], label: str
) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, Reopenable):
        data.table = data.table or _open_locally(data.source, options, expected, label)
        return cast(Table, data.table)
    if isinstance(data, pl.LazyFrame):
        from leastwise.tables.sources.queries import open_query

        return open_query(data, label)
    if isinstance(data, os.PathLike):
        data = os.fspath(data)
    open_one = partial(_open_one, options=options, expected=expected)
    if isinstance(data, str):
        return open_name(data, open_one)
    if _is_list_of_paths(data):
        names = [os.fspath(path) for path in data]
        return open_names(names, open_one, label=f"{without_secrets(names[0])} and others")
    if is_read_once(data):
        return _open_batches(data, label)
    if _is_stream(data):
        return _open_file(Content(data), options, expected)
    if isinstance(data, Mapping) or hasattr(data, "columns") or _is_list_of_rows(data):
        return FrameTable(data, label)
    if is_array(data):
        from leastwise.tables.sources.arrays import ArrayTable

        return ArrayTable(data, label.replace("frame", "array"))
    raise DataError(
        f"A {type(data).__name__} is not a table. Pass a path, a frame, a dict of columns, "
        "an array, a cursor or an iterable of frames."
    )


def _open_batches(source: TableSource, label: str) -> Table:
    from leastwise.tables.sources.batches import batches_of
    from leastwise.tables.sources.spooled import SpooledTable

    label = label.replace("frame", "query" if is_cursor(source) else "stream")
    return SpooledTable(batches_of(source, label), label)


def _is_list_of_paths(data: object) -> TypeGuard[Sequence[PathLike]]:
    if not isinstance(data, list | tuple) or not data:
        return False
    return all(isinstance(item, str | os.PathLike) for item in data)


def _is_list_of_rows(data: object) -> bool:
    return isinstance(data, list) and len(data) > 0 and isinstance(data[0], Mapping)


def _is_stream(data: object) -> TypeGuard[IO[Any]]:
    return hasattr(type(data), "read")  # of the type, as a frame may have a column called "read"


def _open_one(name: str, options: TableOptions, expected: Collection[str]) -> Table:
    """A path, an address, or "-" for standard input."""
    return _open_file(Content(name), options, expected)


def _open_file(content: Content, options: TableOptions, expected: Collection[str]) -> Table:
    if len(content.layers) > MOST_LAYERS:
        raise DataError(f"{content.label} is packed many times over. Unpack it yourself.")
    table = _open_by_format(content, options, expected)
    table.paths = content.origins
    table.content = table.content or content  # a private copy lives as long as this reference
    return table


def _open_by_format(content: Content, options: TableOptions, expected: Collection[str]) -> Table:
    kind = format_of(content.read(SIGNATURE_BYTES), content.label)
    match kind:
        case "gzip" | "bzip2" | "xz" | "zstd":
            return _open_file(content.inside(packing.Compressed(kind)), options, expected)
        case "zip" | "tar":
            return _open_archive(content, kind, options, expected)
        case "xls":
            return _open_workbook(content, options, expected)
        case "parquet" | "arrow" | "arrow stream":
            return _open_columnar(content, kind)
        case "dta" | "sav" | "por" | "sas7bdat" | "xport":
            from leastwise.tables.sources.statistics_packages import open_package_file

            return open_package_file(content, kind, options.encoding)
        case "arff":
            from leastwise.tables.sources.weka import open_arff

            return open_arff(content, options.encoding)
        case "json array" | "json lines":
            from leastwise.tables.sources.json_rows import open_json

            return open_json(content, options.encoding, is_array=kind == "json array")
        case "delimited":
            return DelimitedTable(content, options, expected)


def _open_archive(
    content: Content, kind: Archive, options: TableOptions, expected: Collection[str]
) -> Table:
    with content.open() as stream, packing.unpacking_errors(content.label):
        names = packing.member_names(kind, stream)
    if packing.is_workbook(names):
        return _open_workbook(content, options, expected)
    if "[Content_Types].xml" in names:
        raise unread_format(content.label, "a Word or PowerPoint document")
    choice = packing.choose_member(names, options.sheet, content.label)
    member = content.inside(packing.Member(kind=kind, name=choice.name))
    table = _open_file(member, replace(options, sheet=choice.sheet), expected)
    if len(names) > 1:
        table.assumptions.insert(0, f"only {quoted(choice.name)}, of {len(names):,} files")
    return table


def _open_workbook(content: Content, options: TableOptions, expected: Collection[str]) -> Table:
    from leastwise.tables.sources.workbook import WorkbookTable

    return WorkbookTable(content.read(), content.label, options, expected)


def _open_columnar(content: Content, kind: Columnar) -> Table:
    source = content.read() if content.is_compressed else content.path
    with read_errors(content.label):
        if kind == "arrow stream":
            return FrameTable(pl.read_ipc_stream(source), content.label)
        if kind == "parquet":
            return LazyTable(pl.scan_parquet(source, glob=False), content.label)
        return LazyTable(pl.scan_ipc(source, glob=False), content.label)
