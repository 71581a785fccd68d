"""Where an estimator works and where its results go: scikit-learn's rule for the array API.

With `array_api_dispatch` on, both are on the device of X. With it off, results are NumPy arrays,
and the work is on the device only if NumPy cannot read X where it lies.
"""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar, cast

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator

from leastwise.core.devices.decompositions import working_on
from leastwise.core.devices.device import Device, DeviceArray, library_of
from leastwise.errors import DataError

Fit = TypeVar("Fit", bound=Callable[..., BaseEstimator])


def working_device(X: object) -> Device | None:
    """The device to work on. With none, X is read as a NumPy array, and checked as one."""
    if library_of(X) is None or _is_plainly_on_host(X):
        return None
    array = cast(DeviceArray, X)
    device = Device.of(array)
    if device.is_host and not _dispatches():
        return None
    is_dense = device.library != "torch" or str(array.layout) == "torch.strided"
    is_matrix = is_dense and array.ndim == 2 and 0 not in array.shape
    return device if is_matrix and _is_real(array, device) and device.can_compute else None


def result_device(X: object) -> Device | None:
    """The device that results go to. With none, they are NumPy arrays."""
    return Device.of(X) if library_of(X) and _dispatches() else None


def _is_real(array: DeviceArray, device: Device) -> bool:
    return device.xp.isdtype(array.dtype, ("real floating", "integral", "bool"))


def moved_within_library(values: object, device: Device) -> DeviceArray | None:
    """Real numbers that the device's own library holds, on the device. Otherwise None."""
    if library_of(values) != device.library or not _is_real(values, device):
        return None
    return device.taken(values)


def follows_X(fit: Fit) -> Fit:
    """Make a method that fits do its work, and leave its fitted arrays, where the rule says."""

    @wraps(fit)
    def placed_fit(estimator: BaseEstimator, *arguments: object, **keywords: object) -> object:
        X = arguments[0] if arguments else keywords.get("X")
        if library_of(X) is None:
            return fit(estimator, *arguments, **keywords)
        with working_on(working_device(X)):
            fit(estimator, *arguments, **keywords)
        if device := result_device(X):
            _move_fitted_arrays(estimator, device)
        return estimator

    return cast(Fit, placed_fit)


def as_result(values: DeviceArray, device: Device) -> DeviceArray:
    """An array of the host or of this device, in float64 there unless it offers only float32."""
    if isinstance(values, np.ndarray | np.generic):
        is_too_long = values.dtype == np.float64 and not device.offers_float64
        return device.upload(values.astype(np.float32) if is_too_long else values)
    if device.offers_float64:
        return values
    with device.computing():
        return device.xp.astype(values, device.xp.float32)


def require_same_place(estimator: BaseEstimator, X: object) -> None:
    """Under dispatch, refuse to predict anywhere but where the coefficients are."""
    fitted_on = result_device(estimator.coef_)
    given_on = result_device(X)
    if fitted_on != given_on:
        raise DataError(
            f"Inputs passed to {type(estimator).__name__}.predict() must use the same namespace "
            f"and the same device as those passed to fit(). The model is in {fitted_on or 'NumPy'} "
            f"and X is in {given_on or 'NumPy'}. Move X, or turn array_api_dispatch off."
        )


def _dispatches() -> bool:
    return get_config()["array_api_dispatch"]


def _is_plainly_on_host(X: object) -> bool:
    """A shortcut for the commonest tensors, which then need no further library."""
    return getattr(X, "is_cpu", False) and not _dispatches()


def _move_fitted_arrays(estimator: BaseEstimator, device: Device) -> None:
    for name, value in list(vars(estimator).items()):
        is_fitted = name.endswith("_") and not name.startswith("_")
        is_array = isinstance(value, np.ndarray) and value.dtype != object
        is_intercept = name == "intercept_" and isinstance(value, np.generic)
        if is_fitted and (is_array or is_intercept):
            setattr(estimator, name, as_result(value, device))
