"""The batches of an Arrow stream, a DuckDB relation, a cursor or an iterable, as polars frames.

They are drawn on the caller's thread, since a connection such as sqlite's serves no other.
"""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from leastwise.errors import DataError, LeastwiseError
from leastwise.support.frames import Frame, frame_kind, is_cursor
from leastwise.support.wording import counted, listed
from leastwise.tables.names import tidy_names
from leastwise.tables.sources.frames import FEWEST_SLICE_ROWS, FrameTable
from leastwise.tables.sources.python_cells import column_of
from leastwise.tables.table import RawColumn, Request

# A cursor's cells are Python objects. So few stay in cache while they are turned into columns.
FETCHED_CELLS = 1 << 15
# DuckDB's own batches have a million rows, which is gigabytes if they are wide.
DUCKDB_BATCH_ROWS = 1 << 16


class Batch(NamedTuple):
    frame: pl.DataFrame  # under tidy names
    header: Sequence[object]  # the names as the source gave them
    frame_kind: str


def batches_of(source: Frame, label: str) -> Iterator[Batch]:
    """The source's rows, once. Each batch has the first one's columns, in the first one's order."""
    rows = 0
    names = None
    try:
        for number, batch in enumerate(_drawn(source, label), 1):
            if not batch.header:  # as in a bare DataFrame(), which stands for no rows
                continue
            names = names or batch.frame.columns
            yield _in_order(batch, names, place=f"{label}, batch {number:,}")
            rows += len(batch.frame)
    except LeastwiseError:
        raise
    except Exception as error:  # it is the caller's own code or driver, and may raise anything
        reason = str(error).partition("\n")[0].rstrip(".")
        raise DataError(
            f"Reading {label} failed after {counted(rows, 'row')}, with "
            f"{type(error).__name__}: {reason}. Mend that, and open it afresh."
        ) from error
    if not rows:
        raise DataError(
            f"No rows came from {label}: it is empty, or it has been read already. "
            "It can be read only once, so open it afresh, or run its query again."
        )


def _drawn(source: Frame, label: str) -> Iterator[Batch]:
    is_duckdb = hasattr(type(source), "to_arrow_reader")
    if is_duckdb and find_spec("pyarrow") and source.description:
        # A connection warns that Arrow costs it a copy, but fetching tuples would cost far more.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            reader = source.to_arrow_reader(DUCKDB_BATCH_ROWS)
        for batch in reader:
            yield _from_arrow(batch, label)._replace(frame_kind="polars")
    elif hasattr(type(source), "__arrow_c_stream__"):
        kind = frame_kind(source)
        for batch in _arrow_batches(source):
            yield _from_frame(batch, label)._replace(frame_kind=kind)
    elif is_cursor(source):
        yield from _fetched(source, label)
    else:
        for item in source:
            yield _from_frame(item, label)


def _arrow_batches(source: Frame) -> Iterable[Frame]:
    """By pyarrow if it is there, since polars reads a stream on a thread of its own."""
    if hasattr(source, "read_next_batch"):
        return cast(Iterable[Frame], source)
    if not find_spec("pyarrow"):
        return pl.scan_arrow_c_stream(source).collect_batches(lazy=True)
    pyarrow = import_module("pyarrow")
    return cast(Iterable[Frame], pyarrow.RecordBatchReader.from_stream(source))


def _fetched(cursor: Frame, label: str) -> Iterator[Batch]:
    """A cursor on the server may describe its columns only after the first fetch."""
    is_deferred = isinstance(getattr(cursor, "name", None), str)
    if not (is_deferred or cursor.description):
        raise DataError(f"There is no result in {label}. Execute a SELECT on it first.")
    rows = cursor.fetchmany(FEWEST_SLICE_ROWS)
    header = [column[0] for column in cursor.description]
    names = tidy_names(header).names
    while rows:
        if isinstance(rows[0], Mapping):
            rows = [row.values() for row in rows]
        yield Batch(frame=_frame_of_rows(rows, names), header=header, frame_kind="polars")
        rows = cursor.fetchmany(max(FEWEST_SLICE_ROWS, FETCHED_CELLS // len(names)))


def _frame_of_rows(rows: Sequence[Iterable[object]], names: list[str]) -> pl.DataFrame:
    """By slices of one list, since `zip(*rows)` keeps the garbage collector busy."""
    cells: list[object] = []
    for row in rows:
        cells.extend(row)
    width = len(names)
    if len(cells) != len(rows) * width:
        raise ValueError(f"its rows do not all have the {counted(width, 'column')} it describes")
    return pl.DataFrame([column_of(cells[at::width]).alias(name) for at, name in enumerate(names)])


def _from_frame(item: Frame, label: str) -> Batch:
    if isinstance(item, pl.LazyFrame):
        item = item.collect()
    if not (isinstance(item, Mapping) or hasattr(item, "columns")):
        raise DataError(
            f"Each item of {label} must be a frame or a dict of columns, but one is of type "
            f"{type(item).__name__}. Yield frames or, for paths or rows, pass a list."
        )
    if frame_kind(item) == "pyarrow":
        return _from_arrow(item, label)
    if isinstance(item, Mapping):
        item = {name: _detached(cells) for name, cells in item.items()}
    table = FrameTable(item, label)
    columns = table.columns(Request(tuple(table.names)))
    frame = pl.DataFrame({name: _as_series(column) for name, column in columns.items()})
    return Batch(frame=frame, header=table.header, frame_kind=table.frame_kind)


def _from_arrow(batch: Frame, label: str) -> Batch:
    header = batch.schema.names
    intervals = [field.name for field in batch.schema if "interval" in str(field.type)]
    if intervals:
        raise DataError(
            f"In {label}, the type of {listed(intervals)} is a calendar interval, which has no "
            "one length. Select it as a number of days or seconds, or leave it out."
        )
    frame = pl.DataFrame(batch.rename_columns(tidy_names(header).names))
    return Batch(frame=frame, header=header, frame_kind="pyarrow")


def _detached(cells: object) -> object:
    """A copy of an array, since the source may fill it again for the next batch."""
    return cells.copy() if isinstance(cells, np.ndarray) else cells


def _as_series(column: RawColumn) -> pl.Series:
    return column if isinstance(column, pl.Series) else pl.Series(column.copy())


def _in_order(batch: Batch, names: list[str], place: str) -> Batch:
    own = batch.frame.columns
    if own == names:
        return batch
    differences = []
    if lacking := [name for name in names if name not in own]:
        differences.append(f"lacks {listed(lacking)}")
    if extra := [name for name in own if name not in names]:
        differences.append(f"adds {listed(extra)}")
    if differences:
        raise DataError(
            f"{place}: it {' and '.join(differences)}. Give every batch the columns of the first."
        )
    return batch._replace(frame=pl.DataFrame([batch.frame[name] for name in names]))
