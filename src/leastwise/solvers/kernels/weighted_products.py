"""The weighted cross-products of a few long columns, for which BLAS spends its time on copying."""

from leastwise.core.arrays import Floats
from leastwise.core.kernels.compiling import inlined, kernel
from leastwise.core.kernels.lanes import LANES, fma, load, splat, total

RUN = 512  # so many values of a dozen columns stay in the nearest cache
TILE = 4  # products that share each weighted value


@kernel
def add_weighted_products(columns: Floats, weights: Floats, sums: Floats) -> None:
    """Add Σ weight · columns[i] · columns[j] to sums[i, j] and sums[j, i]. `weights` is one row."""
    width, length = columns.shape
    whole = length - length % LANES
    for start in range(0, whole, RUN):
        stop = min(whole, start + RUN)
        for i in range(width):
            for j in range(0, i + 1, TILE):
                totals = _tile(columns, weights, i, j, start, stop)
                for offset in range(min(TILE, i + 1 - j)):
                    sums[i, j + offset] += totals[offset]
    for i in range(width):
        for j in range(i + 1):
            for at in range(whole, length):
                sums[i, j] += weights[0, at] * columns[i, at] * columns[j, at]
            sums[j, i] = sums[i, j]


@inlined
def _tile(
    columns: Floats, weights: Floats, i: int, j: int, start: int, stop: int
) -> tuple[float, float, float, float]:
    """The products of column i with four from j on, of which none is taken from beyond i."""
    first = second = third = fourth = splat(0.0)
    for at in range(start, stop, LANES):
        weighted = load(weights, 0, at) * load(columns, i, at)
        first = fma(weighted, load(columns, j, at), first)
        second = fma(weighted, load(columns, min(j + 1, i), at), second)
        third = fma(weighted, load(columns, min(j + 2, i), at), third)
        fourth = fma(weighted, load(columns, min(j + 3, i), at), fourth)
    return total(first), total(second), total(third), total(fourth)
