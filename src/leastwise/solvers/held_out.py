"""A path's errors on held-out rows, and the strength that they favour."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.column_moments import ColumnMoments
from leastwise.solvers.solution import Solution


def held_out_errors(path: Solution, held: ColumnMoments) -> Floats:
    """The mean squared error of each fit."""
    return held.squared_errors(path.slopes.T, path.intercepts) / held.total_weight


class Curve(NamedTuple):
    """Held-out mean squared error against strength, from strongest to weakest."""

    errors: Floats
    standard_errors: Floats

    @classmethod
    def over(cls, folds: Sequence[tuple[Floats, float]]) -> "Curve":
        """From each fold's errors and weight, as glmnet pools them."""
        errors = np.array([fold_errors for fold_errors, _ in folds])
        weights = np.array([weight for _, weight in folds])
        mean = np.average(errors, axis=0, weights=weights)
        variance = np.average((errors - mean) ** 2, axis=0, weights=weights)
        return cls(errors=mean, standard_errors=np.sqrt(variance / max(1, len(folds) - 1)))

    def choice(self, within_one_error: bool) -> int:
        """The place of the least error, or of the strongest penalty within its standard error."""
        best = int(self.errors.argmin())
        limit = self.errors[best]
        if within_one_error:
            limit = limit + self.standard_errors[best]
        return int((self.errors <= limit).argmax())
