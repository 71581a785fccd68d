"""The linear programme of some rows in memory, and a point in it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.solvers.quantile.coordinates import Coordinates, Matrix
from leastwise.solvers.quantile.fingerprints import copies_among, fingerprints_of, nudges_of

LEAST_SLACK = 2.0  # roundings of each term that a tied residual may be from zero


class NoOptimum(Exception):
    """The objective falls without end, or the rows do not determine the coefficients."""


class Point(NamedTuple):
    """Some coefficients, with what it takes to say on which side of them every row lies.

    A row is tied if its residual is within |x| · blur. Its side is then that of the residual of its
    nudge, as if each target had been moved by a vanishing multiple of that (Charnes, 1952).
    """

    coefficients: Floats
    blur: Floats
    nudge_coefficients: Floats
    basis: Integers | None = None  # at a vertex, the fingerprints of the rows that fix it
    slack: float = LEAST_SLACK  # the roundings that the blur allows for

    @classmethod
    def at(cls, coefficients: Floats) -> "Point":
        return cls(
            coefficients=coefficients,
            blur=LEAST_SLACK * EPSILON * np.abs(coefficients),
            nudge_coefficients=np.zeros(len(coefficients)),
        )

    @property
    def with_exact_zeros(self) -> Floats:
        """The coefficients, with zero for those that only rounding keeps from it."""
        return np.where(np.abs(self.coefficients) <= self.blur, 0.0, self.coefficients)

    def is_same_vertex(self, other: "Point") -> bool:
        if self.basis is None or other.basis is None:
            return False
        has_same_basis = set(self.basis.tolist()) == set(other.basis.tolist())
        return has_same_basis and np.array_equal(self.coefficients, other.coefficients)


@dataclass(frozen=True)
class Programme:
    """Minimise Σ max(lower · r, upper · r) − pull · β, where r = targets − matrix β.

    Its dual is to maximise targets · d, where lower ≤ d ≤ upper and matrixᵀd + pull = 0. No two
    rows are alike.
    """

    matrix: Matrix
    targets: Floats
    lower: Floats
    upper: Floats
    fingerprints: Integers
    pull: Floats  # Σ d x over the rows that are left out, each held to its side
    pull_terms: Floats  # about Σ |d x| over the same, which bounds its rounding
    tilts: Floats  # among optima, their products with β are minimised in turn
    stand_ins: Mask | None = None  # which of the first rows stand for others too

    @classmethod
    def of(
        cls,
        shifted: Block,
        coordinates: Coordinates,
        quantile: float,
        fingerprints: Integers | None = None,
    ) -> "Programme":
        """The programme of these rows, in an order that depends only on their values."""
        if fingerprints is None:
            fingerprints = fingerprints_of(shifted)
        rows, places = copies_among(fingerprints)
        weights = np.bincount(places, shifted.weights, len(rows))
        rows = rows[weights > 0]
        weights = weights[weights > 0]
        distinct = shifted.take(rows)
        return cls(
            matrix=coordinates.matrix(distinct),
            targets=distinct.targets[:, 0],
            lower=(quantile - 1) * weights,
            upper=quantile * weights,
            fingerprints=fingerprints[rows],
            pull=np.zeros(coordinates.width),
            pull_terms=np.zeros(coordinates.width),
            tilts=coordinates.tilts,
        )

    @property
    def width(self) -> int:
        return len(self.pull)

    @cached_property
    def nudges(self) -> Floats:
        return nudges_of(self.fingerprints)

    @cached_property
    def magnitudes(self) -> Matrix:
        return abs(self.matrix)

    @cached_property
    def column_sizes(self) -> Floats:
        return np.ravel(self.magnitudes.mean(axis=0))

    def residuals(self, point: Point) -> tuple[Floats, Floats]:
        """Those of the targets, with exact zeros for the tied rows; and those of the nudges."""
        residuals = self.targets - self.matrix @ point.coefficients
        residuals[np.abs(residuals) <= self.magnitudes @ point.blur] = 0.0
        return residuals, self.nudges - self.matrix @ point.nudge_coefficients

    def duals(self, point: Point) -> Floats:
        """The bound that each row's side of the point holds its dual variable to."""
        return self.bounds(are_above(*self.residuals(point)))

    def bounds(self, is_above: Mask) -> Floats:
        """Upper or lower. Products are quicker than a choice that no processor can predict."""
        return self.upper * is_above + self.lower * ~is_above

    def is_exact_between(self, first: Point, second: Point) -> bool:
        """Whether every row that stands for others is on the same side of both points."""
        if self.stand_ins is None:
            return False
        has_crossed = self.duals(first) != self.duals(second)
        return not (has_crossed[: len(self.stand_ins)] & self.stand_ins).any()

    def tilted_back(self) -> "Programme":
        """The same programme, with the opposite preference among its optima."""
        return replace(self, tilts=-self.tilts)


def are_above(residuals: Floats, nudge_residuals: Floats) -> Mask:
    return (residuals > 0) | ((residuals == 0) & (nudge_residuals > 0))
