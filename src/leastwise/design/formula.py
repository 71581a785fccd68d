"""The formula parser: from text to terms. `encoder` turns those terms into columns.

It is a recursive-descent parser, with a method for each rule of this grammar:

    formula  = power "~" sum
    sum      = ["-"] crossing { ("+" | "-") crossing }
    crossing = product { "*" product }
    product  = power { ":" power }
    power    = atom [ ("^" | "**") number ]
    atom     = name | "." | "0" | "1" | "(" sum ")" | function "(" arguments ")"
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from leastwise.design.terms import Factor, Step, Term
from leastwise.design.tokens import Token, TokenStream
from leastwise.errors import OptionError
from leastwise.support.wording import quoted, suggestion

FUNCTIONS = ("log", "log2", "log10", "log1p", "sqrt", "boxcox", "powers", "C", "I")

MAX_TERMS = 50_000  # products multiply, so a short formula can ask for any number of terms
MAX_DEPTH = 20  # of brackets; it keeps the parser well inside Python's limit on recursion
MAX_POWER = 30  # the largest exponent or degree
MAX_NUMBER = 1e100  # the largest shift or lambda


@dataclass(frozen=True)
class Formula:
    target: Factor
    terms: list[Term]
    intercept: bool = True
    # The columns in C(), each with the baseline that was asked for, if one was.
    categories: dict[str, str | None] = field(default_factory=dict)


def parse_formula(
    formula: str, find: Callable[[str], str], others: Callable[[str], list[str]]
) -> Formula:
    """The formula's target and terms, with main effects before interactions.

    `find` gives the table's own spelling of a name. Given the target, `others` gives the columns
    that "." stands for.
    """
    tokens = TokenStream(formula)
    if not tokens.has_symbol("~"):
        raise OptionError(f'The formula {quoted(formula)} has no "~". Write it as: target ~ a + b')
    return _Parser(tokens, find, others).formula()


class _Parser:
    def __init__(
        self, tokens: TokenStream, find: Callable[[str], str], others: Callable[[str], list[str]]
    ) -> None:
        self.tokens = tokens
        self.find = find
        self.others = others
        self.target = Factor("")
        self.intercept = True
        self.categories: dict[str, str | None] = {}
        self.depth = 0

    # The rules of the grammar

    def formula(self) -> Formula:
        self.target = self.one_factor()
        self.tokens.expect("~")
        terms = sorted(self.sum(), key=len)
        if self.tokens.next.kind != "end":
            self.tokens.fail(
                "expected + or the end. Put a name with spaces or symbols in `backticks`"
            )
        return Formula(
            target=self.target, terms=terms, intercept=self.intercept, categories=self.categories
        )

    def sum(self) -> list[Term]:
        terms: dict[frozenset[Factor], Term] = {}
        sign = self.tokens.take("-", "+") or "+"
        while sign:
            if self.tokens.next.kind == "number" and self.tokens.next.text in ("0", "1"):
                self.intercept = sign + self.tokens.advance().text in ("+1", "-0")
            elif sign == "+":
                for term in self.crossing():
                    terms.setdefault(frozenset(term), term)
                self.check_size(len(terms))
            else:
                for term in self.crossing():
                    terms.pop(frozenset(term), None)
            sign = self.tokens.take("+", "-")
        return list(terms.values())

    def crossing(self) -> list[Term]:
        terms = self.product()
        while self.tokens.take("*"):
            right = self.product()
            terms = _distinct([*terms, *right, *self.multiply(terms, right)])
        return terms

    def product(self) -> list[Term]:
        terms = self.power()
        while self.tokens.take(":"):
            terms = self.multiply(terms, self.power())
        return terms

    def power(self) -> list[Term]:
        base = self.atom()
        if not self.tokens.take("^", "**"):
            return base
        if factor := _only_factor(base):
            return [(self.raised(factor, self.number()),)]
        # As in R, (a + b)^2 is every interaction up to that order.
        terms = base
        for _ in range(self.degree() - 1):
            terms = _distinct([*terms, *self.multiply(terms, base)])
        return terms

    def atom(self) -> list[Term]:
        if self.tokens.take("."):
            return [(Factor(column),) for column in self.others(self.target.column)]
        if self.tokens.take("("):
            return self.in_brackets(self.sum)
        if not self.tokens.next.is_name:
            self.tokens.fail(
                "expected a column. Put a name with spaces or symbols, or a number, in `backticks`"
            )
        name = self.tokens.advance()
        if name.kind == "name" and self.tokens.take("("):
            self.check_function(name)
            return self.in_brackets(lambda: self.call(name.text))
        return [(Factor(self.find(name.text)),)]

    def in_brackets(self, inside: Callable[[], list[Term]]) -> list[Term]:
        """What follows an opening bracket, up to the closing one."""
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self.tokens.fail(f"brackets are nested more than {MAX_DEPTH} deep")
        terms = inside()
        self.tokens.expect(")")
        self.depth -= 1
        return terms

    # The arguments of functions

    def call(self, function: str) -> list[Term]:
        if function == "C":
            return [(self.category(),)]
        if function == "I":
            return [self.arithmetic()]
        factor = self.shifted(self.one_factor())
        if function == "powers":
            self.tokens.expect(",")
            return [(self.raised(factor, exponent),) for exponent in range(1, self.degree() + 1)]
        return [(self.transformed(factor, function),)]

    def category(self) -> Factor:
        """The inside of C(column) or C(column, base=LEVEL)."""
        factor = self.one_factor()
        if factor.steps:
            self.tokens.fail("C() takes a plain column")
        if self.tokens.take(","):
            baseline = self.baseline()
            if self.categories.get(factor.column) not in (None, baseline):
                self.tokens.fail(f"{quoted(factor.column)} already has another baseline. Keep one")
            self.categories[factor.column] = baseline
        else:
            self.categories.setdefault(factor.column, None)
        return factor

    def baseline(self) -> str:
        if not self.tokens.take_sequence("base"):
            self.tokens.fail("expected base=LEVEL")
        self.tokens.expect("=")
        if self.tokens.next.kind in ("symbol", "end"):
            self.tokens.fail("expected a level, in quotes if it has spaces or symbols")
        level = self.tokens.advance()
        return level.text[1:-1] if level.kind == "text" else level.text

    def arithmetic(self) -> Term:
        """The inside of I(1 / a), I(a + 3) or I(a * b / c)."""
        if self.tokens.take_sequence("1", "/"):
            return (self.raised(self.one_factor(), -1),)
        first = self.one_factor()
        if self.tokens.next.text not in ("*", "/"):
            return (self.shifted(first),)
        exponents = {first: 1.0}
        while operator := self.tokens.take("*", "/"):
            factor = self.one_factor()
            change = 1 if operator == "*" else -1
            exponents[factor] = exponents.get(factor, 0.0) + change
        return tuple(self.raised(factor, exponent) for factor, exponent in exponents.items())

    def transformed(self, factor: Factor, function: str) -> Factor:
        match function:
            case "log" | "log2" | "log10" | "sqrt":
                return factor.then(Step(function))
            case "log1p":
                return factor.then(Step("shift", 1.0)).then(Step("log"))
            case _:
                return factor.then(self.boxcox())

    def boxcox(self) -> Step:
        """The end of boxcox(x), boxcox(x, 0.5) or boxcox(x, lambda=0.5)."""
        if not self.tokens.take(","):
            return Step("boxcox", fitted=True)
        if self.tokens.take_sequence("lambda"):
            self.tokens.expect("=")
        return Step("boxcox", self.number())

    def shifted(self, factor: Factor) -> Factor:
        """The factor plus or minus the number that follows it, if one does."""
        if self.tokens.next.text in ("+", "-"):
            return factor.then(Step("shift", self.number()))
        return factor

    # Pieces that several rules share

    def one_factor(self) -> Factor:
        factor = _only_factor(self.power())
        if factor is None:
            self.tokens.fail("expected one column before this")
        return factor

    def number(self) -> float:
        sign = self.tokens.take("-", "+")
        if self.tokens.next.kind != "number" or float(self.tokens.next.text) > MAX_NUMBER:
            self.tokens.fail("expected a number")
        return float(sign + self.tokens.advance().text)

    def degree(self) -> int:
        token = self.tokens.next
        degree = self.number()
        if degree not in range(1, MAX_POWER + 1):
            self.tokens.fail(f"expected a whole number from 1 to {MAX_POWER}", at=token)
        return int(degree)

    def raised(self, factor: Factor, exponent: float) -> Factor:
        if not 0 < abs(exponent) <= MAX_POWER:
            self.tokens.fail(f"a power must be nonzero, and at most {MAX_POWER} in size")
        return factor if exponent == 1 else factor.then(Step("power", float(exponent)))

    def multiply(self, left: list[Term], right: list[Term]) -> list[Term]:
        """Each term on the left times each on the right. As in R, a:a is a."""
        # Checked before any work, and leniently, since repeats may yet bring the count down.
        self.check_size(len(left) * len(right) // 4)
        products = (tuple(dict.fromkeys(first + second)) for first in left for second in right)
        terms = _distinct(products)
        self.check_size(len(terms))
        return terms

    def check_function(self, name: Token) -> None:
        if name.text not in FUNCTIONS:
            self.tokens.fail(
                f"there is no such function. {suggestion(name.text, FUNCTIONS)} "
                "Put a column name with brackets in `backticks`",
                at=name,
            )

    def check_size(self, term_count: int) -> None:
        if term_count > MAX_TERMS:
            self.tokens.fail(
                f"this makes more than {MAX_TERMS:,} terms, which is the limit. Use fewer products"
            )


def _only_factor(terms: list[Term]) -> Factor | None:
    """The factor, if the terms are just one term of one factor."""
    match terms:
        case [(factor,)]:
            return factor
    return None


def _distinct(terms: Iterable[Term]) -> list[Term]:
    """The terms without repeats, where b:a repeats a:b."""
    first: dict[frozenset[Factor], Term] = {}
    for term in terms:
        first.setdefault(frozenset(term), term)
    return list(first.values())
