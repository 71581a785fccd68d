"""`HuberRegressor` reaches the optimum of scikit-learn's objective."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

import leastwise as lw


def simulated(rows, features, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features))
    return X, 3 + X[:, :3].sum(axis=1) + rng.standard_t(2, rows), rng.uniform(0, 3, rows)


def objective(model, X, y, weights):
    """As scikit-learn documents it, in a form that holds at a scale of zero too."""
    sizes = np.abs(y - X @ model.coef_ - model.intercept_)
    corner = model.epsilon * model.scale_
    costs = model.epsilon * (2 * sizes - corner)
    costs[sizes < corner] = sizes[sizes < corner] ** 2 / model.scale_
    return weights @ (model.scale_ + costs) + model.alpha * model.coef_ @ model.coef_


def theirs(X, y, weights, **options):
    model = linear_model.HuberRegressor(**options, tol=1e-10, max_iter=2000)
    return model.fit(X, y, weights)


@pytest.mark.parametrize("shape", [(200, 4), (25_000, 2)])
@pytest.mark.parametrize(
    "options", [{}, {"alpha": 0}, {"alpha": 30, "epsilon": 2}, {"fit_intercept": False}], ids=str
)
def test_it_agrees_with_scikit_learn_and_the_gradient_is_zero(shape, options):
    X, y, weights = simulated(*shape)
    ours = lw.HuberRegressor(**options).fit(X, y, weights)
    expected = theirs(X, y, weights, **options)
    assert ours.coef_ == pytest.approx(expected.coef_, abs=1e-3)
    assert ours.scale_ == pytest.approx(expected.scale_, rel=1e-3)

    sizes = (y - ours.predict(X)) / ours.scale_
    pulls = np.clip(sizes, -ours.epsilon, ours.epsilon)
    assert (weights * pulls) @ X == pytest.approx(ours.alpha * ours.coef_, abs=1e-8)
    assert weights @ pulls**2 == pytest.approx(weights.sum(), rel=1e-9)
    assert np.array_equal(ours.outliers_, np.abs(sizes) > ours.epsilon)


@pytest.mark.filterwarnings("ignore:lbfgs")
@pytest.mark.parametrize("shape", [(60, 3), (12, 9), (15, 30), (20, 300)])
@pytest.mark.parametrize("options", [{}, {"epsilon": 1}, {"alpha": 100}], ids=str)
def test_it_is_never_worse_where_the_scale_may_vanish(shape, options):
    X, y, weights = simulated(*shape)
    ours = objective(lw.HuberRegressor(**options).fit(X, y, weights), X, y, weights)
    assert ours <= objective(theirs(X, y, weights, **options), X, y, weights) + 1e-9


@pytest.mark.parametrize("as_given", [np.asarray, sparse.csr_array])
def test_a_timestamp_fits_as_the_time_since_the_start_does(as_given):
    X, y, _ = simulated(300, 2)
    X[:, 0] = np.round(X[:, 0] * 1e5)
    expected = lw.HuberRegressor().fit(X, y)
    found = lw.HuberRegressor().fit(as_given(X + np.array([1.7e12, 0])), y)
    assert found.coef_ == pytest.approx(expected.coef_, rel=1e-9)
    assert found.scale_ == pytest.approx(expected.scale_, rel=1e-9)


def test_sparse_columns_fit_as_dense_ones_do():
    X, y, weights = simulated(1000, 80)
    X[np.abs(X) < 1.5] = 0
    expected = lw.HuberRegressor(alpha=2).fit(X, y, weights)
    found = lw.HuberRegressor(alpha=2).fit(sparse.csr_array(X), y, weights)
    assert found.coef_ == pytest.approx(expected.coef_, abs=1e-9)


def test_copies_of_a_column_share_its_slope_and_its_penalty():
    X, y, _ = simulated(100, 1)
    alone = lw.HuberRegressor(alpha=5).fit(X, y)
    shared = lw.HuberRegressor(alpha=10).fit(np.hstack([X, X + 7]), y)
    assert shared.coef_ == pytest.approx([alone.coef_[0] / 2] * 2, rel=1e-9)
    assert shared.predict(np.hstack([X, X + 7])) == pytest.approx(alone.predict(X))


def test_with_no_scale_the_outliers_are_the_rows_off_the_line():
    X, _, _ = simulated(50, 2)
    y = 0.3 + X @ [0.1, 0.7] + 5 * (np.arange(50) < 3)
    model = lw.HuberRegressor().fit(X, y)
    assert model.scale_ == 0
    assert model.coef_ == pytest.approx([0.1, 0.7], rel=1e-12)
    assert np.flatnonzero(model.outliers_).tolist() == [0, 1, 2]


def test_too_few_steps_warn_and_a_warm_start_changes_no_answer():
    X, y, _ = simulated(100, 2)
    with pytest.warns(ConvergenceWarning, match="short of the optimum"):
        model = lw.HuberRegressor(max_iter=1, warm_start=True).fit(X, y)
    model.set_params(max_iter=100).fit(X, y)
    assert model.coef_ == pytest.approx(lw.HuberRegressor().fit(X, y).coef_, rel=1e-9)


@pytest.mark.parametrize("options", [{"epsilon": 0.5}, {"alpha": -1}, {"max_iter": 1.5}], ids=str)
def test_bad_parameters_are_named(options):
    with pytest.raises(lw.OptionError, match=next(iter(options))):
        lw.HuberRegressor(**options).fit(*simulated(10, 1))


def test_too_large_a_matrix_is_refused():
    with pytest.raises(lw.DataError, match="Use fewer features"):
        lw.HuberRegressor().fit(sparse.eye_array(20_000, format="csr"), np.arange(20_000.0))
