"""What every solver returns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats, Integers


@dataclass(frozen=True, slots=True)
class Solution:
    """Coefficients in the data's own units."""

    slopes: Floats  # features × targets
    intercepts: Floats
    rank: int | None = None  # where the solver finds it out
    steps: Integers | None = None  # of an iterative solver, for each target

    @classmethod
    def join(cls, solutions: Sequence["Solution"]) -> "Solution":
        """One solution for several targets that were solved apart."""
        slopes = np.hstack([solution.slopes for solution in solutions])
        return cls(
            slopes, np.hstack([solution.intercepts for solution in solutions]), solutions[0].rank
        )
