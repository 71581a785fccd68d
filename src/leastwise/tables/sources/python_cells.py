"""A column from cells that each have their own type, as in a list or a workbook.

Every cell has a say in the column's type, and no cell is changed to fit the others.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from types import NoneType

import numpy as np
import polars as pl

from leastwise.tables.cells.text import MISSING_NUMBER
from leastwise.tables.printing import as_clock
from leastwise.tables.table import MIXED

# Cells of these types need no tidying.
_PLAIN = frozenset([NoneType, str, bool, int, date, datetime, time, timedelta])
# pandas' marks for a missing value, by the names of their types, so that it need not be imported.
_PANDAS_MISSING = ("NAType", "NaTType")
_CONTAINERS = (list, tuple, dict, bytes, np.ndarray)
_INT64 = np.iinfo(np.int64)


class Percentage(float):
    """A number that is shown with a percent sign. It is 50 for 50%."""


def column_of(cells: Sequence[object]) -> pl.Series:
    """The cells as a series of the type that they share or, if there is none, as they print."""
    types = set(map(type, cells)) - {NoneType}
    if types == {float}:
        return pl.Series(cells, dtype=pl.Float64)
    if types == {int} and None not in cells:
        with suppress(OverflowError):  # which leaves those past 64 bits to be printed
            return pl.Series(np.array(cells, np.int64))
    if not types <= _PLAIN:
        cells = [_tidied(cell) for cell in cells]
    if any(issubclass(one, timedelta | np.timedelta64) for one in types):
        cells = [None if _marks_missing(cell) else cell for cell in cells]
    column = _of_shared_type(cells)
    return _as_printed(cells) if column is None else column


def printed(cell: object) -> str:
    """A cell as text, with every digit. A missing cell is empty."""
    if cell is None:
        return ""
    if isinstance(cell, Percentage):
        return repr(float(cell)).removesuffix(".0") + "%"
    if isinstance(cell, timedelta):
        return as_clock(cell)
    return str(cell)


def _tidied(cell: object) -> object:
    """NumPy's values as Python's own, and None for each library's missing value."""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return cell.astype(f"{cell.dtype.kind}8[us]").item()
    if isinstance(cell, np.generic):
        cell = cell.item()
    is_nan = isinstance(cell, float | Decimal) and cell != cell
    return None if is_nan or type(cell).__name__ in _PANDAS_MISSING else cell


def _marks_missing(cell: object) -> bool:
    return isinstance(cell, str) and cell.strip().lower() in MISSING_NUMBER


def _of_shared_type(cells: Sequence[object]) -> pl.Series | None:
    """None unless one of polars' types holds every cell as it is."""
    types = set(map(type, cells)) - {NoneType}

    def all_are(*wanted: type) -> bool:
        return all(issubclass(one, wanted) for one in types)

    if all_are(str) or all_are(bool) or all_are(time) or all_are(timedelta) or types == {date}:
        return pl.Series(cells)
    if all_are(int):
        return _of_integers(cells)
    if all_are(Decimal):
        return _of_decimals(cells)
    if all_are(Real) and Percentage not in types:
        return pl.Series([_number(cell) for cell in cells], dtype=pl.Float64)
    if all_are(date):
        return _of_instants(cells)
    if all_are(*_CONTAINERS):
        return _of_containers(cells)
    return None


def _of_integers(cells: Sequence[object]) -> pl.Series | None:
    integers = [int(cell) if isinstance(cell, int) else None for cell in cells]
    present = [integer for integer in integers if integer is not None]
    if min(present) < _INT64.min or max(present) > _INT64.max:
        return None
    return pl.Series(integers, dtype=pl.Int64)


def _of_decimals(cells: Sequence[object]) -> pl.Series | None:
    """None if one has more digits than polars can hold."""
    try:
        column = pl.Series(cells)
    except (pl.exceptions.PolarsError, RuntimeError, TypeError, OverflowError):
        return None
    return column if column.to_list() == list(cells) else None


def _of_instants(cells: Sequence[object]) -> pl.Series:
    """A date is its midnight. Where the zones differ, all are in UTC, as is a time with none."""
    instants = [as_datetime(cell) if isinstance(cell, date) else None for cell in cells]
    zones = {instant.tzinfo for instant in instants if instant}
    if len(zones) > 1:
        instants = [instant and _in_utc(instant) for instant in instants]
    return pl.Series(instants)


def as_datetime(cell: date) -> datetime:
    return cell if isinstance(cell, datetime) else datetime.combine(cell, time())


def _in_utc(instant: datetime) -> datetime:
    return instant.astimezone(UTC) if instant.tzinfo else instant.replace(tzinfo=UTC)


def _of_containers(cells: Sequence[object]) -> pl.Series | None:
    try:
        return pl.Series(cells)
    except (pl.exceptions.PolarsError, TypeError, ValueError):  # what they hold differs in type
        return None


def _as_printed(cells: Sequence[object]) -> pl.Series:
    """Text, with the value beside each cell that is a number, if any is."""
    mixed = as_mixed(cells)
    has_numbers = mixed.struct.field("typed_number").is_not_null().any()
    return mixed if has_numbers else mixed.struct.field("printed").alias("")


def as_mixed(cells: Collection[object] | pl.Series) -> pl.Series:
    """Each cell's text, and beside it the value of one that is a number."""
    texts = pl.Series([None if cell is None else printed(cell) for cell in cells], dtype=pl.String)
    numbers = pl.Series([_number(cell) for cell in cells], dtype=pl.Float64)
    return pl.DataFrame([texts, numbers], schema=MIXED.to_schema()).to_struct()


def _number(cell: object) -> float | None:
    return float(cell) if isinstance(cell, Real | Decimal) else None
