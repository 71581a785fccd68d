"""Windows in which a row fades with its age, and what their standard errors mean.

Fading is a choice of the fit's, and says nothing of an old row's noise. So with λ a row's share and
w its weight, A = Σ λ w x xᵀ and B = Σ λ² w x xᵀ, the coefficients' covariance is σ² A⁻¹ B A⁻¹, and
the residual sum Σ λ w e² has the mean σ² (Σ λ − trace A⁻¹B), from which σ² is estimated. The
degrees of freedom are Kish's effective number of rows, (Σ λ)² / Σ λ², less the rank. That is a
little below Satterthwaite's figure, and is the usual one where nothing fades.
"""

import math

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.kernels.compiling import inlined, kernel, step
from leastwise.core.passes import SMALLEST
from leastwise.core.windows.sums import (
    FIRST_FREE,
    GAPS,
    OFFSETS,
    SPARE,
    STRETCH,
    Series,
    Unrolled,
    add_gaps,
    add_moved,
    cell,
    clear,
    count_cell,
    fading,
    find_gaps,
    plus_product,
    read,
    value,
    width_of,
    write,
)
from leastwise.core.windows.tree import Tree, sum_range
from leastwise.solvers.kernels.small_fits import CROSS, ERROR, INVERSE, MEAN, WEIGHT, solve_small
from leastwise.solvers.stacks.fits import SmallFits, Status
from leastwise.solvers.windows.one_window import Job, centre, forecast, is_wanted, skip_if_short

_ONCE = FIRST_FREE  # the sums for A
_TWICE = FIRST_FREE + 1  # and for B
_NOTHING = FIRST_FREE + 2
_BASIS = FIRST_FREE + 3  # from here on, a slot for each coefficient: see `_find_basis`

# The origin moves to a row that outweighs it by this factor, so that it stays among the rows that
# count. Moving it more often would only add rounding.
_STALE = 4.0

# A column whose squares in B have faded to this is constant, rather than too small to be squared.
_FADED_AWAY = (2 * SMALLEST) ** 2

# With fewer degrees of freedom, what is left for the noise is mostly rounding.
_LEAST_FREEDOM = 1e-6


def slots_for(width: int) -> int:
    return _BASIS + width


@kernel
def fit_fading(
    series: Series,
    squared: Series,
    unrolled: Unrolled,
    job: Job,
    tree: Tree,
    squared_tree: Tree,
    sums: Floats,
    low: Floats | None,
    table: Floats,
    table_low: Floats | None,
    first: int,
    last: int,
) -> None:
    """Fit the windows of rows first to last − 1. `squared` is the series, fading twice as fast."""
    width = width_of(series, unrolled)
    once = np.intp(_ONCE)
    twice = np.intp(_TWICE)
    start = origin = reached = latest_end = np.intp(-1)
    for at in range(first, last):
        if not is_wanted(job, low, at) or skip_if_short(job, at):
            continue
        if job.starts[at] != start or job.ends[at] > latest_end:
            start = job.starts[at]
            reached = job.ends[at]
            origin = reached - 1
            latest_end = reached + STRETCH
            sum_range(series, unrolled, tree, sums, low, start, reached, once)
            sum_range(squared, unrolled, squared_tree, sums, low, start, reached, twice)

        while reached < job.ends[at]:
            share = fading(series, reached, origin)
            if share > _STALE:
                _move(series, sums, low, origin, reached, once)
                _move(squared, sums, low, origin, reached, twice)
                origin = reached
                share = 1.0
            find_gaps(series, width, sums, low, reached, origin)
            add_gaps(series, width, sums, low, reached, share, once, once)
            add_gaps(series, width, sums, low, reached, share * share, twice, twice)
            reached += 1
        centre(series, width, sums, low, np.intp(_NOTHING), once, origin, table, table_low)
        _drop_faded(series, width, sums, origin, table, table_low)
        solve_small(table, table_low, width, reached - start, job.settings, job.fits, np.uintp(at))
        forecast(series, width, job, sums, table, origin, at)
        if job.fits.statuses[at] < Status.TOO_FEW_ROWS.value:
            _find_basis(series, width, job.settings.intercept, sums, table, origin)
            _allow_for_fading(series, width, job, sums, low, table, origin, at)


@step
def _move(
    series: Series, sums: Floats, low: Floats | None, old_origin: int, origin: int, slot: int
) -> None:
    """Give the slot a later origin."""
    spare = np.intp(SPARE)
    for at in range(sums.shape[1]):
        write(sums, low, spare, at, read(sums, low, slot, at))
    clear(sums, low, slot)
    add_moved(series, sums, low, sums, low, spare, old_origin, origin, slot)


@inlined
def _drop_faded(
    series: Series, width: int, sums: Floats, origin: int, table: Floats, table_low: Floats | None
) -> None:
    """Make constant each column that has not varied for hundreds of half-lives."""
    for j in range(width):
        squares = sums[_TWICE, cell(j + 1, j + 1)]
        if squares < _FADED_AWAY and sums[_ONCE, cell(j + 1, j + 1)] != 0:
            sums[OFFSETS, j] = 0.0
            table[ERROR, j] = 0.0
            write(table, table_low, MEAN, j, (value(series, width, origin, j), 0.0))
            for other in range(width):
                write(table, table_low, CROSS + max(j, other), min(j, other), (0.0, 0.0))


@inlined
def _find_basis(
    series: Series, width: int, intercept: bool, sums: Floats, table: Floats, origin: int
) -> None:
    """Write the columns of a root of A⁻¹, each as a combination of the columns of Z.

    The first is the constant's, and each other is what remains of a feature, at unit length.
    """
    for j in range(width):
        sums[_BASIS, j] = 0.0
    if intercept:
        sums[_BASIS, 0] = 1 / math.sqrt(table[WEIGHT, 0])
    for k in range(width - 1):
        slot = _BASIS + 1 + k
        inverse_length = math.sqrt(table[INVERSE, k])
        constant = 0.0
        for j in range(k + 1):
            multiple = inverse_length * (1.0 if j == k else table[CROSS + k, j])
            sums[slot, j + 1] = multiple
            level = -sums[OFFSETS, j] if intercept else value(series, width, origin, j)
            constant += multiple * level
        sums[slot, 0] = constant


@inlined
def _allow_for_fading(
    series: Series,
    width: int,
    job: Job,
    sums: Floats,
    low: Floats | None,
    table: Floats,
    origin: int,
    at: int,
) -> None:
    """Replace the errors and the degrees of freedom, which took the shares for precisions."""
    trace = _project(width, sums, low)
    count = sums[_ONCE, count_cell(width)]
    rank = job.fits.rows[at] - job.fits.degrees_of_freedom[at]
    freedom = count * count / sums[_TWICE, count_cell(width)] - rank
    job.fits.weights[at] /= fading(series, job.ends[at] - 1, origin)
    if not (freedom > _LEAST_FREEDOM and count > trace):
        _leave_no_errors(job.fits, at)
        return

    # Both sums are scaled alike, so that they give the usual R², and σ² over the freedom.
    variance = job.fits.residual_sums[at] / (count - trace)
    job.fits.degrees_of_freedom[at] = freedom
    job.fits.residual_sums[at] = variance * freedom
    job.fits.total_sums[at] *= freedom / (count - trace)
    if job.settings.is_penalised:
        return
    first = 1 if job.settings.intercept else 0
    for j in range(width - 1):
        for k in range(width):
            sums[GAPS, k] = sums[_BASIS + k, j + 1] if k > j else 0.0
        error = math.sqrt(variance * _spread(width, sums))
        job.fits.std_errors[at, first + j] = error if table[INVERSE, j] else math.nan
    if job.settings.intercept:
        sums[GAPS, 0] = sums[_BASIS, 0]
        for k in range(width - 1):
            sums[GAPS, k + 1] = -table[MEAN, k] * math.sqrt(table[INVERSE, k])
        job.fits.std_errors[at, 0] = math.sqrt(variance * _spread(width, sums))


@inlined
def _project(width: int, sums: Floats, low: Floats | None) -> float:
    """Put in SPARE the triangle of RᵀBR, where R is the basis, and return its trace."""
    trace = 0.0
    for k in range(width):
        for i in range(k + 1):
            total = (0.0, 0.0)
            for j in range(k + 1):
                entry = read(sums, low, _TWICE, cell(max(i, j), min(i, j)))
                total = plus_product(low, total, entry, (sums[_BASIS + k, j], 0.0))
            sums[GAPS, i] = total[0]
        for m in range(k + 1):
            projected = 0.0
            for i in range(m + 1):
                projected += sums[_BASIS + m, i] * sums[GAPS, i]
            sums[SPARE, cell(k, m)] = projected
        trace += sums[SPARE, cell(k, k)]
    return trace


@inlined
def _spread(width: int, sums: Floats) -> float:
    """cᵀ (RᵀBR) c, for the combination c of the basis that is in GAPS."""
    spread = 0.0
    for k in range(width):
        total = 0.5 * sums[SPARE, cell(k, k)] * sums[GAPS, k]
        for m in range(k):
            total += sums[SPARE, cell(k, m)] * sums[GAPS, m]
        spread += 2 * total * sums[GAPS, k]
    return max(spread, 0.0)


@inlined
def _leave_no_errors(fits: SmallFits, at: int) -> None:
    fits.degrees_of_freedom[at] = 0.0
    fits.statuses[at] = max(fits.statuses[at], Status.NO_FREEDOM.value)
    for j in range(fits.std_errors.shape[1]):
        fits.std_errors[at, j] = math.nan
