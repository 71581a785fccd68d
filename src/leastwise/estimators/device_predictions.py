"""Predictions and their R², made on a device. Call these inside `device.computing()`."""

import numpy as np

from leastwise.core.devices.block import bounded_cuts
from leastwise.core.devices.device import Device, DeviceArray
from leastwise.errors import DataError
from leastwise.estimators.arrays import (
    NO_WEIGHT,
    require_same_length,
    require_slope_for_each,
)
from leastwise.estimators.on_device import not_finite_on, weights_on
from leastwise.estimators.placement import moved_within_library
from leastwise.support.tensors import from_tensor


def predictions_on(device: Device, X: DeviceArray, coef: object, intercept: object) -> DeviceArray:
    """X @ coef.T + intercept in float64. Only a stretch of X is converted at a time."""
    xp = device.xp
    slopes = _widened_on(device, coef)
    require_slope_for_each(tuple(slopes.shape), X.shape[1])
    if slopes.ndim == 2:
        slopes = slopes.T
    with np.errstate(all="ignore"):
        if X.dtype == xp.float64:
            products = X @ slopes
        else:
            cuts = bounded_cuts(X.shape[0], X.shape[1], device)
            products = xp.concat([device.widened(X[cut, :]) @ slopes for cut in cuts])
        products += _widened_on(device, intercept)
        if not device.download(xp.isfinite(xp.sum(products))):
            raise not_finite_on(device, X=X)
    return products


def r_squared_on(
    device: Device, predictions: DeviceArray, y: DeviceArray, sample_weight: object
) -> float:
    """The mean of the targets' R². One that does not vary scores 1 for no error, and else 0."""
    xp = device.xp
    count = predictions.shape[0]
    require_same_length(count, y.shape[0])
    targets = xp.reshape(device.widened(y), (count, -1))
    predictions = xp.reshape(predictions, (count, -1))
    if targets.shape != predictions.shape:
        raise DataError(
            f"y has {targets.shape[1]} columns, and the model predicts {predictions.shape[1]}."
        )
    given = weights_on(device, sample_weight, count)
    weights = device.ones(count) if given is None else device.widened(given)
    with np.errstate(all="ignore"):
        mean = (weights @ targets) / xp.sum(weights)
        sums = [weights @ (targets - predictions) ** 2, weights @ (targets - mean) ** 2]
        unexplained, total = device.download(xp.stack(sums))
        if not np.isfinite(total).all():
            has_weight = device.download(xp.any(weights > 0))
            raise not_finite_on(device, y=y) if has_weight else DataError(NO_WEIGHT)
        scores = np.where(total > 0, 1 - unexplained / total, unexplained == 0)
    return float(scores.mean())


def _widened_on(device: Device, values: object) -> DeviceArray:
    there = moved_within_library(values, device)
    if there is None:
        return device.upload(np.asarray(from_tensor(values), np.float64))
    return device.widened(there)
