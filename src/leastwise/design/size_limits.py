"""How large a model may be, given the memory that its moments take."""

import math

from leastwise.design.encoder import Encoding
from leastwise.design.parsing.limits import MAX_TERMS
from leastwise.design.terms import numeric_width
from leastwise.errors import DataError, OptionError

MAX_COLUMNS = 5_000  # the moments take the square of this in memory, and the cube in time
MAX_MOMENT_BYTES = 2 << 30  # for the moments of all the folds together
FLOAT64_BYTES = 8
HELD_OUT_FOLDS = 2  # validation and test


def check_size(encoding: Encoding, fold_count: int, *, keeps_rows: bool) -> None:
    """Refuse a model whose moments would take too much memory. One that keeps its rows has none."""
    if keeps_rows and encoding.width <= MAX_TERMS:
        return
    # The user's count of columns leaves out those kept for unseen levels.
    columns = sum(
        math.prod(len(encoding.levels[column]) for column in encoding.categories(term))
        * numeric_width(term)
        for term in encoding.terms
    )
    if columns > MAX_COLUMNS or encoding.width > 2 * MAX_COLUMNS:
        raise DataError(
            f"The model would have {max(columns, encoding.width):,} columns; "
            f"the limit is {MAX_COLUMNS:,}, or {MAX_TERMS:,} with a penalty and fewer rows "
            "than columns. Use fewer features, products or levels, or absorb a large category, "
            "as in y ~ x | firm."
        )
    bytes_per_fold = FLOAT64_BYTES * encoding.width**2
    if fold_count * bytes_per_fold > MAX_MOMENT_BYTES:
        most_folds = MAX_MOMENT_BYTES // bytes_per_fold - HELD_OUT_FOLDS
        raise OptionError(
            f"With {encoding.width:,} columns, the limit is {most_folds} folds. Set --folds."
        )
