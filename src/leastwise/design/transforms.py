"""The functions that a formula may apply to a number, each as one record in `TRANSFORMS`.

An inverse is a list of simple operations and not code, so that predictions and every export undo
a target's transform from the same description.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Mask

Function = Literal["log", "log2", "log10", "sqrt", "boxcox", "power", "shift"]


class Operation(NamedTuple):
    """One step of an inverse, applied to every value x.

    "exp" has no operand. "root1p" is max(1 + x, 0) ** (1 / operand).
    """

    name: Literal["add", "multiply", "maximum", "power", "exp", "root1p"]
    operand: float = 0.0

    def apply(self, values: Floats) -> Floats:
        match self.name:
            case "add":
                return values + self.operand
            case "multiply":
                return values * self.operand
            case "maximum":
                return np.maximum(values, self.operand)
            case "power":
                return values**self.operand
            case "exp":
                return np.exp(values)
            case "root1p":
                # 1 + x would round away the digits of a small x, which log1p keeps.
                return np.exp(np.log1p(np.maximum(values, -1.0)) / self.operand)

    def clips(self, values: Floats) -> Mask:
        """The values that it moves to a limit, because the transform cannot give them."""
        if self.name == "maximum":
            return values < self.operand
        if self.name == "root1p":
            return values < -1
        return np.zeros(values.shape, bool)

    def portable(self) -> list["Operation"]:
        """The same without "root1p", and so in operations that every export format has."""
        if self.name == "root1p":
            return [Operation("add", 1.0), *_root(self.operand)]
        return [self]


class Domain(NamedTuple):
    """The values that a function can take."""

    description: str  # completes "needs values ..."
    is_outside: Callable[[Floats], Mask]


POSITIVE = Domain(description="above 0", is_outside=lambda values: values <= 0)
NOT_NEGATIVE = Domain(description="of 0 or more", is_outside=lambda values: values < 0)
NOT_ZERO = Domain(description="other than 0", is_outside=lambda values: values == 0)


@dataclass(frozen=True, slots=True)
class Transform:
    """All that is known of one function. Each field takes its argument, such as the exponent."""

    apply: Callable[[Floats, float], Floats]
    derivative: Callable[[Floats, float], Floats]
    # A value beyond the function's range maps to the nearest end of its domain.
    inverse: Callable[[float], list[Operation]]
    # None where any number will do.
    domain: Callable[[float], Domain | None]
    # From the text of what is transformed, and of the argument if the formula gave one.
    name: Callable[[str, str], str]


def _root(degree: float) -> list[Operation]:
    return [Operation("maximum", 0.0), Operation("power", 1 / degree)]


def _exponential(base: float) -> list[Operation]:
    return [Operation("multiply", math.log(base)), Operation("exp")]


def _power_inverse(exponent: float) -> list[Operation]:
    """The root that undoes a power. With no exponent, the power is a square root."""
    return _root(exponent or 0.5)


def _power_domain(exponent: float) -> Domain | None:
    is_whole = exponent % 1 == 0
    if exponent < 0:
        return NOT_ZERO if is_whole else POSITIVE
    return None if is_whole else NOT_NEGATIVE


def _boxcox(values: Floats, power: float) -> Floats:
    """(x^λ − 1) / λ, or its limit log x where λ is 0 (Box and Cox, 1964)."""
    if power == 0:
        return np.log(values)
    return np.expm1(power * np.log(values)) / power


def _boxcox_inverse(power: float) -> list[Operation]:
    """(1 + λy)^(1/λ), or its limit exp y where λ is 0."""
    if power == 0:
        return [Operation("exp")]
    return [Operation("multiply", power), Operation("root1p", power)]


def _shift_name(inner: str, shift: str) -> str:
    if shift.startswith("-"):
        return f"{inner} - {shift.removeprefix('-')}"
    return f"{inner} + {shift}"


TRANSFORMS: dict[Function, Transform] = {
    "log": Transform(
        apply=lambda values, _: np.log(values),
        derivative=lambda values, _: 1 / values,
        inverse=lambda _: [Operation("exp")],
        domain=lambda _: POSITIVE,
        name=lambda inner, _: f"log({inner})",
    ),
    "log2": Transform(
        apply=lambda values, _: np.log2(values),
        derivative=lambda values, _: 1 / (values * math.log(2)),
        inverse=lambda _: _exponential(base=2),
        domain=lambda _: POSITIVE,
        name=lambda inner, _: f"log2({inner})",
    ),
    "log10": Transform(
        apply=lambda values, _: np.log10(values),
        derivative=lambda values, _: 1 / (values * math.log(10)),
        inverse=lambda _: _exponential(base=10),
        domain=lambda _: POSITIVE,
        name=lambda inner, _: f"log10({inner})",
    ),
    "sqrt": Transform(
        apply=lambda values, _: np.sqrt(values),
        derivative=lambda values, _: 0.5 / np.sqrt(values),
        inverse=_power_inverse,
        domain=lambda _: NOT_NEGATIVE,
        name=lambda inner, _: f"sqrt({inner})",
    ),
    "boxcox": Transform(
        apply=_boxcox,
        derivative=lambda values, power: values ** (power - 1),
        inverse=_boxcox_inverse,
        domain=lambda _: POSITIVE,
        name=lambda inner, power: f"boxcox({inner}, {power})" if power else f"boxcox({inner})",
    ),
    "power": Transform(
        apply=lambda values, exponent: values**exponent,
        derivative=lambda values, exponent: exponent * values ** (exponent - 1),
        inverse=_power_inverse,
        domain=_power_domain,
        name=lambda inner, exponent: f"{inner}^{exponent}",
    ),
    "shift": Transform(
        apply=lambda values, shift: values + shift,
        derivative=lambda values, _: np.ones_like(values),
        inverse=lambda shift: [Operation("add", -shift)],
        domain=lambda _: None,
        name=_shift_name,
    ),
}
