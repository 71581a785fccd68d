"""One window: from its sums to its fit, and from its fit to the next rows' forecasts."""

import math
from typing import NamedTuple

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.factorisation import NOISE_MARGIN
from leastwise.core.kernels.compiling import inlined, step
from leastwise.core.kernels.tiles import two_sum
from leastwise.core.relations import LEAST_TOLERANCE
from leastwise.core.windows.sums import (
    GAPS,
    OFFSETS,
    Series,
    added,
    cell,
    epsilon,
    error_cell,
    plus_product,
    product,
    read,
    reciprocal,
    value,
    write,
)
from leastwise.solvers.kernels.small_fits import CROSS, ERROR, INVERSE, MEAN, WEIGHT, leave_empty
from leastwise.solvers.stacks.fits import Settings, SmallFits, Status


class Job(NamedTuple):
    """Every row's window, and where its figures go."""

    starts: Integers  # among the usable rows
    ends: Integers
    min_rows: int
    settings: Settings
    precision: Floats  # each column's relative rounding
    features: Floats  # features × all the table's rows, usable or not
    time_ends: Integers  # one past the last row that has each row's time
    is_edge: Mask  # whether a group begins at each row; true once more, past the last
    fits: SmallFits
    forecasts: Floats
    means: Floats


@inlined
def is_wanted(job: Job, low: Floats | None, at: int) -> bool:
    """float64 tries every window, and double-double only those that are left in doubt."""
    if low is None:
        return True
    return job.fits.statuses[at] == Status.DOUBTFUL.value


@inlined
def skip_if_short(job: Job, at: int) -> bool:
    """If the window has too few rows to be fitted, give it no figures and return True."""
    rows = job.ends[at] - job.starts[at]
    if rows >= job.min_rows:
        return False
    job.fits.rows[at] = rows
    job.fits.weights[at] = math.nan
    job.fits.statuses[at] = Status.TOO_FEW_ROWS.value if rows else Status.NO_ROWS.value
    leave_empty(job.fits, at)
    for row in range(*rows_to_forecast(job, at)):
        job.forecasts[row] = math.nan
        job.means[row] = math.nan
    return True


@inlined
def centre(
    series: Series,
    width: int,
    sums: Floats,
    low: Floats | None,
    earlier: int,
    later: int,
    origin: int,
    table: Floats,
    table_low: Floats | None,
) -> None:
    """Fill the table with the moments of two slots together, and OFFSETS with their means.

    The later slot carries the errors of both.
    """
    weight = added(low, read(sums, low, earlier, 0), read(sums, low, later, 0))
    inverse_weight = reciprocal(low, weight)
    write(table, table_low, WEIGHT, 0, weight)
    for i in range(width):
        at = cell(i + 1, 0)
        total = added(low, read(sums, low, earlier, at), read(sums, low, later, at))
        offset = product(low, total, inverse_weight)
        write(sums, low, OFFSETS, i, offset)
        mean = added(low, (value(series, width, origin, i), 0.0), offset)
        write(table, table_low, MEAN, i, mean)
        for j in range(i + 1):
            at = cell(i + 1, j + 1)
            about_origin = added(low, read(sums, low, earlier, at), read(sums, low, later, at))
            other_offset = read(sums, low, OFFSETS, j)
            centred = plus_product(low, about_origin, (-total[0], -total[1]), other_offset)
            write(table, table_low, CROSS + i, j, centred)
            if j == i:
                carried = sums[later, error_cell(width, i)]
                table[ERROR, i] = carried + epsilon(low) * about_origin[0]


@inlined
def rows_to_forecast(job: Job, at: int) -> tuple[int, int]:
    """The first and one past the last: those of the group's next time, if this row ends its own."""
    following = at + 1
    if job.time_ends[at] != following or job.is_edge[following]:
        return following, following
    return following, job.time_ends[following]


@inlined
def forecast(
    series: Series, width: int, job: Job, sums: Floats, table: Floats, origin: int, at: int
) -> None:
    """Predict the next time's rows from the window that has just been solved."""
    target = width - 1
    status = job.fits.statuses[at]
    for row in range(*rows_to_forecast(job, at)):
        # Measured from the window's means, a row keeps the digits that a far level would take.
        shift = 0.0
        for j in range(target):
            gap = job.features[j, row]
            if job.settings.intercept:
                gap, lost = two_sum(gap, -value(series, width, origin, j))
                gap = (gap - sums[OFFSETS, j]) + lost
            sums[GAPS, j] = gap
            shift -= table[CROSS + target, j] * gap
        mean = value(series, width, origin, target) + sums[OFFSETS, target]
        job.means[row] = mean
        if job.settings.intercept:
            shift = mean + shift
        is_estimable = status < Status.TOO_FEW_ROWS.value
        if is_estimable and status >= Status.CONSTANT.value:
            rows = job.fits.rows[at]
            is_estimable = _obeys_relations(job.features, job.precision, sums, table, rows, row)
        job.forecasts[row] = shift if is_estimable and math.isfinite(shift) else math.nan


@step
def _obeys_relations(
    features: Floats, precision: Floats, sums: Floats, table: Floats, rows: int, row: int
) -> bool:
    """Whether a row, with its gaps in GAPS, repeats what made the window's features redundant."""
    # Rank is decided by sums of squares, so one row may hold what all the rows were allowed.
    noise_margin = math.sqrt(NOISE_MARGIN * rows)
    for k in range(len(features)):
        if table[INVERSE, k] != 0:
            continue
        remainder = 0.0
        allowed = 0.0
        for j in range(k + 1):
            multiple = 1.0 if j == k else table[CROSS + k, j]
            remainder += multiple * sums[GAPS, j]
            noise = noise_margin * precision[j] * abs(features[j, row])
            allowed += abs(multiple) * (noise + LEAST_TOLERANCE * abs(sums[GAPS, j]))
        if not abs(remainder) <= allowed:
            return False
    return True
