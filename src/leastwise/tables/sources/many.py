"""Several files as one table: a folder, a pattern or a list."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from leastwise.errors import DataError, FileError
from leastwise.support.wording import counted, listed, quoted
from leastwise.tables.names import loose
from leastwise.tables.sources.delimited import MEMORY_BYTES
from leastwise.tables.sources.frames import LazyTable
from leastwise.tables.table import Chunk, Request, Table

SUFFIXES = (
    ".csv",
    ".tsv",
    ".tab",
    ".txt",
    ".dat",
    ".gz",
    ".parquet",
    ".pq",
    ".arrow",
    ".feather",
    ".json",
    ".jsonl",
    ".ndjson",
    ".xlsx",
    ".xls",
)


def matching_files(name: str) -> list[Path] | None:
    """The files of a folder or a pattern, in natural order. None if the name is neither."""
    path = Path(name).expanduser()
    if path.is_dir():
        found = [file for file in path.rglob("*") if file.suffix.lower() in SUFFIXES]
        found = [
            file
            for file in found
            if not any(step.startswith((".", "_", "~$")) for step in file.relative_to(path).parts)
        ]
    elif not path.exists() and "://" not in name and any(mark in name for mark in "*?["):
        found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207  (Path.glob refuses absolute patterns)
    else:
        return None
    if not (files := [file for file in found if file.is_file()]):
        raise FileError(f"There is no table at {name}. Check the path.")
    return sorted(
        files,
        key=lambda file: [
            piece.zfill(20) if piece.isdecimal() else piece
            for piece in re.split(r"(\d+)", str(file))
        ],
    )


def with_folder_columns(table: Table, root: str) -> Table:
    """A partitioned Parquet table keeps some of its columns in the names of its folders, as in year=2024/."""
    below = [
        step
        for step in Path(table.label).parent.parts
        if "=" in step and step not in Path(root).parts
    ]
    found = {
        name: unquote(value)
        for name, _, value in (step.partition("=") for step in below)
        if name not in table.names
    }
    if not found or not isinstance(table, LazyTable):
        return table
    cells = {
        name: pl.lit("" if value == "__HIVE_DEFAULT_PARTITION__" else value)
        for name, value in found.items()
    }
    wider = LazyTable(table.query.with_columns(**cells), table.label)
    wider.paths, wider.content = table.paths, table.content
    return wider


class Member(Table):
    """One of the files, under the first one's spelling of the names."""

    def __init__(self, table: Table, first: Table) -> None:
        for name, unit in table.units.items():
            if first.units.get(name, unit) != unit:
                raise DataError(
                    f"{quoted(name)} is in {first.units[name]} in {first.label}, but in "
                    f"{unit} in {table.label}. Convert one."
                )
        self.table, self.label, self.names, self.rows = table, table.label, first.names, table.rows
        self.assumptions, self.is_counted = table.assumptions, table.is_counted
        theirs = {loose(name): name for name in table.names}
        self.spellings = {
            name: name if name in table.positions else theirs.get(loose(name))
            for name in first.names
        }
        lacking = [name for name, spelling in self.spellings.items() if spelling is None]
        extra = [name for name in table.names if name not in set(self.spellings.values())]
        if lacking or extra:
            differences = [
                f"{verb} {listed(names)}"
                for verb, names in (("lacks", lacking), ("adds", extra))
                if names
            ]
            raise DataError(
                f"The columns of {table.label} differ from those of {first.label}: it "
                f"{' and '.join(differences)}. Make them agree, or leave that file out."
            )

    def chunks(self, request: Request) -> Iterator[Chunk]:
        return (self._renamed(chunk, request) for chunk in self.table.chunks(self._own(request)))

    def first_chunk(self, request: Request) -> Chunk:
        return self._renamed(self.table.first_chunk(self._own(request)), request)

    def _own(self, request: Request) -> Request:
        columns, as_text = ([str(self.spellings[name]) for name in names] for names in request[:2])
        return Request(tuple(columns), frozenset(as_text), request.empty_rows)

    def _renamed(self, chunk: Chunk, request: Request) -> Chunk:
        return replace(
            chunk,
            columns={name: chunk.columns[str(self.spellings[name])] for name in request.columns},
            is_one_of_many=True,
        )

    def shards(self) -> list[Table]:
        return [Member(shard, self) for shard in self.table.shards()]

    def records_read(self) -> int:
        return self.table.records_read()

    def starting_at(self, records: int) -> Table:
        return Member(self.table.starting_at(records), self)


class ManyTable(Table):
    def __init__(self, tables: Sequence[Table], label: str) -> None:
        first = tables[0]
        self.members = [Member(table, first) for table in tables]
        self.label, self.names, self.separator = label, first.names, first.separator
        self.rows, self.is_counted = (
            sum(table.rows for table in tables),
            all(table.is_counted for table in tables),
        )
        self.paths, self.assumptions = (
            [path for table in tables for path in table.paths],
            [counted(len(tables), "file")],
        )
        self.fits_in_memory = sum(table.content.size for table in tables) <= MEMORY_BYTES and all(
            table.fits_in_memory for table in tables
        )
        self.fits_in_memory &= self.rows * len(self.names) <= MEMORY_BYTES // 4

    def chunks(self, request: Request) -> Iterator[Chunk]:
        first = 0
        for member in self.members:
            for chunk in member.chunks(request):
                yield replace(chunk, first=first)
                first += chunk.count
            for assumption in member.assumptions:
                self.assume(assumption)

    def first_chunk(self, request: Request) -> Chunk:
        chunks = (member.first_chunk(request) for member in self.members)
        return next(
            (chunk for chunk in chunks if chunk.count), self.members[0].first_chunk(request)
        )

    def sample(self) -> Chunk:
        return self.members[0].table.sample()

    def files(self) -> list[Table]:
        return list(self.members)
