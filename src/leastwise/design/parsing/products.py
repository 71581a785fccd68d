"""Which expressions in I() are only products of plain pieces, as I(a * b / c) is a:b:c^-1."""

from collections.abc import Container
from itertools import pairwise

from leastwise.design.parsing.limits import MAX_POWER
from leastwise.design.terms import Factor, Step


def plain_pieces(factor: Factor, in_own_call: Container[Factor]) -> dict[Factor, float] | None:
    """Each piece with its net exponent, or None if the expression must stay one factor."""
    exponents = _exponents(factor)
    are_plain = all(is_plain(base, in_own_call) for base in exponents)
    are_allowed = all(0 < abs(exponent) <= MAX_POWER for exponent in exponents.values())
    return exponents if are_plain and are_allowed else None


def is_plain(factor: Factor, in_own_call: Container[Factor]) -> bool:
    """Whether it is simple, and each sum in it was written inside a function or I().

    `in_own_call` has the expressions that were written in an I() of their own.
    """
    functions = [step.function for step in factor.steps]
    # A sum that is raised to a power, or that comes last, has no function around it.
    bare_sums = (
        factor.up_to(count)
        for count, pair in enumerate(pairwise([*functions, "power"]), start=1)
        if pair == ("shift", "power")
    )
    return factor.is_simple and all(each in in_own_call for each in bare_sums)


def _exponents(factor: Factor) -> dict[Factor, float]:
    """The pieces that a factor ends by multiplying and dividing, each with its net exponent."""
    start = len(factor.steps)
    while start and _is_product(factor.steps[start - 1]):
        start -= 1
    exponents = {factor.up_to(start): 1.0}
    for step in factor.steps[start:]:
        assert isinstance(step.operand, Factor)
        change = 1 if step.function == "multiply" else -1
        exponents[step.operand] = exponents.get(step.operand, 0.0) + change
    return exponents


def _is_product(step: Step) -> bool:
    return step.function in ("multiply", "divide") and isinstance(step.operand, Factor)
