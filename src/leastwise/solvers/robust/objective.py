"""What is minimised at one scale s: s² Σ ρ(residual / s) + s · pointᵀ ridge point / 2."""

from dataclasses import dataclass
from operator import add
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.losses import Bisquare, Huber
from leastwise.solvers.robust.curvature import RememberedCurvature
from leastwise.solvers.robust.settled import Settled
from leastwise.solvers.robust.stretches import Stretch, Stretches

SmoothLoss = Huber | Bisquare


class Derivatives(NamedTuple):
    pull: Floats  # minus the gradient
    curvature: Floats
    drift: Floats  # how the pull changes with the scale, where the pull is zero

    def merge(self, other: "Derivatives") -> "Derivatives":
        return Derivatives(*map(add, self, other))


@dataclass(frozen=True, slots=True)
class Objective:
    rows: Stretches
    loss: SmoothLoss
    ridge: Floats | None = None
    settled: Settled | None = None  # further rows, under Huber's loss
    remembered: RememberedCurvature | None = None  # of `rows`, if they are one stretch

    def derivatives(self, point: Floats, scale: float, damping: float) -> Derivatives:
        """With no damping the curvature is Newton's, and with a damping of 1, reweighting's."""
        loss = self.loss

        def measure(stretch: Stretch) -> Derivatives:
            u = stretch.residuals(point) / scale
            slopes = loss.psi_slope(u)
            weights = loss.weight(u)
            damped = slopes + damping * (weights - slopes)
            return Derivatives(
                pull=scale * stretch.column_sums(weights * u),
                curvature=(self.remembered or stretch).cross_products(damped),
                drift=-stretch.column_sums(slopes * u),
            )

        of_rows = self.rows.reduce(measure, Derivatives.merge)
        if self.settled:
            of_settled = Derivatives(
                pull=self.settled.pull(point, loss.tuning * scale),
                curvature=self.settled.sums.cross,
                drift=-self.settled.products(point) / scale,
            )
            of_rows = of_rows.merge(of_settled)
        if self.ridge is None:
            return of_rows
        return of_rows._replace(
            pull=of_rows.pull - scale * (self.ridge @ point),
            curvature=of_rows.curvature + scale * self.ridge,
        )

    def gain(self, point: Floats, scale: float, step: Floats) -> float:
        """How much lower the objective is after the step, over s²."""
        loss = self.loss

        def measure(stretch: Stretch) -> float:
            moves = stretch.design @ (step / scale)
            # The loss is straight beyond this reach, so a wild row's cost need not swamp the rest.
            reach = np.abs(moves) + loss.tuning
            u = np.minimum(np.maximum(stretch.residuals(point) / scale, -reach), reach)
            return float(stretch.counted(loss.rho(u) - loss.rho(u - moves)).sum())

        gain = self.rows.reduce(measure, add)
        if self.settled:
            pull = self.settled.pull(point + step / 2, loss.tuning * scale)
            gain += float((pull / scale) @ (step / scale))
        if self.ridge is None:
            return gain
        return gain - float(step @ self.ridge @ (point + step / 2)) / scale
