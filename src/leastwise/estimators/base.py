"""What all the estimator classes share: input, prediction, and the shapes of their results."""

import warnings
from collections.abc import Iterable
from copy import deepcopy
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from leastwise.core.arrays import Floats
from leastwise.core.devices.device import Device, DeviceArray, library_of
from leastwise.core.rows import CACHE_CELLS, stretches
from leastwise.estimators import parameters
from leastwise.estimators.arrays import not_finite_error, require_slope_for_each
from leastwise.estimators.inputs import (
    device_matrix,
    device_targets,
    feature_matrix,
    training_rows,
)
from leastwise.estimators.kept_moments import KeptMoments
from leastwise.estimators.placement import (
    as_result,
    require_same_place,
    result_device,
    working_device,
)
from leastwise.estimators.registration import register
from leastwise.estimators.rows import TrainingRows
from leastwise.parallel.dask_tasks import is_dask
from leastwise.solvers.solution import Solution
from leastwise.support.tensors import from_tensor


class LinearModel(RegressorMixin, BaseEstimator):
    """An estimator that predicts X @ coef_ + intercept_."""

    takes_several_targets = True
    _parameter_constraints = parameters.ANY_MODEL
    fits_on_devices = False  # if it does, its methods that fit are marked `follows_X`

    # Parameters. The last two have no default here: a class that does not take one must not seem
    # to, since meta-estimators look with `hasattr`.
    fit_intercept: bool
    positive: bool
    n_jobs: int | None

    n_features_in_: int
    coef_: Floats
    intercept_: Any  # a number, or an array with one for each target

    def __init_subclass__(cls, **keywords: object) -> None:
        super().__init_subclass__(**keywords)
        if cls.__module__.startswith("leastwise."):  # a user's subclass may predict otherwise
            register(cls)

    def predict(self, X: Any) -> Floats:
        """X @ coef_ + intercept_, in float64. Under `array_api_dispatch`, it is where X is."""
        if "coef_" not in vars(self):
            check_is_fitted(self, "coef_")
        if self.fits_on_devices and (library_of(X) or library_of(self.coef_)):
            return self._placed_predictions(X)
        return self._host_predictions(X)

    def _placed_predictions(self, X: DeviceArray) -> DeviceArray:
        require_same_place(self, X)
        destination = result_device(X)
        device = working_device(X)
        if device is None:
            predictions = self._host_predictions(X)
        else:
            with device.computing():
                predictions = self._device_predictions(X, device)
        if destination:
            return as_result(predictions, destination)
        return device.download(predictions) if device else predictions

    def _device_predictions(self, X: DeviceArray, device: Device) -> DeviceArray:
        from leastwise.estimators.device_predictions import predictions_on

        X = device_matrix(self, X, device, reset=False)
        return predictions_on(device, X, self.coef_, self.intercept_)

    def _host_predictions(self, X: Any) -> Floats:
        X = feature_matrix(self, X, reset=False)
        coefficients = np.asarray(from_tensor(self.coef_), np.float64)  # perhaps set by hand
        require_slope_for_each(coefficients.shape, X.shape[1])
        intercepts = from_tensor(self.intercept_)
        if not is_dask(X):
            return _predict(coefficients.T, intercepts, X)
        predict_chunk = partial(_predict, coefficients.T, intercepts)
        if coefficients.ndim == 1:
            return X.map_blocks(predict_chunk, drop_axis=1, meta=np.empty(0))
        chunks = (X.chunks[0], len(coefficients))
        return X.map_blocks(predict_chunk, chunks=chunks, meta=np.empty((0, 0)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions."""
        device = self._working_device(X)
        if device is None or X.shape[0] < 2:  # one row has no R², and scikit-learn says so
            predictions = from_tensor(self.predict(X))
            return r2_score(from_tensor(y), predictions, sample_weight=from_tensor(sample_weight))
        from leastwise.estimators.device_predictions import r_squared_on

        check_is_fitted(self, "coef_")
        require_same_place(self, X)
        with device.computing():
            y = device_targets(y, device, several_targets=True)
            return r_squared_on(device, self._device_predictions(X, device), y, sample_weight)

    def _working_device(self, X: object) -> Device | None:
        return working_device(X) if self.fits_on_devices else None

    def _keep_parameters(self, arguments: dict[str, object]) -> None:
        """Store a constructor's `locals()` under their own names, as scikit-learn requires."""
        self.__dict__.update(
            {name: value for name, value in arguments.items() if name not in ("self", "__class__")}
        )

    def _training_rows(
        self, X: Any, y: Any, sample_weight: Any, *, reset: bool = True
    ) -> TrainingRows:
        """The arguments of `fit`, validated. Without `reset`, X must match the earlier ones."""
        parameters.check_parameters(self)
        return training_rows(
            self,
            X,
            y,
            sample_weight,
            several_targets=self.takes_several_targets,
            threads=self._threads(),
            reset=reset,
            device=self._working_device(X),
        )

    def _threads(self) -> int | None:
        """The limit that `n_jobs` sets, if any."""
        jobs = getattr(self, "n_jobs", None)
        return jobs if jobs and jobs > 0 else None

    def _adopt(self, solution: Solution, *, flat: bool) -> None:
        """Set the fitted attributes. `flat` drops the axis of targets."""
        if flat:
            self.coef_ = solution.slopes[:, 0]
            self.intercept_ = solution.intercepts[0]
        else:
            self.coef_ = solution.slopes.T
            self.intercept_ = solution.intercepts
        if not self.fit_intercept:
            self.intercept_ = 0.0

    def __getstate__(self) -> dict[str, Any]:
        """What pickle and skops save. It holds no type of this package."""
        state = dict(super().__getstate__())
        if "_kept" in state:
            state["_kept"] = state["_kept"].to_state()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if isinstance(state.get("_kept"), dict):  # an older pickle holds the record itself
            self._kept = KeptMoments.from_state(state["_kept"])

    def __copy__(self) -> Self:
        """A copy in memory keeps everything, though a saved state does not."""
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        twin = object.__new__(type(self))
        memo[id(self)] = twin
        twin.__dict__.update(deepcopy(vars(self), memo))
        return twin

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.array_api_support = self.fits_on_devices
        tags.target_tags.multi_output = self.takes_several_targets
        return tags


def warn_if_short(solutions: Iterable[Solution]) -> None:
    """Warn of the first solution that stopped short of its optimum."""
    for solution in solutions:
        if shortfall := solution.shortfall():
            warnings.warn(shortfall, ConvergenceWarning, stacklevel=2)
            return


def _predict(slopes: Floats, intercepts: Floats | float, X: Floats | sparse.csr_array) -> Floats:
    with np.errstate(all="ignore"):
        if X.dtype == np.float64 or type(X) is not np.ndarray or X.size < CACHE_CELLS:
            predictions = X @ slopes
        else:
            # A stretch at a time, or NumPy would first convert the whole matrix.
            pieces = [X[rows].astype(np.float64) @ slopes for rows in stretches(*X.shape)]
            predictions = np.concatenate(pieces)
        predictions += intercepts
        if not np.isfinite(predictions.sum()):
            raise not_finite_error(X=X)
    return predictions
