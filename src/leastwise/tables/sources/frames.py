"""Tables that arrive with typed columns: frames in memory, and columnar files."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np
import polars as pl

from leastwise.core.arrays import Integers
from leastwise.core.rows import shared_slices
from leastwise.errors import DataError
from leastwise.support.frames import Frame, frame_kind
from leastwise.tables.names import tidy_names
from leastwise.tables.sources.conversion import from_columns, from_pandas, from_rows
from leastwise.tables.table import Chunk, RawColumn, Request, Table

if TYPE_CHECKING:
    import pandas

# A query up to this size is collected once and kept. A larger one is run again by each pass.
MEMORY_CELLS = 1 << 24
# How much of a larger one is collected at a time. Each column of a chunk costs some time under
# the GIL, so with smaller chunks the threads would wait for each other.
STREAMED_CHUNK_CELLS = 1 << 22
# The rows on which a fit is rehearsed are this many times fewer, since they are read again.
REHEARSED_ONE_IN = 4
# How much of it one worker of a cluster reads in one task.
SHARD_CELLS = 1 << 23
# However wide the table, a slice of it has this many rows, so as to be worth its overhead.
FEWEST_SLICE_ROWS = 1000

# Without this, polars panics at a file or a frame that has times at an offset such as +05:30.
# It looks at the environment afresh in each of its threads, so the setting has to stay. It is
# made on import so that a cluster's workers have it too.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


class FrameTable(Table):
    """Columns in memory. Only those that are asked for are converted, and no number is copied."""

    is_counted = True

    def __init__(self, frame: Frame, label: str) -> None:
        self.label = label
        self.frame_kind = frame_kind(frame)
        self._is_of_arrays = isinstance(frame, Mapping)
        # A shallow copy keeps these rows when the caller edits their own, from pandas 3 on.
        if self.frame_kind == "pandas":
            frame = frame.copy(deep=False)
        elif isinstance(frame, pl.DataFrame):
            frame = frame.clone()
        else:
            with read_errors(label):
                frame = _as_polars(frame, label)
        self.frame = frame
        self.rows = len(frame)
        self.header = list(frame.columns)
        self.names, self.assumptions = tidy_names(self.header)

    @property
    def shares_memory(self) -> bool:
        """Whether its numbers may change when the caller edits their own."""
        return self.frame_kind == "pandas" or self._is_of_arrays

    def find(self, name: str) -> str:
        """A level of a pandas index becomes one more column, once it is asked for by name."""
        try:
            return super().find(name)
        except DataError:
            if name not in self._index_levels:
                raise
        self.positions[name] = len(self.names)
        self.names.append(name)
        self.header = [*self.header, name]
        return name

    def index_table(self, row_numbers: Integers | None = None) -> Table | None:
        if not self._index_levels:
            return None
        import pandas

        levels = pandas.DataFrame({name: self._index_level(name) for name in self._index_levels})
        return FrameTable(
            levels if row_numbers is None else levels.iloc[row_numbers - 1], self.label
        )

    @cached_property
    def _index_levels(self) -> dict[str, int]:
        """Their positions in the index, by name. Dates that have no name are called "index"."""
        if self.frame_kind != "pandas":
            return {}
        index = self.frame.index
        holds_dates = index.dtype.name.startswith(("datetime", "period"))
        names = ["index"] if holds_dates and index.name is None else index.names
        return {
            name: at
            for at, name in enumerate(names)
            if isinstance(name, str) and name not in self.positions
        }

    def _index_level(self, name: str) -> "pandas.Series":
        level = self.frame.index.get_level_values(self._index_levels[name])
        return level.to_series().reset_index(drop=True)

    def chunks(self, request: Request) -> Iterator[Chunk]:
        whole = _as_chunk(self.columns(request), self.rows, self.label)
        width = len(whole.columns) + 1
        for rows in shared_slices(self.rows, width):
            yield Chunk(
                label=self.label,
                columns={name: _cut(column, rows) for name, column in whole.columns.items()},
                count=rows.stop - rows.start,
                numbering=rows.start + 1,
                first=rows.start,
                utc_offsets=whole.utc_offsets,
            )

    def at_once(self, request: Request) -> Chunk:
        return Chunk(label=self.label, columns=self.columns(request), count=self.rows, numbering=1)

    def columns(self, request: Request) -> dict[str, RawColumn]:
        """Found by position, because the frame's own names may repeat, or may not be text."""
        names = request.columns
        positions = self.positions
        if self.frame_kind != "pandas":
            return {name: self.frame.to_series(positions[name]) for name in names}
        wanted = {positions[name] for name in names}
        series = {at: column for at, (_, column) in enumerate(self.frame.items()) if at in wanted}
        series |= {
            positions[name]: self._index_level(name) for name in self._index_levels.keys() & names
        }
        return {
            name: from_pandas(series[positions[name]], as_numbers=name in request.as_numbers)
            for name in names
        }


class LazyTable(Table):
    """A polars query, such as the scan of a Parquet file. A large one is read in batches."""

    is_counted = True

    def __init__(self, query: pl.LazyFrame, label: str) -> None:
        self.label = label
        with read_errors(label):
            given = query.collect_schema().names()
            self.rows = query.select(pl.len()).collect().item()
        self.header = given
        self.names, self.assumptions = tidy_names(self.header)
        self.query = query.select(pl.nth(at).alias(name) for at, name in enumerate(self.names))
        self.fits_in_memory = self.rows * len(given) <= MEMORY_CELLS
        self._rows_before = 0  # in the table that this is a slice of

    def chunks(self, request: Request) -> Iterator[Chunk]:
        with read_errors(self.label):
            for chunk in self._chunks(self._selected(request), request):
                yield replace(chunk, numbering=self._rows_before + chunk.first + 1)

    def _chunks(self, query: pl.LazyFrame, request: Request) -> Iterator[Chunk]:
        if self.fits_in_memory:
            return FrameTable(query.collect(), self.label).chunks(request)
        batch_rows = STREAMED_CHUNK_CELLS // (len(request.columns) + 1)
        batches = query.collect_batches(chunk_size=batch_rows, lazy=True)
        # NumPy needs each column in one piece, and polars joins the pieces without the GIL.
        return chunk_for_each((batch.rechunk() for batch in batches), request, self.label)

    def first_chunk(self, request: Request) -> Chunk:
        head = self._slice(0, self._rows_holding(STREAMED_CHUNK_CELLS // REHEARSED_ONE_IN))
        with read_errors(self.label):
            return next(chunk_for_each([head._selected(request).collect()], request, self.label))

    def _selected(self, request: Request) -> pl.LazyFrame:
        names = self.columns_to_read(request)
        return self.query.select(pl.nth(self.positions[name]) for name in names)

    def shards(self) -> list[Table]:
        size = self._rows_holding(SHARD_CELLS)
        starts = range(0, max(1, self.rows), size)  # even an empty table has one
        return [self._slice(start, size) for start in starts]

    def _rows_holding(self, cells: int) -> int:
        return max(FEWEST_SLICE_ROWS, cells // len(self.names))

    def _slice(self, start: int, size: int) -> "LazyTable":
        piece = copy(self)
        piece.query = self.query.slice(start, size)
        piece.rows = min(size, self.rows - start)
        piece.fits_in_memory = True
        piece._rows_before = start
        return piece


def chunk_for_each(frames: Iterable[pl.DataFrame], request: Request, label: str) -> Iterator[Chunk]:
    """Consecutive frames, which have tidy names and are of a chunk's size, as a table's chunks."""
    first = 0
    for frame in frames:
        columns: dict[str, RawColumn] = {name: frame.get_column(name) for name in request.columns}
        yield _as_chunk(columns, len(frame), label, first)
        first += len(frame)


def _as_chunk(columns: dict[str, RawColumn], count: int, label: str, first: int = 0) -> Chunk:
    """Times at a bare offset go into UTC, and the chunk notes the offset."""
    zones = {name: zone for name, column in columns.items() if (zone := _bare_offset(column))}
    return Chunk(
        label=label,
        columns=columns | {name: _in_utc(columns[name]) for name in zones},
        count=count,
        numbering=first + 1,
        first=first,
        utc_offsets={name: _in_seconds(zone) for name, zone in zones.items()},
    )


def as_frame(frame: pl.DataFrame, kind: str, index: "pandas.Index | None" = None) -> Frame:
    """The same columns in a frame of this library."""
    if kind == "pandas":
        import pandas

        columns = {column.name: _as_array(column) for column in frame}
        converted = pandas.DataFrame(columns, index, copy=False)
        for name, dtype in frame.schema.items():
            if isinstance(dtype, pl.Datetime) and dtype.time_zone:  # NumPy has only given UTC
                in_utc = converted[name].dt.tz_localize("UTC")
                converted[name] = in_utc.dt.tz_convert(dtype.time_zone)
        return converted
    if kind == "pyarrow":
        return frame.to_arrow(compat_level=pl.CompatLevel.oldest())
    return frame


def _as_array(column: pl.Series) -> np.ndarray:
    """Text that is mostly empty, as notes are, is quicker to place than to convert."""
    if column.dtype != pl.String or 2 * column.null_count() <= len(column):
        return column.to_numpy(writable=True)
    texts = np.full(len(column), None, object)
    if column.null_count() < len(column):
        texts[column.is_not_null().to_numpy()] = column.drop_nulls().to_numpy()
    return texts


@contextmanager
def read_errors(label: str) -> Iterator[None]:
    """Turn polars' errors into a message for the user."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise DataError(
            f"{label} cannot be read as a table: {reason}. Check that it is whole."
        ) from None


def _as_polars(data: Frame, label: str) -> pl.DataFrame:
    if isinstance(data, Mapping):
        return from_columns(data, label)
    if isinstance(data, list):
        return from_rows(data, label)
    return pl.DataFrame(data, strict=False)


def _cut(column: RawColumn, rows: slice) -> RawColumn:
    """A series is several times quicker to cut by its own method than by an index."""
    if isinstance(column, np.ndarray):
        return column[rows]
    return column.slice(rows.start, rows.stop - rows.start)


def _bare_offset(column: RawColumn) -> str | None:
    """The zone of times at an offset such as +05:30, which polars cannot work with."""
    zone = column.dtype.time_zone if isinstance(column.dtype, pl.Datetime) else None
    return zone if zone and zone.startswith(("+", "-")) else None


def _in_seconds(offset: str) -> int:
    digits = offset[1:].replace(":", "")
    minutes = int(digits[:2]) * 60 + int(digits[2:4] or 0)
    return -60 * minutes if offset.startswith("-") else 60 * minutes


def _in_utc(column: RawColumn) -> RawColumn:
    return cast(pl.Series, column).dt.convert_time_zone("UTC")
