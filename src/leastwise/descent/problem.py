"""One fit by descent, from the options to a run, and the words for how it ended."""

import math
from dataclasses import dataclass
from typing import Any

from leastwise.core.moments import DenseMoments
from leastwise.core.rows import ArrayRows
from leastwise.descent.backends import Objective, backend_maker
from leastwise.descent.batches import Batches, RowOrder
from leastwise.descent.loop import NEAR_OPTIMUM, Rule, Run, descend
from leastwise.descent.optimality_gap import OptimalityGap
from leastwise.descent.schedule import choose_schedule, stable_rate
from leastwise.descent.spool import Spool
from leastwise.errors import DivergenceError
from leastwise.options import DescentOptions, TrainingOptions
from leastwise.support.progress import Progress
from leastwise.support.wording import counted, figure

USUAL_FACTOR = 1.001
FIXED_EPOCHS = 100


@dataclass(frozen=True)
class DescentProblem:
    """Everything that runs on one data set share."""

    batches: Batches
    optimality_gap: OptimalityGap
    options: TrainingOptions
    seed: int

    @classmethod
    def of(
        cls,
        rows: ArrayRows | Spool,
        optimality_gap: OptimalityGap,
        moments: DenseMoments,
        options: TrainingOptions,
        seed: int,
    ) -> "DescentProblem":
        objective = Objective(
            optimality_gap.scaling, optimality_gap.decay, moments.total_weight / moments.rows
        )
        return cls(
            Batches(rows, objective, backend_maker(options.backend, options.device)),
            optimality_gap,
            options,
            seed,
        )

    def order(self) -> RowOrder:
        return RowOrder(None if self.options.no_shuffle else self.seed)

    def rule(self, default_stop: str, rate_is_fixed: bool, row_budget: float) -> Rule:
        """Unless the user sets one, the limit on epochs falls as the rows grow, so that a lost cause ends."""
        options, kind = self.options, self.options.stop or default_stop
        limit = (
            FIXED_EPOCHS
            if kind == "never"
            else int(min(10_000, max(row_budget / self.batches.count, row_budget / 1e6)))
        )
        factor = options.stop_factor or (
            USUAL_FACTOR if rate_is_fixed or kind == "direct" else None
        )
        return Rule(kind, options.epochs or limit, factor, options.patience)

    def is_at_optimum(self, run: Run) -> bool:
        return run.excess <= max(
            NEAR_OPTIMUM * self.optimality_gap.noise, self.optimality_gap.floor
        )

    def fit(self, options: DescentOptions, quiet: bool) -> tuple[Run, Rule]:
        """Raises DivergenceError rather than return weights that blew up."""
        schedule = choose_schedule(
            options.batch_size,
            options.learning_rate,
            options.momentum,
            self.batches,
            self.optimality_gap,
        )
        rule = self.rule("optimum", options.learning_rate != "auto", 5e8)
        with Progress("Descending", rule.epochs, "epochs", quiet) as progress:
            (run,) = descend(
                self.batches, self.optimality_gap, schedule, rule, self.order(), progress.advance
            )
        self.refuse_divergence(run)
        return run, rule

    def refuse_divergence(self, run: Run) -> None:
        if run.status != "diverged":
            return
        assert run.step_settings
        size, (rate,), momentum = run.step_settings
        size, reached = min(size, self.batches.count), run.history[-1].train_rmse
        growth = f"went from {figure(math.sqrt(self.optimality_gap.starting_error))} to {figure(reached)}"
        stable = stable_rate(
            size, min(max(momentum, 0.0), 0.999), self.batches, self.optimality_gap
        )
        advice = f"A rate of {stable:g} is stable here. Use --learning-rate {stable:g}, or leave the rate on auto."
        if getattr(self.options, "learning_rate", None) == "auto":
            advice = "The columns are too unequal, or too nearly collinear. Use --scale standard, or the direct solver."
        raise DivergenceError(
            f"Descent diverged in epoch {len(run.history)}: at rate {rate:g} with batches of {size:,}, training RMSE "
            f"{growth if math.isfinite(reached) else 'overflowed'}.\n{advice}",
            {
                "status": "diverged",
                "epochs": len(run.history),
                "stable_rate": stable,
                "history": history_records(run),
            },
        )

    def shortfall(self, run: Run, rule: Rule) -> str:
        """How far off a run is that missed its stop rule."""
        last, optimality_gap = run.history[-1], self.optimality_gap
        if rule.kind == "direct":
            best = figure(math.sqrt(optimality_gap.best_validation_error or 0), 6)
            gap = f"validation RMSE is {figure(last.validation_rmse, 6)}, against the direct solution's {best}"
        else:
            best = figure(math.sqrt(optimality_gap.best_error), 6)
            gap = f"training RMSE is {figure(last.train_rmse, 6)}, against {best} at the optimum"
        if last.distance is not None:
            gap += (
                f", and the weights are {figure(last.distance, 3)} standard errors from the optimum"
            )
        return (
            f"Descent did not meet its stop rule ({rule.kind}) in {counted(rule.epochs, 'epoch')}: {gap}. "
            "Allow more epochs, or leave the batch size, rate and scale at their defaults."
        )


def history_records(run: Run) -> list[dict[str, Any]]:
    """For JSON: what does not apply is absent, and what overflowed is null."""
    names = [
        name
        for name in run.history[0]._fields
        if name != "validation_rmse" or run.history[0].validation_rmse is not None
    ]
    records = [{name: getattr(epoch, name) for name in names} for epoch in run.history]
    records[-1] = {
        name: value if value is None or math.isfinite(value) else None
        for name, value in records[-1].items()
    }
    return records
