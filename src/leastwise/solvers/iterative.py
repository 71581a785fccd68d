"""Least squares and ridge past the width where moments fit: preconditioned conjugate gradients on the rows."""

from functools import partial
from typing import Any

import numpy as np

from leastwise.core.arrays import EPSILON, Floats
from leastwise.core.blocks import Block
from leastwise.core.kernels.compiling import kernel, read_only
from leastwise.core.parallel import in_order
from leastwise.core.passes import NotFiniteError

TOLERANCE = 1e-13  # of the gradient, with every column scaled to unit length
MOST_STEPS = 20_000
ENTRIES_PER_TASK, MOST_TASKS = 1_000_000, 8


@kernel
def _there_and_back(
    rows: Any, weights: Floats, slopes: Floats, shift: float, first: int, end: int, sums: Floats
) -> None:
    """sums += Xᵀ W (X slopes + shift), with each row read once. The last sum is of the bracket alone."""
    (starts, columns, values), total = rows, 0.0
    for row in range(first, end):
        fitted, entries = shift, range(np.uintp(starts[row]), np.uintp(starts[row + 1]))
        for entry in entries:
            fitted += values[entry] * slopes[np.uintp(columns[entry])]
        fitted *= weights[row]
        total += fitted
        for entry in entries:
            sums[np.uintp(columns[entry])] += fitted * values[entry]
    sums[-1] = total


class RowSystem:
    """The normal equations of a block, applied without being formed. Centring is done on the side."""

    def __init__(self, block: Block, intercept: bool, threads: int | None = None) -> None:
        self.block, self.threads, self.intercept = block, threads, intercept
        self.weights = np.ones(len(block)) if block.weights is None else np.ascontiguousarray(block.weights)
        self.matrix: Any = (
            block.sparse.to_scipy().astype(np.float64, copy=False) if block.sparse else block.dense.astype(np.float64)
        )
        total = self.weights.sum()
        with np.errstate(all="ignore"):
            self.mean, self.target_mean = (
                values.T @ self.weights / total * intercept for values in (self.matrix, block.targets)
            )
            if block.sparse:
                squares = block.sparse._replace(values=np.square(self.matrix.data)).to_scipy().T @ self.weights
                self.lengths = squares - total * self.mean**2
            else:
                self.matrix -= self.mean
                squares = self.lengths = self.weights @ self.matrix**2
                squares = squares + total * self.mean**2 * EPSILON
        if not np.isfinite(squares.sum() + block.targets.sum()):
            raise NotFiniteError("The data holds NaN or infinity.")
        self.varies = self.lengths > 1024 * EPSILON * squares

    def times(self, slopes: Floats) -> Floats:
        if not self.block.sparse:
            return (self.weights * (self.matrix @ slopes)) @ self.matrix
        rows, count = (
            tuple(map(read_only, (self.matrix.indptr, self.matrix.indices, self.matrix.data))),
            len(self.weights),
        )
        tasks = (
            min(MOST_TASKS, 2 * (self.matrix.nnz // ENTRIES_PER_TASK // 8 + 1))
            if self.matrix.nnz > ENTRIES_PER_TASK
            else 1
        )
        shift = -float(np.einsum("i,i", self.mean, slopes))

        def share(at: int) -> Floats:
            sums = np.zeros(len(slopes) + 1)
            _there_and_back(rows, self.weights, slopes, shift, count * at // tasks, count * (at + 1) // tasks, sums)
            return sums

        sums: Any = sum(in_order((partial(share, at) for at in range(tasks)), self.threads if tasks > 1 else 1))
        return sums[:-1] - sums[-1] * self.mean

    def solve(self, target: int, ridge: Floats | float, start: Floats | None = None) -> tuple[Floats, float, int, bool]:
        """Slopes, intercept, steps taken, and whether they converged."""
        weighted = self.weights * (self.block.targets[:, target] - self.target_mean[target])
        pull = (self.matrix.T @ weighted - self.mean * weighted.sum() * bool(self.block.sparse)) * self.varies
        scaling = self.varies / np.where(self.varies, self.lengths + ridge, 1.0)
        slopes, steps, converged = self._conjugate(pull, ridge, scaling, scaling, start, MOST_STEPS)
        if not np.any(ridge):
            # Of many equally good answers, only steps without the preconditioner stay on the shortest.
            shortest, more, reached = self._conjugate(pull, ridge, scaling, self.varies * 1.0, None, 5 * steps + 100)
            slopes, steps = shortest if reached else slopes, steps + more
        return slopes, float(self.target_mean[target] - self.mean @ slopes), steps, converged

    def _conjugate(
        self,
        pull: Floats,
        ridge: Floats | float,
        scaling: Floats,
        preconditioner: Floats,
        start: Floats | None,
        most: int,
    ) -> tuple[Floats, int, bool]:
        def dot(a: Floats, b: Floats) -> float:
            return float(np.einsum("i,i", a, b))  # BLAS would wake its threads, which then fight ours

        slopes = np.zeros(len(pull)) if start is None else start.copy()
        left = pull.copy() if start is None else pull - self.times(slopes) - ridge * slopes
        goal, direction, previous = TOLERANCE**2 * dot(pull, scaling * pull), np.zeros(len(pull)), 1.0
        for step in range(most):
            if dot(left, scaling * left) <= goal:
                return slopes, step, True
            suggested = preconditioner * left
            size = dot(left, suggested)
            direction = suggested + size / previous * direction
            curved = self.times(direction) + ridge * direction
            if (curvature := dot(direction, curved)) <= 0:
                return slopes, step, False
            slopes += size / curvature * direction
            left, previous = left - size / curvature * curved, size
        return slopes, most, False
