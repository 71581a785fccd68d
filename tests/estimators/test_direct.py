"""`LinearRegression` and `Ridge`, against certified values and exact arithmetic."""

import nist
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import AB, A, B, E, W, Y, coefficients, correct_digits, exact_fit, simulated
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import leastwise as lw

seeds = st.integers(0, 10_000)


def fitted(X, y, weights=None, **options):
    return coefficients(lw.LinearRegression(**options).fit(X, y, weights))


@pytest.mark.parametrize("name", nist.NAMES)
@pytest.mark.parametrize("chunk", [None, 1, 7])
def test_nist(data, name, chunk):
    X, y, certified = nist.load(data, name)
    model = lw.LinearRegression(fit_intercept=certified["intercept"])
    if chunk is None:
        model.fit(X, y)
    else:
        for start in range(0, len(y), chunk):
            model.partial_fit(X[start : start + chunk], y[start : start + chunk])
    found = coefficients(model) if certified["intercept"] else model.coef_
    assert correct_digits(found, certified["coef"]) >= certified["coef_digits"]


@pytest.mark.parametrize("name", ["Filip", "Longley", "Wampler5"])
def test_large_ill_conditioned_data_gets_the_precise_pass(data, name):
    X, y, certified = nist.load(data, name)
    found = fitted(np.tile(X, (3000, 1)), np.tile(y, 3000))
    assert correct_digits(found, certified["coef"]) >= certified["coef_digits"]


@given(seeds, st.booleans(), st.sampled_from([0, 0.5]))
def test_weights_and_row_order_against_rational_arithmetic(seed, intercept, alpha):
    X, y = simulated(12, 3, seed)
    random = np.random.default_rng(seed)
    weights = random.integers(0, 4, 12)
    expected = exact_fit(X, y, weights, intercept, alpha)
    assume(expected is not None)
    repeated = random.permutation(np.repeat(np.arange(12), weights))
    model = lw.Ridge(alpha, fit_intercept=intercept)
    for arguments in ((X, y, weights), (X[repeated], y[repeated])):
        model.fit(*arguments)
        found = coefficients(model) if intercept else model.coef_
        assert_allclose(found, expected, rtol=1e-11)


@given(
    seeds, st.lists(st.integers(-40, 40), min_size=3, max_size=3), st.sampled_from([0, 1e4, 1e10])
)
def test_units_and_origin_cost_no_digit(seed, exponents, origin):
    X, y = simulated(15, 3, seed)
    X = (X + origin) * 10.0 ** np.array(exponents)
    assert_allclose(fitted(X, y), exact_fit(X, y), rtol=1e-14)


def test_timestamps_and_a_cubic_in_calendar_year():
    assert_allclose(
        fitted((1750000000 + 60 * A)[:, None], Y), [-25812497651 / 252, 59 / 1008], rtol=1e-15
    )
    cubic = fitted((2015 + A)[:, None] ** [1, 2, 3], (A - 4) ** 3 + E)
    assert_allclose(cubic, [-7855796795, 3595265701 / 308, -254391 / 44, 21 / 22], rtol=1e-14)


@pytest.mark.parametrize("origin", [1e6, 4e6])
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_whole_numbers_are_exact_in_any_dtype(origin, dtype):
    i = np.arange(4000)
    X = np.column_stack([origin + i % 10, i % 7]).astype(dtype)
    y = (3 * (i % 10) + 2 * (i % 7)).astype(dtype)
    assert_allclose(fitted(X, y), [-3 * origin, 3, 2], rtol=1e-13)


def test_a_sum_rounded_to_float32_is_redundant():
    X, y = simulated(50_000, 3)
    X = X.astype(np.float32)
    X[:, 2] = X[:, 0] + X[:, 1]
    assert lw.LinearRegression().fit(X, y).rank_ == 2


@pytest.mark.parametrize("shape", [(30, 6), (5, 12), (40, 300), (3000, 150)])
@pytest.mark.parametrize("intercept", [True, False])
def test_rank_deficient_data_gets_the_shortest_answer(shape, intercept):
    X, y = simulated(*shape)
    X[:, 3] = X[:, 0] - 2 * X[:, 2]
    X[:, 1] = 0.1
    X[-1] = X[0]
    features = X - X.mean(axis=0) if intercept else X
    target = y - y.mean() if intercept else y
    expected = np.linalg.pinv(features, 1e-10) @ target
    assert_allclose(
        lw.LinearRegression(fit_intercept=intercept).fit(X, y).coef_, expected, atol=1e-10
    )


def test_a_nearly_redundant_column_in_wide_data_keeps_its_slope():
    X, _ = simulated(3000, 150)
    X[:, -1] = X[:, 0] + X[:, 1] + 1e-8 * X[:, -1]
    assert_allclose(lw.LinearRegression().fit(X, X.sum(axis=1)).coef_, 1, rtol=1e-6)


@pytest.mark.parametrize("shape", [(60, 5), (20, 200)])
@pytest.mark.parametrize("alpha", [1e-9, 3.0, [0.1, 10.0]])
def test_ridge_with_several_targets_matches_its_namesake(shape, alpha):
    X, y = simulated(*shape)
    targets = np.column_stack([y, y[::-1]])
    weights = np.linspace(0.5, 2, len(y))
    ours = lw.Ridge(alpha).fit(X, targets, weights)
    their_alpha = np.array(alpha) if np.ndim(alpha) else alpha
    theirs = linear_model.Ridge(their_alpha, solver="svd").fit(X, targets, weights)
    tolerance = 1e-5 if alpha == 1e-9 else 1e-9
    assert_allclose(ours.predict(X + 1), theirs.predict(X + 1), rtol=tolerance)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, sparse.csc_matrix])
def test_weighted_ridge(container):
    model = lw.Ridge(alpha=2).fit(container(AB), Y, W)
    assert_allclose(
        coefficients(model), [1078851 / 236485, 822692 / 236485, 45077 / 47297], rtol=1e-14
    )


def test_ridge_leaves_the_intercept_free():
    assert_allclose(
        coefficients(lw.Ridge(alpha=8).fit(A[:, None], Y + 1000)), [20237 / 20, 59 / 20], rtol=1e-15
    )


def test_partial_fit_follows_fit_and_ignores_weightless_chunks():
    model = (
        lw.LinearRegression()
        .fit(AB[:4], Y[:4])
        .partial_fit(AB[4:], Y[4:])
        .partial_fit(AB * 9, Y, np.zeros(8))
    )
    assert_allclose(coefficients(model), [22393 / 5032, 4357 / 1258, 2561 / 2516], rtol=1e-15)


def test_singular_values():
    assert_allclose(
        lw.LinearRegression().fit(AB, Y).singular_, np.linalg.svd(AB - AB.mean(axis=0))[1]
    )


def test_grid_search_over_a_pipeline_agrees_with_the_namesake():
    X, y = simulated(80, 20, noise=5)
    ours, theirs = (
        GridSearchCV(
            make_pipeline(StandardScaler(), ridge()), {"ridge__alpha": [0.1, 10, 1000]}
        ).fit(X, y)
        for ridge in (lw.Ridge, linear_model.Ridge)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


@pytest.mark.parametrize(
    ("X", "y", "weights", "message"),
    [
        (np.where(AB == 9, np.inf, AB), Y, None, r"X contains infinity, first at \[4, 1\]"),
        (AB, np.where(B == 7, np.nan, Y), None, r"y contains NaN, first at \[2\]"),
        (AB, Y[1:], None, "X has 8 rows and y has 7"),
        (AB, Y, -W, r"sample_weight\[0\] is -1"),
        (AB[:0], Y[:0], None, "0 sample"),
    ],
)
def test_bad_input_is_named(X, y, weights, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.LinearRegression().fit(X, y, weights)


@pytest.mark.parametrize("kind", [lw.LinearRegression, lw.Ridge, lw.RidgeCV])
def test_wide_values_too_large_to_square_are_refused(kind):
    X, y = simulated(20, 200)
    with pytest.raises(lw.DataError, match="out of range"):
        kind().fit(X * 1e200, y)


def test_a_float32_column_that_varies_in_its_last_few_bits_keeps_its_slope():
    X = (1e6 + np.arange(4000) % 10 * 0.25).astype(np.float32)[:, None]
    assert_allclose(fitted(X, 3 * (X[:, 0] - 1e6)), [-3e6, 3])
