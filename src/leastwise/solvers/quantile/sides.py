"""One read of some rows: each one's residual and rough leverage, and the sums on each side."""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.blocks import Block

SKETCH_WIDTH = 3  # random directions, which give each row's leverage to within a small factor
TILE_ROWS = 256  # so many rows of a narrow table stay in the nearest cache
COMPILED_WIDTH = 32  # with more columns, BLAS does as well


class Sides(NamedTuple):
    residuals: Floats
    squares: Floats  # of the sketch's values, summed
    sums: Floats  # as `sums_by_side` gives them


def sides_of(block: Block, functions: Floats, *, compiled: bool) -> Sides:
    """Each function is its slopes and then its level. The first is the fit, the rest the sketch."""
    dense = block.dense
    is_by_columns = dense.strides[0] == dense.itemsize and dense.shape[1] <= COMPILED_WIDTH
    if compiled and is_by_columns and not block.sparse:
        return _by_kernel(block, functions)
    products = functions[:, block.sparse_width : -1] @ dense.T
    if block.sparse:
        products += (block.sparse.to_scipy() @ functions[:, : block.sparse_width].T).T
    products += functions[:, -1:]
    residuals = block.targets[:, 0] - products[0]
    return Sides(
        residuals=residuals,
        squares=np.einsum("ij,ij->j", products[1:], products[1:]),
        sums=sums_by_side(block, residuals > 0),
    )


def sums_by_side(block: Block, is_above: Mask) -> Floats:
    """Σ weight × [features, 1] over the rows above, and over the others.

    Kept apart from the quantile, the sums of whole numbers are exact.
    """
    shares = np.array([is_above, ~is_above], dtype=np.float64)
    if block.weights is not None:
        shares *= block.weights
    of_sparse = [shares @ block.sparse.to_scipy()] if block.sparse else []
    return np.hstack([*of_sparse, shares @ block.dense, shares.sum(axis=1, keepdims=True)])


def _by_kernel(block: Block, functions: Floats) -> Sides:
    from leastwise.core.kernels.compiling import read_only
    from leastwise.core.kernels.instructions import LANES
    from leastwise.solvers.kernels.quantile import read_sides

    whole = len(block) - len(block) % LANES
    found = np.empty((2, len(block)))
    sums = np.zeros((block.width, 2 * LANES))
    read_sides(
        read_only(block.dense[:whole].T),
        read_only(block.targets.T, np.float64),
        None if block.weights is None else read_only(block.weights, np.float64),
        read_only(functions, np.float64),
        found,
        sums,
        np.empty((2, TILE_ROWS)),
    )
    rest = sides_of(block[whole : len(block)], functions, compiled=False)
    found[:, whole:] = rest.residuals, rest.squares
    by_side = sums.reshape(-1, 2, LANES).sum(axis=2).T
    return Sides(residuals=found[0], squares=found[1], sums=by_side + rest.sums)
