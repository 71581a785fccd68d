"""Which of the model matrix's columns have a coefficient, and what they are called.

The columns themselves are made in `encoder`.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle, product

import numpy as np

from leastwise.core.arrays import Mask
from leastwise.design.derived.definitions import NONE_DERIVED, DerivedColumns, makes_category
from leastwise.design.encoder import Encoding
from leastwise.design.storage import Storage
from leastwise.design.terms import Factor, Key, Term, key_name, term_name
from leastwise.design.writing import BARE_NAME, quote_name
from leastwise.tables.cells.column_types import ColumnType

INTERCEPT = "(intercept)"


@dataclass(frozen=True)
class Design:
    """How a table becomes a fitted model's columns. It is learned once, saved, and replayed."""

    encoding: Encoding
    column_types: dict[str, ColumnType]  # of the table's columns that predicting needs
    intercept: bool
    baselines: dict[str, str]  # none in a penalised fit, which keeps every level
    matrix_columns: tuple[int, ...]  # those that have a coefficient, in the coefficients' order
    unseen: tuple[int, ...]  # the matrix's columns that no training row filled
    limits: dict[str, tuple[float, float]]  # a value beyond these is far outside the training range
    weights: str | None = None  # the column of precision weights
    typical_weight: float = 1.0
    na: tuple[str, ...] = ()  # the user's own marks for missing
    # The columns that the user made categories, each with the baseline asked for, if one was.
    declared: dict[str, str | None] = field(default_factory=dict)
    storage: dict[str, Storage] = field(default_factory=dict)  # of the unusual columns, for SQL
    derived: DerivedColumns = NONE_DERIVED  # the target's too
    absorbed: tuple[Key, ...] = ()  # each has an effect for every level, beside the coefficients
    endogenous: tuple[Term, ...] = ()  # those of the encoding's terms that were instrumented
    instruments: tuple[str, ...] = ()  # the excluded ones, each as a formula writes it
    array_columns: tuple[str, ...] = ()  # after a fit to X and y, the names of X's, in order

    @property
    def shows_intercept(self) -> bool:
        """Absorbed effects include the intercept, which then has no meaning of its own."""
        return self.intercept and not self.absorbed

    @property
    def levels_stand_for_intercept(self) -> bool:
        """Whether it has no intercept, but an unpenalised effect for every level of a category."""
        has_levels = not all(map(self.encoding.numeric_factors, self.encoding.terms))
        return has_levels and bool(self.baselines) and not self.intercept

    @cached_property
    def names(self) -> list[str]:
        """The coefficients' names, such as "zone[north]:price", without the intercept's."""
        encoding = self.encoding
        names: dict[int, str] = {}
        for term, columns in zip(encoding.terms, encoding.term_columns, strict=True):
            names.update(zip(columns, map(":".join, self.name_parts(term)), strict=True))
        return [names[column] for column in self.matrix_columns]

    def name_parts(self, term: Term) -> Iterator[tuple[str, ...]]:
        """For each of the term's columns of the model matrix, its name's part for each factor."""
        numbers = cycle(product(*(range(1, factor.width + 1) for factor in term)))
        for levels in self.encoding.combinations(term):
            numbered = zip(term, next(numbers), strict=True)
            yield tuple(_column_name(factor, levels, number) for factor, number in numbered)

    @cached_property
    def term_names(self) -> list[str]:
        return [term_name(term) for term in self.encoding.terms]

    @cached_property
    def is_unseen(self) -> Mask:
        """For each column of the model matrix, whether no training row filled it."""
        return np.isin(np.arange(self.encoding.width), self.unseen)

    @cached_property
    def members(self) -> list[list[int]]:
        """For each term, the positions of its coefficients."""
        positions = {column: at for at, column in enumerate(self.matrix_columns)}
        return [
            [positions[column] for column in columns if column in positions]
            for columns in self.encoding.term_columns
        ]

    @cached_property
    def numeric_slopes(self) -> dict[int, Term]:
        """The positions of the coefficients whose terms have no category, each with its term."""
        return {
            slope: term
            for term, slopes in zip(self.encoding.terms, self.members, strict=True)
            if self.encoding.is_numeric(term)
            for slope in slopes
        }

    @cached_property
    def formula(self) -> str:
        """A formula that would give this design again."""
        return self.formula_with()

    def formula_with(self, *added: str) -> str:
        """The formula, with more terms before any bar."""
        exogenous = [term for term in self.encoding.terms if term not in self.endogenous]
        first = f"{self._written(self.encoding.target)} ~ {self._sum(exogenous) or '1'}"
        parts = [" + ".join([first if self.intercept else f"{first} - 1", *added])]
        if self.absorbed:
            parts.append(" + ".join(key_name(key, in_formula=True) for key in self.absorbed))
        if self.endogenous:
            parts.append(f"{self._sum(self.endogenous)} ~ {' + '.join(self.instruments)}")
        return self.derived.in_formula(" | ".join(parts))

    def written_term(self, term: Term) -> str:
        """One of the encoding's terms, as a formula writes it."""
        return ":".join(map(self._written, term))

    def _sum(self, terms: Iterable[Term]) -> str:
        return " + ".join(map(self.written_term, terms))

    def _written(self, factor: Factor) -> str:
        name = factor.name(in_formula=True)
        levels = self.encoding.levels.get(factor.column)
        if levels is None or factor.steps:
            return name
        baseline = self.declared.get(factor.column)
        if baseline is not None:
            return f"C({name}, base={_written_level(baseline)})"
        if makes_category(factor.column, self.derived.definitions):
            return name
        # Without C(), a category whose levels are numbers would be read back as a number.
        is_numbered = levels[0].removeprefix("-")[:1].isdigit()
        return f"C({name})" if is_numbered or factor.column in self.declared else name


def _written_level(level: str) -> str:
    """In quotes, unless it is a plain word or number. Only backticks can hold any text."""
    if re.fullmatch(rf"{BARE_NAME}|\d+(\.\d+)?", level):
        return level
    if "'" in level or "`" in level:
        return quote_name(level)
    return f"'{level}'"


def _column_name(factor: Factor, levels: dict[str, str | None], number: int) -> str:
    """A category with its level, or a poly or a spline with the number of its column."""
    if factor.column in levels and not factor.steps:
        return f"{factor.column}[{levels[factor.column]}]"
    return factor.name() if factor.width == 1 else f"{factor.name()}[{number}]"


def coded_columns(
    encoding: Encoding,
    intercept: bool,
    baselines: dict[str, str],
    absorbed: Iterable[frozenset[Factor]],
) -> list[int]:
    """The model matrix's columns that get a coefficient, under treatment coding."""
    omissions = omitted_baselines(encoding, intercept, baselines, absorbed)
    coded = []
    for term, columns, omitted in zip(
        encoding.terms, encoding.term_columns, omissions, strict=True
    ):
        for column, levels in zip(columns, encoding.combinations(term), strict=True):
            if _has_coefficient(levels, omitted):
                coded.append(column)
    return coded


def omitted_baselines(
    encoding: Encoding,
    intercept: bool,
    baselines: dict[str, str],
    absorbed: Iterable[frozenset[Factor]],
) -> Iterator[dict[str, str]]:
    """For each term, the categories that give up their baselines in it, with those baselines.

    As in R, a category gives up its baseline in a term if the model already spans the term without
    that category. The intercept is the term with no factors, and `absorbed` are the terms that
    absorbed effects span.
    """
    spanned: set[frozenset[Factor]] = {frozenset()} if intercept else set()
    spanned.update(absorbed)
    for term in encoding.terms:
        factors = frozenset(term)
        yield {
            factor.column: baselines[factor.column]
            for factor in term
            if encoding.is_category(factor)
            and factor.column in baselines
            and factors - {factor} in spanned
        }
        spanned.update(_spanned_by(term, encoding))


def _has_coefficient(levels: dict[str, str | None], omitted: dict[str, str]) -> bool:
    """Whether a combination of levels holds neither an unseen level nor an omitted baseline."""
    if None in levels.values():
        return False
    return all(levels[column] != baseline for column, baseline in omitted.items())


def _spanned_by(term: Term, encoding: Encoding) -> list[frozenset[Factor]]:
    """The term and, if it has one category, the term without it: the sum over all the levels."""
    if len(encoding.categories(term)) == 1:
        return [frozenset(term), frozenset(encoding.numeric_factors(term))]
    return [frozenset(term)]
