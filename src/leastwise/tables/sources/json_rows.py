"""JSON with an object for each row: in an array, or one on each line."""

import io
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

import polars as pl

from leastwise.tables.sources.content import Content
from leastwise.tables.sources.delimited import MEMORY_BYTES
from leastwise.tables.sources.frames import FrameTable, read_errors
from leastwise.tables.sources.python_cells import column_of
from leastwise.tables.table import Chunk, Request, Table

# Python writes these, though JSON has no such words. An infinity is refused later, with its row.
_CONSTANTS = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}
_FRACTION = r"^-?[0-9]+\.[0-9]"

_Row = dict[str, object] | None


def open_json(content: Content, encoding: str | None, *, is_array: bool) -> Table:
    if not is_array and content.size > MEMORY_BYTES:
        return LargeJsonLinesTable(content, encoding)
    assumptions: list[str] = []
    text = b"".join(content.text(encoding, assumptions.append))
    with read_errors(content.label):
        if is_array:
            text = _standard(text)
            frame = _with_numbers_kept(pl.read_json(text, infer_schema_length=None), _array(text))
        else:
            text = _standard_lines(text)
            frame = _with_numbers_kept(pl.read_ndjson(text, infer_schema_length=None), _lines(text))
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
        self.header = empty.header
        self.assumptions += empty.assumptions

    def chunks(self, request: Request) -> Iterator[Chunk]:
        rows_before = 0
        with read_errors(self.label):
            for frame in self._frames(self._schema):
                for chunk in FrameTable(frame, self.label).chunks(request):
                    yield chunk.after(rows_before)
                rows_before += len(frame)

    def _frames(self, schema: pl.Schema | None) -> Iterator[pl.DataFrame]:
        for block in self.content.text(self._encoding, self.assume):
            if not block.isspace():
                lines = _standard_lines(block)
                frame = pl.read_ndjson(lines, schema=schema, infer_schema_length=None)
                yield _with_numbers_kept(frame, _lines(lines)) if schema else frame


def _with_numbers_kept(frame: pl.DataFrame, rows: Iterable[_Row]) -> pl.DataFrame:
    """Among text, polars makes text of 1.125, which may be read as 1125. The rows tell which it is.

    They are parsed only if some column may hold such a number.
    """
    doubtful = [column.name for column in frame if _may_hold_fractions(column)]
    if not doubtful:
        return frame
    objects = (row or {} for row in rows)
    cells = zip(*([row.get(name) for name in doubtful] for row in objects), strict=True)
    columns = zip(doubtful, cells, strict=True)
    return frame.with_columns(column_of(column).alias(name) for name, column in columns)


def _may_hold_fractions(column: pl.Series) -> bool:
    return column.dtype == pl.String and column.str.contains(_FRACTION).any()


def _array(text: bytes) -> Iterator[_Row]:
    yield from json.loads(text)


def _lines(text: bytes) -> Iterator[_Row]:
    return (json.loads(line) for line in io.BytesIO(text) if line.strip())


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
