"""A penalised problem's correlations, whether they are stored or computed from wide rows.

Coordinate descent is imported on first use, because it loads numba, which ridge does without.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.penalty import Normalised
from leastwise.core.wide import WideMoments
from leastwise.solvers.solution import Solution
from leastwise.solvers.spectral import Spectrum


class Correlations(Protocol):
    """What can be computed from them. Every coefficient is in normalised coordinates."""

    def with_residuals(self, columns: Integers, coefficients: Floats) -> Floats:
        """Every feature's product with the residuals of some fits: fits × features.

        Each row of `coefficients` is a fit on these columns.
        """

    def spectrum(self) -> Spectrum:
        """The decomposition that solves ridge at every strength."""

    def descend(self, strengths: Floats, most_sweeps: int, start: Floats | None = None) -> Solution:
        """A fit at each strength, from strongest to weakest, by descent from `start` or zero."""


def correlations_of(problem: Normalised) -> Correlations:
    if isinstance(problem.moments, WideMoments):
        return _FromRows(problem, problem.moments)
    return _Stored(problem, problem.correlations())


@dataclass(slots=True)
class _Stored:
    problem: Normalised
    matrix: Floats  # of every column with every other, the target last

    def with_residuals(self, columns: Integers, coefficients: Floats) -> Floats:
        involved = np.append(columns, len(self.problem.l1))
        return _residual_combinations(coefficients).T @ self.matrix[involved, :-1]

    def spectrum(self) -> Spectrum:
        return Spectrum.of_matrix(self.problem, self.matrix)

    def descend(self, strengths: Floats, most_sweeps: int, start: Floats | None = None) -> Solution:
        from leastwise.solvers.coordinate import descend_on_all

        return descend_on_all(self.problem, self.matrix, strengths, most_sweeps, start)


@dataclass(slots=True)
class _FromRows:
    problem: Normalised
    moments: WideMoments

    def with_residuals(self, columns: Integers, coefficients: Floats) -> Floats:
        involved = np.append(columns, len(self.problem.l1))
        scales = self.problem.inverse_lengths
        combinations = _residual_combinations(coefficients) * scales[involved, None]
        residuals = self.moments.combine(involved, combinations)
        return self.moments.correlate(residuals)[:-1].T * scales[:-1]

    def spectrum(self) -> Spectrum:
        return Spectrum.of_rows(self.problem, self.moments)

    def descend(self, strengths: Floats, most_sweeps: int, start: Floats | None = None) -> Solution:
        from leastwise.solvers.screening import Screening

        screening = Screening(self.problem, self.moments, self.with_residuals, most_sweeps, start)
        return screening.descend(strengths)


def _residual_combinations(coefficients: Floats) -> Floats:
    """For each fit, a column of the multiples of its features and target that make its residual."""
    return np.vstack([-coefficients.T, np.ones(len(coefficients))])
