"""Terms: what a parsed formula is made of. They are stored as data, and never run as code.

In `log(area + 1):zone` the whole is a term, `log(area + 1)` and `zone` are its factors, and the
shift and the logarithm are the steps of the first factor.
"""

import re
from dataclasses import dataclass, replace

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.design.transforms import TRANSFORMS, Domain, Function, Operation

# A name that needs no backticks. It may start with digits, unless it reads as a number like 1e5.
BARE_NAME = r"[^\W\d][\w.]*|\d+(?![eE][-+]?\d+\b)[^\W\d][\w.]*"


@dataclass(frozen=True, slots=True)
class Step:
    """One of the transforms, with its argument."""

    function: Function
    argument: float | None = None  # the exponent, the shift, or Box-Cox's lambda once it is known
    fitted: bool = False  # whether the argument comes from the training rows

    def apply(self, values: Floats) -> Floats:
        return TRANSFORMS[self.function].apply(values, self.argument or 0.0)

    def derivative(self, values: Floats) -> Floats:
        return TRANSFORMS[self.function].derivative(values, self.argument or 0.0)

    def inverse(self) -> list[Operation]:
        return TRANSFORMS[self.function].inverse(self.argument or 0.0)

    def domain(self) -> Domain | None:
        return TRANSFORMS[self.function].domain(self.argument or 0.0)

    def name(self, inner: str) -> str:
        """This step applied to `inner`, as a formula writes it."""
        argument = "" if self.fitted else f"{self.argument or 0:.10g}"
        return TRANSFORMS[self.function].name(inner, argument)


@dataclass(frozen=True, slots=True)
class Factor:
    """A column, perhaps transformed. The column's type says if it is a number or a category."""

    column: str
    steps: tuple[Step, ...] = ()

    def then(self, step: Step) -> "Factor":
        """This factor with one more transform applied to it."""
        return replace(self, steps=(*self.steps, step))

    def apply(self, values: Floats) -> Floats:
        """The column's values, transformed."""
        for step in self.steps:
            values = step.apply(values)
        return values

    @property
    def is_logarithm(self) -> bool:
        """Whether its last step is one, so that a change in it is a percentage."""
        return bool(self.steps) and self.steps[-1].function in ("log", "log2", "log10")

    def inverse(self) -> list[Operation]:
        """The operations that lead from transformed values back to the column's own units."""
        return [operation for step in reversed(self.steps) for operation in step.inverse()]

    def portable_inverse(self) -> list[Operation]:
        """The inverse, in the few operations that every export format has."""
        return [portable for operation in self.inverse() for portable in operation.portable()]

    def restore(self, values: Floats) -> Floats:
        """Transformed values in the column's own units."""
        if not self.steps:
            return values
        with np.errstate(over="ignore", divide="ignore"):
            for operation in self.inverse():
                values = operation.apply(values)
        return values

    def is_beyond_range(self, values: Floats) -> Mask:
        """Which of these no value of the column would transform into, such as a negative root."""
        is_beyond = np.zeros(values.shape, bool)
        with np.errstate(over="ignore", divide="ignore"):
            for operation in self.inverse():
                is_beyond |= operation.clips(values)
                values = operation.apply(values)
        return is_beyond

    @property
    def growth_rate(self) -> float | None:
        """c, if `restore` is exp(c x) apart from shifts."""
        match [operation for operation in self.inverse() if operation.name != "add"]:
            case [Operation("exp")]:
                return 1.0
            case [Operation("multiply", rate), Operation("exp")]:
                return rate
        return None

    def name(self, in_formula: bool = False) -> str:
        """The factor as text. With `in_formula`, text that the parser would read back."""
        name = quote_name(self.column) if in_formula else self.column
        is_sum = False  # a sum needs I() around it, unless a function's brackets hold it
        for step in self.steps:
            if is_sum and step.function == "power":
                name = f"I({name})"
            name = step.name(name)
            is_sum = step.function == "shift"
        return f"I({name})" if is_sum else name


Term = tuple[Factor, ...]  # the product of these factors


def term_name(term: Term, in_formula: bool = False) -> str:
    return ":".join(factor.name(in_formula) for factor in term)


def quote_name(column: str) -> str:
    """A column's name as a formula must write it: in backticks, if it needs them."""
    if re.fullmatch(BARE_NAME, column):
        return column
    return "`" + column.replace("`", "``") + "`"
