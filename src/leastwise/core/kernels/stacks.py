"""Adding rows, and other stacks, to a stack. `core/stacks/moments.py` describes its cells."""

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import inlined, kernel, step
from leastwise.core.kernels.pairs import Pair, plus, times
from leastwise.core.kernels.picking import BATCH_ROWS, ROWS_AHEAD, Columns, fetch, pick
from leastwise.core.kernels.tiles import two_sum
from leastwise.core.kernels.triangles import ORIGIN as ORIGIN
from leastwise.core.kernels.triangles import add_products, add_products_precisely
from leastwise.core.rows import CACHE_CELLS

# The planes of a stack.
RECENT = 0
EARLIER = 1

ROWS = 0  # a group's first cell

RUN_ROWS = 64  # float64 sums no more rows than these, so its error does not grow with a group


@inlined
def product_cell(width: int, i: int, j: int) -> int:
    """Where Σ w zᵢ zⱼ is, for j ≤ i and z = [1, columns − origin]."""
    return ORIGIN + width + (i * (i + 1) >> 1) + j


@inlined
def whole_sum(stack: Floats, group: int, cell: int) -> Pair:
    return two_sum(stack[EARLIER, group, cell], stack[RECENT, group, cell])


@kernel
def add_rows(
    columns: Columns,
    weights: Floats,
    codes: Integers,
    stack: Floats,
    first: int,
    start: int,
    stop: int,
    batch: Integers,
    shifted: Floats,
) -> None:
    """Add the rows of groups [start, stop) in float64. A group's first row is its origin."""
    width = len(columns)
    cell_count = product_cell(width, width + 1, 0)
    recent = stack[RECENT]
    is_cached = (stop - start) * cell_count < CACHE_CELLS
    for from_row in range(0, len(codes), BATCH_ROWS):
        count = pick(codes, from_row, start, stop, batch)
        for at in range(count):
            if not is_cached and at + ROWS_AHEAD < count:
                fetch(recent, np.uint64(codes[batch[at + ROWS_AHEAD]] - first), cell_count)
            row = batch[at]
            weight = weights[row] if len(weights) else 1.0
            if weight == 0:
                continue
            group = np.uint64(codes[row] - first)
            cells = recent[group]
            rows = cells[ROWS]
            if rows == 0:
                for j in range(width):
                    cells[ORIGIN + j] = columns[j][row]
            add_products(cells, product_cell(width, 0, 0), columns, row, weight, shifted)
            cells[ROWS] = rows + 1
            if np.int64(rows + 1) % RUN_ROWS == 0:
                _end_run(cells, stack[EARLIER, group], width)


@inlined
def _end_run(recent: Floats, earlier: Floats, width: int) -> None:
    """Move the recent sums to the earlier ones, leaving exactly what those cannot hold."""
    for cell in range(product_cell(width, 0, 0), product_cell(width, width + 1, 0)):
        earlier[cell], recent[cell] = two_sum(earlier[cell], recent[cell])


@kernel
def add_rows_precisely(
    columns: Columns,
    weights: Floats,
    codes: Integers,
    stack: Floats,
    first: int,
    start: int,
    stop: int,
    batch: Integers,
    shifted: Floats,
) -> None:
    """As `add_rows` in double-double, about the origins that the stack has been given."""
    width = len(columns)
    cell_count = product_cell(width, width + 1, 0)
    for from_row in range(0, len(codes), BATCH_ROWS):
        count = pick(codes, from_row, start, stop, batch)
        for at in range(count):
            if at + ROWS_AHEAD < count:
                coming = np.uint64(codes[batch[at + ROWS_AHEAD]] - first)
                fetch(stack[RECENT], coming, cell_count)
                fetch(stack[EARLIER], coming, cell_count)
            row = batch[at]
            weight = weights[row] if len(weights) else 1.0
            if weight == 0:
                continue
            group = np.uint64(codes[row] - first)
            low = stack[RECENT, group]
            high = stack[EARLIER, group]
            low[ROWS] += 1
            triangle = product_cell(width, 0, 0)
            add_products_precisely(low, high, triangle, columns, row, weight, shifted)


@kernel
def add_stack(stack: Floats, first: int, other: Floats, start: int, stop: int, width: int) -> None:
    """Add groups [start, stop) of a stack that starts at group `first` to one of all groups."""
    for group in range(start, stop):
        theirs = group - first
        if other[RECENT, theirs, ROWS] == 0:
            continue
        if stack[RECENT, group, ROWS] == 0:
            for cell in range(stack.shape[2]):
                stack[RECENT, group, cell] = other[RECENT, theirs, cell]
                stack[EARLIER, group, cell] = other[EARLIER, theirs, cell]
        else:
            _merge(stack, group, other, theirs, width)


@step
def _merge(stack: Floats, ours: int, other: Floats, theirs: int, width: int) -> None:
    """Their sums move to our origin in double-double: Σ w (zᵢ + dᵢ)(zⱼ + dⱼ), d between origins."""
    stack[RECENT, ours, ROWS] += other[RECENT, theirs, ROWS]
    weight = whole_sum(other, theirs, product_cell(width, 0, 0))
    _add_to(stack, ours, product_cell(width, 0, 0), weight)
    for i in range(1, width + 1):
        origin = ORIGIN + i - 1
        gap = two_sum(other[RECENT, theirs, origin], -stack[RECENT, ours, origin])
        total = whole_sum(other, theirs, product_cell(width, i, 0))
        moved_total = plus(total, times(weight, gap))
        _add_to(stack, ours, product_cell(width, i, 0), moved_total)
        for j in range(1, i + 1):
            origin_j = ORIGIN + j - 1
            gap_j = two_sum(other[RECENT, theirs, origin_j], -stack[RECENT, ours, origin_j])
            total_j = whole_sum(other, theirs, product_cell(width, j, 0))
            move = plus(times(moved_total, gap_j), times(gap, total_j))
            cell = product_cell(width, i, j)
            _add_to(stack, ours, cell, plus(whole_sum(other, theirs, cell), move))
        stack[EARLIER, ours, origin] += other[EARLIER, theirs, origin]
        if gap[0] != 0:
            stack[EARLIER, ours, origin] += whole_sum(other, theirs, product_cell(width, i, i))[0]


@step
def _add_to(stack: Floats, group: int, cell: int, amount: Pair) -> None:
    total = plus(whole_sum(stack, group, cell), amount)
    stack[EARLIER, group, cell], stack[RECENT, group, cell] = total
