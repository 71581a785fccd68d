"""Double-double arithmetic: each number is the unevaluated sum of two floats, about 32 digits."""

from __future__ import annotations

from types import EllipsisType
from typing import TypeAlias, cast, overload

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.error_free import fast_two_sum, two_product, two_sum

_Axis: TypeAlias = int | slice | EllipsisType | Integers | Mask | None
_Index: TypeAlias = _Axis | tuple[_Axis, ...]


class DoubleDouble:
    """An array of double-double numbers, with NumPy's operators, indexing and broadcasting."""

    __slots__ = ("high", "low")
    __array_ufunc__ = None  # makes `array + double_double` defer to this class

    def __init__(self, high: Floats, low: Floats) -> None:
        self.high = high  # the nearest float64
        self.low = low  # what that leaves over

    @classmethod
    def of(cls, numbers: _Operand) -> DoubleDouble:
        """The same numbers in double-double, not copied."""
        if isinstance(numbers, DoubleDouble):
            return numbers
        high = cast(Floats, numbers)  # as in NumPy, a float serves as an array with no axes
        return cls(high, high * 0.0)

    @classmethod
    def zeros(cls, *shape: int) -> DoubleDouble:
        return cls(np.zeros(shape), np.zeros(shape))

    def copy(self) -> DoubleDouble:
        return DoubleDouble(self.high.copy(), self.low.copy())

    def __getitem__(self, index: _Index) -> DoubleDouble:
        return DoubleDouble(self.high[index], self.low[index])

    def __setitem__(self, index: _Index, numbers: _Operand) -> None:
        numbers = DoubleDouble.of(numbers)
        self.high[index] = numbers.high
        self.low[index] = numbers.low

    def __neg__(self) -> DoubleDouble:
        return DoubleDouble(-self.high, -self.low)

    def __add__(self, other: _Operand) -> DoubleDouble:
        if isinstance(other, DoubleDouble):
            total, lost = two_sum(self.high, other.high)
            rest = self.low + other.low
        else:
            total, lost = two_sum(self.high, cast(Floats, other))
            rest = self.low
        high, low = two_sum(total, lost + rest)
        return DoubleDouble(high, low)

    def __sub__(self, other: _Operand) -> DoubleDouble:
        return self + -other

    def __rsub__(self, other: _Operand) -> DoubleDouble:
        return -self + other

    def __mul__(self, other: _Operand) -> DoubleDouble:
        other = DoubleDouble.of(other)
        product, lost = two_product(self.high, other.high)
        mixed = self.high * other.low + self.low * other.high
        high, low = fast_two_sum(product, lost + mixed)
        return DoubleDouble(high, low)

    def __truediv__(self, other: _Operand) -> DoubleDouble:
        """Long division: a float64 quotient, corrected by the quotient of what it leaves."""
        other = DoubleDouble.of(other)
        quotient = self.high / other.high
        product, lost = two_product(quotient, other.high)
        remainder = ((self.high - product) - lost) + (self.low - quotient * other.low)
        high, low = fast_two_sum(quotient, remainder / other.high)
        return DoubleDouble(high, low)

    def __rtruediv__(self, other: _Operand) -> DoubleDouble:
        return DoubleDouble.of(other) / self

    def __matmul__(self, vector: Numbers) -> DoubleDouble:
        """The product with a vector. Its terms are summed by halves, in log₂ n array operations."""
        terms = self * vector
        while (count := terms.high.shape[-1]) > 1:
            half = count // 2
            terms[..., :half] = terms[..., :half] + terms[..., count - half :]
            terms = terms[..., : count - half]
        return terms[..., 0]

    __radd__ = __add__
    __rmul__ = __mul__


# The two share their operators, so the algebra of moments is written once.
Numbers: TypeAlias = Floats | DoubleDouble

_Operand: TypeAlias = Numbers | float


def side_by_side(first: Numbers, second: Numbers) -> Numbers:
    """Two arrays joined along their last axis, in double-double if either is."""
    if not (isinstance(first, DoubleDouble) or isinstance(second, DoubleDouble)):
        return np.hstack([first, second])
    first = DoubleDouble.of(first)
    second = DoubleDouble.of(second)
    return DoubleDouble(np.hstack([first.high, second.high]), np.hstack([first.low, second.low]))


@overload
def rounded(numbers: Numbers) -> Floats: ...
@overload
def rounded(numbers: float) -> float: ...
def rounded(numbers: _Operand) -> Floats | float:
    """The nearest float64 values."""
    return numbers.high if isinstance(numbers, DoubleDouble) else numbers
