"""The formula parser: from text to terms. `encoder` turns those terms into columns.

It is a recursive-descent parser, with a method for each rule of this grammar:

    formula  = expression "~" sum [ "|" absorbed ] [ "|" sum "~" sum ]
    sum      = ["-"] crossing { ("+" | "-") crossing }
    crossing = product { ("*" | "/") product }
    product  = power { ":" power }
    power    = atom [ ("^" | "**") number ]
    atom     = name | "." | "0" | "1" | "(" sum ")" | function "(" arguments ")"

The target and a function's arguments are arithmetic, which `expression` parses. After a bar come
the effects that `absorbed` parses, and then the endogenous terms with their instruments.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NoReturn

from leastwise.design.bases.columns import Polynomials
from leastwise.design.derived.definitions import Definitions, looks_back, stored_columns
from leastwise.design.parsing.expression import ExpressionParser
from leastwise.design.parsing.hints import function_name
from leastwise.design.parsing.limits import MAX_POWER
from leastwise.design.parsing.tokens import Token, TokenStream
from leastwise.design.terms import CURVES, Factor, Key, Step, Term, columns_of, term_name
from leastwise.errors import OptionError
from leastwise.support.wording import quoted

MAX_TERMS = 50_000  # products multiply, so a short formula can ask for any number of terms
MAX_WORK = 3_000_000  # factors handled in expanding it; every product of 12 columns takes fewer

Categories = dict[str, str | None]  # the columns in C(), each with any baseline that was asked for


@dataclass(frozen=True)
class Formula:
    target: Factor
    terms: list[Term]  # those that get coefficients, including any that are endogenous
    intercept: bool = True  # absorbed effects always include one
    categories: Categories = field(default_factory=dict)
    derived: Definitions = field(default_factory=dict)  # the columns that no table stores
    absorbed: tuple[Key, ...] = ()  # each has an effect for every level
    endogenous: tuple[Term, ...] = ()  # those of the terms that are instrumented
    instruments: tuple[Term, ...] = ()  # the excluded ones, so none is among the terms

    @property
    def absorbed_columns(self) -> list[str]:
        return list(dict.fromkeys(column for key in self.absorbed for column in key))

    @property
    def joint_terms(self) -> list[Term]:
        """The terms, and then the instruments."""
        return [*self.terms, *self.instruments]

    @property
    def columns(self) -> list[str]:
        """Those of the target, the terms and the instruments, derived or not."""
        return columns_of([self.target, *(factor for term in self.joint_terms for factor in term)])


def parse_formula(
    formula: str,
    find: Callable[[str], str],
    others: Callable[[str], list[str]],
    time: str | None = None,
) -> Formula:
    """The formula's target and terms, with main effects before interactions.

    `find` gives the table's own spelling of a name. Given the target, `others` gives the columns
    that "." stands for. `time` is the column that lags follow.
    """
    tokens = TokenStream(formula)
    if not tokens.has_symbol("~"):
        raise OptionError(f'The formula {quoted(formula)} has no "~". Write it as: target ~ a + b')
    parsed = _Parser(tokens, find, others, becomes_category={}).formula()
    in_later_parts = _in_later_parts(parsed) if tokens.has_symbol(".") else set()
    becomes_category = dict.fromkeys(_only_in_factor(parsed), True)
    if time is not None and looks_back(parsed.derived):  # lags need its values
        becomes_category[time] = False

    def remaining(target: str) -> list[str]:
        return [column for column in others(target) if column not in in_later_parts]

    if becomes_category or in_later_parts:
        parsed = _Parser(TokenStream(formula), find, remaining, becomes_category).formula()
    if parsed.instruments:
        _check_parts(parsed)
    return parsed


def parse_term(text: str, find: Callable[[str], str]) -> tuple[Term, Categories] | None:
    """The one term that a call or a power makes, and the categories that it declares."""
    parser = _Parser(TokenStream(text), find, others=lambda _: [], becomes_category={})
    terms = parser.power()
    if len(terms) != 1 or parser.tokens.next.kind != "end":
        return None
    return terms[0], parser.categories


def _in_later_parts(formula: Formula) -> set[str]:
    """The table's columns that come after a bar, which "." leaves out."""
    factors = (factor for term in (*formula.endogenous, *formula.instruments) for factor in term)
    return set(stored_columns([*formula.absorbed_columns, *columns_of(factors)], formula.derived))


def _only_in_factor(formula: Formula) -> set[str]:
    """The table's columns whose one use is factor(column), which then means C(column)."""
    if not formula.derived:
        return set()
    used = formula.columns
    factors = {
        name: derivation.source.column
        for name, derivation in formula.derived.items()
        if derivation.function == "factor" and not derivation.source.steps
    }
    other_uses = stored_columns((name for name in used if name not in factors), formula.derived)
    return set(factors.values()).difference(other_uses, formula.derived)


class _Parser:
    def __init__(
        self,
        tokens: TokenStream,
        find: Callable[[str], str],
        others: Callable[[str], list[str]],
        becomes_category: Mapping[str, bool],
    ) -> None:
        # C(x) makes x itself a category, and factor(x) a derived one, unless this says otherwise.
        self.becomes_category = becomes_category
        self.tokens = tokens
        self.find = find
        self.others = others
        self.target = Factor("")
        self.intercept = True
        self.categories: Categories = {}
        self.expressions = ExpressionParser(tokens, find)
        self.work = 0
        self.is_after_bar = False

    # The rules of the grammar

    def formula(self) -> Formula:
        self.target = self.expressions.target()
        self.tokens.expect("~")
        terms = sorted(self.sum(), key=len)
        self.is_after_bar = True
        absorbed = self.absorbed()
        formula = Formula(
            target=self.target,
            terms=terms,
            intercept=self.intercept or bool(absorbed),
            categories=self.categories,
            derived=self.expressions.derived,
            absorbed=absorbed,
        )
        if self.tokens.next.text == "|" and self.tokens.comes_before("~", "|", skipping=1):
            formula = self.instrumented(formula)
        if self.tokens.next.kind != "end":
            self.tokens.fail_expecting("+ or the end")
        return formula

    def absorbed(self) -> tuple[Key, ...]:
        """The keys after a bar, unless what follows it is the instruments' part."""
        if self.tokens.next.text != "|" or self.tokens.comes_before("~", "|", skipping=1):
            return ()
        from leastwise.design.parsing.absorbed import parse_absorbed

        self.tokens.expect("|")
        return parse_absorbed(self.expressions)

    def instrumented(self, formula: Formula) -> Formula:
        """The formula with its last part, as in `| educ ~ z1 + z2`."""
        self.tokens.expect("|")
        endogenous = sorted(self.sum(), key=len)
        self.tokens.expect("~")
        instruments = sorted(self.sum(), key=len)
        if not endogenous or not instruments:
            self.tokens.fail("expected terms on both sides of the second ~, as in | educ ~ z")
        return replace(
            formula,
            terms=sorted([*formula.terms, *endogenous], key=len),
            endogenous=tuple(endogenous),
            instruments=tuple(instruments),
        )

    def sum(self) -> list[Term]:
        terms: dict[frozenset[Factor], Term] = {}
        sign = self.tokens.take("-", "+") or "+"
        while sign:
            if self.tokens.next.kind == "number" and self.tokens.next.text in ("0", "1"):
                if self.is_after_bar:
                    self.tokens.fail("the intercept is kept or removed before the |")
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
        while operator := self.tokens.take("*", "/"):
            right = self.product()
            if operator == "*":
                terms = _distinct([*terms, *right, *self.multiply(terms, right)])
            else:  # as in R, (a + b) / x is a + b + a:b:x
                every_factor = tuple(factor for term in terms for factor in term)
                terms = _distinct([*terms, *self.multiply([every_factor], right)])
            self.check_size(len(terms))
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
            if factor.steps and factor.steps[-1].function in CURVES:
                self.tokens.fail("a poly or a spline has several columns, so it has no power")
            return [(self.expressions.raised(factor, self.expressions.number()),)]
        # As in R, (a + b)^2 is every interaction up to that order.
        terms = base
        for _ in range(self.degree() - 1):
            terms = _distinct([*terms, *self.multiply(terms, base)])
        return terms

    def atom(self) -> list[Term]:
        if self.is_after_bar and self.tokens.next.text == "." and not self.tokens.next.is_name:
            self.tokens.fail('"." belongs before the |. Name each column here')
        if self.tokens.take("."):
            others = self.others(self.target.column)
            self.count_work(len(others))
            in_target = stored_columns(self.target.columns, self.expressions.derived)
            return [(Factor(column),) for column in others if column not in in_target]
        if self.tokens.take("("):
            with self.expressions.brackets():
                terms = self.sum()
                self.refuse_random_effect()
                return terms
        if self.tokens.next.kind == "number":
            self.tokens.fail(
                "expected a column. Put arithmetic inside I(), as in I(x / 1000), "
                "and a name that is a number in `backticks`"
            )
        if not self.tokens.next.is_name:
            self.tokens.fail_expecting("a column")
        name = self.tokens.advance()
        if name.kind == "name" and self.tokens.take("("):
            with self.expressions.brackets():
                return self.call(name)
        return [(Factor(self.find(name.text)),)]

    # The arguments of functions

    def call(self, name: Token) -> list[Term]:
        """A function that makes terms. Any other is part of an expression."""
        match function_name(name.text):
            case "C":
                return [(self.category(name),)]
            case "I":
                return [self.expressions.term()]
            case "poly":
                return [(self.poly(),)]
            case "spline":
                return [(self.spline(),)]
            case "powers":
                factor = self.expressions.factor()
                self.tokens.expect(",")
                exponents = range(1, self.degree() + 1)
                return [(self.expressions.raised(factor, exponent),) for exponent in exponents]
        return [(self.expressions.as_factor(self.expressions.call(name)),)]

    def poly(self) -> Factor:
        """The inside of poly(x, 3), poly(x, degree=3) or poly(x, 3, raw=TRUE)."""
        factor = self.expressions.numeric(self.expressions.factor())
        degree = self.column_count("degree", "expected a degree, as in poly(x, 3)")
        if self.tokens.take_sequence(",", "raw", "=") and self.truth():
            return factor.then(Step("raw_poly", float(degree), basis=Polynomials.raw(degree)))
        return factor.then(Step("poly", float(degree)))

    def spline(self) -> Factor:
        """The inside of spline(x, 4) or ns(x, df=4)."""
        factor = self.expressions.numeric(self.expressions.factor())
        problem = "expected degrees of freedom, as in spline(x, 4). The knots are at quantiles"
        return factor.then(Step("spline", float(self.column_count("df", problem))))

    def column_count(self, keyword: str, problem: str) -> int:
        """The second argument of a poly or a spline."""
        has_comma = self.tokens.take(",")
        self.tokens.take_sequence(keyword, "=")
        if not has_comma or self.tokens.next.is_name:
            self.tokens.fail(problem)
        return self.degree()

    def truth(self) -> bool:
        word = self.tokens.next.text.lower()
        if word not in ("true", "t", "false", "f"):
            self.tokens.fail("expected TRUE or FALSE")
        self.tokens.advance()
        return word.startswith("t")

    def category(self, name: Token) -> Factor:
        """The inside of C(column) or C(column, base=LEVEL). An expression is a derived column."""
        factor = self.expressions.factor()
        is_stored = not factor.steps and factor.column not in self.expressions.derived
        is_own_category = is_stored and self.becomes_category.get(factor.column, name.text == "C")
        if not is_own_category:
            from leastwise.design.parsing.derived_calls import as_category

            factor = as_category(self.expressions, factor, name)
        if self.tokens.take(","):
            baseline = self.baseline()
            if self.categories.get(factor.column) not in (None, baseline):
                self.tokens.fail(f"{quoted(factor.column)} already has another baseline. Keep one")
            self.categories[factor.column] = baseline
        elif is_own_category:
            self.categories.setdefault(factor.column, None)
        return factor

    def baseline(self) -> str:
        if not self.tokens.take_sequence("base"):
            self.tokens.fail("expected base=LEVEL")
        self.tokens.expect("=")
        if self.tokens.next.kind in ("symbol", "end"):
            self.tokens.fail("expected a level, in quotes if it has spaces or symbols")
        level = self.tokens.advance()
        return level.unquoted if level.kind == "text" else level.text

    # Pieces that several rules share

    def refuse_random_effect(self) -> None:
        """At the bar of lme4's (1 | g), (x | g) or (x || g)."""
        bar = self.tokens.next
        if self.tokens.take("|", "||"):
            self.tokens.fail(
                "random effects are not supported. Absorb the group's effects, as in y ~ x | g, "
                "or allow for it in the standard errors with --cluster. "
                "For either of two conditions, write I(a > 1 or b > 1)",
                at=bar,
            )

    def degree(self) -> int:
        return self.expressions.whole_number(1, MAX_POWER)

    def multiply(self, left: list[Term], right: list[Term]) -> list[Term]:
        """Each term on the left times each on the right. As in R, a:a is a."""
        # Checked before any work, and leniently, since repeats may yet bring the count down.
        self.check_size(len(left) * len(right) // 4)
        self.count_work(len(right) * sum(map(len, left)) + len(left) * sum(map(len, right)))
        products = (tuple(dict.fromkeys(first + second)) for first in left for second in right)
        terms = _distinct(products)
        self.check_size(len(terms))
        return terms

    def count_work(self, factors: int) -> None:
        """Repeats keep the terms few, but each still takes time."""
        self.work += factors
        if self.work > MAX_WORK:
            self.tokens.fail(
                f"expanding this takes more than {MAX_WORK:,} factors, which is the limit. "
                "Use fewer products"
            )

    def check_size(self, term_count: int) -> None:
        if term_count > MAX_TERMS:
            self.tokens.fail(
                f"this makes more than {MAX_TERMS:,} terms, which is the limit. Use fewer products"
            )


def _check_parts(formula: Formula) -> None:
    """Refuse a term that is in two parts of the formula."""
    endogenous = set(map(frozenset, formula.endogenous))
    seen: set[frozenset[Factor]] = set()
    for term in formula.terms:
        if frozenset(term) in seen:
            _refuse(term, "is endogenous, so write it only after the |, not before")
        seen.add(frozenset(term))
    for term in formula.instruments:
        if frozenset(term) in endogenous:
            _refuse(term, "is endogenous, so it cannot be an instrument")
        if frozenset(term) in seen:
            _refuse(term, "is before the |, and so already its own instrument. Write it only once")


def _refuse(term: Term, problem: str) -> NoReturn:
    raise OptionError(f"In the formula, {quoted(term_name(term))} {problem}.")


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
