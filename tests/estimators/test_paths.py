"""The lasso and elastic-net classes' `path`, `warm_start`, `precompute` and `dual_gap_`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import simulated
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

import leastwise as lw

TIGHT = {"tol": 1e-14, "max_iter": 100_000}


@pytest.mark.parametrize("name", ["Lasso", "LassoCV", "ElasticNet", "ElasticNetCV"])
@pytest.mark.parametrize("shape", [(40, 5), (15, 200)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("positive", [False, True])
def test_the_path_is_the_namesakes(name, shape, container, positive):
    X, y = simulated(*shape)
    X = container(X - X.mean(axis=0))
    alphas, slopes, gaps = getattr(lw, name).path(X, y, alphas=6, eps=0.05, positive=positive)
    top = max(np.max(X.T @ y), 0 if positive else np.max(-X.T @ y)) / len(y)
    assert alphas[0] == pytest.approx(top if name == "LassoCV" else 2 * top)
    expected = getattr(linear_model, name).path(X, y, alphas=alphas, positive=positive, **TIGHT)
    assert_allclose(slopes, expected[1], atol=1e-5)
    assert gaps.shape == (6,)


def test_a_path_gives_its_sweeps_if_asked_and_takes_one_target():
    X, y = simulated(40, 5)
    alphas, slopes, _, sweeps = lw.LassoCV.path(X, y[:, None], alphas=[1, 2], return_n_iter=True)
    assert alphas.tolist() == [2, 1]
    assert slopes.shape == (1, 5, 2)
    assert len(sweeps) == 2
    with pytest.raises(lw.DataError, match="one target, not 2"):
        lw.Lasso.path(X, X[:, :2])
    with pytest.raises(lw.OptionError, match="'eps' parameter of path"):
        lw.Lasso.path(X, y, eps=0)


@given(
    seed=st.integers(0, 999),
    shape=st.sampled_from([(40, 6), (15, 30), (25, 400)]),
    l1_ratio=st.sampled_from([1, 0.5, 0]),
    earlier_alpha=st.sampled_from([1e-3, 0.1, 3]),
    earlier_unit=st.sampled_from([1, -1, 1e12]),
    positive=st.booleans(),
)
def test_a_warm_start_never_changes_the_answer(
    seed, shape, l1_ratio, earlier_alpha, earlier_unit, positive
):
    X, y = simulated(*shape, seed)
    warm = lw.ElasticNet(earlier_alpha, l1_ratio=l1_ratio, warm_start=True).fit(X, earlier_unit * y)
    warm.set_params(alpha=0.1, positive=positive).fit(X, y)
    cold = lw.ElasticNet(0.1, l1_ratio=l1_ratio, positive=positive).fit(X, y)
    assert_allclose(warm.coef_, cold.coef_, atol=1e-8)


@pytest.mark.parametrize("shape", [(40, 6), (25, 400)])
def test_a_warm_start_at_the_optimum_takes_no_sweep(shape):
    X, y = simulated(*shape)
    Y = np.column_stack([y, X[:, 0] - y])
    model = lw.ElasticNet(0.1, warm_start=True).fit(X, Y)
    assert model.fit(X, Y).n_iter_ == [0, 0]
    assert model.fit(X[:, :4], y).coef_.shape == (4,)


def test_a_slight_pull_on_a_zero_slope_is_not_overlooked():
    random = np.random.default_rng(6)
    X = random.normal(size=(25, 400))
    y = X[:, :5].sum(axis=1) + random.normal(size=25)
    model = lw.ElasticNet(0.1, l1_ratio=0.02).fit(X, y)
    pulls = X.T @ (y - model.predict(X)) / 25 - 0.098 * model.coef_
    assert np.abs(pulls).max() < 0.002 + 1e-12


def test_the_gap_bounds_the_shortfall_with_no_intercept():
    X, y = simulated(40, 30)
    X += 5
    y += 1e4

    def objective(model):
        penalty = np.abs(model.coef_).sum() / 2 + model.coef_ @ model.coef_ / 4
        return np.mean((y - model.predict(X)) ** 2) / 2 + model.alpha * penalty

    with pytest.warns(ConvergenceWarning):
        early = lw.ElasticNet(50, fit_intercept=False, max_iter=1).fit(X, y)
    best = lw.ElasticNet(50, fit_intercept=False).fit(X, y)
    assert 0 < objective(early) - objective(best) <= early.dual_gap_


@pytest.mark.parametrize("kind", [lw.Lasso, lw.ElasticNetCV])
@pytest.mark.parametrize("shape", [(40, 1), (40, 5), (15, 200)])
def test_a_gram_matrix_is_checked(kind, shape):
    X, y = simulated(*shape)
    centred = X - X.mean(axis=0)
    gram = centred.T @ centred
    assert_allclose(kind(precompute=gram).fit(centred, y).coef_, kind().fit(centred, y).coef_)
    with pytest.raises(lw.DataError, match="did not pass validation"):
        kind(precompute=gram + 1).fit(centred, y)
    with pytest.raises(lw.DataError, match="has shape"):
        kind(precompute=np.eye(3)).fit(centred, y)
    with pytest.warns(UserWarning, match="recomputing Gram matrix"):
        kind(precompute=gram).fit(X + 1, y)
