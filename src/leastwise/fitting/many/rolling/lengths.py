"""What to say when windows are not as long as was asked: of ties, gaps and short series."""

import numpy as np

from leastwise.core.arrays import Mask
from leastwise.core.windows.bounds import Windows
from leastwise.findings import Finding, note
from leastwise.fitting.many.rolling.spans import Reach
from leastwise.fitting.many.rolling.times import Times
from leastwise.solvers.stacks.fits import SmallFits
from leastwise.support.wording import counted


def distinct_windows(windows: Windows) -> Mask:
    """One of the sorted rows for each window, since rows of the same time share theirs."""
    return windows.ends == np.arange(1, len(windows.ends) + 1)


def length_findings(
    fits: SmallFits, windows: Windows, reach: Reach, times: Times | None
) -> list[Finding]:
    found = (
        _of_ties(windows, reach, times),
        _of_gaps(fits, windows, reach),
        _of_short_series(windows, reach),
    )
    return [finding for finding in found if finding]


def _of_ties(windows: Windows, reach: Reach, times: Times | None) -> Finding | None:
    """Of counted windows. It is a warning if one time's rows outnumber a whole window."""
    if times is None or not isinstance(reach.length, int):
        return None
    most_tied = int((windows.ends - np.arange(len(windows.ends))).max(initial=0))
    if most_tied <= 1:
        return None
    span = f"{reach.length}{'d' if times.are_dates else 'u'}"
    message = (
        f"Up to {most_tied:,} rows have the same time. They share a window, which takes all of "
        f"them or none, so it may hold more than {counted(reach.length, 'row')}. Give any column "
        f"that names each series to --by, or give a span of time, as in --window {span}."
    )
    if most_tied > reach.length:
        return Finding(kind="tied_times", message=message)
    return note("tied_times", message)


def _of_gaps(fits: SmallFits, windows: Windows, reach: Reach) -> Finding | None:
    """Of the windows that are long enough, but have too few rows that can be used."""
    short = np.flatnonzero((fits.rows < reach.min_rows) & distinct_windows(windows))
    count = int(np.count_nonzero(windows.ends[short] - windows.starts[short] >= reach.min_rows))
    if not count or reach.min_rows == 1:
        return None
    message = (
        "A row that was dropped still takes its place in a window, which leaves "
        f"{counted(count, 'window')} with fewer than {reach.min_rows:,} usable rows, and so with "
        "no fit. A lower --min-rows would fit more."
    )
    return note("short_windows", message)


def _of_short_series(windows: Windows, reach: Reach) -> Finding | None:
    """If no window has the rows that it needs."""
    longest = int((windows.ends - windows.starts).max(initial=0))
    if not 0 < longest < reach.min_rows:
        return None
    is_whole_window = reach.min_rows == reach.length
    remedy = "a shorter --window, or a lower" if is_whole_window else "a lower"
    message = (
        f"Nothing was fitted, since a window needs {reach.min_rows:,} rows and the longest has "
        f"{longest:,}. Give {remedy} --min-rows."
    )
    return Finding(kind="short_series", message=message)
