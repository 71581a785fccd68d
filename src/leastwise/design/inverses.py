"""The operations that undo a target's transform.

An inverse is a list of simple operations and not code, so that predictions and every export undo
a target's transform from the same description.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Mask


class Operation(NamedTuple):
    """One step of an inverse, applied to every value x.

    "exp" and "log" have no operand. "root1p" is max(1 + x, 0) ** (1 / operand).
    """

    name: Literal["add", "multiply", "maximum", "power", "exp", "log", "root1p"]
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
            case "log":
                return np.log(values)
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


def _root(degree: float) -> list[Operation]:
    return [Operation("maximum", 0.0), Operation("power", 1 / degree)]


def exponential(base: float) -> list[Operation]:
    return [Operation("multiply", math.log(base)), Operation("exp")]


def power_inverse(exponent: float) -> list[Operation] | None:
    """The root that undoes a power. With no exponent, the power is a square root."""
    return None if exponent < 0 else _root(exponent or 0.5)


def product_inverse(multiple: float) -> list[Operation] | None:
    return [Operation("multiply", 1 / multiple)] if multiple else None


def logarithm(base: float) -> list[Operation] | None:
    if base <= 0 or base == 1:
        return None
    return [Operation("maximum", 0.0), Operation("log"), Operation("multiply", 1 / math.log(base))]


def boxcox_inverse(power: float) -> list[Operation]:
    """(1 + λy)^(1/λ), or its limit exp y where λ is 0."""
    if power == 0:
        return [Operation("exp")]
    return [Operation("multiply", power), Operation("root1p", power)]
