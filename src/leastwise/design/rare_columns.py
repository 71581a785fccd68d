"""The columns of a model matrix that only a few training rows fill."""

from collections import Counter

import numpy as np

from leastwise.core.arrays import Integers
from leastwise.design.encoder import FittedEncoder
from leastwise.design.terms import Term, columns_of, numeric_width
from leastwise.design.training_summary import TrainingSummary

FEWEST_ROWS = 5  # a column that fewer rows fill could give those rows away in a saved model


def rare_columns(encoder: FittedEncoder) -> frozenset[int]:
    """Those of rare levels, and of terms with a numeric column that is nearly always zero."""
    encoding = encoder.encoding
    rare: set[int] = set()
    for term, matrix_columns in zip(encoding.terms, encoding.term_columns, strict=True):
        if any(_is_nearly_always_zero(column, encoder.summary) for column in columns_of(term)):
            rare.update(matrix_columns)
        if not encoding.is_numeric(term):
            rare.update(matrix_columns[code] for code in _rare_combinations(term, encoder))
    return frozenset(rare)


def _is_nearly_always_zero(column: str, summary: TrainingSummary) -> bool:
    if column not in summary.ranges:
        return False
    return 0 < summary.ranges[column].nonzero < min(FEWEST_ROWS, summary.training / 2)


def _rare_combinations(term: Term, encoder: FittedEncoder) -> list[int]:
    """The places, among the term's `combinations`, of those that only a few training rows have."""
    rows = combination_rows(term, encoder)
    firsts = (first for first, count in rows.items() if count < FEWEST_ROWS)
    return [first + offset for first in firsts for offset in range(numeric_width(term))]


def combination_rows(term: Term, encoder: FittedEncoder) -> Counter[int]:
    """The training rows in each of the term's `combinations` that has any, by its first place."""
    encoding = encoder.encoding
    categories = tuple(encoding.categories(term))
    counts = encoder.summary.levels[categories].rows

    def codes_of(column: str) -> Integers:
        at = categories.index(column)
        return np.array([encoding.code(column, levels[at]) for levels in counts], np.int64)

    places = np.atleast_1d(encoding.combination(term, codes_of)).tolist()
    rows: Counter[int] = Counter()
    for place, count in zip(places, counts.values(), strict=True):
        rows[place] += count  # several spellings may be one combination
    return rows
