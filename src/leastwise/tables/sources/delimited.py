"""CSV and its relatives, read chunk by chunk.

polars parses each chunk if it is regular. One that is not (ragged, commented, oddly quoted) goes through
the csv module, which can say what is wrong and where.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import closing
from copy import copy
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import DataError, OptionError
from leastwise.options import ReadingOptions
from leastwise.parallel.threads import ahead
from leastwise.support.wording import quoted
from leastwise.tables.cells.text import MISSING_NUMBER
from leastwise.tables.sources.content import CHUNK_BYTES, Content
from leastwise.tables.sources.grid import FOOTER_ROWS, GridTable, RawChunk
from leastwise.tables.sources.layout import (
    SAMPLE_ROWS,
    Layout,
    Row,
    count_footer,
    data_rows,
    find_layout,
)
from leastwise.tables.table import Chunk, Request, Table

MEMORY_BYTES = SHARD_BYTES = 64 << 20
SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
ONE_COLUMN = "\x1f"  # a separator that no line has
_PLAIN_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_END = "\x1e"


class DelimitedTable(GridTable):
    span: tuple[int, int] | None = None  # the bytes of a shard
    records_before = records = 0

    def __init__(
        self, content: Content, options: ReadingOptions, expected: Collection[str]
    ) -> None:
        self.content, self.label, self.encoding = content, content.label, options.encoding
        self.assumptions = []
        with closing(content.text(self.encoding, self.assume, 1 << 18)) as blocks:
            head = next(blocks, b"").decode()
        lines = head.split("\n", 4 * SAMPLE_ROWS + (options.skip_rows or 0))
        lines = (
            lines[:-1] if len(lines) > 1 and (len(head) > 1 << 17 or "\n" in lines[-1]) else lines
        )
        self.separator = (
            _given(options.separator) if options.separator else _sniff(lines[options.skip_rows :])
        )
        sample, self.layout = self._lay_out(lines, expected, options.skip_rows)
        if (
            not options.separator
            and self.separator in ", "
            and _is_one_column(sample, self.layout, expected)
        ):
            counts = {len(line.split()) for line in lines[options.skip_rows :] if line.strip()}
            self.separator = (
                " " if self.separator == "," and len(counts) == 1 and counts != {1} else ONE_COLUMN
            )
            sample, self.layout = self._lay_out(lines, expected, options.skip_rows)
        self.names = self.layout.names
        if self.separator in "\t;| " and not options.separator:
            self.assume(f"separated by {SEPARATOR_NAMES[self.separator]}")
        self.assumptions += self.layout.assumptions
        self.body = [row for row in sample[self.layout.start :] if len(row) == len(self.names)]
        self.rows = content.size * len(lines) // (sum(map(len, lines)) + len(lines))
        self.fits_in_memory = content.size <= MEMORY_BYTES
        self.is_padded = self.separator == " " or any(
            f'{self.separator} "' in line for line in lines
        )
        self.plain, self.marks = self._plain_columns(options)

    def _lay_out(
        self, lines: list[str], expected: Collection[str], skip_rows: int | None
    ) -> tuple[list[Row], Layout]:
        sample = list(islice(self._records("\n".join(lines)), SAMPLE_ROWS + (skip_rows or 0)))
        return sample, find_layout(sample, self.label, expected, skip_rows)

    def _plain_columns(self, options: ReadingOptions) -> tuple[dict[str, Any], list[str]]:
        """The columns that start with plain numbers, the type polars may parse each as, and marks for missing."""
        plain, marks = {}, set()
        for name, cells in zip(self.names, zip(*self.body[:64], strict=True), strict=False):
            numbers = {cell for cell in cells if _PLAIN_NUMBER.fullmatch(cell)}
            odd = set(cells) - numbers
            if (
                not numbers
                or options.decimal == ","
                or any(cell.casefold() not in MISSING_NUMBER for cell in odd)
            ):
                continue
            pointed = [cell for cell in numbers if not cell.removeprefix("-").isdecimal()]
            if not pointed:
                plain[name] = pl.Float64 if self.separator == "," else pl.Int64
            elif not all(map(_MAY_BE_THOUSANDS.fullmatch, pointed)):
                plain[name] = pl.Float64
            marks |= odd
        # A mark such as "None" may be a level in another column, so it is left to the column's own reading.
        return plain, sorted(marks & {"NA", "?", "NULL", "null", "N/A", "#N/A", "-"})

    def sample(self) -> Chunk:
        frame = pl.DataFrame(self.body, dict.fromkeys(self.names, pl.String), orient="row")
        return Chunk(self.label, frame.to_dict(), len(frame), self.layout.start + 1)

    def first_chunk(self, request: Request) -> Chunk:
        raw_chunk, _ = self.parse(
            next(self._texts(CHUNK_BYTES // 8))[0], self.layout.start + 1, request, is_last=False
        )
        return Chunk(self.label, raw_chunk.frame.to_dict(), len(raw_chunk.frame), raw_chunk.numbers)

    def raw_chunks(self, request: Request) -> Iterator[RawChunk]:
        number, self.records = self.layout.start + self.records_before + 1, 0
        ends_file = not self.span or self.span[1] == self.content.size
        for text, is_last in (
            self._texts() if self.content.size < CHUNK_BYTES or self.span else ahead(self._texts())
        ):
            raw_chunk, records = self.parse(text, number, request, is_last and ends_file)
            number, self.records = number + records, self.records + records
            yield raw_chunk

    def shards(self) -> list[Table]:
        spans = self.content.spans(SHARD_BYTES)
        return [self._with(span=span) for span in spans] if len(spans) > 1 else [self]

    def records_read(self) -> int:
        return self.records

    def starting_at(self, records: int) -> Table:
        return self._with(records_before=records)

    def whole(self) -> GridTable:
        return self._with(span=None, records_before=0)

    def _with(self, **changes: Any) -> "DelimitedTable":
        other = copy(self)
        vars(other).update(changes)
        return other

    def _texts(self, size: int | None = None) -> Iterator[tuple[bytes, bool]]:
        """Whole records below the header, and whether they are the last."""
        blocks = self.content.text(self.encoding, self.assume, size, self.span)
        source, above = (
            io.BytesIO(next(blocks, b"")),
            0 if self.span and self.span[0] else self.layout.start,
        )
        for _ in islice(csv.reader(map(bytes.decode, source), delimiter=self.separator), above):
            pass
        held = source.read()
        for block in blocks:
            if len(block) < 1 << 16 or self._ends_inside_quotes(
                held
            ):  # a footer must lie within one chunk
                held += block
            else:
                yield held, False
                held = block
        yield held, True

    def _ends_inside_quotes(self, text: bytes) -> bool:
        if b'"' not in text or text.count(b'"') % 2 == 0:
            return False
        return (
            len(text) < MEMORY_BYTES and not self._all_records(text)[1]
        )  # the odd one may be an inch mark

    def parse(
        self, text: bytes, number: int, request: Request, is_last: bool
    ) -> tuple[RawChunk, int]:
        """The rows of a chunk that starts at this row number, and how many records it held."""
        tail: list[Row] = []
        if is_last:
            lines = text.removesuffix(b"\n").rsplit(b"\n", FOOTER_ROWS)[-FOOTER_ROWS:]
            tail = [next(self._records(line.decode()), []) for line in lines]
        is_regular = not self.is_padded and all(len(row) == len(self.names) for row in tail)
        if is_regular and (frame := self._parse_regular(text, request)) is not None:
            return RawChunk(frame, np.arange(number, number + len(frame)), tail), len(frame)

        records, is_closed = self._all_records(text)
        last = number + len(records) - 1
        if not is_closed:
            raise DataError(
                f"{self.label}, row {last}: a quote opens and never closes. Close it, or remove it."
            )
        if is_last and records and not text.endswith(b"\n") and self._is_cut_short(records[-1]):
            raise DataError(
                f"{self.label}, row {last}: the file ends after {len(records[-1])} of {len(self.names)} cells, so "
                "it may have been cut short. Fetch it again, or complete or remove that row."
            )
        for row_number, row in enumerate(records, number) if self.separator == " " else ():
            if 0 < len(row) < len(self.names) and not row[0].startswith("#"):
                raise DataError(
                    f"{self.label}, row {row_number}: {len(row)} of {len(self.names)} cells, and spaces cannot "
                    "show which is missing. Write NA in its place."
                )
        frame, numbers = data_rows(
            enumerate(records, number), self.layout, self.label, request.empty_rows, self.assume
        )
        return RawChunk(frame, numbers, frame.tail(FOOTER_ROWS).rows() if is_last else ()), len(
            records
        )

    def _is_cut_short(self, row: Row) -> bool:
        return (
            len(row) < len(self.names)
            and not count_footer([[*row, ""]])
            and not row[0].startswith("#")
        )

    def _parse_regular(self, text: bytes, request: Request) -> pl.DataFrame | None:
        """The chunk, if every line is a row of data."""
        if not text or text.isspace():
            return None
        # With a projection polars no longer counts the cells in a row. Without quotes we can count them here.
        needed = {*request.columns, self.names[0]}
        project = len(needed) < len(self.names) and b'"' not in text
        wanted = [at for at, name in enumerate(self.names) if name in needed or not project]
        for numeric in (self.plain.keys() - request.as_text, set()):
            try:
                frame = pl.read_csv(
                    text,
                    has_header=False,
                    separator=self.separator,
                    schema={
                        name: self.plain[name] if name in numeric else pl.String
                        for name in self.names
                    },
                    columns=wanted if project else None,
                    null_values=self.marks
                    if numeric and self.marks and not request.as_text
                    else None,
                )
                break
            except pl.exceptions.PolarsError:
                continue
        else:
            return None
        if project:
            separators = np.count_nonzero(np.frombuffer(text, np.uint8) == ord(self.separator))
            if separators != len(frame) * (len(self.names) - 1):
                return None
        return None if self._has_junk(frame) else frame

    def _has_junk(self, frame: pl.DataFrame) -> bool:
        """Whether any row may be empty, a comment, or the header again."""
        first = frame.to_series(0)
        if first.dtype != pl.String:
            return (
                first.has_nulls()
                and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()
            )
        first = first.fill_null("").str.strip_chars()
        is_header = (first == self.layout.header[0]) if self.layout.header else False
        suspects = frame.filter((first == "") | first.str.starts_with("#") | is_header)
        last = suspects.to_series(-1).cast(pl.String).fill_null("").str.strip_chars()
        return bool(last.is_in(["", last.name]).any())

    def _records(self, text: str) -> Iterator[Row]:
        lines = io.StringIO(text)
        source = (
            (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
            if self.separator == " "
            else lines
        )
        try:
            yield from csv.reader(source, delimiter=self.separator, skipinitialspace=True)
        except csv.Error as error:
            raise DataError(
                f"{self.label} is not a table of text ({error}). Look for a quote left open."
            ) from None

    def _all_records(self, text: bytes) -> tuple[list[Row], bool]:
        """The records, and whether the last one closes its quotes."""
        records = list(self._records(text.decode().removesuffix("\n") + f"\n{_END}"))
        return (records[:-1], True) if records[-1] == [_END] else (records, False)


def _given(separator: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator, separator)
    if len(separator.encode()) != 1 or separator in '"\n\r':
        raise OptionError(
            f'separator must be one ASCII character, "tab" or "space", not {quoted(separator)}.'
        )
    return separator


def _sniff(lines: list[str]) -> str:
    """Titles, footers and quoted text mislead the sniffer, so it is shown the bare middle of the table."""
    lines = [
        re.sub(" +", " ", line.strip(" "))
        for line in re.sub(r'"[^"]*"', "x", "\n".join(lines)).split("\n")
    ]
    lines = [line for line in lines if line.strip() and not line.startswith("#")][:100]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATOR_NAMES)
    middle = lines[len(lines) // 2 : len(lines) - len(lines) // 6]
    for sample in (lines, middle, middle[:1]):
        for choices in ("\t;|,", " ") if sample is not lines else ("\t;|,",):
            try:
                return sniffer.sniff("\n".join(sample).replace("'", ""), choices).delimiter
            except csv.Error:
                continue
    return ONE_COLUMN


def _is_one_column(sample: list[Row], layout: Layout, expected: Collection[str]) -> bool:
    """Whether the cells only seem to be split, as "1,5" or "New York" would be under a one-word header."""
    above = [row for row in sample[: layout.start] if row]
    return (
        len(above) == 1
        and len(above[0]) == 1
        and not any(name.startswith("column_") for name in expected)
    )
