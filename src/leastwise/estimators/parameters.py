"""What each class's parameters may be, in scikit-learn's terms and with its errors."""

from collections.abc import Mapping
from functools import cache
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar
from sklearn.utils._param_validation import (
    Interval,
    InvalidParameterError,
    StrOptions,
    _Constraint,
    make_constraint,
    validate_parameter_constraints,
)

from leastwise.core.arrays import Floats
from leastwise.errors import OptionError
from leastwise.support.arguments import check_number

# For each parameter, the kinds of value of which it must be one.
Constraints = Mapping[str, list[object]]

_FROM_ZERO = Interval(Real, 0, None, closed="left")
_ABOVE_ZERO = Interval(Real, 0, None, closed="neither")
_SHARE = Interval(Real, 0, 1, closed="both")
_COUNT = Interval(Integral, 1, None, closed="left")

ANY_MODEL: Constraints = {"fit_intercept": ["boolean"]}

_SQUARED_LOSS: Constraints = {
    **ANY_MODEL,
    "copy_X": ["boolean"],
    "positive": ["boolean"],
    "tol": [_FROM_ZERO],
}
LINEAR_REGRESSION: Constraints = {**_SQUARED_LOSS, "n_jobs": [None, Integral]}
RIDGE: Constraints = {
    **_SQUARED_LOSS,
    "alpha": [_FROM_ZERO, "array-like"],
    "max_iter": [_COUNT, None],
    "solver": [
        StrOptions({"auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"})
    ],
    "random_state": ["random_state"],
}
RIDGE_CV: Constraints = {
    **ANY_MODEL,
    "alphas": ["array-like", _ABOVE_ZERO],
    "scoring": [str, callable, None],  # a name is looked up when it is first needed
    "cv": ["cv_object"],
    "gcv_mode": [StrOptions({"auto", "svd", "eigen"}), None],
    "store_cv_results": ["boolean"],
    "alpha_per_target": ["boolean"],
}

_COORDINATE_DESCENT: Constraints = {
    **_SQUARED_LOSS,
    "random_state": ["random_state"],
    "selection": [StrOptions({"cyclic", "random"})],
    "penalty_factors": ["array-like", None],
}
LASSO: Constraints = {
    **_COORDINATE_DESCENT,
    "alpha": [_FROM_ZERO],
    "precompute": ["boolean", "array-like"],
    "max_iter": [_COUNT, None],
    "warm_start": ["boolean"],
}
ELASTIC_NET: Constraints = {**LASSO, "l1_ratio": [_SHARE]}

_PATH: Constraints = {
    **_COORDINATE_DESCENT,
    "eps": [_ABOVE_ZERO],
    "alphas": [_COUNT, "array-like"],
    "precompute": [StrOptions({"auto"}), "array-like", "boolean"],
    "max_iter": [_COUNT],
    "verbose": ["verbose"],
}
ELASTIC_NET_PATH: Constraints = {**_PATH, "l1_ratio": [_SHARE]}
LASSO_CV: Constraints = {**_PATH, "cv": ["cv_object"], "n_jobs": [Integral, None]}
ELASTIC_NET_CV: Constraints = {**LASSO_CV, "l1_ratio": [_SHARE, "array-like"]}

HUBER: Constraints = {
    **ANY_MODEL,
    "epsilon": [Interval(Real, 1, None, closed="left")],
    "max_iter": [Interval(Integral, 0, None, closed="left")],
    "alpha": [_FROM_ZERO],
    "warm_start": ["boolean"],
    "tol": [_FROM_ZERO],
}
QUANTILE: Constraints = {
    **ANY_MODEL,
    "quantile": [Interval(Real, 0, 1, closed="neither")],
    "alpha": [_FROM_ZERO],
    "solver": [StrOptions({"highs", "highs-ds", "highs-ipm", "interior-point", "revised simplex"})],
    "solver_options": [dict, None],
}


class ParameterError(OptionError, InvalidParameterError):
    """An `OptionError` that is also what scikit-learn raises, and so a `TypeError` too."""


def check_parameters(estimator: BaseEstimator, name: str | None = None) -> None:
    """Refuse a parameter that breaks the class's `_parameter_constraints`.

    scikit-learn's own check takes as long as a small fit, so it is called only to word the error.
    """
    kind: type = type(estimator)
    values = vars(estimator)
    for parameter, constraints in _made_constraints(kind).items():
        if parameter not in values:  # a subclass need not take them all
            continue
        value = values[parameter]
        for constraint in constraints:
            if constraint.is_satisfied_by(value):
                break
        else:
            _refuse(estimator._parameter_constraints, parameter, value, name or kind.__name__)


def checked_alphas(alphas: ArrayLike, *, allow_zero: bool = True) -> Floats:
    """A grid of one or more alphas, as a vector."""
    grid = np.asarray(alphas, dtype=object).ravel()  # as objects, so that one text stands out
    if not len(grid):
        raise ParameterError("alphas is empty. Give at least one value.")
    boundaries = "left" if allow_zero else "neither"
    for at, alpha in enumerate(grid):
        if type(alpha) is float and 0 < alpha < np.inf:
            continue
        name = f"alphas[{at}]"
        try:
            check_scalar(alpha, name, Real, min_val=0.0, include_boundaries=boundaries)
        except (TypeError, ValueError) as error:
            raise ParameterError(str(error)) from None
        check_number(name, alpha, 0)  # scikit-learn lets NaN and infinity through
    return grid.astype(float)


@cache
def _made_constraints(kind: type[BaseEstimator]) -> dict[str, list[_Constraint]]:
    return {
        parameter: [make_constraint(constraint) for constraint in constraints]
        for parameter, constraints in kind._parameter_constraints.items()
        if constraints != "no_validation"
    }


def _refuse(constraints: Constraints, parameter: str, value: object, owner: str) -> None:
    try:
        validate_parameter_constraints(constraints, {parameter: value}, caller_name=owner)
    except InvalidParameterError as error:
        raise ParameterError(str(error)) from None
