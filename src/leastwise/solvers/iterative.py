"""Least squares and ridge past the width where moments fit: preconditioned conjugate gradients on the rows."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from leastwise.core.arrays import EPSILON, Floats
from leastwise.core.blocks import Block
from leastwise.core.kernels.compiling import kernel, read_only
from leastwise.core.passes import NotFiniteError
from leastwise.parallel.threads import in_order

TOLERANCE = 1e-12  # of the gradient, with every column scaled to unit length
MOST_STEPS = 20_000
ENTRIES_PER_TASK, MOST_TASKS = 1_000_000, 8


@kernel
def _there_and_back(
    rows: Any, weights: Floats, shift: float, first: int, end: int, pairs: Floats
) -> float:
    """pairs[:, 1] += Xᵀ W (X pairs[:, 0] + shift), with each row read once. Returns the sum of W times the bracket.

    A column's slope and its sum lie side by side, so that they cost one miss of the cache and not two.
    """
    (starts, columns, values), total = rows, 0.0
    for row in range(first, end):
        fitted, entries = shift, range(np.uintp(starts[row]), np.uintp(starts[row + 1]))
        for entry in entries:
            fitted += values[entry] * pairs[np.uintp(columns[entry]), 0]
        fitted *= weights[row]
        total += fitted
        for entry in entries:
            pairs[np.uintp(columns[entry]), 1] += fitted * values[entry]
    return total


@kernel
def _column_sums(rows: Any, weights: Floats, first: int, end: int, pairs: Floats) -> None:
    """Each column's weighted sum, and beside it its sum of squares."""
    starts, columns, values = rows
    for row in range(first, end):
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            column, weighted = np.uintp(columns[entry]), weights[row] * values[entry]
            pairs[column, 0] += weighted
            pairs[column, 1] += weighted * values[entry]


class RowSystem:
    """The normal equations of a block, applied without being formed. Centring is done on the side."""

    def __init__(self, block: Block, intercept: bool, threads: int | None = None) -> None:
        block, self.shifts = block.with_full_columns_shifted() if intercept else (block, 0.0)
        self.block, self.threads = block, threads
        self.weights = np.ones(len(block)) if block.weights is None else np.array(block.weights)
        total = self.weights.sum()
        with np.errstate(all="ignore"):
            self.target_mean = np.einsum("i,ij->j", self.weights, block.targets) / total * intercept
            if block.sparse:
                self.rows = tuple(map(read_only, block.sparse[:3]))
                sums, squares = self._transposed(self.weights).T
                self.mean = sums / total * intercept
                self.lengths = squares - total * self.mean**2
            else:
                self.mean = self.weights @ block.dense / total * intercept
                self.centred = block.dense - self.mean
                self.lengths = self.weights @ self.centred**2
                squares = self.lengths + total * self.mean**2 * EPSILON
        if not np.isfinite(squares.sum() + block.targets.sum()):
            raise NotFiniteError("The data holds NaN or infinity.")
        self.varies = self.lengths > 1024 * EPSILON * squares

    def _in_shares(self, work: Callable[[int, int], Any]) -> Iterator[Any]:
        """Their number depends on the data alone, so that threads change no digit."""
        count, entries = len(self.weights), len(self.rows[2])
        tasks = (
            min(MOST_TASKS, 2 * (entries // ENTRIES_PER_TASK // 16 + 1))
            if entries > ENTRIES_PER_TASK
            else 1
        )
        shares = (
            partial(work, count * at // tasks, count * (at + 1) // tasks) for at in range(tasks)
        )
        return in_order(shares, self.threads if tasks > 1 else 1)

    def _transposed(self, weights: Floats) -> Any:
        def share(first: int, end: int) -> Floats:
            pairs = np.zeros((self.block.sparse_width, 2))
            _column_sums(self.rows, weights, first, end, pairs)
            return pairs

        return sum(self._in_shares(share))

    def times(self, slopes: Floats) -> Any:
        if not self.block.sparse:
            return (self.weights * (self.centred @ slopes)) @ self.centred
        shift = -float(np.einsum("i,i", self.mean, slopes))

        def share(first: int, end: int) -> Floats:
            pairs = np.zeros((len(slopes), 2))
            pairs[:, 0] = slopes
            total = _there_and_back(self.rows, self.weights, shift, first, end, pairs)
            return pairs[:, 1] - total * self.mean

        return sum(self._in_shares(share))

    def solve(
        self, target: int, ridge: Floats | float, start: Floats | None = None
    ) -> tuple[Floats, float, int, bool]:
        """Slopes, intercept, steps taken, and whether they converged."""
        weighted = self.weights * (self.block.targets[:, target] - self.target_mean[target])
        pull = (
            self._transposed(weighted)[:, 0] - self.mean * weighted.sum()
            if self.block.sparse
            else weighted @ self.centred
        )
        pull *= self.varies
        scaling = self.varies / np.where(self.varies, self.lengths + ridge, 1.0)
        slopes, steps, converged = self._conjugate(pull, ridge, scaling, scaling, start, MOST_STEPS)
        if not np.any(ridge):
            # Of many equally good answers, only steps without the preconditioner stay on the shortest.
            shortest, more, reached = self._conjugate(
                pull, ridge, scaling, self.varies * 1.0, None, 5 * steps + 100
            )
            slopes, steps = shortest if reached else slopes, steps + more
        return (
            slopes,
            float(self.target_mean[target] - (self.mean + self.shifts) @ slopes),
            steps,
            converged,
        )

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
            return float(
                np.einsum("i,i", a, b)
            )  # BLAS would wake its threads, which then fight ours

        slopes = np.zeros(len(pull)) if start is None else start.copy()
        left = pull.copy() if start is None else pull - self.times(slopes) - ridge * slopes
        goal, direction, previous = (
            TOLERANCE**2 * dot(pull, scaling * pull),
            np.zeros(len(pull)),
            1.0,
        )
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
