"""Sums of products over some rows of a series, about one of those rows: the origin.

An array of sums has a slot, which is one of its rows, for each set of rows. A slot holds the lower
triangle of ZᵀWZ, where Z = [1, columns − origin], and then the cells that are named below. Rows are
only ever added: one that was subtracted would leave its rounding behind.

In float64, `low` is None. In double-double it is a second array, with the low parts.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from leastwise.core.arrays import EPSILON, Floats
from leastwise.core.kernels.compiling import inlined, step
from leastwise.core.kernels.lanes import fma
from leastwise.core.kernels.pairs import Pair, over, plus, times
from leastwise.core.kernels.tiles import two_sum
from leastwise.core.moments import PRECISE_EPSILON

# A tuple as long as the columns, so that their loops unroll; or None, to compile for any number.
Unrolled: TypeAlias = tuple[int, ...] | None

# At most about so many rows are summed one after another. Their slots still fit in the cache.
STRETCH = 1024

# The rounding of such a sum grows with the root of its length, to about this share of it.
SUMMING_EPSILON = 4 * EPSILON

# The slots that every array of working sums begins with.
GAPS = 0  # holds no sums, but one row of Z
OFFSETS = 1  # nor does this: it holds Z's means
SPARE = 2
FIRST_FREE = 3


class Series(NamedTuple):
    """Usable rows, in order of group and time."""

    features: Floats  # features × rows
    target: Floats
    weights: Floats  # positive; empty if all are 1
    by_frequency: bool
    clock: Floats  # each row's time; empty unless rows fade
    rate: float  # how often a row's weight halves in one unit of the clock


def new_sums(slots: int, width: int) -> Floats:
    """Slots for this many columns, of which the target is the last."""
    triangle = (width + 1) * (width + 2) // 2
    return np.zeros((slots, triangle + 1 + width))


@inlined
def width_of(series: Series, unrolled: Unrolled) -> int:
    if unrolled is None:
        return len(series.features) + 1
    return len(unrolled)


@inlined
def cell(i: int, j: int) -> int:
    """Where the product of Z's columns i and j is, for j ≤ i."""
    return i * (i + 1) // 2 + j


@inlined
def count_cell(width: int) -> int:
    """Where the observations are counted, each as far as it has faded. The triangle ends here."""
    return (width + 1) * (width + 2) // 2


@inlined
def error_cell(width: int, column: int) -> int:
    """Where the error is that earlier origins have left in a column's sum of squares."""
    return count_cell(width) + 1 + column


@inlined
def value(series: Series, width: int, row: int, column: int) -> float:
    at = np.uintp(row)  # which saves a test for a negative index
    return series.target[at] if column == width - 1 else series.features[column, at]


@inlined
def read(sums: Floats, low: Floats | None, slot: int, at: int) -> Pair:
    if low is None:
        return sums[np.uintp(slot), at], 0.0
    return sums[slot, at], low[slot, at]


@inlined
def write(sums: Floats, low: Floats | None, slot: int, at: int, number: Pair) -> None:
    sums[np.uintp(slot), at] = number[0]
    if low is not None:
        low[slot, at] = number[1]


@inlined
def added(low: Floats | None, a: Pair, b: Pair) -> Pair:
    if low is None:
        return a[0] + b[0], 0.0
    return plus(a, b)


@inlined
def product(low: Floats | None, a: Pair, b: Pair) -> Pair:
    if low is None:
        return a[0] * b[0], 0.0
    return times(a, b)


@inlined
def plus_product(low: Floats | None, total: Pair, a: Pair, b: Pair) -> Pair:
    if low is None:
        return fma(a[0], b[0], total[0]), 0.0
    return plus(total, times(a, b))


@inlined
def reciprocal(low: Floats | None, a: Pair) -> Pair:
    if low is None:
        return 1 / a[0], 0.0
    return over((1.0, 0.0), a)


@inlined
def epsilon(low: Floats | None) -> float:
    """The relative error of a sum."""
    return SUMMING_EPSILON if low is None else PRECISE_EPSILON


@inlined
def fading(series: Series, row: int, origin: int) -> float:
    """A row's share of its weight, where the origin's is 1."""
    if not series.rate:
        return 1.0
    return np.exp2(series.rate * (series.clock[row] - series.clock[origin]))


@inlined
def clear(sums: Floats, low: Floats | None, slot: int) -> None:
    for at in range(sums.shape[1]):
        write(sums, low, slot, at, (0.0, 0.0))


@inlined
def find_gaps(
    series: Series, width: int, sums: Floats, low: Floats | None, row: int, origin: int
) -> None:
    """Put this row of Z in GAPS."""
    write(sums, low, GAPS, 0, (1.0, 0.0))
    for j in range(width):
        gap = two_sum(value(series, width, row, j), -value(series, width, origin, j))
        write(sums, low, GAPS, j + 1, gap)


@inlined
def add_gaps(
    series: Series,
    width: int,
    sums: Floats,
    low: Floats | None,
    row: int,
    share: float,
    source: int,
    slot: int,
) -> None:
    """slot = source + the row in GAPS, at this share of its weight. No error is copied."""
    weight = share * series.weights[row] if len(series.weights) else share
    for i in range(width + 1):
        weighted = product(low, (weight, 0.0), read(sums, low, GAPS, i))
        for j in range(i + 1):
            at = cell(i, j)
            total = read(sums, low, source, at)
            write(sums, low, slot, at, plus_product(low, total, weighted, read(sums, low, GAPS, j)))
    at = count_cell(width)
    sums[np.uintp(slot), at] = sums[np.uintp(source), at] + (
        weight if series.by_frequency else share
    )


@step
def add_rows(
    series: Series,
    unrolled: Unrolled,
    sums: Floats,
    low: Floats | None,
    start: int,
    end: int,
    origin: int,
    slot: int,
) -> None:
    """Add rows start to end − 1 to the slot."""
    width = width_of(series, unrolled)
    for row in range(start, end):
        find_gaps(series, width, sums, low, row, origin)
        add_gaps(series, width, sums, low, row, fading(series, row, origin), slot, slot)


@step
def add_moved(
    series: Series,
    sums: Floats,
    low: Floats | None,
    others: Floats,
    others_low: Floats | None,
    other: int,
    other_origin: int,
    origin: int,
    slot: int,
) -> None:
    """Add slot `other` of some other sums, which has its own origin, to this slot.

    With d the gap between the origins and t the other's totals, its products gain
    d tᵀ + (t + weight · d) dᵀ.
    """
    width = len(series.features) + 1
    find_gaps(series, width, sums, low, other_origin, origin)
    write(sums, low, GAPS, 0, (0.0, 0.0))
    share = fading(series, other_origin, origin)
    weight = read(others, others_low, other, 0)
    for i in range(width + 1):
        gap = read(sums, low, GAPS, i)
        moved_total = plus_product(low, read(others, others_low, other, cell(i, 0)), weight, gap)
        for j in range(i + 1):
            at = cell(i, j)
            moved = read(others, others_low, other, at)
            moved = plus_product(low, moved, gap, read(others, others_low, other, cell(j, 0)))
            moved = plus_product(low, moved, moved_total, read(sums, low, GAPS, j))
            total = read(sums, low, slot, at)
            write(sums, low, slot, at, plus_product(low, total, (share, 0.0), moved))
    sums[slot, count_cell(width)] += share * others[other, count_cell(width)]
    for j in range(width):
        # Only what the new origin cancels is news: the rest shows in the new sum of squares.
        gap_size = sums[GAPS, j + 1]
        cancelled = -gap_size * (2 * others[other, cell(j + 1, 0)] + weight[0] * gap_size)
        error = others[other, error_cell(width, j)] + epsilon(low) * max(cancelled, 0.0)
        sums[slot, error_cell(width, j)] += share * error
