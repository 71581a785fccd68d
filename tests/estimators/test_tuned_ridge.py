"""`RidgeCV` on every route, against refitting without each row and against scikit-learn."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model as theirs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, LeaveOneOut, ShuffleSplit
from sklearn.utils._param_validation import InvalidParameterError

from leastwise import GradientDescentRegressor, Ridge, RidgeCV, fit
from leastwise.errors import DataError, OptionError

ALPHAS = np.array([0.01, 1.0, 30.0, 1000.0])
SHAPES = [(120, 6), (12, 11), (12, 20), (25, 140)]


def simulated(rows, features, targets=40):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, features)) + 3
    noise = random.normal(size=(rows, targets)) * np.geomspace(0.1, 30, targets)
    Y = X @ random.normal(size=(features, targets)) + noise + 100
    return X, Y, random.uniform(0.5, 2, rows)


def simulated_sparse(rows, features):
    random = np.random.default_rng(0)
    X = sparse.random_array((rows, features), density=20 / features, rng=random, format="csr")
    return X, X @ random.normal(size=(features, 2)) + random.normal(size=(rows, 2)) * [0.1, 9]


def predicted_without_each_row(X, Y, weights, alpha, intercept):
    predictions = []
    for row in range(len(Y)):
        others = np.arange(len(Y)) != row
        model = theirs.Ridge(alpha, fit_intercept=intercept, solver="svd")
        predictions.append(model.fit(X[others], Y[others], weights[others]).predict(X[[row]])[0])
    return np.array(predictions)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_leave_one_out_matches_scikit_learn(shape, intercept, scoring):
    X, Y, weights = simulated(*shape, targets=40 if scoring is None else 3)
    options = {"fit_intercept": intercept, "scoring": scoring, "alpha_per_target": True}
    expected = theirs.RidgeCV(ALPHAS, store_cv_results=True, **options).fit(X, Y, weights)
    for store in (False, True):
        ours = RidgeCV(ALPHAS, store_cv_results=store, **options).fit(X, Y, weights)
        assert_allclose(ours.alpha_, expected.alpha_)
        assert_allclose(ours.best_score_, expected.best_score_, rtol=1e-7)
        assert_allclose(ours.coef_, expected.coef_, atol=1e-7)
    assert_allclose(ours.cv_results_, expected.cv_results_, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", ["dense", "graded", "sparse"])
def test_wide_rows_are_left_out_exactly_where_the_fit_interpolates(kind, intercept):
    X, Y, weights = simulated(12, 2100, targets=2)
    weights[[0, 5]] = 0
    if kind == "graded":
        X[:, 0] *= 1e6
    given = sparse.csr_array(X) if kind == "sparse" else X
    model = RidgeCV([1e-12], scoring="r2", store_cv_results=True, fit_intercept=intercept)
    model.fit(given, Y, weights)
    used = weights > 0
    expected = np.empty(Y.shape)
    expected[used] = predicted_without_each_row(X[used], Y[used], weights[used], 1e-6, intercept)
    whole = theirs.Ridge(1e-6, fit_intercept=intercept, solver="svd")
    expected[~used] = whole.fit(X[used], Y[used], weights[used]).predict(X[~used])
    assert_allclose(model.cv_results_[:, :, 0], expected, rtol=1e-5)


@pytest.mark.parametrize("shape", [SHAPES[0], SHAPES[-1]])
@pytest.mark.parametrize("cv", [3, ShuffleSplit(2, test_size=0.3, random_state=0)])
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_splits_match_scikit_learn(shape, cv, scoring):
    X, Y, weights = simulated(*shape)
    ours = RidgeCV(ALPHAS, cv=cv, scoring=scoring).fit(X, Y, weights)
    expected = theirs.RidgeCV(ALPHAS, cv=cv, scoring=scoring).fit(X, Y, weights)
    assert ours.alpha_ == expected.alpha_
    assert ours.best_score_ == pytest.approx(expected.best_score_, rel=1e-8)
    assert_allclose(ours.coef_, expected.coef_, atol=1e-8)


@pytest.mark.framework("dask")
@pytest.mark.parametrize("cv", [None, 4])
def test_dask_gives_what_memory_does(cv):
    import dask.array as da

    X, Y, _ = simulated(120, 6)
    chunked = RidgeCV(ALPHAS, cv=cv).fit(da.from_array(X, (50, 6)), Y)
    assert chunked.best_score_ == pytest.approx(RidgeCV(ALPHAS, cv=cv).fit(X, Y).best_score_)


@pytest.mark.parametrize("shape", [(30, 6), (15, 140)])
@pytest.mark.parametrize("scoring", [None, "r2"])
def test_single_rows_are_scored_together(shape, scoring):
    X, Y, _ = simulated(*shape)
    y = Y[:, 25]
    alphas = [1e6, *ALPHAS]
    ours = RidgeCV(alphas, cv=LeaveOneOut(), scoring=scoring).fit(X, y)
    expected = theirs.RidgeCV(alphas).fit(X, y)
    assert ours.alpha_ == expected.alpha_ != alphas[0]
    assert ours.best_score_ == pytest.approx(1 + expected.best_score_ / y.var())


def test_a_target_that_is_constant_within_each_split_is_scored_over_them_all():
    groups = np.arange(40) // 10
    X = groups[:, None] + np.random.default_rng(0).normal(size=(40, 2)) / 10
    model = RidgeCV([1e6, 0.1], cv=GroupKFold(4)).fit(X, groups * 2.0, groups=groups)
    assert model.alpha_ == 0.1


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_scores_that_are_not_finite_choose_nothing(bad):
    X, Y, _ = simulated(30, 3, 1)
    with pytest.raises(DataError, match="No alpha has a finite score"):
        RidgeCV(scoring=lambda model, X, y: bad).fit(X, Y)
    model = RidgeCV(cv=3, scoring=lambda model, X, y: bad if model.alpha < 1 else -model.alpha)
    with pytest.warns(UserWarning, match=r"such as 0\.1, were passed over"):
        model.fit(X, Y)
    assert (model.alpha_, model.best_score_) == (1, -1)


def test_tall_sparse_rows_are_left_out_by_their_columns(monkeypatch):
    monkeypatch.setattr("leastwise.core.wide.WIDE_SPARSE_FROM_COLUMNS", 50)
    monkeypatch.setattr("leastwise.estimators.ridge_errors.MAX_MOMENT_COLUMNS", 200)
    X, Y = simulated_sparse(400, 100)
    ours = RidgeCV(ALPHAS, alpha_per_target=True).fit(X, Y)
    expected = theirs.RidgeCV(ALPHAS, alpha_per_target=True).fit(X, Y)
    assert_allclose(ours.best_score_, expected.best_score_, rtol=1e-9)
    assert_allclose(ours.coef_, expected.coef_, atol=1e-8)


def test_folds_stand_in_where_both_sides_are_too_long(monkeypatch):
    monkeypatch.setattr("leastwise.core.wide.WIDE_SPARSE_FROM_COLUMNS", 50)
    monkeypatch.setattr("leastwise.estimators.ridge_errors.MAX_MOMENT_COLUMNS", 60)
    X, Y = simulated_sparse(400, 100)
    with pytest.warns(UserWarning, match="10 random folds"):
        ours = RidgeCV(ALPHAS, alpha_per_target=True).fit(X, Y)
    expected = theirs.RidgeCV(ALPHAS, alpha_per_target=True).fit(X, Y)
    assert_allclose(ours.alpha_, expected.alpha_)
    assert_allclose(ours.best_score_, expected.best_score_, rtol=0.15)


def test_a_fold_that_falls_short_is_warned_of(monkeypatch):
    monkeypatch.setattr("leastwise.solvers.iterative.MOST_STEPS", 12)
    X, Y = simulated_sparse(200, 2100)
    model = RidgeCV([1e-3, 1e6], cv=2, scoring=lambda model, X, y: model.alpha)
    with pytest.warns(ConvergenceWarning, match="Conjugate gradients"):
        model.fit(X, Y[:, 0])


@pytest.mark.parametrize("shape", [(1500, 6), (40, 6), (25, 140)])
@pytest.mark.parametrize("intercept", [True, False])
def test_each_target_has_its_own_alpha(shape, intercept):
    X, Y, weights = simulated(*shape)
    X[:, 0] *= 1e4
    X[:, 1] = X[:, 2]
    alphas = np.random.default_rng(0).permutation([0, *np.geomspace(1e-2, 1e4, 39)])
    together = Ridge(alphas, fit_intercept=intercept).fit(X, Y, weights)
    for target, alpha in enumerate(alphas):
        alone = Ridge(alpha, fit_intercept=intercept).fit(X, Y[:, target], weights)
        assert_allclose(together.coef_[target], alone.coef_, rtol=1e-8)
        assert_allclose(together.predict(X)[:, target], alone.predict(X), rtol=1e-9)


@pytest.mark.parametrize("shape", [(40, 3), (1500, 6), (25, 140)])
@pytest.mark.parametrize(
    "model", [Ridge(1e308), RidgeCV([1e308]), RidgeCV([1e308], cv=2)], ids=repr
)
@pytest.mark.filterwarnings("error")
def test_the_largest_alpha_leaves_the_mean(shape, model):
    X, Y, _ = simulated(*shape, targets=2)
    model.fit(X, Y)
    assert_allclose(model.intercept_, Y.mean(axis=0))
    assert_allclose(model.coef_ * 1e308, (Y - Y.mean(axis=0)).T @ X, rtol=1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("penalty", ["ridge", "lasso", "elastic-net"])
def test_the_largest_strength_leaves_the_mean_of_a_table(penalty):
    X, Y, _ = simulated(50, 2, 1)
    table = pl.DataFrame({"x": X[:, 0] * 1e4, "z": X[:, 1], "y": Y[:, 0]})
    model = fit(table, "y ~ x + z", penalty=penalty, strength=1e308)
    assert_allclose(model.predict(table)["prediction"], Y.mean())


@pytest.mark.filterwarnings("error")
def test_descent_takes_the_largest_strength():
    X, Y, _ = simulated(50, 2, 1)
    model = GradientDescentRegressor(strength=1e308).fit(X, Y[:, 0])
    assert_allclose(model.predict(X), Y.mean(), atol=1e-2 * Y.std())


def test_an_unknown_scoring_is_a_bad_parameter():
    X, Y, _ = simulated(50, 2, 1)
    with pytest.raises(InvalidParameterError, match="'scoring' parameter") as caught:
        RidgeCV(scoring="rmse").fit(X, Y)
    assert isinstance(caught.value, OptionError)
