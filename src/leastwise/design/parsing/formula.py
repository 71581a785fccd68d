"""The formula parser: from text to terms. `encoder` turns those terms into columns.

It is a recursive-descent parser, with a method for each rule of this grammar:

    formula  = expression "~" sum [ "|" absorbed ] [ "|" sum "~" sum ]
    sum      = ["-"] crossing { ("+" | "-") crossing }
    crossing = product { ("*" | "/") product }
    product  = power { ":" power }
    power    = atom [ ("^" | "**") number ]
    atom     = name | "." | "0" | "1" | "(" sum ")" | function "(" arguments ")"

`term_calls` parses the functions, and `expansion` multiplies the terms out. The target and a
function's arguments are arithmetic, which `expression` parses. After a bar come the effects that
`absorbed` parses, and then the endogenous terms with their instruments.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NoReturn

from leastwise.design.derived.definitions import Definitions, looks_back, stored_columns
from leastwise.design.parsing.expansion import Expansion
from leastwise.design.parsing.expression import ExpressionParser
from leastwise.design.parsing.term_calls import Categories, TermCalls
from leastwise.design.parsing.tokens import TokenStream
from leastwise.design.terms import Factor, Key, Term, columns_of, factors_of, term_name
from leastwise.errors import OptionError
from leastwise.support.wording import quoted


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
        return columns_of([self.target, *factors_of(self.joint_terms)])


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
    return terms[0], parser.calls.categories


def _in_later_parts(formula: Formula) -> set[str]:
    """The table's columns that come after a bar, which "." leaves out."""
    factors = factors_of([*formula.endogenous, *formula.instruments])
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
        self.tokens = tokens
        self.find = find
        self.others = others
        self.target = Factor("")
        self.intercept = True
        self.expressions = ExpressionParser(tokens, find)
        self.calls = TermCalls(self.expressions, becomes_category)
        self.expansion = Expansion(tokens)
        self.is_after_bar = False
        self.is_removing = False  # whether an odd number of minus signs apply to what comes next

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
            categories=self.calls.categories,
            derived=self.expressions.derived,
            absorbed=absorbed,
        )
        if self.instruments_are_next():
            formula = self.instrumented(formula)
        if self.tokens.next.kind != "end":
            self.tokens.fail_expecting("+ or the end")
        return formula

    def absorbed(self) -> tuple[Key, ...]:
        """The keys after a bar, unless what follows it is the instruments' part."""
        if self.tokens.next.text != "|" or self.instruments_are_next():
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
                signed = sign + self.tokens.advance().text
                keeps_intercept = signed in ("+1", "-0")
                self.intercept = keeps_intercept != self.is_removing
            elif sign == "+":
                for term in self.crossing():
                    terms.setdefault(frozenset(term), term)
                self.expansion.check_size(len(terms))
            else:
                for term in self.removed():
                    terms.pop(frozenset(term), None)
            sign = self.tokens.take("+", "-")
        return list(terms.values())

    def removed(self) -> list[Term]:
        """What follows a minus. As in R, - (x + 1) removes the intercept too."""
        self.is_removing = not self.is_removing
        terms = self.crossing()
        self.is_removing = not self.is_removing
        return terms

    def crossing(self) -> list[Term]:
        terms = self.product()
        while operator := self.tokens.take("*", "/"):
            right = self.product()
            combine = self.expansion.crossed if operator == "*" else self.expansion.nested
            terms = combine(terms, right)
        return terms

    def product(self) -> list[Term]:
        terms = self.power()
        while self.tokens.take(":"):
            terms = self.expansion.multiplied(terms, self.power())
        return terms

    def power(self) -> list[Term]:
        base = self.atom()
        if not self.tokens.take("^", "**"):
            return base
        if factor := _only_factor(base):
            if factor.is_curve:
                self.tokens.fail("a poly or a spline has several columns, so it has no power")
            return [(self.expressions.raised(factor, self.expressions.number()),)]
        return self.expansion.up_to_order(base, self.expressions.degree())

    def atom(self) -> list[Term]:
        if self.is_after_bar and self.tokens.next.text == "." and not self.tokens.next.is_name:
            self.tokens.fail('"." belongs before the |. Name each column here')
        if self.tokens.take("."):
            others = self.others(self.target.column)
            self.expansion.count_work(len(others))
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
                return self.calls.parse(name)
        return [(Factor(self.find(name.text)),)]

    def instruments_are_next(self) -> bool:
        """Whether a bar comes next, and the part after it has a ~."""
        return self.tokens.next.text == "|" and self.tokens.comes_before("~", "|", skipping=1)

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
