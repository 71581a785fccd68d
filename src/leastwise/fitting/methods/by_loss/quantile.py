"""Quantile regression."""

import math
from collections.abc import Iterator
from dataclasses import replace
from operator import add

from leastwise.core.blocks import Block
from leastwise.errors import DataError
from leastwise.figures import LossRecord
from leastwise.findings import Finding, note
from leastwise.fitting.data.protocol import TrainingData, observations
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.methods.by_loss.explained import explained_by_quantile
from leastwise.fitting.methods.by_loss.method import ByLoss, Task
from leastwise.fitting.methods.by_loss.scoring import total
from leastwise.fitting.methods.least_squares.method import ExactFits
from leastwise.fitting.submodels import Submodels
from leastwise.options import ModelOptions
from leastwise.solvers.quantile.fit import solve_quantile
from leastwise.solvers.solution import Solution
from leastwise.support.wording import counted, figure

MEDIAN = 0.5
QUARTILE = 0.25  # a quantile nearer the middle is short of rows only if the whole fit is

FEWEST_BEYOND = 10  # with fewer rows beyond it, a fit follows single rows
FEWEST_BEYOND_PER_COEFFICIENT = 2  # likewise
SLACK = 1 + 1e-9  # since 1 − 0.9 is a little less than a tenth


class QuantileRegression(ByLoss):
    """Implements `Method`, as R's `quantreg::rq` does."""

    def __init__(self, options: ModelOptions) -> None:
        super().__init__(options)
        self.quantile = float(options.quantile or MEDIAN)
        self._tail = min(self.quantile, 1 - self.quantile) * SLACK
        self._side = "above" if self.quantile > MEDIAN else "below"

    def solve(self, data: TrainingData) -> ExactFits:
        """With less than a row beyond it, a quantile cannot be told from one further out."""
        exact_fits = super().solve(data)
        count = observations(data, exact_fits.optimum.moments)
        if self._tail < QUARTILE and count * self._tail < 1:
            raise DataError(
                f"--quantile {self.quantile} is too extreme for {figure(count)} training rows: "
                f"less than one of them would lie {self._side} it. It takes at least "
                f"{math.ceil(1 / self._tail):,} rows. Use a quantile nearer to 0.5."
            )
        return exact_fits

    def minimise(self, task: Task, start: Solution | None) -> Solution:
        return solve_quantile(
            task.rows,
            task.moments,
            task.factorisation,
            self.quantile,
            intercept=task.intercept,
            start=start.coefficients() if start else None,
        )

    def describe(self, solution: Solution) -> LossRecord:
        return LossRecord(
            kind="quantile",
            objective=None,
            converged=bool(solution.converged.all()),
            steps=int(solution.steps[0]),
            quantile=self.quantile,
        )

    def conclude(self, data: TrainingData, estimate: Estimate, solution: Solution) -> Estimate:
        errors = self.training_errors(data)
        objective = sum(error.model.loss for error in errors)
        baseline = sum(error.constant.loss for error in errors)
        if not Submodels(estimate).has_constant:
            baseline = self.training_rows(data).reduce(self._loss_of_zero, add)
        return replace(
            estimate,
            explained=explained_by_quantile(estimate, objective, baseline),
            findings=[*estimate.findings, *self._findings(data, estimate, solution)],
        )

    def _loss_of_zero(self, block: Block) -> float:
        return total(self.scoring.loss.rho(block.targets[:, 0]), block.weights)

    def _findings(
        self, data: TrainingData, estimate: Estimate, solution: Solution
    ) -> Iterator[Finding]:
        coefficients = int(estimate.kept.sum()) + data.intercept
        beyond = observations(data, estimate.moments) * self._tail
        needed = max(FEWEST_BEYOND, FEWEST_BEYOND_PER_COEFFICIENT * coefficients)
        if self._tail < QUARTILE and beyond < needed:
            message = (
                f"The {self.quantile} quantile has only about {counted(round(beyond), 'row')} "
                f"{self._side} it, for {counted(coefficients, 'coefficient')}. So the fit follows "
                "single rows, and any standard errors are rough. "
                "Use more rows, or a quantile nearer to 0.5."
            )
            yield Finding("extreme_quantile", message, evidence={"rows_beyond": beyond / SLACK})
        if not solution.unique.all():
            yield note(
                "not_unique",
                "Other coefficients have exactly the same loss, as can happen with ties or "
                "categories. Of them all, these predict the lowest on average.",
            )
