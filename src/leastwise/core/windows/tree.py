"""The sums of any range of rows, at a cost that barely grows with its length.

The rows are cut into leaves, and these are merged in pairs, and so on. Node n has the children 2n
and 2n + 1, the leaves are the second half of the nodes, and a node's origin is its last row.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import kernel, step
from leastwise.core.windows.sums import (
    FIRST_FREE,
    SPARE,
    Series,
    Unrolled,
    add_moved,
    add_rows,
    clear,
    new_sums,
)
from leastwise.parallel.threads import in_order

LEAF_ROWS = 128  # few beside a stretch, yet enough for the tree to be much smaller than the rows
TASK_LEAVES = 512  # which take long enough to repay handing them to a thread


class Tree(NamedTuple):
    """Sums for each node. Its low parts are there only in double-double."""

    sums: Floats
    low: Floats | None
    origins: Integers


def no_tree(width: int, *, precise: bool) -> Tree:
    """What serves where no range is longer than a stretch."""
    sums = new_sums(0, width)
    return Tree(sums=sums, low=sums if precise else None, origins=np.zeros(0, np.int64))


def grow_tree(series: Series, unrolled: Unrolled, threads: int | None, *, precise: bool) -> Tree:
    """The tree of all the series' whole leaves."""
    width = len(series.features) + 1
    leaves = len(series.target) // LEAF_ROWS
    tree = Tree(
        sums=new_sums(2 * leaves, width),
        low=new_sums(2 * leaves, width) if precise else None,
        origins=np.zeros(2 * leaves, np.int64),
    )

    def fill(first: int, last: int) -> None:
        sums = new_sums(FIRST_FREE, width)
        low = np.zeros_like(sums) if precise else None
        _fill_nodes(series, unrolled, sums, low, *tree, first, last)

    firsts = range(leaves, 2 * leaves, TASK_LEAVES)
    tasks = [partial(fill, first, min(first + TASK_LEAVES, 2 * leaves)) for first in firsts]
    list(in_order(tasks, threads))
    fill(1, leaves)
    return tree


@kernel
def _fill_nodes(
    series: Series,
    unrolled: Unrolled,
    sums: Floats,
    low: Floats | None,
    nodes: Floats,
    nodes_low: Floats | None,
    origins: Integers,
    first: int,
    last: int,
) -> None:
    """Sum these nodes, children before parents."""
    leaves = len(nodes) // 2
    slot = np.intp(SPARE)
    for node in range(last - 1, first - 1, -1):
        clear(sums, low, slot)
        if node >= leaves:
            end = (node - leaves + 1) * LEAF_ROWS
            origins[node] = end - 1
            add_rows(series, unrolled, sums, low, end - LEAF_ROWS, end, end - 1, slot)
        else:
            origin = origins[node] = origins[2 * node + 1]
            for child in range(2 * node, 2 * node + 2):
                add_moved(series, sums, low, nodes, nodes_low, child, origins[child], origin, slot)
        for at in range(sums.shape[1]):
            nodes[node, at] = sums[slot, at]
            if low is not None and nodes_low is not None:
                nodes_low[node, at] = low[slot, at]


@step
def sum_range(
    series: Series,
    unrolled: Unrolled,
    tree: Tree,
    sums: Floats,
    low: Floats | None,
    start: int,
    end: int,
    slot: int,
) -> None:
    """Put in the slot the sums of rows start to end − 1, about the last of them."""
    origin = end - 1
    clear(sums, low, slot)
    if end - start <= 2 * LEAF_ROWS or not len(tree.sums):
        add_rows(series, unrolled, sums, low, start, end, origin, slot)
        return
    first_leaf = (start + LEAF_ROWS - 1) // LEAF_ROWS
    last_leaf = end // LEAF_ROWS
    add_rows(series, unrolled, sums, low, start, first_leaf * LEAF_ROWS, origin, slot)
    add_rows(series, unrolled, sums, low, last_leaf * LEAF_ROWS, end, origin, slot)

    # Climb from both ends, and take each node whose parent reaches outside the range.
    left = len(tree.sums) // 2 + first_leaf
    right = len(tree.sums) // 2 + last_leaf
    while left < right:
        if left % 2:
            node = left
            left += 1
        elif right % 2:
            right -= 1
            node = right
        else:
            left //= 2
            right //= 2
            continue
        add_moved(series, sums, low, tree.sums, tree.low, node, tree.origins[node], origin, slot)
