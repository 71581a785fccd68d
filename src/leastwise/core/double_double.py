"""Double-double arithmetic: each number is the unevaluated sum of two floats, about 32 digits."""

import sys
from typing import Any, TypeAlias

import numpy as np

from leastwise.core.arrays import Floats

# A float64 array or a DoubleDouble. They share their operators, so the algebra of moments is written once.
Numbers: TypeAlias = Any

COMPILED_FROM_CELLS = 128 * 128


def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """a + b, and exactly what rounding took from it (Knuth)."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def two_product(a: Any, b: Any) -> tuple[Any, Any]:
    """a * b, and exactly what rounding took from it (Dekker)."""
    product = a * b
    (a_top, a_rest), (b_top, b_rest) = _halves(a), _halves(b)
    return product, ((a_top * b_top - product) + a_top * b_rest + a_rest * b_top) + a_rest * b_rest


def _halves(a: Any) -> tuple[Any, Any]:
    spread = a * (2.0**27 + 1)
    top = spread - (spread - a)
    return top, a - top


class DoubleDouble:
    """An array of double-double numbers, with NumPy's operators, indexing and broadcasting."""

    __slots__ = ("high", "low")
    __array_ufunc__ = None  # makes `array + doubled` defer to this class

    def __init__(self, high: Any, low: Any) -> None:
        self.high, self.low = high, low

    @classmethod
    def of(cls, numbers: Numbers) -> "DoubleDouble":
        return numbers if isinstance(numbers, DoubleDouble) else cls(numbers, numbers * 0.0)

    @classmethod
    def zeros(cls, *shape: int) -> "DoubleDouble":
        return cls(np.zeros(shape), np.zeros(shape))

    def copy(self) -> "DoubleDouble":
        return DoubleDouble(self.high.copy(), self.low.copy())

    def __getitem__(self, index: Any) -> "DoubleDouble":
        return DoubleDouble(self.high[index], self.low[index])

    def __setitem__(self, index: Any, numbers: Numbers) -> None:
        numbers = DoubleDouble.of(numbers)
        self.high[index], self.low[index] = numbers.high, numbers.low

    def __neg__(self) -> "DoubleDouble":
        return DoubleDouble(-self.high, -self.low)

    def __add__(self, other: Numbers) -> "DoubleDouble":
        other = DoubleDouble.of(other)
        total, lost = two_sum(self.high, other.high)
        return DoubleDouble(*two_sum(total, lost + (self.low + other.low)))

    def __sub__(self, other: Numbers) -> "DoubleDouble":
        return self + -other

    def __rsub__(self, other: Numbers) -> "DoubleDouble":
        return -self + other

    def __mul__(self, other: Numbers) -> "DoubleDouble":
        other = DoubleDouble.of(other)
        product, lost = two_product(self.high, other.high)
        return _renormalised(product, lost + (self.high * other.low + self.low * other.high))

    def __truediv__(self, other: Numbers) -> "DoubleDouble":
        other = DoubleDouble.of(other)
        quotient = self.high / other.high
        product, lost = two_product(quotient, other.high)
        remainder = ((self.high - product) - lost) + (self.low - quotient * other.low)
        return _renormalised(quotient, remainder / other.high)

    def __rtruediv__(self, other: Numbers) -> "DoubleDouble":
        return DoubleDouble.of(other) / self

    def __matmul__(self, vector: Numbers) -> "DoubleDouble":
        terms = self * vector
        while (count := terms.high.shape[-1]) > 1:
            half = count // 2
            terms[..., :half] = terms[..., :half] + terms[..., count - half :]
            terms = terms[..., : count - half]
        return terms[..., 0]

    __radd__ = __add__
    __rmul__ = __mul__


def _renormalised(large: Any, small: Any) -> DoubleDouble:
    high = large + small
    return DoubleDouble(high, small - (high - large))


def rounded(numbers: Numbers) -> Floats:
    """The nearest float64 values."""
    return numbers.high if isinstance(numbers, DoubleDouble) else numbers


def _kernels_for(matrix: Numbers) -> Any:
    """The compiled forms of the two updates below, if the matrix is large or they are loaded anyway."""
    is_loaded = isinstance(matrix, DoubleDouble) and "leastwise.core.kernels.outer" in sys.modules
    if not is_loaded and rounded(matrix).size < COMPILED_FROM_CELLS:
        return None
    from leastwise.core.kernels import outer

    return outer


def add_outer(matrix: Numbers, left: Numbers, right: Numbers) -> None:
    """matrix += left ⊗ right, in place. Centring, merging and elimination all come down to this."""
    if (kernels := _kernels_for(matrix)) is None:
        matrix[...] = matrix + left[:, None] * right
    elif isinstance(matrix, DoubleDouble):
        left, right = DoubleDouble.of(left).copy(), DoubleDouble.of(right).copy()
        kernels.add_double_double(
            matrix.high, matrix.low, left.high, left.low, right.high, right.low
        )
    else:
        kernels.add_plain(matrix, left.copy(), right.copy())


def eliminate_below(table: DoubleDouble, k: int) -> None:
    """Clear column k from the rows below row k, and leave in its place the multiple of row k that each got."""
    if kernels := _kernels_for(table):
        kernels.eliminate_below(table.high, table.low, k)
        return
    multiples = table[k + 1 :, k] / -table[k, k]
    add_outer(table[k + 1 :], multiples, table[k])
    table[k + 1 :, k] = multiples
