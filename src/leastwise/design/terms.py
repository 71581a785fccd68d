"""Terms: what a parsed formula is made of. They are stored as data, and never run as code.

In `log(area + 1):zone` the whole is a term, `log(area + 1)` and `zone` are its factors, and the
shift and the logarithm are the steps of the first factor.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from leastwise.core import identity
from leastwise.core.arrays import Floats, Mask
from leastwise.design import writing
from leastwise.design.bases.columns import Basis, Standardisation
from leastwise.design.inverses import Operation
from leastwise.design.transforms import TRANSFORMS, Domain, Function, Transform

# Functions of one column and one number. Their factors have names in a style of their own.
SIMPLE_FUNCTIONS = frozenset(["log", "log2", "log10", "sqrt", "boxcox", "power", "shift"])

CURVES = frozenset(["poly", "raw_poly", "spline"])  # their argument is how many columns they give
LEARNED_BASES = frozenset(["scale", "poly", "spline"])

Choices = tuple[float | str, ...]  # what follows `in`


@dataclass(frozen=True, slots=True)
class Step:
    """One of the transforms. An operator's other side is its `argument`, or else its `operand`."""

    function: Function
    argument: float | None = None  # a number, such as the exponent, or lambda once it is known
    fitted: bool = False  # whether the argument comes from the training rows
    operand: "Factor | str | Choices | None" = None
    reflected: bool = False  # whether the other side is on the left, as in 5 - x
    basis: Basis | None = None  # of a scale, a poly or a spline, once it is known

    @property
    def transform(self) -> Transform:
        return TRANSFORMS[self.function]

    @property
    def is_simple(self) -> bool:
        return self.function in SIMPLE_FUNCTIONS and not self.reflected

    @property
    def learns_basis(self) -> bool:
        return self.function in LEARNED_BASES

    @property
    def width(self) -> int:
        """How many columns it gives. With several, its values are a matrix."""
        return int(self.argument or 1) if self.function in CURVES else 1

    def apply(self, values: Floats, other: Floats | None = None) -> Floats:
        """The values after this step. `other` has those of the operand, if there is one."""
        if self.basis:
            return _vector_if_single(self.basis.columns(values))
        return self.transform.apply(*self.sides(values, other))

    def derivative(self, values: Floats, other: Floats | None = None) -> Floats:
        """By the values that the step is applied to."""
        if self.basis:
            return _vector_if_single(self.basis.derivatives(values))
        transform = self.transform
        if self.reflected and transform.right_derivative:
            return transform.right_derivative(*self.sides(values, other))
        return transform.derivative(values, self._other_side(other))

    def sides(self, values: Floats, other: Floats | None) -> tuple[Floats, Floats]:
        """What is on the left of the operator, and what is on its right."""
        if self.reflected:
            return self._other_side(other), values
        return values, self._other_side(other)

    def _other_side(self, other: Floats | None) -> Floats:
        return cast(Floats, self.argument or 0.0) if other is None else other

    def inverse(self) -> list[Operation] | None:
        """None if the step cannot be undone."""
        if self.operand is not None:
            return None
        if isinstance(self.basis, Standardisation):
            return [Operation("multiply", self.basis.deviation), Operation("add", self.basis.mean)]
        if self.function == "scale":  # it will be, once it is learned
            return []
        inverse = self.transform.right_inverse if self.reflected else self.transform.inverse
        return inverse(self.argument or 0.0)

    def domain(self) -> Domain | None:
        """Of the left side, or the only one."""
        return self.transform.domain(self.argument or 0.0)


def _vector_if_single(columns: Floats) -> Floats:
    return columns[:, 0] if columns.shape[1] == 1 else columns


@dataclass(frozen=True, slots=True)
class Factor:
    """A column, then steps. With no steps, the column's type says if it is a number or a category.

    Any expression is such a chain from its first column, since an operand may be another factor.
    """

    column: str
    steps: tuple[Step, ...] = ()

    def then(self, step: Step) -> "Factor":
        """This factor with one more transform applied to it."""
        return replace(self, steps=(*self.steps, step))

    def up_to(self, count: int) -> "Factor":
        """This factor with only its first steps. A negative count is from the end."""
        return replace(self, steps=self.steps[:count])

    @property
    def inner(self) -> "Factor":
        """What its last step is applied to."""
        return self.up_to(-1)

    @property
    def basis(self) -> Basis | None:
        """That of its last step."""
        return self.steps[-1].basis if self.steps else None

    @property
    def width(self) -> int:
        """How many columns it has: one, but for a poly or a spline, which is always a last step."""
        return self.steps[-1].width if self.steps else 1

    @property
    def is_curve(self) -> bool:
        """Whether it is a poly or a spline, to which a formula can apply nothing more."""
        return bool(self.steps) and self.steps[-1].function in CURVES

    @property
    def is_learned(self) -> bool:
        """Whether its values depend on the training rows."""
        return any(step.fitted or step.learns_basis for step in self.every_step())

    def chains(self) -> Iterator["Factor"]:
        """This factor and every operand within it: one for each time that it uses a column."""
        yield self
        for step in self.steps:
            if isinstance(step.operand, Factor):
                yield from step.operand.chains()

    def every_step(self) -> Iterator[Step]:
        """Its own steps, and those of its operands."""
        return (step for chain in self.chains() for step in chain.steps)

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that it uses, in order."""
        if not self.steps:
            return (self.column,)
        return tuple(dict.fromkeys(chain.column for chain in self.chains()))

    def apply(self, values: Floats) -> Floats:
        """The column's values after a simple factor's steps. `evaluation` works out any factor."""
        for step in self.steps:
            values = step.apply(values)
        return values

    @property
    def is_simple(self) -> bool:
        """Whether it is one column under logarithms, roots, powers and shifts."""
        return all(step.is_simple for step in self.steps)

    @property
    def is_condition(self) -> bool:
        """Whether it is 1 for true and 0 for false."""
        return bool(self.steps) and self.steps[-1].transform.is_condition

    @property
    def is_logarithm(self) -> bool:
        """Whether its last step is one, so that a change in it is a percentage."""
        return bool(self.steps) and self.steps[-1].function in ("log", "log2", "log10")

    @property
    def outcome(self) -> "Factor":
        """What a target is predicted as: its column, or all that cannot be undone, as a / b."""
        count = len(self.steps)
        while count and self.steps[count - 1].inverse() is not None:
            count -= 1
        return self.up_to(count)

    @property
    def is_transformed(self) -> bool:
        """Whether a target is fitted on another scale than that of its `outcome`."""
        return bool(self.steps) and self.steps[-1].inverse() is not None

    @property
    def is_reversed(self) -> bool:
        """Whether a target falls as its `outcome` rises, as 5 - y does."""
        scalings = (each for each in self.inverse() if each.name in ("multiply", "root1p"))
        return sum(scaling.operand < 0 for scaling in scalings) % 2 == 1

    def inverse(self) -> list[Operation]:
        """The operations that lead from transformed values back to those of the `outcome`."""
        undone = self.steps[len(self.outcome.steps) :]
        return [operation for step in reversed(undone) for operation in step.inverse() or ()]

    @property
    def spoken_name(self) -> str:
        """In a sentence: "a / b", but "I(y > 3)", whose words would run into the others."""
        return self.name() if self.is_condition else self.expression()

    @property
    def outcome_name(self) -> str:
        return self.outcome.spoken_name

    def portable_inverse(self) -> list[Operation]:
        """The inverse, in the few operations that every export format has."""
        return [portable for operation in self.inverse() for portable in operation.portable()]

    def restore(self, values: Floats) -> Floats:
        """Transformed values in the units of the `outcome`."""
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
        return writing.name_of(self, in_formula)

    def expression(self, in_formula: bool = False) -> str:
        """The factor as arithmetic, such as "a / b": its name without the I() around it."""
        return writing.expression_of(self, in_formula)


Term = tuple[Factor, ...]  # the product of these factors
Key = identity.Key


def factors_of(terms: Iterable[Term]) -> list[Factor]:
    """Every factor of these terms, in order and with any repeats."""
    return [factor for term in terms for factor in term]


def columns_of(factors: Iterable[Factor]) -> list[str]:
    """Every column that these factors use, in order."""
    return list(dict.fromkeys(column for factor in factors for column in factor.columns))


def numeric_width(term: Term) -> int:
    """How many columns the term has, or has for each combination of its levels."""
    return math.prod(factor.width for factor in term)


def term_name(term: Term, in_formula: bool = False) -> str:
    return ":".join(factor.name(in_formula) for factor in term)


def key_name(key: Key, in_formula: bool = False) -> str:
    return term_name(tuple(map(Factor, key)), in_formula)
