"""Huber's loss as scikit-learn has it: with a ridge, and the scale as one more unknown."""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.core.factorisation import factorise
from leastwise.core.losses import Huber
from leastwise.core.moments import DenseMoments
from leastwise.core.passes import NotFiniteError, provisional_centre
from leastwise.core.rows import Rows
from leastwise.solvers.direct import along_relations, shortest
from leastwise.solvers.robust.basis import Basis
from leastwise.solvers.robust.fit import solve_huber
from leastwise.solvers.robust.scales import concomitant_scale
from leastwise.solvers.solution import Solution


@dataclass(frozen=True, slots=True)
class ConcomitantProblem:
    """Minimise Σ s + 2 s ρ(residual / s), plus alpha · |slopes|², which is convex (Owen, 2007)."""

    loss: Huber
    alpha: float
    intercept: bool
    most_steps: int

    def solve(self, rows: Rows, moments: DenseMoments, start: Coefficients | None) -> Solution:
        """Where the columns are redundant, the shortest of the slopes that fit alike."""
        factorisation = factorise(moments if self.intercept else moments.about_zero())
        basis = Basis.of(moments, factorisation, intercept=self.intercept)
        to_slopes = np.zeros((basis.width, basis.size))
        to_slopes[basis.columns] = basis.kept_slopes(np.eye(basis.size))
        to_slopes -= along_relations(to_slopes, basis.relations)
        solution = solve_huber(
            rows,
            basis,
            self.loss,
            by_frequency=True,
            start=start,
            rule=concomitant_scale,
            ridge=self.alpha * (to_slopes.T @ to_slopes) if self.alpha else None,
            most_steps=self.most_steps,
        )
        return shortest(solution, basis.relations, basis.means)


@dataclass(frozen=True, slots=True)
class RowSpace:
    """Wide rows in orthonormal directions that span them. Slopes in any other only add penalty."""

    block: Block
    directions: Floats  # features × rows
    origin: Floats

    @classmethod
    def of(cls, block: Block, *, intercept: bool) -> "RowSpace":
        block = replace(block, dense=block.features().astype(np.float64), sparse=None)
        if not np.isfinite(block.dense).all():
            raise NotFiniteError
        origin = provisional_centre(block)[:-1] * intercept
        directions, triangle = np.linalg.qr((block.dense - origin).T)
        return cls(block=replace(block, dense=triangle.T), directions=directions, origin=origin)

    def widened(self, solution: Solution) -> Solution:
        """A fit of these rows, in the original columns."""
        slopes = self.directions @ solution.slopes
        intercepts = solution.intercepts - self.origin @ slopes
        return solution._replace(slopes=slopes, intercepts=intercepts)
