"""A block's shifted cross-products, where some of its sparse columns are a large category's."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.double_double import Numbers, rounded
from leastwise.core.level_products import LevelProducts


def shifted_sums(
    block: Block,
    origin: Floats,
    levels: range,
    sum_others: Callable[[Block, Floats], Sequence[Numbers]],
) -> list[LevelProducts]:
    """For each fold, ZᵀZ with Z = √weights · [columns − origin, 1].

    Every row has exactly one entry among the levels. `sum_others` gives the same sums for the block
    without them.
    """
    sparse = block.sparse
    assert sparse
    other_sparse = np.delete(np.arange(sparse.width), levels)
    others = replace(block, sparse=sparse.select(other_sparse) if len(other_sparse) else None)
    other_origin = np.delete(origin, levels)
    among_others = sum_others(others, other_origin)

    is_level = (sparse.columns >= levels.start) & (sparse.columns < levels.stop)
    values = sparse.values[is_level]
    cells = sparse.columns[is_level].astype(np.intp) - levels.start
    if block.folds is not None:
        cells += block.folds.astype(np.intp) * len(levels)
    weighted = values if block.weights is None else values * block.weights
    cell_count = len(among_others) * len(levels)
    squares = np.bincount(cells, weighted * values, cell_count)
    by_row = csr_array((weighted, cells, np.arange(len(block) + 1)), (len(block), cell_count))
    with_others = _products(by_row, others, other_origin)

    each_fold = zip(
        map(rounded, among_others),
        np.split(with_others, len(among_others)),
        np.split(squares, len(among_others)),
        strict=True,
    )
    return [
        LevelProducts(
            levels=levels,
            strip=np.vstack([corner[: levels.start], of_levels, corner[levels.start :]]),
            squares=own_squares,
            totals=np.zeros(len(levels)),
            weight=0.0,
        )
        for corner, of_levels, own_squares in each_fold
    ]


def _products(by_row: csr_array, block: Block, origin: Floats) -> Floats:
    """by_rowᵀ [columns − origin, 1], a column at a time so that the block is not copied."""
    by_cell = by_row.T
    products = np.empty((by_cell.shape[0], block.width + 1))
    if block.sparse:
        products[:, : block.sparse_width] = (by_cell @ block.sparse.to_scipy()).toarray()
    for at, column in enumerate([*block.dense.T, *block.targets.T], block.sparse_width):
        products[:, at] = by_cell @ (column - origin[at])
    products[:, -1] = by_cell @ np.ones(len(block))
    return products
