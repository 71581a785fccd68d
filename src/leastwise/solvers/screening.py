"""Coordinate descent on wide rows, a few likely columns at a time.

Most of a wide lasso's slopes are zero. So solve on the columns most likely to matter, and keep each
solution that no other column would improve, as the optimality conditions show.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.penalty import Normalised
from leastwise.core.wide import MAX_MOMENT_COLUMNS, WideMoments
from leastwise.errors import DataError
from leastwise.solvers.coordinate import Subproblem, descend, descended
from leastwise.solvers.kernels.coordinate import descend_sparse
from leastwise.solvers.kernels.workspace import COEFFICIENT, L1, L2, SPARSE_WORK_ROWS
from leastwise.solvers.solution import Solution

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# One reading of wide data checks this many solutions for about the price of one.
STRENGTHS_PER_CHECK = 16
# New columns to try beside those in use. The number doubles for as long as it proves too few.
FIRST_CANDIDATES = 150
# Past this, sparse rows are cheaper to reread than their cross-products are to keep.
SPARSE_MATRIX_COLUMNS = 1_500
# A column whose pull passes its lasso penalty by no more than this is left at zero.
ROUNDING_EXCESS = 1e-13
# Stands in for a lasso penalty of zero, so that such columns rank first.
VANISHING_PENALTY = 1e-200


class Screening:
    """One descent along a path, and the point that it has reached, in normalised coordinates."""

    def __init__(
        self,
        problem: Normalised,
        moments: WideMoments,
        gradients_at: Callable[[Integers, Floats], Floats],
        most_sweeps: int,
        start: Floats | None,
    ) -> None:
        """`gradients_at` is `Correlations.with_residuals`. With no `start`, begin at zero."""
        self._problem = problem
        self._moments = moments
        self._gradients_at = gradients_at
        self._most_sweeps = most_sweeps
        self._is_sparse = moments.table.is_sparse

        self._coefficients = np.zeros(len(problem.l1)) if start is None else start
        self._retained: Integers = np.zeros(0, np.intp)  # columns that the next try must include
        used = np.flatnonzero(self._coefficients)
        self._gradient = gradients_at(used, self._coefficients[None, used])[0]
        self._extra_candidates = FIRST_CANDIDATES

    def descend(self, strengths: Floats) -> Solution:
        """A fit at each strength, from strongest to weakest."""
        coefficients = np.zeros((len(strengths), len(self._coefficients)))
        gaps = np.empty(len(strengths))
        sweeps = np.zeros(len(strengths), np.int64)

        done = 0
        while done < len(strengths):
            columns = self._likeliest_columns()
            if columns is None:
                break
            batch = strengths[done : done + STRENGTHS_PER_CHECK]
            tried = descend(self._problem, self._subproblem(columns), batch, self._most_sweeps)
            fits = tried.slopes.T
            optimal = self._check_and_advance(columns, fits, batch)
            accepted = slice(done, done + optimal)
            coefficients[accepted, columns] = fits[:optimal]
            gaps[accepted] = tried.gaps[:optimal]
            sweeps[accepted] = tried.steps[:optimal]
            done += optimal

        for at in range(done, len(strengths)):
            gaps[at], sweeps[at] = self._descend_on_sparse_rows(strengths[at])
            coefficients[at] = self._coefficients
        return descended(coefficients, gaps=gaps, sweeps=sweeps)

    def _likeliest_columns(self) -> Integers | None:
        """The columns to try next, or None if so many are better read from the sparse rows."""
        penalties = np.maximum(self._problem.l1, VANISHING_PENALTY)
        priority = self._problem.penalty.pull(self._gradient) / penalties
        priority[self._retained] = np.inf
        priority[self._coefficients != 0] = np.inf

        required = int(np.count_nonzero(np.isinf(priority)))
        room_to_grow = self._extra_candidates + int(np.count_nonzero(self._coefficients)) // 2
        wanted = min(len(priority), required + room_to_grow)
        if wanted > SPARSE_MATRIX_COLUMNS and self._is_sparse:
            return None
        if wanted > MAX_MOMENT_COLUMNS:
            raise DataError(
                f"Over {MAX_MOMENT_COLUMNS:,} slopes are in play, which is the limit. "
                "Use a stronger lasso, or ridge."
            )
        return np.sort(np.argpartition(-priority, wanted - 1)[:wanted])

    def _subproblem(self, columns: Integers) -> Subproblem:
        scales = self._problem.inverse_lengths[columns]
        return Subproblem(
            columns=columns,
            gram=self._moments.cross_block(columns) * scales * scales[:, None],
            start=self._coefficients[columns],
            gradient=self._gradient[columns],
        )

    def _check_and_advance(self, columns: Integers, fits: Floats, strengths: Floats) -> int:
        """Count the fits, from the first, that no other column would improve, and move on."""
        gradients = self._gradients_at(columns, fits)
        with np.errstate(over="ignore"):  # nothing pulls harder than an infinite penalty
            excess = self._problem.penalty.pull(gradients) - np.outer(strengths, self._problem.l1)
        excess[:, columns] = 0.0
        is_optimal = excess.max(axis=1) <= ROUNDING_EXCESS
        optimal = len(fits) if is_optimal.all() else int(is_optimal.argmin())

        # The first fit that failed is the best start for the next try, and shows which columns it
        # lacked.
        latest = min(optimal, len(fits) - 1)
        self._coefficients = np.zeros(len(self._coefficients))
        self._coefficients[columns] = fits[latest]
        self._gradient = gradients[latest]
        if optimal:
            self._retained = columns[fits[latest:].any(axis=0)]
            self._extra_candidates = FIRST_CANDIDATES
        else:
            self._retained = columns
            self._extra_candidates *= 2
        return optimal

    def _descend_on_sparse_rows(self, strength: float) -> tuple[float, int]:
        """Move to the optimum over every column. Returns the duality gap, and the sweeps made."""
        problem = self._problem
        moments = self._moments
        scales = problem.inverse_lengths
        features: csr_array = moments.table.values[moments.columns[:-1]]
        residuals = moments.combine(slice(None), np.append(-self._coefficients, 1.0) * scales)

        work = np.zeros((SPARSE_WORK_ROWS, len(self._coefficients)))
        work[COEFFICIENT] = self._coefficients
        with np.errstate(over="ignore"):  # an infinite penalty keeps its slope at zero
            work[L1] = strength * problem.l1
            work[L2] = strength * problem.l2
        gap, sweeps = descend_sparse(
            (features.indptr, features.indices, features.data),
            scales[:-1],
            moments.offset[:-1],
            np.array(moments.weights),
            residuals,
            work,
            bool(problem.penalty.positive),
            self._most_sweeps,
        )
        self._coefficients = work[COEFFICIENT]
        return gap, sweeps
