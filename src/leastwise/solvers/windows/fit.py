"""The fits of all the windows: in float64, and then precisely for those that are left in doubt."""

from functools import partial
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers, Mask
from leastwise.core.kernels.compiling import read_only
from leastwise.core.windows.bounds import Windows
from leastwise.core.windows.sums import STRETCH, Series, new_sums
from leastwise.core.windows.tree import Tree, grow_tree, no_tree
from leastwise.parallel.threads import in_order
from leastwise.solvers.kernels.small_fits import new_table
from leastwise.solvers.stacks.fits import Settings, SmallFits, Status
from leastwise.solvers.windows import fading, sliding
from leastwise.solvers.windows.one_window import Job

# The windows in a thread's task. It is fixed, so that no result depends on the number of threads.
TASK_WINDOWS = 32 * STRETCH

# Each number of columns up to this is compiled apart, without loops, if there are enough rows to
# repay the wait.
UNROLLED_WIDTH = 8
UNROLLED_ROWS = 200_000


class WindowFits(NamedTuple):
    """An entry for each row."""

    fits: SmallFits  # of its window
    forecasts: Floats  # from the window of the group's previous time; NaN if that cannot tell
    means: Floats  # of the target in that same window; NaN if it has too few rows


def fit_windows(
    features: Floats,
    target: Floats,
    windows: Windows,
    *,
    weights: Floats | None = None,
    usable: Mask | None = None,
    by_frequency: bool = False,
    intercept: bool = True,
    centres_total: bool = False,
    ridge: Floats | float = 0.0,
    min_rows: int = 1,
    precision: Floats | None = None,
    threads: int | None = None,
) -> WindowFits:
    """Fit the target on the features, which are rows × columns, in each row's window.

    A row that is not `usable`, or has no weight, joins no fit and may hold anything. It still has a
    window and, if its features are numbers, a forecast. `min_rows` counts the usable rows. `ridge`
    is the strength on each feature, standardised within the window. `precision` is the relative
    rounding of each column as it was given, with the target's last. `centres_total` measures R²
    from the mean even with no intercept.

    Features that lie in memory column by column are not copied.
    """
    count, feature_count = features.shape
    strengths = np.broadcast_to(ridge, feature_count)
    if precision is None:
        precision = np.full(feature_count + 1, EPSILON)
    columns = read_only(features.T, np.float64)
    used = _used_rows(usable, weights)
    starts, ends = _among_used(windows, used)
    is_edge = np.zeros(count + 1, bool)
    is_edge[windows.edges] = True
    counts_weights = by_frequency and not windows.half_life  # a fading fit does its own counting
    settings = Settings.of(
        strengths, intercept=intercept, by_frequency=counts_weights, centres_total=centres_total
    )
    job = Job(
        starts=read_only(starts, np.int64),
        ends=read_only(ends, np.int64),
        min_rows=max(int(min_rows), 1),
        settings=settings,
        precision=read_only(precision, np.float64),
        features=columns,
        time_ends=read_only(windows.ends, np.int64),
        is_edge=is_edge,
        fits=SmallFits.unfilled(count, feature_count + intercept),
        forecasts=np.empty(count),
        means=np.empty(count),
    )
    series = Series(
        features=columns if isinstance(used, slice) else read_only(columns.compress(used, axis=1)),
        target=read_only(target[used], np.float64),
        weights=read_only(np.zeros(0) if weights is None else weights[used], np.float64),
        by_frequency=bool(by_frequency),
        clock=read_only(np.zeros(0, np.int64) if windows.times is None else windows.times[used]),
        rate=1 / windows.half_life if windows.half_life else 0.0,
    )

    _fit_tasks(series, job, strengths, None, threads)
    doubtful = np.flatnonzero(job.fits.statuses == Status.DOUBTFUL)
    if len(doubtful):
        _fit_tasks(series, job, strengths, doubtful, threads)
    _leave_first_times_empty(job.forecasts, windows)
    _leave_first_times_empty(job.means, windows)
    return WindowFits(fits=job.fits, forecasts=job.forecasts, means=job.means)


def _used_rows(usable: Mask | None, weights: Floats | None) -> Mask | slice:
    """What picks the rows that join the fits, with no copy if all of them do."""
    if weights is not None:
        usable = weights > 0 if usable is None else usable & (weights > 0)
    return slice(None) if usable is None or usable.all() else usable


def _among_used(windows: Windows, used: Mask | slice) -> tuple[Integers, Integers]:
    """The windows' starts and ends, once the other rows are gone."""
    if isinstance(used, slice):
        return windows.starts, windows.ends
    used_before = np.zeros(len(used) + 1, np.int64)
    np.cumsum(used, out=used_before[1:])
    return used_before[windows.starts], used_before[windows.ends]


def _fit_tasks(
    series: Series, job: Job, strengths: Floats, doubtful: Integers | None, threads: int | None
) -> None:
    """Fit every window in float64, or else the doubtful ones in double-double."""
    count = len(job.starts)
    width = len(job.precision)
    precise = doubtful is not None
    is_unrolled = not precise and width <= UNROLLED_WIDTH and count >= UNROLLED_ROWS
    unrolled = (0,) * width if is_unrolled else None
    firsts = list(range(0, count, TASK_WINDOWS))
    if doubtful is None:
        has_long = any(_longest(job, first) > STRETCH for first in firsts)
    else:
        doubtful_tasks = np.flatnonzero(np.bincount(doubtful // TASK_WINDOWS))
        firsts = [firsts[task] for task in doubtful_tasks]
        has_long = job.fits.rows[doubtful].max() > STRETCH

    def tree_of(rows: Series) -> Tree:
        if not has_long:
            return no_tree(width, precise=precise)
        return grow_tree(rows, unrolled, threads, precise=precise)

    if series.rate:
        squared = series._replace(rate=2 * series.rate)
        trees = [tree_of(series), tree_of(squared)]
        fit = partial(fading.fit_fading, series, squared, unrolled, job, *trees)
        slots = fading.slots_for(width)
    else:
        fit = partial(sliding.fit_sliding, series, unrolled, job, tree_of(series))
        slots = sliding.SLOTS

    def fit_task(first: int) -> None:
        sums = new_sums(slots, width)
        table = new_table(job.precision, strengths)
        low = np.zeros(sums.shape) if precise else None
        table_low = np.zeros(table.shape) if precise else None
        fit(sums, low, table, table_low, first, min(first + TASK_WINDOWS, count))

    tasks = [partial(fit_task, first) for first in firsts]
    list(in_order(tasks, 1 if len(tasks) == 1 else threads))


def _longest(job: Job, first: int) -> int:
    """The most rows in any window of the task that begins here."""
    task = slice(first, first + TASK_WINDOWS)
    return int((job.ends[task] - job.starts[task]).max())


def _leave_first_times_empty(forecasts: Floats, windows: Windows) -> None:
    """No window ends before a group's first time."""
    firsts = windows.edges[:-1][np.diff(windows.edges) > 0]
    sizes = windows.ends[firsts] - firsts
    rows_before = np.cumsum(sizes) - sizes
    rows_of_first_times = np.repeat(firsts - rows_before, sizes) + np.arange(sizes.sum())
    forecasts[rows_of_first_times] = np.nan
