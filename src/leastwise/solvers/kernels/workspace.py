"""How coordinate descent lays out its memory.

Its vectors are the rows of two arrays, `work` and `index`, which keeps the kernels' arguments few.
"""

from leastwise.core.arrays import Floats
from leastwise.core.kernels.compiling import inlined
from leastwise.core.kernels.instructions import LANES
from leastwise.core.kernels.lanes import fma, load, splat, store

# Rows of `work` with an entry for each feature. Descent on sparse columns needs only these.
COEFFICIENT = 0
GRADIENT = 1  # the feature's product with the residuals
L1 = 2  # its lasso penalty at the present strength
L2 = 3  # its ridge penalty
SPARSE_WORK_ROWS = 4

# Rows of `work` with an entry for each place in the Cholesky factor.
DIAGONAL = 4  # the factor's own
STEP = 5  # the right side of a triangular system, and then its solution
COSINE = 6  # of a Givens rotation
SINE = 7
WORK_ROWS = 8

# Rows of `index`.
MEMBER = 0  # the feature at each place in the factor
PLACE = 1  # one more than each feature's place there, or zero if it has none
INDEX_ROWS = 2


@inlined
def add_row(
    source: Floats, row: int, multiple: float, work: Floats, target: int, length: int
) -> None:
    """work[target] += multiple · source[row], in whole registers that cover `length`."""
    for j in range(0, length, LANES):
        store(work, target, j, fma(splat(multiple), load(source, row, j), load(work, target, j)))
