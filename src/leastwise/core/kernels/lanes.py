"""A register of float64 lanes as a numba type, for loops that the compiler cannot vectorise unaided."""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

from leastwise.core.kernels.compiling import named

LANES = 8 if binding.get_host_cpu_features().get("avx512f") else 4
VECTOR = ir.VectorType(ir.DoubleType(), LANES)
INT32 = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


lanes = Lanes()


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


def emit_address(context: Any, builder: Any, array_type: Any, array: Any, *index: Any) -> Any:
    array = context.make_array(array_type)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


def emit_load(builder: Any, address: Any) -> Any:
    return builder.load(builder.bitcast(address, VECTOR.as_pointer()), align=8)


def emit_store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, VECTOR.as_pointer()), align=8)


def emit_splat(builder: Any, scalar: Any) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, LANES)(None), scalar, INT32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(INT32, LANES)(None))


def emit_fma(builder: Any, *operands: Any) -> Any:
    kind = operands[0].type
    name = f"llvm.fma.v{LANES}f64" if kind == VECTOR else "llvm.fma.f64"
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(kind, [kind] * 3), name
    )
    return builder.call(function, operands)


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + LANES]"""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return emit_load(builder, emit_address(context, builder, matrix, *arguments))

    return lanes(matrix, types.intp, types.intp), emit


@intrinsic
def load_rest(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """As `load`, from float32 too, and with zeros for what lies past the end of the row."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        width = builder.extract_value(
            context.make_array(matrix)(context, builder, arguments[0]).shape, 1
        )
        remaining = emit_splat(builder, builder.trunc(builder.sub(width, arguments[2]), INT32))
        mask = builder.icmp_signed("<", remaining.type(list(range(LANES))), remaining)
        stored = ir.VectorType(context.get_value_type(matrix.dtype), LANES)
        address = builder.bitcast(
            emit_address(context, builder, matrix, *arguments), stored.as_pointer()
        )
        kind = ir.FunctionType(stored, [address.type, INT32, mask.type, stored])
        name = f"llvm.masked.load.v{LANES}f{matrix.dtype.bitwidth}.p0"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        values = builder.call(function, [address, INT32(1), mask, stored(None)])
        return values if stored == VECTOR else builder.fpext(values, VECTOR)

    return lanes(matrix, types.intp, types.intp), emit


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """matrix[row, column : column + LANES] = value"""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        emit_store(builder, emit_address(context, builder, matrix, *arguments[:3]), arguments[3])

    return types.void(matrix, types.intp, types.intp, lanes), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """The value in every lane."""
    return lanes(types.float64), lambda _, builder, __, arguments: emit_splat(builder, *arguments)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c with a single rounding, for floats or lanes."""
    kind = lanes if a == lanes else types.float64
    return kind(kind, kind, kind), lambda _, builder, __, arguments: emit_fma(builder, *arguments)


@intrinsic
def total(_: Any, values: Any) -> Any:
    """The sum of the lanes, by halves."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        (vector,) = arguments
        while (half := vector.type.count // 2) > 0:
            picks = (
                ir.VectorType(INT32, half)(list(range(start, start + half))) for start in (0, half)
            )
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, pick) for pick in picks))
        return builder.extract_element(vector, INT32(0))

    return types.float64(lanes), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching array[index], where the index is a tuple. An address past the end is harmless."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        given = zip(cgutils.unpack_tuple(builder, arguments[1]), index, strict=True)
        place = [context.cast(builder, value, kind, types.intp) for value, kind in given]
        address = builder.bitcast(
            emit_address(context, builder, array, arguments[0], *place), cgutils.voidptr_t
        )
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, INT32(0), INT32(3), INT32(1)])

    return types.void(array, index), emit


def _define(python_operator: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return lanes(lanes, lanes), lambda _, builder, __, pair: getattr(builder, instruction)(
            *pair
        )

    @overload(python_operator)
    def choose(a, b):  # type: ignore[no-untyped-def]  # numba compares this signature with the lambda's
        return named(f"lanes_{instruction}", lambda a, b: apply(a, b)) if a == b == lanes else None


for _python_operator, _instruction in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
):
    _define(_python_operator, _instruction)


def padded(count: int) -> int:
    """The next whole number of registers."""
    return -(-count // LANES) * LANES


def aligned_zeros(*shape: int) -> Any:
    """Zeros that start on a cache line, so that no load straddles two."""
    memory = np.zeros(math.prod(shape) + 8)
    start = -memory.__array_interface__["data"][0] // 8 % 8
    return memory[start : start - 8].reshape(shape)
