"""The lasso, the elastic net and the classes that choose their own penalty."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import AB, A, B, W, Y, coefficients, exact_fit, simulated
from scipy import optimize, sparse
from sklearn import linear_model, model_selection
from sklearn.exceptions import ConvergenceWarning

import leastwise as lw

TIGHT = {"tol": 1e-13, "max_iter": 1_000_000}


def correlated(rows, columns, seed=0, correlation=0.9):
    X, _ = simulated(rows, columns, seed)
    random = np.random.default_rng(seed + 1)
    X = np.sqrt(1 - correlation) * X + np.sqrt(correlation) * random.normal(size=(rows, 1))
    return X, X[:, :3] @ [3, -2, 1] + random.normal(size=rows), random.uniform(0.2, 3, rows)


@given(
    seed=st.integers(0, 999),
    shape=st.sampled_from([(40, 6), (15, 30), (25, 400)]),
    l1_ratio=st.sampled_from([1, 0.5, 0.02]),
    alpha=st.sampled_from([1e-4, 0.01, 0.3]),
    flaw=st.sampled_from(["none", "duplicate", "scales", "free"]),
    positive=st.booleans(),
    intercept=st.booleans(),
)
def test_the_optimality_conditions_hold(seed, shape, l1_ratio, alpha, flaw, positive, intercept):
    X, y, w = correlated(*shape, seed, 0.99)
    factors = np.ones(shape[1])
    if flaw == "duplicate":
        X[:, 3], X[:, 4] = X[:, 0], X[:, 1] + X[:, 2]
    if flaw == "scales":
        X *= 10.0 ** np.random.default_rng(seed).integers(-5, 5, shape[1])
    if flaw == "free":
        factors[[1, 5]] = 0, 7
    model = lw.ElasticNet(
        alpha,
        l1_ratio=l1_ratio,
        positive=positive,
        fit_intercept=intercept,
        penalty_factors=factors,
    ).fit(X, y, w)
    slopes, residuals = model.coef_, y - model.predict(X)
    pull = (w * residuals) @ X / w.sum() - alpha * (1 - l1_ratio) * factors * slopes
    limit = alpha * l1_ratio * factors
    violations = np.where(
        slopes != 0,
        np.abs(pull - limit * np.sign(slopes)),
        (pull if positive else np.abs(pull)) - limit,
    )
    assert (violations / X.std(axis=0)).max() < 1e-8 * y.std()
    assert not positive or slopes.min() >= 0
    assert not intercept or abs(w @ residuals) < 1e-8


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet"])
@pytest.mark.parametrize("shape", [(100, 12), (30, 200)])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_coefficients_match_scikit_learn(name, shape, container):
    X, y, w = correlated(*shape, correlation=0.5)
    X[:, 1] *= 1e4
    X[:, 2] *= 1e-3
    targets = np.column_stack([y, y[::-1]])
    ours = getattr(lw, name)(0.05).fit(container(X), targets, w)
    theirs = getattr(linear_model, name)(0.05, **TIGHT).fit(X, targets, w)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-6, atol=1e-10)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-6)


def test_with_a_duplicated_column_the_objective_matches():
    X, y, _ = correlated(60, 8)
    X[:, 7] = X[:, 0]
    fits = lw.Lasso(0.02).fit(X, y), linear_model.Lasso(0.02, **TIGHT).fit(X, y)
    ours, theirs = (
        np.mean((y - fit.predict(X)) ** 2) / 2 + 0.02 * np.abs(fit.coef_).sum() for fit in fits
    )
    assert ours == pytest.approx(theirs, rel=1e-10)


def test_a_far_origin_does_not_slow_the_lasso():
    model = lw.Lasso(alpha=0.1).fit(np.column_stack([A + 100, B]), Y)
    assert_allclose(coefficients(model), [-8551947 / 25160, 21669 / 6290, 2529 / 2516], rtol=1e-10)


def test_the_grid_starts_alike_for_weights_and_for_repeated_rows():
    rows = np.repeat(np.arange(8), W.astype(int))
    for model in (lw.LassoCV(cv=2).fit(AB, Y, W), lw.LassoCV(cv=2).fit(AB[rows], Y[rows])):
        assert model.alphas_[0] == pytest.approx(6371 / 361, rel=1e-14)


SPLITTERS = [
    4,
    model_selection.KFold(3, shuffle=True, random_state=0),
    model_selection.TimeSeriesSplit(3),
    model_selection.ShuffleSplit(3, test_size=0.3, random_state=0),
    [(np.arange(40) // 2, np.arange(30, 50))],
]


@pytest.mark.parametrize("cv", SPLITTERS, ids=lambda cv: type(cv).__name__)
@pytest.mark.parametrize("columns", [9, 150])
@pytest.mark.parametrize(
    ("name", "options"), [("LassoCV", {}), ("ElasticNetCV", {"l1_ratio": [0.3, 0.9]})]
)
def test_the_same_folds_choose_the_same_strength(name, options, columns, cv):
    X, y, w = correlated(61, columns, correlation=0.3)
    options = options | {"cv": cv, "alphas": 15, "eps": 0.02}
    ours = getattr(lw, name)(**options).fit(X, y, w)
    theirs = getattr(linear_model, name)(**options, **TIGHT).fit(X, y, w)
    for attribute in ("alphas_", "alpha_", "mse_path_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), rtol=1e-6, atol=1e-9)


def test_groups_reach_the_splitter():
    X, y, _ = correlated(60, 5)
    splitter = model_selection.GroupKFold(3)
    groups = np.arange(60) % 7
    listed = lw.LassoCV(cv=list(splitter.split(X, y, groups))).fit(X, y)
    assert_allclose(lw.LassoCV(cv=splitter).fit(X, y, groups=groups).mse_path_, listed.mse_path_)


@pytest.mark.parametrize("intercept", [True, False])
def test_leave_one_out_is_exact_even_with_badly_scaled_columns(intercept):
    X, y, _ = correlated(12, 4)
    X = X * [1e-6, 1, 1e9, 1e3]
    alphas = [1e-12, 0.5, 1e7]
    model = lw.RidgeCV(alphas, store_cv_results=True, fit_intercept=intercept).fit(X, y)
    for row in range(12):
        rest = np.delete(X, row, 0), np.delete(y, row)
        terms = np.append(1, X[row]) if intercept else X[row]
        errors = [
            (y[row] - terms @ exact_fit(*rest, intercept=intercept, ridge=alpha)) ** 2
            for alpha in alphas
        ]
        assert_allclose(model.cv_results_[row], errors, rtol=1e-8)


@pytest.mark.parametrize("columns", [6, 140])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha_per_target": True},
        {"scoring": "neg_mean_absolute_error", "store_cv_results": True},
        {"cv": 3},
        {"cv": 3, "scoring": "neg_median_absolute_error"},
    ],
)
def test_ridge_cv_matches_its_namesake(columns, options):
    X, y, w = correlated(50, columns)
    targets = np.column_stack([y, y[::-1]])
    alphas = np.geomspace(0.01, 1000, 12)
    ours, theirs = (
        package.RidgeCV(alphas, **options).fit(X, targets, w) for package in (lw, linear_model)
    )
    attributes = ["alpha_", "best_score_", "coef_", "intercept_"]
    if "store_cv_results" in options:
        attributes.append("cv_results_")
    for attribute in attributes:
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), rtol=1e-7)


@pytest.mark.parametrize("alpha", [0, 4.0])
def test_positive_slopes_match_scipy(alpha):
    X, y, _ = correlated(70, 10)
    features = np.vstack([X - X.mean(axis=0), np.sqrt(alpha) * np.eye(10)])
    target = np.append(y - y.mean(), np.zeros(10))
    model = lw.Ridge(alpha, positive=True) if alpha else lw.LinearRegression(positive=True)
    assert_allclose(model.fit(X, y).coef_, optimize.nnls(features, target)[0], atol=1e-10)


def test_a_solver_that_stops_short_says_so():
    X, y, _ = correlated(80, 60, correlation=0.999)
    with pytest.warns(ConvergenceWarning, match="short of the optimum"):
        lw.Lasso(1e-4, max_iter=1).fit(X, y)


def test_ridge_cv_with_a_fold_whose_target_is_constant():
    X, _ = simulated(60, 20)
    y = np.repeat([0.0, 1.0], [25, 35])
    alphas = [0.01, 1, 30, 1000]
    ours, theirs = (package.RidgeCV(alphas, cv=5).fit(X, y) for package in (lw, linear_model))
    assert (ours.alpha_, ours.best_score_) == pytest.approx((theirs.alpha_, theirs.best_score_))


def test_wide_leave_one_out_with_one_huge_column():
    X, y = simulated(20, 200)
    X[:, 0] *= 1e7
    alphas = [0.1, 100]

    def squared_error_without(row, alpha):
        model = lw.Ridge(alpha).fit(np.delete(X, row, 0), np.delete(y, row))
        return (model.predict(X[[row]])[0] - y[row]) ** 2

    refitted = [[squared_error_without(row, alpha) for alpha in alphas] for row in range(20)]
    model = lw.RidgeCV(alphas, store_cv_results=True).fit(X, y)
    assert_allclose(model.cv_results_, refitted, rtol=1e-5)
