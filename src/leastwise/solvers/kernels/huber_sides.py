"""Sorting dense rows by their side of Huber's corners, and summing them, in one sweep of memory.

A run of rows is shifted into a buffer that stays in cache. That has a row for each of the design's
columns, and then one for the residuals.
"""

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.kernels.compiling import kernel, step
from leastwise.core.kernels.lanes import LANES, fma, load, splat, store, total
from leastwise.solvers.kernels.weighted_products import add_weighted_products

RUN = 256  # rows

# The rows of `marks`, which has a column for each row of a run.
INSIDE = 0  # its observations, if it is summed and lies between the corners
BELOW = 1  # its observations, if it is summed and is smaller than the median
SIGNED = 2  # its observations, with its residual's sign, if it is summed and lies beyond a corner
ROOTS = 3  # the root of its weight
COUNTS = 4  # its observations
MARKS = 5


@kernel
def add_sides(
    dense: Floats,
    targets: Floats,
    weights: Floats,
    by_frequency: bool,
    columns: Integers,
    origin: Floats,
    point: Floats,
    edges: tuple[float, float, float, float],
    buffer: Floats,
    marks: Floats,
    products: Floats,
    totals: Floats,
    is_kept: Mask,
) -> None:
    """Mark the rows whose sizes are within either pair of edges, and sum the others.

    `products` gets the buffer's cross-products between the corners. `totals` gets the design's
    signed sums beyond them, and then the observations that are inside, below and beyond. `weights`
    is empty if there are none, and `origin` ends with the target's.
    """
    size = len(point)
    for start in range(0, len(targets), RUN):
        count = min(RUN, len(targets) - start)
        for at in range(RUN):
            marks[COUNTS, at] = at < count
        _shift(dense[start:], targets[start:], count, columns, origin, buffer)
        if len(weights):
            _weigh(weights[start:], count, by_frequency, buffer, marks)
        _subtract_fit(point, buffer)
        _mark(buffer[size], edges, marks, is_kept[start:], count)

        add_weighted_products(buffer, marks[INSIDE : INSIDE + 1], products)
        for j in range(size):
            totals[j] += _dot(buffer, j, marks, SIGNED)
        _add_counts(marks, totals[size:])


@step
def _shift(
    dense: Floats, targets: Floats, count: int, columns: Integers, origin: Floats, buffer: Floats
) -> None:
    """The rest of a short run keeps earlier values, which count for nothing."""
    last = len(buffer) - 1
    by_columns = dense.T
    whole = count - count % LANES if dense.strides[0] == dense.itemsize else 0
    for j in range(len(columns)):
        column = dense[:, columns[j]]
        shift = origin[j]
        for at in range(0, whole, LANES):
            store(buffer, j, at, load(by_columns, columns[j], at) - splat(shift))
        for at in range(np.uintp(whole), np.uintp(count)):
            buffer[j, at] = column[at] - shift
    for j in range(len(columns), last):
        for at in range(count):
            buffer[j, at] = 1.0
    shift = origin[len(columns)]
    for at in range(count):
        buffer[last, at] = targets[at] - shift


@step
def _weigh(weights: Floats, count: int, by_frequency: bool, buffer: Floats, marks: Floats) -> None:
    for at in range(count):
        marks[COUNTS, at] = weights[at] if by_frequency else weights[at] > 0
        marks[ROOTS, at] = weights[at] ** 0.5
    if not by_frequency:
        for j in range(len(buffer)):
            for at in range(count):
                buffer[j, at] *= marks[ROOTS, at]


@step
def _subtract_fit(point: Floats, buffer: Floats) -> None:
    last = len(point)
    for j in range(last):
        multiple = splat(-point[j])
        for at in range(0, RUN, LANES):
            store(buffer, last, at, fma(multiple, load(buffer, j, at), load(buffer, last, at)))


@step
def _mark(
    residuals: Floats,
    edges: tuple[float, float, float, float],
    marks: Floats,
    is_kept: Mask,
    count: int,
) -> None:
    under_median, over_median, under_corner, over_corner = edges
    for at in range(RUN):
        size = abs(residuals[at])
        observations = marks[COUNTS, at]
        is_below = size < under_median
        is_inside = is_below | ((size >= over_median) & (size < under_corner))
        signed = observations if residuals[at] > 0 else -observations
        marks[BELOW, at] = observations if is_below else 0.0
        marks[INSIDE, at] = observations if is_inside else 0.0
        marks[SIGNED, at] = signed if size >= over_corner else 0.0
    for at in range(count):
        is_summed = (marks[INSIDE, at] != 0) | (marks[SIGNED, at] != 0)
        is_kept[at] = (marks[COUNTS, at] != 0) & ~is_summed


@step
def _dot(left: Floats, i: int, right: Floats, j: int) -> float:
    sums = splat(0.0)
    for at in range(0, RUN, LANES):
        sums = fma(load(left, i, at), load(right, j, at), sums)
    return total(sums)


@step
def _add_counts(marks: Floats, counts: Floats) -> None:
    """Total the first three marks, as their products with ones, which take the roots' place."""
    for at in range(RUN):
        marks[SIGNED, at] = abs(marks[SIGNED, at])
        marks[ROOTS, at] = 1.0
    for part in (INSIDE, BELOW, SIGNED):
        counts[part] += _dot(marks, part, marks, ROOTS)
