"""Rank-one updates of large matrices, with no temporary."""

from typing import Any

from leastwise.core.arrays import Floats
from leastwise.core.kernels.compiling import kernel, step
from leastwise.core.kernels.lanes import fma
from leastwise.core.kernels.tiles import two_sum


@step
def plus_product(high: Any, low: Any, a: Any, a_low: Any, b: Any, b_low: Any) -> tuple[Any, Any]:
    """(high + low) + (a + a_low) * (b + b_low), in double-double."""
    product = a * b
    total, lost = two_sum(high, product)
    return two_sum(total, lost + low + fma(a, b_low, fma(a_low, b, fma(a, b, -product))))


@kernel
def add_plain(matrix: Floats, left: Floats, right: Floats) -> None:
    for i in range(len(left)):
        row, a = matrix[i], left[i]
        for j in range(len(right)):
            row[j] += a * right[j]


@kernel
def add_double_double(
    high: Floats, low: Floats, left: Floats, left_low: Floats, right: Floats, right_low: Floats
) -> None:
    for i in range(len(left)):
        _add_multiple(high[i], low[i], left[i], left_low[i], right, right_low)


@kernel
def eliminate_below(high: Floats, low: Floats, k: int) -> None:
    for i in range(k + 1, len(high)):
        multiple = -high[i, k] / high[k, k]
        multiple_low = (
            -plus_product(high[i, k], low[i, k], multiple, 0.0, high[k, k], low[k, k])[0]
            / high[k, k]
        )
        _add_multiple(high[i], low[i], multiple, multiple_low, high[k], low[k])
        high[i, k], low[i, k] = two_sum(multiple, multiple_low)


@step
def _add_multiple(
    row: Floats, row_low: Floats, a: float, a_low: float, other: Floats, other_low: Floats
) -> None:
    for j in range(len(other) if a else 0):
        row[j], row_low[j] = plus_product(row[j], row_low[j], a, a_low, other[j], other_low[j])
