"""Quantile regression with an L1 penalty, which is one more row of the programme for each slope."""

from dataclasses import replace
from functools import partial

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.rows import Rows
from leastwise.core.sampling import scrambled
from leastwise.parallel.threads import blas_threads, single_threaded_blas
from leastwise.solvers.quantile.fit import Optimum, fits_whole, minimise
from leastwise.solvers.quantile.optimum import is_unique, optimum_of
from leastwise.solvers.quantile.problem import Problem
from leastwise.solvers.quantile.programme import NoOptimum, Point, Programme
from leastwise.solvers.solution import Solution

ALL_AT_ONCE = 100  # slopes; with more, those that stay at zero are worth leaving out
LEAST_INTAKE = 30  # columns that join the working set in a round, if so many would help
NEARLY_BINDING = 1 - 1e-9  # of the penalty: a column pulled so hard may have a slope
WORTH_KEEPING = 0.8  # of the penalty: a column pulled less hard leaves the working set
PRUNED_ROUNDS = 20  # after these the set only grows, so that the search must end


def solve_penalised(
    rows: Rows, moments: ColumnMoments, quantile: float, alpha: float, *, intercept: bool
) -> Solution:
    """Minimise the weighted mean of the check loss, plus alpha · |slopes|₁, for alpha above 0."""
    problem = Problem.of(rows, moments, quantile, None, intercept=intercept)
    # The loss pulls on a slope by no more than this, so a stronger penalty holds it at zero.
    most_pull = max(quantile, 1 - quantile) * problem.coordinates.deviations
    coordinates = replace(problem.coordinates, kept=most_pull >= NEARLY_BINDING * alpha)
    problem = replace(problem, coordinates=coordinates)
    strength = alpha * problem.total_weight
    sizes = coordinates.sizes[: np.count_nonzero(coordinates.kept)]
    if len(sizes) > ALL_AT_ONCE and fits_whole(problem):
        with single_threaded_blas():  # the working set is narrow
            return _by_working_set(problem.whole(), strength, sizes).solution(coordinates)
    with blas_threads(problem.count, coordinates.width):
        completed = partial(_penalised, strength=strength, sizes=sizes)
        return minimise(problem, None, completed).solution(coordinates)


def _penalised(programme: Programme, strength: float, sizes: Floats) -> Programme:
    """With strength · |β| for the first columns. Each new row is of its column's size."""
    count = len(sizes)
    if isinstance(programme.matrix, np.ndarray):
        rows = np.eye(count, programme.width) * sizes[:, None]
        matrix = np.asfortranarray(np.vstack([programme.matrix, rows]))
    else:
        from scipy import sparse

        diagonal = (sizes, np.arange(count), np.arange(count + 1))
        sparse_rows = sparse.csr_array(diagonal, shape=(count, programme.width))
        matrix = sparse.vstack([programme.matrix, sparse_rows], format="csr")
    return replace(
        programme,
        matrix=matrix,
        targets=np.append(programme.targets, np.zeros(count)),
        lower=np.append(programme.lower, -strength / sizes),
        upper=np.append(programme.upper, strength / sizes),
        fingerprints=np.append(programme.fingerprints, scrambled(np.arange(count), seed=3)),
    )


def _by_working_set(programme: Programme, strength: float, sizes: Floats) -> Optimum:
    """Solve on a few columns, and take in those on which the duals pull as hard as the penalty.

    When there are none, the duals are feasible for all the columns, which proves the optimum.
    """
    count = len(sizes)
    unpenalised = np.arange(count, programme.width)
    coefficients = np.zeros(programme.width)
    working = np.arange(0 if len(unpenalised) else 1)  # a programme needs at least one column
    pivots = 0
    rounds = 0
    while True:
        columns = np.append(working, unpenalised)
        narrow = _penalised(_on_columns(programme, columns), strength, sizes[working])
        try:
            outcome = optimum_of(narrow, Point.at(coefficients[columns]))
        except NoOptimum:
            return Optimum(coefficients, pivots=pivots, is_proved=False, is_unique=True)
        pivots += outcome.pivots
        coefficients[columns] = outcome.point.with_exact_zeros
        duals = outcome.duals[: len(programme.targets)]
        pulls = np.abs(duals @ programme.matrix)[:count] / strength
        wanted = np.setdiff1d(np.flatnonzero(pulls > NEARLY_BINDING), working)
        if not len(wanted) or not outcome.is_optimal:
            return Optimum(
                coefficients=coefficients,
                pivots=pivots,
                is_proved=outcome.is_optimal,
                is_unique=is_unique(narrow, outcome),
            )
        rounds += 1
        if rounds < PRUNED_ROUNDS:
            working = working[pulls[working] > WORTH_KEEPING]
        intake = max(LEAST_INTAKE, np.count_nonzero(coefficients))
        hardest_pulled = wanted[np.argsort(-pulls[wanted])[:intake]]
        working = np.union1d(working, hardest_pulled)


def _on_columns(programme: Programme, columns: Integers) -> Programme:
    return replace(
        programme,
        matrix=programme.matrix[:, columns],
        pull=programme.pull[columns],
        pull_terms=programme.pull_terms[columns],
        tilts=programme.tilts[:, columns],
    )
