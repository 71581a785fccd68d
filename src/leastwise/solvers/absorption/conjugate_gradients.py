"""Preconditioned conjugate gradients on a singular system, for several columns at once.

A residual r is measured as rᵀ M⁻¹ r. Were the preconditioner M exact, that would be the weighted
sum of squares of the error in the fitted values.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.solvers.absorption.reduced import LinearMap

MOST_ITERATIONS = 5_000  # hard panels need a few hundred


@dataclass(frozen=True, slots=True)
class Pace:
    """A column is slow if so many steps leave this share of its least residual, or more."""

    steps: int
    share: float
    floor: Floats  # of each column: one that is slow below this has only rounding left, and stops
    gives_up: bool  # whether all stop when one is slow above it


@dataclass(frozen=True, slots=True)
class Correction:
    values: Floats
    iterations: int
    is_finished: bool


def column_products(left: Floats, right: Floats) -> Floats:
    """The dot product of each column with its counterpart."""
    return np.einsum("ij,ij->j", left, right)


def conjugate_gradients(
    times: LinearMap, precondition: LinearMap, residual: Floats, goal: Floats, pace: Pace
) -> Correction:
    """The change that brings each column's residual down to its goal.

    Rounding leaves the system slightly inconsistent, so that steps past the least residual diverge.
    Each column therefore keeps its best step, and not its last.
    """
    direction = precondition(residual)
    size = column_products(residual, direction)
    change = np.zeros_like(residual)
    best = change.copy()
    least = deque([size], maxlen=pace.steps + 1)
    is_active = size > goal
    iterations = 0
    while is_active.any() and iterations < MOST_ITERATIONS:
        iterations += 1
        image = times(direction)
        curvature = column_products(direction, image)
        is_active &= curvature > 0
        length = size / np.where(is_active, curvature, np.inf)
        change += length * direction
        residual = residual - length * image
        preconditioned = precondition(residual)
        earlier = np.where(is_active, size, np.inf)
        size = column_products(residual, preconditioned)
        direction = preconditioned + size / earlier * direction

        np.copyto(best, change, where=size < least[-1])
        least.append(np.minimum(size, least[-1]))
        is_slow = (least[-1] >= pace.share * least[0]) & (iterations >= pace.steps)
        is_active &= (size > goal) & ~(is_slow & (least[-1] <= pace.floor))
        if pace.gives_up and (is_active & is_slow).any():
            break
    return Correction(values=best, iterations=iterations, is_finished=not is_active.any())
