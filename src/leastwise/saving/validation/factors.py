"""That a saved factor is one that a formula could have made, so that it can be worked out."""

from collections.abc import Mapping

from leastwise.design.constants import type_problem
from leastwise.design.parsing.limits import MAX_CHOICES, excess
from leastwise.design.terms import Factor, Step
from leastwise.design.transforms import Precedence
from leastwise.saving.validation.bases import validate_bases
from leastwise.saving.validation.rules import require
from leastwise.support.wording import quoted
from leastwise.tables.cells.column_types import Kind

WITH_NUMBER = ("boxcox", "power", "shift")
WITH_EITHER = ("add", "subtract", "multiply", "divide", "raise", "and", "or")  # number or factor


def validate_factor(factor: Factor, kinds: Mapping[str, Kind]) -> None:
    for column in factor.columns:
        require(column in kinds, f"a term uses {quoted(column)}, which `readings` lacks")
    if not factor.steps:
        return
    too_large = excess(factor)
    require(not too_large, too_large or "")
    for chain in factor.chains():
        for step in chain.steps:
            _validate_step(step, f"the {step.function} of {quoted(chain.column)}")
    validate_bases(factor)
    problem = type_problem(factor, kinds) or ""
    require(not problem, f"{factor.name()} {problem.removesuffix('.')}")


def _validate_step(step: Step, subject: str) -> None:
    operand = step.operand
    is_comparison = step.transform.precedence == Precedence.COMPARISON
    is_operator = is_comparison or step.function in WITH_EITHER
    if is_operator or step.function in WITH_NUMBER:
        require(step.argument is not None or operand is not None, f"{subject} has no argument")
    require(step.argument is None or operand is None, f"{subject} has two arguments")

    if step.function == "in":
        is_possible = isinstance(operand, tuple) and 0 < len(operand) <= MAX_CHOICES
    elif isinstance(operand, str):
        is_possible = is_comparison or step.function == "subtract"
    else:
        is_possible = operand is None or (is_operator and isinstance(operand, Factor))
    require(is_possible, f"{subject} has an operand of the wrong kind")

    can_reflect = step.function in (*WITH_EITHER, "shift") and not isinstance(operand, Factor)
    require(can_reflect or not step.reflected, f"{subject} cannot be reflected")
    divides_by_zero = step.function == "divide" and step.argument == 0 and not step.reflected
    require(not divides_by_zero, f"{subject} divides by zero")
