"""The parser of arithmetic and conditions: a function's argument, a target, or a choice of rows.

An expression becomes a `Factor`, which `evaluation` works out. The operators bind as R's do, each
line more tightly than the one before:

    or  |
    and  &
    not  !
    ==  !=  <  <=  >  >=  in (...)  not in (...)
    +  -
    *  /
    %in%
    -x
    ^  **
    name, number, 'text', (expression), function(arguments)
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

import numpy as np

from leastwise.design.derived.definitions import Derivation
from leastwise.design.parsing.function_calls import parse_function
from leastwise.design.parsing.hints import function_name
from leastwise.design.parsing.limits import (
    MAX_CHOICES,
    MAX_DEPTH,
    MAX_NUMBER,
    MAX_POWER,
    MAX_STEPS,
    excess,
)
from leastwise.design.parsing.operators import (
    MIRRORED,
    NOT,
    OPERATORS,
    negation_is_next,
    next_precedence,
)
from leastwise.design.parsing.products import is_plain, plain_pieces
from leastwise.design.parsing.tokens import Token, TokenStream
from leastwise.design.terms import Choices, Factor, Step, Term
from leastwise.design.transforms import Function, Precedence
from leastwise.errors import LeastwiseError, OptionError

Value = Factor | float | str  # a part of an expression, which need not use a column

CONSTANTS = {"true": 1.0, "false": 0.0, "pi": math.pi}  # unless a column has the name


def parse_condition(
    text: str,
    find: Callable[[str], str],
    subject: str,
    derived: dict[str, Derivation] | None = None,
) -> Factor:
    """A whole text as one expression. Messages call it `subject`, such as "--where".

    `find` gives the table's own spelling of a name. `derived` is filled with the definitions of
    any date parts, which are refused without it.
    """
    tokens = TokenStream(text, subject)
    parser = ExpressionParser(tokens, find)
    factor = parser.factor()
    for name, derivation in parser.derived.items():
        if derived is None or derivation.rule.looks_back:
            raise OptionError(f"{subject} cannot use {name}. Add it to the table as a column.")
        derived[name] = derivation
    if tokens.next.kind != "end":
        tokens.fail_expecting("an operator or the end")
    return factor


class ExpressionParser:
    """Takes expressions from a stream of tokens, which the parser of a formula may share."""

    def __init__(self, tokens: TokenStream, find: Callable[[str], str]) -> None:
        self.tokens = tokens
        self.find = find
        self.derived: dict[str, Derivation] = {}  # each column that a call has made
        self._depth = 0
        self._is_in_target = False
        self.in_own_call: set[Factor] = set()  # what the current term has in an inner I()

    # What other parsers ask for

    def factor(self) -> Factor:
        """An expression that uses a column."""
        return self.as_factor(self.expression())

    def numeric(self, factor: Factor) -> Factor:
        """The factor where a number is needed: there month(d) is 1 to 12, not a category."""
        if factor.column not in self.derived:
            return factor
        from leastwise.design.parsing.derived_calls import as_numeric

        return as_numeric(self, factor)

    def target(self) -> Factor:
        """The left of a formula. As in R, it is arithmetic even without I()."""
        if self.tokens.next.text == "~":
            self.tokens.fail("expected a column. Write the target before the ~")
        self._is_in_target = True
        target = self.numeric(self.factor())
        self._is_in_target = False
        return target

    def term(self) -> Term:
        """The inside of I(). A product or ratio of plain pieces is their term, as a:b:c^-1."""
        self.in_own_call.clear()
        factor = self.factor()
        pieces = plain_pieces(factor, self.in_own_call)
        if pieces is None:
            return (factor,)
        return tuple(self.raised(base, exponent) for base, exponent in pieces.items())

    def number(self) -> float:
        """A number with any sign, or arithmetic of numbers in brackets."""
        start = self.tokens.next
        is_negative = self.tokens.take("-", "+") == "-"
        is_possible = self.tokens.next.kind == "number" or self.tokens.next.text == "("
        value = self._atom() if is_possible else None
        if not isinstance(value, float):
            self.tokens.fail("expected a number", at=start)
        return -value if is_negative else value

    def whole_number(self, least: int, most: int) -> int:
        token = self.tokens.next
        number = self.number()
        if not (number.is_integer() and least <= number <= most):
            self.tokens.fail(f"expected a whole number from {least} to {most}", at=token)
        return int(number)

    def degree(self) -> int:
        """Of a polynomial, a spline or a set of interactions."""
        return self.whole_number(1, MAX_POWER)

    def as_factor(self, value: Value) -> Factor:
        if isinstance(value, str):
            self.tokens.fail("expected a column before this. Put its name in `backticks`")
        if not isinstance(value, Factor):
            self.tokens.fail(
                "expected a column before this. Put a name that is a number in `backticks`"
            )
        if problem := excess(value):
            self.tokens.fail(problem)
        return value

    def raised(self, factor: Factor, exponent: float) -> Factor:
        if not 0 < abs(exponent) <= MAX_POWER:
            self.tokens.fail(f"a power must be nonzero, and at most {MAX_POWER} in size")
        factor = self.numeric(factor)
        if exponent == 1:
            return factor
        return self.as_factor(factor.then(Step("power", float(exponent))))

    @contextmanager
    def brackets(self) -> Iterator[None]:
        """For what follows an opening bracket. It takes the closing one."""
        with self._deeper():
            yield
        self.tokens.expect(")")

    @contextmanager
    def _deeper(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            self.tokens.fail(f"brackets or signs are nested more than {MAX_DEPTH} deep")
        yield
        self._depth -= 1

    # Operators

    def expression(self, least: int = Precedence.OR) -> Value:
        """As far as the operators bind at least this tightly."""
        value = self._prefixed()
        was_comparison = False
        while (precedence := next_precedence(self.tokens)) >= least:
            is_comparison = precedence == Precedence.COMPARISON
            if is_comparison and was_comparison:
                self.tokens.fail("comparisons cannot be chained. Write 1 < x and x < 5")
            was_comparison = is_comparison
            value = self._operation(value, precedence)
        return value

    def _operation(self, left: Value, precedence: int) -> Value:
        operator = self.tokens.advance()
        if operator.text in NOT:
            return self.then(self._operation(left, precedence), Step("not"), operator)
        function = OPERATORS.get(operator.text, "in")
        if function == "in":
            return self.then(self.as_factor(left), Step("in", operand=self._choices()), operator)
        if function == "raise":
            with self._deeper():
                right = self.expression(Precedence.POWER)
        elif function in ("equal", "unequal"):
            right = self._compared()
        else:
            right = self.expression(precedence + 1)
        return self._combined(left, function, right, operator)

    def _compared(self) -> Value:
        """The right of == or !=, where a name that is no column was likely meant as a level."""
        token = self.tokens.next
        if token.kind == "name" and self.tokens.after_next.text != "(":
            try:
                self._named(token)
            except LeastwiseError as error:
                self.tokens.fail(f"{error} Put a level in quotes, as in '{token.text}'")
        return self.expression(Precedence.COMPARISON + 1)

    def _choices(self) -> Choices:
        """The list after `in`: (1, 2), or as R and Python write it, c(1, 2) and [1, 2]."""
        self.tokens.take_sequence("c")
        opening = self.tokens.take("(", "[")
        if not opening:
            self.tokens.fail("expected a list in brackets, as in g in ('a', 'b')")
        closing = ")" if opening == "(" else "]"
        choices = [self._choice()]
        while self.tokens.take(",") and self.tokens.next.text != closing:
            choices.append(self._choice())
            if len(choices) > MAX_CHOICES:
                self.tokens.fail(f"a list may have at most {MAX_CHOICES:,} choices")
        self.tokens.expect(closing)
        return tuple(choices)

    def _choice(self) -> float | str:
        if self.tokens.next.kind == "text":
            return self.tokens.advance().unquoted
        if self.tokens.next.is_name:
            self.tokens.fail("expected a number, or a level in quotes")
        return self.number()

    def _prefixed(self) -> Value:
        token = self.tokens.next
        if negation_is_next(self.tokens):
            self.tokens.advance()
            with self._deeper():
                return self.then(self.expression(Precedence.NOT), Step("not"), token)
        if sign := self.tokens.take("-", "+"):
            with self._deeper():
                value = self.expression(Precedence.SIGN)
            return self.then(value, Step("negate"), token) if sign == "-" else value
        return self._atom()

    def _atom(self) -> Value:
        token = self.tokens.next
        if self.tokens.take("("):
            with self.brackets():
                return self.expression()
        if token.kind in ("symbol", "end"):
            self.tokens.fail_expecting("a column or a number")
        self.tokens.advance()
        if token.kind == "text":
            return token.unquoted
        if token.kind == "number":
            return self._checked(float(token.text), token)
        if token.kind == "name" and self.tokens.take("("):
            with self.brackets():
                return parse_function(self, token)
        return self._named(token)

    def _named(self, name: Token) -> Value:
        try:
            return Factor(self.find(name.text))
        except LeastwiseError:
            constant = CONSTANTS.get(function_name(name.text).lower())
            if constant is None or name.kind == "quoted":
                raise
            return constant

    # Putting the parts together

    def _combined(self, left: Value, function: Function, right: Value, at: Token) -> Value:
        """The chain goes on from the left side, unless only the right one has a column."""
        is_reflected = isinstance(right, Factor) and not isinstance(left, Factor)
        if is_reflected and function in MIRRORED:
            return self._combined(right, MIRRORED[function], left, at)
        chain, other = (right, left) if is_reflected else (left, right)
        if isinstance(other, float):
            return self._with_number(chain, Step(function, other, reflected=is_reflected), at)
        takes_text = function in MIRRORED or function == "subtract"  # the days since a date
        if isinstance(other, str) and not (takes_text and isinstance(chain, Factor)):
            self._refuse_text(at)
        return self.then(chain, Step(function, operand=other, reflected=is_reflected), at)

    def _with_number(self, chain: Value, step: Step, at: Token) -> Value:
        """Shifts and powers have steps of their own."""
        number = step.argument or 0.0
        match step:
            case Step("add"):
                step = Step("shift", number, reflected=step.reflected)
            case Step("subtract", reflected=False):
                step = Step("shift", -number)
            case Step("raise", reflected=False) if isinstance(chain, Factor):
                raised = self.raised(chain, number)
                # A root would not give back the sign of y - 5, so such a power is not undone.
                is_whole_power = number.is_integer() and number > 1
                loses_sign = is_whole_power and not is_plain(chain, self.in_own_call)
                return self.then(chain, step, at) if self._is_in_target and loses_sign else raised
            case Step("divide", 0, reflected=False):
                self.tokens.fail("this divides by zero", at=at)
            case Step("divide", 1, reflected=True) if isinstance(chain, Factor) and chain.is_simple:
                return self.raised(chain, -1)
        return self.then(chain, step, at)

    def then(self, value: Value, step: Step, at: Token) -> Value:
        """The value after one more step. That of a number is worked out at once."""
        if isinstance(value, str):
            self._refuse_text(at)
        if isinstance(value, float):
            with np.errstate(all="ignore"):
                return self._checked(float(step.apply(np.array(value))), at)
        longer = value.then(step)
        if self.derived:
            from leastwise.design.parsing.derived_calls import with_step

            longer = with_step(self, value, step)
        adds_many = isinstance(step.operand, Factor) and bool(step.operand.steps)
        return self.as_factor(longer) if adds_many or len(longer.steps) > MAX_STEPS else longer

    def _checked(self, number: float, at: Token) -> float:
        if not abs(number) <= MAX_NUMBER:
            self.tokens.fail(f"expected a number of at most {MAX_NUMBER:g} in size", at=at)
        return number

    def _refuse_text(self, at: Token) -> NoReturn:
        self.tokens.fail(
            "text can only be compared with a column. Put a column's name in `backticks`", at=at
        )
