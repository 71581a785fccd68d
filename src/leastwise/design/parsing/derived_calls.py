"""The arguments of the functions that make derived columns."""

from dataclasses import replace
from typing import TYPE_CHECKING

from leastwise.design.constants import MATCHES, constants_of
from leastwise.design.derived.date_parts import DATE_PARTS
from leastwise.design.derived.definitions import (
    AS_NUMBER,
    MAX_DERIVED,
    MAX_LAG,
    RULES,
    Definitions,
    Derivation,
    DerivedFunction,
    makes_category,
)
from leastwise.design.parsing.hints import NO_LEADS, function_name
from leastwise.design.parsing.tokens import Token
from leastwise.design.terms import Factor, Step
from leastwise.support.wording import quoted

if TYPE_CHECKING:
    from leastwise.design.parsing.expression import ExpressionParser


def parse_call(parser: "ExpressionParser", function: DerivedFunction, name: Token) -> Factor:
    """The column that a call makes, from what follows its opening bracket."""
    tokens = parser.tokens
    source = _lagged(parser) if function == "lag" else parser.factor()
    if RULES[function].takes == "number":
        source = parser.numeric(source)
    periods = 1
    if RULES[function].looks_back and tokens.take(","):
        if tokens.next.text in ("k", "n", "lag", "periods"):  # as R and pandas call it
            tokens.take_sequence(tokens.next.text, "=")
        if tokens.next.text == "-":
            tokens.fail(f"there are no leads, so {function}() can only look back. {NO_LEADS}")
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


def _calendar_category(factor: Factor, definitions: Definitions) -> DerivedFunction | None:
    """Month, weekday or hour, if the factor is one as it stands, or the lag of one."""
    derivation = None if factor.steps else definitions.get(factor.column)
    if derivation is None:
        return None
    if derivation.function == "lag":
        return _calendar_category(derivation.source, definitions)
    return derivation.function if derivation.function in AS_NUMBER else None


def as_numeric(parser: "ExpressionParser", factor: Factor) -> Factor:
    """The number of a month, a weekday or an hour. Any other factor stays as it is."""
    if not _calendar_category(factor, parser.derived):
        return factor
    derivation = parser.derived[factor.column]
    if derivation.function == "lag":
        numbered = replace(derivation, source=as_numeric(parser, derivation.source))
    else:
        numbered = replace(derivation, function=AS_NUMBER[derivation.function])
    return define(parser, numbered, parser.tokens.next)


def with_step(parser: "ExpressionParser", factor: Factor, step: Step) -> Factor:
    """One step more, in which parts of dates are numbers unless they are matched with labels."""
    other = step.operand
    if isinstance(other, Factor):
        if step.function in MATCHES and not factor.steps and not other.steps:
            return factor.then(step)
        return as_numeric(parser, factor).then(replace(step, operand=as_numeric(parser, other)))
    part = _calendar_category(factor, parser.derived)
    are_labels = all(isinstance(constant, str) for constant in constants_of(step))
    if part is None or (step.function in MATCHES and are_labels):
        return factor.then(step)
    if isinstance(other, tuple):
        step = replace(step, operand=tuple(_level_number(part, choice) for choice in other))
    elif other is not None and isinstance(number := _level_number(part, other), float):
        step = replace(step, argument=number, operand=None)
    return as_numeric(parser, factor).then(step)


def _level_number(part: DerivedFunction, constant: float | str) -> float | str:
    """6 for 'Jun'. What is no level stays as it is."""
    levels = enumerate(DATE_PARTS[part].levels, start=DATE_PARTS[AS_NUMBER[part]].first)
    numbers = {level.lower(): float(number) for number, level in levels}
    return numbers.get(str(constant).lower(), constant)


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
