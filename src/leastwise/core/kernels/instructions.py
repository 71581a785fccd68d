"""The LLVM instructions from which `lanes` and `tiles` are built. Each function emits a few."""

from collections.abc import Sequence

from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.base import BaseContext
from numba.core.codegen import get_host_cpu_features

# The features that numba compiles for, which are also the key to its cache. They are the host's
# unless NUMBA_CPU_NAME or NUMBA_CPU_FEATURES says otherwise.
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES

# How many float64 values one vector register holds.
LANES: int = 8 if "+avx512f" in _FEATURES.split(",") else 4

VECTOR = ir.VectorType(ir.DoubleType(), LANES)
INT32 = ir.IntType(32)

_FLOAT_ALIGNMENT = 8  # bytes: a vector may start at any float64


def emit_length(
    context: BaseContext, builder: ir.IRBuilder, array_type: types.Array, array: ir.Value, axis: int
) -> ir.Value:
    """array.shape[axis]"""
    fields = context.make_array(array_type)(context, builder, array)
    return builder.extract_value(fields.shape, axis)


def emit_address(
    context: BaseContext,
    builder: ir.IRBuilder,
    array_type: types.Array,
    array: ir.Value,
    *index: ir.Value,
) -> ir.Value:
    """The address of array[index], with no check on its bounds."""
    fields = context.make_array(array_type)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, array_type, fields, index)


def emit_load(builder: ir.IRBuilder, address: ir.Value, count: int = LANES) -> ir.Value:
    """The vector that starts at this address."""
    vector_type = ir.VectorType(ir.DoubleType(), count)
    return builder.load(builder.bitcast(address, vector_type.as_pointer()), align=_FLOAT_ALIGNMENT)


def emit_masked_load(
    builder: ir.IRBuilder, address: ir.Value, count: ir.Value, element_type: ir.Type
) -> ir.Value:
    """A vector of the first `count` float32 or float64 values at this address, then zeros."""
    stored = ir.VectorType(element_type, LANES)
    counts = emit_splat(builder, builder.trunc(count, INT32))
    lane_numbers = counts.type(list(range(LANES)))
    mask = builder.icmp_signed("<", lane_numbers, counts)
    pointer = builder.bitcast(address, stored.as_pointer())
    alignment = INT32(1)
    zeros = stored(None)
    name = f"llvm.masked.load.v{LANES}{element_type.intrinsic_name}.p0"
    values = _emit_call(builder, name, stored, [pointer, alignment, mask, zeros])
    return values if stored == VECTOR else builder.fpext(values, VECTOR)


def emit_store(builder: ir.IRBuilder, address: ir.Value, vector: ir.Value) -> None:
    """Write a vector, starting at this address."""
    pointer = builder.bitcast(address, vector.type.as_pointer())
    builder.store(vector, pointer, align=_FLOAT_ALIGNMENT)


def emit_splat(builder: ir.IRBuilder, scalar: ir.Value, count: int = LANES) -> ir.Value:
    """A vector with the scalar in every lane."""
    zeros = ir.VectorType(scalar.type, count)(None)
    in_first_lane = builder.insert_element(zeros, scalar, INT32(0))
    all_from_first = ir.VectorType(INT32, count)(None)
    return builder.shuffle_vector(in_first_lane, in_first_lane, all_from_first)


def emit_fma(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
    """a * b + c with a single rounding, for floats or vectors."""
    name = f"llvm.fma.v{a.type.count}f64" if isinstance(a.type, ir.VectorType) else "llvm.fma.f64"
    return _emit_call(builder, name, a.type, [a, b, c])


def emit_choice(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, comparison: str) -> ir.Value:
    """a in the lanes where it compares so with b, and b in the others."""
    return builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def emit_is_nan(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    """One in the lanes that hold NaN, and zero in the others."""
    is_nan = builder.fcmp_unordered("uno", vector, vector)
    return builder.select(is_nan, VECTOR([1.0] * LANES), VECTOR(None))


def emit_total(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    """The sum of the lanes, by adding halves until one is left."""
    while vector.type.count > 1:
        half = vector.type.count // 2
        picks = ir.VectorType(INT32, half)
        lower = builder.shuffle_vector(vector, vector, picks(list(range(half))))
        upper = builder.shuffle_vector(vector, vector, picks(list(range(half, 2 * half))))
        vector = builder.fadd(lower, upper)
    return builder.extract_element(vector, INT32(0))


def emit_prefetch(builder: ir.IRBuilder, address: ir.Value) -> None:
    """Start fetching this address into the nearest cache."""
    pointer = builder.bitcast(address, cgutils.voidptr_t)
    for_reading = INT32(0)
    keep_nearest = INT32(3)
    as_data = INT32(1)
    arguments = [pointer, for_reading, keep_nearest, as_data]
    _emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), arguments)


def _emit_call(
    builder: ir.IRBuilder, name: str, result_type: ir.Type, arguments: Sequence[ir.Value]
) -> ir.Value:
    """Call one of LLVM's own functions."""
    function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, arguments)
