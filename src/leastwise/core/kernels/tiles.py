"""A few rows times themselves, one register-sized tile at a time."""

from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from leastwise.core.arrays import Floats, Mask
from leastwise.core.double_double import two_sum as _two_sum
from leastwise.core.kernels.compiling import named, step
from leastwise.core.kernels.lanes import (
    LANES,
    VECTOR,
    emit_address,
    emit_fma,
    emit_load,
    emit_splat,
    emit_store,
    fma,
    load,
    splat,
    store,
)

two_sum = step(_two_sum)


def _tile(height: int, registers: int) -> Any:
    """Build `sums[i:i + height, j:j + registers * LANES] += rowsᵀ rows`, with the whole tile in registers."""
    cells = [(down, across * LANES) for down in range(height) for across in range(registers)]

    @intrinsic
    def add_tile(_: Any, rows: Any, sums: Any, i: Any, j: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
            row_array, sum_array, first_i, first_j = arguments

            def plus(base: Any, amount: int) -> Any:
                return builder.add(base, base.type(amount))

            totals = {cell: cgutils.alloca_once_value(builder, VECTOR(None)) for cell in cells}
            count = builder.extract_value(
                context.make_array(rows)(context, builder, row_array).shape, 0
            )
            with cgutils.for_range(builder, count) as loop:
                left = emit_address(context, builder, rows, row_array, loop.index, first_i)
                right = emit_address(context, builder, rows, row_array, loop.index, first_j)
                for (down, across), total in totals.items():
                    a = emit_splat(builder, builder.load(cgutils.gep(builder, left, down)))
                    b = emit_load(builder, cgutils.gep(builder, right, across))
                    builder.store(emit_fma(builder, a, b, builder.load(total)), total)
            for (down, across), total in totals.items():
                at = emit_address(
                    context, builder, sums, sum_array, plus(first_i, down), plus(first_j, across)
                )
                emit_store(builder, at, builder.fadd(emit_load(builder, at), builder.load(total)))

        return types.void(rows, sums, types.intp, types.intp), emit

    return add_tile


def _band(height: int) -> Any:
    """Build the step that fills rows i to i + height of the sums, up to the diagonal."""
    narrow, medium, wide = _tile(height, 1), _tile(height, 2), _tile(height, 3)

    def add_band(rows: Floats, sums: Floats, i: int) -> None:
        j = 0
        while j + 2 * LANES <= i:
            wide(rows, sums, i, j)
            j += 3 * LANES
        if j < i:
            medium(rows, sums, i, j)
        elif j == i:
            narrow(rows, sums, i, j)

    return step(named(f"add_band_of_{height}", add_band))


_add_band, _add_half_band = _band(LANES), _band(LANES // 2)


@step
def add_square(rows: Floats, used: int, sums: Floats, corner: int) -> None:
    """sums[corner:, corner:] += rowsᵀ rows, on and below the diagonal. Columns past `used` are padding."""
    for i in range(0, used, LANES):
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
) -> None:
    """As `add_square` in double-double: the lower triangle or, if only some columns are wanted, their rows.

    Each total starts far above anything the products can add. Then `total - next_total` is exact, and
    one more fused multiply-add recovers what the first rounded away.
    """
    count, width = rows.shape
    for j in range(0, width, LANES):
        squares = splat(0.0)
        for row in range(count):
            squares = fma(load(rows, row, j), load(rows, row, j), squares)
        store(lengths, 0, j, squares)
    triangle = True
    for j in range(len(wanted)):
        lengths[0, j] = np.sqrt(lengths[0, j])
        triangle &= wanted[j]
    for i in range(len(wanted)):
        if not wanted[i]:
            continue
        for j in range(0, i + 1 if triangle else width, LANES):
            start = splat(4.0 * lengths[0, i]) * load(lengths, 0, j)
            total, low = start, splat(0.0)
            for row in range(count):
                a, b = splat(rows[row, i]), load(rows, row, j)
                next_total = fma(a, b, total)
                lost = fma(a, b, total - next_total)
                low = low + fma(a, load(row_lows, row, j), fma(splat(row_lows[row, i]), b, lost))
                total = next_total
            high, lost = two_sum(load(sums, corner + i, corner + j), total - start)
            high, low = two_sum(high, load(lows, corner + i, corner + j) + (low + lost))
            store(sums, corner + i, corner + j, high)
            store(lows, corner + i, corner + j, low)
