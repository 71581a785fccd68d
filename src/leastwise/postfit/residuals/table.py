"""The table of residuals: of the model's own training table, or of any that has the target."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from leastwise.core.passes import repays_compiling
from leastwise.errors import OptionError
from leastwise.options import ReadingOptions, ResidualOptions, TableOptions
from leastwise.parallel.dask_tasks import connected, is_dask
from leastwise.postfit.absorbed import for_workers, precision_of
from leastwise.postfit.new_rows import open_observed
from leastwise.postfit.residuals.measures import RowMeasures, why_no_influence
from leastwise.postfit.residuals.observed import ObservedRows, Observer
from leastwise.postfit.residuals.own_rows import own_rows
from leastwise.postfit.residuals.places import Places
from leastwise.postfit.residuals.training import bread_if_training
from leastwise.postfit.row_tables import RowTable
from leastwise.results import Result
from leastwise.support.files import PathLike, check_output
from leastwise.support.frames import Frame, TableSource
from leastwise.tables.scan import Scan
from leastwise.tables.sources.subset import Subset
from leastwise.tables.table import Table
from leastwise.tables.writing import write_table

if TYPE_CHECKING:
    from leastwise.design.dataset import Dataset
    from leastwise.fitting.provenance import Provenance


def residuals(
    result: Result,
    provenance: "Provenance",
    data: TableSource | None,
    options: ResidualOptions,
    inputs: Sequence[PathLike],
) -> Frame:
    """A frame or, with an output, None."""
    dataset = provenance.dataset
    is_of_training = data is None
    if options.output is not None:
        check_output(options.output, inputs)
    reading: TableOptions = options
    if data is None:
        if dataset is None:
            raise OptionError(
                "This model does not hold its training rows. Give them, as in residuals(data)."
            )
        reading = _as_in_training(dataset, options)
        data = getattr(_whole_table(dataset), "frame", None)
    with connected(reading.scheduler, reading.threads):
        if is_of_training:
            table = _of_training_table(result, provenance, reading, options)
        else:
            table = _row_table(result, dataset, data, reading, options.keep)
        if options.output is not None:
            with table.scan.blas_threads():
                write_table(table.pieces(), options.output, [*inputs, *table.scan.table.paths])
            return None
        return table.lazy(data) if is_dask(data) else table.frame(data)


def _of_training_table(
    result: Result, provenance: "Provenance", reading: TableOptions, options: ResidualOptions
) -> RowTable:
    """From the fit's own scan where that can serve, and otherwise by opening the table again."""
    dataset = provenance.dataset
    assert dataset
    needs_new_scan = options.keep or options.threads or options.scheduler
    if not needs_new_scan and (table := _from_own_scan(result, provenance)):
        return table
    dataset.check_unchanged(reopens=True)
    return _row_table(result, dataset, _whole_table(dataset), reading, options.keep)


def _from_own_scan(result: Result, provenance: "Provenance") -> RowTable | None:
    """None if the table must be opened again."""
    assert provenance.dataset
    if provenance.exposure is None or provenance.residuals is None:
        return None
    moments = provenance.exposure.estimate.moments
    residual_sum = moments.squared_error(result.slopes, result.intercept)
    rows = own_rows(result, provenance.dataset, residual_sum)
    if rows is None:
        return None
    bread = None if why_no_influence(result) else provenance.residuals.bread
    measures = RowMeasures(rows.observer, bread, compiled=repays_compiling(*rows.shape))
    return RowTable(rows.scan, measures, kept=(), reserved=())


def _row_table(
    result: Result,
    dataset: "Dataset | None",
    source: TableSource,
    options: TableOptions,
    keep: Sequence[str],
) -> RowTable:
    weights = result.summary.weights_column
    opened, kept = open_observed(result.design, source, options, keep=keep, weights=weights)
    scan, row_filter = opened
    measures = _measures(result, dataset, scan, Observer(for_workers(result), row_filter))
    return RowTable(scan, measures, kept, reserved=(*measures.names, "note"))


def _measures(
    result: Result, dataset: "Dataset | None", scan: Scan, every_row: Observer
) -> RowMeasures:
    """With influence, if the training rows are where the fit had them, or are all of the rows."""
    observers = [every_row]
    if dataset is not None and _leaves_rows_out(result, dataset):
        original = _whole_table(dataset)
        places = Places.of(dataset)
        if scan.table is original:
            observers = [every_row.at(places)]
        else:
            observers.insert(0, every_row.at(places.in_copy(original, scan.table)))
    if why_no_influence(result) is None:
        for observer in observers:
            if bread := bread_if_training(result, ObservedRows(scan, observer)):
                return RowMeasures(observer, bread, precision=precision_of(result))
    return RowMeasures(observers[-1], bread=None)


def _leaves_rows_out(result: Result, dataset: "Dataset") -> bool:
    """Whether any row of the fit's table did not train."""
    is_part = _whole_table(dataset) is not dataset.scan.table
    return is_part or dataset.splitter.shares.holds_out or result.summary.rows["dropped"] > 0


def _whole_table(dataset: "Dataset") -> Table:
    """With the rows that a condition left out."""
    table = dataset.scan.table
    return table.whole if isinstance(table, Subset) else table


def _as_in_training(dataset: "Dataset", options: ResidualOptions) -> TableOptions:
    """The fit's way of reading its table, which is not open to change."""
    defaults = ReadingOptions()
    for name in ReadingOptions.declarations():
        if getattr(options, name) != getattr(defaults, name):
            raise OptionError(f"{name} has no meaning without data: the table is read already.")
    return replace(
        dataset.options,
        threads=options.threads or dataset.options.threads,
        scheduler=options.scheduler or dataset.options.scheduler,
        quiet=options.quiet or dataset.options.quiet,
    )
