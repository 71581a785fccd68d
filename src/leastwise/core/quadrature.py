"""A few weighted points with the same first moments as any number of values: a Gauss rule.

Orthogonal polynomials depend on those moments alone. Rules can be merged, as sums of powers could,
but they do not lose their digits as the degree grows (Golub and Welsch, 1969).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats

GLANCED_VALUES = 256  # nearly always enough to show that there are more values than points


class Recurrence(NamedTuple):
    """Of orthonormal polynomials: x pₖ = norms[k + 1] pₖ₊₁ + centres[k] pₖ + norms[k] pₖ₋₁."""

    centres: Floats
    norms: Floats  # the first is the root of the total weight


@dataclass(frozen=True, slots=True)
class GaussRule:
    """It has `size` points or, if there were fewer distinct values, those values."""

    points: Floats
    weights: Floats
    size: int

    @classmethod
    def of(cls, values: Floats, weights: Floats | None, size: int) -> "GaussRule":
        if weights is None:
            weights = np.ones(len(values))
        if len(np.unique(values[:GLANCED_VALUES])) <= size:
            values, places = np.unique(values, return_inverse=True)
            weights = np.bincount(places, weights)
        if len(values) <= size:
            return cls(points=values, weights=weights, size=size)
        mean = np.average(values, weights=weights)
        centres, norms = _lanczos(values - mean, weights, size)
        jacobi = np.diag(centres) + np.diag(norms[1:], -1)
        points, vectors = np.linalg.eigh(jacobi)
        return cls(points=mean + points, weights=weights.sum() * vectors[0] ** 2, size=size)

    def merge(self, other: "GaussRule") -> "GaussRule":
        points = np.append(self.points, other.points)
        return GaussRule.of(points, np.append(self.weights, other.weights), self.size)

    def recurrence(self) -> Recurrence:
        """Of as many polynomials as there are points, counting the constant."""
        mean = np.average(self.points, weights=self.weights)
        centres, norms = _lanczos(self.points - mean, self.weights, len(self.points))
        return Recurrence(centres=mean + centres, norms=norms)


def _lanczos(values: Floats, weights: Floats, size: int) -> Recurrence:
    """Each polynomial is x times the last, less its parts along all the earlier ones."""
    unit = np.abs(values).max() or 1.0  # so that no square overflows
    values = values / unit
    polynomials = np.empty((size, len(values)))
    centres = np.empty(size)
    norms = np.empty(size)
    following = np.sqrt(weights)
    for degree in range(size):
        earlier = polynomials[:degree]
        for _ in range(2 if degree else 0):  # the second time removes the rounding of the first
            following -= (earlier @ following) @ earlier
        norms[degree] = np.linalg.norm(following)
        polynomials[degree] = following / (norms[degree] or 1.0)
        following = values * polynomials[degree]
        centres[degree] = following @ polynomials[degree]
    norms[1:] *= unit
    return Recurrence(centres=unit * centres, norms=norms)
