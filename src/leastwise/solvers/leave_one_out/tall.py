"""Ridge's exact leave-one-out errors on tall rows, for every target and alpha at once.

A row's residual under the fit to all the other rows is e / (1 − h), where e is its residual and h
its leverage in the fit to every row.
"""

from collections.abc import Callable

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.rows import batches, stretches
from leastwise.solvers.ridge_path import RidgePath

# Rows are taken in chunks of this many cells, so that their residuals stay in cache.
CHUNK_CELLS = 1 << 17
# The targets are taken in batches that have about so many fits, at all the alphas together.
BATCH_FITS = 256
# NumPy works out fewer residuals in about a millisecond, which no kernel is needed to shorten.
COMPILED_FROM_RESIDUALS = 250_000


def left_out_by_path(block: Block, *, path: RidgePath, alphas: Floats, per_row: bool) -> Floats:
    """The leave-one-out errors of some of the rows that the path was made from.

    With `per_row` they are the residuals, rows × targets × alphas. Without it they are the weighted
    sums of their squares, targets × alphas.
    """
    features, directions = path.rotation.shape
    shrinkage = 1 / (path.squares[:, None] + alphas)
    target_batches = batches(block.target_count, len(alphas), BATCH_FITS)
    totals = np.zeros((block.target_count, len(alphas)))
    residuals = np.empty((len(block) if per_row else 0, *totals.shape))
    inflate = _inflater(len(block) * totals.size)

    row_cells = max(min(totals.size, BATCH_FITS), features)
    for cut in stretches(len(block), row_cells, CHUNK_CELLS):
        rows = block[cut]
        scores = _scores(rows, path)
        leverages = np.square(scores) @ shrinkage
        weights = np.ones(len(rows)) if rows.weights is None else np.array(rows.weights)
        for batch in target_batches:
            effects = path.effects(alphas, batch)
            values = scores @ effects.reshape(directions, totals[batch].size)
            values = values.reshape(len(rows), *totals[batch].shape)
            targets = np.subtract(rows.targets[:, batch], path.target_means[batch], order="C")
            inflate(values, leverages, targets, weights, path.intercept_leverage, totals[batch])
            if per_row:
                residuals[cut, batch] = values
    return residuals if per_row else totals


def _scores(rows: Block, path: RidgePath) -> Floats:
    """The centred features along the path's directions. Sparse rows are not filled in."""
    if not rows.sparse:
        return (rows.dense - path.feature_means) @ path.rotation
    shifted, shifts = rows.with_full_columns_shifted()
    assert shifted.sparse
    scores: Floats = shifted.sparse.to_scipy() @ path.rotation
    scores -= (path.feature_means - shifts) @ path.rotation
    return scores


def _inflater(residual_count: int) -> Callable[..., None]:
    """The kernel if there are enough residuals to repay it. Size alone decides."""
    if residual_count < COMPILED_FROM_RESIDUALS:
        return _inflate_with_numpy
    from leastwise.solvers.kernels.left_out import inflate_residuals

    return inflate_residuals


def _inflate_with_numpy(
    fitted: Floats,
    leverages: Floats,
    targets: Floats,
    weights: Floats,
    intercept_leverage: float,
    totals: Floats,
) -> None:
    """As the kernel `inflate_residuals`, on whole arrays."""
    whole_leverages = weights[:, None] * (intercept_leverage + leverages)
    with np.errstate(all="ignore"):
        residuals = np.subtract(targets[:, :, None], fitted, out=fitted)
        residuals /= 1 - whole_leverages[:, None]
        totals += np.einsum("r,rta,rta->ta", weights, residuals, residuals)
