"""Keeps a meat of several ways of clustering, which is a difference, from negative variances.

Meats are in whitened coordinates, so nothing here depends on the columns' units or origins.
"""

import numpy as np

from leastwise.core.arrays import Floats

ROUNDING = 1e-10  # of the ways' summed variances: an eigenvalue that is less negative is zero


def is_indefinite(meat: Floats, of_ways: list[Floats]) -> bool:
    """Whether it gives some direction a negative variance. `of_ways` has each way's own meat."""
    return bool(np.linalg.eigvalsh(meat)[0] < -ROUNDING * sum(map(np.trace, of_ways)))


def mended(meat: Floats, of_ways: list[Floats]) -> Floats:
    """With each negative eigenvalue raised to the largest variance that one way gives there.

    Raising it only to zero, as is usual, would make that direction seem to be known exactly.
    """
    values, vectors = np.linalg.eigh(meat)
    of_one_way = np.max([np.sum(vectors * (one @ vectors), axis=0) for one in of_ways], axis=0)
    is_negative = values < -ROUNDING * sum(map(np.trace, of_ways))
    return (vectors * np.where(is_negative, of_one_way, values)) @ vectors.T


def at_least_each(meat: Floats, of_ways: list[Floats]) -> Floats:
    """Raised until no variance is less than any one way would give it, and otherwise unchanged."""
    raised = meat.copy()
    for one in of_ways:
        values, vectors = np.linalg.eigh(one - meat)
        raised += (vectors * values.clip(0)) @ vectors.T
    return raised


def outside(meat: Floats, lone: Floats) -> Floats:
    """Without these orthonormal directions, which would spoil the others as they are mended."""
    projection = np.eye(len(meat)) - lone.T @ lone
    return projection @ meat @ projection
