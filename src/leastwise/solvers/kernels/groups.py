"""Loops between rows and their levels. Codes are unsigned, which spares a test for negative ones.

Each adds in the order of the rows, as NumPy does, so that the two agree to the last bit. Columns
come in a tuple, whose length is known when compiling, so that the loop over them is unrolled.
"""

import numpy as np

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
def add_rows(
    sums: Floats, first: int, codes: Integers, columns: tuple[Floats, ...], weights: Floats | None
) -> None:
    """sums[code, first:] += weight * columns, for each row."""
    for row in range(len(codes)):
        if row + AHEAD < len(codes):
            prefetch(sums, (codes[row + AHEAD], first))
        level = codes[row]
        weight = 1.0 if weights is None else weights[row]
        for column in range(len(columns)):
            sums[level, np.uintp(first + column)] += weight * columns[column][row]


@kernel
def subtract_rows(
    effects: Floats, first: int, codes: Integers, columns: tuple[Floats, ...]
) -> None:
    """columns -= effects[code, first:], for each row."""
    for row in range(len(codes)):
        if row + AHEAD < len(codes):
            prefetch(effects, (codes[row + AHEAD], first))
        level = codes[row]
        for column in range(len(columns)):
            columns[column][row] -= effects[level, np.uintp(first + column)]
