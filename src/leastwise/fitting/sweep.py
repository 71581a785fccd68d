"""A sweep on a table: the grid's runs, and the whole result of the best."""

from typing import Any

from leastwise.descent.grid import Cell, batch_sizes, learning_rates, run_grid
from leastwise.figures import defined
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.entry import fit_table_by
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.fitted import Provenance
from leastwise.fitting.methods.descent import DescentMethod, with_validation_rows
from leastwise.fitting.standard_errors import check_inference
from leastwise.options import ModelOptions, SweepOptions
from leastwise.results import SweepResult
from leastwise.support.frames import TableSource


class BestOfGrid(DescentMethod):
    """Implements `Method`: descend at every setting, and keep the best run. Remembers them all."""

    def __init__(self, options: SweepOptions) -> None:
        self.batch_sizes = batch_sizes(options.batch_sizes)
        self.learning_rates = learning_rates(options.learning_rates)
        check_inference(options)
        super().__init__(options, options.stop or "direct")
        self.cells: list[Cell] = []
        self.best: Cell | None = None
        self.direct: dict[str, float] = {}

    def hold_out(self, options: ModelOptions) -> ModelOptions:
        return super().hold_out(with_validation_rows(options, "direct"))

    def fit(self, data: TrainingData) -> Estimate:
        """The best run's estimate or, if no run finishes, the exact one."""
        solved = self.solve(data)
        problem = self.set_up(data, solved)
        rule = problem.rule("direct", True, 2e7)
        self.cells = run_grid(
            problem,
            rule,
            self.batch_sizes,
            self.learning_rates,
            self.options.threads,
            self.options.quiet,
        )
        finished = [cell for cell in self.cells if cell.run.status in ("converged", "completed")]
        merit = Cell.error if self.stop in ("never", "patience") else Cell.seconds
        self.best = min(finished, key=merit, default=None)
        gap = problem.optimality_gap
        self.direct = {"train_rmse": gap.best_error**0.5}
        if gap.best_validation_error is not None:
            self.direct["validation_rmse"] = gap.best_validation_error**0.5
        if self.best is None:
            return self.estimate(data, solved)
        return self.conclude(data, solved, problem, self.best.run, rule)


def sweep_table(
    source: TableSource, formula: str | None, options: SweepOptions
) -> tuple[SweepResult, Provenance]:
    method = BestOfGrid(options)
    result, provenance = fit_table_by(method, source, formula, options)
    swept = SweepResult(
        runs=[_record(cell) for cell in method.cells],
        best=method.cells.index(method.best) if method.best else None,
        result=result,
        direct=method.direct,
        stop=method.stop,
    )
    return swept, provenance


def _record(cell: Cell) -> dict[str, Any]:
    run = cell.run
    kept = run.history[run.best_epoch - 1]
    errors = {"train_rmse": defined(kept.train_rmse)}
    if kept.validation_rmse is not None:
        errors["validation_rmse"] = defined(kept.validation_rmse)
    return {
        "batch_size": cell.batch_size,
        "learning_rate": cell.rate,
        "status": run.status,
        "epochs": len(run.history),
        "seconds": cell.seconds(),
        **errors,
        "history": run.history,
    }
