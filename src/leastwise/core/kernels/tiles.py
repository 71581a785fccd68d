"""A few rows times themselves, one register-sized tile at a time."""

from collections.abc import Callable

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from leastwise.core import error_free
from leastwise.core.arrays import Floats, Mask
from leastwise.core.kernels.compiling import inlined, named, step
from leastwise.core.kernels.instructions import (
    LANES,
    VECTOR,
    emit_address,
    emit_fma,
    emit_length,
    emit_load,
    emit_splat,
    emit_store,
)
from leastwise.core.kernels.lanes import Definition, Values, fma, load, splat, store

two_sum = step(error_free.two_sum)

# By Cauchy and Schwarz, two columns' products sum to at most the product of their lengths. A total
# that starts at this multiple of that never moves by a factor of two.
HEADROOM = 4.0


def _tile_adder(height: int, registers: int) -> Callable[[Floats, Floats, int, int], None]:
    """Build `sums[i : i + height, j : j + registers * LANES] += rowsᵀ rows`.

    The loops over the tile's cells run while compiling, so that each total stays in a register.
    """
    cells = [(down, register * LANES) for down in range(height) for register in range(registers)]

    @intrinsic
    def add_tile(
        _: object, rows: types.Array, sums: types.Array, i: types.Integer, j: types.Integer
    ) -> Definition:
        def emit(context: BaseContext, builder: ir.IRBuilder, _: Signature, given: Values) -> None:
            row_array, sum_array, first_i, first_j = given
            totals = {cell: cgutils.alloca_once_value(builder, VECTOR(None)) for cell in cells}

            count = emit_length(context, builder, rows, row_array, axis=0)
            with cgutils.for_range(builder, count) as loop:
                left = emit_address(context, builder, rows, row_array, loop.index, first_i)
                right = emit_address(context, builder, rows, row_array, loop.index, first_j)
                for (down, across), total in totals.items():
                    a = emit_splat(builder, builder.load(cgutils.gep(builder, left, down)))
                    b = emit_load(builder, cgutils.gep(builder, right, across))
                    builder.store(emit_fma(builder, a, b, builder.load(total)), total)

            for (down, across), total in totals.items():
                cell_i = builder.add(first_i, first_i.type(down))
                cell_j = builder.add(first_j, first_j.type(across))
                address = emit_address(context, builder, sums, sum_array, cell_i, cell_j)
                before = emit_load(builder, address)
                emit_store(builder, address, builder.fadd(before, builder.load(total)))

        return types.void(rows, sums, types.intp, types.intp), emit

    return add_tile


def _band_adder(height: int) -> Callable[[Floats, Floats, int], None]:
    """Build the step that adds to rows i to i + height of the sums, as far as the diagonal."""
    add_narrow = _tile_adder(height, registers=1)
    add_medium = _tile_adder(height, registers=2)
    add_wide = _tile_adder(height, registers=3)

    def add_band(rows: Floats, sums: Floats, i: int) -> None:
        j = 0
        while j + 2 * LANES <= i:
            add_wide(rows, sums, i, j)
            j += 3 * LANES
        if j < i:
            add_medium(rows, sums, i, j)
        elif j == i:
            add_narrow(rows, sums, i, j)

    return step(named(f"add_band_of_{height}", add_band))


_add_band = _band_adder(LANES)
_add_half_band = _band_adder(LANES // 2)


@step
def add_square(rows: Floats, used: int, sums: Floats, corner: int) -> None:
    """sums[corner:, corner:] += rowsᵀ rows, on and below the diagonal.

    The rows' columns from `used` on are padding.
    """
    for i in range(0, used, LANES):
        add_band(rows, used, sums, corner, i)


@inlined
def add_band(rows: Floats, used: int, sums: Floats, corner: int, i: int) -> None:
    """The part of `add_square` that multiplies the LANES columns from i on."""
    if used - i > LANES // 2:
        _add_band(rows, sums[corner:, corner:], i)
    else:
        _add_half_band(rows, sums[corner:, corner:], i)


@step
def add_precise_square(
    rows: Floats,
    row_lows: Floats,
    sums: Floats,
    lows: Floats,
    corner: int,
    wanted: Mask,
    lengths: Floats,
    share: tuple[int, int],
) -> None:
    """As `add_square`, in double-double. `lengths` is one row of scratch space.

    It fills the lower triangle or, if only some columns are wanted, their whole rows. Of the rows
    of the sums, it takes those that leave the remainder share[0] when divided by share[1].

    Each total starts far above anything that the products can add. Then `total - next_total` is
    exact, and one more fused multiply-add recovers what the first rounded away.
    """
    count, width = rows.shape
    for j in range(0, width, LANES):
        squares = splat(0.0)
        for row in range(count):
            values = load(rows, row, j)
            squares = fma(values, values, squares)
        store(lengths, 0, j, squares)
    wants_all = True
    for j in range(len(wanted)):
        lengths[0, j] = np.sqrt(lengths[0, j])
        wants_all &= wanted[j]

    for i in range(share[0], len(wanted), share[1]):
        if not wanted[i]:
            continue
        end = i + 1 if wants_all else width
        for j in range(0, end, LANES):
            start = splat(HEADROOM * lengths[0, i]) * load(lengths, 0, j)
            total = start
            low = splat(0.0)
            for row in range(count):
                a = splat(rows[row, i])
                b = load(rows, row, j)
                next_total = fma(a, b, total)
                lost = fma(a, b, total - next_total)
                b_low = load(row_lows, row, j)
                a_low = splat(row_lows[row, i])
                low = low + fma(a, b_low, fma(a_low, b, lost))
                total = next_total
            high, lost = two_sum(load(sums, corner + i, corner + j), total - start)
            high, low = two_sum(high, load(lows, corner + i, corner + j) + (low + lost))
            store(sums, corner + i, corner + j, high)
            store(lows, corner + i, corner + j, low)
