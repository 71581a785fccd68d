"""One small least-squares fit, by the elimination and the rank rule of `core/factorisation.py`.

A kernel cannot call that NumPy code, so the rule is written again here, with the same margins.
Tests hold the two to the same decisions.

A kernel fills a table from `new_table` with a fit's moments, and calls `solve_small`:

    table[WEIGHT, 0]       the total weight
    table[MEAN, j]         the mean of column j; the target is the last column
    table[ERROR, j]        about how far arithmetic has moved its sum of squares
    table[CROSS + i, j]    the centred cross-product, for j ≤ i

In float64, `low` is None, and the fit may come out DOUBTFUL. In double-double, which settles every
fit, `low` is a second table, with the low parts of the weight, the means and the cross-products.

Afterwards, row CROSS + k holds the multiples of earlier columns that leave column k's remainder,
and table[INVERSE, k] is one over that remainder's sum of squares, or zero for a redundant column.
"""

import math

import numpy as np

from leastwise.core.arrays import EPSILON, Floats
from leastwise.core.degrees_of_freedom import FREEDOM_DECIMALS
from leastwise.core.factorisation import NOISE_MARGIN, RESIDUAL_TOLERANCE
from leastwise.core.kernels.compiling import inlined, step
from leastwise.core.kernels.pairs import minus, over, plus, times
from leastwise.core.moments import PRECISE_EPSILON
from leastwise.core.passes import LARGEST, SMALLEST
from leastwise.solvers.stacks.fits import Settings, SmallFits, Status

# The rows of a table.
WEIGHT = 0
MEAN = 1
ERROR = 2
INVERSE = 3
_PRECISION = 4  # the relative rounding of each column as it was given
_STRENGTH = 5  # of the ridge, on standardised features
_RIDGE = 6  # the same in the column's own units
_NOISE = 7  # the sum of squares that rounding the input alone could have given the column
_SPREAD = 8  # its sum of squares about its mean, or zero if it is constant
CROSS = 9

_FREEDOM_STEPS = 10.0**FREEDOM_DECIMALS


def new_table(precision: Floats, ridge: Floats) -> Floats:
    """A table for one thread, given each column's relative rounding and each feature's strength."""
    width = len(precision)
    table = np.zeros((CROSS + width, width))
    table[_PRECISION] = precision
    table[_STRENGTH, :-1] = ridge
    return table


@inlined
def solve_small(
    table: Floats,
    low: Floats | None,
    width: int,
    rows: int,
    settings: Settings,
    fits: SmallFits,
    at: int,
) -> None:
    """Fit the last of `width` columns on the others, and write all of entry `at` of the fits."""
    fits.rows[at] = rows
    fits.weights[at] = table[WEIGHT, 0] if rows else 0.0
    if not rows:
        status = Status.NO_ROWS
    elif not _is_in_range(table, width):
        status = Status.OUT_OF_RANGE
    else:
        _prepare(table, low, width, settings)
        status = _solve(table, low, width, rows, settings, fits, at)
    fits.statuses[at] = status.value
    if status.value >= Status.TOO_FEW_ROWS.value:
        leave_empty(fits, at)


@inlined
def leave_empty(fits: SmallFits, at: int) -> None:
    """Give this fit no figures."""
    for j in range(fits.coefficients.shape[1]):
        fits.coefficients[at, j] = math.nan
        fits.std_errors[at, j] = math.nan
    fits.degrees_of_freedom[at] = math.nan
    fits.residual_sums[at] = math.nan
    fits.total_sums[at] = math.nan


@inlined
def _is_in_range(table: Floats, width: int) -> bool:
    """Whether every column is all zeros, or of a size whose square keeps its digits."""
    is_in_range = True
    for j in range(width):
        mean = table[MEAN, j]
        squares = abs(table[CROSS + j, j]) + mean * mean
        is_zero = (mean == 0) & (squares == 0)
        is_in_range &= is_zero | ((squares > SMALLEST**2) & (squares < LARGEST**2))
    return is_in_range


@inlined
def _prepare(table: Floats, low: Floats | None, width: int, settings: Settings) -> None:
    """Find the noise, move to the origin if there is no intercept, and add the ridge."""
    for j in range(width):
        squares = max(table[CROSS + j, j], 0.0)
        precision = table[_PRECISION, j]
        noise = precision**2 * squares + table[WEIGHT, 0] * (precision * table[MEAN, j]) ** 2
        table[_NOISE, j] = noise
        is_constant = squares <= NOISE_MARGIN * (noise + table[ERROR, j])
        table[_SPREAD, j] = 0.0 if is_constant else squares
        table[_RIDGE, j] = table[_STRENGTH, j] * table[_SPREAD, j]
    if not settings.intercept:
        _move_to_zero(table, low, width)
    for j in range(width):
        if low is None:
            table[CROSS + j, j] += table[_RIDGE, j]
            at_most = table[CROSS + j, j] + NOISE_MARGIN * table[ERROR, j]
        else:
            diagonal = plus((table[CROSS + j, j], low[CROSS + j, j]), (table[_RIDGE, j], 0.0))
            table[CROSS + j, j], low[CROSS + j, j] = diagonal
            at_most = table[CROSS + j, j] - NOISE_MARGIN * table[ERROR, j]
        # Until its turn comes, a column's inverse only says whether it may vary.
        table[INVERSE, j] = 1.0 if at_most > NOISE_MARGIN * table[_NOISE, j] else 0.0


@inlined
def _move_to_zero(table: Floats, low: Floats | None, width: int) -> None:
    """Uncentre the cross-products."""
    for i in range(width):
        if low is None:
            for j in range(i + 1):
                table[CROSS + i, j] += table[WEIGHT, 0] * table[MEAN, i] * table[MEAN, j]
            table[ERROR, i] += EPSILON * table[CROSS + i, i]
        else:
            total = times((table[WEIGHT, 0], low[WEIGHT, 0]), (table[MEAN, i], low[MEAN, i]))
            for j in range(i + 1):
                product = times(total, (table[MEAN, j], low[MEAN, j]))
                entry = plus((table[CROSS + i, j], low[CROSS + i, j]), product)
                table[CROSS + i, j], low[CROSS + i, j] = entry
            table[ERROR, i] += PRECISE_EPSILON * table[CROSS + i, i]


@inlined
def _solve(
    table: Floats,
    low: Floats | None,
    width: int,
    rows: int,
    settings: Settings,
    fits: SmallFits,
    at: int,
) -> Status:
    """Eliminate each feature that is not redundant, and write the figures."""
    target = width - 1
    total_sum = table[CROSS + target, target] * table[INVERSE, target]
    error_margin = 1 / settings.tolerance if low is None else NOISE_MARGIN
    rank = 1 if settings.intercept else 0
    has_constant = False
    has_collinear = False
    for k in range(target):
        varies = table[INVERSE, k] != 0
        is_kept = varies and (rank < rows or settings.is_penalised)
        if is_kept and not _stands_out(table, k, error_margin):
            if low is None:
                return Status.DOUBTFUL
            is_kept = False
        if is_kept:
            rank += 1
            _eliminate(table, low, width, k)
        else:
            has_constant |= not varies
            has_collinear |= varies
            _drop(table, low, width, k)

    residual_sum = 0.0
    if total_sum != 0 and (rank < rows or settings.is_penalised):
        if _stands_out(table, target, 1 / RESIDUAL_TOLERANCE if low is None else NOISE_MARGIN):
            residual_sum = _without_penalty(table, target)
        elif low is None:
            return Status.DOUBTFUL
    if settings.centres_total:
        total_sum = table[_SPREAD, target]
    freedom = float(rows - rank)
    if settings.by_frequency:
        freedom = np.rint((table[WEIGHT, 0] - rank) * _FREEDOM_STEPS) / _FREEDOM_STEPS
    fits.degrees_of_freedom[at] = freedom
    fits.residual_sums[at] = residual_sum
    fits.total_sums[at] = total_sum
    has_errors = freedom > 0 and not settings.is_penalised
    noise = math.sqrt(residual_sum / freedom) if has_errors else math.nan
    _write_coefficients(table, target, noise, settings, fits, at)

    is_saturated = freedom <= 0 and (rows == 1 or not settings.is_penalised)
    if is_saturated and (has_collinear or (has_constant and rows == 1)):
        return Status.TOO_FEW_ROWS
    if has_collinear:
        return Status.COLLINEAR
    if has_constant:
        return Status.CONSTANT
    if is_saturated:
        return Status.NO_FREEDOM
    return Status.FITTED if total_sum != 0 else Status.CONSTANT_TARGET


@inlined
def _stands_out(table: Floats, k: int, error_margin: float) -> bool:
    """Whether more remains of column k than its noise and error, with their margins, explain."""
    limit = NOISE_MARGIN * table[_NOISE, k] + error_margin * table[ERROR, k]
    for j in range(k):
        multiple = table[CROSS + k, j]  # never squared alone, since that may overflow
        floor = NOISE_MARGIN * table[_NOISE, j] + error_margin * table[ERROR, j]
        limit += (multiple * floor) * multiple
    return table[CROSS + k, k] > limit


@inlined
def _eliminate(table: Floats, low: Floats | None, width: int, k: int) -> None:
    """Take column k's remainder out of each later column, and out of its mean.

    The last row goes first, so that column k still holds the cross-products above each row.
    """
    table[INVERSE, k] = 1 / table[CROSS + k, k]
    if low is None:
        for from_end in range(width - 1 - k):
            i = width - 1 - from_end
            multiple = table[CROSS + i, k] * table[INVERSE, k]
            for j in range(k):
                table[CROSS + i, j] -= multiple * table[CROSS + k, j]
            for j in range(k + 1, i + 1):
                table[CROSS + i, j] -= multiple * table[CROSS + j, k]
            table[MEAN, i] -= multiple * table[MEAN, k]
            table[CROSS + i, k] = -multiple
    else:
        _eliminate_precisely(table, low, width, k)


@step
def _eliminate_precisely(table: Floats, low: Floats, width: int, k: int) -> None:
    pivot = (table[CROSS + k, k], low[CROSS + k, k])
    for i in range(width - 1, k, -1):
        row = CROSS + i
        multiple = over((table[row, k], low[row, k]), pivot)
        for j in range(i + 1):
            if j != k:
                source = (CROSS + max(j, k), min(j, k))
                taken = times(multiple, (table[source], low[source]))
                table[row, j], low[row, j] = minus((table[row, j], low[row, j]), taken)
        taken = times(multiple, (table[MEAN, k], low[MEAN, k]))
        table[MEAN, i], low[MEAN, i] = minus((table[MEAN, i], low[MEAN, i]), taken)
        table[row, k] = -multiple[0]
        low[row, k] = -multiple[1]


@inlined
def _drop(table: Floats, low: Floats | None, width: int, k: int) -> None:
    """Leave column k out of every later column's combination."""
    table[INVERSE, k] = 0.0
    for i in range(k + 1, width):
        table[CROSS + i, k] = 0.0
        if low is not None:
            low[CROSS + i, k] = 0.0


@inlined
def _without_penalty(table: Floats, target: int) -> float:
    """The target's remainder, less Σ ridge · slope²."""
    remainder = table[CROSS + target, target]
    for j in range(target):
        slope = table[CROSS + target, j]
        remainder -= (slope * table[_RIDGE, j]) * slope
    return max(remainder, 0.0)


@inlined
def _write_coefficients(
    table: Floats, target: int, noise: float, settings: Settings, fits: SmallFits, at: int
) -> None:
    """Each with its classical error, given the residual standard error."""
    first = 1 if settings.intercept else 0
    of_intercept = 1 / table[WEIGHT, 0]
    for j in range(target):
        variance = table[INVERSE, j]
        of_intercept += (table[MEAN, j] * variance) * table[MEAN, j]
        is_kept = variance != 0
        for k in range(j + 1, target):
            multiple = table[CROSS + k, j]
            variance += (multiple * table[INVERSE, k]) * multiple
        slope = 0.0 - table[CROSS + target, j]  # negation would give -0.0
        fits.coefficients[at, first + j] = slope if is_kept else math.nan
        fits.std_errors[at, first + j] = noise * math.sqrt(variance) if is_kept else math.nan
    if settings.intercept:
        fits.coefficients[at, 0] = table[MEAN, target]
        fits.std_errors[at, 0] = noise * math.sqrt(of_intercept)
