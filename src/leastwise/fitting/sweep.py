"""A sweep on a table: the grid's runs, and the whole result of the best."""

from typing import Any

from leastwise.descent.grid import Cell, batch_sizes, learning_rates, run_grid
from leastwise.fitting.examining import check_inference
from leastwise.fitting.methods.descent import conclude, make_descent_problem, with_validation_rows
from leastwise.fitting.pipeline import Provenance, finish
from leastwise.fitting.solving import solve_table
from leastwise.fitting.summary import defined
from leastwise.options import SweepOptions
from leastwise.results import SweepResult


def sweep_table(
    data: Any, formula: str | None, options: SweepOptions
) -> tuple[SweepResult, Provenance]:
    stop, sizes, rates = (
        options.stop or "direct",
        batch_sizes(options.batch_sizes),
        learning_rates(options.learning_rates),
    )
    check_inference(options)
    solved = solve_table(data, formula, with_validation_rows(options, "direct"))
    descent_problem = make_descent_problem(solved, options, stop)
    rule = descent_problem.rule("direct", True, 2e7)
    cells = run_grid(descent_problem, rule, sizes, rates, options.threads, options.quiet)

    finished = [cell for cell in cells if cell.run.status in ("converged", "completed")]
    best = min(
        finished, key=Cell.error if stop in ("never", "patience") else Cell.seconds, default=None
    )
    result, provenance = finish(
        solved, conclude(solved, descent_problem, best.run, rule) if best else None
    )
    optimality_gap = descent_problem.optimality_gap
    direct = {"train_rmse": optimality_gap.best_error**0.5}
    if optimality_gap.best_validation_error is not None:
        direct["validation_rmse"] = optimality_gap.best_validation_error**0.5
    return SweepResult(
        [_record(cell) for cell in cells], cells.index(best) if best else None, result, direct, stop
    ), provenance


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
