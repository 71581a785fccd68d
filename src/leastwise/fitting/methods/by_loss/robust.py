"""Huber and MM regression, which give less weight to the rows that lie far from the fit."""

from abc import ABC
from dataclasses import replace
from operator import add
from typing import ClassVar, Literal

import numpy as np

from leastwise.core.blocks import Block
from leastwise.core.losses import HUBER_TUNING, Huber
from leastwise.figures import SET_ASIDE, LossRecord
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.methods.by_loss.explained import robustly_explained
from leastwise.fitting.methods.by_loss.method import ByLoss, Task
from leastwise.solvers.robust.basis import Basis
from leastwise.solvers.robust.fit import solve_huber
from leastwise.solvers.solution import Solution


class RobustRegression(ByLoss, ABC):
    """What the two share: a scale of the noise, and a weight for each row."""

    kind: ClassVar[Literal["huber", "mm"]]
    tuning: ClassVar[float]

    def describe(self, solution: Solution) -> LossRecord:
        return LossRecord(
            kind=self.kind,
            objective=None,
            converged=bool(solution.converged.all()),
            steps=int(solution.steps[0]),
            tuning=self.tuning,
            scale=float(solution.scales[0]),
        )

    def conclude(self, data: TrainingData, estimate: Estimate, solution: Solution) -> Estimate:
        assert estimate.loss
        rows = self.training_rows(data)
        record = estimate.loss.copy()
        record["rows_set_aside"] = rows.reduce(self._count_set_aside, add)
        explained = robustly_explained(estimate, rows, self.scoring)
        return replace(estimate, loss=record, explained=explained)

    def _count_set_aside(self, block: Block) -> int:
        residuals = block.targets[:, 0] - self.scoring.coefficients.predict(block)
        is_light = self.scoring.weights_in(block, residuals) < SET_ASIDE
        if block.weights is not None:
            is_light &= block.weights > 0
        return int(np.count_nonzero(is_light))


class HuberRegression(RobustRegression):
    """Implements `Method`, as R's `MASS::rlm` does."""

    kind = "huber"
    tuning = HUBER_TUNING

    def minimise(self, task: Task, start: Solution | None) -> Solution:
        return solve_huber(
            task.rows,
            Basis.of(task.moments, task.factorisation, intercept=task.intercept),
            Huber(self.tuning),
            by_frequency=task.by_frequency,
            start=start.coefficients() if start else None,
        )
