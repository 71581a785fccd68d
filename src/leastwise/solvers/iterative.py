"""Least squares and ridge past the width where moments fit, by conjugate gradients on the rows.

The normal equations (XᵀWX + ridge) b = XᵀWy, with X and y centred, are applied without being
formed (Hestenes and Stiefel, 1952). Their diagonal is the preconditioner, with a floor where there
are more columns than rows.
"""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from leastwise.core.arrays import EPSILON, Floats
from leastwise.core.blocks import Block
from leastwise.core.kernels.compiling import read_only
from leastwise.core.passes import NotFiniteError
from leastwise.core.sparse_columns import SparseColumns
from leastwise.parallel.threads import in_order
from leastwise.solvers.kernels.sparse_products import add_column_sums, add_normal_product
from leastwise.solvers.solution import Iteration, Solution

TOLERANCE = 1e-12  # of the gradient, with every column scaled to unit length
MOST_STEPS = 20_000
# A column varies if centring leaves more than this share of its sum of squares.
ROUNDING_SHARE = 1024 * EPSILON
# Without the preconditioner, a search may take this many times the steps, and a few more.
PLAIN_STEPS_FACTOR = 5
PLAIN_STEPS_EXTRA = 100
# Each task fills a vector as long as the slopes, so tasks are few and large.
THREADED_FROM_ENTRIES = 1_000_000
ENTRIES_PER_PAIR_OF_TASKS = 16_000_000
MOST_TASKS = 8


class _Features(Protocol):
    """The centred features X and the rows' weights W, as far as the normal equations need them."""

    mean: Floats
    lengths: Floats  # the diagonal of XᵀWX
    squares: Floats  # the sums whose rounding those lengths carry

    def transposed_times(self, vector: Floats) -> Floats:
        """Xᵀ vector."""

    def normal_times(self, slopes: Floats) -> Floats:
        """XᵀWX slopes."""


class _DenseFeatures:
    """A centred copy of the rows."""

    def __init__(self, dense: Floats, weights: Floats, *, intercept: bool) -> None:
        total_weight = weights.sum()
        self._weights = weights
        self.mean = weights @ dense / total_weight if intercept else np.zeros(dense.shape[1])
        self._centred = dense - self.mean
        self.lengths = weights @ self._centred**2
        self.squares = self.lengths + total_weight * self.mean**2 * EPSILON

    def transposed_times(self, vector: Floats) -> Floats:
        return vector @ self._centred

    def normal_times(self, slopes: Floats) -> Floats:
        return (self._weights * (self._centred @ slopes)) @ self._centred


class _SparseFeatures:
    """The rows as they are. Centring would fill them in, so it is done on the side."""

    def __init__(
        self, sparse: SparseColumns, weights: Floats, threads: int | None, *, intercept: bool
    ) -> None:
        self._rows = (read_only(sparse.starts), read_only(sparse.columns), read_only(sparse.values))
        self._width = sparse.width
        self._weights = weights
        self._row_ranges = _row_ranges(len(weights), len(sparse.values))
        self._threads = threads if len(self._row_ranges) > 1 else 1

        total_weight = weights.sum()
        sums, self.squares = self._sums_and_squares(weights).T
        self.mean = sums / total_weight if intercept else np.zeros(sparse.width)
        self.lengths = self.squares - total_weight * self.mean**2

    def transposed_times(self, vector: Floats) -> Floats:
        sums, _ = self._sums_and_squares(vector).T
        return sums - self.mean * vector.sum()

    def normal_times(self, slopes: Floats) -> Floats:
        shift = -_dot(self.mean, slopes)

        def product(first: int, end: int) -> Floats:
            pairs = np.zeros((self._width, 2))
            pairs[:, 0] = slopes
            total = add_normal_product(self._rows, self._weights, shift, first, end, pairs)
            return pairs[:, 1] - total * self.mean

        return self._sum_over_rows(product)

    def _sums_and_squares(self, weights: Floats) -> Floats:
        def sums(first: int, end: int) -> Floats:
            pairs = np.zeros((self._width, 2))
            add_column_sums(self._rows, weights, first, end, pairs)
            return pairs

        return self._sum_over_rows(sums)

    def _sum_over_rows(self, measure: Callable[[int, int], Floats]) -> Floats:
        tasks = (partial(measure, first, end) for first, end in self._row_ranges)
        return sum(in_order(tasks, self._threads), start=np.zeros(()))


def _row_ranges(rows: int, entries: int) -> list[tuple[int, int]]:
    """Each task's rows. Their number depends on the data alone, so that threads change no digit."""
    tasks = 1
    if entries > THREADED_FROM_ENTRIES:
        pairs_of_tasks = entries // ENTRIES_PER_PAIR_OF_TASKS + 1
        tasks = min(MOST_TASKS, 2 * pairs_of_tasks)
    return list(pairwise(rows * task // tasks for task in range(tasks + 1)))


class _Search(NamedTuple):
    """Where one run of conjugate gradients ended."""

    slopes: Floats
    steps: int
    converged: bool


class _Equations(NamedTuple):
    """The normal equations of one target, at one ridge."""

    features: _Features
    ridge: Floats | float
    right_side: Floats
    inverse_diagonal: Floats  # zero for a constant column

    def search(self, preconditioner: Floats, start: Floats | None, most_steps: int) -> _Search:
        """Preconditioned conjugate gradients, from `start` or from zero."""
        if start is None:
            slopes = np.zeros(len(self.right_side))
            residual = self.right_side.copy()
        else:
            slopes = start.copy()
            residual = self.right_side - self.features.normal_times(slopes) - self.ridge * slopes
        goal = TOLERANCE**2 * self._squared_norm(self.right_side)
        direction = np.zeros(len(slopes))
        previous_size = 1.0

        for step in range(most_steps):
            if self._squared_norm(residual) <= goal:
                return _Search(slopes=slopes, steps=step, converged=True)
            preconditioned = preconditioner * residual
            size = _dot(residual, preconditioned)
            direction = preconditioned + size / previous_size * direction
            image = self.features.normal_times(direction) + self.ridge * direction
            curvature = _dot(direction, image)
            if curvature <= 0:
                return _Search(slopes=slopes, steps=step, converged=False)
            distance = size / curvature
            slopes += distance * direction
            residual = residual - distance * image
            previous_size = size
        return _Search(slopes=slopes, steps=most_steps, converged=False)

    def _squared_norm(self, gradient: Floats) -> float:
        """As it would be with every column scaled to unit length."""
        return _dot(gradient, self.inverse_diagonal * gradient)


class RowSystem:
    """A block's rows, ready to be solved for any of its targets and at any ridge.

    `varies` marks the features that are not constant. The others get a slope of zero.
    """

    def __init__(self, block: Block, intercept: bool, threads: int | None = None) -> None:
        self._shifts: Floats | float = 0.0
        if intercept:
            block, self._shifts = block.with_full_columns_shifted()
        self._targets = block.targets
        self._weights = np.ones(len(block)) if block.weights is None else np.array(block.weights)

        self._target_means = np.zeros(block.target_count)
        self._features: _Features
        with np.errstate(all="ignore"):
            if intercept:
                target_sums = np.einsum("i,ij->j", self._weights, block.targets)
                self._target_means = target_sums / self._weights.sum()
            if block.sparse:
                self._features = _SparseFeatures(
                    block.sparse, self._weights, threads, intercept=intercept
                )
            else:
                self._features = _DenseFeatures(block.dense, self._weights, intercept=intercept)
        if not np.isfinite(self._features.squares.sum() + block.targets.sum()):
            raise NotFiniteError
        self.varies = self._features.lengths > ROUNDING_SHARE * self._features.squares

    def solve(self, target: int, ridge: Floats | float, start: Floats | None = None) -> Solution:
        """Minimise RSS + Σ ridge · slope² for one target, from the slopes `start` or from zero."""
        equations = self._equations(target, ridge)
        search = equations.search(self._preconditioner(equations), start, MOST_STEPS)
        if not np.any(ridge):
            search = self._shortened(equations, search)
        feature_means = self._features.mean + self._shifts
        intercept = self._target_means[target] - feature_means @ search.slopes
        return Solution(
            slopes=search.slopes[:, None],
            intercepts=np.array([intercept]),
            iteration=Iteration.CONJUGATE_GRADIENTS,
            steps=np.array([search.steps]),
            converged=np.array([search.converged]),
        )

    def solve_path(self, target: int, alphas: Floats) -> Solution:
        """A fit at each alpha, each started from the one before."""
        solutions = []
        start = None
        for alpha in alphas:
            solution = self.solve(target, alpha, start)
            solutions.append(solution)
            start = solution.coefficients().slopes
        return Solution.join(solutions)

    def _equations(self, target: int, ridge: Floats | float) -> _Equations:
        centred_target = self._targets[:, target] - self._target_means[target]
        right_side = self._features.transposed_times(self._weights * centred_target)
        right_side[~self.varies] = 0.0
        diagonal = np.where(self.varies, self._features.lengths + ridge, np.inf)
        return _Equations(
            features=self._features,
            ridge=ridge,
            right_side=right_side,
            inverse_diagonal=1 / diagonal,
        )

    def _preconditioner(self, equations: _Equations) -> Floats:
        """The inverse diagonal or, under one ridge for all the columns, that with a floor.

        In every direction that no row has, the equations have the ridge as their eigenvalue, so
        one step settles them all. Scaling each of many rare columns apart would spread those out.
        """
        if np.ndim(equations.ridge) or not equations.ridge:
            return equations.inverse_diagonal
        return np.minimum(equations.inverse_diagonal, 1 / (self._floor + equations.ridge))

    @cached_property
    def _floor(self) -> float:
        lengths = self._features.lengths[self.varies]
        return _shared_eigenvalue(lengths, int(np.count_nonzero(self._weights)))

    def _shortened(self, equations: _Equations, found: _Search) -> _Search:
        """Of many equally good answers, the shortest, if it can be reached in reasonable time.

        Only steps from zero, without the preconditioner, stay on the way to it.
        """
        most_steps = PLAIN_STEPS_FACTOR * found.steps + PLAIN_STEPS_EXTRA
        plain = equations.search(np.where(self.varies, 1.0, 0.0), None, most_steps)
        return _Search(
            slopes=plain.slopes if plain.converged else found.slopes,
            steps=found.steps + plain.steps,
            converged=found.converged,
        )


def _shared_eigenvalue(lengths: Floats, rows: int) -> float:
    """About the eigenvalue that the short columns make together, or 0 if columns are few.

    Each long column takes one of the rows' directions. The rest share out their sums of squares
    among the directions that are left, and a column is long if it exceeds such a share.
    """
    if len(lengths) <= rows:
        return 0.0
    ascending = np.sort(lengths)
    shares = np.cumsum(ascending)[-rows:] / np.arange(1, rows + 1)
    last_short = np.flatnonzero(ascending[-rows:] <= shares)[-1]
    return float(shares[last_short])


def _dot(first: Floats, second: Floats) -> float:
    # Not by BLAS, which would wake its threads, and they would then fight ours.
    return float(np.einsum("i,i", first, second))
