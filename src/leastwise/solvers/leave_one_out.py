"""Ridge's exact leave-one-out errors, at every strength from one decomposition."""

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

CHUNK_CELLS = 1 << 17


def left_out_residuals(
    problem: Normalised,
    spectrum: Spectrum,
    strengths: Floats,
    target: int,
    keep: bool,
    block: Block,
) -> Floats:
    """Each row's residual under the ridge fit to all the other rows, which is its own over (1 − leverage).

    With `keep`, a column of them for each strength. Otherwise just their weighted sums of squares.
    """

    mean, weight = rounded(problem.moments.mean), problem.moments.total_weight
    rotation = spectrum.directions * problem.inverse_lengths[:-1, None]
    shrinkage = 1 / (spectrum.variances[:, None] + strengths)
    effects = shrinkage * (spectrum.projections * problem.target_length)[:, None]
    totals, kept = np.zeros(len(strengths)), []
    for rows in (
        block[cut] for cut in stretches(len(block), max(len(strengths), block.width), CHUNK_CELLS)
    ):
        scores = (rows.features() - mean[:-1]) @ rotation
        residuals = scores @ effects
        leverages = np.square(scores, out=scores) @ shrinkage
        weights = np.ones(len(rows)) if rows.weights is None else np.array(rows.weights)
        _inflate_residuals(
            residuals,
            leverages,
            rows.targets[:, target] - mean[-1],
            weights,
            problem.penalty.intercept / weight,
            totals,
        )
        kept += [residuals] * keep
    return np.vstack(kept) if keep else totals


def left_out_by_kernel(
    block: Block, target: int, alphas: Floats, intercept: bool, keep: bool
) -> Floats:
    """The same for wide sparse rows, from their products with each other, since centring would fill them in."""
    block = block.with_full_columns_shifted()[0] if intercept else block
    assert block.sparse
    if len(block) > MAX_MOMENT_COLUMNS:
        raise OptionError(
            f"On wide sparse data, leave-one-out takes at most {MAX_MOMENT_COLUMNS:,} rows. Set cv=5."
        )
    rows, weights = (
        block.sparse.to_scipy().astype(float),
        np.ones(len(block)) if block.weights is None else block.weights,
    )
    products, targets, shares = (
        (rows @ rows.T).toarray(),
        block.targets[:, target],
        intercept * weights / weights.sum(),
    )
    means = products @ shares
    products, targets, roots = (
        products - means - means[:, None] + means @ shares,
        targets - targets @ shares,
        np.sqrt(weights),
    )
    variances, vectors = eigen(products * roots * roots[:, None])
    scores, shrinkage = (
        products @ (vectors * roots[:, None] / np.sqrt(variances)),
        1 / (variances[:, None] + alphas),
    )
    fitted = scores @ (shrinkage * ((weights * targets) @ scores)[:, None])
    residuals = (targets[:, None] - fitted) / (
        1 - shares[:, None] - weights[:, None] * (scores**2 @ shrinkage)
    )
    return residuals if keep else weights @ residuals**2


@kernel
def _inflate_residuals(
    fitted: Floats, leverages: Floats, targets: Floats, weights: Floats, base: float, totals: Floats
) -> None:
    """Turn fitted values into leave-one-out residuals, in place, and add their weighted squares to the totals."""
    for row in range(len(targets)):
        target, weight, values, own = targets[row], weights[row], fitted[row], leverages[row]
        for at in range(len(totals)):
            values[at] = residual = (target - values[at]) / (1 - weight * (base + own[at]))
            totals[at] += weight * residual * residual
