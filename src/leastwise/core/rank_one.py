"""Rank-one updates of a matrix, in place. Centring, merging and elimination come down to these."""

import sys

from leastwise.core.double_double import DoubleDouble, Numbers, rounded

# Updating a smaller matrix with NumPy takes less time than loading numba does.
COMPILED_FROM_CELLS = 128 * 128


def add_outer(matrix: Numbers, left: Numbers, right: Numbers) -> None:
    """matrix += left ⊗ right"""
    if not _repays_kernels(matrix):
        matrix[...] = matrix + left[:, None] * right
        return
    from leastwise.core.kernels import outer

    # The vectors are copied, because they may be strided views of the matrix itself.
    if isinstance(matrix, DoubleDouble):
        left = DoubleDouble.of(left).copy()
        right = DoubleDouble.of(right).copy()
        outer.add_double_double(matrix.high, matrix.low, left.high, left.low, right.high, right.low)
    else:
        outer.add_plain(matrix, left.copy(), right.copy())


def eliminate_below(table: DoubleDouble, k: int) -> None:
    """Clear column k from the rows below row k: one step of Gaussian elimination.

    In its place, each row keeps the multiple of row k that was added to it.
    """
    if _repays_kernels(table):
        from leastwise.core.kernels import outer

        outer.eliminate_below(table.high, table.low, k)
        return
    below = slice(k + 1, None)
    multiples = table[below, k] / -table[k, k]
    add_outer(table[below], multiples, table[k])
    table[below, k] = multiples


def _repays_kernels(matrix: Numbers) -> bool:
    """Whether the matrix is large, or is in double-double and the kernels are loaded anyway."""
    if isinstance(matrix, DoubleDouble) and "leastwise.core.kernels.outer" in sys.modules:
        return True
    return rounded(matrix).size >= COMPILED_FROM_CELLS
