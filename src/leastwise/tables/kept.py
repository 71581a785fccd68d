"""Columns that are copied from a table to the output, with their values unchanged."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from leastwise.core.arrays import Integers
from leastwise.errors import DataError
from leastwise.support.frames import Frame, TableSource, frame_kind
from leastwise.support.wording import quoted
from leastwise.tables.printing import as_text
from leastwise.tables.sources.frames import as_frame


def joined(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The frames as one. A column whose types differ gets one that holds every value, or text."""
    pieces = list(frames)
    for name in pieces[0].columns:
        columns = _of_one_type([piece[name] for piece in pieces])
        pieces = [_with(piece, column) for piece, column in zip(pieces, columns, strict=True)]
    return pl.concat(pieces, rechunk=False)


def conformed(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """The frame in the types that a file was begun with. Refused if a value would change."""
    for name, dtype in schema.items():
        column = _exactly_as(frame[name], dtype)
        if column is None:
            raise DataError(
                f"Column {quoted(name)} is of type {dtype} at first, but of type "
                f"{frame[name].dtype} further on, and the output can hold only one. "
                "Give it one type in every file, or write to .csv or .jsonl."
            )
        frame = _with(frame, column)
    return frame


def in_frame_like(data: Frame, output: pl.DataFrame, kept: Mapping[str, int]) -> Frame:
    """The output in the data's own kind of frame and, for pandas, with its index.

    `kept` gives the position in the data of each of the output's first columns. They are taken
    from the data itself, because polars lacks some of the other libraries' types.
    """
    kind = frame_kind(data)
    index = data.index if kind == "pandas" else None
    kept = {name: at for name, at in kept.items() if at < data.shape[1]}  # y is not among X's
    figures = output.drop(pl.selectors.by_name(*kept)) if kept else output
    frame = as_frame(figures, kind, index)
    for at, (name, position) in enumerate(kept.items()):
        if kind == "pandas":
            frame.insert(at, name, data.iloc[:, position].copy())
        else:
            frame = frame.add_column(at, name, data.column(position))
    return frame


def own_cells(
    data: TableSource,
    cells: pl.DataFrame,
    positions: Mapping[str, int],
    row_numbers: Integers | None,
) -> Frame | None:
    """Cells from these rows, in the data's own kind of frame and types. None if polars has them.

    `positions` are those of the data's columns. Any other column is only converted.
    """
    kind = frame_kind(data)
    if row_numbers is None or kind == "polars" or not hasattr(data, "take"):
        return None
    frame: Frame = data
    own = as_frame(cells, kind)
    rows = row_numbers - 1
    for at, name in enumerate(cells.columns):
        if name not in positions or positions[name] >= frame.shape[1]:  # derived, or in the index
            continue
        if kind == "pandas":
            own[name] = frame.iloc[rows, positions[name]].reset_index(drop=True)
        else:
            own = own.set_column(at, name, frame.column(positions[name]).take(rows))
    return own


def own_rows(
    data: TableSource,
    cells: pl.DataFrame,
    positions: Mapping[str, int],
    row_numbers: Integers | None,
) -> Frame | None:
    """As `own_cells`, where None stands for every row. For pandas, the rows keep their index."""
    kind = frame_kind(data)
    if kind == "polars" or not hasattr(data, "take"):
        return None
    frame: Frame = data
    if row_numbers is None:
        row_numbers = np.arange(1, len(frame) + 1)
    own: Frame = own_cells(data, cells, positions, row_numbers)
    if kind == "pandas":
        own.index = frame.index if len(row_numbers) == len(frame) else frame.index[row_numbers - 1]
    return own


def _with(frame: pl.DataFrame, column: pl.Series) -> pl.DataFrame:
    is_same = frame[column.name].dtype == column.dtype
    return frame if is_same else frame.with_columns(column)


def _of_one_type(columns: list[pl.Series]) -> list[pl.Series]:
    for dtype in dict.fromkeys(column.dtype for column in columns):
        attempts = [_exactly_as(column, dtype) for column in columns]
        converted = [column for column in attempts if column is not None]
        if len(converted) == len(columns):
            return converted
    return [as_text(column) for column in columns]


def _exactly_as(column: pl.Series, dtype: pl.DataType) -> pl.Series | None:
    """The column in this type, or None if that would change a value or its meaning."""
    if column.dtype == dtype:
        return column
    if column.null_count() == len(column):
        return pl.Series(column.name, [None] * len(column), dtype=dtype)
    if dtype == pl.String:
        return as_text(column)
    are_numbers = column.dtype.is_numeric() and dtype.is_numeric()
    are_instants = column.dtype in (pl.Date, pl.Datetime) and dtype in (pl.Date, pl.Datetime)
    if not (are_numbers or are_instants):
        return None
    converted = column.cast(dtype, strict=False)
    is_unchanged = converted.cast(column.dtype, strict=False).equals(column)
    return converted if is_unchanged else None
