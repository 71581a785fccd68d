"""A table's rows as the numbers that a model's slopes multiply."""

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.options import TableOptions
from leastwise.postfit.absorbed import effects_of
from leastwise.postfit.estimable_rows import is_predictable
from leastwise.postfit.new_rows import open_new_rows
from leastwise.results import Result
from leastwise.support.frames import TableSource


def design_matrix(result: Result, data: TableSource, options: TableOptions) -> Floats:
    """The table as a matrix with a column for each slope. A row with no prediction is all NaN."""
    design = result.design
    rows = open_new_rows(design, data, options)
    pieces = []
    for chunk in rows.scan.chunks():
        block = design.encoding.encode(chunk, rows.reader, with_target=False)
        piece = block.features(design.matrix_columns)
        absorbed = effects_of(result, chunk, rows.reader)
        has_no_prediction = ~is_predictable(result, block, absorbed) | np.isnan(piece).any(axis=1)
        if (lacks_history := rows.reader.lacks_history(chunk)) is not None:
            has_no_prediction |= lacks_history
        piece[has_no_prediction] = np.nan
        pieces.append(piece)
    matrix = pieces[0] if len(pieces) == 1 else np.vstack(pieces)
    return np.ascontiguousarray(matrix)
