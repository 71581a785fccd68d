"""Features, a target and more as arrays, seen as one table. Their numbers are not copied."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from leastwise.errors import DataError
from leastwise.parallel.dask_tasks import is_dask
from leastwise.support.frames import Frame, frame_kind, is_array, is_read_once
from leastwise.support.tensors import from_tensor
from leastwise.support.wording import counted, listed, quoted
from leastwise.tables.names import loose, tidy_names
from leastwise.tables.ranges import RowMajor
from leastwise.tables.sources.conversion import from_array, from_pandas, has_index
from leastwise.tables.sources.frames import FrameTable
from leastwise.tables.table import Chunk, RawColumn, Request, Table

_CELLS_PER_CACHE_LINE = 8  # of float64, in 64 bytes


class ArrayTable(FrameTable):
    """The columns of X, and any that are added beside them. An array's are x1, x2, and so on."""

    def __init__(self, X: Frame, label: str = "X", names: Sequence[str] = ()) -> None:
        """`names` are those of the X that a model was fitted to, for an array to take."""
        self.label = label
        self._added: dict[str, Frame] = {}
        self._named: FrameTable | None = None
        if _is_series(X):
            X = _series_as_frame(X, names)
        if isinstance(X, np.ndarray) and X.dtype.names:
            X = {name: X[name] for name in X.dtype.names}
        if is_array(X):
            self._matrix = _as_matrix(X, label, names)
            self.rows, width = self._matrix.shape
            self.header = list(names) or [f"x{at + 1}" for at in range(width)]
        else:
            self._named = _as_named(X, label)
            self.frame = self._named.frame
            self.frame_kind = self._named.frame_kind
            self.rows = self._named.rows
            self.header = self._named.header
        self._index = X.index if has_index(X) else None
        self.names, self.assumptions = tidy_names(self.header)

    @property
    def shares_memory(self) -> bool:
        return True

    def find(self, name: str) -> str:
        if self._named is not None:
            found = super().find(name)
            return found if found in self._added else self._named.find(found)
        if self.features or loose(name) in map(loose, self.names):
            return Table.find(self, name)
        raise DataError(
            f"{self.label} has no column {quoted(name)}: an array's are {listed(self.names)}. "
            "For other names, give a frame or a dict of columns."
        )

    def add(self, name: str, values: Frame, argument: str) -> None:
        """Put one more column beside X. `argument` is what messages call it."""
        column = _as_vector(values, argument)
        if len(column) != self.rows:
            raise DataError(
                f"{self.label} has {counted(self.rows, 'row')}, but {argument} has "
                f"{counted(len(column), 'value')}. Give one for each row."
            )
        if has_index(column):
            if self._index is not None and not column.index.equals(self._index):
                raise DataError(
                    f"The index of {argument} differs from that of the other arguments. "
                    "Align them or, to pair the rows by position, pass .to_numpy() of it."
                )
            self._index = column.index
        self._added[name] = column
        self.header = [*self.header, name]
        self.names = [*self.names, name]
        vars(self).pop("positions", None)

    def chunks(self, request: Request) -> Iterator[Chunk]:
        of_x = {name: self.positions[name] for name in request.columns if name not in self._added}
        reads_by_row = self._named is None and _is_quicker_by_row(self._matrix, wanted=len(of_x))
        for chunk in super().chunks(request):
            if reads_by_row:
                rows = self._matrix[chunk.first : chunk.first + chunk.count]
                chunk.derived[RowMajor] = RowMajor(rows, of_x)
            yield chunk

    def columns(self, request: Request) -> dict[str, RawColumn]:
        of_x = tuple(name for name in request.columns if name not in self._added)
        if self._named is None:
            columns = {name: from_array(self._matrix[:, self.positions[name]]) for name in of_x}
        else:
            columns = self._named.columns(request._replace(columns=of_x))
        for name in self._added.keys() & request.columns:
            columns[name] = _as_raw(self._added[name], as_numbers=name in request.as_numbers)
        return {name: columns[name] for name in request.columns}


def name_of(values: Frame) -> str | None:
    """The name of a Series, or of a frame's only column, if it has one in words."""
    if len(getattr(values, "shape", ())) == 1:
        name = getattr(values, "name", None)
    else:
        header = list(getattr(values, "column_names", getattr(values, "columns", ())))
        name = header[0] if len(header) == 1 else None
    return tidy_names([name]).names[0] if isinstance(name, str) and name else None


def with_target(
    given: tuple[Frame, ...], names: Sequence[str], target: str, weights: str | None, label: str
) -> ArrayTable:
    """(X, y) or (X, y, weights), under the names that a fit gave its own."""
    if len(given) not in (2, 3) or (len(given) == 3 and weights is None):
        raise DataError(f"Give {label} as (X, y) or, for a weighted fit, as (X, y, weights).")
    X, y, *more = given
    table = ArrayTable(X, label, names)
    table.add(target, y, argument="its y")
    if more and weights is not None and weights not in table.names:
        table.add(weights, more[0], argument="its weights")
    return table


def _is_quicker_by_row(matrix: np.ndarray, wanted: int) -> bool:
    """Reading one column of a matrix in C order loads whole lines of the cache."""
    is_plain = matrix.dtype in (np.float64, np.float32) and matrix.flags.c_contiguous
    return is_plain and wanted > 1 and wanted * _CELLS_PER_CACHE_LINE >= matrix.shape[1]


def _is_series(values: Frame) -> bool:
    return isinstance(values, pl.Series) or (has_index(values) and values.ndim == 1)


def _series_as_frame(series: Frame, names: Sequence[str]) -> Frame:
    """A column or, for a model of several, a row, which in pandas has labels of its own."""
    if len(names) <= 1:
        return series.to_frame(names[0] if names else name_of(series) or "x1")
    return series.to_frame().T.infer_objects() if has_index(series) else series.to_numpy()


def _as_named(X: Frame, label: str) -> FrameTable:
    is_frame = isinstance(X, Mapping | list) or hasattr(type(X), "columns")
    if not is_frame or is_dask(X) or is_read_once(X) or isinstance(X, pl.LazyFrame):
        raise DataError(
            f"{label} must be an array or a frame in memory, not of type {type(X).__name__}. "
            'For a file or a stream, name its target, as in fit(data, target="y").'
        )
    return FrameTable(X, label)


def _as_matrix(X: Frame, label: str, names: Sequence[str]) -> np.ndarray:
    """A vector is one column, unless the model has several: then it can only be one row."""
    matrix = as_numpy(X, label)
    if matrix.ndim == 1:
        is_row = len(names) > 1 and len(matrix) == len(names)
        matrix = matrix[None, :] if is_row else matrix[:, None]
    if matrix.ndim != 2:
        raise DataError(
            f"{label} has shape {matrix.shape}. Give it a row for each observation, and a "
            "column for each feature."
        )
    if names and matrix.shape[1] != len(names):
        raise DataError(
            f"{label} has {counted(matrix.shape[1], 'column')}, but the model was fitted to "
            f"{len(names):,}: {listed(names)}. Give the same columns, in that order."
        )
    return matrix


def _as_vector(values: Frame, argument: str) -> Frame:
    """A Series as it is, and anything else as a vector of NumPy's."""
    if isinstance(values, pl.DataFrame) and values.width == 1:
        return values.to_series()
    if has_index(values) and values.shape[1:] == (1,):
        return values.iloc[:, 0]
    if _is_series(values):
        return values
    if frame_kind(values) == "pandas" and getattr(values, "ndim", 0) == 1:  # as a Categorical is
        import pandas

        return _as_raw(pandas.Series(values), as_numbers=False)
    array = as_numpy(values, argument)
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim == 2 and argument == "y":
        raise DataError(
            f"y has {counted(array.shape[1], 'column')}, but fit takes one target, not several "
            "targets. Fit each in turn or, for all at once, use lw.LinearRegression."
        )
    if array.ndim != 1:
        raise DataError(f"{argument} has shape {array.shape}. Give one value for each row.")
    return array


def _as_raw(column: Frame, *, as_numbers: bool) -> RawColumn:
    if isinstance(column, np.ndarray):
        return from_array(column)
    return from_pandas(column, as_numbers=as_numbers) if has_index(column) else column


def as_numpy(values: Frame, argument: str) -> np.ndarray:
    """An array of any library, or nested lists, with a masked value as a missing one."""
    if hasattr(values, "toarray") or getattr(values, "is_sparse", False) is True:
        raise DataError(
            f"{argument} is sparse. Make it dense, as .toarray() does, or use a class such as "
            "lw.Ridge, which keeps it sparse. For dummies, give the labels, with categorical=."
        )
    if is_dask(values):
        raise DataError(
            f"{argument} is on Dask. Give fit a Dask frame and name its target, "
            "or give the arrays to a class such as lw.LinearRegression."
        )
    if isinstance(values, np.ma.MaskedArray):
        is_number = values.dtype.kind in "fiub"
        return np.ma.filled(values.astype(float if is_number else object), np.nan)
    try:
        array = np.asarray(from_tensor(values))
    except (TypeError, ValueError, RuntimeError) as error:
        is_ragged = isinstance(values, list | tuple)
        reason = "its rows differ in length" if is_ragged else str(error).rstrip(".")
        raise DataError(f"{argument} is not an array: {reason}. Give a NumPy array.") from None
    if array.dtype.kind == "c":
        raise DataError(f"{argument} has complex numbers. Give real ones.")
    if array.dtype.kind == "U" and isinstance(values, list | tuple):  # NumPy printed its numbers
        return np.array(values, dtype=object)
    return array
