"""Terms: a closed set of expressions, stored as data and never evaluated as code."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from leastwise.core.arrays import Floats, Mask

Function = Literal["log", "log2", "log10", "sqrt", "boxcox", "power", "shift"]

_LOG_BASES = {"log": 1.0, "log2": np.log(2), "log10": np.log(10)}


@dataclass(frozen=True, slots=True)
class Step:
    """One transform of a number."""

    function: Function
    argument: float | None = None  # the exponent, the shift, or Box-Cox's lambda once it is known
    fitted: bool = False  # whether the argument comes from the training rows

    def apply(self, values: Floats) -> Floats:
        argument = self.argument or 0.0
        match self.function:
            case "power":
                return values**argument
            case "shift":
                return values + argument
            case "boxcox":
                return (
                    np.expm1(argument * np.log(values)) / argument if argument else np.log(values)
                )
        return getattr(np, self.function)(values)

    def undo(self, values: Floats) -> Floats:
        """The inverse. A value beyond the transform's range maps to the nearest end of its domain."""
        argument = self.argument or 0.0
        if self.function == "shift":
            return values - argument
        if self.function in ("power", "sqrt"):
            return np.maximum(values, 0.0) ** (1 / (argument or 0.5))
        if self.function == "boxcox" and argument:
            return np.exp(np.log1p(np.maximum(argument * values, -1.0)) / argument)
        return np.exp(values * _LOG_BASES.get(self.function, 1.0))

    def outside_domain(self, values: Floats) -> tuple[Mask | None, str]:
        """Which values the transform cannot take, if it is choosy, and what it needs."""
        exponent = self.argument if self.function == "power" else 0.5
        if (
            self.function == "boxcox"
            or self.function in _LOG_BASES
            or (exponent and exponent < 0 and exponent % 1)
        ):
            return values <= 0, "above 0"
        if self.function == "shift" or not exponent or (exponent > 0 and exponent % 1 == 0):
            return None, ""
        return (values < 0, "of 0 or more") if exponent > 0 else (values == 0, "other than 0")

    def name(self, inner: str, is_sum: bool) -> str:
        argument = f"{self.argument or 0:.10g}"
        if self.function == "power":
            return f"I({inner})^{argument}" if is_sum else f"{inner}^{argument}"
        if self.function == "shift":
            return f"{inner} + {argument}".replace("+ -", "- ")
        has_argument = self.function == "boxcox" and not self.fitted
        return (
            f"{self.function}({inner}, {argument})" if has_argument else f"{self.function}({inner})"
        )


@dataclass(frozen=True, slots=True)
class Factor:
    """A column, perhaps transformed. Whether it is a number or a category is the column's own affair."""

    column: str
    steps: tuple[Step, ...] = ()

    def then(self, step: Step) -> "Factor":
        return replace(self, steps=(*self.steps, step))

    def restore(self, values: Floats) -> Floats:
        """Transformed values in the column's own units."""
        with np.errstate(over="ignore", divide="ignore"):
            for step in reversed(self.steps):
                values = step.undo(values)
        return values

    def name(self, in_formula: bool = False) -> str:
        """With `in_formula`, a name that the parser would read back."""
        name, is_sum = quote_name(self.column) if in_formula else self.column, False
        for step in self.steps:
            name, is_sum = step.name(name, is_sum), step.function == "shift"
        return f"I({name})" if is_sum else name


Term = tuple[Factor, ...]  # a product

BARE_NAME = r"[^\W\d][\w.]*|\d+(?![eE][-+]?\d+\b)[^\W\d][\w.]*"


def quote_name(column: str) -> str:
    return column if re.fullmatch(BARE_NAME, column) else "`" + column.replace("`", "``") + "`"


def term_name(term: Term, in_formula: bool = False) -> str:
    return ":".join(factor.name(in_formula) for factor in term)
