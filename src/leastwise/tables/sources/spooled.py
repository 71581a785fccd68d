"""Rows that come only once, kept so that they can be reread: in memory, or past a size on disk."""

import io
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.core.spool import full_disk_errors
from leastwise.tables.names import tidy_names
from leastwise.tables.sources import frames
from leastwise.tables.sources.batches import Batch
from leastwise.tables.sources.frames import FrameTable, chunk_for_each
from leastwise.tables.sources.shared_types import SeenTypes, concatenated, in_types
from leastwise.tables.table import Chunk, Request, Table

# A number's size. Long text counts as several cells, so that it cannot fill memory unnoticed.
_BYTES_PER_CELL = 8
# Each batch has some overhead however few its rows, so no more than these wait to be joined.
_MOST_WAITING = 1000
# A piece is smaller than a file's chunk, since the rows that were held still take up memory.
_PIECES_TO_A_CHUNK = 2


class _Stored(NamedTuple):
    """Where one column of one piece is in the file."""

    offset: int
    size: int
    dtype: str | None  # NumPy's, if it is bare numbers and not in Arrow's format


class _Spool:
    """Pieces of a table in a nameless file, by column, so that a pass reads only what it needs."""

    def __init__(self, pieces: Iterable[pl.DataFrame]) -> None:
        with full_disk_errors():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._pieces: list[dict[str, _Stored]] = []
        self.rows = 0
        seen = SeenTypes()
        for piece in pieces:
            seen.add(piece)
            with full_disk_errors():
                self._pieces.append({column.name: self._write(column) for column in piece})
                self._file.flush()
            self.rows += len(piece)
        self._dtypes = seen.shared()

    def pieces(self, names: Iterable[str]) -> Iterator[pl.DataFrame]:
        for piece in self._pieces:
            yield in_types((self._read(name, piece[name]) for name in names), self._dtypes)

    def _write(self, column: pl.Series) -> _Stored:
        offset = self._file.tell()
        if column.dtype in (pl.Float64, pl.Float32, pl.Int64) and not column.null_count():
            numbers = column.to_numpy()
            return _Stored(offset, self._file.write(numbers.data), numbers.dtype.str)
        packed = column.to_frame().write_ipc_stream(None, compression="lz4")
        return _Stored(offset, self._file.write(packed.getbuffer()), dtype=None)

    def _read(self, name: str, stored: _Stored) -> pl.Series:
        with self._lock:
            self._file.seek(stored.offset)
            content = self._file.read(stored.size)
        if stored.dtype is None:
            return pl.read_ipc_stream(io.BytesIO(content)).to_series()
        return pl.Series(name, np.frombuffer(content, stored.dtype))


class SpooledTable(Table):
    """The rows of at least one batch. They are all drawn here, and last as long as this does."""

    is_counted = True

    def __init__(self, batches: Iterator[Batch], label: str) -> None:
        first, self.header, self.frame_kind = next(batches)
        self.label = label
        self.names, self.assumptions = tidy_names(self.header)
        pieces = _even_pieces(chain([first], (batch.frame for batch in batches)))
        held = []
        cells = 0
        for piece in pieces:
            held.append(piece)
            cells += _cells(piece)
            if cells > frames.MEMORY_CELLS:
                self.fits_in_memory = False
                break
        self._kept: FrameTable | _Spool
        if self.fits_in_memory:
            self._kept = FrameTable(concatenated(held).rechunk(), label)
        else:
            self._kept = _Spool(chain(_emptied(held), pieces))
        self.rows = self._kept.rows
        self.is_private = not self.fits_in_memory

    def chunks(self, request: Request) -> Iterator[Chunk]:
        if isinstance(self._kept, FrameTable):
            return self._kept.chunks(request)
        names = self.columns_to_read(request)
        return chunk_for_each(self._kept.pieces(names), request, self.label)


def _cells(frame: pl.DataFrame) -> int:
    return max(len(frame) * frame.width, int(frame.estimated_size()) // _BYTES_PER_CELL)


def _even_pieces(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Small batches joined and large ones cut, to about one size. Only a sole piece is empty."""
    waiting: list[pl.DataFrame] = []
    cells = 0
    is_any_given = False
    piece_cells = frames.STREAMED_CHUNK_CELLS // _PIECES_TO_A_CHUNK
    for batch in batches:
        longest = max(frames.FEWEST_SLICE_ROWS, piece_cells // max(1, batch.width))
        for part in batch.iter_slices(longest) if len(batch) > longest else [batch]:
            waiting.append(part)
            cells += _cells(part)
            if 2 * cells > piece_cells:
                yield concatenated(waiting)
                is_any_given = True
                waiting = []
                cells = 0
            elif len(waiting) > _MOST_WAITING:
                waiting = [concatenated(waiting).rechunk()]
    if cells or not is_any_given:
        yield concatenated(waiting)


def _emptied(held: list[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Each in turn, letting go of it."""
    while held:
        yield held.pop(0)
