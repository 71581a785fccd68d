"""The arguments of the functions that make derived columns."""

from typing import TYPE_CHECKING

from leastwise.design.derived.definitions import (
    MAX_DERIVED,
    MAX_LAG,
    RULES,
    Definitions,
    Derivation,
    DerivedFunction,
    makes_category,
)
from leastwise.design.parsing.hints import function_name
from leastwise.design.parsing.tokens import Token
from leastwise.design.terms import Factor
from leastwise.support.wording import quoted

if TYPE_CHECKING:
    from leastwise.design.parsing.expression import ExpressionParser


def parse_call(parser: "ExpressionParser", function: DerivedFunction, name: Token) -> Factor:
    """The column that a call makes, from what follows its opening bracket."""
    tokens = parser.tokens
    source = _lagged(parser) if function == "lag" else parser.factor()
    periods = 1
    if RULES[function].looks_back and tokens.take(","):
        if tokens.next.text in ("k", "n", "lag", "periods"):  # as R and pandas call it
            tokens.take_sequence(tokens.next.text, "=")
        periods = parser.whole_number(1, MAX_LAG)
    return define(parser, Derivation(function=function, source=source, periods=periods), name)


def _lagged(parser: "ExpressionParser") -> Factor:
    """An expression or, since a category has a lag too, C() of one."""
    tokens = parser.tokens
    name = tokens.next
    if name.kind != "name" or function_name(name.text) != "C" or tokens.after_next.text != "(":
        return parser.factor()
    tokens.take_sequence(name.text, "(")
    with parser.brackets():
        return as_category(parser, parser.factor(), name)


def as_category(parser: "ExpressionParser", source: Factor, name: Token) -> Factor:
    """A derived category, with a level for each value. One that already is stays as it is."""
    if makes_category(source.column, parser.derived) and not source.steps:
        return source
    return define(parser, Derivation("factor", source), name)


def define(parser: "ExpressionParser", derivation: Derivation, at: Token) -> Factor:
    """Record the definition, and give the column that it makes."""
    if problem := derivation_problem(derivation, parser.derived):
        parser.tokens.fail(problem, at=at)
    name = derivation.name()
    if parser.derived.setdefault(name, derivation) != derivation:
        parser.tokens.fail(f"two different columns would be called {quoted(name)}", at=at)
    if len(parser.derived) > MAX_DERIVED:
        parser.tokens.fail(f"the limit is {MAX_DERIVED} lags, date parts and the like", at=at)
    return Factor(name)


def derivation_problem(derivation: Derivation, earlier: Definitions) -> str | None:
    """Why a definition cannot be worked out, whatever the table holds."""
    source = derivation.source
    function = derivation.function
    if source.is_learned:
        return (
            f"{function}() is taken before anything is learned from the rows. "
            f"Put it inside the function that learns, as in scale({function}(x))"
        )
    if derivation.rule.takes == "date" and (source.steps or source.column in earlier):
        return f"{function}() takes a column of dates as it stands, as in lag({function}(d))"
    return None
