"""What text files and workbooks share: chunks of rows below a header, and a footer to cut off."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from leastwise.core.arrays import Integers
from leastwise.support.wording import counted
from leastwise.tables.sources.layout import Layout, Row, count_footer, count_summary, holds_sums
from leastwise.tables.table import Chunk, Request, Table

FOOTER_ROWS = 20


class RawChunk(NamedTuple):
    frame: pl.DataFrame
    numbers: Integers  # of its rows
    tail: Sequence[Row] = ()  # in the last chunk, the last few rows of the frame, whole and as text


class GridTable(Table):
    layout: Layout

    @property
    def units(self) -> dict[str, str]:
        return self.layout.units

    @abstractmethod
    def raw_chunks(self, request: Request) -> Iterator[RawChunk]:
        """The rows below the header, with at least the requested columns."""

    def whole(self) -> "GridTable":
        """The table that this is a shard of."""
        return self

    def chunks(self, request: Request) -> Iterator[Chunk]:
        return self._chunks(
            request,
            partial(self._footer_length, request.empty_rows and self.names[0] in request.as_text),
        )

    def _chunks(
        self, request: Request, footer_length: Callable[[RawChunk], int]
    ) -> Iterator[Chunk]:
        first = 0
        for raw_chunk in self.raw_chunks(request):
            count = len(raw_chunk.frame) - (footer_length(raw_chunk) if raw_chunk.tail else 0)
            columns = {name: raw_chunk.frame.get_column(name)[:count] for name in request.columns}
            yield Chunk(self.label, columns, count, raw_chunk.numbers[:count], first)
            first += count

    def _footer_length(self, first_is_label: bool, raw_chunk: RawChunk) -> int:
        tail, length = raw_chunk.tail, count_footer(raw_chunk.tail, first_is_label)
        if remarks := sum(any(row) for row in tail[len(tail) - length :]):
            self.assume(f"{counted(remarks, 'row')} of remarks below the table skipped")
        if not (summary := count_summary(tail[: len(tail) - length])):
            return length

        def rows_above() -> Iterator[Chunk]:
            return self.whole()._chunks(
                Request(tuple(self.names)), lambda last: _with_summary(last.tail, first_is_label)
            )

        number = raw_chunk.numbers[-length - summary]
        if not holds_sums(tail[-length - summary], self.names, rows_above):
            self.assume(
                f"row {number} is labelled as a total but does not hold the sums, so it was kept"
            )
            return length
        self.assume(
            f"row {number} holds the column totals and was left out"
            + ", with the rows below it" * (summary > 1)
        )
        return length + summary


def _with_summary(tail: Sequence[Row], first_is_label: bool) -> int:
    length = count_footer(tail, first_is_label)
    return length + count_summary(tail[: len(tail) - length])
