"""Simulated rows of many features: BLAS's sums, corrections from the rows, and float32 products."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import leastwise as lw
from leastwise.core.blocks import Block
from leastwise.core.moments import merge_foldwise
from leastwise.core.passes import Pass
from leastwise.core.rows import BLAS_FROM_COLUMNS, ArrayRows
from leastwise.estimators import kept_moments
from leastwise.parallel.threads import limited_blas

WIDTH = BLAS_FROM_COLUMNS + 3


def simulated(rows, width, noise=1.0, targets=1):
    """Columns of rank 10, and so much independent noise."""
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, 10)) @ random.standard_normal((10, width)) / 3
    X += noise * random.standard_normal(X.shape)
    Y = X @ random.standard_normal((width, targets)) + random.standard_normal((rows, targets))
    return X, Y, random.exponential(size=rows)


def by_qr(X, Y, alpha, weights=None, intercept=True):
    """Slopes and intercepts from the rows themselves, centred in extended precision."""
    weights = np.ones(len(X)) if weights is None else weights
    table = np.hstack([X, Y]).astype(np.longdouble)
    mean = np.average(table, axis=0, weights=weights) * intercept
    centred = (table - mean).astype(float) * np.sqrt(weights)[:, None]
    count = X.shape[1]
    penalty = np.sqrt(alpha) * np.eye(count, table.shape[1])
    upper = np.linalg.qr(np.vstack([centred, penalty]), mode="r")
    slopes = np.linalg.solve(upper[:count, :count], upper[:count, count:])
    return slopes, (mean[count:] - mean[:count] @ slopes).astype(float)


def error(model, slopes):
    """The largest relative error in any target's slopes."""
    gaps = np.atleast_2d(model.coef_).T - slopes
    return (np.linalg.norm(gaps, axis=0) / np.linalg.norm(slopes, axis=0)).max()


@pytest.fixture
def passes(monkeypatch):
    """The kinds of pass that were made."""
    made = set()
    measure = Pass.__call__

    def recorded(plan, block):
        made.add("precise" if any(plan.precise) else "single" if plan.single else "fast")
        return measure(plan, block)

    monkeypatch.setattr(Pass, "__call__", recorded)
    return made


@pytest.mark.parametrize("layout", ["C", "F", "reversed", "float32", "integers"])
@pytest.mark.parametrize("folds", [None, "alternate", "consecutive"])
def test_blas_gives_each_folds_moments(layout, folds):
    X, Y, weights = simulated(1700, WIDTH, targets=2)
    X += 1000
    X = {
        "C": X,
        "F": np.asfortranarray(X),
        "reversed": X[::-1, ::-1],
        "float32": X.astype(np.float32),
        "integers": X.astype(np.int32),
    }[layout]
    places = np.arange(len(X))
    labels = {None: None, "alternate": places % 2, "consecutive": places // 1699}[folds]
    block = Block(dense=X, targets=Y, weights=weights, folds=labels)
    plan = Pass.first((len(X), block.width), 3 if folds else 1)
    assert plan.shares(block)
    measured = ArrayRows(block).reduce(plan, merge_foldwise)
    chosen = labels == 0 if folds else places >= 0
    table = np.hstack([X, Y])[chosen]
    total = weights[chosen].sum()
    expected = np.cov(table.T, aweights=weights[chosen], ddof=0) * total
    np.testing.assert_allclose(measured[0].cross, expected, rtol=1e-11, atol=1e-9)
    np.testing.assert_allclose(measured[0].mean, weights[chosen] @ table / total, rtol=1e-12)
    assert sum(fold.rows for fold in measured) == len(X)


@pytest.mark.parametrize("alpha", [0.0, 1e-3])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("order", ["C", "F"])
def test_correlated_columns_are_corrected_without_a_precise_pass(passes, alpha, intercept, order):
    X, Y, weights = simulated(3000, 80, noise=3e-3, targets=2)
    X = np.asarray(X + 1e4 * intercept, order=order)
    model = lw.Ridge(alpha, fit_intercept=intercept).fit(X, Y, weights)
    slopes, intercepts = by_qr(X, Y, alpha, weights, intercept)
    assert passes == {"fast"}
    assert error(model, slopes) < 2e-12
    np.testing.assert_allclose(model.intercept_, intercepts, rtol=1e-10)


def test_rows_can_be_added_to_a_corrected_fit():
    X, Y, _ = simulated(3000, 80, noise=3e-3)
    first = X[:2000].copy()
    model = lw.LinearRegression().fit(first, Y[:2000])
    first[:] = 0  # the caller reuses the buffer
    assert len(pickle.dumps(model)) < 10_000
    assert error(model.partial_fit(X[2000:], Y[2000:]), by_qr(X, Y, 0.0)[0]) < 1e-11


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("targets", [1, 70])
def test_a_correction_outlasts_rows_too_many_to_copy(monkeypatch, targets, intercept):
    monkeypatch.setattr(kept_moments, "MOST_COPIED_BYTES", 0)
    X, Y, weights = simulated(3000, 80, noise=3e-3, targets=targets)
    model = lw.Ridge(1e-3, fit_intercept=intercept).fit(X[:-1], Y[:-1], weights[:-1])
    model.partial_fit(X[-1:], Y[-1:], weights[-1:])
    slopes, intercepts = by_qr(X, Y, 1e-3, weights, intercept)
    assert error(model, slopes) < 3e-11
    assert np.abs(model.intercept_ - intercepts).max() < 1e-10


def test_nearly_redundant_columns_still_take_the_precise_pass(passes):
    X, Y, _ = simulated(3000, 80, noise=1e-6)
    assert error(lw.LinearRegression().fit(X, Y), by_qr(X, Y, 0.0)[0]) < 1e-8
    assert "precise" in passes


def test_constant_and_redundant_columns_lower_the_rank():
    X, Y, _ = simulated(3000, 80, noise=1e-2)
    X[:, 5] = 0.1
    model = lw.LinearRegression().fit(X, Y)
    assert model.rank_ == 79
    assert model.coef_[0, 5] == 0
    X[:, 9] = X[:, 0] + X[:, 1]
    assert lw.LinearRegression().fit(X, Y).rank_ == 78


@pytest.mark.parametrize("targets", [1, 12])
@pytest.mark.parametrize("kind", ["independent", "correlated", "two values", "far", "weighted"])
def test_float32_products_keep_float32s_digits(passes, kind, targets):
    X, Y, weights = simulated(
        3000, WIDTH, noise=0.3 if kind == "correlated" else 30, targets=targets
    )
    X = {"two values": (X > 0) * 0.1, "far": X + 1e5}.get(kind, X).astype(np.float32)
    weights = weights if kind == "weighted" else None
    model = lw.Ridge().fit(X, Y, weights)
    slopes, intercepts = by_qr(X, Y, 1.0, weights)
    assert passes == {"single"}
    assert model.coef_.dtype == np.float64
    assert error(model, slopes) < 2e-6
    expected = X[:50] @ slopes + intercepts
    assert np.abs(model.predict(X[:50]).reshape(expected.shape) - expected).max() < 1e-5 * Y.std()


def test_small_float32_features_keep_their_slopes_beside_large_ones():
    X, _, _ = simulated(2500, WIDTH, noise=30)
    X = (X * np.logspace(-7, 5, WIDTH)).astype(np.float32)
    Y = X @ np.random.default_rng(1).standard_normal((WIDTH, 12))
    assert error(lw.Ridge().fit(X, Y), by_qr(X, Y, 1.0)[0]) < 2e-6


@pytest.mark.parametrize(("scale", "noise"), [(1e-25, 1.0), (1e25, 1.0), (1.0, 1e-3)])
def test_float32_beyond_its_range_or_its_digits_is_summed_in_float64(scale, noise):
    X, Y, _ = simulated(1500, WIDTH, noise=noise)
    X = (X * scale).astype(np.float32)
    alpha = 1e-3 * scale**2
    assert error(lw.Ridge(alpha).fit(X, Y), by_qr(X, Y, alpha)[0]) < 1e-9


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_bad_cell_is_named(dtype):
    X, Y, _ = simulated(600, WIDTH)
    X[77, 300] = np.nan
    with pytest.raises(lw.DataError, match=r"NaN, first at \[77, 300\]"):
        lw.Ridge().fit(X.astype(dtype), Y)


@pytest.mark.parametrize(
    ("noise", "copied", "tolerance"), [(0.3, 1 << 26, 1e-11), (0.3, 0, 2e-6), (30, 0, 2e-6)]
)
def test_rows_can_be_added_to_float32_products(monkeypatch, passes, noise, copied, tolerance):
    monkeypatch.setattr(kept_moments, "MOST_COPIED_BYTES", copied)
    X, Y, _ = simulated(2500, WIDTH, noise=noise, targets=12)
    X = X.astype(np.float32)
    model = lw.Ridge().fit(X[:2000], Y[:2000])
    assert passes == {"single"}
    assert error(model.partial_fit(X[2000:], Y[2000:]), by_qr(X, Y, 1.0)[0]) < tolerance


@pytest.mark.parametrize("noise", [0.3, 30])
def test_float32s_digits_hold_for_unlike_scales_and_a_target_of_noise(passes, noise):
    X, Y, weights = simulated(2500, WIDTH, noise=noise, targets=12)
    X = (X * np.logspace(-4, 4, WIDTH)).astype(np.float32)
    Y[:, 0] = weights
    model = lw.Ridge(1e-6).fit(X, Y)
    assert passes == {"single"}
    assert error(model, by_qr(X, Y, 1e-6)[0]) < 2e-6


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("scale", ["standard", "minmax"])
def test_descent_remembers_a_wide_fits_rows(scale):
    X, Y, _ = simulated(130, 140)
    y = Y[:, 0]
    model = lw.GradientDescentRegressor(strength=1.0, epochs=3, scale=scale).fit(X[:120], y[:120])
    moments = model.partial_fit(X[120:], y[120:])._kept.moments
    assert moments.rows == 130
    assert np.allclose(moments.cross_products(), 129 * np.cov(np.hstack([X, Y]).T))


def test_more_threads_take_no_more_matrices():
    X, Y, _ = simulated(20_000, WIDTH)
    rows = ArrayRows(Block(dense=X, targets=Y))
    plan = Pass.first(rows.shape)
    (alone,) = replace(rows, threads=1).reduce(plan, merge_foldwise)
    tracemalloc.start()
    (shared,) = replace(rows, threads=16).reduce(plan, merge_foldwise)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3 * alone.cross.nbytes
    np.testing.assert_allclose(shared.cross, alone.cross, rtol=0, atol=1e-14 * alone.cross.max())


@pytest.mark.parametrize("noise", [1.0, 1e-5])
def test_threads_change_no_bit_of_a_precise_fit(monkeypatch, noise):
    """With little noise every column is summed precisely, and otherwise only the redundant ones."""
    X, Y, _ = simulated(700, WIDTH, noise=noise)
    X[:, 100] = X[:, 0] + X[:, 1]
    monkeypatch.setattr("leastwise.solvers.redundancy.SEPARATE_FROM_WORK", np.inf)
    fits = []
    for threads in (1, 5):
        for module in ("core.rank_one", "core.accumulators.compiled"):
            monkeypatch.setattr(f"leastwise.{module}.spare_threads", lambda count=threads: count)
        fits.append(lw.LinearRegression().fit(X, Y))
    assert np.array_equal(fits[0].coef_, fits[1].coef_)
    assert fits[1].rank_ == WIDTH - 1
    shortest = np.linalg.lstsq(X - X.mean(axis=0), Y - Y.mean(), rcond=1e-12)[0]
    assert error(fits[1], shortest) < 1e-10 / noise**0.5


def test_overlapping_limits_on_blas_are_undone():
    before = threadpool_info()
    with limited_blas(1), limited_blas(2):
        pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
        assert {pool["num_threads"] for pool in pools} == {1}
    assert threadpool_info() == before
