"""Predictions for the rows of a table: one for each, with an interval and a note."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats, Mask
from leastwise.core.blocks import Block
from leastwise.design.row_filter import RowFilter
from leastwise.design.sample import draw_sample
from leastwise.design.specification import replay
from leastwise.diagnostics.residuals import Residuals, training_sample
from leastwise.errors import DataError, OptionError
from leastwise.options import PredictOptions, TableOptions
from leastwise.parallel.dask_tasks import connected
from leastwise.parallel.threads import thread_count
from leastwise.results import Result
from leastwise.support.files import PathLike
from leastwise.support.wording import counted, quoted
from leastwise.tables.cells.column_types import ColumnType
from leastwise.tables.names import loose
from leastwise.tables.scan import Reader, Scan
from leastwise.tables.sources.frames import as_frame
from leastwise.tables.sources.opening import open_table
from leastwise.tables.table import Chunk, Request, Table
from leastwise.tables.writing import write_table

OUTPUT_COLUMNS = ("prediction", "lower", "upper", "note")


def open_new_rows(
    result: Result,
    data: Any,
    options: TableOptions,
    keep: Sequence[str] = (),
    weighted: bool = False,
) -> tuple[Scan, Reader, dict[str, str]]:
    """The table, a reader for the model's columns in it, and the output name of each column to keep."""
    design, options = result.design, replace(options, na=(*result.design.na, *options.na))
    table, column_types = open_table(data, options, design.column_types), dict(design.column_types)
    if weighted and design.weights and loose(design.weights) in map(loose, table.names):
        column_types.setdefault(design.weights, ColumnType("number"))
    kept = {
        name: f"input_{name}" if name in OUTPUT_COLUMNS else name for name in map(table.find, keep)
    }
    return *replay(
        table, column_types, Request(tuple(kept), frozenset(kept), empty_rows=True), options
    ), kept


def residuals_of(result: Result, data: Any) -> Residuals:
    """A sample of a table that has the target too, for the charts of a model that holds no rows."""
    design, options, covariance = (
        result.design,
        TableOptions(na=result.design.na),
        result.covariance,
    )
    column_types = design.column_types | {design.encoding.target.column: ColumnType("number")}
    scan, reader = replay(
        open_table(data, options, column_types), column_types, Request(()), options
    )
    required = tuple(
        name
        for name in column_types
        if not reader.is_category(name) and name not in design.encoding.fills
    )
    sample = draw_sample([(scan, RowFilter(reader, required, False, None, 0))], design.encoding)
    if not len(known := np.flatnonzero(~sample.block.uses(design.is_unseen))):
        raise DataError(f"No row of {scan.table.label} has both a target and a prediction.")
    unit = None
    if (
        covariance
        and covariance.row_variance
        and result.summary.std_errors == "classical"
        and not covariance.withheld
    ):
        unit = replace(covariance, root=covariance.root / np.sqrt(covariance.row_variance))
    return Residuals(
        sample=training_sample(sample.take(known), training_folds=1),
        coefficients=result.coefficients,
        matrix_columns=list(design.matrix_columns),
        bread=unit,
        by_frequency=False,
    )


def design_matrix(result: Result, data: Any, options: TableOptions) -> Floats:
    """A column for each slope. A row that gets no prediction is all NaN."""
    scan, reader, _ = open_new_rows(result, data, options)
    design, pieces = result.design, []
    for chunk in scan.chunks():
        block = design.encoding.encode(chunk, reader, with_target=False)
        pieces.append(block.features()[:, list(design.matrix_columns)])
        pieces[-1][block.uses(design.is_unseen) | np.isnan(pieces[-1]).any(axis=1)] = np.nan
    return np.ascontiguousarray(pieces[0] if len(pieces) == 1 else np.vstack(pieces))


def _predictor(result: Result, data: Any, options: PredictOptions) -> tuple[Scan, "Predictor"]:
    if options.interval is None and options.interval_kind != "auto":
        raise OptionError("interval_kind needs a level too, such as --interval 0.95.")
    scan, reader, kept = open_new_rows(
        result, data, options, options.keep, weighted=options.interval is not None
    )
    kind = options.interval_kind
    if kind == "auto":
        is_reached = result.conformal and result.conformal.reaches(options.interval or 0)
        kind = (
            str(result.summary.statistics.get("interval_kind"))
            if is_reached or not result.covariance
            else "row"
        )
    return scan, Predictor(result, reader, options.interval, kind, kept)


def predictions(
    result: Result, data: Any, options: PredictOptions
) -> tuple[Table, Iterator[pl.DataFrame]]:
    """The table that is read, and its predictions, a frame for each part."""
    scan, predictor = _predictor(result, data, options)
    return scan.table, scan.map(predictor)


def lazy_predictions(result: Result, frame: Any, options: PredictOptions) -> Any:
    """For a Dask frame, a Dask frame with the same partitions and index."""
    from leastwise.tables.sources.distributed import partition_chunks

    scan, predictor = _predictor(result, frame, options)
    request, firsts = scan.request, list(accumulate(scan.table.lengths, initial=0))  # type: ignore[attr-defined]

    def predict(partition: Any, partition_info: Any = None) -> Any:
        first = firsts[partition_info["number"]] if partition_info else 0
        predicted = pl.concat(
            map(predictor, partition_chunks(partition, "the frame", first, request))
        )
        return as_frame(predicted, "pandas", partition.index).astype({"note": object})

    return frame.map_partitions(predict, meta=predict(frame._meta))


def write_predictions(
    result: Result, data: Any, options: PredictOptions, inputs: Sequence[PathLike] = ()
) -> list[str]:
    """Write them part by part, never over the data or the other `inputs`. Returns notes for the user."""
    rows = noted = 0

    def counting(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        nonlocal rows, noted
        for frame in frames:
            rows, noted = rows + len(frame), noted + len(frame) - frame["note"].null_count()
            yield frame

    with connected(options.scheduler, thread_count(options.threads)):
        table, frames = predictions(result, data, options)
        write_table(counting(frames), options.output, [*inputs, *table.paths])
    return [
        *table.notes(),
        *[f"See the note column for {noted:,} of {counted(rows, 'row')}."] * bool(noted),
    ]


@dataclass(frozen=True)
class Predictor:
    result: Result
    reader: Reader
    interval: float | None
    kind: str
    kept: dict[str, str]

    def __call__(self, chunk: Chunk) -> pl.DataFrame:
        design = self.result.design
        block = design.encoding.encode(chunk, self.reader, with_target=False)
        notes, unseen = _Notes(chunk.count), block.uses(design.is_unseen)
        values = self.result.coefficients.predict(block)
        values[unseen] = np.nan
        self._explain(chunk, notes, unseen)
        columns = {"prediction": values}
        if self.interval is not None:
            margins = self._margins(chunk, block, values, self.interval)
            notes.add(
                np.isnan(margins) & ~np.isnan(values), "no interval: " + self._why_no_interval()
            )
            columns |= {"lower": values - margins, "upper": values + margins}
        restored = {
            name: design.encoding.target.restore(column) for name, column in columns.items()
        }
        if design.encoding.target.steps:
            beyond = np.isinf(restored["prediction"])
            notes.add(beyond, "the prediction is beyond the range of the target's transform")
            restored["prediction"][beyond] = np.nan
        kept = [chunk.series(name).alias(output) for name, output in self.kept.items()]
        return pl.DataFrame(
            [
                *kept,
                *(pl.Series(*entry, nan_to_null=True) for entry in restored.items()),
                notes.series(),
            ]
        )

    def _margins(self, chunk: Chunk, block: Block, fitted: Floats, level: float) -> Floats:
        covariance, conformal = self.result.covariance, self.result.conformal
        if self.kind == "conformal" and conformal:
            return conformal.margins(fitted, level) / np.sqrt(self._relative_weights(chunk))
        if self.kind == "conformal" or covariance is None:
            return np.full(len(block), np.nan)
        variances = covariance.row_variances(block, self.result.design.matrix_columns)
        if self.kind != "mean":
            variances += covariance.row_variance / self._relative_weights(chunk)
        return covariance.critical_value(level) * np.sqrt(variances)

    def _relative_weights(self, chunk: Chunk) -> Floats | float:
        """A new row is as precise as its weight says or, with none, as the typical training row."""
        column = self.result.design.weights
        if column not in self.reader.column_types:
            return 1.0
        weights = self.reader.numbers(chunk, column).values
        if (weights < 0).any():
            place = self.reader.place(chunk, int((weights < 0).argmax()), column)
            raise DataError(f"{place}: the weight is negative.")
        return np.where(weights > 0, weights / self.result.design.typical_weight, 1.0)

    def _why_no_interval(self) -> str:
        summary = self.result.summary
        if self.kind == "conformal":
            return "too few rows were held out for a conformal interval at this level"
        if summary.std_errors and any(finding.kind == "withheld" for finding in summary.findings):
            return "a level has under 5 training rows, and a saved model hides them"
        return "the model has no standard errors"

    def _explain(self, chunk: Chunk, notes: "_Notes", unseen: Mask) -> None:
        design = self.result.design
        for column, (low, high) in design.limits.items():
            numbers = self.reader.numbers(chunk, column)
            if numbers.missing:
                imputed = " and was imputed" if column in design.encoding.fills else ""
                notes.add(np.isnan(numbers.values), f"{quoted(column)} is missing{imputed}")
            if numbers.low < low or numbers.high > high:
                notes.add(
                    (numbers.values < low) | (numbers.values > high),
                    f"{quoted(column)} is far outside the training range",
                )
        unexplained = unseen.copy()
        for column, known in design.encoding.levels.items() if unseen.any() else ():
            levels = self.reader.levels(chunk, column)
            is_new = np.array(
                [design.encoding.code(column, name) == len(known) for name in levels.names]
            )[levels.codes]
            messages = np.array(
                [f"{quoted(column)} has the unseen level {quoted(name)}" for name in levels.names],
                object,
            )
            notes.add(is_new, messages[levels.codes[is_new]])
            unexplained &= ~is_new
        notes.add(unexplained, "no training row had this combination of levels")


class _Notes:
    """Most rows have none, so nothing is allocated until one does."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.texts: Any = None

    def add(self, rows: Mask, message: Any) -> None:
        if rows.any():
            self.texts = np.full(self.count, "", object) if self.texts is None else self.texts
            self.texts[rows] += np.where(self.texts[rows] == "", "", "; ").astype(object) + message

    def series(self) -> pl.Series:
        if self.texts is None:
            return pl.Series("note", [], pl.String).clear(self.count)
        return pl.Series("note", [text or None for text in self.texts], pl.String)
