"""The values of a formula's factors in one chunk: read, imputed, transformed and checked."""

from collections.abc import Callable, Sequence

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers, Mask
from leastwise.design.bases.columns import row_product
from leastwise.design.evaluation import Evaluator
from leastwise.design.row_filter import take_rows
from leastwise.design.terms import Factor, Term, columns_of, term_name
from leastwise.errors import DataError
from leastwise.support.wording import quoted
from leastwise.tables.cells.values import Levels
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk


class ChunkValues(Evaluator):
    """Expressions in some rows of a chunk, unchecked: all that a choice of rows needs."""

    def __init__(
        self,
        chunk: Chunk,
        reader: Reader,
        rows: Integers | None = None,
        fills: dict[str, float] | None = None,
        case_sensitive: bool = False,
    ) -> None:
        super().__init__(case_sensitive)
        self.count = chunk.count if rows is None else len(rows)
        self._chunk = chunk
        self._reader = reader
        self._rows = rows  # None for all of them
        self._fills = fills or {}

    def numbers(self, column: str) -> Floats:
        numbers = self._reader.numbers(self._chunk, column)
        values = self._in_rows(numbers.values).astype(np.float64, copy=False)
        if numbers.missing and column in self._fills:
            return np.where(np.isnan(values), self._fills[column], values)
        return values

    def levels(self, column: str) -> Levels | None:
        if not self._reader.is_category(column):
            return None
        levels = self._reader.levels(self._chunk, column)
        return levels._replace(codes=self._in_rows(levels.codes))

    def _in_rows(self, values: Floats) -> Floats:
        return take_rows(values, self._rows)


class FactorValues(ChunkValues):
    """The factors of a model, where a value that has no place in its matrix is an error."""

    def product(self, factors: Sequence[Factor], term: Term) -> Floats:
        """The product of one or more numeric factors. An error names the term that they are of."""
        product, *others = [self.factor(factor) for factor in factors]
        if not others:
            return product
        with np.errstate(over="ignore"):
            for values in others:
                product = row_product(product, values)
        self._check_finite(product, term)
        return product

    def as_stored(self, column: str) -> Floats | None:
        """A column in all the chunk's rows and in its own dtype, unless gaps must be filled."""
        numbers = self._reader.numbers(self._chunk, column)
        return None if numbers.missing and column in self._fills else numbers.values

    def level_codes(self, column: str, code: Callable[[str, str], int]) -> Integers:
        """`code(column, level)` for each row's level of a category."""
        levels = self._reader.levels(self._chunk, column)
        codes = np.array([code(column, name) for name in levels.names], np.int32)
        return codes[self._in_rows(levels.codes)]

    def precision(self, factors: Sequence[Factor]) -> float:
        """The coarsest relative rounding among the columns of these numeric factors."""
        return max(map(self.column_precision, columns_of(factors)), default=EPSILON)

    def column_precision(self, column: str) -> float:
        """The relative rounding that a column was stored with."""
        if self._reader.is_category(column):
            return EPSILON
        return self._reader.numbers(self._chunk, column).precision

    def last_step(self, factor: Factor, inner: Floats) -> Floats:
        step = factor.steps[-1]
        left, right = step.sides(inner, self.other_side(step))
        self._check_domain(factor, left, right)
        values = super().last_step(factor, inner)
        if step.function == "raise":
            self._check_power(factor, values, *np.broadcast_arrays(left, right))
        self._check_finite(values, (factor,))
        return values

    def _check_domain(self, factor: Factor, left: Floats, right: Floats) -> None:
        """Refuse a value that the factor's last step cannot take."""
        step = factor.steps[-1]
        domain = step.domain()
        if domain and (is_outside := domain.is_outside(left)).any():
            raise DataError(
                f"{self._place(is_outside, factor)}: {factor.name()} needs values "
                f"{domain.description}, but gets {left[is_outside][0]:g}.\n"
                "Correct or remove such rows, or shift the column, as in log(x + 1)."
            )
        domain = step.transform.right_domain
        if domain and np.any(is_outside := domain.is_outside(right)):
            divisor = step.operand if isinstance(step.operand, Factor) else factor
            raise DataError(
                f"{self._place(is_outside, divisor)}: {factor.name()} divides by zero.\n"
                "Correct or remove such rows."
            )

    def _check_power(self, factor: Factor, values: Floats, base: Floats, exponent: Floats) -> None:
        """Refuse a root of a negative number, and a negative power of zero."""
        is_undefined = (base <= 0) & ~np.isnan(exponent) & ~np.isfinite(values)
        if is_undefined.any():
            raise DataError(
                f"{self._place(is_undefined, factor)}: {factor.name()} has no value for "
                f"{base[is_undefined][0]:g} to the power {exponent[is_undefined][0]:g}.\n"
                "Correct or remove such rows."
            )

    def _check_finite(self, values: Floats, term: Term) -> None:
        overflowed = np.isinf(values)
        if overflowed.any():
            raise DataError(
                f"{self._place(overflowed, term[0])}: {quoted(term_name(term))} is too large for "
                "float64. Change the column's units."
            )

    def _place(self, is_wrong: Mask, factor: Factor) -> str:
        """The file, row and column of the first such value of a factor, for a message."""
        at = int(np.argwhere(np.atleast_1d(is_wrong))[0, 0])
        row = at if self._rows is None else int(self._rows[at])
        return self._reader.place(self._chunk, row, factor.column)
