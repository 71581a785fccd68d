"""The formula parser.

formula  = product "~" sum
sum      = ["-"] crossing { ("+" | "-") crossing }
crossing = product { "*" product }
product  = power { ":" power }
power    = atom [ ("^" | "**") number ]
atom     = name | "." | "0" | "1" | "(" sum ")" | function "(" arguments ")"
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from leastwise.design.terms import BARE_NAME, Factor, Step, Term
from leastwise.errors import OptionError
from leastwise.support.wording import quoted, suggestion

MAX_LENGTH, MAX_TERMS, MAX_DEPTH, MAX_POWER = 1_000_000, 50_000, 20, 30
FUNCTIONS = ("log", "log2", "log10", "log1p", "sqrt", "boxcox", "powers", "C", "I")

_TOKEN = re.compile(
    rf"\s*(?:`(?P<quoted>(?:[^`]|``)+)`|(?P<name>{BARE_NAME})|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    r"""|(?P<text>"[^"]*"|'[^']*')|(?P<symbol>\*\*|\S))"""
)


class Token(NamedTuple):
    kind: str
    text: str
    position: int


@dataclass
class Formula:
    target: Factor
    terms: list[Term]
    intercept: bool = True
    categories: dict[str, str | None] = field(
        default_factory=dict
    )  # columns in C(), and their baselines


def tokens_of(formula: str) -> list[Token]:
    if not isinstance(formula, str):
        raise OptionError(
            f'The formula must be text, such as "y ~ a + b", not a {type(formula).__name__}.'
        )
    if len(formula) > MAX_LENGTH:
        raise OptionError(
            f"The formula has {len(formula):,} characters; the limit is {MAX_LENGTH:,}. Try y ~ ."
        )
    found = [(match.lastgroup or "", match) for match in _TOKEN.finditer(formula.rstrip())]
    return [Token(kind, match[kind].replace("``", "`"), match.start(kind)) for kind, match in found]


def mentioned_names(formula: str) -> list[str]:
    return [token.text for token in tokens_of(formula) if token.kind in ("name", "quoted")]


def parse_formula(
    formula: str, find: Callable[[str], str], others: Callable[[str], list[str]]
) -> Formula:
    """`find` gives a column's own spelling, and `others` the columns that "." stands for, given the target."""
    return _Parser(formula, find, others).formula()


class _Parser:
    def __init__(
        self, text: str, find: Callable[[str], str], others: Callable[[str], list[str]]
    ) -> None:
        self.text, self.find, self.others = text, find, others
        self.tokens = [Token("end", "", len(text)), *reversed(tokens_of(text))]
        self.result, self.depth = Formula(Factor(""), []), 0

    def formula(self) -> Formula:
        if not any(token[:2] == ("symbol", "~") for token in self.tokens):
            raise OptionError(
                f'The formula {quoted(self.text)} has no "~". Write it as: target ~ a + b'
            )
        self.result.target = self.single(self.power())
        self.expect("~")
        self.result.terms = sorted(self.sum(), key=len)
        if self.tokens[-1].kind != "end":
            self.fail("expected + or the end. Put a name with spaces or symbols in `backticks`")
        return self.result

    def sum(self) -> list[Term]:
        terms: dict[frozenset[Factor], Term] = {}
        sign = self.take("-", "+") or "+"
        while sign:
            if self.tokens[-1][:2] in (("number", "0"), ("number", "1")):
                self.result.intercept = (self.tokens.pop().text == "1") == (sign == "+")
            elif sign == "+":
                for term in self.crossing():
                    terms.setdefault(frozenset(term), term)
                self.check_size(len(terms))
            else:
                for term in self.crossing():
                    terms.pop(frozenset(term), None)
            sign = self.take("+", "-")
        return list(terms.values())

    def crossing(self) -> list[Term]:
        terms = self.product()
        while self.take("*"):
            right = self.product()
            terms = _distinct([*terms, *right, *self.multiply(terms, right)])
        return terms

    def product(self) -> list[Term]:
        terms = self.power()
        while self.take(":"):
            terms = self.multiply(terms, self.power())
        return terms

    def power(self) -> list[Term]:
        terms = base = self.atom()
        if not self.take("^", "**"):
            return terms
        if len(base) == 1 and len(base[0]) == 1:
            return [(self.raised(base[0][0], self.number()),)]
        for _ in range(
            self.degree() - 1
        ):  # as in R, (a + b)^2 is every interaction up to that order
            terms = _distinct([*terms, *self.multiply(terms, base)])
        return terms

    def atom(self) -> list[Term]:
        if self.take("."):
            return [(Factor(column),) for column in self.others(self.result.target.column)]
        if self.take("("):
            return self.nested(self.sum)
        if self.tokens[-1].kind not in ("name", "quoted"):
            self.fail(
                "expected a column. Put a name with spaces or symbols, or a number, in `backticks`"
            )
        name = self.tokens.pop()
        if name.kind == "name" and self.take("("):
            if name.text not in FUNCTIONS:
                hint = suggestion(name.text, FUNCTIONS)
                self.fail(
                    f"there is no such function. {hint} Put a column name with brackets in `backticks`",
                    name,
                )
            return self.nested(lambda: self.call(name.text))
        return [(Factor(self.find(name.text)),)]

    def nested(self, inside: Callable[[], list[Term]]) -> list[Term]:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self.fail(f"brackets are nested more than {MAX_DEPTH} deep")
        terms = inside()
        self.expect(")")
        self.depth -= 1
        return terms

    def call(self, function: str) -> list[Term]:
        if function == "I" and [token.text for token in self.tokens[-2:]] == ["/", "1"]:
            del self.tokens[-2:]
            return [(self.raised(self.single(self.power()), -1),)]
        factor = self.single(self.power())
        if function == "C":
            return [(self.category(factor),)]
        if function == "I" and self.tokens[-1].text in ("*", "/"):
            return [self.arithmetic(factor)]
        if self.tokens[-1].text in ("+", "-"):
            factor = factor.then(Step("shift", self.number()))
        if function == "powers":
            self.expect(",")
            return [(self.raised(factor, exponent + 1),) for exponent in range(self.degree())]
        if function == "boxcox":
            step = (
                Step("boxcox", self.number(keyword="lambda"))
                if self.take(",")
                else Step("boxcox", fitted=True)
            )
            return [(factor.then(step),)]
        if function == "log1p":
            return [(factor.then(Step("shift", 1.0)).then(Step("log")),)]
        return [(factor if function == "I" else factor.then(Step(function)),)]  # type: ignore[arg-type]

    def arithmetic(self, first: Factor) -> Term:
        """The rest of I(a * b / c)."""
        exponents = {first: 1.0}
        while operator := self.take("*", "/"):
            factor = self.single(self.power())
            exponents[factor] = exponents.get(factor, 0.0) + (1 if operator == "*" else -1)
        return tuple(self.raised(factor, exponent) for factor, exponent in exponents.items())

    def category(self, factor: Factor) -> Factor:
        if factor.steps:
            self.fail("C() takes a plain column")
        base = self.result.categories.get(factor.column)
        if self.take(","):
            if self.tokens[-1].text != "base":
                self.fail("expected base=LEVEL")
            self.tokens.pop()
            self.expect("=")
            if self.tokens[-1].kind in ("symbol", "end"):
                self.fail("expected a level, in quotes if it has spaces or symbols")
            token = self.tokens.pop()
            base = token.text[1:-1] if token.kind == "text" else token.text
        self.result.categories[factor.column] = base
        return factor

    def raised(self, factor: Factor, exponent: float) -> Factor:
        if not 0 < abs(exponent) <= MAX_POWER:
            self.fail(f"a power must be nonzero, and at most {MAX_POWER} in size")
        return factor if exponent == 1 else factor.then(Step("power", float(exponent)))

    def multiply(self, left: list[Term], right: list[Term]) -> list[Term]:
        self.check_size(
            len(left) * len(right) // 4
        )  # before any work; repeats may yet bring it down
        terms = _distinct(tuple(dict.fromkeys(a + b)) for a in left for b in right)
        self.check_size(len(terms))
        return terms

    def number(self, keyword: str = "") -> float:
        if keyword and self.tokens[-1].text == keyword:
            self.tokens.pop()
            self.expect("=")
        sign = self.take("-", "+")
        if self.tokens[-1].kind != "number" or float(self.tokens[-1].text) > 1e100:
            self.fail("expected a number")
        return float(sign + self.tokens.pop().text)

    def degree(self) -> int:
        token, degree = self.tokens[-1], self.number()
        if degree not in range(1, MAX_POWER + 1):
            self.fail(f"expected a whole number from 1 to {MAX_POWER}", token)
        return int(degree)

    def single(self, terms: list[Term]) -> Factor:
        if len(terms) != 1 or len(terms[0]) != 1:
            self.fail("expected one column before this")
        return terms[0][0]

    def check_size(self, count: int) -> None:
        if count > MAX_TERMS:
            self.fail(
                f"this makes more than {MAX_TERMS:,} terms, which is the limit. Use fewer products"
            )

    def take(self, *symbols: str) -> str:
        return (
            self.tokens.pop().text
            if self.tokens[-1].kind == "symbol" and self.tokens[-1].text in symbols
            else ""
        )

    def expect(self, symbol: str) -> None:
        if not self.take(symbol):
            self.fail(f'expected "{symbol}". Put a name with spaces or symbols in `backticks`')

    def fail(self, problem: str, token: Token | None = None) -> NoReturn:
        token = token or self.tokens[-1]
        place = (
            "at its end"
            if token.kind == "end"
            else f"at {quoted(token.text)} (character {token.position + 1})"
        )
        raise OptionError(f"In the formula, {place}: {problem}.")


def _distinct(terms: Iterable[Term]) -> list[Term]:
    """Without repeats, where b:a repeats a:b."""
    first: dict[frozenset[Factor], Term] = {}
    for term in terms:
        first.setdefault(frozenset(term), term)
    return list(first.values())
