"""Where a formula's terms become columns: `Encoding.encode`, for fitting and predicting alike."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product, repeat
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers
from leastwise.core.blocks import Block, ungathered
from leastwise.core.separate_columns import SeparateColumns
from leastwise.core.sparse_columns import SparseColumns
from leastwise.design.bases.columns import as_columns
from leastwise.design.derived.definitions import Definitions, stored_columns
from leastwise.design.factor_values import FactorValues
from leastwise.design.storage import Storage, merge_storage
from leastwise.design.terms import Factor, Term, columns_of, factors_of, numeric_width
from leastwise.design.training_summary import TrainingSummary
from leastwise.tables.cells.text import level_key
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

VIEW_ABOVE_ROWS = 10_000  # with fewer, copying the columns is quicker than looking for a view


class _PlacedTerm(NamedTuple):
    term: Term
    matrix_columns: range


@dataclass(frozen=True)
class Encoding:
    """The terms, and what they learned from the training rows.

    Each term owns a range of the model matrix's columns. A numeric term has one column, or with a
    poly or a spline several: its `numeric_width`. A term with categories has that many in a row
    for each combination of levels, where each category counts one more level, its last, for any
    that training did not see.
    """

    target: Factor
    terms: tuple[Term, ...]
    levels: dict[str, tuple[str, ...]]  # of each category
    fills: dict[str, float]  # for missing numbers, if they are imputed
    case_sensitive: bool
    joint: "Encoding | None" = None  # during an instrumented fit: these terms, then the instruments

    @property
    def with_instruments(self) -> "Encoding":
        """That of every column that a fit reads."""
        return self.joint or self

    def is_category(self, factor: Factor) -> bool:
        """Whether it is a category as it stands. A comparison of one is a number."""
        return not factor.steps and factor.column in self.levels

    def categories(self, term: Term) -> list[str]:
        """The table's columns that enter the term as categories."""
        return [factor.column for factor in term if self.is_category(factor)]

    def numeric_factors(self, term: Term) -> list[Factor]:
        return [factor for factor in term if not self.is_category(factor)]

    def is_numeric(self, term: Term) -> bool:
        """Whether the term has no category among its factors."""
        return not self.categories(term)

    def code(self, column: str, level: str) -> int:
        """The level's place among the category's levels. An unseen level comes after them all."""
        unseen = len(self.levels[column])
        return self._codes[column].get(level_key(level, self.case_sensitive), unseen)

    def code_count(self, column: str) -> int:
        """The category's levels, and one more for any that is unseen."""
        return len(self.levels[column]) + 1

    def combinations(self, term: Term) -> Iterator[dict[str, str | None]]:
        """The levels that each of the term's columns stands for, with None for an unseen one."""
        categories = self.categories(term)
        choices = [(*self.levels[column], None) for column in categories]
        for levels in product(*choices):
            yield from repeat(dict(zip(categories, levels, strict=True)), numeric_width(term))

    def combination(self, term: Term, codes_of: Callable[[str], Integers | int]) -> Integers | int:
        """For each row, the first place of its levels among the term's `combinations`."""
        combination: Integers | int = 0
        for column in self.categories(term):
            combination = combination * self.code_count(column) + codes_of(column)
        width = numeric_width(term)
        return combination if width == 1 else combination * width

    @cached_property
    def variables(self) -> dict[str, list[int]]:
        """Each column of the table that the model uses, and the positions of its terms."""
        variables: dict[str, list[int]] = {}
        for position, term in enumerate(self.terms):
            for column in columns_of(term):
                variables.setdefault(column, []).append(position)
        return variables

    def partners(self, variable: str) -> list[str]:
        """The other variables that it shares a term with."""
        columns = columns_of(self._factors_beside(variable))
        return [column for column in columns if column != variable]

    def factors_using(self, variable: str) -> list[Factor]:
        """The distinct factors that the variable is in."""
        factors = dict.fromkeys(self._factors_beside(variable))
        return [factor for factor in factors if variable in factor.columns]

    def _factors_beside(self, variable: str) -> list[Factor]:
        """Every factor of the terms that the variable is in."""
        return factors_of(self.terms[at] for at in self.variables[variable])

    def is_plain(self, variable: str) -> bool:
        """Whether its only term is itself, so that its effect is the same in every row."""
        first, *others = self.variables[variable]
        return not others and self.terms[first] == (Factor(variable),)

    @cached_property
    def term_columns(self) -> list[range]:
        """Each term's columns of the model matrix.

        The terms with categories take the first columns, since a block numbers its sparse columns
        before its dense ones.
        """
        terms = self.terms
        sparse_first = sorted(range(len(terms)), key=lambda at: self.is_numeric(terms[at]))
        term_columns = [range(0)] * len(terms)
        start = 0
        for at in sparse_first:
            combinations = math.prod(map(self.code_count, self.categories(terms[at])))
            size = combinations * numeric_width(terms[at])
            term_columns[at] = range(start, start + size)
            start += size
        return term_columns

    @cached_property
    def width(self) -> int:
        """How many columns the model matrix has."""
        return sum(map(len, self.term_columns))

    def columns_within(self, whole: "Encoding") -> list[int] | None:
        """Where each of its columns, and last its target, is among the whole's, if all are."""
        places = dict(zip(whole.terms, whole.term_columns, strict=True))
        is_coded_alike = all(
            whole.levels.get(name) == self.levels.get(name) for name in self.variables
        )
        if not (is_coded_alike and places.keys() >= set(self.terms)):
            return None
        target_place = [whole.width] if self.target == whole.target else places.get((self.target,))
        if target_place is None:
            return None
        columns = [0] * self.width
        for term, own in zip(self.terms, self.term_columns, strict=True):
            columns[own.start : own.stop] = places[term]
        return [*columns, *target_place]

    def encode(
        self, chunk: Chunk, reader: Reader, rows: Integers | None = None, with_target: bool = True
    ) -> Block:
        """The model matrix of these rows of a chunk, or of all of them, in float64.

        A missing number that is not imputed gives NaN.
        """
        values = FactorValues(chunk, reader, rows, self.fills, self.case_sensitive)
        is_most_of_chunk = 2 * values.count > chunk.count
        dense = ungathered(self._dense_columns(values, rows, may_stay=is_most_of_chunk))
        if with_target:
            targets = values.factor(self.target)[:, None]
        else:
            targets = np.empty((values.count, 0))
        precision = self._precision(values, with_target=with_target)
        return Block(
            dense=dense, targets=targets, sparse=self._sparse_columns(values), precision=precision
        )

    def _dense_columns(
        self, values: FactorValues, rows: Integers | None, *, may_stay: bool
    ) -> Floats | SeparateColumns:
        """The columns of the numeric terms. With `may_stay`, long ones stay where they are."""
        if not self._numeric_terms:
            return np.empty((values.count, 0), order="F")
        stored = [values.as_stored(name) if name else None for name in self._plain_columns]
        plain = [column for column in stored if column is not None]
        if len(plain) == len(stored):
            columns = SeparateColumns.of(plain, rows)
        else:
            terms = [values.product(term, term) for term in self._numeric_terms]
            columns = SeparateColumns.of([one for term in terms for one in as_columns(term).T])
        if values.count <= VIEW_ABOVE_ROWS or not may_stay:
            return columns[:]
        view = columns.as_one_view()
        return columns if view is None else view

    def _sparse_columns(self, values: FactorValues) -> SparseColumns | None:
        """The columns of the terms with categories.

        In each row, such a term fills one combination's columns, so no one-hot matrix is ever made.
        """
        placed = self._categorical_terms
        if not placed:
            return None
        per_row = sum(numeric_width(term) for term, _ in placed)
        columns = np.empty((values.count, per_row), np.int32)
        entries = np.empty((values.count, per_row))
        codes_of = partial(values.level_codes, code=self.code)
        at = 0
        for term, matrix_columns in placed:
            combination = self.combination(term, codes_of)
            factors = self.numeric_factors(term)
            numbers = as_columns(values.product(factors, term)).T if factors else [1.0]
            for column, of_column in enumerate(numbers, matrix_columns.start):
                columns[:, at] = combination + column
                entries[:, at] = of_column
                at += 1
        return SparseColumns(
            starts=np.arange(values.count + 1) * per_row,
            columns=columns.ravel(),
            values=entries.ravel(),
            width=placed[-1].matrix_columns.stop,
        )

    def _precision(self, values: FactorValues, *, with_target: bool) -> Floats:
        """The relative rounding that each of a block's columns carries from the table."""
        precision = np.full(self.width + 1 if with_target else self.width, EPSILON)
        for name, positions in self.variables.items():
            if (rounding := values.column_precision(name)) > EPSILON:
                for at in positions:
                    own = slice(self.term_columns[at].start, self.term_columns[at].stop)
                    precision[own] = np.maximum(precision[own], rounding)
        if with_target:
            precision[-1] = values.precision([self.target])
        return precision

    @cached_property
    def _plain_columns(self) -> list[str | None]:
        """For each numeric term, the table's column if the term is only that."""
        return [
            term[0].column if term == (Factor(term[0].column),) else None
            for term in self._numeric_terms
        ]

    @cached_property
    def _numeric_terms(self) -> list[Term]:
        return [term for term in self.terms if self.is_numeric(term)]

    @cached_property
    def _categorical_terms(self) -> list[_PlacedTerm]:
        return [
            _PlacedTerm(term, matrix_columns)
            for term, matrix_columns in zip(self.terms, self.term_columns, strict=True)
            if not self.is_numeric(term)
        ]

    @cached_property
    def _codes(self) -> dict[str, dict[str, int]]:
        return {
            column: {level_key(name, self.case_sensitive): code for code, name in enumerate(names)}
            for column, names in self.levels.items()
        }


@dataclass(frozen=True)
class FittedEncoder:
    """An encoding, with what else was learned from the same training rows."""

    encoding: Encoding
    baselines: dict[str, str]  # of each category
    declared: dict[str, str | None]  # as `Formula.categories`, for those that the terms use
    summary: TrainingSummary
    joint: "FittedEncoder | None" = None  # of the terms and the instruments, if there are any

    def storage(self, columns: Iterable[str], definitions: Definitions) -> dict[str, Storage]:
        """How the unusual of these were stored, with the spellings that no level is named by."""
        merged_names = {}
        for column, levels in self.encoding.levels.items():
            names = frozenset(name for (name,) in self.summary.levels[column,].rows)
            if others := names.difference(levels):
                merged_names[column] = Storage(spellings=others)
        storage = merge_storage(self.summary.storage, merged_names)
        stored = stored_columns(columns, definitions)
        return {column: storage[column] for column in stored if column in storage}
