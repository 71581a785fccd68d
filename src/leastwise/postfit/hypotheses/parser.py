"""Text such as "a = b = 0, (c + d) / 2 = 1" as linear combinations of coefficients.

hypothesis  = restriction, then more after "," or ";"
restriction = sum, then more after "="            a sum alone is set to zero
sum         = product, then more after "+" or "-"
product     = signed operand, then more after "*" or "/"
operand     = name | number | "(" sum ")"
"""

import math
import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from typing import NoReturn

from leastwise.errors import OptionError
from leastwise.postfit.hypotheses.linear import BASELINE, Linear, coefficient
from leastwise.postfit.hypotheses.names import Named, Names
from leastwise.support.wording import counted, listed, quoted

MAX_LENGTH = 20_000  # characters; it bounds the work that a hypothesis can ask for
MAX_DEPTH = 50  # of brackets, each of which takes a few of Python's frames
MAX_BITS = 230  # of a fraction's two parts, so that F, which squares a ratio of two, stays finite

_SPACE = re.compile(r"\s*")
_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.])")
_COMMA_IN_NUMBER = re.compile(r",[0-9]")
# What was probably meant as one name, to quote in an error.
_WORD = re.compile(r"(?:[\w.:^]|\([^()]*\)|\[[^\]]*\]|`[^`]*`)+")

NOT_LINEAR = "a hypothesis must be linear in the coefficients"


Side = Linear | Named  # of an equation; the second is a term of several coefficients


class Parser:
    """Reads one text, once."""

    def __init__(self, text: str, names: Names, noun: str) -> None:
        """`noun` is what errors call the text."""
        if not isinstance(text, str):
            raise OptionError(f"The {noun} must be text, not a {type(text).__name__}.")
        if len(text) > MAX_LENGTH:
            raise OptionError(
                f"The {noun} has {len(text):,} characters; the limit is {MAX_LENGTH:,}. "
                "Name a whole term in place of its coefficients."
            )
        self._text = text
        self._names = names
        self._noun = noun
        self._at = 0
        self._depth = 0
        self._zeroed: set[Named] = set()  # whole terms, so that repeating one costs nothing

    def restrictions(self) -> list[Linear]:
        """The combinations that a hypothesis sets to zero."""
        restrictions = list(self._restriction())
        while self._take(",", ";"):
            restrictions += self._restriction()
        self._expect_end()
        return restrictions

    def combination(self) -> Linear:
        """One sum, with no equation."""
        start = self._position()
        combination = self._single(self._sum(), start)
        if self._text.startswith(("=", ",", ";"), self._position()):
            self._fail("estimate takes one sum of coefficients. Give equations to test")
        self._expect_end()
        self._require_name([combination], start)
        return combination

    def _restriction(self) -> Iterator[Linear]:
        start = self._position()
        sides = [self._sum()]
        while self._take("==", "="):
            sides.append(self._sum())
        self._refuse_leftovers()
        self._require_name(sides, start)
        if len(sides) == 1:
            sides.append(Linear({}))
        singles = [side for side in sides if isinstance(side, Linear)]
        for left, right in pairwise(singles):
            yield self._in_range(left.minus(right), start)
        is_set_to_zero = any(not side.has_name and not side.constant for side in singles)
        for side in sides:
            if not is_set_to_zero:
                self._single(side, start)
            if isinstance(side, Named) and side not in self._zeroed:
                self._zeroed.add(side)
                yield from map(coefficient, side.coefficients)

    def _sum(self) -> Side:
        start = self._position()
        total = self._product()
        while sign := self._take("+", "-", "−"):
            at = self._position()
            left = self._single(total, start)
            right = self._single(self._product(), at)
            total = left.plus(right) if sign == "+" else left.minus(right)
        return self._in_range(total, start) if isinstance(total, Linear) else total

    def _product(self) -> Side:
        start = self._position()
        product = self._signed()
        while not self._text.startswith("**", self._position()):
            operator = self._take("*", "/")
            if not operator:
                break
            at = self._position()
            left = self._single(product, start)
            right = self._single(self._signed(), at)
            combine = self._multiplied if operator == "*" else self._divided
            product = self._in_range(combine(left, right, at), at)
        return product

    def _multiplied(self, left: Linear, right: Linear, at: int) -> Linear:
        if left.has_name and right.has_name:
            self._fail(f"{NOT_LINEAR}. For the coefficient of a product, write a:b", at)
        return right.times(left.constant) if right.has_name else left.times(right.constant)

    def _divided(self, left: Linear, right: Linear, at: int) -> Linear:
        if right.has_name:
            self._fail(f"{NOT_LINEAR}. In place of a / b = 2, write a = 2 * b", at)
        if not right.constant:
            self._fail("this divides by zero", at)
        return left.times(1 / right.constant)

    def _signed(self) -> Side:
        start = self._position()
        is_negative = False
        while self._names.part_at(self._text, self._position()) is None:
            sign = self._take("+", "-", "−")
            if not sign:
                break
            is_negative ^= sign != "+"
        operand = self._operand()
        return self._single(operand, start).times(Fraction(-1)) if is_negative else operand

    def _operand(self) -> Side:
        start = self._position()
        name = self._names.part_at(self._text, start)
        number = _NUMBER.match(self._text, start)
        if name and number and name.end == number.end():
            self._fail(
                f"this is both a number and a coefficient. Write `{number[0]}` in backticks for "
                f"the coefficient, or spell the number in another way, such as {number[0]}e0"
            )
        if name and not (number and number.end() > name.end):
            return self._name()
        if number:
            return self._number(number)
        if not self._take("("):
            self._fail_as_unknown(start)
        return self._bracketed()

    def _number(self, number: re.Match[str]) -> Linear:
        if _COMMA_IN_NUMBER.match(self._text, number.end()):
            self._fail(
                "a number takes a decimal point, and no comma. "
                "Put a space after a comma between restrictions"
            )
        value = float(number[0])
        digits = number[0].lower().partition("e")[0]
        has_underflowed = not value and digits.strip("0.")
        if math.isinf(value) or has_underflowed:
            self._fail("this number is out of range")
        self._at = number.end()
        return self._in_range(Linear({}, Fraction(repr(value))), number.start())

    def _bracketed(self) -> Side:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            self._fail(f"brackets may be nested only {MAX_DEPTH} deep")
        inner = self._sum()
        if not self._take(")"):
            self._refuse_leftovers()
            self._fail('expected ")"')
        self._depth -= 1
        return inner

    def _name(self) -> Side:
        start = self._position()
        parts = [self._part(start)]
        while self._take(":"):
            parts.append(self._part(start))
        found = self._names.find(parts)
        if not found or self._text.startswith(("[", "(", "^", "**"), self._at):
            self._fail_as_unknown(start)
        if len(found) > 1:
            self._fail("the model has several coefficients of this name. Rename a column", start)
        (named,) = found
        if named.is_unseen:
            self._fail(f"no training row has {quoted(named.name)}, so it has no coefficient", start)
        if len(named.coefficients) > 1:
            return named
        return coefficient(*named.coefficients) if named.coefficients else BASELINE

    def _part(self, name_start: int) -> str:
        match = self._names.part_at(self._text, self._position())
        if match is None:
            self._fail_as_unknown(name_start)
        if len(match.names) > 1:
            self._fail(f"this could be any of {listed(sorted(match.names))}. Spell it exactly")
        self._at = match.end
        (part,) = match.names
        return part

    # Checks

    def _single(self, side: Side, at: int) -> Linear:
        """Refuse a term of several coefficients."""
        if isinstance(side, Named):
            count = counted(len(side.coefficients), "coefficient")
            example = quoted(self._names.printed(side.coefficients[0]))
            self._fail(
                f"{quoted(side.name)} has {count}, so as a whole it can only be set to 0 in a "
                f"test. Name one, such as {example}",
                at,
            )
        return side

    def _in_range(self, linear: Linear, at: int) -> Linear:
        for number in (linear.constant, *linear.multiples.values()):
            if max(number.numerator.bit_length(), number.denominator.bit_length()) > MAX_BITS:
                self._fail("the numbers here are out of range, or have too many digits", at)
        return linear

    def _require_name(self, sides: list[Side], at: int) -> None:
        if not any(isinstance(side, Named) or side.has_name for side in sides):
            self._fail("this names no coefficient", at)

    def _refuse_leftovers(self) -> None:
        """Refuse whatever follows a sum, unless it could end one."""
        rest = self._text[self._position() :]
        if rest.startswith(("<", ">", "!=", "≤", "≥", "≠")):
            self._fail("only equations can be tested. Write =, and read the sign from estimate")
        if rest.startswith(("^", "**")):
            self._fail(f"{NOT_LINEAR}, and takes no powers")
        if rest and not rest.startswith((",", ";", ")", "=")):
            self._fail("expected +, -, *, /, = or a comma. Write a multiple as 2 * x")

    def _expect_end(self) -> None:
        self._refuse_leftovers()
        if self._position() < len(self._text):
            self._fail("this closes no bracket")

    # The text

    def _position(self) -> int:
        """Move past any spaces, and say where that is."""
        spaces = _SPACE.match(self._text, self._at)
        assert spaces
        self._at = spaces.end()
        return self._at

    def _take(self, *symbols: str) -> str:
        """Take the first of these symbols that comes next, and return it. Otherwise ""."""
        start = self._position()
        symbol = next((one for one in symbols if self._text.startswith(one, start)), "")
        self._at += len(symbol)
        return symbol

    def _fail_as_unknown(self, start: int) -> NoReturn:
        word = _WORD.match(self._text, start)
        if word is None:
            self._fail("expected a coefficient or a number", start)
        hint = self._names.hint(word[0].strip("`"))
        raise OptionError(
            f"In the {self._noun} {quoted(self._text)}, at character {start + 1}: "
            f"the model has no coefficient {quoted(word[0])}. {hint}"
        )

    def _fail(self, problem: str, at: int | None = None) -> NoReturn:
        """Refuse the text, pointing at a place: by default, the next character."""
        at = self._position() if at is None else at
        place = "at its end" if at == len(self._text) else f"at character {at + 1}"
        raise OptionError(f"In the {self._noun} {quoted(self._text)}, {place}: {problem}.")
