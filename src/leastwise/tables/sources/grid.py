"""What text files and workbooks share: chunks of rows below a header, and a footer to cut off."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from leastwise.core.arrays import Integers
from leastwise.tables.sources import reasons
from leastwise.tables.sources.footer import FOOTER_ROWS, count_remarks, count_summary, holds_sums
from leastwise.tables.sources.layout import Layout
from leastwise.tables.sources.rows import Row
from leastwise.tables.sources.sieve import DataRows
from leastwise.tables.table import Chunk, RawColumn, Request, Table


class RawChunk(NamedTuple):
    """A chunk that may still end in a footer."""

    frame: pl.DataFrame
    row_numbers: Integers
    set_aside: Counter[str]  # how many rows among these held no data, by reason
    tail: Sequence[Row] = ()  # in the last chunk, the last few rows of the frame, whole and as text

    @classmethod
    def of(cls, rows: DataRows, *, ends_table: bool) -> "RawChunk":
        return cls(
            frame=rows.frame,
            row_numbers=rows.row_numbers,
            set_aside=rows.set_aside,
            tail=rows.frame.tail(FOOTER_ROWS).rows() if ends_table else [],
        )


class _Footer(NamedTuple):
    """The rows at the end of a table that look like no data."""

    summary: Sequence[Row]  # a row that is labelled as a total, and any statistics below it
    remarks: Sequence[Row]  # below those, with the empty rows

    def counts(self) -> Counter[str]:
        """How many rows it has, by the reason to leave them out."""
        counts = Counter(reasons.REMARK if any(row) else reasons.EMPTY for row in self.remarks)
        counts[reasons.TOTALS] = len(self.summary)
        return counts


class GridTable(Table):
    """A table that was laid out for people to read."""

    layout: Layout
    has_types = False

    @property
    def units(self) -> dict[str, str]:
        return self.layout.units

    @abstractmethod
    def raw_chunks(self, request: Request) -> Iterator[RawChunk]:
        """The rows below the header, with at least the requested columns."""

    def whole(self) -> "GridTable":
        """The table that this is a shard of."""
        return self

    @property
    def starts_file(self) -> bool:
        """Whether this has the file's first rows, as only one of its shards does."""
        return True

    def chunks(self, request: Request) -> Iterator[Chunk]:
        # Among rows to predict for, a label with nothing beside it is a row and not a remark.
        first_is_label = request.empty_rows and self.names[0] in request.as_text
        set_aside = Counter(self.layout.set_aside if self.starts_file else ())
        footer_rows = partial(self._footer_rows, first_is_label=first_is_label)
        yield from self._chunks(request, footer_rows, set_aside)
        self.set_aside = +set_aside

    def _chunks(
        self,
        request: Request,
        footer_rows: Callable[[RawChunk], Counter[str]],
        set_aside: Counter[str],
    ) -> Iterator[Chunk]:
        """The chunks without the footer. The rows that they lack are added to `set_aside`."""
        first = 0
        for raw in self.raw_chunks(request):
            footer = footer_rows(raw) if raw.tail else Counter()
            set_aside.update(raw.set_aside + footer)
            count = len(raw.frame) - footer.total()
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
        rows = raw.frame.head(count)
        return {name: rows.get_column(name) for name in request.columns}

    def _footer_rows(self, last: RawChunk, *, first_is_label: bool) -> Counter[str]:
        """The rows to cut off, by reason. A level may be called "Total", so a total must add up."""
        footer = self._find_footer(last, first_is_label=first_is_label)
        if not footer.summary:
            return footer.counts()

        number = last.row_numbers[-footer.counts().total()]
        rows_above = self.whole()._above_footer(first_is_label=first_is_label)
        if not holds_sums(footer.summary[0], self.names, rows_above):
            self.assume(
                f"row {number} is labelled as a total but does not hold the sums, so it was kept"
            )
            return footer._replace(summary=()).counts()
        self.assume(f"row {number} holds the column totals")
        return footer.counts()

    def _above_footer(self, *, first_is_label: bool) -> Iterator[Chunk]:
        """Every column, down to the row that is labelled as a total."""

        def footer_rows(last: RawChunk) -> Counter[str]:
            return self._find_footer(last, first_is_label=first_is_label).counts()

        return self._chunks(Request(tuple(self.names)), footer_rows, set_aside=Counter())

    def _find_footer(self, last: RawChunk, *, first_is_label: bool) -> _Footer:
        tail = last.tail
        remarks = count_remarks(tail, self.layout.usual, first_is_label=first_is_label)
        remarks_start = len(tail) - remarks
        summary_start = remarks_start - count_summary(tail[:remarks_start])
        return _Footer(summary=tail[summary_start:remarks_start], remarks=tail[remarks_start:])
