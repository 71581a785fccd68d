"""Ridge's exact leave-one-out errors on tall rows that are on a device."""

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.devices.block import DeviceBlock
from leastwise.core.rows import batches
from leastwise.solvers.leave_one_out.tall import BATCH_FITS
from leastwise.solvers.ridge_path import RidgePath


def left_out_on_device(
    block: DeviceBlock, *, path: RidgePath, alphas: Floats, per_row: bool
) -> Floats:
    """As `left_out_by_path`. Without `per_row`, only the sums come to the host, in one transfer."""
    device = block.device
    xp = device.xp
    _, directions = path.rotation.shape
    rotation = device.upload(path.rotation)
    feature_means = device.upload(path.feature_means)
    target_means = device.upload(path.target_means)
    projections = device.upload(path.projections)
    shrinkage = device.upload(1 / (path.squares[:, None] + alphas))
    target_batches = batches(block.target_count, len(alphas), BATCH_FITS)
    fits = min(block.target_count * len(alphas), max(BATCH_FITS, len(alphas)))

    totals = device.zeros(block.target_count, len(alphas))
    kept = []
    for rows in block.stretches(width=block.width + fits):
        count = rows.features.shape[0]
        weights = device.ones(count) if rows.weights is None else rows.weights
        scores = (rows.features - feature_means) @ rotation
        targets = rows.targets - target_means
        leverages = weights[:, None] * (path.intercept_leverage + (scores * scores) @ shrinkage)
        errors = []
        for batch in target_batches:
            effects = projections[:, batch, None] * shrinkage[:, None, :]
            _, target_count, _ = effects.shape
            fitted = scores @ xp.reshape(effects, (directions, target_count * len(alphas)))
            fitted = xp.reshape(fitted, (count, target_count, len(alphas)))
            residuals = (targets[:, batch, None] - fitted) / (1 - leverages[:, None, :])
            if per_row:
                errors.append(device.download(residuals))
            else:
                errors.append(xp.tensordot(weights, residuals * residuals, axes=1))
        if per_row:
            kept.append(np.concatenate(errors, axis=1))
        else:
            totals = totals + xp.concat(errors)
    return np.concatenate(kept) if per_row else device.download(totals)
