"""Factors as text: the names of coefficients, and formulas that the parser would read back."""

import re
from typing import TYPE_CHECKING, NamedTuple

from leastwise.design.transforms import TRANSFORMS, Precedence

if TYPE_CHECKING:
    from leastwise.design.terms import Factor, Step

# A name that needs no backticks. It may start with digits, unless it reads as a number like 1e5.
BARE_NAME = r"[^\W\d][\w.]*|\d+(?![eE][-+]?\d+\b)[^\W\d][\w.]*"

# Only this order of a date's fields means the same to everyone.
ISO_DATE = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?"

NAME_DIGITS = 10  # of a number in a coefficient's name; a formula has them all


def name_of(factor: "Factor", in_formula: bool) -> str:
    """The factor's expression, inside I() unless a formula can take it bare."""
    if not factor.steps:
        return _column_name(factor.column, in_formula)
    written = _written(factor, in_formula=in_formula, is_simple=factor.is_simple)
    bare_from = Precedence.POWER if factor.is_simple else Precedence.CALL
    return written.within(bare_from, "I(")


def expression_of(factor: "Factor", in_formula: bool) -> str:
    return _written(factor, in_formula=in_formula, is_simple=factor.is_simple).text


def quote_name(column: str) -> str:
    """A column's name as a formula must write it: in backticks, if it needs them."""
    if re.fullmatch(BARE_NAME, column):
        return column
    return "`" + column.replace("`", "``") + "`"


def _column_name(column: str, in_formula: bool) -> str:
    return quote_name(column) if in_formula else column


class _Written(NamedTuple):
    text: str
    precedence: int  # of its outermost operator

    def within(self, least: int, opening: str = "(") -> str:
        """In brackets, unless it holds together at least this tightly."""
        return self.text if self.precedence >= least else f"{opening}{self.text})"


def _written(factor: "Factor", *, in_formula: bool, is_simple: bool = False) -> _Written:
    """The factor with the fewest brackets that give it back.

    A simple factor has I() for the brackets of a sum, and its name has none between two powers.
    """
    written = _Written(_column_name(factor.column, in_formula), Precedence.CALL)
    for step in factor.steps:
        precedence = step.transform.precedence
        other = _written_other_side(step, in_formula)
        if precedence == Precedence.CALL:
            text = step.transform.name(written.text, other.text)
        elif is_simple and written.precedence < precedence:
            text = step.transform.name(written.within(precedence, "I("), other.text)
        elif is_simple and not in_formula:
            text = step.transform.name(written.text, other.text)
        elif step.reflected:
            text = _operation(step, left=other, right=written)
        else:
            text = _operation(step, left=written, right=other)
        written = _Written(text, precedence)
    return written


def _operation(step: "Step", left: _Written, right: _Written) -> str:
    precedence = step.transform.precedence
    joins_from_left = precedence not in (Precedence.POWER, Precedence.COMPARISON, Precedence.SIGN)
    left_text = left.within(precedence if joins_from_left else precedence + 1)
    right_text = right.within(Precedence.SIGN if precedence == Precedence.POWER else precedence + 1)
    if step.function == "shift" and step.reflected:  # a sign on the right is not the number's
        return TRANSFORMS["add"].name(left_text, right_text)
    return step.transform.name(left_text, right_text)


def _written_other_side(step: "Step", in_formula: bool) -> _Written:
    if isinstance(step.operand, tuple):
        return _Written(f"({', '.join(map(written_constant, step.operand))})", Precedence.CALL)
    if isinstance(step.operand, str):
        return _Written(written_constant(step.operand), Precedence.CALL)
    if step.operand is not None:
        return _written(step.operand, in_formula=in_formula)
    if step.fitted:
        return _Written("", Precedence.CALL)
    number = step.argument or 0.0
    is_exact = in_formula or step.transform.is_condition
    text = written_constant(number) if is_exact else f"{number:.{NAME_DIGITS}g}"
    return _Written(text, Precedence.SIGN if number < 0 else Precedence.CALL)


def written_constant(constant: float | str) -> str:
    """A number with all its digits, or a text in quotes."""
    if isinstance(constant, str):
        return "'" + constant.replace("'", "''") + "'"
    short = f"{constant:.{NAME_DIGITS}g}"
    return short if float(short) == constant else repr(float(constant)).removesuffix(".0")
