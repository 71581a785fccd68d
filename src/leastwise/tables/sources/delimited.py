"""CSV and its relatives, read block by block.

polars parses each block that is regular. One that is not (ragged, commented, oddly quoted) goes
through the csv module, which can say what is wrong and where.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from copy import copy
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from leastwise.errors import DataError
from leastwise.options import ReadingOptions
from leastwise.parallel.threads import ahead
from leastwise.tables.sources.blocks import after_records, end_of_records, without_byte_order_marks
from leastwise.tables.sources.careful_parser import CarefulParser
from leastwise.tables.sources.content import CHUNK_BYTES, ByteRange, Content
from leastwise.tables.sources.fast_parser import FastParser
from leastwise.tables.sources.footer import FOOTER_ROWS
from leastwise.tables.sources.grid import GridTable, RawChunk
from leastwise.tables.sources.layout import SAMPLE_ROWS, find_layout, text_frame
from leastwise.tables.sources.quotes import split_records
from leastwise.tables.sources.rows import Row
from leastwise.tables.sources.separators import (
    ONE_COLUMN,
    SEPARATOR_NAMES,
    given_separator,
    is_false_split,
    separator_after_false_split,
    sniff_separator,
)
from leastwise.tables.sources.sieve import Sieve
from leastwise.tables.table import Chunk, Request, Table

# A file up to this size is parsed once and kept. A larger one is read again by each pass.
MEMORY_BYTES = 64 << 20
# How much of a file one worker of a cluster reads in one task.
SHARD_BYTES = 64 << 20
# The separator and the layout are found from this much of the file...
HEAD_BYTES = 256 << 10
# ...or from more, if that holds fewer records than this...
FEWEST_HEAD_RECORDS = 12
# ...and from at most this many, which leaves room for a long preamble of comments.
HEAD_RECORDS = 10 * SAMPLE_ROWS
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
        if self.layout.header:
            self.header = self._careful.with_spaces(lines[self.layout.position])
        self.assumptions += self.layout.assumptions
        self.rows = _estimated_rows(content.size, lines)
        body = sample[self.layout.start :]
        self._first_rows = [row for row in body if self._is_plain(row)]
        self._fast = FastParser(self.layout, self._careful, self._first_rows, options.decimal)
        # polars cannot skip the spaces that align columns, or that come before a quote.
        spaced_quote = f'{self.separator} "'
        self._is_padded = self.separator == " " or any(spaced_quote in line for line in lines)

    # Opening.

    def _first_lines(self, skipped: int) -> list[str]:
        """The first records, unsplit. There are SAMPLE_ROWS of them below any comments."""
        head = ""
        lines: list[str] = []
        with closing(self.content.text(self._encoding, self.assume, HEAD_BYTES)) as blocks:
            for block in blocks:
                head += without_byte_order_marks(block).decode()
                lines = split_records(head, HEAD_RECORDS + skipped)
                if len(lines) > FEWEST_HEAD_RECORDS + skipped or len(head) > CHUNK_BYTES // 4:
                    break
        if len(lines) > FEWEST_HEAD_RECORDS and len(head) >= HEAD_BYTES:
            lines.pop()  # it may stop inside quotes
        comments = list(takewhile(_may_be_preamble, lines[skipped:]))
        return lines[: skipped + len(comments) + SAMPLE_ROWS] or [""]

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
        sample = list(self._careful.records("\n".join(lines)))
        self.layout = find_layout(sample, self.label, expected, skip_rows)
        return sample

    def _is_plain(self, row: Row) -> bool:
        return len(row) == len(self.names) and not self.layout.usual.is_comment(row)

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
        sieve = self._sieve(request)
        raw = self._parse(block, self.layout.start + 1, request, sieve, ends_file=False).chunk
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
        sieve = self._sieve(request)
        for block in blocks:
            ends_file = block.is_last and reaches_end
            parsed = self._parse(block, number, request, sieve, ends_file=ends_file)
            if sieve.has_ended and not reaches_end:  # a later shard would not know
                raise DataError(f"{self.label} holds a second table, so it must be read whole.")
            number += parsed.records
            self._records_read += parsed.records
            yield parsed.chunk

    def _sieve(self, request: Request) -> Sieve:
        return Sieve(
            self.layout, self.label, keep_empty=request.empty_rows, separator=self.separator
        )

    def _blocks(self, size: int | None = None) -> Iterator[_Block]:
        """The text below the header, cut between records."""
        text = self.content.text(self._encoding, self.assume, size, self._byte_range)
        pieces = map(without_byte_order_marks, text)
        parser = self._careful
        held = after_records(pieces, self.layout.start if self.starts_file else 0, parser)
        for piece in pieces:
            end = end_of_records(held, parser) if len(piece) >= SMALLEST_BLOCK_BYTES else 0
            if end:
                yield _Block(text=held[:end], is_last=False)
            held = held[end:] + piece
        yield _Block(text=held, is_last=True)

    def _parse(
        self, block: _Block, first_number: int, request: Request, sieve: Sieve, *, ends_file: bool
    ) -> _ParsedBlock:
        """The rows of a block whose first record has this row number."""
        tail = self._last_lines(block.text) if ends_file else []
        is_even = all(len(row) == len(self.names) for row in tail)
        is_regular = is_even and sieve.is_within_data and not self._is_padded
        frame = self._fast.parse(block.text, request) if is_regular else None
        if frame is None:
            return self._parse_carefully(block, first_number, sieve, ends_file=ends_file)
        row_numbers = np.arange(first_number, first_number + len(frame))
        chunk = RawChunk(frame=frame, row_numbers=row_numbers, set_aside=Counter(), tail=tail)
        return _ParsedBlock(chunk=chunk, records=len(frame))

    def _last_lines(self, text: bytes) -> list[Row]:
        """The lines that a footer could be in, each split into cells."""
        lines = text.removesuffix(b"\n").rsplit(b"\n", FOOTER_ROWS)[-FOOTER_ROWS:]
        parser = self._careful
        return [next(parser.records(line.decode()), []) for line in lines]

    def _parse_carefully(
        self, block: _Block, first_number: int, sieve: Sieve, *, ends_file: bool
    ) -> _ParsedBlock:
        records = self._careful.checked_records(
            block.text, first_number=first_number, usual=self.layout.usual, ends_file=ends_file
        )
        rows = sieve.sift(records, first_number, is_last=block.is_last)
        chunk = RawChunk.of(rows, ends_table=ends_file or sieve.has_ended)
        return _ParsedBlock(chunk=chunk, records=len(records))

    # Shards.

    def shards(self) -> list[Table]:
        byte_ranges = self.content.byte_ranges(SHARD_BYTES)
        if len(byte_ranges) <= 1:
            return [self]
        return [self._shard(byte_range, self._records_before) for byte_range in byte_ranges]

    @property
    def starts_file(self) -> bool:
        return self._byte_range is None or self._byte_range.start == 0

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


def _may_be_preamble(line: str) -> bool:
    return line.startswith("#") or not line.strip()


def _estimated_rows(size: int, first_lines: list[str]) -> int:
    """How many lines a file of this size has, if they are as long as its first."""
    characters = sum(len(line) + 1 for line in first_lines)
    return size * len(first_lines) // characters
