"""JSON with an object for each row: in an array, or one on each line."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import polars as pl

from leastwise.tables.sources.content import Content
from leastwise.tables.sources.delimited import MEMORY_BYTES
from leastwise.tables.sources.frames import FrameTable, read_errors
from leastwise.tables.table import Chunk, Request, Table

# Python writes these, though JSON has no such words. An infinity is refused later, with its row.
_CONSTANTS = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}


def open_json(content: Content, encoding: str | None, *, is_array: bool) -> Table:
    if not is_array and content.size > MEMORY_BYTES:
        return LargeJsonLinesTable(content, encoding)
    assumptions: list[str] = []
    text = b"".join(content.text(encoding, assumptions.append))
    with read_errors(content.label):
        if is_array:
            frame = pl.read_json(_standard(text), infer_schema_length=None)
        else:
            frame = pl.read_ndjson(_standard_lines(text), infer_schema_length=None)
    table = FrameTable(frame, content.label)
    table.assumptions += assumptions
    return table


class LargeJsonLinesTable(Table):
    """JSON Lines that each pass reads again, block by block, once the columns are known."""

    content: Content
    is_counted = True
    fits_in_memory = False

    def __init__(self, content: Content, encoding: str | None) -> None:
        self.content = content
        self.label = content.label
        self.assumptions = []
        self.rows = 0
        self._encoding = encoding
        columns = pl.DataFrame()
        with read_errors(self.label):
            for frame in self._frames(schema=None):
                columns = pl.concat([columns, frame.clear()], how="diagonal_relaxed")
                self.rows += len(frame)
        self._schema = columns.schema
        empty = FrameTable(columns, self.label)
        self.names = empty.names
        self.assumptions += empty.assumptions

    def chunks(self, request: Request) -> Iterator[Chunk]:
        rows_before = 0
        with read_errors(self.label):
            for frame in self._frames(self._schema):
                for chunk in FrameTable(frame, self.label).chunks(request):
                    first = rows_before + chunk.first
                    yield replace(chunk, first=first, numbering=first + 1)
                rows_before += len(frame)

    def _frames(self, schema: pl.Schema | None) -> Iterator[pl.DataFrame]:
        for block in self.content.text(self._encoding, self.assume):
            if not block.isspace():
                lines = _standard_lines(block)
                yield pl.read_ndjson(lines, schema=schema, infer_schema_length=None)


def _standard_lines(text: bytes) -> bytes:
    if not _may_hold_constants(text):
        return text
    return b"\n".join(map(_standard, text.split(b"\n")))


def _standard(document: bytes) -> bytes:
    """The same JSON without NaN or Infinity. If it is malformed, polars is left to say so."""
    if _may_hold_constants(document):
        with suppress(ValueError):
            return json.dumps(json.loads(document, parse_constant=_CONSTANTS.get)).encode()
    return document


def _may_hold_constants(text: bytes) -> bool:
    return b"NaN" in text or b"Infinity" in text
