"""Redundant columns in data that is large enough for only those in doubt to be summed again."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise.core.passes import Pass

ROWS = 20_000
FEATURES = 24


@pytest.fixture
def precise_widths(monkeypatch):
    """How many columns each precise pass read."""
    widths = set()
    measure = Pass.__call__

    def recorded(plan, block):
        if any(plan.precise):
            widths.add(block.width)
        return measure(plan, block)

    monkeypatch.setattr(Pass, "__call__", recorded)
    return widths


def related(seed=0, gap=0.0):
    """Column 9 is 3 · column 1 − column 4 + 7, and the last four are all a category's levels."""
    random = np.random.default_rng(seed)
    X = random.normal(5, 1, (ROWS, FEATURES))
    X[:, 9] = 3 * X[:, 1] - X[:, 4] + 7 + gap * random.normal(size=ROWS)
    X[:, -4:] = np.eye(4)[np.sort(random.integers(4, size=ROWS))]
    return X, X @ random.normal(size=(FEATURES, 2)) + random.normal(size=(ROWS, 2))


def by_svd(X, Y, weights):
    """The shortest slopes, and the intercepts."""
    feature_means = np.average(X, axis=0, weights=weights)
    target_means = np.average(Y, axis=0, weights=weights)
    roots = np.sqrt(weights)[:, None]
    slopes = np.linalg.lstsq((X - feature_means) * roots, (Y - target_means) * roots, 1e-11)[0]
    return slopes.T, target_means - feature_means @ slopes


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("weightless", [0, ROWS // 10])
def test_the_shortest_fit_needs_only_the_related_columns_again(precise_widths, order, weightless):
    X, Y = related()
    X[:, 12] = 0.1
    weights = np.random.default_rng(1).exponential(size=ROWS)
    weights[:weightless] = 0
    model = lw.LinearRegression().fit(np.asarray(X, order=order), Y, weights)
    slopes, intercepts = by_svd(X, Y, weights)
    assert_allclose(model.coef_, slopes, atol=1e-12)
    assert_allclose(model.intercept_, intercepts, atol=1e-11)
    assert model.rank_ == FEATURES - 3
    assert precise_widths == {7}


@pytest.mark.parametrize("first_broken", [0, ROWS - 1])
def test_a_relation_that_any_row_breaks_is_none(first_broken):
    X, Y = related()
    X[first_broken:, 9] += 1e-5 * np.random.default_rng(1).normal(size=ROWS - first_broken)
    X = X[:, :-1]  # a second relation would leave the SVD too few digits
    model = lw.LinearRegression().fit(X, Y)
    assert model.rank_ == FEATURES - 1
    assert_allclose(model.coef_, by_svd(X, Y, np.ones(ROWS))[0], rtol=1e-6)


@pytest.mark.parametrize(("gap", "rank"), [(0.0, 22), (1e-5, 23), (1e-8, 23)])
def test_later_rows_may_break_a_relation_by_very_little(gap, rank):
    first = related()
    later = related(seed=1, gap=gap)
    model = lw.LinearRegression().fit(*first).partial_fit(*later)
    X, Y = map(np.vstack, zip(first, later, strict=True))
    assert model.rank_ == rank

    # Against the last level as a baseline, the shortest slopes of the levels have a mean of zero.
    against_last, _ = by_svd(X[:, :-1], Y, np.ones(len(X)))
    slopes = np.column_stack([against_last, np.zeros(2)])
    slopes[:, -4:] -= slopes[:, -4:].mean(axis=1, keepdims=True)
    tolerance = 1e-13 / (gap or 0.1)  # rounding the cells moves the answer in this proportion
    assert_allclose(model.coef_, slopes, rtol=tolerance, atol=tolerance)
