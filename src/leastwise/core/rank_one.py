"""Rank-one updates of a matrix, in place. Centring, merging and elimination come down to these."""

import sys
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from leastwise.core.arrays import Mask
from leastwise.core.double_double import DoubleDouble, Numbers, rounded
from leastwise.parallel.threads import in_order, spare_threads

# Updating a smaller matrix with NumPy takes less time than loading numba does.
COMPILED_FROM_CELLS = 128 * 128

# A table of so many rows outgrows the cache. Its rows then take a panel of pivots at each visit,
# which is also enough work to share among threads.
SHARED_FROM_ROWS = 512
PANEL_ROWS = 32


def add_outer(matrix: Numbers, left: Numbers, right: Numbers) -> None:
    """matrix += left ⊗ right"""
    is_large = _is_large(matrix)
    if not (is_large or _has_kernels(matrix)):
        matrix[...] = matrix + left[:, None] * right
        return
    from leastwise.core.kernels import outer

    # The vectors are copied, because they may be strided views of the matrix itself.
    if isinstance(matrix, DoubleDouble):
        left = DoubleDouble.of(left).copy()
        right = DoubleDouble.of(right).copy()
        add = outer.add_double_double if is_large else outer.add_small
        add(matrix.high, matrix.low, left.high, left.low, right.high, right.low)
    else:
        outer.add_plain(matrix, left.copy(), right.copy())


def eliminate(table: DoubleDouble, count: int, is_pivot: Callable[[int], bool]) -> Mask:
    """Gaussian elimination of the first columns, and which of them were pivots.

    `is_pivot` is asked of each in turn, once its row is ready. In place of a pivot's column, the
    rows below keep the multiple of its row that was added to them, and of another's, zero.
    """
    kept = np.zeros(count, bool)
    height = len(table.high)
    is_shared = height >= SHARED_FROM_ROWS
    panel_rows = PANEL_ROWS if is_shared else height
    for first in range(0, count, panel_rows):
        end = min(first + panel_rows, height)
        for k in range(first, min(end, count)):
            kept[k] = is_pivot(k)
            _clear_column(table, k, kept[k : k + 1], end)
        if is_shared:
            _clear_panel(table, first, kept[first:end], end)
    return kept


def _clear_column(table: DoubleDouble, k: int, kept: Mask, end: int) -> None:
    """Clear column k from the rows between row k and `end`."""
    below = slice(k + 1, end)
    if _is_large(table):
        from leastwise.core.kernels import outer

        outer.eliminate(table.high, table.low, k, kept, k + 1, end)
    elif not kept.all():
        table[below, k] = 0.0
    elif _has_kernels(table):
        from leastwise.core.kernels import outer

        outer.eliminate_small(table.high, table.low, k, end)
    else:
        multiples = table[below, k] / -table[k, k]
        add_outer(table[below], multiples, table[k])
        table[below, k] = multiples


def _clear_panel(table: DoubleDouble, first: int, kept: Mask, start: int) -> None:
    """Clear a panel's columns from every row from `start` on. Threads change no bit."""
    from leastwise.core.kernels import outer

    threads = spare_threads()
    edges = np.linspace(start, len(table.high), threads + 1).astype(int).tolist()
    clear = partial(outer.eliminate, table.high, table.low, first, kept)
    list(in_order((partial(clear, *rows) for rows in pairwise(edges)), threads))


def _is_large(matrix: Numbers) -> bool:
    return rounded(matrix).size >= COMPILED_FROM_CELLS


def _has_kernels(matrix: Numbers) -> bool:
    """Whether it is in double-double, and the kernels are loaded anyway.

    Those for small matrices give the same bits as NumPy, so no result depends on what ran before.
    """
    return isinstance(matrix, DoubleDouble) and "leastwise.core.kernels.outer" in sys.modules
