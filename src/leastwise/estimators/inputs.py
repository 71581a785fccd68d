"""Validating an estimator's arguments: by scikit-learn's rules, with a shortcut for arrays."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from leastwise.core.arrays import Floats
from leastwise.core.devices.device import Device, DeviceArray
from leastwise.errors import DataError
from leastwise.estimators.arrays import array_block, as_data_errors
from leastwise.estimators.distributed import DaskRows, by_rows
from leastwise.estimators.in_memory import MemoryRows
from leastwise.estimators.placement import moved_within_library
from leastwise.estimators.rows import TrainingRows
from leastwise.parallel.dask_tasks import is_dask
from leastwise.support.tensors import from_tensor

if TYPE_CHECKING:
    from dask.array import Array

REAL_KINDS = "fiub"  # NumPy's codes for floats, signed and unsigned integers, and truth values


def training_rows(
    estimator: BaseEstimator,
    X: Any,
    y: Any,
    sample_weight: Any,
    *,
    several_targets: bool,
    threads: int | None,
    reset: bool,
    device: Device | None = None,
) -> TrainingRows:
    """The arguments of `fit`, validated. `reset` is as for `feature_matrix`.

    Given the `device` that X is on, y and the weights follow it there.
    """
    if y is None:
        name = type(estimator).__name__
        raise DataError(f"{name} requires y to be passed, but the target y is None.")
    if device:
        from leastwise.estimators.on_device import DeviceRows

        X = device_matrix(estimator, X, device, reset=reset)
        y = device_targets(y, device, several_targets=several_targets)
        return DeviceRows.of(device, X, y, sample_weight)
    X = feature_matrix(estimator, X, reset=reset)
    y = from_tensor(y)
    sample_weight = from_tensor(sample_weight)

    if is_dask(X):
        rows = DaskRows.of(X, y, sample_weight)
        if rows.target_count > 1 and not several_targets:
            name = type(estimator).__name__
            raise DataError(f"{name} takes one target, not {rows.target_count}.")
        return rows

    y = _target_array(y, several_targets=several_targets)
    return MemoryRows(array_block(X, y, sample_weight), threads, is_flat=y.ndim == 1)


def feature_matrix(estimator: BaseEstimator, X: Any, *, reset: bool) -> Any:
    """X as a NumPy array, a CSR matrix or a Dask array.

    With `reset`, its width and names are recorded on the estimator. Otherwise they must match.
    """
    if is_dask(X):
        return _dask_matrix(estimator, X, reset=reset)
    X = from_tensor(X)
    is_unnamed = _is_plain(X) and X.ndim == 2 and "feature_names_in_" not in vars(estimator)
    if is_unnamed and (reset or X.shape[1] == vars(estimator).get("n_features_in_")):
        estimator.n_features_in_ = X.shape[1]
        return X
    with as_data_errors():
        return validate_data(
            estimator, X, reset=reset, accept_sparse="csr", ensure_all_finite=False
        )


def device_matrix(
    estimator: BaseEstimator, X: DeviceArray, device: Device, *, reset: bool
) -> DeviceArray:
    """As `feature_matrix`, for a matrix that stays on its device. A stand-in carries its width."""
    feature_matrix(estimator, np.zeros((1, X.shape[1])), reset=reset)
    return device.taken(X)


def device_targets(y: DeviceArray, device: Device, *, several_targets: bool) -> DeviceArray:
    """y on the device. Unless it is plainly fine, it is checked on the host first."""
    there = moved_within_library(y, device)
    dimensions = (1, 2) if several_targets else (1,)
    if there is not None and there.ndim in dimensions and 0 not in there.shape:
        return there
    checked = _target_array(from_tensor(y), several_targets=several_targets)
    return device.upload(checked.astype(np.float64, copy=False))


def _is_plain(array: object) -> bool:
    """Whether it is a NumPy array of real numbers, which needs none of scikit-learn's checks."""
    return type(array) is np.ndarray and array.dtype.kind in REAL_KINDS and array.size > 0


def _target_array(y: Any, *, several_targets: bool) -> Floats:
    if not (_is_plain(y) and y.ndim in (1, 2)):
        with as_data_errors():
            y = check_array(
                y, ensure_2d=False, dtype=np.float64, ensure_all_finite=False, input_name="y"
            )
    if y.ndim > 1 and not several_targets:
        with as_data_errors():
            y = column_or_1d(y, warn=True)
    return y


def _dask_matrix(estimator: BaseEstimator, X: Any, *, reset: bool) -> "Array":
    if X.ndim != 2:
        raise DataError(f"X must have 2 dimensions, rows and features, not {X.ndim}.")
    # An empty stand-in carries the width and the names.
    stand_in = X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))
    with as_data_errors():
        validate_data(estimator, stand_in, reset=reset, skip_check_array=True)
    return by_rows(X)
