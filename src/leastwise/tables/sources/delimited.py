"""CSV and its relatives, read block by block.

polars parses each block that is regular. One that is not (ragged, commented, oddly quoted) goes
through the csv module, which can say what is wrong and where.
"""

import csv
import io
from collections.abc import Collection, Iterator
from contextlib import closing
from copy import copy
from itertools import islice
from typing import NamedTuple

import numpy as np

from leastwise.options import ReadingOptions
from leastwise.parallel.threads import ahead
from leastwise.tables.sources.careful_parser import CarefulParser
from leastwise.tables.sources.content import CHUNK_BYTES, ByteRange, Content
from leastwise.tables.sources.fast_parser import FastParser
from leastwise.tables.sources.footer import FOOTER_ROWS
from leastwise.tables.sources.grid import GridTable, RawChunk
from leastwise.tables.sources.layout import SAMPLE_ROWS, data_rows, find_layout, text_frame
from leastwise.tables.sources.rows import Row
from leastwise.tables.sources.separators import (
    ONE_COLUMN,
    SEPARATOR_NAMES,
    given_separator,
    is_false_split,
    separator_after_false_split,
    sniff_separator,
)
from leastwise.tables.table import Chunk, Request, Table

# A file up to this size is parsed once and kept. A larger one is read again by each pass.
MEMORY_BYTES = 64 << 20
# How much of a file one worker of a cluster reads in one task.
SHARD_BYTES = 64 << 20
# The separator and the layout are found from this much of the file...
HEAD_BYTES = 256 << 10
# ...and from at most this many lines, which leaves room for records that span several.
HEAD_LINES = 4 * SAMPLE_ROWS
# A smaller block joins the one before it, because a footer must lie within one chunk.
SMALLEST_BLOCK_BYTES = 64 << 10


class _Block(NamedTuple):
    text: bytes  # whole records
    is_last: bool


class _ParsedBlock(NamedTuple):
    chunk: RawChunk
    records: int  # with those that hold no data


class DelimitedTable(GridTable):
    """A text file with a record on each line, or a shard of one."""

    content: Content

    def __init__(
        self, content: Content, options: ReadingOptions, expected: Collection[str]
    ) -> None:
        self.content = content
        self.label = content.label
        self.assumptions = []
        self.fits_in_memory = content.size <= MEMORY_BYTES
        self._encoding = options.encoding
        self._byte_range: ByteRange | None = None  # of a shard
        self._records_before = 0  # in the shards before this one
        self._records_read = 0

        lines = self._first_lines(options.skip_rows or 0)
        sample = self._find_separator_and_layout(lines, options, expected)
        self.names = self.layout.names
        self.assumptions += self.layout.assumptions
        self.rows = _estimated_rows(content.size, lines)
        body = sample[self.layout.start :]
        self._first_rows = [row for row in body if len(row) == len(self.names)]
        self._fast = FastParser(self.layout, self.separator, self._first_rows, options.decimal)
        # polars cannot skip the spaces that align columns, or that come before a quote.
        spaced_quote = f'{self.separator} "'
        self._is_padded = self.separator == " " or any(spaced_quote in line for line in lines)

    # Opening.

    def _first_lines(self, skipped: int) -> list[str]:
        with closing(self.content.text(self._encoding, self.assume, HEAD_BYTES)) as blocks:
            head = next(blocks, b"").decode()
        lines = head.split("\n", HEAD_LINES + skipped)
        # The last piece is no line if it is the unsplit rest, or if the file goes on beyond it.
        may_go_on = len(head) > HEAD_BYTES // 2
        if len(lines) > 1 and (may_go_on or "\n" in lines[-1]):
            lines.pop()
        return lines

    def _find_separator_and_layout(
        self, lines: list[str], options: ReadingOptions, expected: Collection[str]
    ) -> list[Row]:
        """Set both, and return the first records as they are then split."""
        skip_rows = options.skip_rows
        if options.separator:
            return self._lay_out(given_separator(options.separator), lines, expected, skip_rows)
        unskipped = lines[skip_rows:]
        sample = self._lay_out(sniff_separator(unskipped), lines, expected, skip_rows)
        if is_false_split(self.separator, sample, self.layout, expected):
            separator = separator_after_false_split(self.separator, unskipped)
            sample = self._lay_out(separator, lines, expected, skip_rows)
        if self.separator not in (",", ONE_COLUMN):
            self.assume(f"separated by {SEPARATOR_NAMES[self.separator]}")
        return sample

    def _lay_out(
        self, separator: str, lines: list[str], expected: Collection[str], skip_rows: int | None
    ) -> list[Row]:
        """Adopt this separator and the layout that follows, and return the first records."""
        self.separator = separator
        records = self._careful.records("\n".join(lines))
        sample = list(islice(records, SAMPLE_ROWS + (skip_rows or 0)))
        self.layout = find_layout(sample, self.label, expected, skip_rows)
        return sample

    @property
    def _careful(self) -> CarefulParser:
        return CarefulParser(separator=self.separator, label=self.label)

    # Reading.

    def sample(self) -> Chunk:
        frame = text_frame(self._first_rows, self.names)
        return Chunk(
            label=self.label,
            columns=dict(frame.to_dict()),
            count=len(frame),
            numbering=self.layout.start + 1,
        )

    def first_chunk(self, request: Request) -> Chunk:
        block = next(self._blocks(CHUNK_BYTES // 8))  # a small one, as it will be read again
        raw = self._parse(block.text, self.layout.start + 1, request, ends_file=False).chunk
        return Chunk(
            label=self.label,
            columns=dict(raw.frame.to_dict()),
            count=len(raw.frame),
            numbering=raw.row_numbers,
        )

    def raw_chunks(self, request: Request) -> Iterator[RawChunk]:
        number = self.layout.start + self._records_before + 1
        self._records_read = 0
        reaches_end = self._byte_range is None or self._byte_range.stop == self.content.size
        blocks = self._blocks()
        if self._byte_range is None and self.content.size >= CHUNK_BYTES:
            blocks = ahead(blocks)  # read the next while this one is parsed
        for block in blocks:
            parsed = self._parse(
                block.text, number, request, ends_file=block.is_last and reaches_end
            )
            number += parsed.records
            self._records_read += parsed.records
            yield parsed.chunk

    def _blocks(self, size: int | None = None) -> Iterator[_Block]:
        """The text below the header, cut between records."""
        pieces = self.content.text(self._encoding, self.assume, size, self._byte_range)
        held = self._below_header(next(pieces, b""))
        for piece in pieces:
            if len(piece) < SMALLEST_BLOCK_BYTES or self._ends_inside_quotes(held):
                held += piece
            else:
                yield _Block(text=held, is_last=False)
                held = piece
        yield _Block(text=held, is_last=True)

    def _below_header(self, text: bytes) -> bytes:
        starts_file = self._byte_range is None or self._byte_range.start == 0
        if not starts_file:
            return text
        stream = io.BytesIO(text)
        records = csv.reader(map(bytes.decode, stream), delimiter=self.separator)
        for _ in islice(records, self.layout.start):
            pass
        return stream.read()

    def _ends_inside_quotes(self, text: bytes) -> bool:
        if b'"' not in text or text.count(b'"') % 2 == 0:
            return False
        if len(text) >= MEMORY_BYTES:  # no cell is so long: let the parser report the quote
            return False
        return self._careful.has_open_quote(text)  # the odd one may be an inch mark

    def _parse(
        self, text: bytes, first_number: int, request: Request, *, ends_file: bool
    ) -> _ParsedBlock:
        """The rows of a block whose first record has this row number."""
        tail = self._last_lines(text) if ends_file else []
        is_regular = not self._is_padded and all(len(row) == len(self.names) for row in tail)
        frame = self._fast.parse(text, request) if is_regular else None
        if frame is None:
            return self._parse_carefully(text, first_number, request, ends_file=ends_file)
        row_numbers = np.arange(first_number, first_number + len(frame))
        chunk = RawChunk(frame=frame, row_numbers=row_numbers, tail=tail)
        return _ParsedBlock(chunk=chunk, records=len(frame))

    def _last_lines(self, text: bytes) -> list[Row]:
        """The lines that a footer could be in, each split into cells."""
        lines = text.removesuffix(b"\n").rsplit(b"\n", FOOTER_ROWS)[-FOOTER_ROWS:]
        parser = self._careful
        return [next(parser.records(line.decode()), []) for line in lines]

    def _parse_carefully(
        self, text: bytes, first_number: int, request: Request, *, ends_file: bool
    ) -> _ParsedBlock:
        records = self._careful.checked_records(
            text, first_number=first_number, width=len(self.names), ends_file=ends_file
        )
        numbered = enumerate(records, first_number)
        frame, row_numbers = data_rows(
            numbered, self.layout, self.label, keep_empty=request.empty_rows, assume=self.assume
        )
        tail = frame.tail(FOOTER_ROWS).rows() if ends_file else []
        chunk = RawChunk(frame=frame, row_numbers=row_numbers, tail=tail)
        return _ParsedBlock(chunk=chunk, records=len(records))

    # Shards.

    def shards(self) -> list[Table]:
        byte_ranges = self.content.byte_ranges(SHARD_BYTES)
        if len(byte_ranges) <= 1:
            return [self]
        return [self._shard(byte_range, self._records_before) for byte_range in byte_ranges]

    def records_read(self) -> int:
        return self._records_read

    def starting_at(self, records: int) -> Table:
        return self._shard(self._byte_range, records_before=records)

    def whole(self) -> GridTable:
        return self._shard(byte_range=None, records_before=0)

    def _shard(self, byte_range: ByteRange | None, records_before: int) -> "DelimitedTable":
        shard = copy(self)
        shard._byte_range = byte_range
        shard._records_before = records_before
        return shard


def _estimated_rows(size: int, first_lines: list[str]) -> int:
    """How many lines a file of this size has, if they are as long as its first."""
    characters = sum(len(line) + 1 for line in first_lines)
    return size * len(first_lines) // characters
