"""Descent at every batch size and rate of a grid."""

from leastwise.descent.grid import GridPoint, run_grid
from leastwise.descent.optimality_gap import OptimalityGap
from leastwise.descent.ranges import batch_sizes, learning_rates
from leastwise.descent.stopping import StopRule
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.methods.descent import DescentMethod, with_validation_rows
from leastwise.fitting.standard_errors.refusals import check_inference
from leastwise.options import ModelOptions, SweepOptions
from leastwise.sweep_result import FINISHED_STATUSES, ranks_by_error

# The rows that each run may visit, unless the user sets the epochs. A sweep makes many runs, so
# this is less than a single fit gets.
RUN_ROW_BUDGET = 2e7


class BestOfGrid(DescentMethod):
    """Implements `Method`: descend at every setting, and keep the best run. Remembers them all."""

    def __init__(self, options: SweepOptions) -> None:
        self.batch_sizes = batch_sizes(options.batch_sizes)
        self.learning_rates = learning_rates(options.learning_rates)
        check_inference(options)
        super().__init__(options, options.stop or "direct")

        # Filled in by `fit`.
        self.points: list[GridPoint] = []
        self.best: GridPoint | None = None
        self.direct_errors: dict[str, float] = {}

    def hold_out(self, options: ModelOptions) -> ModelOptions:
        return super().hold_out(with_validation_rows(options))

    def fit(self, data: TrainingData) -> Estimate:
        """The best run's estimate or, if no run finishes, the exact one."""
        exact_fits = self.solve(data)
        problem = self.set_up(data, exact_fits)
        rule = StopRule.of(
            self.options,
            default_kind=self.stop,
            rate_is_fixed=True,
            rows=problem.batches.count,
            row_budget=RUN_ROW_BUDGET,
        )
        self.points = run_grid(
            problem,
            rule,
            self.batch_sizes,
            self.learning_rates,
            threads=self.options.threads,
            quiet=self.options.quiet,
        )
        self.best = _best(self.points, self.stop)
        self.direct_errors = _direct_errors(problem.optimality_gap)
        if self.best is None:
            return self.estimate(data, exact_fits)
        return self.conclude(data, exact_fits, problem, self.best.run, rule)


def _best(points: list[GridPoint], stop: str) -> GridPoint | None:
    finished = [point for point in points if point.run.status in FINISHED_STATUSES]
    cost = GridPoint.error if ranks_by_error(stop) else GridPoint.seconds
    return min(finished, key=cost, default=None)


def _direct_errors(gap: OptimalityGap) -> dict[str, float]:
    errors = {"train_rmse": gap.best_error**0.5}
    if gap.best_validation_error is not None:
        errors["validation_rmse"] = gap.best_validation_error**0.5
    return errors
