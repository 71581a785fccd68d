"""From values to numeric columns: the one encoder, for fitting and for predicting."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.sparse_columns import SparseColumns
from leastwise.design.terms import Factor, Term, term_name
from leastwise.design.training_summary import TrainingSummary
from leastwise.errors import DataError
from leastwise.support.wording import quoted
from leastwise.tables.cells.text import level_key
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

FEWEST_ROWS = 5


@dataclass(frozen=True)
class Encoding:
    """The terms, and what they learned from the training rows.

    Each term owns a range of slots, which are a block's columns. A numeric term has one. A term with
    categories has one for each combination of levels, counting one more level for any that is new.
    """

    target: Factor
    terms: tuple[Term, ...]
    levels: dict[str, tuple[str, ...]]
    fills: dict[str, float]  # for missing numbers, if they are imputed
    case_sensitive: bool

    def categories(self, term: Term) -> list[str]:
        return [factor.column for factor in term if factor.column in self.levels]

    def is_numeric(self, term: Term) -> bool:
        """Whether the term has no category among its factors."""
        return not self.categories(term)

    @cached_property
    def term_columns(self) -> list[range]:
        """For each term. Those with categories come first, since they are a block's sparse columns."""
        sizes = [
            math.prod(len(self.levels[column]) + 1 for column in self.categories(term))
            for term in self.terms
        ]
        matrix_columns, start = [range(0)] * len(sizes), 0
        for at in sorted(range(len(sizes)), key=lambda at: sizes[at] == 1):
            matrix_columns[at], start = range(start, start + sizes[at]), start + sizes[at]
        return matrix_columns

    @cached_property
    def width(self) -> int:
        return max((matrix_columns.stop for matrix_columns in self.term_columns), default=0)

    def combinations(self, term: Term) -> Iterator[dict[str, str | None]]:
        """The levels of each of a term's slots, with None for a new one."""
        columns = self.categories(term)
        for levels in product(*((*self.levels[column], None) for column in columns)):
            yield dict(zip(columns, levels, strict=True))

    @cached_property
    def _codes(self) -> dict[str, dict[str, int]]:
        return {
            column: {level_key(name, self.case_sensitive): code for code, name in enumerate(names)}
            for column, names in self.levels.items()
        }

    def code(self, column: str, level: str) -> int:
        return self._codes[column].get(
            level_key(level, self.case_sensitive), len(self.levels[column])
        )

    def encode(
        self, chunk: Chunk, reader: Reader, rows: Integers | None = None, with_target: bool = True
    ) -> Block:
        """These rows of a part, or all of them, in float64. A missing number that is not imputed gives NaN."""
        values = _ChunkValues(self, chunk, reader, rows)
        numeric = [
            term
            for term, matrix_columns in zip(self.terms, self.term_columns, strict=True)
            if len(matrix_columns) == 1
        ]
        dense = _side_by_side([values.product(term) for term in numeric], values.count)
        targets = (
            values.factor(self.target)[:, None] if with_target else np.empty((values.count, 0))
        )
        precision = np.full(self.width + with_target, EPSILON)
        for term, matrix_columns in zip(self.terms, self.term_columns, strict=True):
            precision[matrix_columns.start : matrix_columns.stop] = values.precision(term)
        precision[self.width :] = values.precision((self.target,)) if with_target else ()
        return Block(
            dense,
            targets,
            sparse=self._sparse(values, self.width - len(numeric)),
            precision=precision,
        )

    def _sparse(self, values: "_ChunkValues", width: int) -> SparseColumns | None:
        """Each term with categories puts one entry in each row, so no one-hot matrix is ever made."""
        owners = [
            (term, matrix_columns)
            for term, matrix_columns in zip(self.terms, self.term_columns, strict=True)
            if len(matrix_columns) > 1
        ]
        if not owners:
            return None
        columns, entries = (
            np.empty((values.count, len(owners)), np.int32),
            np.empty((values.count, len(owners))),
        )
        for at, (term, matrix_columns) in enumerate(owners):
            combination: Integers | int = 0
            for column in self.categories(term):
                combination = combination * (len(self.levels[column]) + 1) + values.codes(column)
            columns[:, at], entries[:, at] = (
                combination + matrix_columns.start,
                values.product(term),
            )
        return SparseColumns(
            np.arange(values.count + 1) * len(owners), columns.ravel(), entries.ravel(), width
        )


class _ChunkValues:
    """The factors' values in some rows of one part, each computed once."""

    def __init__(
        self, encoding: Encoding, chunk: Chunk, reader: Reader, rows: Integers | None
    ) -> None:
        self.encoding, self.chunk, self.reader, self.rows = encoding, chunk, reader, rows
        self.count = chunk.count if rows is None else len(rows)
        self.known: dict[Factor, Floats] = {}

    def codes(self, column: str) -> Integers:
        levels = self.reader.levels(self.chunk, column)
        codes = np.array([self.encoding.code(column, name) for name in levels.names], np.int32)
        return codes[levels.codes if self.rows is None else levels.codes[self.rows]]

    def product(self, term: Term) -> Floats | float:
        """Of the term's numeric factors."""
        factors = [
            self.factor(factor) for factor in term if factor.column not in self.encoding.levels
        ]
        if len(factors) < 2:
            return factors[0] if factors else 1.0
        with np.errstate(over="ignore"):
            return self._finite(math.prod(factors), term)  # type: ignore[arg-type]

    def factor(self, factor: Factor) -> Floats:
        if factor not in self.known:
            self.known[factor] = (
                self._transformed(factor) if factor.steps else self._column(factor.column)
            )
        return self.known[factor]

    def precision(self, term: Term) -> float:
        columns = [factor.column for factor in term if factor.column not in self.encoding.levels]
        return max(
            (self.reader.numbers(self.chunk, column).precision for column in columns),
            default=EPSILON,
        )

    def _column(self, column: str) -> Floats:
        numbers = self.reader.numbers(self.chunk, column)
        values = (numbers.values if self.rows is None else numbers.values[self.rows]).astype(
            np.float64, copy=False
        )
        if numbers.missing and column in self.encoding.fills:
            return np.where(np.isnan(values), self.encoding.fills[column], values)
        return values

    def _transformed(self, factor: Factor) -> Floats:
        step, values = factor.steps[-1], self.factor(Factor(factor.column, factor.steps[:-1]))
        outside, needed = step.outside_domain(values)
        if outside is not None and outside.any():
            at = int(outside.argmax())
            raise DataError(
                f"{self._place(at, factor)}: {factor.name()} needs values {needed}, but gets {values[at]:g}.\n"
                "Correct or remove such rows, or shift the column, as in log(x + 1)."
            )
        with np.errstate(over="ignore"):
            return self._finite(step.apply(values), (factor,))

    def _finite(self, values: Floats, term: Term) -> Floats:
        if (overflowed := np.isinf(values)).any():
            place = self._place(int(overflowed.argmax()), term[0])
            raise DataError(
                f"{place}: {quoted(term_name(term))} is too large for float64. Change the column's units."
            )
        return values

    def _place(self, at: int, factor: Factor) -> str:
        return self.reader.place(
            self.chunk, at if self.rows is None else int(self.rows[at]), factor.column
        )


def _side_by_side(columns: list[Any], count: int) -> Floats:
    """The columns as one matrix: a view if they are evenly spaced in one array, as in a pandas frame."""
    if (
        count > 10_000
        and len(columns) > 1
        and len({(id(column.base), column.strides) for column in columns}) == 1
    ):
        gaps = set(np.diff([column.ctypes.data for column in columns]).tolist())
        if len(gaps) == 1 and isinstance(columns[0].base, np.ndarray):
            strides = columns[0].strides[0], gaps.pop()
            return np.lib.stride_tricks.as_strided(
                columns[0], (count, len(columns)), strides, writeable=False
            )
    matrix = np.empty((count, len(columns)), order="F")
    for at, column in enumerate(columns):
        matrix[:, at] = column
    return matrix


@dataclass(frozen=True)
class FittedEncoder:
    """What some training rows decide."""

    encoding: Encoding
    baselines: dict[str, str]
    summary: TrainingSummary


def rare_columns(encoder: FittedEncoder) -> frozenset[int]:
    """The slots that only a few training rows fill: rare levels, and numeric columns that are all but zero."""
    encoding, summary, rare = encoder.encoding, encoder.summary, set()
    for term, matrix_columns in zip(encoding.terms, encoding.term_columns, strict=True):
        ranges = [
            summary.ranges[factor.column] for factor in term if factor.column in summary.ranges
        ]
        if any(
            0 < column_range.nonzero < min(FEWEST_ROWS, summary.training / 2)
            for column_range in ranges
        ):
            rare |= set(matrix_columns)
        if columns := tuple(encoding.categories(term)):
            sizes, rows = [len(encoding.levels[column]) + 1 for column in columns], Counter[int]()
            for names, count in summary.levels[columns].rows.items():
                rows[
                    matrix_columns[
                        np.ravel_multi_index(list(map(encoding.code, columns, names)), sizes)
                    ]
                ] += count
            rare |= {matrix_column for matrix_column, count in rows.items() if count < FEWEST_ROWS}
    return frozenset(rare)
