"""Opening the files of folders, patterns and lists as one table."""

import os
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from leastwise.errors import DataError
from leastwise.support.wording import listed
from leastwise.tables.names import loose
from leastwise.tables.sources.frames import LazyTable
from leastwise.tables.sources.listing import Listing, list_files
from leastwise.tables.sources.multi_file import MultiFileTable
from leastwise.tables.table import Table

Opener = Callable[[str], Table]  # of one file, by its path or address

# What Hive, and all who follow it, call the folder of a missing value.
_MISSING_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class _Opened(NamedTuple):
    tables: list[Table]
    skipped: list[Path]


def open_name(name: str, open_file: Opener) -> Table:
    """A folder, a pattern, or else one file."""
    listing = list_files(name)
    if listing is None:
        return open_file(name)
    return _joined(_open_listing(listing, open_file), root=Path(name).parts, label=name)


def open_names(names: Sequence[str], open_file: Opener, label: str) -> Table:
    """Any mixture of folders, patterns and files. Where they overlap, a file is read once."""
    listings = [list_files(name) for name in names]
    single_files = [name for name, listing in zip(names, listings, strict=True) if not listing]
    taken = {Path(name).expanduser().resolve() for name in single_files}
    tables = []
    skipped = []
    for name, listing in zip(names, listings, strict=True):
        if listing is None:
            tables.append(open_file(name))
        elif fresh := [file for file in listing.files if file.resolve() not in taken]:
            taken.update(file.resolve() for file in fresh)
            opened = _open_listing(listing._replace(files=fresh), open_file)
            tables += opened.tables
            skipped += opened.skipped
    return _joined(_Opened(tables=tables, skipped=skipped), _shared_root(names), label)


def _open_listing(listing: Listing, open_file: Opener) -> _Opened:
    """The files that are surely tables, and those of the doubtful that have the same columns."""
    tables = {}
    errors = []
    for file in listing.files:
        try:
            tables[file] = open_file(os.fspath(file))
        except DataError as error:
            if file not in listing.doubtful:
                raise
            errors.append(error)
    if not tables:
        raise errors[0]
    sure = [file for file in tables if file not in listing.doubtful]
    model = sure[0] if sure else max(tables, key=lambda file: file.stat().st_size)
    columns = set(map(loose, tables[model].names))
    kept = {
        file: table
        for file, table in tables.items()
        if file not in listing.doubtful or set(map(loose, table.names)) == columns
    }
    strangers = [file for file in listing.files if file not in kept]
    return _Opened(tables=list(kept.values()), skipped=strangers + listing.skipped)


def _joined(opened: _Opened, root: Sequence[str], label: str) -> Table:
    table = MultiFileTable([_with_folder_columns(file, root) for file in opened.tables], label)
    if opened.skipped:
        names = [
            file.relative_to(label) if file.is_relative_to(label) else file
            for file in opened.skipped
        ]
        table.assume(f"{listed(map(str, names))} not read")
    return table


def _shared_root(names: Sequence[str]) -> list[str]:
    """The folders that all the paths start with."""
    steps = zip(*(Path(name).parts for name in names), strict=False)
    return [alike[0] for alike in takewhile(lambda step: len(set(step)) == 1, steps)]


def _with_folder_columns(table: Table, root: Sequence[str]) -> Table:
    """A file, with the columns that its folders name, as in year=2024/, but for those of `root`."""
    if not isinstance(table, LazyTable):  # only columnar files are partitioned in this way
        return table
    columns = {}
    for folder in Path(table.label).parent.parts:
        if "=" not in folder or folder in root:
            continue
        name, _, escaped = folder.partition("=")
        value = unquote(escaped)
        if name not in table.names:
            columns[name] = pl.lit("" if value == _MISSING_PARTITION else value)
    if not columns:
        return table
    wider = LazyTable(table.query.with_columns(**columns), table.label)
    wider.paths = table.paths
    wider.content = table.content
    return wider
