"""The one read of the rows that a correction takes: their products with a fit's residuals."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.rows import BLOCK_CELLS, CACHE_CELLS, ArrayRows, stretches
from leastwise.parallel.threads import in_order, single_threaded_blas

if TYPE_CHECKING:
    from leastwise.core.devices.block import DeviceBlock

ROWS_PER_TARGET = 8  # so many rows at a time repay updating the sums


class ShiftedFit(NamedTuple):
    """Slopes, and the fitted targets at the features' origin, less the targets' own origin."""

    slopes: Floats
    levels: Floats


def residual_products(
    rows: "ArrayRows | DeviceBlock", origin: Floats, fit: ShiftedFit, mixture: Floats | None = None
) -> Floats:
    """[X − origin, 1]ᵀ W r in float64, where r holds the residuals of each target.

    With a `mixture`, which only rows on the host take, the fit is of those sums of the targets.
    """
    if not isinstance(rows, ArrayRows):
        return _on_device(rows, origin, fit)
    measure = partial(_of_block, origin=origin, fit=fit, mixture=mixture)
    cuts = stretches(*rows.shape, cells=BLOCK_CELLS // 2)
    tasks = (partial(measure, rows.block[cut]) for cut in cuts)
    with single_threaded_blas():
        return sum(in_order(tasks, rows.threads), start=np.zeros(1))


def _of_block(block: Block, origin: Floats, fit: ShiftedFit, mixture: Floats | None) -> Floats:
    """The products of one block, a few rows at a time so that they stay in cache."""
    count = len(fit.slopes)
    sums = np.zeros((count + 1, len(fit.levels)))
    step = max(CACHE_CELLS // count, ROWS_PER_TARGET * len(fit.levels))
    buffer = np.empty_like(block.dense[:step], dtype=np.float64)
    for start in range(0, len(block), step):
        cut = slice(start, start + step)
        targets = block.targets[cut] - origin[count:]
        features = buffer[: len(targets)]
        features[...] = block.dense[cut]
        features -= origin[:count]
        if mixture is not None:
            targets = targets @ mixture
        residuals = targets - features @ fit.slopes - fit.levels
        if block.weights is not None:
            residuals *= block.weights[cut, None]
        sums[:-1] += features.T @ residuals
        sums[-1] += residuals.sum(axis=0)
    return sums


def _on_device(block: "DeviceBlock", origin: Floats, fit: ShiftedFit) -> Floats:
    """The same for all the rows of a device, with one transfer to the host."""
    device = block.device
    xp = device.xp
    count = len(fit.slopes)
    feature_origin = device.upload(origin[:count])
    target_origin = device.upload(origin[count:])
    slopes = device.upload(fit.slopes)
    levels = device.upload(fit.levels)
    sums = device.zeros(count + 1, len(fit.levels))
    for rows in block.stretches():
        features = rows.features - feature_origin
        residuals = (rows.targets - target_origin) - features @ slopes - levels
        if rows.weights is not None:
            residuals *= rows.weights[:, None]
        sums += xp.concat([features.T @ residuals, xp.sum(residuals, axis=0, keepdims=True)])
    return device.download(sums)
