"""What the data can tell: a combination of coefficients is estimable if no relation changes it.

Where columns obey a relation, such as total = u + v, many sets of coefficients fit equally well.
They agree on c·β only if c obeys the relation too (Searle, 1971, chapter 5). Tests, sentences and
predictions all ask here.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.blocks import Block
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import Factorisation
from leastwise.core.moments import ColumnMoments
from leastwise.core.rows import stretches

LEAST_TOLERANCE = 1e-10  # well above float64's rounding, summed over any number of rows
ROUNDING_MARGIN = 256  # times the input's own rounding, which matters for float32


@dataclass(frozen=True, slots=True)
class Estimability:
    """In every training row, relations @ x = constants, where x has a column for each slope."""

    relations: Floats
    constants: Floats
    slacks: Floats  # what rounding may leave of each relation in a typical row
    tolerance: float  # and in any row, as a share of the sizes that cancel

    @classmethod
    def of(cls, moments: ColumnMoments, fit: Factorisation, intercept: bool) -> "Estimability":
        means = rounded(moments.mean)[:-1]
        typical_sizes = np.abs(means) + moments.deviations[:-1]
        tolerance = max(LEAST_TOLERANCE, ROUNDING_MARGIN * float(moments.precision[:-1].max()))
        return cls(
            relations=fit.relations,
            constants=fit.relations @ means if intercept else np.zeros(len(fit.relations)),
            slacks=tolerance * (np.abs(fit.relations) @ typical_sizes),
            tolerance=tolerance,
        )

    def holds_for(self, combinations: Floats, *, with_intercept: bool) -> Mask:
        """For each row of multiples of the slopes, perhaps plus the intercept: is it estimable?"""
        gaps = combinations @ self.relations.T
        allowed = self.tolerance * (np.abs(combinations) @ np.abs(self.relations).T)
        if with_intercept:
            gaps -= self.constants
            allowed += self.slacks
        return ~(np.abs(gaps) > allowed).any(axis=1)  # a missing number breaks nothing

    def holds_in_rows(self, block: Block, matrix_columns: Sequence[int]) -> Mask:
        """Which rows have a prediction that does not depend on an arbitrary choice."""
        pieces = (block[rows].features() for rows in stretches(len(block), block.width))
        columns = list(matrix_columns)
        return np.concatenate(
            [self.holds_for(piece[:, columns], with_intercept=True) for piece in pieces]
        )
