"""From rows to the exact optimum, in as many passes as it takes."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.coefficients import Coefficients
from leastwise.core.factorisation import Factorisation
from leastwise.core.moments import ColumnMoments
from leastwise.core.rows import CACHE_CELLS, Rows
from leastwise.parallel.threads import single_threaded_blas
from leastwise.solvers.quantile.coordinates import Coordinates
from leastwise.solvers.quantile.level import level_at
from leastwise.solvers.quantile.optimum import is_unique, optimum_of, proof_of
from leastwise.solvers.quantile.programme import NoOptimum, Point, Programme
from leastwise.solvers.quantile.reduction import Problem
from leastwise.solvers.quantile.start import at_quantile
from leastwise.solvers.solution import Iteration, Solution

# A reduced programme's rows. Each pass divides the error by about √(rows / coefficients).
LEAST_SIZE = 2_000
SIZE_PER_COEFFICIENT = 40
SIZE_PER_ROOT = 2  # times √(rows × coefficients), with which two reduced programmes often suffice
LARGEST_START = 100_000
WHOLE_BELOW = 3  # times that size, under which one solve of all the rows is quicker
USUAL_PASSES = 4  # after so many, the size doubles with each
MOST_GROWTH = 16  # which bounds the memory
MOST_PASSES = 40

THREADED_FROM_WIDTH = 200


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
    problem = problem_of(rows, moments, quantile, factorisation, intercept=intercept)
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
    with blas_threads_for(problem):
        if intercept and not is_warm:
            start = at_quantile(start, rows, quantile)
        return minimise(problem, Point.at(coordinates.inward(start))).solution(coordinates)


def blas_threads_for(problem: Problem) -> AbstractContextManager[None]:
    """BLAS's threads help only with many columns. With few they spin, and hinder our own."""
    width = problem.coordinates.width
    is_hindered = width < THREADED_FROM_WIDTH and problem.count * width > CACHE_CELLS
    return single_threaded_blas() if is_hindered else nullcontext()


def problem_of(
    rows: Rows,
    moments: ColumnMoments,
    quantile: float,
    factorisation: Factorisation | None,
    *,
    intercept: bool,
) -> Problem:
    coordinates = Coordinates.of(moments, factorisation, intercept=intercept)
    if coordinates.origin.any() or len(coordinates.nearly_redundant):
        coordinates = coordinates.beside_sparse(rows.reduce(lambda block: block.sparse_width, max))
    return Problem(
        rows=rows,
        quantile=quantile,
        coordinates=coordinates,
        count=moments.rows,
        total_weight=moments.total_weight,
    )


def minimise(
    problem: Problem,
    point: Point | None,
    completed: Callable[[Programme], Programme] = replace,
) -> Optimum:
    """Solve reduced programmes until one's optimum is the point that it was made at.

    `completed` adds to each programme whatever the objective has besides the rows.
    """
    width = problem.coordinates.width
    if not width:
        return Optimum(coefficients=np.zeros(0), pivots=0, is_proved=True, is_unique=True)
    origin = Point.at(np.zeros(width))
    first_size = _first_size(problem.count, width)
    size = first_size
    pivots = 0
    for done in range(MOST_PASSES):
        is_whole = problem.count <= WHOLE_BELOW * size
        programme = completed(problem.whole() if is_whole else problem.reduced(point, size, done))
        try:
            outcome = optimum_of(programme, point or origin)
        except NoOptimum:
            if is_whole:
                break
            if done:
                size = min(2 * size, MOST_GROWTH * first_size)
            else:
                point = None  # the start was worse than none
            continue
        pivots += outcome.pivots
        is_final = is_whole or (point is not None and outcome.point.is_same_vertex(point))
        if not is_final and point and programme.is_exact_between(point, outcome.point):
            programme = completed(problem.at(outcome.point, size))
            proof = proof_of(programme, outcome.point)
            is_final = proof is not None
            outcome = proof or outcome
        point = outcome.point
        if is_final:
            return Optimum(
                coefficients=point.with_exact_zeros,
                pivots=pivots,
                is_proved=outcome.is_optimal,
                is_unique=is_unique(programme, outcome),
            )
        if done + 1 >= USUAL_PASSES:
            size = min(2 * size, MOST_GROWTH * first_size)
    coefficients = (point or origin).coefficients
    return Optimum(coefficients=coefficients, pivots=pivots, is_proved=False, is_unique=True)


def fits_whole(problem: Problem) -> bool:
    """Whether the rows are so few, for their width, that they are solved all at once."""
    return problem.count <= WHOLE_BELOW * _first_size(problem.count, problem.coordinates.width)


def _first_size(count: int, width: int) -> int:
    by_rows = min(SIZE_PER_ROOT * math.isqrt(count * width), LARGEST_START)
    return max(LEAST_SIZE, SIZE_PER_COEFFICIENT * width, by_rows)
