"""Each window's fit, against the same rows alone: by `lw.fit`, and in rational arithmetic."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import leastwise as lw
from leastwise.core.windows.bounds import (
    counted_windows,
    expanding_windows,
    fading_windows,
    spanned_windows,
)
from leastwise.core.windows.sums import STRETCH
from leastwise.solvers.stacks.fits import Status
from leastwise.solvers.windows import fit as fitting
from leastwise.solvers.windows.fit import fit_windows
from tests.oracle import column, correct_digits, exact_fit, simulated

HARD = ["plain", "offset", "drift", "huge feature", "huge target", "collinear", "scales", "tight"]


def one_group(rows):
    return np.array([0, rows])


def hard_columns(kind, rows, seed=0):
    """Two simulated features and a target, with one of the troubles in HARD."""
    X, y = simulated(rows, 2, seed)
    if kind == "offset":
        X += 1e9
        y += 3e9
    elif kind == "drift":
        X[:, 0] += 1e4 * np.arange(rows)
        y += 50 * np.arange(rows)
    elif kind == "huge feature":
        X[rows // 4, 0] = 1e15
    elif kind == "huge target":
        y[rows // 4] = 1e15
    elif kind == "collinear":
        X[:, 1] = X[:, 0] + 1e-7 * X[:, 1]
    elif kind == "scales":
        X *= [1e-40, 1e40]
    elif kind == "tight":
        y = 1 + X @ [2.0, 3.0] + 1e-9 * y
    return X, y


def assert_exact(fits, at, X, y, weights=None, intercept=True):
    """Each term is right to 11 digits, or else to 11 digits of the target's size."""
    expected = exact_fit(X, y, weights, intercept)
    sizes = np.append(np.abs(y).max(), np.ptp(y) / np.ptp(X, axis=0))[1 - intercept :]
    if intercept:
        sizes[0] += np.abs(expected[1:]) @ np.abs(X).max(axis=0)
    errors = np.abs(fits.coefficients[at] - expected)
    assert (errors <= 1e-11 * np.maximum(np.abs(expected), sizes)).all(), (at, errors, expected)


def single_fit(X, y, weights=None, formula="y ~ a + b", **options):
    columns = {"a": X[:, 0], "b": X[:, 1], "y": y}
    if weights is not None:
        columns["w"] = weights
        options["weights"] = "w"
    return lw.fit(columns, formula, folds=0, no_checks=True, **options)


def test_bounds_share_tied_times_and_stay_within_groups():
    edges = np.array([0, 5, 7])
    times = np.array([1, 2, 2, 5, 6, 1, 3])
    counted = counted_windows(edges, 2, times)
    spanned = spanned_windows(edges, times, times - 3)
    assert counted.ends.tolist() == spanned.ends.tolist() == [1, 3, 3, 4, 5, 6, 7]
    assert counted.starts.tolist() == [0, 1, 1, 2, 3, 5, 5]
    assert spanned.starts.tolist() == [0, 0, 0, 3, 3, 5, 5]
    assert expanding_windows(edges).starts.tolist() == [0, 0, 0, 0, 0, 5, 5]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    kind=st.sampled_from(HARD),
    span=st.integers(4, 30),
    weighted=st.booleans(),
    intercept=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_windows_equal_rational_arithmetic(kind, span, weighted, intercept, seed):
    random = np.random.default_rng(seed)
    X, y = hard_columns(kind, 60, seed)
    weights = random.lognormal(size=60) if weighted else np.ones(60)
    usable = random.random(60) > 0.1
    y[~usable] = np.nan
    edges = np.array([0, 40, 60])
    times = np.concatenate([np.sort(random.integers(0, 40, size)) for size in np.diff(edges)])
    windows = spanned_windows(edges, times, times - span)
    fits, _, _ = fit_windows(
        X, y, windows, weights=weights, usable=usable, intercept=intercept, min_rows=4
    )
    group = np.repeat([0, 1], np.diff(edges))
    for at in range(0, 60, 3):
        rows = usable & (group == group[at]) & (times <= times[at]) & (times > times[at] - span)
        assert fits.rows[at] == rows.sum()
        if rows.sum() < 4:
            assert np.isnan(fits.coefficients[at]).all()
        else:
            assert_exact(fits, at, X[rows], y[rows], weights[rows], intercept)


@pytest.mark.parametrize("kind", HARD)
@pytest.mark.parametrize("role", ["precision", "frequency"])
def test_figures_equal_the_single_fit(kind, role):
    X, y = hard_columns(kind, 80)
    weights = np.random.default_rng(1).integers(1, 5, 80).astype(float)
    windows = counted_windows(one_group(80), 30)
    fits, _, _ = fit_windows(X, y, windows, weights=weights, by_frequency=role == "frequency")
    for at in (35, 50):
        rows = slice(at - 29, at + 1)
        model = single_fit(
            X[rows], y[rows], weights[rows], std_errors="classical", weight_kind=role
        )
        statistics = model.to_dict()["statistics"]
        assert fits.coefficients[at] == pytest.approx(column(model), rel=1e-9, abs=0)
        assert fits.std_errors[at] == pytest.approx(column(model, "std_error"), rel=1e-9, abs=0)
        assert fits.degrees_of_freedom[at] == statistics["degrees_of_freedom"]
        r_squared = 1 - fits.residual_sums[at] / fits.total_sums[at]
        assert r_squared == pytest.approx(statistics["r_squared"], abs=1e-11)


@pytest.mark.parametrize("formula", ["y ~ a + b", "y ~ a + b - 1"])
def test_ridge_equals_the_single_fit(formula):
    X, y = simulated(40, 2)
    windows = counted_windows(one_group(40), 20)
    fits, _, _ = fit_windows(X + 3, y, windows, ridge=0.3, intercept="- 1" not in formula)
    model = single_fit(X[20:] + 3, y[20:], formula=formula, penalty="ridge", strength=0.3)
    assert fits.coefficients[-1] == pytest.approx(column(model), rel=1e-12)
    assert np.isnan(fits.std_errors).all()


@pytest.mark.parametrize("huge", [1e15, 1e300])
@pytest.mark.parametrize("length", [10, 2 * STRETCH])
def test_a_huge_value_is_forgotten_as_soon_as_it_leaves(huge, length):
    X, y = simulated(3 * length, 2)
    windows = counted_windows(one_group(len(y)), length)
    clean = fit_windows(X, y, windows).fits
    X[length, 0] = y[length] = huge
    fits = fit_windows(X, y, windows).fits
    for rows in (slice(length), slice(2 * length, None)):
        np.testing.assert_array_equal(fits.coefficients[rows], clean.coefficients[rows])
        np.testing.assert_array_equal(fits.std_errors[rows], clean.std_errors[rows])


@pytest.mark.parametrize("kind", ["offset", "drift", "huge feature", "collinear"])
@pytest.mark.parametrize("length", [STRETCH + 300, 10**6])
def test_long_windows_are_exact(kind, length):
    X, y = hard_columns(kind, 2700)
    fits, _, _ = fit_windows(X, y, counted_windows(one_group(2700), length))
    for at in (1400, 2699):
        rows = slice(max(at + 1 - length, 0), at + 1)
        assert_exact(fits, at, X[rows], y[rows])


def test_short_constant_and_collinear_windows_get_a_status():
    X, y = simulated(50, 2)
    X[10:20, 0] = 1e9 + 0.1
    X[20:30, 1] = 0.1 * X[20:30, 0] + 7
    y[30:40] = 0.3
    usable = np.arange(50) < 44
    fits, _, _ = fit_windows(X, y, counted_windows(one_group(50), 6), usable=usable)
    expected = {
        1: Status.TOO_FEW_ROWS,
        2: Status.NO_FREEDOM,
        9: Status.FITTED,
        19: Status.CONSTANT,
        29: Status.COLLINEAR,
        39: Status.CONSTANT_TARGET,
        49: Status.NO_ROWS,
    }
    assert {at: fits.statuses[at] for at in expected} == expected
    for at in (19, 29):
        model = single_fit(X[at - 5 : at + 1], y[at - 5 : at + 1])
        np.testing.assert_allclose(fits.coefficients[at], column(model), rtol=1e-11)


@pytest.mark.parametrize("intercept", [True, False])
def test_forecasts_come_from_the_previous_time_in_the_group(intercept):
    X, y = simulated(40, 2)
    times = np.tile(np.arange(20) // 2, 2)
    usable = np.arange(40) != 15
    windows = counted_windows(np.array([0, 20, 40]), 6, times)
    _, forecasts, _ = fit_windows(X, y, windows, usable=usable, intercept=intercept, min_rows=5)
    for at in range(40):
        if times[at] < 3:
            assert np.isnan(forecasts[at])
            continue
        rows = np.arange(-6, 0) + at - at % 2
        rows = rows[usable[rows]]
        expected = exact_fit(X[rows], y[rows], intercept=intercept)
        row = np.append(1, X[at]) if intercept else X[at]
        assert forecasts[at] == pytest.approx(expected @ row, rel=1e-11)


def test_forecasts_lose_no_digits_to_an_offset():
    X, y = simulated(40, 2)
    far = X + 1e9
    windows = counted_windows(one_group(40), 10)
    near = fit_windows(far - 1e9, y, windows).forecasts
    assert correct_digits(fit_windows(far, y, windows).forecasts[10:], near[10:]) > 12


def test_a_forecast_is_empty_where_the_window_cannot_tell():
    X, y = simulated(30, 2)
    X[:10, 0] = 0.0
    X[10:20, 1] = 0.1 * X[10:20, 0] + 7
    X[25, 0] = np.nan
    usable = np.arange(30) != 25
    windows = counted_windows(one_group(30), 5)
    _, forecasts, _ = fit_windows(X, y, windows, usable=usable, min_rows=4)
    assert np.flatnonzero(np.isnan(forecasts)).tolist() == [0, 1, 2, 3, 10, 20, 25]


def fading_oracle(X, y, weights, shares, by_frequency, intercept):
    """Standard errors, degrees of freedom and σ, from the matrix that makes the residuals."""
    if by_frequency:
        X, y, shares = (np.repeat(each, weights.astype(int), axis=0) for each in (X, y, shares))
        weights = np.ones(len(y))
    X = np.column_stack([np.ones(len(y)), X]) if intercept else X
    X = X * np.sqrt(weights)[:, None]
    y = y * np.sqrt(weights)
    estimator = np.linalg.pinv(X * np.sqrt(shares)[:, None]) * np.sqrt(shares)
    maker = np.eye(len(y)) - X @ estimator
    variance = shares @ (maker @ y) ** 2 / (shares @ maker**2).sum()
    freedom = shares.sum() ** 2 / (shares @ shares) - X.shape[1]
    return np.sqrt(variance * (estimator**2).sum(axis=1)), freedom, np.sqrt(variance)


@pytest.mark.parametrize("by_frequency", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
def test_fading_errors_take_no_old_row_for_noisier(by_frequency, intercept):
    random = np.random.default_rng(2)
    X, y = simulated(90, 2)
    X += [3, -1]
    weights = random.integers(1, 4, 90).astype(float)
    times = 10**18 + np.tile(np.cumsum(random.integers(0, 4, 45)), 2)
    windows = fading_windows(np.array([0, 45, 90]), 7.5, times)
    options = {"by_frequency": by_frequency, "intercept": intercept}
    fits, _, _ = fit_windows(X, y, windows, weights=weights, **options)
    for at in (20, 44, 60, 89):
        rows = slice(windows.starts[at], windows.ends[at])
        shares = 0.5 ** ((times[at] - times[rows]) / 7.5)
        assert_exact(fits, at, X[rows], y[rows], weights[rows] * shares, intercept)
        errors, freedom, noise = fading_oracle(X[rows], y[rows], weights[rows], shares, **options)
        assert fits.std_errors[at] == pytest.approx(errors, rel=1e-10)
        assert fits.degrees_of_freedom[at] == pytest.approx(freedom)
        assert fits.residual_sums[at] == pytest.approx(noise**2 * freedom)


@pytest.mark.parametrize("kind", HARD)
def test_fading_windows_are_exact(kind):
    X, y = hard_columns(kind, 2400)
    fits, _, _ = fit_windows(X, y, fading_windows(one_group(2400), 2))
    for at in (600, 601, 680, 800, 2060):
        rows = slice(at - 399, at + 1)  # older rows have faded below any digit, even of 1e15²
        assert_exact(fits, at, X[rows], y[rows], 0.5 ** (np.arange(399, -1, -1) / 2))


def test_fading_errors_keep_their_digits_beside_a_near_copy():
    X, y = hard_columns("collinear", 100)
    apart = np.column_stack([X[:, 0], X[:, 1] - X[:, 0]])
    windows = fading_windows(one_group(100), 10)
    errors = fit_windows(X, y, windows).fits.std_errors
    expected = fit_windows(apart, y, windows).fits.std_errors
    assert correct_digits(errors[10:, ::2], expected[10:, ::2]) > 7


def test_fading_intervals_cover_as_they_claim():
    from scipy import stats

    X, noise = np.random.default_rng(3).normal(size=(2, 4000 * 40, 1))
    windows = fading_windows(np.arange(4001) * 40, 6)
    fits, _, _ = fit_windows(X, noise[:, 0], windows)
    last = slice(39, None, 40)
    reach = stats.t.ppf(0.975, fits.degrees_of_freedom[last]) * fits.std_errors[last, 1]
    assert 0.94 < np.mean(np.abs(fits.coefficients[last, 1]) < reach) < 0.965


def test_a_level_that_faded_away_leaves_the_other_terms():
    X, y = simulated(5000, 2)
    X[:, 1] = np.arange(5000) < 5
    fits, forecasts, _ = fit_windows(X, y, fading_windows(one_group(5000), 3))
    assert np.isfinite(fits.std_errors[20:, :2]).all()
    assert np.isfinite(forecasts[20:]).all()
    assert fits.statuses[-1] == Status.CONSTANT


@pytest.mark.parametrize(
    "windows",
    [
        counted_windows(one_group(9000), 50),
        expanding_windows(one_group(9000)),
        fading_windows(one_group(9000), 100),
    ],
)
def test_threads_change_nothing(windows, monkeypatch):
    X, y = hard_columns("huge feature", 9000)
    whole = fit_windows(X, y, windows)
    monkeypatch.setattr(fitting, "TASK_WINDOWS", 700)
    alone = fit_windows(X, y, windows, threads=1)
    shared = fit_windows(X, y, windows, threads=3)
    np.testing.assert_equal(tuple(shared.fits), tuple(alone.fits))
    np.testing.assert_array_equal(shared.forecasts, alone.forecasts)
    np.testing.assert_allclose(alone.fits.std_errors, whole.fits.std_errors, rtol=1e-9)


def test_unrolled_loops_change_nothing(monkeypatch):
    X, y = simulated(3000, 2)
    windows = counted_windows(one_group(3000), 1500)
    looped = fit_windows(X, y, windows)
    monkeypatch.setattr(fitting, "UNROLLED_ROWS", 0)
    np.testing.assert_equal(fit_windows(X, y, windows), looped)


@pytest.mark.parametrize("reach", [{"window": 30}, {"half_life": 10}])
def test_levels_that_stand_for_an_intercept_leave_r_squared_about_the_mean(reach):
    X, y = simulated(60, 1)
    table = pl.DataFrame({"x": X[:, 0], "g": list("pq") * 30, "y": y + 50})
    with_intercept = lw.fit_rolling(table, "y ~ g + x", **reach).statistics
    without = lw.fit_rolling(table, "y ~ g + x - 1", **reach).statistics
    for name in ("r_squared", "residual_std_error"):
        np.testing.assert_allclose(without[name][29:], with_intercept[name][29:], rtol=1e-10)


def test_many_interleaved_rows_come_back_in_their_own_order():
    rows = 300_000
    X, y = simulated(rows, 2)
    table = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y, "g": np.arange(rows) % 3})
    fits = lw.fit_rolling(table, "y ~ a + b", window=20, by="g")
    for at in (100, 140_000, rows - 1):
        window = slice(at - 57, at + 1, 3)
        expected = exact_fit(X[window], y[window])
        assert fits.coefficients.row(at)[1:] == pytest.approx(expected, rel=1e-10)
    record = fits._result.windows
    assert record.forecast_error.rmse == pytest.approx(
        np.nanmean((y - record.forecasts) ** 2) ** 0.5
    )


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10_000),
    offset=st.sampled_from([0, 0.1, 1e9]),
    gap=st.sampled_from([1, 1e-4, 1e-18]),
    heavy=st.sampled_from([1, 1e12]),
)
def test_rank_is_decided_as_in_the_single_fit(seed, offset, gap, heavy):
    random = np.random.default_rng(seed)
    rare = random.random((2, 30)) < 0.15
    X = offset + np.column_stack([rare[0], 0.3 * rare[0] + gap * rare[1]])
    y = random.normal(size=30)
    weights = np.where(np.arange(30) == 20, heavy, 1.0)
    fits = fit_windows(X, y, counted_windows(one_group(30), 8), weights=weights).fits
    for at in (14, 24, 29):
        rows = slice(at - 7, at + 1)
        if np.ptp(X[rows], axis=0).any():
            expected = column(single_fit(X[rows], y[rows], weights[rows]))
            np.testing.assert_allclose(fits.coefficients[at], expected, rtol=1e-9)
