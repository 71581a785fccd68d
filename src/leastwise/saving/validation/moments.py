"""That saved moments fit their encoding, and could have come from some rows."""

import math

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.design.encoder import Encoding
from leastwise.saving.encoding import restore_encoding
from leastwise.saving.schemas import moments as schema
from leastwise.saving.validation.derived import validate_derived
from leastwise.saving.validation.encoding import require_categories, validate_encoding
from leastwise.saving.validation.rules import (
    require,
    require_ascending,
    require_between,
    require_counts,
    require_distinct,
    require_length,
    require_not_negative,
    require_positive,
)
from leastwise.support.wording import listed

# Measuring refuses values beyond 1e130. These leave room for the sums of any number of merges.
LARGEST_MEAN = 1e140
LARGEST_CROSS_PRODUCT = 1e280

# What rounding may have done to a cross-product. Each is generous, so that no true file is refused.
RELATIVE_SLACK = 1e-6
ERROR_MARGIN = 1e12  # a fold's `error` is an estimate, not a bound
UNDERFLOW_SLACK = 1e-280  # a sum of squares can vanish while a cross-product does not
FORGOTTEN = 1e-150  # of a count: a weight stops shrinking somewhere below this


def validate_moments(moments: schema.Moments) -> None:
    validate_encoding(moments.encoding, moments.readings)
    validate_derived(moments.derived, moments.readings)
    encoding = restore_encoding(moments.encoding)
    require(not encoding.target.steps, "the target is transformed, which moments cannot hold")
    _validate_counts(moments.counts)
    _validate_spans(moments.spans)
    _validate_levels(moments, encoding)

    for fold in moments.folds:
        _validate_fold(fold, width=encoding.width + 1)
        if moments.weights is None and moments.counted is None:
            counts_rows = sum(fold.weight) == fold.rows
            require(counts_rows, "an unweighted fold's `weight` is not its `rows`")
    rows = sum(fold.rows for fold in moments.folds)
    training = moments.counts.training
    require(rows == training, f"`folds` hold {rows} rows, but `counts` says {training}")
    if moments.counted:
        _validate_counted(moments.counted, moments)


def _validate_counted(counted: schema.Counted, moments: schema.Moments) -> None:
    """The folds, and the cells of each crossing, share out the same total."""
    require_length("counted.folds", counted.folds, len(moments.folds))
    require_between("counted.folds", counted.folds, 0, LARGEST_CROSS_PRODUCT)
    if moments.weights is None:
        for count, fold in zip(counted.folds, moments.folds, strict=True):
            is_weight = _counts_agree(count, sum(fold.weight))
            require(is_weight, "an unweighted fold's `weight` is not what it is `counted` as")
    require_length("counted.levels", counted.levels, len(moments.levels))
    for counts, crossing in zip(counted.levels, moments.levels, strict=True):
        require_length("counted.levels", counts, len(crossing.cells))
        require_not_negative("counted.levels", counts)
        adds_up = _counts_agree(sum(counts), sum(counted.folds))
        require(adds_up, "`counted.levels` and `counted.folds` have different totals")


def _counts_agree(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=RELATIVE_SLACK, abs_tol=FORGOTTEN)


def _validate_counts(counts: schema.Counts) -> None:
    require_counts("counts", [counts.read, counts.used, counts.training])
    require(counts.training, "`counts` has no training rows")
    require(counts.training <= counts.used <= counts.read, "`counts` uses more rows than it read")


def _validate_spans(spans: dict[str, schema.Span]) -> None:
    for column, span in spans.items():
        field = f"spans.{column}"
        require_ascending(field, [span.low, span.high])
        require_counts(field, [span.missing, span.nonzero])
        require_not_negative(field, [span.weight])


def _validate_levels(moments: schema.Moments, encoding: Encoding) -> None:
    """Each category has its counts of rows, as has each set of them that a term multiplies."""
    alone = {(column,) for column in encoding.levels}
    together = {tuple(encoding.categories(term)) for term in encoding.terms} - {()}
    counted = [crossing.columns for crossing in moments.levels]
    require_distinct("levels", counted)
    require(set(counted) == alone | together, "`levels` does not count the terms' categories")
    for crossing in moments.levels:
        _validate_crossing(crossing, encoding, moments.counts.training)
    named = {"bases": moments.bases, "declared": moments.declared, "orders": moments.orders}
    for field, columns in named.items():
        require_categories(field, columns, moments.encoding)


def _validate_crossing(crossing: schema.Crossing, encoding: Encoding, rows: int) -> None:
    field = "levels." + ":".join(crossing.columns)
    for cell in crossing.cells:
        require_length(f"{field}.levels", cell.levels, len(crossing.columns))
        require_positive(f"{field}.rows", cell.rows)
        require_not_negative(f"{field}.weight", [cell.weight])
    require_distinct(field, [cell.levels for cell in crossing.cells])
    counted_rows = sum(cell.rows for cell in crossing.cells)
    require(counted_rows == rows, f"`{field}` counts {counted_rows} rows, but `counts` says {rows}")

    for position, column in enumerate(crossing.columns):
        levels = encoding.levels[column]
        codes = {encoding.code(column, cell.levels[position]) for cell in crossing.cells}
        is_every_level = codes == set(range(len(levels)))
        require(is_every_level, f"`{field}` does not count the levels {listed(levels)}")


def _validate_fold(fold: schema.Fold, width: int) -> None:
    _validate_shapes(fold, width)
    require_counts("folds.rows", [fold.rows])
    if fold.rows:
        require_positive("folds.weight", sum(fold.weight))
    require_between("folds.error", fold.error, 0, LARGEST_CROSS_PRODUCT)
    require_between("folds.precision", fold.precision, 0, 1)

    _require_within("folds.origin", np.array(fold.origin), LARGEST_MEAN)
    _require_within("folds.offset", np.array(fold.offset), LARGEST_MEAN)
    cross = np.array(fold.cross)
    _require_within("folds.cross", cross, LARGEST_CROSS_PRODUCT)
    _validate_cross_products(cross.sum(axis=0), np.array(fold.error))


def _validate_shapes(fold: schema.Fold, width: int) -> None:
    require_length("folds.origin", fold.origin, width)
    require_length("folds.error", fold.error, width)
    require_length("folds.precision", fold.precision, width)
    for vector in fold.offset:
        require_length("folds.offset", vector, width)
    for matrix in fold.cross:
        is_square = len(matrix) == width and all(len(row) == width for row in matrix)
        require(is_square, f"`folds.cross` is not {width} by {width}")


def _require_within(field: str, figures: Floats, largest: float) -> None:
    require_between(field, [figures.min(), figures.max()], -largest, largest)


def _validate_cross_products(cross: Floats, error: Floats) -> None:
    """The matrix C is symmetric, with C[i, i] ≥ 0 and C[i, j]² ≤ C[i, i] C[j, j], to rounding."""
    slack = ERROR_MARGIN * error + UNDERFLOW_SLACK
    squares = cross.diagonal() + slack
    require((squares > 0).all(), "`folds.cross` holds a negative sum of squares")

    lengths = np.sqrt(squares + slack)
    limits = np.outer(lengths, lengths)
    is_possible = (np.abs(cross) <= (1 + RELATIVE_SLACK) * limits).all()
    require(is_possible, "`folds.cross` implies a correlation above 1")
    is_symmetric = (np.abs(cross - cross.T) <= RELATIVE_SLACK * limits).all()
    require(is_symmetric, "`folds.cross` is not symmetric")
