"""Rank-one updates of matrices, with no temporary. `core/rank_one.py` chooses them.

A double-double number or array is passed as two arguments: its high part, then its low part.
"""

from leastwise.core.arrays import Floats, Mask
from leastwise.core.kernels.compiling import kernel, step
from leastwise.core.kernels.lanes import fma
from leastwise.core.kernels.pairs import Pair, over, plus, times
from leastwise.core.kernels.tiles import two_sum


@step
def plus_product(
    high: float, low: float, a: float, a_low: float, b: float, b_low: float
) -> tuple[float, float]:
    """(high + low) + (a + a_low) * (b + b_low), in double-double."""
    product = a * b
    total, lost = two_sum(high, product)
    product_lost = fma(a, b, -product)
    product_low = fma(a, b_low, fma(a_low, b, product_lost))
    return two_sum(total, lost + low + product_low)


@kernel
def add_plain(matrix: Floats, left: Floats, right: Floats) -> None:
    """matrix += left ⊗ right, in float64."""
    for i in range(len(left)):
        row = matrix[i]
        multiple = left[i]
        for j in range(len(right)):
            row[j] += multiple * right[j]


@kernel
def add_double_double(
    high: Floats, low: Floats, left: Floats, left_low: Floats, right: Floats, right_low: Floats
) -> None:
    """matrix += left ⊗ right, in double-double."""
    for i in range(len(left)):
        _add_multiple(high[i], low[i], left[i], left_low[i], right, right_low)


@kernel
def eliminate(high: Floats, low: Floats, first: int, kept: Mask, start: int, stop: int) -> None:
    """Clear a column for each of `kept`, from `first` on, in the rows from `start` to `stop`.

    Each row gains the multiple of row k that clears column k, and stores it there.
    """
    for i in range(start, stop):
        for k in range(first, first + len(kept)):
            if not kept[k - first]:
                high[i, k] = 0.0
                low[i, k] = 0.0
                continue
            multiple = -high[i, k] / high[k, k]
            remainder, _ = plus_product(high[i, k], low[i, k], multiple, 0.0, high[k, k], low[k, k])
            multiple_low = -remainder / high[k, k]
            _add_multiple(high[i], low[i], multiple, multiple_low, high[k], low[k])
            high[i, k], low[i, k] = two_sum(multiple, multiple_low)


@kernel
def add_small(
    high: Floats, low: Floats, left: Floats, left_low: Floats, right: Floats, right_low: Floats
) -> None:
    """As `add_double_double`, but slower, and with every bit as `DoubleDouble` would give it."""
    for i in range(len(left)):
        _add_small_multiple(high[i], low[i], (left[i], left_low[i]), right, right_low)


@kernel
def eliminate_small(high: Floats, low: Floats, k: int, stop: int) -> None:
    """As `eliminate`, for one pivot and the rows below it, with the bits of `DoubleDouble`."""
    for i in range(k + 1, stop):
        multiple = over((high[i, k], low[i, k]), (-high[k, k], -low[k, k]))
        _add_small_multiple(high[i], low[i], multiple, high[k], low[k])
        high[i, k], low[i, k] = multiple


@step
def _add_small_multiple(
    row: Floats, row_low: Floats, multiple: Pair, other: Floats, other_low: Floats
) -> None:
    for j in range(len(other)):
        row[j], row_low[j] = plus((row[j], row_low[j]), times(multiple, (other[j], other_low[j])))


@step
def _add_multiple(
    row: Floats, row_low: Floats, a: float, a_low: float, other: Floats, other_low: Floats
) -> None:
    """row += a * other, in double-double."""
    if a == 0:
        return
    for j in range(len(other)):
        row[j], row_low[j] = plus_product(row[j], row_low[j], a, a_low, other[j], other_low[j])
