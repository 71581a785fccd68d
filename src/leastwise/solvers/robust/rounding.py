"""How small a residual can be and still be more than rounding."""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import EPSILON, Floats
from leastwise.solvers.robust.basis import Basis
from leastwise.solvers.robust.scales import median_of
from leastwise.solvers.robust.stretches import Stretch
from leastwise.solvers.solution import Solution

GLANCE_ROWS = 256  # enough to tell the size of a usual row
ARITHMETIC_MARGIN = 16  # a residual is a sum, whose terms each round
ZERO_MARGIN = 32  # below so many roundings, a scale cannot be told from zero


@dataclass(frozen=True, slots=True)
class Rounding:
    basis: Basis
    magnitudes: Stretch  # of a few rows' cells
    usual_target: float  # the median size of those that are not zero

    @classmethod
    def of(cls, sample: Stretch, basis: Basis) -> "Rounding":
        few = sample.thinned(GLANCE_ROWS)
        targets = np.abs(few.targets if few.targets.any() else sample.targets)
        targets = targets[targets > 0]
        return cls(
            basis=basis,
            magnitudes=Stretch(design=abs(few.design), targets=np.abs(few.targets), counts=None),
            usual_target=median_of(targets, None) if len(targets) else 0.0,
        )

    def of_residual(self, point: Floats) -> float:
        """The error that arithmetic leaves in a usual residual."""
        terms = self.magnitudes.design @ np.abs(point)
        return ARITHMETIC_MARGIN * EPSILON * (self.usual_target + median_of(terms, None))

    def without_dust(self, solution: Solution) -> Solution:
        """With zero for each coefficient that is only rounding, so that zeros fit exactly."""
        basis = self.basis
        least = ZERO_MARGIN * ARITHMETIC_MARGIN * EPSILON * self.usual_target
        slopes = solution.slopes.copy()
        effects = np.abs(slopes[basis.columns, 0]) * basis.lengths / np.sqrt(basis.total_weight)
        slopes[basis.columns[effects <= least]] = 0.0
        intercepts = np.where(np.abs(solution.intercepts) <= least, 0.0, solution.intercepts)
        return solution._replace(slopes=slopes, intercepts=intercepts)

    def least_scale(self, point: Floats) -> float:
        """Up to this, a scale may be nothing but rounding: by arithmetic, or in the data itself."""
        basis = self.basis
        of_data = 0.0
        if basis.intercept:
            ones = np.zeros(basis.size)
            ones[-1] = 1.0
            root_precision = median_of(self.magnitudes.design @ ones, None)
            slopes = np.abs(basis.kept_slopes(point))
            origins = abs(basis.target_origin) + np.abs(basis.origin) @ slopes
            of_data = EPSILON * root_precision * float(origins)
        return ZERO_MARGIN * self.of_residual(point) + of_data
