"""One second read of the rows for several models: for their sandwiches and held-out errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from leastwise.core.identity import Key
from leastwise.design.dataset import Dataset
from leastwise.design.encoder import Encoding
from leastwise.design.folds.fold_models import held_out_predictions
from leastwise.design.row_filter import RowFilter
from leastwise.design.rows import encode_rows
from leastwise.fitting.comparison.batches import Batching, HeldOut, batch_errors
from leastwise.fitting.measurements import Measure, Measurements
from leastwise.fitting.validation.predictions import predict_by_fold
from leastwise.inference.held_out_gap import BatchErrors
from leastwise.parallel.threads import single_threaded_blas
from leastwise.tables.table import Chunk


class Wanted(NamedTuple):
    """What one model needs of the rows."""

    dataset: Dataset
    encoding: Encoding
    held_out: HeldOut | None
    sandwich: Measure | None = None
    keys: tuple[Key, ...] = ()  # which its sandwich needs


class Found(NamedTuple):
    errors: BatchErrors | None = None
    measured: Measurements | None = None

    def merge(self, later: "Found") -> "Found":
        """Either may lack what the other has, if they are of different tables."""
        errors = self.errors or later.errors
        if self.errors and later.errors:
            errors = self.errors.merge(later.errors)
        measured = self.measured or later.measured
        if self.measured and later.measured:
            measured = self.measured.merge(later.measured)
        return Found(errors=errors, measured=measured)


def read_together(models: Sequence[Wanted], batching: Batching) -> list[Found]:
    """The models must share their rows. A table that none of them needs is not read."""
    found = [Found()] * len(models)
    for source, (scan, _) in enumerate(models[0].dataset.sources):
        measures = tuple(_measure_of(model, source) for model in models)
        if any(measure.held_out or measure.sandwich for measure in measures):
            with single_threaded_blas():
                of_table = scan.reduce(_MeasureEach(measures, batching), _merge_each)
            found = _merge_each(found, of_table)
    return found


class _ModelMeasure(NamedTuple):
    """What one model needs of one table, in a form that can travel to a worker."""

    row_filter: RowFilter
    encoding: Encoding
    held_out: HeldOut | None
    sandwich: Measure | None
    keys: tuple[Key, ...]


def _measure_of(model: Wanted, source: int) -> _ModelMeasure:
    is_scored_here = model.held_out is not None and model.held_out.source == source
    return _ModelMeasure(
        row_filter=model.dataset.sources[source].row_filter,
        encoding=model.encoding,
        held_out=model.held_out if is_scored_here else None,
        sandwich=None if source else model.sandwich,
        keys=model.keys,
    )


@dataclass(frozen=True, slots=True, eq=False)
class _MeasureEach:
    models: tuple[_ModelMeasure, ...]
    batching: Batching

    def __call__(self, chunk: Chunk) -> list[Found]:
        batches = self.batching.label(chunk, self.models[0].row_filter)
        found = []
        for model in self.models:
            filtered = model.row_filter(chunk)
            block = encode_rows(chunk, model.encoding, model.row_filter, filtered)
            errors = None
            measured = None
            if held_out := model.held_out:
                if own_bases := held_out.own_bases:
                    reader = model.row_filter.reader
                    predicted = held_out_predictions(own_bases, chunk, reader, filtered)
                else:
                    predicted = predict_by_fold(block, held_out.fits)
                errors = batch_errors(block, batches, model.encoding, predicted, held_out.cost)
            if model.sandwich:
                identity = model.row_filter.identity(chunk, filtered.rows, model.keys)
                measured = model.sandwich(block, identity)
            found.append(Found(errors=errors, measured=measured))
        return found


def _merge_each(first: list[Found], later: list[Found]) -> list[Found]:
    return [ours.merge(theirs) for ours, theirs in zip(first, later, strict=True)]
