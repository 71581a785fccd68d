"""Fits that were made without a fold, in columns of their own, such as a spline's other knots."""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.coefficients import Coefficients
from leastwise.design.encoder import Encoding
from leastwise.design.row_filter import FilteredRows
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk


@dataclass(frozen=True, slots=True, eq=False)
class FoldModel:
    held_out: list[int]  # the folds that it predicts
    encoding: Encoding
    coefficients: Coefficients


def held_out_predictions(
    models: tuple[FoldModel, ...], chunk: Chunk, reader: Reader, filtered: FilteredRows
) -> Floats:
    """For each of these rows, that of the model which holds it out, or NaN if none does."""
    predictions = np.full(len(filtered.folds), np.nan)
    for model in models:
        places = np.flatnonzero(np.isin(filtered.folds, model.held_out, kind="sort"))
        if len(places):
            rows = filtered.take(places).rows
            block = model.encoding.encode(chunk, reader, rows, with_target=False)
            predictions[places] = model.coefficients.predict(block)
    return predictions
