"""Some of a table's rows, as a table of their own.

Its rows have the positions that they would have in a file without the others, so folds, samples
and the kinds of columns are that file's. Messages keep the row numbers of the whole.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from leastwise.core.arrays import Integers, Mask
from leastwise.tables.sources.distributed import DistributedTable, Work
from leastwise.tables.table import Chunk, Excluded, Request, Table

if TYPE_CHECKING:
    from dask.delayed import Delayed


@dataclass(frozen=True, slots=True)
class Choice:
    """Which rows are kept. Each pass works it out again, so nothing is stored for a row."""

    request: Request  # what `is_kept` reads
    is_kept: Callable[[Chunk], Mask]
    # How many rows are kept, by the position at which a chunk of the whole table starts.
    counts: dict[int, int]
    excluded: Excluded

    def widen(self, request: Request) -> Request:
        """The request, with the columns that it takes to choose the rows."""
        return request._replace(
            columns=tuple(dict.fromkeys([*request.columns, *self.request.columns])),
            as_text=request.as_text | self.request.as_text,
        )

    def kept_before(self, position: int) -> int:
        """How many rows are kept before a chunk or a shard that starts here."""
        return sum(count for first, count in self.counts.items() if first < position)

    def kept_rows(self, chunks: Iterator[Chunk], request: Request) -> Iterator[Chunk]:
        """Consecutive chunks with only the kept rows. One is empty only if they all are."""
        kept = None
        is_any_kept = False
        for chunk in chunks:
            first = self.kept_before(chunk.first) if kept is None else kept.first + kept.count
            kept = self.only_kept(chunk, request, first)
            if kept.count:
                is_any_kept = True
                yield kept
        if kept is not None and not is_any_kept:
            yield kept

    def only_kept(self, chunk: Chunk, request: Request, first: int) -> Chunk:
        rows = np.flatnonzero(self.is_kept(chunk))
        return replace(
            chunk,
            columns={name: chunk.columns[name][rows] for name in request.columns},
            count=len(rows),
            numbering=chunk.row_numbers()[rows],
            first=first,
            derived={},
        )


class Subset(Table):
    """The chosen rows of a table."""

    is_counted = True

    def __init__(self, whole: Table, choice: Choice) -> None:
        self.whole = whole
        self.choice = choice
        self.rows = sum(choice.counts.values())
        self.excluded = choice.excluded
        self.label = whole.label
        self.names = whole.names
        self.header = whole.header
        self.assumptions = whole.assumptions  # the same list, as reading adds to it
        self.fits_in_memory = whole.fits_in_memory
        self.paths = whole.paths
        self.separator = whole.separator
        self.frame_kind = whole.frame_kind
        self.features = whole.features

    def chunks(self, request: Request) -> Iterator[Chunk]:
        return self.choice.kept_rows(self.whole.chunks(self.choice.widen(request)), request)

    def first_chunk(self, request: Request) -> Chunk:
        head = self.whole.first_chunk(self.choice.widen(request))
        kept = self.choice.only_kept(head, request, first=0)
        if kept.count:
            return kept
        return next((chunk for chunk in self.chunks(request) if chunk.count), kept)

    def find(self, name: str) -> str:
        return self.whole.find(name)

    def index_table(self, row_numbers: Integers | None = None) -> Table | None:
        """Of the whole, whose row numbers the chosen rows keep."""
        return self.whole.index_table(row_numbers)

    def sample(self) -> Chunk:
        """Of the whole, since its conventions, such as the decimal mark, hold for every row."""
        return self.whole.sample()

    @property
    def units(self) -> dict[str, str]:
        return self.whole.units

    def files(self) -> list[Table]:
        """Whole, likewise: they only show each file's conventions."""
        return self.whole.files()

    def notes(self) -> list[str]:
        return self.whole.notes()


class DistributedSubset(DistributedTable, Subset):
    """The chosen rows of a table on a cluster. Each worker chooses among its own."""

    whole: DistributedTable

    def tasks(self, request: Request, work: Work) -> list["Delayed"]:
        on_kept_rows = partial(_work_on_kept_rows, self.choice, request, work)
        return self.whole.tasks(self.choice.widen(request), on_kept_rows)


def subset(whole: Table, choice: Choice) -> Subset:
    """The chosen rows, measured wherever the whole table's would be."""
    if isinstance(whole, DistributedTable):
        return DistributedSubset(whole, choice)
    return Subset(whole, choice)


def _work_on_kept_rows(
    choice: Choice, request: Request, work: Work, chunks: Iterator[Chunk]
) -> object:
    return work(choice.kept_rows(chunks, request))
