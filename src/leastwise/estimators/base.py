"""What all the estimator classes share: prediction, and the shapes of `coef_` and `intercept_`."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from leastwise.core.arrays import Floats
from leastwise.core.rows import CACHE_CELLS, stretches
from leastwise.estimators.inputs import feature_matrix, from_tensor, not_finite_error
from leastwise.parallel.dask_tasks import is_dask
from leastwise.solvers.paths import Path
from leastwise.solvers.solution import Solution


class LinearModel(RegressorMixin, BaseEstimator):
    takes_several_targets = True
    coef_: Floats
    intercept_: Any

    def predict(self, X: Any) -> Floats:
        """X @ coef_ + intercept_, in float64."""
        if "coef_" not in vars(self):
            check_is_fitted(self, "coef_")
        X = feature_matrix(self, X, reset=False)
        if is_dask(X):
            line = partial(_predict, self.coef_.T, self.intercept_)
            if self.coef_.ndim == 1:
                return X.map_blocks(line, drop_axis=1, meta=np.empty(0))
            return X.map_blocks(line, chunks=(X.chunks[0], len(self.coef_)), meta=np.empty((0, 0)))
        return _predict(self.coef_.T, self.intercept_, X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions."""
        return super().score(X, from_tensor(y), from_tensor(sample_weight))

    def _keep_parameters(self, given: dict[str, Any]) -> None:
        """Store a constructor's arguments under their own names, as scikit-learn requires."""
        self.__dict__.update(
            {name: value for name, value in given.items() if name not in ("self", "__class__")}
        )

    def _threads(self) -> int | None:
        jobs = getattr(self, "n_jobs", None)
        return jobs if jobs and jobs > 0 else None

    def _adopt(self, solution: Solution, flat: bool) -> None:
        self.coef_ = solution.slopes[:, 0] if flat else solution.slopes.T
        self.intercept_ = solution.intercepts[0] if flat else solution.intercepts
        if not self.fit_intercept:
            self.intercept_ = 0.0

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = self.takes_several_targets
        return tags


def _predict(slopes: Floats, intercepts: Any, X: Any) -> Floats:
    with np.errstate(all="ignore"):
        if X.dtype == np.float64 or type(X) is not np.ndarray or X.size < CACHE_CELLS:
            predictions = X @ slopes
        else:  # a stretch at a time, or NumPy would first convert the whole matrix
            predictions = np.concatenate(
                [X[rows].astype(np.float64) @ slopes for rows in stretches(*X.shape)]
            )
        predictions += intercepts
        if not np.isfinite(predictions.sum()):
            raise not_finite_error(X=X)
    return predictions


def warn_if_short(paths: list[Path]) -> None:
    if shortfall := next(filter(None, (path.shortfall() for path in paths)), None):
        warnings.warn(shortfall, ConvergenceWarning, stacklevel=2)
