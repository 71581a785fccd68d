"""Lasso, elastic-net and non-negative paths."""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.lanes import aligned_zeros, padded
from leastwise.core.penalty import Normalised
from leastwise.core.wide import MAX_MOMENT_COLUMNS, WideMoments
from leastwise.errors import DataError
from leastwise.solvers import kernels

STRENGTHS_PER_CHECK = (
    16  # one reading of wide data checks this many solutions for about the price of one
)
FIRST_CANDIDATES = 150
SPARSE_MATRIX_COLUMNS = (
    1_500  # past this, sparse rows are cheaper to reread than their cross-products are to keep
)


class Solutions(NamedTuple):
    """A row for each strength, in normalised coordinates."""

    coefficients: Floats
    gaps: Floats
    sweeps: Integers


def coordinate_descent(problem: Normalised, strengths: Floats, most_sweeps: int) -> Solutions:
    """The strengths run from strongest to weakest."""
    if isinstance(problem.moments, WideMoments):
        return _with_screening(problem, strengths, most_sweeps)
    correlations, everything = problem.correlations(), slice(None)
    start = np.zeros(len(problem.l1))
    return _on_columns(
        problem,
        everything,
        correlations[:-1, :-1],
        start,
        correlations[-1, :-1],
        strengths,
        most_sweeps,
    )


def correlations_left(problem: Normalised, columns: Integers, coefficients: Floats) -> Floats:
    """Of every feature with the residuals of each row of coefficients on these columns."""
    columns, combinations = (
        np.append(columns, len(problem.l1)),
        np.vstack([-coefficients.T, np.ones(len(coefficients))]),
    )
    if not isinstance(moments := problem.moments, WideMoments):
        return combinations.T @ problem.correlations()[columns, :-1]
    residuals = moments.combine(columns, combinations * problem.inverse_lengths[columns, None])
    return moments.correlate(residuals)[:-1].T * problem.inverse_lengths[:-1]


def _on_columns(
    problem: Normalised,
    columns: Integers | slice,
    gram: Floats,
    start: Floats,
    left: Floats,
    strengths: Floats,
    most_sweeps: int,
) -> Solutions:
    count, width = len(start), padded(len(start))
    memory = aligned_zeros(2 * count + 8, width)
    square, factor, work = memory[:count], memory[count:-8], memory[-8:]
    square[:, :count], work[kernels.COEFFICIENT, :count], work[kernels.GRADIENT, :count] = (
        gram,
        start,
        left,
    )
    found = Solutions(
        np.empty((len(strengths), count)),
        np.empty(len(strengths)),
        np.zeros(len(strengths), np.int64),
    )
    settings = (
        problem.l1[columns],
        problem.l2[columns],
        strengths.copy(),
        bool(problem.penalty.positive),
        most_sweeps,
    )
    kernels.descend_path(square, *settings, work, factor, np.zeros((2, count), np.int64), *found)
    return found


def _with_screening(problem: Normalised, strengths: Floats, most_sweeps: int) -> Solutions:
    """Solve on the likeliest columns alone, then keep each solution that no other column would improve."""
    count, inverse_lengths = len(problem.l1), problem.inverse_lengths
    found = Solutions(
        np.zeros((len(strengths), count)),
        np.empty(len(strengths)),
        np.zeros(len(strengths), np.int64),
    )
    current, columns, done, extra = np.zeros(count), np.zeros(0, np.intp), 0, FIRST_CANDIDATES
    left = correlations_left(problem, columns, np.zeros((1, 0)))[0]
    while done < len(strengths):
        pull = (left if problem.penalty.positive else np.abs(left)) / np.maximum(problem.l1, 1e-200)
        pull[columns], pull[current != 0] = np.inf, np.inf
        wanted = min(count, int(np.isinf(pull).sum()) + extra + int(np.count_nonzero(current)) // 2)
        if wanted > SPARSE_MATRIX_COLUMNS and not isinstance(
            problem.moments.table.values, np.ndarray
        ):
            for at in range(done, len(strengths)):
                current, found.gaps[at], found.sweeps[at] = _on_sparse_rows(
                    problem, current, strengths[at], most_sweeps
                )
                found.coefficients[at] = current
            break
        if wanted > MAX_MOMENT_COLUMNS:
            raise DataError(
                f"Over {MAX_MOMENT_COLUMNS:,} slopes are in play, which is the limit. Use a stronger lasso, or ridge."
            )
        columns = np.sort(np.argpartition(-pull, wanted - 1)[:wanted])
        gram = (
            problem.moments.cross_block(columns)
            * inverse_lengths[columns]
            * inverse_lengths[columns, None]
        )
        batch = strengths[done : done + STRENGTHS_PER_CHECK]
        tried = _on_columns(
            problem, columns, gram, current[columns], left[columns], batch, most_sweeps
        )
        lefts = correlations_left(problem, columns, tried.coefficients)
        excess = (lefts if problem.penalty.positive else np.abs(lefts)) - np.outer(
            batch, problem.l1
        )
        excess[:, columns] = 0.0
        good = int(np.cumprod(excess.max(axis=1) <= 1e-13).sum())
        kept = slice(done, done + good)
        found.coefficients[kept, columns] = tried.coefficients[:good]
        found.gaps[kept], found.sweeps[kept] = tried.gaps[:good], tried.sweeps[:good]
        # The first solution that failed is the best start for the next try, and shows which columns it lacked.
        latest, current = min(good, len(batch) - 1), np.zeros(count)
        current[columns], left = tried.coefficients[latest], lefts[latest]
        if good:
            columns, extra = columns[tried.coefficients[latest:].any(axis=0)], FIRST_CANDIDATES
        else:
            extra *= 2
        done += good
    return found


def _on_sparse_rows(
    problem: Normalised, start: Floats, strength: float, most_sweeps: int
) -> tuple[Floats, float, int]:
    moments, scales = problem.moments, problem.inverse_lengths
    table, work = moments.table.values[moments.columns[:-1]], np.zeros((4, len(start)))
    work[kernels.COEFFICIENT], work[kernels.L1], work[kernels.L2] = (
        start,
        strength * problem.l1,
        strength * problem.l2,
    )
    residuals = moments.combine(slice(None), np.append(-start, 1.0) * scales)
    columns = (table.indptr, table.indices, table.data), scales[:-1], moments.offset[:-1]
    weights, positive = np.array(moments.weights), bool(problem.penalty.positive)
    gap, sweeps = kernels.descend_sparse(*columns, weights, residuals, work, positive, most_sweeps)
    return work[kernels.COEFFICIENT], gap, sweeps
