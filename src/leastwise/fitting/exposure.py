"""Which rows does a fit single out, so that its covariance would give them away?

A row has a leverage of 1 if some combination c of the columns is nonzero in that row alone. Then
XᵀX c is the row itself. A few rows that share such a combination give away their mean likewise.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.double_double import rounded
from leastwise.design.bases.columns import as_columns
from leastwise.design.dataset import Dataset
from leastwise.design.derivatives import PointValues
from leastwise.design.points import Points
from leastwise.design.terms import Factor
from leastwise.design.training_summary import ColumnRange
from leastwise.diagnostics.residuals import Residuals
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.telling_rows import (
    LARGEST_GROUP,
    LEAST_FREEDOM_FOR_GROUPS,
    LEAST_IN_GROUP,
    ROUNDING,
    TELLING_LEVERAGE,
)
from leastwise.inference.covariance import Covariance
from leastwise.results import Result


class Hidden(NamedTuple):
    """The columns of the model matrix whose covariance a saved model must leave out."""

    columns: frozenset[int] = frozenset()
    every_column: bool = False


@dataclass(frozen=True, slots=True)
class Exposure:
    """What it takes to find those rows. The search waits until the model is saved."""

    estimate: Estimate
    ranges: dict[str, ColumnRange]
    rare: frozenset[int]  # columns of the model matrix that few rows fill
    residuals: Residuals | None  # of a sample, unless the fit was made from moments

    def hidden(self, result: Result, dataset: Dataset | None) -> Hidden:
        """The rare columns, and whatever else it takes to hide the rows that are singled out."""
        if result.design.absorbed:
            from leastwise.fitting.within.exposure import may_single_out_rows

            is_telling = may_single_out_rows(self.estimate, result, dataset, self.rare)
            return Hidden(self.rare, every_column=is_telling)
        residuals = self.residuals
        has_every_row = residuals is not None and len(residuals) == self.estimate.moments.rows
        # Leverages among a first stage's fitted values do not show an extreme endogenous value.
        shows_extremes = has_every_row and not self.estimate.instrumented
        if not shows_extremes and (self._has_telling_extreme() or self._has_rare_exception()):
            return Hidden(self.rare, every_column=True)
        if residuals is None or residuals.bread is None:
            return Hidden(self.rare)
        columns = set(self.rare)
        levers = self._levers(residuals)
        for direction in _telling_directions(levers, residuals.bread.degrees_of_freedom):
            levels = self._levels_behind(direction, residuals, residuals.bread)
            if levels is None:
                return Hidden(self.rare, every_column=True)
            columns.update(levels.tolist())
        return Hidden(frozenset(columns))

    def _levers(self, residuals: Residuals) -> Floats:
        """The whitened rows whose leverage is high enough to be in a telling group.

        Those that fill a rare column are hidden along with it.
        """
        block = residuals.sample.block
        rows = np.flatnonzero(residuals.leverages > LEAST_IN_GROUP)
        rows = rows[~block.take(rows).features()[:, sorted(self.rare)].any(axis=1)]
        return residuals.whitened[rows] * np.sqrt(residuals.precisions[rows, None])

    def _levels_behind(
        self, direction: Floats, residuals: Residuals, bread: Covariance
    ) -> Integers | None:
        """The columns of a telling combination, if it takes neither a number nor the intercept."""
        multiples = bread.root[1:] @ direction
        constant = bread.root[0] @ direction - bread.centre @ multiples
        moments = self.estimate.moments
        lengths = np.sqrt(moments.sums_of_squares[:-1])
        columns = np.array(residuals.matrix_columns)[np.abs(multiples) * lengths > ROUNDING]
        has_constant = abs(constant) * moments.total_weight**0.5 > ROUNDING
        has_number = (columns >= residuals.sample.block.sparse_width).any()
        return None if has_constant or has_number else columns

    def _has_telling_extreme(self) -> bool:
        """Whether the range of some number shows such a row, wherever in the table it is."""
        moments = self.estimate.all_moments
        means = rounded(moments.mean)
        deviations = moments.deviations
        encoding = self.estimate.design.encoding
        for term, columns in zip(encoding.terms, encoding.term_columns, strict=True):
            if len(term) > 1 or not encoding.is_numeric(term):
                continue
            for column, ends in zip(columns, as_columns(self._ends(term[0])).T, strict=False):
                if len(ends) and column not in self.rare and deviations[column]:
                    scores = np.abs(ends - means[column]) / deviations[column]
                    if _is_telling_range(scores, moments.rows):
                        return True
        return False

    def _ends(self, factor: Factor) -> Floats:
        """Two values that a factor takes, at its extremes if it is monotone. Empty if unknown."""
        if factor.is_condition:
            return np.array([0.0, 1.0])
        if len(factor.columns) > 1 or factor.column not in self.ranges:
            return np.empty(0)
        values = self.ranges[factor.column]
        ends = Points({factor.column: np.array([values.low, values.high])}, np.ones(2))
        return PointValues(self.estimate.design.encoding, ends).factor(factor)

    def _has_rare_exception(self) -> bool:
        """Whether the sample's numbers obey a relation that a few other rows must break."""
        if self.residuals is None:
            return False
        estimate = self.estimate
        block = self.residuals.sample.block
        kept = np.array(estimate.matrix_columns, np.intp)[estimate.kept]
        numbers = block.dense[:, kept[kept >= block.sparse_width] - block.sparse_width]
        numbers = numbers[:, np.ptp(numbers, axis=0) > 0]
        if not 1 < numbers.shape[1] < len(numbers):
            return False
        scores = (numbers - numbers.mean(axis=0)) / numbers.std(axis=0)
        return bool(np.linalg.matrix_rank(scores) < scores.shape[1])


def _is_telling_range(scores: Floats, rows: int) -> bool:
    """From how many deviations a column's two ends are from its mean."""
    leverage = (1 + scores.max() ** 2) / rows  # in a fit on that column alone, so a lower bound
    # The product is 1 only if every value is at one end or the other (Bhatia and Davis, 2000).
    has_two_values = abs(scores.prod() - 1) < ROUNDING
    is_shared_by_few = has_two_values and leverage > LEAST_IN_GROUP
    return bool(leverage >= TELLING_LEVERAGE or (is_shared_by_few and rows > 2 * LARGEST_GROUP))


def _telling_directions(levers: Floats, degrees_of_freedom: float) -> Iterator[Floats]:
    """Combinations of the whitened columns that one row, or a few, have to themselves."""
    has_room = degrees_of_freedom >= LEAST_FREEDOM_FOR_GROUPS
    hat = levers @ levers.T
    for row, lever in enumerate(levers):
        if hat[row, row] >= TELLING_LEVERAGE:
            yield lever
        elif has_room:
            group = np.argsort(-np.abs(hat[row]))[:LARGEST_GROUP]
            eigenvalues, eigenvectors = np.linalg.eigh(hat[np.ix_(group, group)])
            if eigenvalues[-1] > 1 - ROUNDING:
                yield eigenvectors[:, -1] @ levers[group]
