"""The way back from a transformed target, in the few operations that every format has."""

import math
from typing import Literal

from leastwise.design.terms import Factor

Operation = tuple[Literal["add", "multiply", "maximum", "power", "exp"], float]


def inverse_operations(target: Factor) -> list[Operation]:
    operations: list[Operation] = []
    for step in reversed(target.steps):
        argument = step.argument or 0.0
        if step.function == "shift":
            operations += [("add", -argument)]
        elif step.function in ("power", "sqrt"):
            operations += [("maximum", 0.0), ("power", 1 / (argument or 0.5))]
        elif step.function == "boxcox" and argument:
            operations += [
                ("multiply", argument),
                ("add", 1.0),
                ("maximum", 0.0),
                ("power", 1 / argument),
            ]
        elif step.function in ("log2", "log10"):
            operations += [("multiply", math.log(int(step.function[3:]))), ("exp", 0.0)]
        else:
            operations += [("exp", 0.0)]
    return operations
