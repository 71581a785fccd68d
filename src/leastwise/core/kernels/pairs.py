"""Double-double arithmetic for kernels, on pairs (high, low). `DoubleDouble` does it for arrays."""

from typing import TypeAlias

from leastwise.core import error_free
from leastwise.core.kernels.compiling import step
from leastwise.core.kernels.lanes import fma
from leastwise.core.kernels.tiles import two_sum

Pair: TypeAlias = tuple[float, float]

_fast_two_sum = step(error_free.fast_two_sum)


@step
def plus(a: Pair, b: Pair) -> Pair:
    total, lost = two_sum(a[0], b[0])
    return two_sum(total, lost + (a[1] + b[1]))


@step
def minus(a: Pair, b: Pair) -> Pair:
    return plus(a, (-b[0], -b[1]))


@step
def times(a: Pair, b: Pair) -> Pair:
    product = a[0] * b[0]
    lost = fma(a[0], b[0], -product)
    return _fast_two_sum(product, lost + (a[0] * b[1] + a[1] * b[0]))


@step
def over(a: Pair, b: Pair) -> Pair:
    """Long division: a float64 quotient, corrected by the quotient of what it leaves."""
    quotient = a[0] / b[0]
    remainder = fma(-quotient, b[0], a[0]) + (a[1] - quotient * b[1])
    return _fast_two_sum(quotient, remainder / b[0])
