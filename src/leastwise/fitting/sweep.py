"""A sweep on a table: the grid's runs, and the whole result of the best."""

from leastwise.descent.grid import GridPoint
from leastwise.design.parsing.tokens import has_instruments
from leastwise.errors import OptionError
from leastwise.figures import defined
from leastwise.fitting.entry import fit_table_by
from leastwise.fitting.methods.grid import BestOfGrid
from leastwise.fitting.provenance import Provenance
from leastwise.options import SweepOptions
from leastwise.support.frames import TableSource
from leastwise.sweep_result import SweepResult, SweepRun


def sweep_table(
    source: TableSource, formula: str | None, options: SweepOptions
) -> tuple[SweepResult, Provenance]:
    """Descend at every batch size and rate, and examine the best run as any other fit."""
    if has_instruments(formula):
        raise OptionError("A sweep runs descent, which cannot fit instruments. Use fit.")
    options.refuse_loss_with("a sweep, which runs descent on squared errors", "Use fit.")
    method = BestOfGrid(options)
    result, provenance = fit_table_by(method, source, formula, options)
    swept = SweepResult(
        runs=[_record(point) for point in method.points],
        best=method.points.index(method.best) if method.best else None,
        result=result.whole,
        direct=method.direct_errors,
        stop=method.stop,
    )
    return swept, provenance


def _record(point: GridPoint) -> SweepRun:
    run = point.run
    kept = run.kept_epoch
    record = SweepRun(
        batch_size=point.batch_size,
        learning_rate=point.rate,
        status=run.status,
        epochs=len(run.history),
        seconds=point.seconds(),
        train_rmse=defined(kept.train_rmse),
        history=run.history,
    )
    if kept.validation_rmse is not None:
        record["validation_rmse"] = defined(kept.validation_rmse)
    return record
