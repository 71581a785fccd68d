"""Rows on a device with more columns than rows, as matrices for the solvers that keep the rows."""

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.devices.block import DeviceBlock
from leastwise.core.devices.matrix import DeviceMatrix
from leastwise.core.passes import NotFiniteError


def shifted_transpose(block: DeviceBlock, origin: Floats) -> DeviceMatrix:
    """The features and targets less their origin, as columns × rows."""
    device = block.device
    features, targets, _ = block.stretch(slice(None))
    table = device.xp.concat([features, targets], axis=1)
    with np.errstate(invalid="ignore"):  # what is not finite is found from the squares
        table -= device.upload(origin)
    return DeviceMatrix(device, table.T)


def centred_features(block: DeviceBlock, rounds: int) -> tuple[DeviceMatrix, Floats]:
    """√weights · (features − mean), and the mean, after so many rounds of taking it out."""
    device = block.device
    xp = device.xp
    values, _, given = block.stretch(slice(None))
    weights = device.ones(len(block)) if given is None else given
    mean = device.zeros(block.feature_count)
    with np.errstate(invalid="ignore"):
        for _ in range(rounds):
            remaining = (weights @ values) / xp.sum(weights)
            values = values - remaining
            mean = mean + remaining
        if given is not None:
            values = values * xp.sqrt(given)[:, None]
        if not device.download(xp.isfinite(xp.sum(values))):
            raise NotFiniteError
    return DeviceMatrix(device, values), device.download(mean)
