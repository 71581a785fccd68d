"""What text files and workbooks share: chunks of rows below a header, and a footer to cut off."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from leastwise.core.arrays import Integers
from leastwise.support.wording import counted
from leastwise.tables.sources.footer import count_remarks, count_summary, holds_sums
from leastwise.tables.sources.layout import Layout
from leastwise.tables.sources.rows import Row
from leastwise.tables.table import Chunk, RawColumn, Request, Table


class RawChunk(NamedTuple):
    """A chunk that may still end in a footer."""

    frame: pl.DataFrame
    row_numbers: Integers
    tail: Sequence[Row] = ()  # in the last chunk, the last few rows of the frame, whole and as text


class _Footer(NamedTuple):
    """The rows at the end of a table that look like no data."""

    summary: Sequence[Row]  # a row that is labelled as a total, and any statistics below it
    remarks: Sequence[Row]  # below those, with the empty rows

    @property
    def length(self) -> int:
        return len(self.summary) + len(self.remarks)


class GridTable(Table):
    """A table that was laid out for people to read."""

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
        # Among rows to predict for, a label with nothing beside it is a row and not a remark.
        first_is_label = request.empty_rows and self.names[0] in request.as_text
        return self._chunks(request, partial(self._footer_length, first_is_label=first_is_label))

    def _chunks(
        self, request: Request, footer_length: Callable[[RawChunk], int]
    ) -> Iterator[Chunk]:
        first = 0
        for raw in self.raw_chunks(request):
            count = len(raw.frame)
            if raw.tail:
                count -= footer_length(raw)
            yield Chunk(
                label=self.label,
                columns=self._columns(raw, count, request),
                count=count,
                numbering=raw.row_numbers[:count],
                first=first,
            )
            first += count

    def _columns(self, raw: RawChunk, count: int, request: Request) -> dict[str, RawColumn]:
        """The requested columns of the first `count` rows, which are those above any footer."""
        return {name: raw.frame.get_column(name)[:count] for name in request.columns}

    def _footer_length(self, last: RawChunk, *, first_is_label: bool) -> int:
        """How many rows to cut off. A level may be called "Total", so a total must add up."""
        footer = _find_footer(last.tail, first_is_label=first_is_label)
        written = [row for row in footer.remarks if any(row)]
        if written:
            self.assume(f"{counted(len(written), 'row')} of remarks below the table skipped")
        if not footer.summary:
            return len(footer.remarks)

        number = last.row_numbers[-footer.length]
        rows_above = self.whole()._above_footer(first_is_label=first_is_label)
        if not holds_sums(footer.summary[0], self.names, rows_above):
            self.assume(
                f"row {number} is labelled as a total but does not hold the sums, so it was kept"
            )
            return len(footer.remarks)
        assumption = f"row {number} holds the column totals and was left out"
        if len(footer.summary) > 1:
            assumption += ", with the rows below it"
        self.assume(assumption)
        return footer.length

    def _above_footer(self, *, first_is_label: bool) -> Iterator[Chunk]:
        """Every column, down to the row that is labelled as a total."""

        def footer_length(last: RawChunk) -> int:
            return _find_footer(last.tail, first_is_label=first_is_label).length

        return self._chunks(Request(tuple(self.names)), footer_length)


def _find_footer(tail: Sequence[Row], *, first_is_label: bool) -> _Footer:
    remarks_start = len(tail) - count_remarks(tail, first_is_label=first_is_label)
    summary_start = remarks_start - count_summary(tail[:remarks_start])
    return _Footer(summary=tail[summary_start:remarks_start], remarks=tail[remarks_start:])
