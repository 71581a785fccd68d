"""The comparisons in a model's terms: where the fit jumps, and whether a variable has a slope."""

from collections.abc import Iterator

from leastwise.design.constants import as_number, constants_of
from leastwise.design.encoder import Encoding
from leastwise.design.terms import Factor, Step

# For each comparison of order, whether it holds above its constant.
HOLDS_ABOVE = {"greater": True, "at_least": True, "less": False, "at_most": False}


def parts(factor: Factor) -> Iterator[Factor]:
    """What the factor does arithmetic on: plain columns, and conditions as wholes."""
    ends = (at + 1 for at, step in enumerate(factor.steps) if step.transform.is_condition)
    end = max(ends, default=0)
    yield factor.up_to(end)
    for step in factor.steps[end:]:
        if isinstance(step.operand, Factor):
            yield from parts(step.operand)


def conditions_on(encoding: Encoding, variable: str) -> list[Factor]:
    """The whole conditions that the variable is in."""
    every_part = (part for factor in encoding.factors_using(variable) for part in parts(factor))
    return [part for part in dict.fromkeys(every_part) if part.steps and variable in part.columns]


def has_slope(encoding: Encoding, variable: str) -> bool:
    """Whether a number is used anywhere outside a condition."""
    return any(Factor(variable) in parts(factor) for factor in encoding.factors_using(variable))


def threshold_of(factor: Factor) -> float | None:
    """c, if the factor is x > c, x <= c or the like."""
    match factor.steps:
        case (step,) if step.function in HOLDS_ABOVE and not isinstance(step.operand, Factor):
            return as_number(constants_of(step)[0])
    return None


def thresholds(encoding: Encoding, variable: str) -> dict[Factor, float]:
    """Each comparison of the variable's order with a constant, and that constant."""
    chains = (chain for factor in encoding.factors_using(variable) for chain in factor.chains())
    firsts = (chain.up_to(1) for chain in chains if chain.column == variable)
    return {first: at for first in firsts if (at := threshold_of(first)) is not None}


def jumps_of(encoding: Encoding, variable: str) -> list[Factor]:
    """The jumps along a number that each have a size: x > c at each threshold c, in order.

    With no threshold, a lone condition such as a > b has one too, unless its terms also vary with
    its columns: the size would then depend on where the condition is crossed.
    """
    if places := sorted(set(thresholds(encoding, variable).values())):
        return [Factor(variable).then(Step("greater", at)) for at in places]
    conditions = conditions_on(encoding, variable)
    if len(conditions) != 1:
        return []
    (condition,) = conditions
    for position in encoding.variables[variable]:
        in_term = {part for factor in encoding.terms[position] for part in parts(factor)}
        beside = {column for part in in_term - {condition} for column in part.columns}
        if condition in in_term and not beside.isdisjoint(condition.columns):
            return []
    return conditions
