"""The values of a formula's factors in one chunk: read, imputed, transformed and checked."""

from collections.abc import Callable, Sequence

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers
from leastwise.design.row_filter import take_rows
from leastwise.design.terms import Factor, Term, term_name
from leastwise.errors import DataError
from leastwise.support.wording import quoted
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk


class FactorValues:
    """The factors' values in some rows of a chunk, each computed once."""

    def __init__(
        self, chunk: Chunk, reader: Reader, rows: Integers | None, fills: dict[str, float]
    ) -> None:
        self.count = chunk.count if rows is None else len(rows)
        self._chunk = chunk
        self._reader = reader
        self._rows = rows  # None for all of them
        self._fills = fills
        self._known: dict[Factor, Floats] = {}

    def factor(self, factor: Factor) -> Floats:
        """A numeric factor's value in each row."""
        if factor not in self._known:
            values = self._transformed(factor) if factor.steps else self._column(factor.column)
            self._known[factor] = values
        return self._known[factor]

    def product(self, factors: Sequence[Factor], term: Term) -> Floats:
        """The product of one or more numeric factors. An error names the term that they are of."""
        product, *others = [self.factor(factor) for factor in factors]
        if not others:
            return product
        with np.errstate(over="ignore"):
            for values in others:
                product = product * values
        self._check_finite(product, term)
        return product

    def level_codes(self, column: str, code: Callable[[str, str], int]) -> Integers:
        """`code(column, level)` for each row's level of a category."""
        levels = self._reader.levels(self._chunk, column)
        codes = np.array([code(column, name) for name in levels.names], np.int32)
        return codes[take_rows(levels.codes, self._rows)]

    def precision(self, factors: Sequence[Factor]) -> float:
        """The coarsest relative rounding among the columns of these numeric factors."""
        columns = (self._reader.numbers(self._chunk, factor.column) for factor in factors)
        return max((numbers.precision for numbers in columns), default=EPSILON)

    def _column(self, column: str) -> Floats:
        numbers = self._reader.numbers(self._chunk, column)
        values = take_rows(numbers.values, self._rows).astype(np.float64, copy=False)
        if numbers.missing and column in self._fills:
            return np.where(np.isnan(values), self._fills[column], values)
        return values

    def _transformed(self, factor: Factor) -> Floats:
        inner = self.factor(Factor(factor.column, factor.steps[:-1]))
        self._check_domain(inner, factor)
        with np.errstate(over="ignore"):
            values = factor.steps[-1].apply(inner)
        self._check_finite(values, (factor,))
        return values

    def _check_domain(self, inner: Floats, factor: Factor) -> None:
        """Refuse a value that the factor's last step cannot take."""
        domain = factor.steps[-1].domain()
        if domain is None:
            return
        is_outside = domain.is_outside(inner)
        if is_outside.any():
            at = int(is_outside.argmax())
            raise DataError(
                f"{self._place(at, factor)}: {factor.name()} needs values {domain.description}, "
                f"but gets {inner[at]:g}.\n"
                "Correct or remove such rows, or shift the column, as in log(x + 1)."
            )

    def _check_finite(self, values: Floats, term: Term) -> None:
        overflowed = np.isinf(values)
        if overflowed.any():
            place = self._place(int(overflowed.argmax()), term[0])
            raise DataError(
                f"{place}: {quoted(term_name(term))} is too large for float64. "
                "Change the column's units."
            )

    def _place(self, at: int, factor: Factor) -> str:
        """The file, row and column of a factor's value, for a message."""
        row = at if self._rows is None else int(self._rows[at])
        return self._reader.place(self._chunk, row, factor.column)
