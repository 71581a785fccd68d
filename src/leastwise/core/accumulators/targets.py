"""The sums of many targets: their products with the features, and each one's own square.

A tile of targets at a time is shifted, and BLAS multiplies it while it is still in cache.
"""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from leastwise.core.accumulators.plain import SLICE_ROWS, precise_product, shifted_exactly
from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.double_double import DoubleDouble
from leastwise.core.moments import TargetSums
from leastwise.core.rows import CACHE_CELLS, TASK_TARGETS, batches
from leastwise.parallel.threads import in_order, limited_blas, spare_threads

if TYPE_CHECKING:
    from scipy.sparse import csc_array

TILE_ROWS = 512  # enough to repay updating the sums


def target_sums(block: Block, origin: Floats, *, precise: bool) -> TargetSums:
    """The sums of all the block's rows, about this origin of its columns."""
    count = block.width - block.target_count
    shape = (count + 1, block.target_count)
    if precise:
        sums = TargetSums(products=DoubleDouble.zeros(*shape), squares=DoubleDouble.zeros(shape[1]))
    else:
        sums = TargetSums(products=np.zeros(shape), squares=np.zeros(shape[1]))
    runs = batches(block.target_count, 1, TASK_TARGETS)
    tasks = [partial(_add_run, sums, block, origin, run) for run in runs]
    threads = min(spare_threads(), len(tasks))
    with limited_blas(spare_threads() if threads == 1 else 1):
        list(in_order(tasks, threads))
    return sums


def _add_run(sums: TargetSums, block: Block, origin: Floats, run: slice) -> None:
    """Fill in the sums of some consecutive targets, which no other thread touches."""
    count = block.width - block.target_count
    own_sums = TargetSums(products=sums.products[:, run], squares=sums.squares[run])
    own_block = replace(block, targets=block.targets[:, run])
    is_precise = isinstance(sums.squares, DoubleDouble)
    add_rows = _add_precisely if is_precise else _add
    step = SLICE_ROWS if is_precise else TILE_ROWS
    with np.errstate(all="ignore"):  # overflow and NaN are found from the result
        for start in range(0, len(block), step):
            add_rows(own_sums, own_block[start : start + step], origin[:count], origin[count:][run])


def _add(sums: TargetSums, rows: Block, feature_origin: Floats, target_origin: Floats) -> None:
    targets = rows.targets - target_origin
    weighted = targets if rows.weights is None else targets * rows.weights[:, None]
    sums.products[...] += _shifted_features(rows, feature_origin) @ weighted
    sums.squares[...] += np.einsum("ij,ij->j", targets, weighted)


def _shifted_features(rows: Block, origin: Floats) -> "Floats | csc_array":
    """[features − origin, 1]ᵀ, which is sparse if the rows are. Sparse columns have no origin."""
    dense = np.ones((len(rows), rows.dense.shape[1] + 1))
    np.subtract(rows.dense, origin[rows.sparse_width :], out=dense[:, :-1])
    if not rows.sparse:
        return dense.T
    from scipy import sparse

    return sparse.hstack([rows.sparse.to_scipy(), sparse.csr_array(dense)], format="csr").T


def _add_precisely(
    sums: TargetSums, rows: Block, feature_origin: Floats, target_origin: Floats
) -> None:
    with_ones = np.column_stack([rows.features(), np.ones(len(rows))])
    features = shifted_exactly(with_ones, np.append(feature_origin, 0.0), rows.weights)
    cells = max(CACHE_CELLS, with_ones.size)  # enough to repay slicing the features again
    for tile in batches(rows.target_count, len(rows), cells):
        targets = shifted_exactly(rows.targets[:, tile], target_origin[tile], rows.weights)
        sums.products[:, tile] += precise_product(features, targets)
        sums.squares[tile] += precise_product(targets, targets, _column_products)


def _column_products(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->j", left, right)
