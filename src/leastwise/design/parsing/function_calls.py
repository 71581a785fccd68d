"""The arguments of the functions that an expression may call, such as log(x, 2)."""

import math
from typing import TYPE_CHECKING

from leastwise.design.derived.definitions import RULES
from leastwise.design.parsing.hints import function_hint, function_name
from leastwise.design.parsing.tokens import Token
from leastwise.design.terms import Factor, Step
from leastwise.design.transforms import Function

if TYPE_CHECKING:
    from leastwise.design.parsing.expression import ExpressionParser, Value

LOGARITHMS: dict[float, Function] = {math.e: "log", 2.0: "log2", 10.0: "log10"}  # by base


def parse_function(parser: "ExpressionParser", name: Token) -> "Value":
    """A function of the arguments that come next, up to its closing bracket."""
    match function_name(name.text):
        case "I":
            value = parser.expression()
            if isinstance(value, Factor):
                parser.in_own_call.add(value)
            return value
        case "log":
            return _logarithm(parser, name)
        case "log2" | "log10" | "sqrt" | "exp" | "abs" as function:
            return parser.then(parser.expression(), Step(function), name)
        case "log1p":
            shifted = parser.then(parser.expression(), Step("shift", 1.0), name)
            return parser.then(shifted, Step("log"), name)
        case "boxcox":
            return _boxcox(parser)
        case derived if derived in RULES:
            from leastwise.design.parsing.derived_calls import parse_call

            return parse_call(parser, derived, name)
        case "C" if name.text != "C":
            from leastwise.design.parsing.derived_calls import as_category

            return as_category(parser, parser.factor(), name)
        case "scale":
            return _scale(parser)
        case "C" | "powers" | "poly" | "spline":
            problem = "this makes terms, so it cannot be part of an expression"
        case _:
            problem = f"there is no such function. {function_hint(name.text)}"
    raise parser.tokens.error(problem, at=name)


def _logarithm(parser: "ExpressionParser", name: Token) -> "Value":
    """The inside of log(x), log(x, 2) or log(x, base=2)."""
    value = parser.expression()
    if not parser.tokens.take(","):
        return parser.then(value, Step("log"), name)
    parser.tokens.take_sequence("base", "=")
    start = parser.tokens.next
    base = parser.expression()
    if not isinstance(base, float) or base <= 0 or base == 1:
        parser.tokens.fail("the base must be a number above 0, other than 1", at=start)
    if base in LOGARITHMS:
        return parser.then(value, Step(LOGARITHMS[base]), name)
    natural = parser.then(value, Step("log"), name)
    return parser.then(natural, Step("divide", math.log(base)), name)


def _scale(parser: "ExpressionParser") -> Factor:
    factor = parser.numeric(parser.factor())
    if parser.tokens.next.text == ",":
        parser.tokens.fail("scale() takes one argument. For other numbers, write I((x - 5) / 2)")
    return factor.then(Step("scale"))


def _boxcox(parser: "ExpressionParser") -> Factor:
    """The inside of boxcox(x), boxcox(x, 0.5) or boxcox(x, lambda=0.5)."""
    factor = parser.numeric(parser.factor())
    if not parser.tokens.take(","):
        if any(step.learns_basis for step in factor.every_step()):
            parser.tokens.fail("boxcox() cannot be fitted to a scale(). Give its lambda")
        return factor.then(Step("boxcox", fitted=True))
    if parser.tokens.take_sequence("lambda"):
        parser.tokens.expect("=")
    return factor.then(Step("boxcox", parser.number()))
