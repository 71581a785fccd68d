"""Tables that arrive with typed columns: frames in memory, and columnar files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from leastwise.core.rows import block_slices
from leastwise.errors import DataError
from leastwise.tables.names import tidy_names
from leastwise.tables.table import Chunk, RawColumn, Request, Table

MEMORY_CELLS = 1 << 24
STREAMED_CHUNK_CELLS, SHARD_CELLS = 1 << 21, 1 << 23


class FrameTable(Table):
    """Columns in memory. Only those that are asked for are converted, and numbers are not copied."""

    is_counted = True

    def __init__(self, frame: Any, label: str) -> None:
        self.label, self.frame_kind = label, frame_kind(frame)
        if self.frame_kind != "pandas" and not isinstance(frame, pl.DataFrame):
            with read_errors(label):
                frame = pl.DataFrame(frame, strict=False)
        self.frame, self.rows = frame, len(frame)
        self.names, self.assumptions = tidy_names(frame.columns)

    def chunks(self, request: Request) -> Iterator[Chunk]:
        positions = self.positions
        if self.frame_kind == "pandas":
            wanted = {positions[name] for name in request.columns}
            given = {
                at: column for at, (_, column) in enumerate(self.frame.items()) if at in wanted
            }
            columns = {name: _from_pandas(given[positions[name]]) for name in request.columns}
        else:
            columns = {name: self.frame.to_series(positions[name]) for name in request.columns}
        width = len(columns) + 1
        for rows in block_slices(self.rows, width, width):
            pieces = {name: column[rows] for name, column in columns.items()}
            yield Chunk(self.label, pieces, rows.stop - rows.start, rows.start + 1, rows.start)


class LazyTable(Table):
    """A polars query, such as the scan of a Parquet file. A large one is read in batches."""

    is_counted = True

    def __init__(self, query: pl.LazyFrame, label: str) -> None:
        self.label, self.offset = label, 0
        with read_errors(label):
            given = query.collect_schema().names()
            self.rows = query.select(pl.len()).collect().item()
        self.names, self.assumptions = tidy_names(given)
        self.query = query.select(pl.nth(at).alias(name) for at, name in enumerate(self.names))
        self.fits_in_memory = self.rows * len(given) <= MEMORY_CELLS

    def chunks(self, request: Request) -> Iterator[Chunk]:
        query = self.query.select(
            pl.nth(self.positions[name]) for name in request.columns or self.names[:1]
        )
        with read_errors(self.label):
            if self.fits_in_memory:
                frames: Iterable[pl.DataFrame] = [query.collect()]
            else:
                frames = query.collect_batches(
                    chunk_size=STREAMED_CHUNK_CELLS // (len(request.columns) + 1), lazy=True
                )
            first = 0
            for frame in frames:
                for chunk in FrameTable(frame, self.label).chunks(request):
                    yield replace(
                        chunk,
                        first=first + chunk.first,
                        numbering=self.offset + first + chunk.first + 1,
                    )
                first += len(frame)

    def first_chunk(self, request: Request) -> Chunk:
        return next(
            self._slice(0, max(1000, STREAMED_CHUNK_CELLS // len(self.names))).chunks(request)
        )

    def shards(self) -> list[Table]:
        size = max(1000, SHARD_CELLS // len(self.names))
        return [self._slice(start, size) for start in range(0, max(1, self.rows), size)]

    def _slice(self, start: int, size: int) -> "LazyTable":
        piece = copy(self)
        piece.query, piece.offset, piece.rows = (
            self.query.slice(start, size),
            start,
            min(size, self.rows - start),
        )
        piece.fits_in_memory = True
        return piece


def frame_kind(frame: Any) -> str:
    """The library in whose frames results go back to the caller."""
    packages = {base.__module__.partition(".")[0] for base in type(frame).__mro__}
    return next((kind for kind in ("pandas", "pyarrow") if kind in packages), "polars")


def as_frame(frame: pl.DataFrame, kind: str, index: Any = None) -> Any:
    if kind == "pandas":
        import pandas

        return pandas.DataFrame(
            {column.name: column.to_numpy(writable=True) for column in frame}, index, copy=False
        )
    return frame.to_arrow(compat_level=pl.CompatLevel.oldest()) if kind == "pyarrow" else frame


def _from_pandas(column: Any) -> RawColumn:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiu":
        return column.to_numpy()
    if column.dtype.name.startswith("period"):
        column = column.dt.to_timestamp()
    if column.dtype.name == "category":  # of whatever type its labels are
        labels = pl.Series([*map(str, column.cat.categories), None], dtype=pl.String).cast(
            pl.Categorical
        )
        return labels.gather(column.cat.codes.to_numpy().astype(np.int64))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "bmM":
        return pl.Series(
            column.to_numpy().astype(
                f"{column.dtype.kind}8[us]" if column.dtype.kind != "b" else bool
            )
        )
    try:
        return pl.from_pandas(column)
    except (
        ImportError,
        TypeError,
        ValueError,
        OverflowError,
        NotImplementedError,
    ):  # no pyarrow, or no Arrow type
        return pl.Series(
            [
                None if absent else str(cell)
                for cell, absent in zip(column, column.isna(), strict=True)
            ],
            dtype=pl.String,
        )


@contextmanager
def read_errors(label: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise DataError(
            f"{label} cannot be read as a table: {reason}. Check that it is whole."
        ) from None
