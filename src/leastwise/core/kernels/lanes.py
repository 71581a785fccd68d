"""A register of float64 lanes as a numba type, for loops that the compiler cannot vectorise.

Kernels call the intrinsics here as ordinary functions, without the first parameter. While it
compiles such a call, numba runs the intrinsic on the arguments' types. That gives it a signature,
and a function that emits the instructions.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.types.containers import BaseTuple
from numba.core.typing import Signature
from numba.extending import intrinsic, models, overload, register_model

from leastwise.core.arrays import Floats
from leastwise.core.kernels.compiling import named
from leastwise.core.kernels.instructions import LANES as LANES
from leastwise.core.kernels.instructions import (
    VECTOR,
    emit_address,
    emit_choice,
    emit_fma,
    emit_is_nan,
    emit_length,
    emit_load,
    emit_masked_load,
    emit_prefetch,
    emit_splat,
    emit_store,
    emit_total,
)

Values: TypeAlias = Sequence[ir.Value]
Emitter: TypeAlias = Callable[[BaseContext, ir.IRBuilder, Signature, Values], ir.Value | None]
Definition: TypeAlias = tuple[Signature, Emitter]

FLOAT_BYTES = 8
CACHE_LINE_FLOATS = 8


class Lanes(types.Type):
    """The numba type of LANES float64 values in one register. They add, subtract and multiply."""

    def __init__(self) -> None:
        super().__init__(name="Lanes")


lanes = Lanes()


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: object, numba_type: Lanes) -> None:
        super().__init__(manager, numba_type, VECTOR)


@intrinsic
def load(_: object, matrix: types.Array, row: types.Integer, column: types.Integer) -> Definition:
    """matrix[row, column : column + LANES]"""

    def emit(context: BaseContext, builder: ir.IRBuilder, _: Signature, given: Values) -> ir.Value:
        return emit_load(builder, emit_address(context, builder, matrix, *given))

    return lanes(matrix, types.intp, types.intp), emit


@intrinsic
def load_rest(
    _: object, matrix: types.Array, row: types.Integer, column: types.Integer
) -> Definition:
    """As `load`, from float32 too, and with zeros for what lies past the end of the row."""

    def emit(context: BaseContext, builder: ir.IRBuilder, _: Signature, given: Values) -> ir.Value:
        array, i, j = given
        width = emit_length(context, builder, matrix, array, axis=1)
        remaining = builder.sub(width, j)
        address = emit_address(context, builder, matrix, array, i, j)
        element_type = context.get_value_type(matrix.dtype)
        return emit_masked_load(builder, address, remaining, element_type)

    return lanes(matrix, types.intp, types.intp), emit


@intrinsic
def store(
    _: object, matrix: types.Array, row: types.Integer, column: types.Integer, value: Lanes
) -> Definition:
    """matrix[row, column : column + LANES] = value"""

    def emit(context: BaseContext, builder: ir.IRBuilder, _: Signature, given: Values) -> None:
        array, i, j, vector = given
        emit_store(builder, emit_address(context, builder, matrix, array, i, j), vector)

    return types.void(matrix, types.intp, types.intp, lanes), emit


@intrinsic
def splat(_: object, value: types.Number) -> Definition:
    """The value in every lane."""
    return lanes(types.float64), _emitter(emit_splat)


@intrinsic
def fma(_: object, a: types.Type, b: types.Type, c: types.Type) -> Definition:
    """a * b + c with a single rounding, for floats or lanes."""
    kind = lanes if a == lanes else types.float64
    return kind(kind, kind, kind), _emitter(emit_fma)


@intrinsic
def total(_: object, values: Lanes) -> Definition:
    """The sum of the lanes."""
    return types.float64(lanes), _emitter(emit_total)


@intrinsic
def lesser(_: object, a: Lanes, b: Lanes) -> Definition:
    """In each lane a if it is less than b, and otherwise b, as where a is NaN."""
    return lanes(lanes, lanes), _emitter(partial(emit_choice, comparison="<"))


@intrinsic
def greater(_: object, a: Lanes, b: Lanes) -> Definition:
    """In each lane a if it is greater than b, and otherwise b, as where a is NaN."""
    return lanes(lanes, lanes), _emitter(partial(emit_choice, comparison=">"))


@intrinsic
def is_nan(_: object, values: Lanes) -> Definition:
    """In each lane 1 for NaN, and otherwise 0."""
    return lanes(lanes), _emitter(emit_is_nan)


@intrinsic
def prefetch(_: object, array: types.Array, index: BaseTuple) -> Definition:
    """Start fetching array[index], where the index is a tuple. Past the end is harmless."""

    def emit(context: BaseContext, builder: ir.IRBuilder, _: Signature, given: Values) -> None:
        array_value, index_value = given
        coordinates = cgutils.unpack_tuple(builder, index_value)
        place = [
            context.cast(builder, coordinate, kind, types.intp)
            for coordinate, kind in zip(coordinates, index, strict=True)
        ]
        emit_prefetch(builder, emit_address(context, builder, array, array_value, *place))

    return types.void(array, index), emit


def _emitter(instruction: Callable[..., ir.Value]) -> Emitter:
    """An emitter that hands the builder and the call's arguments straight to an instruction."""
    return lambda _context, builder, _signature, given: instruction(builder, *given)


def _define_operator(
    python_operator: Callable[..., object], instruction: Callable[..., ir.Value]
) -> None:
    """Make the operator work on two values of type `Lanes`."""

    @intrinsic
    def apply(_: object, a: Lanes, b: Lanes) -> Definition:
        return lanes(lanes, lanes), _emitter(instruction)

    # numba compares this signature with the lambda's, so it can have no annotations.
    @overload(python_operator)
    def choose(a, b):  # type: ignore[no-untyped-def]
        if not a == b == lanes:
            return None
        return named(f"lanes_{python_operator.__name__}", lambda a, b: apply(a, b))


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)


def padded(count: int) -> int:
    """The count, rounded up to a whole number of registers."""
    return math.ceil(count / LANES) * LANES


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no load straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + CACHE_LINE_FLOATS)
    address, _ = memory.__array_interface__["data"]
    floats_to_next_line = -(address // FLOAT_BYTES) % CACHE_LINE_FLOATS
    return memory[floats_to_next_line : floats_to_next_line + size].reshape(shape)
