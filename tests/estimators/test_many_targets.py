"""Many targets at once give what each gives alone, at a cost that is linear in their number."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model as theirs

from leastwise import ElasticNet, LinearRegression, Ridge
from leastwise.errors import DataError

TARGETS = 40  # enough to be kept separate


def simulated(rows=300, features=6, targets=TARGETS, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features)) + 3
    noise = random.normal(size=(rows, targets)) * np.geomspace(0.1, 30, targets)
    Y = X @ random.normal(size=(features, targets)) + noise + 100
    return X, Y, random.uniform(0.5, 2, rows)


def assert_same_fit(ours, expected, tolerance=1e-9):
    assert_allclose(ours.coef_, expected.coef_, rtol=tolerance, atol=tolerance)
    assert_allclose(ours.intercept_, expected.intercept_, rtol=tolerance, atol=tolerance)


def in_three_chunks(X):
    import dask.array as da

    return da.from_array(X, (len(X) // 3, -1))


IN_DASK = pytest.param(in_three_chunks, marks=pytest.mark.framework("dask"))


@pytest.mark.parametrize("rows", [50, 1500])  # a precise pass, and a fast one
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("container", [np.array, np.asfortranarray, sparse.csr_array, IN_DASK])
def test_ridge_matches_scikit_learn(rows, intercept, container):
    X, Y, weights = simulated(rows)
    X[::2, :3] = 0
    given = container(X)
    ours = Ridge(2.0, fit_intercept=intercept).fit(given, Y, weights)
    assert_same_fit(ours, theirs.Ridge(2.0, fit_intercept=intercept).fit(X, Y, weights))


def test_an_ill_conditioned_fit_keeps_every_digit():
    x = np.arange(2000.0) % 41
    X = np.column_stack([x**power for power in range(1, 8)] + [x])
    slopes = np.random.default_rng(0).integers(1, 9, (7, TARGETS))
    model = LinearRegression().fit(X, X[:, :7] @ slopes + 5)  # whole numbers, so exact
    assert model.rank_ == 7
    assert_allclose(model.coef_[:, 1:7], slopes[1:].T, rtol=1e-12)
    assert_allclose(model.coef_[:, 0], slopes[0] / 2, rtol=1e-10)
    assert_allclose(model.intercept_, 5, rtol=1e-10)


@pytest.mark.parametrize("gap", [0.0, 1e-3, 1e-6])  # redundant, corrected, and summed again
def test_nearly_equal_columns_among_many(gap):
    X, Y, _ = simulated(1500, 130, targets=33)
    X[:, 1] = X[:, 0] + gap * X[:, 1]
    expected = np.linalg.lstsq(X - X.mean(axis=0), Y - Y.mean(axis=0), rcond=1e-12)[0]
    assert_allclose(LinearRegression().fit(X, Y).coef_.T, expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("decay", [1.0, 0.5])
def test_rows_can_be_added(decay):
    X, Y, _ = simulated(2000)
    model = Ridge().fit(X[:1500], Y[:1500]).partial_fit(X[1500:], Y[1500:], decay=decay)
    weights = np.where(np.arange(2000) < 1500, decay, 1)
    assert_same_fit(model, theirs.Ridge().fit(X, Y, weights))


@pytest.mark.parametrize("shape", [(300, 6), (30, 140)])
def test_elastic_net_fits_each_target_as_it_would_alone(shape):
    X, Y, weights = simulated(*shape)
    together = ElasticNet(0.3).fit(X, Y, weights)
    for target in (0, TARGETS - 1):
        alone = theirs.ElasticNet(0.3, tol=1e-13, max_iter=10**5).fit(X, Y[:, target], weights)
        assert_allclose(together.coef_[target], alone.coef_, atol=1e-6)


def test_threads_change_no_digit():
    X, Y, weights = simulated(300, 4, 2500)
    alone = LinearRegression(n_jobs=1).fit(X, Y, weights)
    assert_same_fit(LinearRegression(n_jobs=3).fit(X, Y, weights), alone, tolerance=0)
    assert_same_fit(alone, theirs.LinearRegression().fit(X, Y, weights))


def test_a_bad_cell_among_many_targets_is_named():
    X, Y, _ = simulated(1500)
    Y[7, 35] = np.nan
    with pytest.raises(DataError, match="NaN"):
        Ridge().fit(X, Y)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge()])
def test_fifty_thousand_targets_take_little_memory(model):
    X, Y, _ = simulated(30, 3, 50_000)
    model.fit(X, Y[:, :100])  # loads what it needs
    tracemalloc.start()
    model.fit(X, Y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 * Y.nbytes
    assert model.coef_.shape == (50_000, 3)
