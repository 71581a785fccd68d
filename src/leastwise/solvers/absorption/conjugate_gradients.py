"""Preconditioned conjugate gradients on a singular system, for several columns at once.

A residual r is measured as rᵀ M⁻¹ r. Were the preconditioner M exact, that would be the weighted
sum of squares of the error in the fitted values.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.solvers.absorption.reduced import LinearMap, Preconditioner

MOST_ITERATIONS = 5_000  # hard panels need a few hundred
PACE_STEPS = 3  # a preconditioner's pace is judged over so many
# Only rounding is left once so many steps, and the later half of all, have gained nothing. A hard
# system has long plateaus, which must not pass for that.
STALLED_STEPS = 20


@dataclass(frozen=True, slots=True)
class Stopping:
    """The residuals at which each column stops."""

    goal: Floats
    floor: Floats  # below this, it also stops once it is slow


@dataclass(frozen=True, slots=True)
class Correction:
    values: Floats
    iterations: int
    is_finished: bool


def column_products(left: Floats, right: Floats) -> Floats:
    """The dot product of each column with its counterpart."""
    return np.einsum("ij,ij->j", left, right)


def conjugate_gradients(
    times: LinearMap, preconditioner: Preconditioner, residual: Floats, stopping: Stopping
) -> Correction:
    """The change that brings each column's residual down to its goal.

    Rounding leaves the system slightly inconsistent, so that steps past the least residual diverge.
    Each column therefore keeps its best step, and not its last.
    """
    direction = preconditioner.apply(residual)
    size = column_products(residual, direction)
    change = np.zeros_like(residual)
    best = change.copy()
    least = [size]  # so far, after each step
    is_active = size > stopping.goal
    iterations = 0
    while is_active.any() and iterations < MOST_ITERATIONS:
        iterations += 1
        image = times(direction)
        curvature = column_products(direction, image)
        is_active &= curvature > 0
        length = size / np.where(is_active, curvature, np.inf)
        change += length * direction
        residual = residual - length * image
        preconditioned = preconditioner.apply(residual)
        earlier = np.where(is_active, size, np.inf)
        size = column_products(residual, preconditioned)
        direction = preconditioned + size / earlier * direction

        np.copyto(best, change, where=size < least[-1])
        least.append(np.minimum(size, least[-1]))
        is_slow = _is_slow(least, stopping.goal, preconditioner.patience)
        is_active &= (size > stopping.goal) & ~(is_slow & (least[-1] <= stopping.floor))
        if preconditioner.patience and (is_active & is_slow).any():
            break
    return Correction(values=best, iterations=iterations, is_finished=not is_active.any())


def _is_slow(least: list[Floats], goal: Floats, patience: int | None) -> Mask:
    """Whether each column's recent pace would leave it short of its goal for too long."""
    steps = max(STALLED_STEPS, len(least) // 2) if patience is None else PACE_STEPS
    if len(least) <= steps:
        return np.zeros(len(goal), bool)
    earlier = least[-1 - steps]
    if patience is None:
        return least[-1] >= earlier
    shares = np.maximum(least[-1], 0) / np.where(earlier > 0, earlier, np.inf)
    return least[-1] * shares ** (patience / steps) > goal
