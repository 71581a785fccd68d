"""A table, whatever its source: names, and parts of raw columns that can be read again and again."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from leastwise.core.arrays import Integers
from leastwise.support.wording import quoted
from leastwise.tables.names import find_column

RawColumn: TypeAlias = Any  # a NumPy array of numbers, or a polars series of anything


class Cell(NamedTuple):
    """A cell to point at in a message."""

    place: str
    text: str

    def __str__(self) -> str:
        return f"{self.place}: {quoted(self.text)}"


@dataclass(eq=False, slots=True)
class Chunk:
    """Consecutive rows of a table."""

    label: str
    columns: dict[str, RawColumn]
    count: int
    numbering: (
        int | Integers
    )  # the row numbers that a spreadsheet would show, or the first of a run of them
    first: int = 0  # how many rows of the table come before
    is_one_of_many: bool = False  # whether the table has other files
    derived: dict[Any, Any] = field(default_factory=dict)  # what has been parsed from the columns

    def row_numbers(self) -> Integers:
        return (
            np.arange(self.count) + self.numbering
            if isinstance(self.numbering, int)
            else self.numbering
        )

    def place(self, row: int, column: str) -> str:
        number = self.numbering + row if isinstance(self.numbering, int) else self.numbering[row]
        return f"{self.label}, row {number}, column {quoted(column)}"

    def series(self, name: str) -> pl.Series:
        column = self.columns[name]
        return (
            column if isinstance(column, pl.Series) else pl.Series(name, column, nan_to_null=True)
        )


class Request(NamedTuple):
    """What a reader needs of a table."""

    columns: tuple[str, ...]
    as_text: frozenset[str] = (
        frozenset()
    )  # columns whose spelling matters, though they may look like numbers
    empty_rows: bool = False  # whether a row of empty cells counts


class Table(ABC):
    label: str
    names: list[str]
    assumptions: list[str]  # for the note on how the table was read; reading may add to them
    rows: int
    is_counted = False  # whether `rows` is exact
    fits_in_memory = True
    is_distributed = False
    paths: Sequence[Path] = ()
    content: Any = None
    frame_kind = "polars"
    separator = ","  # it hints at the decimal mark

    @abstractmethod
    def chunks(self, request: Request) -> Iterator[Chunk]:
        """At least one part, in order."""

    def first_chunk(self, request: Request) -> Chunk:
        return next(self.chunks(request))

    def sample(self) -> Chunk:
        """The first rows of every column, in which to look for the table's conventions."""
        return self.first_chunk(Request(tuple(self.names)))

    @property
    def units(self) -> dict[str, str]:
        """Of each column, where a row below the header gives them."""
        return {}

    def files(self) -> list["Table"]:
        return [self]

    def shards(self) -> list["Table"]:
        """Pieces of one file, for workers to read apart."""
        return [self]

    def records_read(self) -> int:
        """Once a shard has been read: how far the row numbers have advanced."""
        return self.rows

    def starting_at(self, records: int) -> "Table":
        """This shard, with its row numbers following those of so many records before it."""
        return self

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def find(self, name: str) -> str:
        return name if name in self.positions else find_column(name, self.names, self.label)

    def assume(self, assumption: str) -> None:
        if assumption not in self.assumptions:
            self.assumptions.append(assumption)

    def notes(self) -> list[str]:
        """One short note on how the table was read, if anything had to be assumed."""
        if not self.assumptions:
            return []
        more = f"; and {len(self.assumptions) - 8} more" if len(self.assumptions) > 8 else ""
        return [f"Read {self.label}: {'; '.join(self.assumptions[:8])}{more}."]
