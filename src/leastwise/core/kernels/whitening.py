"""Rows times a root, which skips the zeros of a triangle, and the rows' squared lengths."""

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.columns import (
    ColumnArrays,
    column_arguments,
    load_down,
    open_stretch,
    prefetch_at,
    value_at,
)
from leastwise.core.kernels.compiling import inlined, kernel, read_only
from leastwise.core.kernels.lanes import (
    FLOAT_BYTES,
    LANES,
    aligned_zeros,
    fma,
    load,
    padded,
    splat,
    store,
    total,
)
from leastwise.core.separate_columns import SeparateColumns

TILE_ROWS = 8  # so many independent totals keep the multipliers busy
BUFFER_ROWS = 64  # a whole number of tiles, which stays in the nearest cache


class Whitener:
    """Gives [1, x − centre] @ root for stretches of some rows, on one thread."""

    def __init__(self, features: Floats | SeparateColumns, centre: Floats, root: Floats) -> None:
        self.features = features  # kept, since the kernel knows only their addresses
        self.columns = column_arguments(features, BUFFER_ROWS)
        self.centre = read_only(centre, np.float64)
        width = root.shape[1]
        self.root = aligned_zeros(len(root), padded(width))
        self.root[:, :width] = root
        by_register = self.root[1:].reshape(len(centre), padded(width) // LANES, LANES)
        depths = by_register.any(axis=2) * np.arange(1, len(root))[:, None]
        self.depths = depths.max(axis=0, initial=0)
        self.buffer = aligned_zeros(len(centre), BUFFER_ROWS)

    def __call__(self, stretch: slice) -> tuple[Floats, Floats]:
        """The rows, padded with zeros to a whole number of registers, and their squared lengths."""
        first, end, _ = stretch.indices(self.features.shape[0])
        count = end - first
        rows = np.empty((count + TILE_ROWS, self.root.shape[1]))
        lengths = np.empty(count)
        _whiten(
            self.columns, first, self.centre, self.root, self.depths, self.buffer, rows, lengths
        )
        return rows[:count], lengths


@kernel
def _whiten(
    columns: ColumnArrays,
    first: int,
    centre: Floats,
    root: Floats,
    depths: Integers,
    buffer: Floats,
    whitened: Floats,
    lengths: Floats,
) -> None:
    """Only the first depths[k] features add to the k-th register of a row.

    `buffer` is scratch space, with a row for each feature. `whitened` has a tile of rows to spare.
    """
    places = columns[2]
    for start in range(0, len(lengths), BUFFER_ROWS):
        count = min(BUFFER_ROWS, len(lengths) - start)
        open_stretch(columns, first + start, count)
        for j in range(len(centre)):
            _copy_centred(places[j], count, centre[j], buffer, j)
        for row in range(0, count, TILE_ROWS):
            for register in range(len(depths)):
                tile = whitened[start + row :]
                _fill_tile(buffer, row, root, depths[register], register * LANES, tile)
        for row in range(start, start + count):
            squares = splat(0.0)
            for j in range(0, whitened.shape[1], LANES):
                values = load(whitened, row, j)
                squares = fma(values, values, squares)
            lengths[row] = total(squares)


@inlined
def _copy_centred(place: int, count: int, origin: float, buffer: Floats, j: int) -> None:
    """Fill the buffer's row j from a column's stretch, and start fetching the next stretch."""
    if count < BUFFER_ROWS:
        for row in range(count):
            buffer[j, row] = value_at(place + row * FLOAT_BYTES, np.float64) - origin
        return
    for row in range(0, BUFFER_ROWS, LANES):
        prefetch_at(place + (BUFFER_ROWS + row) * FLOAT_BYTES)
        store(buffer, j, row, load_down(place, row) - splat(origin))


@inlined
def _fill_tile(
    buffer: Floats, first_row: int, root: Floats, depth: int, column: int, tile: Floats
) -> None:
    """One register of each of the tile's rows. Each total has a name, to stay in a register."""
    a = b = c = d = e = f = g = h = load(root, 0, column)
    for j in range(depth):
        multiples = load(root, j + 1, column)
        values = buffer[np.uintp(j), np.uintp(first_row) :]
        a = fma(splat(values[0]), multiples, a)
        b = fma(splat(values[1]), multiples, b)
        c = fma(splat(values[2]), multiples, c)
        d = fma(splat(values[3]), multiples, d)
        e = fma(splat(values[4]), multiples, e)
        f = fma(splat(values[5]), multiples, f)
        g = fma(splat(values[6]), multiples, g)
        h = fma(splat(values[7]), multiples, h)
    store(tile, 0, column, a)
    store(tile, 1, column, b)
    store(tile, 2, column, c)
    store(tile, 3, column, d)
    store(tile, 4, column, e)
    store(tile, 5, column, f)
    store(tile, 6, column, g)
    store(tile, 7, column, h)
