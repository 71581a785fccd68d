"""A given batch size and rate mean exactly the textbook update."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import coefficients, simulated
from scipy import sparse

import leastwise as lw
from leastwise.descent.batches import RowOrder


def weighted_mean(X, w):
    return np.average(X, axis=0, weights=w)


def weighted_deviation(X, w):
    return np.sqrt(weighted_mean((X - weighted_mean(X, w)) ** 2, w))


# The centre and the spread that each kind of scaling uses.
SCALINGS = {
    "standard": lambda X, w: (weighted_mean(X, w), weighted_deviation(X, w)),
    "minmax": lambda X, w: (X.min(axis=0), np.ptp(X, axis=0)),
    "mean": lambda X, w: (weighted_mean(X, w), np.ptp(X, axis=0)),
    "none": lambda X, w: (np.zeros(X.shape[1]), np.ones(X.shape[1])),
}


def plain_loop(X, y, w, batch_size, rate, momentum, strength, scale, epochs, seed):
    """The coefficients that the textbook's loop reaches, and its RMSE after each epoch."""
    centre, spread = SCALINGS[scale](X, w)
    Z = np.column_stack([np.ones(len(y)), (X - centre) / spread])
    decay = np.append(0, strength * (weighted_deviation(X, w) / spread) ** 2)
    weights = np.zeros(Z.shape[1])
    velocity = np.zeros(Z.shape[1])
    order = RowOrder(seed)
    errors = []
    for _ in range(epochs):
        rows = order.next(len(y))
        for start in range(0, len(y), batch_size):
            batch = rows[start : start + batch_size]
            residuals = w[batch] / w.mean() * (Z[batch] @ weights - y[batch])
            gradient = residuals @ Z[batch] / len(batch) + decay * weights
            velocity = momentum * velocity + gradient
            weights = weights - rate * velocity
        errors.append(np.sqrt(np.average((Z @ weights - y) ** 2, weights=w)))
    slopes = weights[1:] / spread
    return np.append(weights[0] - centre @ slopes, slopes), errors


@given(
    st.sampled_from([1, 7, 8, 13, 40]),
    st.sampled_from([1, 2, 7, 150, 301]),
    st.sampled_from([0, 0.6]),
    st.sampled_from([0, 0.2]),
    st.sampled_from(list(SCALINGS)),
    st.sampled_from([np.array, np.asfortranarray, sparse.csr_array]),
    st.integers(0, 99),
)
def test_a_plain_numpy_loop_agrees(columns, batch_size, momentum, strength, scale, container, seed):
    X, y = simulated(301, columns, seed)
    X = X + 0.3
    w = np.random.default_rng(seed).uniform(0.5, 2, 301)
    expected, errors = plain_loop(X, y, w, batch_size, 0.003, momentum, strength, scale, 4, seed)
    model = lw.GradientDescentRegressor(
        batch_size, 0.003, momentum, 4, "never", scale, random_state=seed, strength=strength
    )
    assert_allclose(coefficients(model.fit(container(X), y, w)), expected, rtol=1e-10, atol=1e-13)
    assert_allclose([epoch["train_rmse"] for epoch in model.history_], errors, rtol=1e-10)


def test_each_epoch_uses_every_row_once_in_a_fresh_and_fair_order():
    order = RowOrder(3)
    epochs = np.array([order.next(4).copy() for _ in range(4800)])
    orders, counts = np.unique(epochs, axis=0, return_counts=True)
    assert (np.sort(orders) == np.arange(4)).all()
    assert len(orders) == 24
    assert np.abs(counts - 200).max() < 60


@pytest.mark.parametrize("scale", SCALINGS)
def test_partial_fit_repeated_is_fit(scale):
    X, y = simulated(200, 3)
    settings = {"batch_size": 16, "learning_rate": 0.02, "momentum": 0.5, "scale": scale}
    whole = lw.GradientDescentRegressor(**settings, epochs=3, stop="never")
    stepped = lw.GradientDescentRegressor(**settings, epochs=3, stop="never")
    for _ in range(3):
        stepped.partial_fit(X, y)
    assert_allclose(coefficients(stepped), coefficients(whole.fit(X, y)), rtol=1e-10)


def test_partial_fit_learns_a_stream_in_any_units_untuned():
    X, y = simulated(40_000, 4)
    X = X * [1, 1e4, 1e-3, 7] + [0, 1e6, 0, -50]
    model = lw.GradientDescentRegressor()
    for start in range(0, 40_000, 200):
        model.partial_fit(X[start : start + 200], y[start : start + 200])
    assert model.score(X, y) > lw.LinearRegression().fit(X, y).score(X, y) - 0.002
