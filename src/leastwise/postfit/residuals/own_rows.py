"""The fit's own scan, where it can serve: its cells are parsed, and its rows known, already."""

import math
import operator
from typing import TYPE_CHECKING

import numpy as np

from leastwise.core.blocks import Block
from leastwise.core.passes import repays_compiling
from leastwise.postfit.residuals.observed import TRAINING, ObservedRows, Observer
from leastwise.postfit.residuals.training import SAME
from leastwise.results import Result
from leastwise.tables.sources.frames import FrameTable
from leastwise.tables.sources.subset import Subset

if TYPE_CHECKING:
    from leastwise.design.dataset import Dataset


def own_rows(result: Result, dataset: "Dataset", residual_sum: float) -> ObservedRows | None:
    """None unless the scan holds a row for each of the table's, as the fit found it.

    `residual_sum` is the fit's weighted sum of squared residuals.
    """
    scan, row_filter = dataset.sources[0]
    table = scan.table
    lacks_rows = isinstance(table, Subset) or bool(table.set_aside)
    if lacks_rows or result.design.absorbed or not table.fits_in_memory:
        return None
    dataset.check_unchanged()
    observer = Observer(result, row_filter, training_folds=dataset.splitter.training_folds)
    rows = ObservedRows(scan, observer)
    may_be_edited = isinstance(table, FrameTable) and table.shares_memory
    if may_be_edited and not math.isclose(_residual_sum(rows), residual_sum, rel_tol=SAME):
        return None
    return rows


def _residual_sum(rows: ObservedRows) -> float:
    """Of the training rows as they are now: the scan does not copy a frame's numbers."""
    coefficients = rows.observer.result.coefficients
    compiled = repays_compiling(*rows.shape)

    def of_block(block: Block) -> float:
        squares = np.square(block.targets[:, 0] - coefficients.predict(block, compiled=compiled))
        if block.weights is not None:
            squares *= block.weights
        return float(squares.sum(where=np.asarray(block.folds == TRAINING)))

    return rows.reduce(of_block, operator.add)
