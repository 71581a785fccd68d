"""Ridge's exact leave-one-out errors, at every strength from one decomposition.

A row's residual under the fit to all the other rows is e / (1 − h), where e is its residual and h
its leverage in the fit to every row.

Both routes here take `per_row`. With it they give those residuals, rows × strengths. Without it,
they give only each strength's weighted sum of their squares.
"""

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.double_double import rounded
from leastwise.core.kernels.compiling import kernel
from leastwise.core.penalty import Normalised
from leastwise.core.rows import stretches
from leastwise.core.wide import MAX_MOMENT_COLUMNS
from leastwise.errors import OptionError
from leastwise.solvers.spectral import Spectrum, eigen

# Rows are taken in chunks of this many cells, so that their residuals stay in cache.
CHUNK_CELLS = 1 << 17


def left_out_by_spectrum(
    block: Block,
    *,
    target: int,
    problem: Normalised,
    spectrum: Spectrum,
    strengths: Floats,
    per_row: bool,
) -> Floats:
    """The leave-one-out errors of some of the rows that the problem was made from."""
    mean = rounded(problem.moments.mean)
    rotation = spectrum.directions * problem.inverse_lengths[:-1, None]
    shrinkage = 1 / (spectrum.variances[:, None] + strengths)
    effects = shrinkage * (spectrum.projections * problem.target_length)[:, None]
    intercept_leverage = 1 / problem.moments.total_weight if problem.penalty.intercept else 0.0

    totals = np.zeros(len(strengths))
    kept = []
    for cut in stretches(len(block), max(len(strengths), block.width), CHUNK_CELLS):
        rows = block[cut]
        scores = (rows.features() - mean[:-1]) @ rotation
        values = scores @ effects  # fitted values, until the kernel makes residuals of them
        leverages = np.square(scores, out=scores) @ shrinkage
        targets = rows.targets[:, target] - mean[-1]
        weights = np.ones(len(rows)) if rows.weights is None else np.array(rows.weights)
        _inflate_residuals(values, leverages, targets, weights, intercept_leverage, totals)
        if per_row:
            kept.append(values)
    return np.vstack(kept) if per_row else totals


def left_out_by_kernel(
    block: Block, *, target: int, alphas: Floats, intercept: bool, per_row: bool
) -> Floats:
    """The leave-one-out errors of wide sparse rows, from their products with each other.

    It is the products that are centred, since centring the rows would fill them in.
    """
    if intercept:
        block, _ = block.with_full_columns_shifted()
    assert block.sparse
    if len(block) > MAX_MOMENT_COLUMNS:
        raise OptionError(
            f"On wide sparse data, leave-one-out takes at most {MAX_MOMENT_COLUMNS:,} rows. "
            "Set cv=5."
        )
    weights = np.ones(len(block)) if block.weights is None else block.weights
    shares = weights / weights.sum() if intercept else np.zeros(len(block))  # of the mean

    rows = block.sparse.to_scipy().astype(float)
    products = (rows @ rows.T).toarray()
    means = products @ shares
    products = products - means - means[:, None] + means @ shares
    targets = block.targets[:, target]
    targets = targets - targets @ shares

    roots = np.sqrt(weights)
    variances, vectors = eigen(products * roots * roots[:, None])
    scores = products @ (vectors * roots[:, None] / np.sqrt(variances))
    shrinkage = 1 / (variances[:, None] + alphas)
    projections = (weights * targets) @ scores
    fitted = scores @ (shrinkage * projections[:, None])

    slope_leverages = weights[:, None] * (scores**2 @ shrinkage)
    residuals = (targets[:, None] - fitted) / (1 - shares[:, None] - slope_leverages)
    return residuals if per_row else weights @ residuals**2


@kernel
def _inflate_residuals(
    fitted: Floats,
    leverages: Floats,
    targets: Floats,
    weights: Floats,
    intercept_leverage: float,
    totals: Floats,
) -> None:
    """Turn fitted values into leave-one-out residuals, in place, and total their weighted squares.

    The leverages are for a unit of weight.
    """
    for row in range(len(targets)):
        target = targets[row]
        weight = weights[row]
        values = fitted[row]
        slope_leverages = leverages[row]
        for at in range(len(totals)):
            leverage = weight * (intercept_leverage + slope_leverages[at])
            residual = (target - values[at]) / (1 - leverage)
            values[at] = residual
            totals[at] += weight * residual * residual
