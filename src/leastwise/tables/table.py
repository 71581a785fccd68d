"""A table from any source: its column names, and chunks of raw columns that can be reread."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeGuard, TypeVar

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats, Integers
from leastwise.options import TableOptions
from leastwise.parallel.threads import in_order
from leastwise.support.progress import Progress
from leastwise.support.wording import counted, quoted
from leastwise.tables.names import find_column

if TYPE_CHECKING:
    from leastwise.tables.cells.column_types import ColumnType
    from leastwise.tables.sources.content import Content

T = TypeVar("T")

# Plain numbers may arrive as an array, so that they are not copied. All else is a series.
RawColumn: TypeAlias = Floats | pl.Series

TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)

# A column of text in which some cells came as numbers. Those have their value beside their text.
MIXED = pl.Struct({"printed": pl.String, "typed_number": pl.Float64})

# The note on how a table was read lists only so many assumptions, to stay short.
ASSUMPTIONS_SHOWN = 8


def is_mixed(column: RawColumn) -> TypeGuard[pl.Series]:
    return isinstance(column.dtype, pl.Struct) and column.dtype == MIXED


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
    # The row numbers that a spreadsheet would show, or only the first if they have no gaps.
    numbering: int | Integers
    first: int = 0  # how many rows of the table come before
    is_one_of_many: bool = False  # whether the table has other files
    file: int = 0  # the position of its own among them
    # In seconds, of the columns whose times came at a bare offset, and are now in UTC.
    utc_offsets: dict[str, int] = field(default_factory=dict)
    derived: dict[object, Any] = field(default_factory=dict)  # parsed from the columns so far

    def after(self, rows: int) -> "Chunk":
        """A frame's chunk, placed and numbered in a table that has so many rows above the frame."""
        first = rows + self.first
        return replace(self, first=first, numbering=first + 1)

    def row_numbers(self) -> Integers:
        if isinstance(self.numbering, int):
            return np.arange(self.count) + self.numbering
        return self.numbering

    def place(self, row: int, column: str) -> str:
        """Where a cell is, in words for a message."""
        number = self.numbering + row if isinstance(self.numbering, int) else self.numbering[row]
        return f"{self.label}, row {number}, column {quoted(column)}"

    def series(self, name: str) -> pl.Series:
        """A column as a series. A mixed one is its text."""
        column = self.columns[name]
        if not isinstance(column, pl.Series):
            return pl.Series(name, column, nan_to_null=True)
        return column.struct.field("printed") if is_mixed(column) else column

    def typed_numbers(self, name: str) -> pl.Series | None:
        """The numbers in a mixed column, with null for its other cells. None for other columns."""
        column = self.columns[name]
        return column.struct.field("typed_number") if is_mixed(column) else None


class Request(NamedTuple):
    """What a reader needs of a table."""

    columns: tuple[str, ...]
    # Columns whose spelling matters, though they may look like numbers.
    as_text: frozenset[str] = frozenset()
    # Columns that must be numbers, though a frame may have declared them categories.
    as_numbers: frozenset[str] = frozenset()
    empty_rows: bool = False  # whether a row of empty cells counts
    as_stored: bool = False  # whether a workbook's formats and merged cells are ignored


class Excluded(NamedTuple):
    """The rows of a larger table that a condition has left out."""

    rows: int
    undecided: int  # of those, the rows for which the condition is missing
    column_types: "tuple[ColumnType, ...]"  # how the condition's columns were read, in order


class Table(ABC):
    """Named columns that are read in chunks. A new source need only supply `chunks`."""

    label: str  # what messages call it
    names: list[str]
    header: Sequence[object] = ()  # the names as they are stored, before tidying
    assumptions: list[str]  # for the note on how the table was read; reading may add to them
    # How many rows of the file held no data, by reason. It is known once they have all been read.
    set_aside: Mapping[str, int] = MappingProxyType({})
    excluded: Excluded | None = None  # None unless its rows were chosen from a larger table
    rows: int
    is_counted = False  # whether `rows` is exact, and not an estimate
    fits_in_memory = True
    has_types = True  # whether it stores each column's type, as a frame does and a text file cannot
    is_distributed = False  # whether its passes run on Dask
    is_private = False  # whether its rows are in a file that only this process can read
    # The columns of X, if the target came apart from it. All are features, as if they were named.
    features: tuple[str, ...] = ()
    paths: Sequence[Path] = ()  # the local files behind it, which no output may overwrite
    content: "Content | None" = None  # the bytes of a table that is one file
    frame_kind = "polars"  # the library in whose frames results go back
    separator = ","  # it hints at the decimal mark

    @abstractmethod
    def chunks(self, request: Request) -> Iterator[Chunk]:
        """The rows in order, in at least one chunk."""

    def first_chunk(self, request: Request) -> Chunk:
        return next(self.chunks(request))

    def at_once(self, request: Request) -> Chunk | None:
        """Every row of some columns of plain numbers as one chunk, if that takes no reading."""
        return None

    def sample(self) -> Chunk:
        """The first rows of every column, in which to look for the table's conventions."""
        return self.first_chunk(Request(tuple(self.names)))

    def index_table(self, row_numbers: Integers | None = None) -> "Table | None":
        """The named or dated levels of any pandas index, for all its rows or for these."""
        return None

    def columns_to_read(self, request: Request) -> Sequence[str]:
        """The requested columns or else one, since with none there would be no rows to count."""
        return request.columns or self.names[:1]

    @property
    def units(self) -> dict[str, str]:
        """The unit of each column, where a row below the header gives them."""
        return {}

    # Passes. They run on this machine's threads, unless a subclass knows a better place.

    def map(
        self, request: Request, measure: Callable[[Chunk], T], options: TableOptions
    ) -> Iterator[T]:
        """Read the table once, and yield the measure of each chunk, in order."""
        chunks = self._chunks_with_progress(request, quiet=options.quiet)
        return in_order((partial(measure, chunk) for chunk in chunks), options.threads)

    def reduce(
        self,
        request: Request,
        measure: Callable[[Chunk], T],
        merge: Callable[[T, T], T],
        options: TableOptions,
    ) -> T:
        """Read the table once, and merge the measures of its chunks in a fixed order."""
        return reduce(merge, self.map(request, measure, options))

    def _chunks_with_progress(self, request: Request, *, quiet: bool) -> Iterator[Chunk]:
        with Progress(f"Reading {self.label}", self.rows, "rows", quiet=quiet) as progress:
            for chunk in self.chunks(request):
                yield chunk
                progress.advance(chunk.count)

    # Dividing the table among the workers of a cluster.

    def files(self) -> list["Table"]:
        """One table for each file."""
        return [self]

    def shards(self) -> list["Table"]:
        """Pieces of one file, for workers to read apart."""
        return [self]

    def records_read(self) -> int:
        """How far the row numbers have advanced, once this shard has been read."""
        return self.rows

    def starting_at(self, records: int) -> "Table":
        """This shard, with its row numbers following those of so many records before it."""
        return self

    # Names and notes.

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name."""
        if name in self.positions:
            return name
        return find_column(name, self.names, self.label)

    def assume(self, assumption: str) -> None:
        """Record, once, something that had to be guessed in order to read the table."""
        if assumption not in self.assumptions:
            self.assumptions.append(assumption)

    def notes(self) -> list[str]:
        """One short note on how the table was read, if anything had to be assumed."""
        if not self.assumptions and not self.set_aside:
            return []
        clauses = self.assumptions[:ASSUMPTIONS_SHOWN]
        not_shown = len(self.assumptions) - len(clauses)
        if not_shown:
            clauses.append(f"and {not_shown} more")
        clauses += [f"{counted(rows, 'row')} {reason}" for reason, rows in self.set_aside.items()]
        return [f"Read {self.label}: {'; '.join(clauses)}."]
