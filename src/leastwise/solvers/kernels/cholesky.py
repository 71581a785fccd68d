"""A Cholesky factor L of some features' correlations plus their ridge, updated as they come and go.

The features in it are its members, and `size` counts them. `factor` holds L below the diagonal and
zeros elsewhere, so that whole registers can be read. The diagonal is kept apart, in `work`.
"""

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import inlined
from leastwise.core.kernels.instructions import LANES
from leastwise.core.kernels.lanes import fma, load, splat, total
from leastwise.solvers.kernels.workspace import (
    COSINE,
    DIAGONAL,
    L2,
    MEMBER,
    PLACE,
    SINE,
    STEP,
    add_row,
)

# Lets the factor hold dependent columns. The long step that follows drives one of them to zero.
JITTER = 1e-12


@inlined
def solve_lower(factor: Floats, work: Floats, size: int) -> None:
    """Replace the step by L⁻¹ step."""
    for place in range(size):
        products = splat(0.0)
        for j in range(0, place, LANES):
            products = fma(load(factor, place, j), load(work, STEP, j), products)
        work[STEP, place] = (work[STEP, place] - total(products)) / work[DIAGONAL, place]


@inlined
def solve_upper(factor: Floats, work: Floats, size: int) -> None:
    """Replace the step by L⁻ᵀ step."""
    for place in range(size - 1, -1, -1):
        work[STEP, place] /= work[DIAGONAL, place]
        add_row(factor, place, -work[STEP, place], work, STEP, place)


@inlined
def append(
    gram: Floats, factor: Floats, work: Floats, index: Integers, size: int, feature: int
) -> int:
    """Make a feature the last member. Returns the new size."""
    for place in range(size):
        work[STEP, place] = gram[feature, index[MEMBER, place]]
    solve_lower(factor, work, size)
    remainder = gram[feature, feature] + work[L2, feature]
    for place in range(size):
        factor[size, place] = work[STEP, place]
        remainder -= work[STEP, place] ** 2
    work[DIAGONAL, size] = np.sqrt(max(remainder + JITTER, JITTER))
    index[MEMBER, size] = feature
    index[PLACE, feature] = size + 1
    return size + 1


@inlined
def remove(factor: Floats, work: Floats, index: Integers, size: int, gone: int) -> int:
    """Drop the member at place `gone`. Returns the new size.

    The later rows move up, and Givens rotations fold the lost column into the later ones.
    """
    index[PLACE, index[MEMBER, gone]] = 0
    for place in range(gone + 1, size):
        for j in range(gone):
            factor[place - 1, j] = factor[place, j]

        lost = factor[place, gone]
        for j in range(gone + 1, place):
            cosine = work[COSINE, j]
            sine = work[SINE, j]
            entry = factor[place, j]
            factor[place - 1, j - 1] = cosine * entry + sine * lost
            lost = cosine * lost - sine * entry

        length = np.sqrt(work[DIAGONAL, place] ** 2 + lost**2)
        work[COSINE, place] = work[DIAGONAL, place] / length
        work[SINE, place] = lost / length
        work[DIAGONAL, place - 1] = length

        member = index[MEMBER, place]
        index[MEMBER, place - 1] = member
        index[PLACE, member] = place
    for j in range(size):
        factor[size - 1, j] = 0.0
    return size - 1
