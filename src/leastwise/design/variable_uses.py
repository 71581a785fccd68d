"""How a model uses a variable: under which transforms, and whether those are linear."""

import numpy as np

from leastwise.design.encoder import Encoding
from leastwise.design.terms import Factor, Step

PROPORTIONAL = ("multiply", "divide", "power", "sqrt")  # a logarithm turns them into sums
LINEAR = ("shift", "subtract", "negate", "multiply", "divide")  # with a number


def uses(encoding: Encoding, variable: str) -> list[Factor]:
    """Each chain of steps that starts from the variable, as a factor or within one."""
    chains = (chain for factor in encoding.factors_using(variable) for chain in factor.chains())
    return [chain for chain in chains if chain.column == variable]


def common_transform(encoding: Encoding, variable: str) -> Factor:
    """The longest run of steps that every use of the variable starts with.

    It stops short of any other column, of any comparison, and of any basis.
    """
    common = Factor(variable)
    for steps in zip(*(use.steps for use in uses(encoding, variable)), strict=False):
        step = steps[0]
        if len(set(steps)) > 1 or isinstance(step.operand, Factor) or step.transform.is_condition:
            break
        if step.basis:
            break
        common = common.then(step)
    return common


def _is_under_logarithms(encoding: Encoding, variable: str) -> bool:
    """Whether each factor that has it is the logarithm of a product or a ratio, as log(a / b) is.

    1% more of the variable then adds the same to the factor in every row.
    """
    return all(
        factor.is_logarithm
        and all(step.function in PROPORTIONAL for step in factor.up_to(-1).every_step())
        for factor in encoding.factors_using(variable)
    )


def spoken_transform(encoding: Encoding, variable: str) -> Factor:
    """The transform of a variable in which its effect may be simplest to state."""
    is_simple = all(factor.is_simple for factor in encoding.factors_using(variable))
    if not is_simple and _is_under_logarithms(encoding, variable):
        return Factor(variable).then(Step("log"))
    return common_transform(encoding, variable)


def constant_slope(factor: Factor, by: Factor) -> float | None:
    """The derivative, if the factor is only `by` shifted and scaled."""
    if factor.up_to(len(by.steps)) != by:
        return None
    slope = 1.0
    for step in factor.steps[len(by.steps) :]:
        is_reciprocal = step.function == "divide" and step.reflected
        is_linear = step.width == 1 if step.basis else step.function in LINEAR
        if not is_linear or is_reciprocal or isinstance(step.operand, Factor):
            return None
        slope *= float(step.derivative(np.ones(1))[0])
    return slope
