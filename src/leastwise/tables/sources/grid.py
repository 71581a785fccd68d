"""What text files and workbooks share: chunks of rows below a header, and a footer to cut off."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from leastwise.core.arrays import Integers
from leastwise.tables.sources.layout import Row, count_footer, is_total
from leastwise.tables.table import Part, Request, Table
from leastwise.wording import counted

FOOTER_ROWS = 20


class Chunk(NamedTuple):
    frame: pl.DataFrame
    numbers: Integers  # of its rows
    tail: Sequence[Row] = ()  # in the last chunk, the last few rows of the frame, whole and as text


class GridTable(Table):
    @abstractmethod
    def chunks(self, request: Request) -> Iterator[Chunk]:
        """The rows below the header, with at least the requested columns."""

    def whole(self) -> "GridTable":
        """The table that this is a shard of."""
        return self

    def parts(self, request: Request) -> Iterator[Part]:
        return self._parts(request, self._footer_length)

    def _parts(self, request: Request, footer_length: Callable[[Chunk], int]) -> Iterator[Part]:
        first = 0
        for chunk in self.chunks(request):
            count = len(chunk.frame) - (footer_length(chunk) if chunk.tail else 0)
            columns = {name: chunk.frame.get_column(name)[:count] for name in request.columns}
            yield Part(self.label, columns, count, chunk.numbers[:count], first)
            first += count

    def _footer_length(self, chunk: Chunk) -> int:
        tail, length = chunk.tail, count_footer(chunk.tail)
        if remarks := sum(any(row) for row in tail[len(tail) - length :]):
            self.assume(f"{counted(remarks, 'row')} of remarks below the table skipped")

        def rows_above() -> Iterator[Part]:
            return self.whole()._parts(Request(tuple(self.names)), lambda last: count_footer(last.tail) + 1)

        if length < len(tail) and is_total(tail[-length - 1], self.names, rows_above):
            length += 1
            self.assume(f"row {chunk.numbers[-length]} holds the column totals and was left out")
        return length
