"""Windows whose rows count in full until they leave.

Consecutive windows that share a row make a run, and that row is the run's origin. Each of its
windows is the rows from its start to the origin, which are summed backwards, and the rows after
that, which are summed forwards. So each row is added about twice, and is never taken away.
"""

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.kernels.compiling import inlined, kernel
from leastwise.core.windows.sums import (
    FIRST_FREE,
    STRETCH,
    Series,
    Unrolled,
    add_gaps,
    clear,
    error_cell,
    find_gaps,
    width_of,
)
from leastwise.core.windows.tree import Tree, sum_range
from leastwise.solvers.kernels.small_fits import solve_small
from leastwise.solvers.windows.one_window import Job, centre, forecast, is_wanted, skip_if_short

_FORWARDS = FIRST_FREE  # the rows after the origin
_SHARED = FIRST_FREE + 1  # those in every window of the run; each later slot has one row more
SLOTS = _SHARED + STRETCH + 1


@kernel
def fit_sliding(
    series: Series,
    unrolled: Unrolled,
    job: Job,
    tree: Tree,
    sums: Floats,
    low: Floats | None,
    table: Floats,
    table_low: Floats | None,
    first: int,
    last: int,
) -> None:
    """Fit the windows of rows first to last − 1."""
    width = width_of(series, unrolled)
    forwards = np.intp(_FORWARDS)
    shared = np.intp(_SHARED)
    run_end = first
    origin = shared_start = reached = first
    for at in range(first, last):
        if not is_wanted(job, low, at) or skip_if_short(job, at):
            continue
        if at >= run_end:
            run_end = _end_of_run(job, at, last)
            reached = job.ends[at]
            origin = reached - 1
            shared_start = job.starts[run_end - 1]
            sum_range(series, unrolled, tree, sums, low, shared_start, reached, shared)
            for count in range(shared_start - job.starts[at]):
                row = shared_start - 1 - count
                find_gaps(series, width, sums, low, row, origin)
                add_gaps(series, width, sums, low, row, 1.0, shared + count, shared + count + 1)
            clear(sums, low, forwards)
            for j in range(width):
                sums[forwards, error_cell(width, j)] = sums[shared, error_cell(width, j)]

        while reached < job.ends[at]:
            find_gaps(series, width, sums, low, reached, origin)
            add_gaps(series, width, sums, low, reached, 1.0, forwards, forwards)
            reached += 1
        backwards = shared + shared_start - job.starts[at]
        centre(series, width, sums, low, backwards, forwards, origin, table, table_low)
        rows = reached - job.starts[at]
        solve_small(table, table_low, width, rows, job.settings, job.fits, np.uintp(at))
        forecast(series, width, job, sums, table, origin, at)


@inlined
def _end_of_run(job: Job, first: int, last: int) -> int:
    """The first window that lacks this one's last row, or lies more than a stretch beyond it."""
    latest_start = min(job.ends[first] - 1, job.starts[first] + STRETCH)
    latest_end = job.ends[first] + STRETCH
    end = first + 1
    while end < last and job.starts[end] <= latest_start and job.ends[end] <= latest_end:
        end += 1
    return end
