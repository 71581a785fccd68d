"""Sparse input gives the dense answer, on either side of the width where moments stop."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

import leastwise as lw
from leastwise.core import wide

ESTIMATORS = [
    lw.LinearRegression(),
    lw.LinearRegression(fit_intercept=False),
    lw.LinearRegression(positive=True),
    lw.Ridge(0.3),
    lw.Lasso(0.01),
    lw.ElasticNet(0.01),
    lw.RidgeCV(),
    lw.RidgeCV(cv=3),
    lw.LassoCV(alphas=8),
    lw.ElasticNetCV(alphas=8),
    lw.GradientDescentRegressor(stop_factor=1, strength=0.1),
    lw.GradientDescentRegressor(16, 0.01, stop="patience", patience=2),
]


def sparse_problem(rows, columns, density):
    random = np.random.default_rng(0)
    X = sparse.random_array((rows, columns), density=density, format="csr", rng=random)
    y = 5 + X @ random.normal(size=columns) + random.normal(size=rows)
    return X, y, random.uniform(0.5, 2, rows)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize(("wide_from", "matrix_up_to"), [(2000, 1500), (10, 1500), (10, 0)])
def test_the_same_answer_as_dense(monkeypatch, estimator, wide_from, matrix_up_to):
    monkeypatch.setattr(wide, "WIDE_SPARSE_FROM_COLUMNS", wide_from)
    monkeypatch.setattr("leastwise.solvers.screening.SPARSE_MATRIX_COLUMNS", matrix_up_to)
    X, y, w = sparse_problem(400, 40, 0.2)
    largest_scale = 1e2 if isinstance(estimator, lw.RidgeCV) else 1e6
    scales = np.geomspace(1e-4, largest_scale, 40)
    scales[7] = 0.0
    X = sparse.csc_array(X * scales)
    ours = clone(estimator).fit(X, y, w)
    dense = clone(estimator).fit(X.toarray(), y, w)
    assert_allclose(ours.coef_ * scales, dense.coef_ * scales, atol=1e-8)
    assert_allclose(ours.predict(X), dense.predict(X.toarray()), rtol=1e-8)


def test_one_hot_columns_get_the_shortest_answer(monkeypatch):
    monkeypatch.setattr(wide, "WIDE_SPARSE_FROM_COLUMNS", 10)
    random = np.random.default_rng(0)
    X = np.hstack([np.eye(size)[random.integers(0, size, 500)] for size in (5, 30)])
    y = random.normal(size=500)
    assert_allclose(
        lw.LinearRegression().fit(sparse.csr_array(X), y).coef_,
        lw.LinearRegression().fit(X, y).coef_,
        atol=1e-9,
    )


@pytest.mark.parametrize(
    "estimator",
    [lw.Ridge(), lw.Lasso(3e-4), lw.RidgeCV(cv=2), lw.GradientDescentRegressor(strength=1.0)],
    ids=repr,
)
def test_it_is_never_made_dense(estimator):
    X, y, _ = sparse_problem(8000, 100_000, 1e-4)
    clone(estimator).fit(X, y)
    tracemalloc.start()
    clone(estimator).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.03 * 8 * np.prod(X.shape)


def test_moments_too_large_are_refused_before_they_are_allocated():
    with pytest.raises(lw.DataError, match="the limit is 10,000"):
        lw.Ridge().partial_fit(*sparse_problem(10, 1_000_000, 1e-5))


@pytest.mark.parametrize(
    "estimator", [lw.LinearRegression(), lw.Lasso(0.01), lw.LassoCV(), lw.RidgeCV()], ids=repr
)
@pytest.mark.parametrize("wide_from", [2000, 10])
def test_a_timestamp_among_sparse_columns(monkeypatch, estimator, wide_from):
    monkeypatch.setattr(wide, "WIDE_SPARSE_FROM_COLUMNS", wide_from)
    X, y, w = sparse_problem(3000, 20, 0.2)
    X = np.column_stack([1.7e12 + 100 * w, X.toarray()])
    assert_allclose(
        clone(estimator).fit(sparse.csr_array(X), y + w).coef_,
        clone(estimator).fit(X, y + w).coef_,
        rtol=1e-7,
        atol=1e-10,
    )


def test_a_sum_rounded_to_float32_is_redundant():
    X, y, _ = sparse_problem(3000, 2, 0.7)
    with_sum = sparse.hstack([X, X @ sparse.csr_array([[1], [1]])]).astype("float32")
    assert lw.LinearRegression().fit(with_sum, y).rank_ == 2


def test_many_rare_columns_take_few_steps():
    """Words with Zipf's frequencies. A preconditioner with no floor takes over 500 steps."""
    random = np.random.default_rng(0)
    frequencies = 1 / np.arange(1, 5001)
    counts = random.multinomial(100, frequencies / frequencies.sum(), size=300).astype(float)
    y = random.normal(size=300)
    model = lw.Ridge(0.01).fit(sparse.csr_array(counts), y)
    centred = counts - counts.mean(axis=0)
    duals = np.linalg.solve(centred @ centred.T + 0.01 * np.eye(300), y - y.mean())
    assert_allclose(model.coef_, duals @ centred, atol=1e-10)
    assert model.n_iter_[0] < 200
