"""How large a formula or an expression may be, whether it is parsed or comes from a saved file."""

from leastwise.design.terms import Factor

MAX_TERMS = 50_000  # products multiply, so a short formula can ask for any number of terms
MAX_DEPTH = 20  # of brackets and of operands; it keeps well inside Python's limit on recursion
MAX_STEPS = 500  # in one expression, since each is a pass over the rows
MAX_CHOICES = 10_000  # after `in`
MAX_POWER = 30  # the largest exponent or degree
MAX_NUMBER = 1e100  # the largest that may be written, so that its square does not overflow


def excess(factor: Factor) -> str | None:
    """The limit on its size that a factor passes, if any."""
    if sum(1 for _ in factor.every_step()) > MAX_STEPS:
        return f"an expression has more than {MAX_STEPS} operations"
    if _depth(factor) > MAX_DEPTH:
        return f"an expression is nested more than {MAX_DEPTH} deep"
    return None


def _depth(factor: Factor) -> int:
    operands = (step.operand for step in factor.steps if isinstance(step.operand, Factor))
    return max((1 + _depth(operand) for operand in operands), default=0)
