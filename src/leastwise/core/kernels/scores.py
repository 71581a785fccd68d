"""Summing each cluster's scores and leverages, without an array of them for every row."""

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import kernel


@kernel
def add_scores(
    sums: Floats, codes: Integers, whitened: Floats, sizes: Floats, weights: Floats | None
) -> None:
    """Add size * x to the first columns of sums[code], and weight * x·x to the last."""
    width = whitened.shape[1]
    for row in range(len(codes)):
        group = codes[row]
        size = sizes[row]
        leverage = 0.0
        for column in range(width):
            value = whitened[row, column]
            sums[group, column] += value * size
            leverage += value * value
        sums[group, width] += leverage if weights is None else leverage * weights[row]
