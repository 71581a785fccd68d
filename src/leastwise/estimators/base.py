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
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from leastwise.core.arrays import Floats
from leastwise.core.rows import CACHE_CELLS, stretches
from leastwise.errors import DataError
from leastwise.estimators import parameters
from leastwise.estimators.arrays import from_tensor, not_finite_error
from leastwise.estimators.inputs import feature_matrix, training_rows
from leastwise.estimators.kept_moments import KeptMoments
from leastwise.estimators.registration import register
from leastwise.estimators.rows import TrainingRows
from leastwise.parallel.dask_tasks import is_dask
from leastwise.solvers.solution import Solution


class LinearModel(RegressorMixin, BaseEstimator):
    """An estimator that predicts X @ coef_ + intercept_."""

    takes_several_targets = True
    _parameter_constraints = parameters.ANY_MODEL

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
        """X @ coef_ + intercept_, in float64."""
        if "coef_" not in vars(self):
            check_is_fitted(self, "coef_")
        X = feature_matrix(self, X, reset=False)
        coefficients = np.asarray(self.coef_, np.float64)  # they may have been set by hand
        if coefficients.shape[-1:] != X.shape[1:]:
            raise DataError(
                f"X has {X.shape[1]:,} features, but coef_ has shape {coefficients.shape}. "
                "It needs one value for each feature, in a row for each target."
            )
        if not is_dask(X):
            return _predict(coefficients.T, self.intercept_, X)
        predict_chunk = partial(_predict, coefficients.T, self.intercept_)
        if coefficients.ndim == 1:
            return X.map_blocks(predict_chunk, drop_axis=1, meta=np.empty(0))
        chunks = (X.chunks[0], len(coefficients))
        return X.map_blocks(predict_chunk, chunks=chunks, meta=np.empty((0, 0)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions."""
        return super().score(X, from_tensor(y), from_tensor(sample_weight))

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
