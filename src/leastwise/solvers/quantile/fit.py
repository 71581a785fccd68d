"""From rows to the exact optimum, in as many passes as it takes."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.coefficients import Coefficients
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.factorisation import Factorisation
from leastwise.core.rows import Rows
from leastwise.parallel.threads import blas_threads
from leastwise.solvers.quantile.coordinates import Coordinates
from leastwise.solvers.quantile.level import level_at
from leastwise.solvers.quantile.moves import likely_moves
from leastwise.solvers.quantile.optimum import is_unique, optimum_of, proof_of
from leastwise.solvers.quantile.problem import Problem
from leastwise.solvers.quantile.programme import NoOptimum, Point, Programme
from leastwise.solvers.quantile.reduction import programme_of_ties, reduced_programme
from leastwise.solvers.quantile.simplex import Outcome
from leastwise.solvers.quantile.start import at_quantile
from leastwise.solvers.solution import Iteration, Solution

# A reduced programme's rows. Each pass divides the error by about √(rows / coefficients).
LEAST_SIZE = 2_000
SIZE_PER_COEFFICIENT = 40
SIZE_PER_ROOT = 2  # times √(rows × coefficients), with which two reduced programmes often suffice
LARGEST_START = 100_000
WHOLE_BELOW = 3  # times that size, under which one solve of all the rows is quicker
EVEN_PASSES = 2  # after so many, nearness is judged by the noise around each row
USUAL_PASSES = 5  # after so many, the size doubles with each
MOST_GROWTH = 16  # which bounds the memory
MOST_PASSES = 40


class Optimum(NamedTuple):
    """Coefficients on the solver's columns, and what is known of them."""

    coefficients: Floats
    pivots: int
    is_proved: bool
    is_unique: bool

    def solution(self, coordinates: Coordinates) -> Solution:
        slopes, intercept = coordinates.outward(self.coefficients)
        return Solution(
            slopes=slopes[:, None],
            intercepts=np.array([intercept]),
            rank=int(np.count_nonzero(coordinates.kept)),
            iteration=Iteration.SIMPLEX,
            steps=np.array([self.pivots]),
            converged=np.array([self.is_proved]),
            unique=np.array([self.is_unique]),
        )


def solve_quantile(
    rows: Rows,
    moments: ColumnMoments,
    factorisation: Factorisation,
    quantile: float,
    *,
    intercept: bool,
    start: Coefficients | None = None,
) -> Solution:
    """Minimise Σ weight · r · (quantile − [r < 0]) over the residuals r.

    The moments and their factorisation are those of the same rows. A redundant feature gets a slope
    of zero. `converged` says whether the duals prove the optimum, and `unique` whether it is the
    only one. If it is not, the choice depends on neither the start nor the order of the rows.
    """
    problem = Problem.of(rows, moments, quantile, factorisation, intercept=intercept)
    coordinates = problem.coordinates
    if intercept and not coordinates.kept.any():
        found = level_at(rows, quantile, moments.total_weight)
        if found:
            level = np.array([found.value])
            optimum = Optimum(level, pivots=0, is_proved=True, is_unique=found.is_unique)
            return optimum.solution(replace(coordinates, target_origin=0.0))
    is_warm = start is not None
    if start is None:
        start = Coefficients(
            slopes=factorisation.slopes[:, 0],
            intercept=float(factorisation.intercepts[0]),
            unseen=~factorisation.kept,
        )
    with blas_threads(problem.count, coordinates.width):
        if intercept and not is_warm:
            start = at_quantile(start, rows, quantile)
        point = Point.at(coordinates.inward(start))
        return minimise(problem, point).solution(coordinates)


def minimise(
    problem: Problem,
    point: Point | None,
    completed: Callable[[Programme], Programme] = lambda programme: programme,
) -> Optimum:
    """Solve reduced programmes until one's optimum is the point that it was made at.

    `completed` adds to each programme whatever the objective has besides the rows.
    """
    width = problem.coordinates.width
    if not width:
        return Optimum(coefficients=np.zeros(0), pivots=0, is_proved=True, is_unique=True)
    search = _Search(problem, completed, point)
    for done in range(MOST_PASSES):
        try:
            if found := search.advance(done):
                return found
        except NoOptimum:
            if search.is_whole:
                break
            search.recover(done)
    coefficients = search.start.coefficients
    return Optimum(coefficients, pivots=search.pivots, is_proved=False, is_unique=True)


class _Search:
    """What one reduced programme hands on to the next."""

    def __init__(
        self, problem: Problem, completed: Callable[[Programme], Programme], point: Point | None
    ) -> None:
        self.problem = problem
        self.completed = completed
        self.point = point
        self.moves: Floats | None = None
        self.size = _first_size(problem.count, problem.coordinates.width)
        self.largest_size = MOST_GROWTH * self.size
        self.pivots = 0

    @property
    def is_whole(self) -> bool:
        return _is_few(self.problem.count, self.size)

    @property
    def start(self) -> Point:
        return self.point or Point.at(np.zeros(self.problem.coordinates.width))

    def advance(self, done: int) -> Optimum | None:
        """Solve one more programme. None if that does not settle it."""
        programme = self._programme(done)
        start = self.start
        outcome = optimum_of(programme, start)
        self.pivots += outcome.pivots
        self.point = outcome.point
        if self.is_whole or outcome.point.is_same_vertex(start):
            return self._optimum(programme, outcome)
        if programme.is_exact_between(start, outcome.point):
            of_ties = self.completed(programme_of_ties(self.problem, outcome.point, self.size))
            if proof := proof_of(of_ties, outcome.point):
                return self._optimum(of_ties, proof)
        if done + 1 >= EVEN_PASSES:
            self.moves = likely_moves(programme, outcome.point, seed=done)
        if done + 1 >= USUAL_PASSES:
            self._grow()
        return None

    def recover(self, done: int) -> None:
        """From a programme with no optimum. If it was the first, the start was worse than none."""
        if done:
            self._grow()
        else:
            self.point = None

    def _programme(self, seed: int) -> Programme:
        if self.is_whole:
            return self.completed(self.problem.whole())
        reduced = reduced_programme(self.problem, self.point, self.size, seed, self.moves)
        return self.completed(reduced)

    def _grow(self) -> None:
        self.size = min(2 * self.size, self.largest_size)

    def _optimum(self, programme: Programme, outcome: Outcome) -> Optimum:
        return Optimum(
            coefficients=outcome.point.with_exact_zeros,
            pivots=self.pivots,
            is_proved=outcome.is_optimal,
            is_unique=is_unique(programme, outcome),
        )


def fits_whole(problem: Problem) -> bool:
    """Whether the rows are so few, for their width, that they are solved all at once."""
    return _is_few(problem.count, _first_size(problem.count, problem.coordinates.width))


def _is_few(count: int, size: int) -> bool:
    """Whether one solve of so many rows is quicker than reduced programmes of this size."""
    return count <= WHOLE_BELOW * size


def _first_size(count: int, width: int) -> int:
    by_rows = min(SIZE_PER_ROOT * math.isqrt(count * width), LARGEST_START)
    return max(LEAST_SIZE, SIZE_PER_COEFFICIENT * width, by_rows)
