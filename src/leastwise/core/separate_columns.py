"""Dense columns that stay where a table keeps them, each in its own buffer and of its own dtype."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats, Integers

# The dtypes that kernels read where they lie. A column's kind is its dtype's place here.
KINDS = tuple(map(np.dtype, (np.float64, np.float32, np.int64, np.int32)))

# The rows of a layout, which has a column for each column that it describes.
ADDRESS = 0  # of the first value
STRIDE = 1  # in bytes
KIND = 2


@dataclass(frozen=True, slots=True)
class SeparateColumns:
    """Some rows of several columns of one length. Together they stand for a matrix of float64."""

    columns: tuple[Floats, ...]  # each of one of the `KINDS`
    rows: Integers | None = None  # None for all of them

    @classmethod
    def of(cls, columns: Sequence[Floats], rows: Integers | None = None) -> "SeparateColumns":
        """From one column or more. Only those of a rare dtype are copied."""
        readable = (one if one.dtype in KINDS else one.astype(np.float64) for one in columns)
        return cls(columns=tuple(readable), rows=rows)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns[0] if self.rows is None else self.rows), len(self.columns)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float64)

    def __getitem__(self, rows: slice | Integers) -> Floats:
        """A copy of these rows, as a matrix in Fortran order."""
        places = rows if self.rows is None else self.rows[rows]
        first, *others = self.columns
        values = first[places]
        matrix = np.empty((len(values), len(self.columns)), order="F")
        matrix[:, 0] = values
        for at, column in enumerate(others, 1):
            matrix[:, at] = column[places]
        return matrix

    def as_one_view(self) -> Floats | None:
        """A view of the columns, if they are evenly spaced in one array, as in a pandas frame."""
        first = self.columns[0]
        if self.rows is not None or not isinstance(first.base, np.ndarray):
            return None
        layouts = {(id(column.base), column.strides, column.dtype) for column in self.columns}
        if len(layouts) != 1 or first.dtype != np.float64:
            return None
        gaps = set(np.diff(layout_of(self)[ADDRESS]).tolist())
        if len(gaps) != 1:
            return None
        strides = (first.strides[0], gaps.pop())
        return np.lib.stride_tricks.as_strided(first, self.shape, strides, writeable=False)


def column_of(stored: Floats | SeparateColumns, place: int) -> Floats:
    """One column, in its own dtype."""
    if not isinstance(stored, SeparateColumns):
        return stored[:, place]
    column = stored.columns[place]
    return column if stored.rows is None else column[stored.rows]


def layout_of(stored: Floats | SeparateColumns) -> Integers:
    """Where a kernel finds each column. It holds only while the columns themselves are kept."""
    if isinstance(stored, SeparateColumns):
        addresses = [column.ctypes.data for column in stored.columns]
        strides = [column.strides[0] for column in stored.columns]
        kinds = [KINDS.index(column.dtype) for column in stored.columns]
        return np.array([addresses, strides, kinds], np.int64)
    layout = np.empty((3, stored.shape[1]), np.int64)
    layout[ADDRESS] = stored.ctypes.data + stored.strides[1] * np.arange(stored.shape[1])
    layout[STRIDE] = stored.strides[0]
    layout[KIND] = KINDS.index(stored.dtype)
    return layout
