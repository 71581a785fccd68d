"""Adding one row's products to a packed lower triangle, w zzᵀ where z = [1, row − origin].

`cells` holds the origin from ORIGIN, and the triangle from `first`. A tuple of a few columns makes
the whole triangle one vector, which the compiler cuts into registers. Any more take loops.
"""

from dataclasses import dataclass
from typing import Self

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.types.containers import UniTuple
from numba.core.typing import Signature
from numba.extending import intrinsic, overload

from leastwise.core import error_free
from leastwise.core.arrays import Floats
from leastwise.core.kernels.instructions import (
    INT32,
    emit_address,
    emit_fma,
    emit_load,
    emit_splat,
    emit_store,
)
from leastwise.core.kernels.lanes import Definition, Values, fma
from leastwise.core.kernels.outer import plus_product
from leastwise.core.kernels.pairs import times
from leastwise.core.kernels.picking import Columns
from leastwise.core.kernels.tiles import two_sum

ORIGIN = 1


def add_products(
    cells: Floats, first: int, columns: Columns, row: int, weight: float, shifted: Floats
) -> None:
    """In float64. `shifted` is room for z."""
    width = len(columns)
    shifted[0] = 1.0
    for j in range(width):
        shifted[j + 1] = columns[j][row] - cells[ORIGIN + j]
    for i in range(width + 1):
        if shifted[i] != 0:  # most of a category's columns are
            weighted = weight * shifted[i]
            line = cells[first + (i * (i + 1) >> 1) :]
            for j in range(i + 1):
                line[j] = fma(weighted, shifted[j], line[j])


def add_products_precisely(
    cells: Floats,
    high: Floats,
    first: int,
    columns: Columns,
    row: int,
    weight: float,
    shifted: Floats,
) -> None:
    """In double-double, where `cells` has the low parts. `shifted` is room for both parts of z."""
    width = len(columns)
    shifted[0, 0] = 1.0
    shifted[1, 0] = 0.0
    for j in range(width):
        shifted[0, j + 1], shifted[1, j + 1] = two_sum(columns[j][row], -cells[ORIGIN + j])
    for i in range(width + 1):
        a, a_low = times((shifted[0, i], shifted[1, i]), (weight, 0.0))
        line = high[first + (i * (i + 1) >> 1) :]
        line_low = cells[first + (i * (i + 1) >> 1) :]
        for j in range(i + 1):
            line[j], line_low[j] = plus_product(
                line[j], line_low[j], a, a_low, shifted[0, j], shifted[1, j]
            )


@dataclass(frozen=True)
class _Vector:
    """Some float64 values in a kernel that is being compiled. Arithmetic emits instructions."""

    builder: ir.IRBuilder
    value: ir.Value

    def _of(self, value: ir.Value) -> Self:
        return type(self)(self.builder, value)

    def __add__(self, other: Self) -> Self:
        return self._of(self.builder.fadd(self.value, other.value))

    def __sub__(self, other: Self) -> Self:
        return self._of(self.builder.fsub(self.value, other.value))

    def __mul__(self, other: Self) -> Self:
        return self._of(self.builder.fmul(self.value, other.value))

    def __neg__(self) -> Self:
        return self._of(self.builder.fneg(self.value))

    def times_plus(self, factor: Self, term: Self) -> Self:
        """With a single rounding."""
        return self._of(emit_fma(self.builder, self.value, factor.value, term.value))

    def two_sum(self, other: Self) -> tuple[Self, Self]:
        return error_free.two_sum(self, other)  # type: ignore[arg-type, return-value]

    def at(self, places: list[int]) -> Self:
        picks = ir.VectorType(INT32, len(places))(places)
        return self._of(self.builder.shuffle_vector(self.value, self.value, picks))


class _Row:
    """A row with a 1 before it, its origin with a 0, and its weight, as vectors."""

    def __init__(
        self,
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        given: Values,
    ) -> None:
        self._context = context
        self._builder = builder
        self._cells_type = signature.args[0]
        self._first, columns, row, weight = given[-4:]
        columns_type = signature.args[-3]
        size = len(columns_type) + 1
        self.lefts = [i for i in range(size) for _ in range(i + 1)]
        self.rights = [j for i in range(size) for j in range(i + 1)]

        values = ir.VectorType(ir.DoubleType(), size)([1.0] * size)
        for j, column in enumerate(cgutils.unpack_tuple(builder, columns), 1):
            address = emit_address(context, builder, columns_type.dtype, column, row)
            values = builder.insert_element(values, builder.load(address), INT32(j))
        origin = emit_load(builder, self._address(given[0], row.type(ORIGIN)), size - 1)
        after_zero = ir.VectorType(INT32, size)([size - 1, *range(size - 1)])
        self.values = _Vector(builder, values)
        self.origin = _Vector(
            builder, builder.shuffle_vector(origin, origin.type(None), after_zero)
        )
        self.weight = _Vector(builder, emit_splat(builder, weight, size))

    def _address(self, cells: ir.Value, cell: ir.Value) -> ir.Value:
        return emit_address(self._context, self._builder, self._cells_type, cells, cell)

    def triangle_of(self, cells: ir.Value) -> _Vector:
        address = self._address(cells, self._first)
        return _Vector(self._builder, emit_load(self._builder, address, len(self.lefts)))

    def write(self, cells: ir.Value, triangle: _Vector) -> None:
        emit_store(self._builder, self._address(cells, self._first), triangle.value)


@intrinsic
def _add_at_once(
    _: object,
    cells: types.Array,
    first: types.Integer,
    columns: UniTuple,
    row: types.Integer,
    weight: types.Float,
) -> Definition:
    def emit(context: BaseContext, builder: ir.IRBuilder, called: Signature, given: Values) -> None:
        one = _Row(context, builder, called, given)
        shifted = one.values - one.origin
        left = (shifted * one.weight).at(one.lefts)
        one.write(given[0], left.times_plus(shifted.at(one.rights), one.triangle_of(given[0])))

    return types.void(cells, types.intp, columns, types.intp, types.float64), emit


@intrinsic
def _add_at_once_precisely(
    _: object,
    cells: types.Array,
    high: types.Array,
    first: types.Integer,
    columns: UniTuple,
    row: types.Integer,
    weight: types.Float,
) -> Definition:
    def emit(context: BaseContext, builder: ir.IRBuilder, called: Signature, given: Values) -> None:
        one = _Row(context, builder, called, given)
        shifted, shifted_low = one.values.two_sum(-one.origin)
        weighted = shifted * one.weight
        weighted_low = shifted_low.times_plus(one.weight, shifted.times_plus(one.weight, -weighted))
        left = weighted.at(one.lefts)
        right = shifted.at(one.rights)

        product = left * right
        product_low = left.times_plus(right, -product)
        product_low = weighted_low.at(one.lefts).times_plus(right, product_low)
        product_low = left.times_plus(shifted_low.at(one.rights), product_low)
        total, lost = one.triangle_of(given[1]).two_sum(product)
        total, total_low = total.two_sum(lost + one.triangle_of(given[0]) + product_low)
        one.write(given[1], total)
        one.write(given[0], total_low)

    return types.void(cells, high, types.intp, columns, types.intp, types.float64), emit


_OPTIONS = {"forceinline": True, "_nrt": False}


# numba compares these signatures with the lambdas', so they can have no annotations.
@overload(add_products, jit_options=_OPTIONS, strict=False)
def _choose(cells, first, columns, row, weight, shifted):  # type: ignore[no-untyped-def]
    if not isinstance(columns, UniTuple):
        return add_products
    return lambda cells, first, columns, row, weight, shifted: _add_at_once(
        cells, first, columns, row, weight
    )


@overload(add_products_precisely, jit_options=_OPTIONS, strict=False)
def _choose_precisely(cells, high, first, columns, row, weight, shifted):  # type: ignore[no-untyped-def]
    if not isinstance(columns, UniTuple):
        return add_products_precisely
    return lambda cells, high, first, columns, row, weight, shifted: _add_at_once_precisely(
        cells, high, first, columns, row, weight
    )
