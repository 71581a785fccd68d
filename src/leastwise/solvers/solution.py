"""What every solver returns."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple, Protocol

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.coefficients import Coefficients
from leastwise.core.moments import DenseMoments


class Iteration(Enum):
    """The iterative methods, each with its own kind of step."""

    CONJUGATE_GRADIENTS = auto()
    COORDINATE_DESCENT = auto()
    SIMPLEX = auto()
    REWEIGHTING = auto()


class Correction(Protocol):
    """What a solver learned from the rows that their float64 moments could not tell it."""

    @property
    def is_slight(self) -> bool:
        """Whether the corrected moments are good enough to add any rows to."""

    def carried_into(self, moments: DenseMoments) -> DenseMoments:
        """The moments, made to agree with what was learned."""


class Solution(NamedTuple):
    """One or more fits, and how the solver fared.

    There is a fit for each target or, along a path, for each strength of the penalty. `steps`,
    `gaps`, `converged`, `unique` and `scales` have an entry for each fit, or are empty if the
    solver has none to give.
    """

    slopes: Floats  # features × fits
    intercepts: Floats
    rank: int | None = None  # of the features, where the solver finds it out
    iteration: Iteration | None = None  # None for an answer in closed form
    steps: Integers = np.zeros(0, np.int64)
    gaps: Floats = np.zeros(0)  # duality gaps, as shares of the target's variance
    converged: Mask = np.zeros(0, bool)
    unique: Mask = np.zeros(0, bool)  # whether no other coefficients do equally well
    scales: Floats = np.zeros(0)  # of a robust fit's residuals; 0 if it fits most rows exactly
    corrected: Correction | None = None  # if the rows gave digits that the moments lack

    @classmethod
    def join(cls, solutions: Sequence["Solution"]) -> "Solution":
        """The fits of several solutions by one solver, side by side."""
        first = solutions[0]
        if len(solutions) == 1:
            return first
        return cls(
            slopes=np.hstack([solution.slopes for solution in solutions]),
            intercepts=np.concatenate([solution.intercepts for solution in solutions]),
            rank=first.rank,
            iteration=first.iteration,
            steps=np.concatenate([solution.steps for solution in solutions]),
            gaps=np.concatenate([solution.gaps for solution in solutions]),
            converged=np.concatenate([solution.converged for solution in solutions]),
            unique=np.concatenate([solution.unique for solution in solutions]),
            scales=np.concatenate([solution.scales for solution in solutions]),
        )

    def only(self, fit: int) -> "Solution":
        """One of the fits, with its status."""
        chosen = slice(fit, fit + 1)
        return Solution(
            slopes=self.slopes[:, chosen].copy(),  # a view would keep the whole path in memory
            intercepts=self.intercepts[chosen],
            rank=self.rank,
            iteration=self.iteration,
            steps=self.steps[chosen],
            gaps=self.gaps[chosen],
            converged=self.converged[chosen],
            unique=self.unique[chosen],
            scales=self.scales[chosen],
        )

    def coefficients(self, fit: int = 0) -> Coefficients:
        """One of the fits, as a function of the solver's columns."""
        return Coefficients(
            slopes=self.slopes[:, fit],
            intercept=float(self.intercepts[fit]),
            unseen=np.zeros(len(self.slopes), bool),
        )

    def shortfall(self) -> str | None:
        """A warning for the user, if any fit stopped short of its optimum."""
        if self.converged.all():
            return None
        steps = self.steps.max()
        if self.iteration is Iteration.SIMPLEX:
            return (
                f"The quantile fit could not be proved optimal after {steps:,} pivots. "
                "Remove columns that are nearly redundant."
            )
        if self.iteration is Iteration.CONJUGATE_GRADIENTS:
            return (
                f"Conjugate gradients stopped short of the optimum after {steps:,} steps. "
                "Use a larger alpha."
            )
        if self.iteration is Iteration.REWEIGHTING:
            return (
                f"The robust fit had not settled after {steps:,} steps, so its coefficients and "
                "scale are short of the optimum."
            )
        return (
            f"Coordinate descent stopped after {steps:,} sweeps, short of the optimum by up to "
            f"{self.gaps.max():.1e} of the target's variance. "
            "Use a stronger penalty, or allow more sweeps."
        )
