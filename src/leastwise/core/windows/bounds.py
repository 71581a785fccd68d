"""Which rows each row's window holds, in a table that is sorted by group and then by time.

Groups are given by their `edges`: the first row of each, and then the number of rows. Times are
int64 or float64. Rows of one time share a window, which ends with the last of them. Without times,
each row is later than the one before.
"""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import kernel, read_only


class Windows(NamedTuple):
    """Row i's window is rows starts[i] to ends[i] − 1, within its group. Neither ever decreases."""

    starts: Integers
    ends: Integers  # one past the last row that has row i's time
    edges: Integers
    half_life: float | None = None  # if given, each window starts where its group does
    times: Floats | None = None  # what a half-life is measured in; None counts rows


def expanding_windows(edges: Integers, times: Floats | None = None) -> Windows:
    """All of the group's rows, up to each row's time."""
    starts = np.repeat(edges[:-1].astype(np.int64), np.diff(edges))
    return Windows(starts=starts, ends=_ends(edges, times), edges=edges)


def counted_windows(edges: Integers, length: int, times: Floats | None = None) -> Windows:
    """The last `length` rows up to each row's time, whether or not they are usable."""
    ends = _ends(edges, times)
    starts = ends - min(length, len(ends))
    _keep_within_groups(read_only(edges, np.int64), starts)
    return Windows(starts=starts, ends=ends, edges=edges)


def spanned_windows(edges: Integers, times: Floats, after: Floats) -> Windows:
    """The rows up to each row's time that are later than its `after`, which never decreases."""
    starts = np.empty(len(times), np.int64)
    _first_later(read_only(edges, np.int64), read_only(times), read_only(after), starts)
    ends = _ends(edges, times)
    return Windows(starts=np.minimum(starts, ends, out=starts), ends=ends, edges=edges)


def fading_windows(
    edges: Integers, half_life: float, times: Floats | None = None, *, in_rows: bool = False
) -> Windows:
    """Expanding windows in which a row's weight halves with each `half_life` of its age.

    Age is in the units of the times, or else in rows. Rows of one time are all of the same age.
    """
    windows = expanding_windows(edges, times)
    clock = windows.ends if in_rows or times is None else times
    return windows._replace(half_life=float(half_life), times=clock)


def _ends(edges: Integers, times: Floats | None) -> Integers:
    if times is None:
        return np.arange(1, edges[-1] + 1, dtype=np.int64)
    ends = np.empty(len(times), np.int64)
    _first_later(read_only(edges, np.int64), read_only(times), read_only(times), ends)
    return ends


@kernel
def _keep_within_groups(edges: Integers, starts: Integers) -> None:
    for group in range(len(edges) - 1):
        for row in range(edges[group], edges[group + 1]):
            if starts[row] >= edges[group]:
                break
            starts[row] = edges[group]


@kernel
def _first_later(edges: Integers, times: Floats, limits: Floats, found: Integers) -> None:
    """For each row, the first of its group whose time is past the row's limit."""
    for group in range(len(edges) - 1):
        later = edges[group]
        end = edges[group + 1]
        for row in range(later, end):
            while later < end and times[later] <= limits[row]:
                later += 1
            found[row] = later
