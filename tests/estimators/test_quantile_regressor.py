"""`QuantileRegressor` against scikit-learn's, which solves the same programme with HiGHS."""

import numpy as np
import pytest
from oracle import simulated
from scipy import sparse
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss

import leastwise as lw
from leastwise.solvers.quantile import fit


def objective(model, X, y, weights):
    loss = mean_pinball_loss(y, model.predict(X), sample_weight=weights, alpha=model.quantile)
    return loss + model.alpha * np.abs(model.coef_).sum()


@pytest.mark.parametrize("shape", [(80, 6), (40, 300), (150, 120)])
@pytest.mark.parametrize("alpha", [0, 1e-4, 0.05, 1.0])
@pytest.mark.parametrize("is_plain", [True, False])
def test_the_objective_is_scikit_learns(shape, alpha, is_plain):
    X, y = simulated(*shape)
    weights = None
    if not is_plain:
        X = sparse.csr_array(np.round(X) * (np.abs(X) > 2))
        y = np.round(y)
        weights = np.arange(len(y)) % 3
    settings = {"quantile": 0.5 if is_plain else 0.8, "alpha": alpha, "fit_intercept": is_plain}
    ours = lw.QuantileRegressor(**settings).fit(X, y, weights)
    theirs = QuantileRegressor(**settings).fit(X, y, weights)
    expected = objective(theirs, X, y, weights)
    assert objective(ours, X, y, weights) == pytest.approx(expected, rel=1e-10, abs=1e-10)
    if alpha and is_plain:
        assert np.array_equal(ours.coef_ == 0, np.abs(theirs.coef_) < 1e-12)


def test_many_rows_with_a_penalty(monkeypatch):
    monkeypatch.setattr(fit, "LEAST_SIZE", 200)
    X, y = simulated(1500, 4)
    ours = lw.QuantileRegressor(alpha=0.15).fit(X, y)
    theirs = QuantileRegressor(alpha=0.15).fit(X, y)
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-10)
    assert 0 < np.count_nonzero(ours.coef_) < 4


@pytest.mark.parametrize("alpha", [0, 0.01])
def test_float32_and_dask_arrays(alpha):
    array = pytest.importorskip("dask.array")
    X, y = simulated(200, 3)
    X = X.astype(np.float32)
    expected = lw.QuantileRegressor(alpha=alpha).fit(X.astype(float), y).coef_
    chunked = array.from_array(X, chunks=(60, 3)), array.from_array(y, chunks=60)
    assert np.array_equal(lw.QuantileRegressor(alpha=alpha).fit(X, y).coef_, expected)
    assert np.array_equal(lw.QuantileRegressor(alpha=alpha).fit(*chunked).coef_, expected)


@pytest.mark.parametrize("settings", [{"quantile": 0}, {"quantile": 1}, {"alpha": -1}])
def test_bad_parameters_are_named(settings):
    with pytest.raises(lw.OptionError, match=next(iter(settings))):
        lw.QuantileRegressor(**settings).fit(*simulated(20, 2))


@pytest.mark.parametrize("shape", [(20, 3), (20, 200)])
@pytest.mark.parametrize("alpha", [0, 1])
def test_a_missing_cell_is_named(shape, alpha):
    X, y = simulated(*shape)
    X[4, 2] = np.nan
    with pytest.raises(lw.DataError, match=r"NaN, first at \[4, 2\]"):
        lw.QuantileRegressor(alpha=alpha).fit(X, y)
