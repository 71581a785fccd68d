"""Predictions for the rows of a table: one for each, with an interval and a note."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats
from leastwise.errors import OptionError
from leastwise.options import PredictOptions
from leastwise.parallel.dask_tasks import connected, is_dask
from leastwise.postfit.absorbed import effects_of, for_workers
from leastwise.postfit.fitted_statistic import reversal
from leastwise.postfit.new_rows import open_new_rows
from leastwise.postfit.prediction.intervals import Intervals
from leastwise.postfit.prediction.notes import (
    Notes,
    note_broken_relations,
    note_missing_history,
    notes_on_inputs,
)
from leastwise.postfit.prediction.original_units import (
    Restore,
    choose_back_transform,
    flag_beyond_range,
    in_original_units,
)
from leastwise.postfit.row_tables import RowTable
from leastwise.results import Result
from leastwise.support.files import PathLike
from leastwise.support.frames import Frame, TableSource
from leastwise.support.wording import counted
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk
from leastwise.tables.writing import write_table

if TYPE_CHECKING:
    from leastwise.postfit.absorbed.rows import RowEffects

OUTPUT_COLUMNS = ("prediction", "lower", "upper", "note")

Predict = Callable[[TableSource, PredictOptions], RowTable]  # by a model, or by many fits


@dataclass(frozen=True)
class Predictor:
    """Gives a chunk's predictions as a frame."""

    result: Result
    reader: Reader
    intervals: Intervals | None
    back_transform: Restore

    def __call__(self, chunk: Chunk) -> pl.DataFrame:
        design = self.result.design
        block = design.encoding.encode(chunk, self.reader, with_target=False)
        is_unseen = block.uses(design.is_unseen)
        fitted = self.result.coefficients.predict(block)
        fitted[is_unseen] = np.nan
        notes = notes_on_inputs(chunk, self.reader, design, is_unseen)
        absorbed = effects_of(self.result, chunk, self.reader)
        if absorbed:
            self._add_effects(fitted, absorbed, chunk, notes)
            is_unseen |= ~absorbed.is_estimable
        if estimability := self.result.estimability:
            constants = absorbed.constants if absorbed else None
            is_broken = note_broken_relations(
                notes, block, design, estimability, among=~is_unseen, constants=constants
            )
            fitted[is_broken] = np.nan
        note_missing_history(notes, fitted, chunk, self.reader)

        columns = {"prediction": fitted}
        if self.intervals is not None:
            below, above = self.intervals.offsets(chunk, block, fitted, absorbed)
            lacks_interval = np.isnan(above) & ~np.isnan(fitted)
            notes.add(lacks_interval, f"no interval: {self.intervals.why_missing()}")
            if doubt := self.intervals.doubt():
                notes.add(~np.isnan(above) & ~np.isnan(fitted), doubt)
            columns["lower"] = fitted + below
            columns["upper"] = fitted + above
        return prediction_frame(self._in_original_units(columns, notes), notes)

    def _add_effects(
        self, fitted: Floats, absorbed: "RowEffects", chunk: Chunk, notes: Notes
    ) -> None:
        from leastwise.postfit.absorbed.notes import note_missing_effects

        fitted += absorbed.totals
        fitted[~absorbed.is_estimable] = np.nan
        case_sensitive = self.result.encoding.case_sensitive
        note_missing_effects(notes, absorbed, chunk, self.reader, case_sensitive)

    def _in_original_units(self, columns: dict[str, Floats], notes: Notes) -> dict[str, Floats]:
        """The columns with the target's transform undone, noting the rows where it cannot be."""
        target = self.result.encoding.target
        if not target.is_transformed:
            return columns
        if caution := reversal(self.result):
            notes.add(~np.isnan(columns["prediction"]), caution)
        kind = self.intervals.kind if self.intervals else None
        restored = in_original_units(columns, target, self.back_transform, kind)
        noise = self.result.summary.statistics.get("residual_std_error") or 0.0
        flag_beyond_range(columns, restored, target, abs(self.result.intercept) + noise, notes)
        return restored


def prediction_frame(columns: dict[str, Floats], notes: Notes) -> pl.DataFrame:
    predicted = [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]
    return pl.DataFrame([*predicted, notes.series()])


def asked_level(options: PredictOptions) -> float | None:
    """The level of the intervals, if any are asked for."""
    if options.interval is None and options.interval_kind != "auto":
        raise OptionError("interval_kind needs a level too, such as --interval 0.95.")
    return options.interval


def predictions(result: Result, data: TableSource, options: PredictOptions) -> RowTable:
    """A prediction and a note for each row, after any columns that are kept."""
    level = asked_level(options)
    back_transform = choose_back_transform(result, options.back_transform)
    rows = open_new_rows(
        result.design,
        data,
        options,
        keep=options.keep,
        with_weights=level is not None,
        is_mapped_once=True,
    )
    intervals = None
    if level is not None:
        intervals = Intervals.of(result, rows.reader, level, options.interval_kind)
    predictor = Predictor(
        result=for_workers(result),
        reader=rows.reader,
        intervals=intervals,
        back_transform=back_transform,
    )
    return RowTable(rows.scan, predictor, rows.kept, reserved=OUTPUT_COLUMNS)


def deliver_predictions(
    predict: Predict, data: TableSource, options: PredictOptions, inputs: Sequence[PathLike]
) -> Frame:
    """A frame of the same kind as the data, or nothing if they are written to `options.output`."""
    if options.output is not None:
        write_predictions(predict, data, options, inputs)
        return None
    if is_dask(data):
        return predict(data, options).lazy(data)
    with connected(options.scheduler, options.threads):
        return predict(data, options).frame(data)


def write_predictions(
    predict: Predict, data: TableSource, options: PredictOptions, inputs: Sequence[PathLike] = ()
) -> list[str]:
    """Write the predictions chunk by chunk, and return notes for the user.

    They are never written over the data, nor over the other `inputs`.
    """
    rows = 0
    noted_rows = 0

    def counting(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        nonlocal rows, noted_rows
        for frame in frames:
            rows += len(frame)
            noted_rows += len(frame) - frame["note"].null_count()
            yield frame

    with connected(options.scheduler, options.threads):
        predicted = predict(data, options)
        table = predicted.scan.table
        with predicted.scan.blas_threads():
            write_table(counting(predicted.pieces()), options.output, [*inputs, *table.paths])
    messages = list(table.notes())
    if noted_rows:
        messages.append(f"See the note column for {noted_rows:,} of {counted(rows, 'row')}.")
    return messages
