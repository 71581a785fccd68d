"""All that a quantile fit needs of each dense row, in one read of it."""

from leastwise.core.arrays import Floats
from leastwise.core.kernels.compiling import kernel, step
from leastwise.core.kernels.instructions import LANES
from leastwise.core.kernels.lanes import fma, load, splat, store


@kernel
def read_sides(
    columns: Floats,
    targets: Floats,
    weights: Floats | None,
    functions: Floats,
    found: Floats,
    sums: Floats,
    shares: Floats,
) -> None:
    """Find each row's residual from the first of four functions, and the others' squares' sum.

    Each column lies together in memory, and is a whole number of registers long. A function is its
    slopes and then its level. Row j of `sums` gains, lane by lane, weight × column j: for the rows
    above the fit and, beside that, for the others. Its last row gains the weights alone. `shares`
    is scratch, and its length is that of a tile, which stays in cache for its second read.
    """
    rows = columns.shape[1]
    for start in range(0, rows, shares.shape[1]):
        count = min(shares.shape[1], rows - start)
        for row in range(start, start + count, LANES):
            _evaluate(columns, targets, functions, row, found)
        residuals = found[0, start:]
        for row in range(count):
            weight = 1.0 if weights is None else weights[start + row]
            above = weight if residuals[row] > 0 else 0.0
            shares[0, row] = above
            shares[1, row] = weight - above
        _add_up(columns, start, count, shares, sums)


@step
def _evaluate(columns: Floats, targets: Floats, functions: Floats, row: int, found: Floats) -> None:
    width = len(columns)
    fitted = splat(functions[0, width])
    first = splat(functions[1, width])
    second = splat(functions[2, width])
    third = splat(functions[3, width])
    for column in range(width):
        values = load(columns, column, row)
        fitted = fma(values, splat(functions[0, column]), fitted)
        first = fma(values, splat(functions[1, column]), first)
        second = fma(values, splat(functions[2, column]), second)
        third = fma(values, splat(functions[3, column]), third)
    store(found, 0, row, load(targets, 0, row) - fitted)
    store(found, 1, row, first * first + second * second + third * third)


@step
def _add_up(columns: Floats, start: int, count: int, shares: Floats, sums: Floats) -> None:
    width = len(columns)
    for column in range(width + 1):
        above = splat(0.0)
        below = splat(0.0)
        for row in range(0, count, LANES):
            values = load(columns, column, start + row) if column < width else splat(1.0)
            above = fma(values, load(shares, 0, row), above)
            below = fma(values, load(shares, 1, row), below)
        store(sums, column, 0, load(sums, column, 0) + above)
        store(sums, column, LANES, load(sums, column, LANES) + below)
