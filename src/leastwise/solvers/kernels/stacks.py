"""Solving every group of a stack, and the second pass, over their residuals.

That pass needs each group's factor, a row of cells: the two below, then four runs with a cell for
each column, then the multiples of `solve_small`, row by row.
"""

import math

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers
from leastwise.core.kernels.compiling import inlined, kernel, step
from leastwise.core.kernels.pairs import minus, over, plus, times
from leastwise.core.kernels.picking import BATCH_ROWS, ROWS_AHEAD, Columns, fetch, pick
from leastwise.core.kernels.stacks import EARLIER, ORIGIN, RECENT, ROWS, product_cell, whole_sum
from leastwise.core.moments import PRECISE_EPSILON
from leastwise.solvers.kernels.small_fits import CROSS, ERROR, INVERSE, MEAN, WEIGHT, solve_small
from leastwise.solvers.stacks.factors import Factors, multiples_of
from leastwise.solvers.stacks.fits import Settings, SmallFits

# The relative error of a sum in float64: of a short run of rows, and of centring it.
COARSE_EPSILON = 2 * EPSILON
# PRECISE_EPSILON covers so many rows, even if each is rounded the same way.
PRECISE_ROWS = 4096

_MEAN_LEVERAGE = 0  # one over the total weight, or zero with no intercept
_INVERSE_NOISE = 1  # one over the residual standard error, or zero if there is no noise
_RUNS = 2
_ORIGINS = 0
_OFFSETS = 1  # from the origin to the mean
_INVERSES = 2
_REMAINDER_MEANS = 3
_MULTIPLES = 4

# The runs of a group's sums in the second pass, each with a cell for each coefficient. Named HC
# errors need only the first. `NoiseEvidence` says what the next five are.
VARIANCES = 0
HC2_RATIOS = 1
FOURTH_POWERS = 2
LAG_PRODUCTS = 3
LAG_SQUARES = 4
LAG_SIZES = 5
SUMMED_RUNS = 6
_LAST_PULLS = 6  # of the group's latest row
_LAST_REMAINDERS = 7  # likewise, times its root weight, which is in one more cell after them
_EVIDENCE_RUNS = 8


def evidence_cells(width: int) -> int:
    return _EVIDENCE_RUNS * width + 1


def factor_cells(width: int) -> int:
    return _RUNS + _MULTIPLES * width + width * (width - 1) // 2


def unpack_factors(cells: Floats, width: int, weights: Floats, intercept: bool) -> Factors:
    """The groups' cells as a record. The target's remainder is the residual, so it has the line."""
    features = width - 1
    runs = cells[:, _RUNS : _RUNS + _MULTIPLES * width].reshape(len(cells), _MULTIPLES, width)
    multiples = cells[:, _RUNS + _MULTIPLES * width :]
    of_target = multiples_of(features)
    with np.errstate(all="ignore"):  # the cells of a group with no fit may hold anything
        centres = runs[:, _ORIGINS, :features] + runs[:, _OFFSETS, :features]
    return Factors(
        intercepts=runs[:, _REMAINDER_MEANS, features] if intercept else np.zeros(len(cells)),
        slopes=0.0 - multiples[:, of_target],  # negation would give -0.0
        weights=weights,
        centres=centres,
        inverses=runs[:, _INVERSES, :features],
        multiples=multiples[:, : of_target.start],
    )


@inlined
def _cell(width: int, run: int, j: int) -> int:
    return _RUNS + run * width + j


@inlined
def _multiple_cell(width: int, k: int, j: int) -> int:
    return _cell(width, _MULTIPLES, (k * (k - 1) >> 1) + j)


@kernel
def solve_stack(
    stack: Floats,
    start: int,
    stop: int,
    table: Floats,
    low: Floats | None,
    settings: Settings,
    fits: SmallFits,
    factors: Floats,
) -> None:
    """Fit groups [start, stop), and keep their factors."""
    width = table.shape[1]
    for group in range(start, stop):
        if low is None:
            _centre(stack, group, width, table)
        else:
            _centre_precisely(stack, group, width, table, low)
        solve_small(table, low, width, int(stack[RECENT, group, ROWS]), settings, fits, group)
        variance = fits.residual_sums[group] / fits.degrees_of_freedom[group]
        _keep_factor(stack, group, table, variance, settings.intercept, factors[group])


@inlined
def _rounded_sum(stack: Floats, group: int, cell: int) -> float:
    return stack[EARLIER, group, cell] + stack[RECENT, group, cell]


@inlined
def _centre(stack: Floats, group: int, width: int, table: Floats) -> None:
    """Fill the table with a group's moments."""
    weight = _rounded_sum(stack, group, product_cell(width, 0, 0))
    table[WEIGHT, 0] = weight
    for i in range(width):
        total = _rounded_sum(stack, group, product_cell(width, i + 1, 0))
        offset = total / weight
        table[MEAN, i] = stack[RECENT, group, ORIGIN + i] + offset
        table[INVERSE, i] = total  # that row is not used until the solve
        for j in range(i + 1):
            product = _rounded_sum(stack, group, product_cell(width, i + 1, j + 1))
            table[CROSS + i, j] = product - offset * table[INVERSE, j]
        table[ERROR, i] = COARSE_EPSILON * _summed_squares(stack, group, width, i)


@step
def _centre_precisely(stack: Floats, group: int, width: int, table: Floats, low: Floats) -> None:
    weight = whole_sum(stack, group, product_cell(width, 0, 0))
    table[WEIGHT, 0], low[WEIGHT, 0] = weight
    epsilon = PRECISE_EPSILON * max(1.0, stack[RECENT, group, ROWS] / PRECISE_ROWS)
    for i in range(width):
        offset = over(whole_sum(stack, group, product_cell(width, i + 1, 0)), weight)
        table[MEAN, i], low[MEAN, i] = plus((stack[RECENT, group, ORIGIN + i], 0.0), offset)
        for j in range(i + 1):
            total = whole_sum(stack, group, product_cell(width, j + 1, 0))
            product = whole_sum(stack, group, product_cell(width, i + 1, j + 1))
            table[CROSS + i, j], low[CROSS + i, j] = minus(product, times(offset, total))
        table[ERROR, i] = epsilon * _summed_squares(stack, group, width, i)


@inlined
def _summed_squares(stack: Floats, group: int, width: int, i: int) -> float:
    """A column's squares, about every origin that they were summed about."""
    squares = _rounded_sum(stack, group, product_cell(width, i + 1, i + 1))
    return squares + stack[EARLIER, group, ORIGIN + i]


@step
def _keep_factor(
    stack: Floats, group: int, table: Floats, variance: float, intercept: bool, factor: Floats
) -> None:
    width = table.shape[1]
    weight = table[WEIGHT, 0]
    factor[_MEAN_LEVERAGE] = 1 / weight if intercept else 0.0
    factor[_INVERSE_NOISE] = 1 / math.sqrt(variance) if variance > 0 else 0.0
    for k in range(width):
        offset = _rounded_sum(stack, group, product_cell(width, k + 1, 0)) / weight
        factor[_cell(width, _ORIGINS, k)] = stack[RECENT, group, ORIGIN + k] if intercept else 0.0
        factor[_cell(width, _OFFSETS, k)] = offset if intercept else 0.0
        factor[_cell(width, _INVERSES, k)] = table[INVERSE, k]
        factor[_cell(width, _REMAINDER_MEANS, k)] = table[MEAN, k]
        for j in range(k):
            factor[_multiple_cell(width, k, j)] = table[CROSS + k, j]


@kernel
def add_influences(
    columns: Columns,
    weights: Floats,
    codes: Integers,
    sums: Floats,
    first: int,
    start: int,
    stop: int,
    batch: Integers,
    scratch: Floats,
    factors: Floats,
    pull_units: Floats | None,
    by_frequency: bool,
    power: int,
    full_leverage: float,
) -> None:
    """Add each row's ω ((XᵀWX)⁻¹ x)², the intercept's first, for groups [start, stop).

    ω is its squared score over (1 − leverage) to this power, in units of its group's noise.
    With `pull_units`, which turn each group's influences into pulls, add the evidence on its noise.
    """
    values = scratch[0]
    influences = scratch[1]
    width = len(columns)
    target = width - 1
    cell_count = _multiple_cell(width, width, 0)
    for from_row in range(0, len(codes), BATCH_ROWS):
        count = pick(codes, from_row, start, stop, batch)
        for at in range(count):
            if at + ROWS_AHEAD < count:
                coming = codes[batch[at + ROWS_AHEAD]]
                fetch(factors, np.uint64(coming), cell_count)
                fetch(sums, np.uint64(coming - first), sums.shape[1])
                if pull_units is not None:
                    fetch(pull_units, np.uint64(coming), width)
            row = batch[at]
            weight = weights[row] if len(weights) else 1.0
            factor = factors[np.uint64(codes[row])]
            if weight == 0 or factor[_INVERSE_NOISE] == 0:
                continue
            for j in range(width):
                shifted = columns[j][row] - factor[_cell(width, _ORIGINS, j)]
                values[j] = shifted - factor[_cell(width, _OFFSETS, j)]
            _to_remainders(values, factor, width)
            leverage = _to_influences(values, factor, width, influences)

            precision = 1.0 if by_frequency else weight
            values[target] *= factor[_INVERSE_NOISE]
            share = weight * _adjusted(values[target], precision, leverage, power, full_leverage)
            own = sums[np.uint64(codes[row] - first)]
            for j in range(width):
                own[VARIANCES * width + j] += (share * influences[j]) * influences[j]
            if pull_units is None:
                continue

            root = math.sqrt(precision)
            for j in range(width):
                influences[j] *= root * pull_units[np.uint64(codes[row]), j]
            copies = weight if by_frequency else 1.0
            unbiased = _adjusted(values[target], precision, leverage, 1, full_leverage)
            _add_unevenness(own, width, influences, copies, unbiased)
            _add_lag(own, width, influences, values, factor, root)


@inlined
def _to_influences(remainders: Floats, factor: Floats, width: int, influences: Floats) -> float:
    """Fill in a row's (XᵀWX)⁻¹ x, the intercept's first, and return its xᵀ(XᵀWX)⁻¹ x."""
    features = width - 1
    leverage = factor[_MEAN_LEVERAGE]
    on_intercept = factor[_MEAN_LEVERAGE]
    for k in range(features):
        scaled = remainders[k] * factor[_cell(width, _INVERSES, k)]
        leverage += scaled * remainders[k]
        on_intercept -= scaled * factor[_cell(width, _REMAINDER_MEANS, k)]
        influences[1 + k] = scaled
        for j in range(k):
            influences[1 + j] += factor[_multiple_cell(width, k, j)] * scaled
    influences[0] = on_intercept
    return leverage


@inlined
def _add_unevenness(own: Floats, width: int, pulls: Floats, copies: float, unbiased: float) -> None:
    """`unbiased` is the row's squared residual as HC2 adjusts it."""
    for j in range(width):
        square = pulls[j] * pulls[j]
        own[HC2_RATIOS * width + j] += copies * square * unbiased
        own[FOURTH_POWERS * width + j] += copies * square * square


@inlined
def _add_lag(
    own: Floats, width: int, pulls: Floats, remainders: Floats, factor: Floats, root: float
) -> None:
    """Pair a row with its group's last, and then keep it in that row's place.

    Under independent noise, two residuals' product has a mean of minus their hat value.
    """
    target = width - 1
    last = _LAST_REMAINDERS * width
    last_root = own[last + width]
    hat = factor[_MEAN_LEVERAGE] * last_root
    for k in range(target):
        hat += remainders[k] * factor[_cell(width, _INVERSES, k)] * own[last + k]
    excess = root * (remainders[target] * own[last + target] + hat)
    for j in range(width):
        last_pull = own[_LAST_PULLS * width + j]
        if last_root:  # or else this is the group's first row
            product = pulls[j] * last_pull * excess
            own[LAG_PRODUCTS * width + j] += product
            own[LAG_SQUARES * width + j] += product * product
            own[LAG_SIZES * width + j] += (pulls[j] * pulls[j] + last_pull * last_pull) / 2
        own[_LAST_PULLS * width + j] = pulls[j]
        own[last + j] = root * remainders[j]
    own[last + width] = root


@inlined
def _to_remainders(values: Floats, factor: Floats, width: int) -> None:
    """From a centred row to what remains of each column. The target's is the residual."""
    for from_end in range(width):
        k = width - 1 - from_end
        remainder = values[k]
        for j in range(k):
            remainder += factor[_multiple_cell(width, k, j)] * values[j]
        values[k] = remainder


@inlined
def _adjusted(
    residual: float, precision: float, leverage: float, power: int, full_leverage: float
) -> float:
    """A squared standardised residual, adjusted for its row's leverage at a weight of one."""
    squared = precision * residual * residual
    if not power:
        return squared
    if precision * leverage > full_leverage:
        return 1.0  # its residual is zero whatever its noise, so it is given the typical noise
    freedom = 1 - precision * leverage
    return squared / (freedom if power == 1 else freedom * freedom)
