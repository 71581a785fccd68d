"""Reading columns where they lie, a stretch of rows at a time, whatever their dtypes and strides.

A kernel takes the tuple that `column_arguments` gives. For each stretch it calls `open_stretch`,
and then reads each column's values in that stretch as contiguous float64, from `places[j]`.
"""

from typing import TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.base import BaseContext
from numba.core.types.containers import BaseTuple
from numba.core.typing import Signature
from numba.extending import intrinsic

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import inlined, read_only, step
from leastwise.core.kernels.instructions import INT32, LANES, VECTOR, emit_load, emit_prefetch
from leastwise.core.kernels.lanes import FLOAT_BYTES, Definition, Values, lanes, padded
from leastwise.core.separate_columns import ADDRESS, KIND, STRIDE, SeparateColumns, layout_of

# The layout, the chosen rows (empty for all), the places, and room for stretches to be converted.
ColumnArrays: TypeAlias = tuple[Integers, Integers, Integers, Floats]

CACHE_LINE_BYTES = 64
_ALL_ROWS = read_only(np.empty(0, np.int64))


def column_arguments(stored: Floats | SeparateColumns, stretch_rows: int) -> ColumnArrays:
    """For one thread, and stretches of at most so many rows. The caller must keep `stored`."""
    rows = stored.rows if isinstance(stored, SeparateColumns) else None
    width = stored.shape[1]
    return (
        layout_of(stored),
        _ALL_ROWS if rows is None else read_only(rows, np.int64),
        np.zeros(padded(width), np.int64),
        np.empty((width, stretch_rows)),
    )


def _emit_pointer(builder: ir.IRBuilder, address: ir.Value, element: ir.Type) -> ir.Value:
    return builder.inttoptr(address, element.as_pointer())


@intrinsic
def _value_after(
    _: object,
    address: types.Integer,
    place: types.Integer,
    dtype: "types.NumberClass[types.Number]",
) -> Definition:
    """The number of this dtype that lies so many places after an address, as float64."""
    stored = dtype.instance_type

    def emit(context: BaseContext, builder: ir.IRBuilder, _: Signature, given: Values) -> ir.Value:
        first = _emit_pointer(builder, given[0], context.get_value_type(stored))
        value = builder.load(builder.gep(first, [given[1]]), align=1)
        return context.cast(builder, value, stored, types.float64)

    return types.float64(types.int64, types.intp, dtype), emit


@inlined
def value_at(address: int, dtype: type) -> float:
    """The number of this dtype at an address, as float64."""
    return _value_after(address, 0, dtype)


@intrinsic
def load_down(_: object, place: types.Integer, row: types.Integer) -> Definition:
    """LANES consecutive values of one column, from this row of the stretch on."""

    def emit(_: BaseContext, builder: ir.IRBuilder, __: Signature, given: Values) -> ir.Value:
        first = _emit_pointer(builder, given[0], ir.DoubleType())
        return emit_load(builder, builder.gep(first, [given[1]]))

    return lanes(types.int64, types.intp), emit


@intrinsic
def load_across(_: object, places: BaseTuple, row: types.Integer) -> Definition:
    """One row of the stretch, in the LANES columns that have these places."""

    def emit(_: BaseContext, builder: ir.IRBuilder, __: Signature, given: Values) -> ir.Value:
        vector = VECTOR(None)
        for lane in range(LANES):
            first = _emit_pointer(builder, builder.extract_value(given[0], lane), ir.DoubleType())
            value = builder.load(builder.gep(first, [given[1]]), align=1)
            vector = builder.insert_element(vector, value, INT32(lane))
        return vector

    return lanes(places, types.intp), emit


@intrinsic
def prefetch_at(_: object, address: types.Integer) -> Definition:
    """Start fetching an address. One that is not in use is harmless."""

    def emit(_: BaseContext, builder: ir.IRBuilder, __: Signature, given: Values) -> None:
        emit_prefetch(builder, _emit_pointer(builder, given[0], ir.DoubleType()))

    return types.void(types.int64), emit


@step
def open_stretch(columns: ColumnArrays, start: int, count: int) -> None:
    """Set the place of each column's `count` values from `start` on, padded to whole registers.

    Contiguous float64 stays where it is, and anything else is converted.
    """
    layout, rows, places, converted = columns
    if len(rows) and _are_consecutive(rows, start, count):  # as most are, where few are dropped
        start = rows[start]
        rows = rows[:0]
    width = layout.shape[1]
    for j in range(width):
        address = layout[ADDRESS, j]
        stride = layout[STRIDE, j]
        kind = layout[KIND, j]
        if kind == 0 and stride == FLOAT_BYTES and not len(rows):
            places[j] = address + start * stride
            continue
        values = converted[j]
        places[j] = values.ctypes.data
        if kind == 0:
            _convert(address, stride, np.float64, 8, rows, start, count, values)
        elif kind == 1:
            _convert(address, stride, np.float32, 4, rows, start, count, values)
        elif kind == 2:
            _convert(address, stride, np.int64, 8, rows, start, count, values)
        else:
            _convert(address, stride, np.int32, 4, rows, start, count, values)
    for j in range(width, len(places)):
        places[j] = places[0]


@inlined
def _are_consecutive(rows: Integers, start: int, count: int) -> bool:
    row = 1
    while row < count and rows[start + row] == rows[start] + row:
        row += 1
    return row == count


@inlined
def _convert(
    address: int,
    stride: int,
    dtype: type,
    size: int,
    rows: Integers,
    start: int,
    count: int,
    values: Floats,
) -> None:
    """Fill the first `count` values from a column whose dtype takes `size` bytes."""
    if len(rows):
        for row in range(count):
            values[row] = value_at(address + rows[np.uintp(start + row)] * stride, dtype)
    elif stride == size:  # a stride that is known while compiling lets it use vectors
        for row in range(count):
            values[row] = _value_after(address, start + row, dtype)
    else:
        for row in range(count):
            values[row] = value_at(address + (start + row) * stride, dtype)


@step
def fetch_ahead(columns: ColumnArrays, first: int, end: int, start: int, count: int) -> None:
    """Start fetching a stretch of the columns from `first` up to `end`."""
    layout, rows, _, _ = columns
    if len(rows):
        start = rows[min(start, len(rows) - 1)]
    for j in range(first, min(end, layout.shape[1])):
        stride = layout[STRIDE, j]
        address = layout[ADDRESS, j] + start * stride
        for offset in range(0, count * stride, max(stride, CACHE_LINE_BYTES)):
            prefetch_at(address + offset)
