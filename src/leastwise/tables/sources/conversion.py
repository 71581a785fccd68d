"""Columns from pandas, NumPy, dicts and lists of dicts, with every value as it was."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeGuard, cast

import numpy as np
import polars as pl

from leastwise.errors import DataError
from leastwise.support.frames import frame_kind
from leastwise.support.wording import listed
from leastwise.tables.sources.python_cells import column_of
from leastwise.tables.table import RawColumn

if TYPE_CHECKING:
    import pandas

# The units of NumPy's times that polars has too.
_POLARS_TIME_UNITS = ("ms", "us", "ns")
# The built-in bases of pyarrow's errors for a column that it has no type for, such as a sparse one.
_ARROW_REFUSALS = (TypeError, ValueError, OverflowError, NotImplementedError)


def from_rows(rows: Sequence[object], label: str) -> pl.DataFrame:
    """A list of dicts. A row that lacks a key has a missing value there."""
    records = [row for row in rows if isinstance(row, Mapping)]
    if len(records) < len(rows):
        number = next(at for at, row in enumerate(rows, 1) if not isinstance(row, Mapping))
        raise DataError(f"{label}, row {number}: it is not a dict, as the first row is.")
    keys = dict.fromkeys(key for record in records for key in record)
    columns = {str(key): column_of([record.get(key) for record in records]) for key in keys}
    return pl.DataFrame(columns)


def from_columns(given: Mapping[object, object], label: str) -> pl.DataFrame:
    """A dict of columns. pandas' Series are matched by their indexes, and others by position."""
    columns = {str(name): _as_series(cells) for name, cells in given.items()}
    indexes = {str(name): cells.index for name, cells in given.items() if has_index(cells)}
    for name, rows in _aligned_rows(indexes, label).items():
        columns[name] = columns[name].gather(rows)
    return pl.DataFrame(columns)


def has_index(cells: object) -> TypeGuard["pandas.Series"]:
    return frame_kind(cells) == "pandas" and hasattr(cells, "iloc")


def _aligned_rows(indexes: dict[str, "pandas.Index"], label: str) -> dict[str, pl.Series]:
    """Each column's row for each label of the joint index, or null. Empty if the indexes agree."""
    first = next(iter(indexes.values()), None)
    if all(index.equals(first) for index in indexes.values()):
        return {}
    import pandas

    positions = {name: pandas.Series(range(len(index)), index) for name, index in indexes.items()}
    try:
        aligned = pandas.DataFrame(positions, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"{label}: the indexes of {listed(list(indexes))} differ, and cannot be aligned: "
            f"{error}. Give them one index or, to pair them by position, pass .to_numpy() of each."
        ) from None
    return {
        name: pl.Series(aligned[name].to_numpy(), nan_to_null=True).cast(pl.Int64)
        for name in indexes
    }


def _as_series(cells: object) -> pl.Series:
    """A single value stands for a column of one row."""
    if frame_kind(cells) == "pandas":
        import pandas

        column = from_pandas(pandas.Series(cells))
        return column if isinstance(column, pl.Series) else _from_numpy(column)
    if isinstance(cells, np.ndarray):
        return _from_numpy(np.atleast_1d(cells))
    if isinstance(cells, list | tuple):
        return column_of(cells)
    if isinstance(cells, str) or not hasattr(cells, "__len__"):
        return column_of([cells])
    return pl.DataFrame({"cells": cells}, strict=False).to_series()


def from_array(array: np.ndarray) -> RawColumn:
    """A vector as a column. Plain numbers are not copied."""
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    is_plain = array.dtype.kind in "fiu" and array.dtype != np.longdouble
    return array if is_plain else _from_numpy(array)


def _from_numpy(array: np.ndarray) -> pl.Series:
    kind = array.dtype.kind
    if kind == "O" and array.ndim == 1:
        return column_of(array.tolist())
    if array.dtype == np.longdouble:
        return pl.Series(array.astype(float))
    if kind in "mM":
        unit, _ = np.datetime_data(array.dtype)
        is_date = kind == "M" and unit == "D"
        if unit not in _POLARS_TIME_UNITS and not is_date:
            return pl.Series(array.astype(f"{kind}8[us]"))
    return pl.Series(array)


def from_pandas(column: "pandas.Series", *, as_numbers: bool = False) -> RawColumn:
    """The usual dtypes are converted here, because polars would need pyarrow for them.

    With `as_numbers`, a category gives the values of its labels, and not their text.
    """
    own_dtype = "" if _numpy_kind(column) else column.dtype.name  # NumPy is slow to name its own
    if own_dtype.startswith("period"):
        column = column.dt.to_timestamp()
    if own_dtype == "category":
        return _from_pandas_cells(column) if as_numbers else _from_pandas_category(column)
    match _numpy_kind(column):
        case "f" | "i" | "u":
            return from_array(column.to_numpy())
        case "b":
            return pl.Series(column.to_numpy().astype(bool))
        case "m" | "M":
            return _from_pandas_times(column.to_numpy())
        case "O":
            return _from_pandas_cells(column)
    return _from_pandas_extension(column)


def _from_pandas_extension(column: "pandas.Series") -> pl.Series:
    """One of pandas' own dtypes, such as Int64 or str: through Arrow, or else cell by cell."""
    try:
        return cast(pl.Series, pl.from_pandas(column))
    except (ImportError, *_ARROW_REFUSALS):  # pyarrow is optional
        return _from_pandas_cells(column)


def _numpy_kind(column: "pandas.Series") -> str | None:
    """NumPy's letter for the column's dtype, or None if the dtype is one of pandas' own."""
    dtype = column.dtype
    return dtype.kind if isinstance(dtype, np.dtype) else None


def _from_pandas_cells(column: "pandas.Series") -> pl.Series:
    return column_of(column.astype(object).to_numpy(copy=True, na_value=None).tolist())


def _from_pandas_times(times: np.ndarray) -> pl.Series:
    """In microseconds unless that loses digits, so that levels do not depend on pandas' unit."""
    microseconds = times.astype(f"{times.dtype.kind}8[us]")
    is_exact = (microseconds == times) | np.isnat(times)
    return pl.Series(microseconds if is_exact.all() else times)


def _from_pandas_category(column: "pandas.Series") -> pl.Series:
    """A category of text, whatever type its labels had. An Enum keeps their order."""
    names = [str(label) for label in column.cat.categories]
    dtype = pl.Enum(list(dict.fromkeys(names))) if column.cat.ordered else pl.Categorical()
    # pandas gives a missing value the code −1, which picks the null at the end.
    labels = pl.Series([*names, None], dtype=pl.String).cast(dtype)
    codes = column.cat.codes
    return labels.gather(codes.to_numpy().astype(np.int64))
