"""What the data can tell: a combination of coefficients is estimable if no relation changes it.

Where columns obey a relation, such as total = u + v, many sets of coefficients fit equally well.
They agree on c·β only if c obeys the relation too (Searle, 1971, chapter 5). Tests, sentences and
predictions all ask here.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.blocks import Block
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import NOISE_MARGIN, Factorisation
from leastwise.core.relations import relation_tolerances


@dataclass(frozen=True, slots=True)
class Estimability:
    """In every training row, relations @ x = constants, where x has a column for each slope.

    In a saved model, a multiple that would give away a row is NaN. Its relation then says nothing
    about any x that is not zero there.
    """

    relations: Floats
    constants: Floats
    slacks: Floats  # what rounding may leave of each relation, in a row of any size
    tolerance: float  # and besides that, as a share of the sizes that cancel in the row

    @classmethod
    def of(cls, moments: ColumnMoments, fit: Factorisation, intercept: bool) -> "Estimability":
        means = rounded(moments.mean)[:-1]
        typical_sizes = np.abs(means) + moments.deviations[:-1]
        tolerance = float(relation_tolerances(moments.precision[:-1]).max())
        # Rank is decided by sums of squares, so one row may hold what all the rows were allowed.
        in_one_row = math.sqrt(NOISE_MARGIN * moments.rows) * moments.precision[:-1]
        allowances = np.maximum(tolerance, in_one_row) * typical_sizes
        return cls(
            relations=fit.relations,
            constants=fit.relations @ means if intercept else np.zeros(len(fit.relations)),
            slacks=np.abs(fit.relations) @ allowances,
            tolerance=tolerance,
        )

    def holds_for(self, combinations: Floats, *, with_intercept: bool) -> Mask:
        """For each row of multiples of the slopes, perhaps plus the intercept: is it estimable?"""
        intercepts = np.full(len(combinations), float(with_intercept))
        return np.count_nonzero(self.broken_by(combinations, intercepts), axis=1) == 0

    def broken_by(self, combinations: Floats, intercepts: Floats) -> Mask:
        """For each row of multiples of the slopes, plus so many intercepts: the relations broken.

        A missing number breaks nothing, and nor does a row that meets a withheld multiple.
        """
        relations = np.nan_to_num(self.relations)
        gaps = combinations @ relations.T - np.outer(intercepts, self.constants)
        allowed = self.tolerance * (np.abs(combinations) @ np.abs(relations).T)
        allowed += np.outer(np.abs(intercepts), self.slacks)
        return (np.abs(gaps) > allowed) & ~self.unchecked_by(combinations)

    def unchecked_by(self, combinations: Floats) -> Mask:
        """For each row of multiples of the slopes: the relations that say nothing about it."""
        is_withheld = np.isnan(self.relations)
        slopes = is_withheld.any(axis=0)
        return (combinations[:, slopes] != 0) @ is_withheld[:, slopes].T

    def holds_in_rows(
        self, block: Block, matrix_columns: Sequence[int], constants: Floats | None = None
    ) -> Mask:
        """Which rows have a prediction that does not depend on an arbitrary choice."""
        return ~reduce(np.logical_or, self.breaking_rows(block, matrix_columns, constants))

    def breaking_rows(
        self, block: Block, matrix_columns: Sequence[int], constants: Floats | None = None
    ) -> Iterator[Mask]:
        """For each relation, the rows that break it. They may be coarser than the training rows.

        With absorbed effects, each row has `constants` of its own.
        """
        sizes = block.absolute()
        width = block.width - block.target_count
        precision = block.column_precision()[:width]
        tolerances = np.maximum(self.tolerance, relation_tolerances(precision))
        by_relation = self.constants if constants is None else constants.T
        for relation, constant, slack in zip(self.relations, by_relation, self.slacks, strict=True):
            multiples = np.zeros(width)
            multiples[list(matrix_columns)] = np.nan_to_num(relation)
            gaps = block.times(multiples) - constant
            breaks = np.abs(gaps) > slack + sizes.times(tolerances * np.abs(multiples))
            yield breaks & ~_uses_any(block, matrix_columns, np.isnan(relation))

    def unchecked_rows(self, block: Block, matrix_columns: Sequence[int]) -> Mask:
        """The rows that some relation says nothing about, since a multiple is withheld."""
        is_withheld = np.isnan(self.relations).sum(axis=0) > 0
        return _uses_any(block, matrix_columns, is_withheld)


def _uses_any(block: Block, matrix_columns: Sequence[int], slopes: Mask) -> Mask:
    """The rows that are not zero in one of these slopes' columns."""
    if not slopes.any():
        return np.zeros(len(block), bool)
    marks = np.zeros(block.width - block.target_count)
    marks[list(matrix_columns)] = slopes
    return block.absolute().times(marks) > 0
