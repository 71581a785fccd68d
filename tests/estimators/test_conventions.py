"""What must hold for every estimator class."""

import numpy as np
import pytest
from oracle import simulated
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import leastwise as lw

ESTIMATORS = [
    lw.LinearRegression(),
    lw.Ridge(),
    lw.GradientDescentRegressor(),
    lw.LinearRegression(positive=True),
    lw.Ridge(positive=True),
    lw.Lasso(),
    lw.ElasticNet(),
    lw.RidgeCV(),
    lw.RidgeCV(cv=3),
    lw.LassoCV(),
    lw.ElasticNetCV(),
    lw.QuantileRegressor(),
    lw.QuantileRegressor(quantile=0.8, alpha=0),
    lw.HuberRegressor(),
]


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("shape", [(40, 3), (20, 200)])
def test_the_callers_arrays_are_unchanged(estimator, shape):
    given = (*simulated(*shape), np.linspace(1, 2, shape[0]))
    copies = [array.copy() for array in given]
    clone(estimator).fit(*given)
    assert all(np.array_equal(*pair) for pair in zip(given, copies, strict=True))
