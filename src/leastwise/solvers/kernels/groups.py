"""The loop that totals each level. Codes are unsigned, which spares a test for negative ones.

It adds in the order of the rows, as NumPy does, so that the two agree to the last bit.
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
