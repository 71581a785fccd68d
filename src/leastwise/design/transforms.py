"""The functions and operators of a formula, each as one record in `TRANSFORMS`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.design.inverses import (
    Operation,
    boxcox_inverse,
    exponential,
    logarithm,
    power_inverse,
    product_inverse,
)

Function = Literal[
    "log",
    "log2",
    "log10",
    "sqrt",
    "boxcox",
    "power",  # to a fixed exponent
    "shift",  # by a number
    "abs",
    "exp",
    "negate",
    "add",  # of two columns
    "subtract",
    "multiply",
    "divide",
    "raise",  # to any exponent, and never undone by a root
    "equal",
    "unequal",
    "less",
    "at_most",
    "greater",
    "at_least",
    "in",
    "and",
    "or",
    "not",
    "scale",
    "poly",
    "raw_poly",
    "spline",
]


class Precedence(IntEnum):
    """How tightly an operator holds its operands, as in R."""

    OR = 1
    AND = 2
    NOT = 3
    COMPARISON = 4
    SUM = 5
    PRODUCT = 6
    PERCENT = 7  # R's %in%
    SIGN = 8
    POWER = 9
    CALL = 10  # or a name, or a number


class Domain(NamedTuple):
    """The values that a function can take."""

    description: str  # completes "needs values ..."
    is_outside: Callable[[Floats], Mask]


POSITIVE = Domain(description="above 0", is_outside=lambda values: values <= 0)
NOT_NEGATIVE = Domain(description="of 0 or more", is_outside=lambda values: values < 0)
NOT_ZERO = Domain(description="other than 0", is_outside=lambda values: values == 0)


@dataclass(frozen=True, slots=True)
class Transform:
    """All that is known of one function of x. Each field takes its argument, such as the exponent.

    An operator's x is on its left. The argument on its right is a number or an array.
    """

    apply: Callable[[Floats, Floats], Floats]
    derivative: Callable[[Floats, Floats], Floats]
    # From the text of what is transformed, and of the argument if the formula gave one.
    name: Callable[[str, str], str]
    precedence: Precedence = Precedence.CALL
    # A value beyond the function's range maps to the nearest end of its domain. None if there is
    # no inverse, or if it has a pole.
    inverse: Callable[[float], list[Operation] | None] = lambda _: None
    # None where any number will do.
    domain: Callable[[float], Domain | None] = lambda _: None
    # Whether it gives 1 for true and 0 for false, and so has jumps where others have a slope.
    is_condition: bool = False
    # The same three for an operator's right side. The inverse takes the number on the left.
    right_derivative: Callable[[Floats, Floats], Floats] | None = None
    right_inverse: Callable[[float], list[Operation] | None] = lambda _: None
    right_domain: Domain | None = None


def _power_domain(exponent: float) -> Domain | None:
    is_whole = exponent % 1 == 0
    if exponent < 0:
        return NOT_ZERO if is_whole else POSITIVE
    return None if is_whole else NOT_NEGATIVE


def _boxcox(values: Floats, power: Floats) -> Floats:
    """(x^λ − 1) / λ, or its limit log x where λ is 0 (Box and Cox, 1964)."""
    if power == 0:
        return np.log(values)
    return np.expm1(power * np.log(values)) / power


def _shift_name(inner: str, shift: str) -> str:
    if shift.startswith("-"):
        return f"{inner} - {shift.removeprefix('-')}"
    return f"{inner} + {shift}"


def _infix(symbol: str) -> Callable[[str, str], str]:
    return lambda left, right: f"{left} {symbol} {right}"


def _truth(holds: Mask | bool, *sides: Floats) -> Floats:
    """1 where a condition holds and 0 where it does not, but NaN where a side of it is missing."""
    values = np.asarray(holds, np.float64)
    for side in sides:
        values = np.where(np.isnan(side), np.nan, values)
    return values


def _both(left: Floats, right: Floats) -> Floats:
    """As in R and SQL, one false side settles it, even if the other is missing."""
    is_false = (left == 0) | (right == 0)
    return np.where(is_false, 0.0, _truth(True, left, right))


def _either(left: Floats, right: Floats) -> Floats:
    """One true side settles it, even if the other is missing."""
    is_true = (np.abs(left) > 0) | (np.abs(right) > 0)
    return np.where(is_true, 1.0, _truth(False, left, right))


def _condition(
    apply: Callable[[Floats, Floats], Floats],
    name: Callable[[str, str], str],
    precedence: Precedence = Precedence.COMPARISON,
) -> Transform:
    return Transform(
        apply=apply,
        derivative=lambda values, _: np.zeros_like(values),
        name=name,
        precedence=precedence,
        is_condition=True,
    )


def _comparison(symbol: str, compare: np.ufunc) -> Transform:
    return _condition(lambda left, right: _truth(compare(left, right), left, right), _infix(symbol))


def _logarithm(name: str, take: np.ufunc, base: float) -> Transform:
    return Transform(
        apply=lambda values, _: take(values),
        derivative=lambda values, _: 1 / (values * math.log(base)),
        inverse=lambda _: exponential(base),
        domain=lambda _: POSITIVE,
        name=lambda inner, _: f"{name}({inner})",
    )


def _of_basis(name: Callable[[str, str], str]) -> Transform:
    """A function whose values are those of its step's basis (see `bases`)."""

    def unlearned(values: Floats, _: Floats) -> Floats:
        raise AssertionError("the step has no basis yet")

    return Transform(apply=unlearned, derivative=unlearned, name=name)


TRANSFORMS: dict[Function, Transform] = {
    "log": Transform(
        apply=lambda values, _: np.log(values),
        derivative=lambda values, _: 1 / values,
        inverse=lambda _: [Operation("exp")],
        domain=lambda _: POSITIVE,
        name=lambda inner, _: f"log({inner})",
    ),
    "log2": _logarithm("log2", np.log2, base=2),
    "log10": _logarithm("log10", np.log10, base=10),
    "sqrt": Transform(
        apply=lambda values, _: np.sqrt(values),
        derivative=lambda values, _: 0.5 / np.sqrt(values),
        inverse=power_inverse,
        domain=lambda _: NOT_NEGATIVE,
        name=lambda inner, _: f"sqrt({inner})",
    ),
    "boxcox": Transform(
        apply=_boxcox,
        derivative=lambda values, power: values ** (power - 1),
        inverse=boxcox_inverse,
        domain=lambda _: POSITIVE,
        name=lambda inner, power: f"boxcox({inner}, {power})" if power else f"boxcox({inner})",
    ),
    "power": Transform(
        apply=lambda values, exponent: values**exponent,
        derivative=lambda values, exponent: exponent * values ** (exponent - 1),
        inverse=power_inverse,
        domain=_power_domain,
        name=lambda inner, exponent: f"{inner}^{exponent}",
        precedence=Precedence.POWER,
    ),
    "shift": Transform(
        apply=lambda values, shift: values + shift,
        derivative=lambda values, _: np.ones_like(values),
        inverse=lambda shift: [Operation("add", -shift)],
        name=_shift_name,
        precedence=Precedence.SUM,
        right_derivative=lambda _, right: np.ones_like(right),
        right_inverse=lambda shift: [Operation("add", -shift)],
    ),
    "abs": Transform(
        apply=lambda values, _: np.abs(values),
        derivative=lambda values, _: np.sign(values),
        name=lambda inner, _: f"abs({inner})",
    ),
    "exp": Transform(
        apply=lambda values, _: np.exp(values),
        derivative=lambda values, _: np.exp(values),
        inverse=lambda _: logarithm(base=math.e),
        name=lambda inner, _: f"exp({inner})",
    ),
    "negate": Transform(
        apply=lambda values, _: -values,
        derivative=lambda values, _: -np.ones_like(values),
        inverse=lambda _: [Operation("multiply", -1.0)],
        name=lambda inner, _: f"-{inner}",
        precedence=Precedence.SIGN,
    ),
    "add": Transform(
        apply=np.add,
        derivative=lambda left, _: np.ones_like(left),
        inverse=lambda right: [Operation("add", -right)],
        name=_infix("+"),
        precedence=Precedence.SUM,
        right_derivative=lambda _, right: np.ones_like(right),
    ),
    "subtract": Transform(
        apply=np.subtract,
        derivative=lambda left, _: np.ones_like(left),
        inverse=lambda right: [Operation("add", right)],
        name=_infix("-"),
        precedence=Precedence.SUM,
        right_derivative=lambda _, right: -np.ones_like(right),
        right_inverse=lambda left: [Operation("multiply", -1.0), Operation("add", left)],
    ),
    "multiply": Transform(
        apply=np.multiply,
        derivative=lambda left, right: np.ones_like(left) * right,
        inverse=product_inverse,
        name=_infix("*"),
        precedence=Precedence.PRODUCT,
        right_derivative=lambda left, right: left * np.ones_like(right),
        right_inverse=product_inverse,
    ),
    "divide": Transform(
        apply=np.divide,
        derivative=lambda left, right: np.ones_like(left) / right,
        inverse=lambda right: [Operation("multiply", right)],
        name=_infix("/"),
        precedence=Precedence.PRODUCT,
        right_derivative=lambda left, right: -left / right / right,
        right_domain=NOT_ZERO,
    ),
    "raise": Transform(
        apply=np.power,
        derivative=lambda base, exponent: exponent * base ** (exponent - 1),
        name=lambda base, exponent: f"{base}^{exponent}",
        precedence=Precedence.POWER,
        right_derivative=lambda base, exponent: base**exponent * np.log(base),
        right_inverse=logarithm,
    ),
    "equal": _comparison("==", np.equal),
    "unequal": _comparison("!=", np.not_equal),
    "less": _comparison("<", np.less),
    "at_most": _comparison("<=", np.less_equal),
    "greater": _comparison(">", np.greater),
    "at_least": _comparison(">=", np.greater_equal),
    "in": _condition(
        lambda values, choices: _truth(np.isin(values, choices), values), _infix("in")
    ),
    "and": _condition(_both, _infix("and"), Precedence.AND),
    "or": _condition(_either, _infix("or"), Precedence.OR),
    "not": _condition(
        lambda values, _: _truth(values == 0, values),
        lambda inner, _: f"not {inner}",
        Precedence.NOT,
    ),
    "scale": _of_basis(lambda inner, _: f"scale({inner})"),
    "poly": _of_basis(lambda inner, degree: f"poly({inner}, {degree})"),
    "raw_poly": _of_basis(lambda inner, degree: f"poly({inner}, {degree}, raw=TRUE)"),
    "spline": _of_basis(lambda inner, columns: f"spline({inner}, {columns})"),
}
