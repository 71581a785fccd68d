"""Loops between rows and their levels. Codes are unsigned, which spares a test for negative ones.

Each adds in the order of the rows, as NumPy does, so that the two agree to the last bit.
"""

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import kernel
from leastwise.core.kernels.lanes import prefetch

AHEAD = 32  # rows: about as many as pass while a level is fetched from memory


@kernel
def add_totals(totals: Floats, codes: Integers, weights: Floats | None) -> None:
    """totals[code] += weight, for each row."""
    for row in range(len(codes)):
        if row + AHEAD < len(codes):
            prefetch(totals, (codes[row + AHEAD],))
        totals[codes[row]] += 1.0 if weights is None else weights[row]


@kernel
def add_rows(sums: Floats, codes: Integers, values: Floats, weights: Floats | None) -> None:
    """sums[code] += weight * values, for each row."""
    for row in range(len(codes)):
        if row + AHEAD < len(codes):
            prefetch(sums, (codes[row + AHEAD], 0))
        level = codes[row]
        weight = 1.0 if weights is None else weights[row]
        for column in range(values.shape[1]):
            sums[level, column] += weight * values[row, column]


@kernel
def subtract_effects(values: Floats, codes: Integers, effects: Floats) -> None:
    """values -= effects[code], for each row."""
    for row in range(len(codes)):
        if row + AHEAD < len(codes):
            prefetch(effects, (codes[row + AHEAD], 0))
        level = codes[row]
        for column in range(values.shape[1]):
            values[row, column] -= effects[level, column]
