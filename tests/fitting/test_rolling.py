"""Each window's fit is the one that `fit` gives its rows, and no later row changes it."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import leastwise as lw


def simulated(seed=0, rows=90):
    """Two series in no order, with uneven and tied times, and with gaps in x and y."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    z = rng.uniform(1, 3, rows)
    kind = rng.choice(["a", "b"], rows)
    y = np.exp((x + z + (kind == "b") + rng.normal(size=rows)) / 5)
    frame = pl.DataFrame(
        {
            "g": rng.choice(["north", "south"], rows),
            "t": rng.integers(60, size=rows),
            "x": np.where(rng.random(rows) < 0.04, np.nan, x),
            "z": z,
            "kind": kind,
            "w": rng.choice(4, rows, p=[0.05, 0.35, 0.3, 0.3]),
            "y": np.where(rng.random(rows) < 0.04, np.nan, y),
        }
    )
    return frame.fill_nan(None).with_columns(day=(pl.col("t") + 19_000).cast(pl.Date))


def window_rows(frame, group, time, window):
    """By the definition, one row at a time."""
    rows = frame.filter(pl.col("g") == group, pl.col("t") <= time)
    if window == "expanding":
        return rows
    if isinstance(window, str):
        return rows.filter(pl.col("t") > time - int(window[:-1]))
    return rows.filter(pl.col("t") >= rows["t"].top_k(window).min())


def figures(fits, keys=("g", "t", "day")):
    frames = (fits.coefficients, fits.std_errors, fits.statistics.drop("note"), fits.forecasts)
    return np.hstack([frame.drop(keys, strict=False).to_numpy() for frame in frames])


def row_counts(times, **options):
    frame = pl.DataFrame({"t": times}).with_columns(y=pl.int_range(pl.len()) ** 2)
    return lw.fit_rolling(frame, "y ~ 1", time="t", **options).statistics["rows"].to_list()


def kinds(fits):
    return {finding.kind: finding.level for finding in fits.findings}


FORMULAS = st.sampled_from(
    [
        "y ~ x + z",
        "y ~ x + z - 1",
        "log(y) ~ poly(x, 2, raw=TRUE) + log(z)",
        "y ~ x + C(kind, base=a)",
        "y ~ kind + x - 1",
        "y ~ x + I(2 * x + 1) + z",
    ]
)
WEIGHTS = st.sampled_from([{}, {"weights": "w"}, {"weights": "w", "weight_kind": "frequency"}])
PENALTIES = st.sampled_from([{}, {}, {"penalty": "ridge", "strength": 0.3}])
WINDOWS = st.sampled_from([20, "30u", "30d", "expanding"])
SEEDS = st.integers(0, 10_000)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(SEEDS, FORMULAS, WINDOWS, WEIGHTS, PENALTIES)
def test_a_window_is_its_own_fit_and_foretells_the_next_time(seed, formula, window, weights, ridge):
    frame = simulated(seed)
    options = weights | ridge
    time = "day" if window == "30d" else "t"
    fits = lw.fit_rolling(frame, formula, window=window, time=time, by="g", min_rows=12, **options)
    assert fits.coefficients.select("g", time).equals(frame.select("g", time))
    for at in np.flatnonzero(frame["t"] > 35)[:3].tolist():
        group, now = frame.select("g", "t").row(at)
        rows = window_rows(frame, group, now, window)
        model = lw.fit(
            rows, formula, folds=0, no_checks=True, **options, **_classical_unless(ridge)
        )
        expected = model.coefficients
        statistics = fits.statistics.row(at, named=True)
        summary = model.to_dict()
        assert statistics["rows"] == summary["rows"]["used"]
        if statistics["rows"] < 12:
            assert statistics["note"] == "too few rows"
            continue
        for name, ours in (("estimate", fits.coefficients), ("std_error", fits.std_errors)):
            found = ours.select(expected["term"].to_list()).to_numpy()[at]
            assert_allclose(found, expected[name].to_numpy(), rtol=1e-8, atol=1e-12)
        for name in ("r_squared", "residual_std_error"):
            pair = np.array([statistics[name], summary["statistics"].get(name)], float)
            assert_allclose(*pair, rtol=1e-8)

        later = frame.with_row_index().filter(pl.col("g") == group, pl.col("t") > now)
        following = later.filter(pl.col("t") == pl.col("t").min())
        if len(following):
            predicted = model.predict(following)["prediction"].to_numpy()
            assert_allclose(fits.forecasts["forecast"][following["index"]], predicted, rtol=1e-8)


def _classical_unless(penalty):
    return {} if penalty else {"std_errors": "classical"}


REACHES = st.sampled_from(
    [
        {"window": 12, "min_rows": 6},
        {"window": "20u"},
        {"window": "expanding"},
        {"half_life": 9},
        {"half_life": "9u"},
    ]
)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(SEEDS, FORMULAS, REACHES, WEIGHTS, st.integers(15, 50))
def test_a_later_row_changes_nothing_before_it(seed, formula, reach, weights, cut):
    frame = simulated(seed)
    is_later = pl.col("t") > cut
    changed = frame.with_columns(
        pl.when(is_later).then(pl.col("x", "z", "y") * 1e9).otherwise(pl.col("x", "z", "y")),
        kind=pl.when(is_later).then(pl.lit("b")).otherwise("kind"),
    )
    fitted = [
        lw.fit_rolling(one, formula, time="t", by="g", **reach, **weights)
        for one in (frame, changed)
    ]
    is_earlier = frame["t"].to_numpy() <= cut
    assert_array_equal(figures(fitted[0])[is_earlier], figures(fitted[1])[is_earlier])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(SEEDS, REACHES, st.sampled_from([["t"], ["g", "t"], ["g"], ["z"]]))
def test_the_order_of_the_rows_changes_nothing(seed, reach, order):
    frame = simulated(seed)
    places = frame.reverse().select(pl.arg_sort_by(order)).to_series().to_numpy().astype(int)
    places = len(frame) - 1 - places
    options = {"time": "t", "by": "g", "min_rows": 6} | reach
    expected = figures(lw.fit_rolling(frame, "y ~ x", **options))[places]
    assert_allclose(figures(lw.fit_rolling(frame[places], "y ~ x", **options)), expected, rtol=1e-8)


def test_a_forecast_never_sees_the_targets_of_its_own_time():
    frame = simulated().with_columns(pl.col("t") // 5 * 5)
    changed = frame.with_columns(y=pl.when(pl.col("t") >= 40).then(None).otherwise("y"))
    before, after = (
        lw.fit_rolling(one, "y ~ z", window="expanding", time="t").forecasts.filter(t=40)
        for one in (frame, changed)
    )
    assert len(before) > 1
    assert before["forecast"].null_count() == 0
    assert before.equals(after)


@pytest.mark.parametrize("min_rows", [None, 5])
def test_unusable_rows_count_as_they_do_in_pandas(min_rows):
    frame = simulated().drop("day").to_pandas()
    fits = lw.fit_rolling(frame, "y ~ x", window=10, min_rows=min_rows)
    pairs = frame[["x", "y"]].dropna().reindex(frame.index)
    rolling = pairs["x"].rolling(10, min_periods=min_rows)
    assert_allclose(fits.coefficients["x"], rolling.cov(pairs["y"]) / rolling.var(), rtol=1e-8)
    assert ("short_windows" in kinds(fits)) == (min_rows is None)


@pytest.mark.parametrize("half_life", [7.5, "5d", timedelta(hours=36)])
def test_a_half_life_weighs_rows_as_pandas_does(half_life):
    frame = simulated().unique("t").sort("t").drop_nulls().to_pandas()
    fits = lw.fit_rolling(frame, "y ~ 1", half_life=half_life, time="day")
    if isinstance(half_life, float):
        fading = frame["y"].ewm(halflife=half_life)
    else:
        length = pd.Timedelta(days=5) if half_life == "5d" else half_life
        fading = frame["y"].ewm(halflife=length, times=frame["day"])
    assert_allclose(fits.coefficients["(intercept)"], fading.mean(), rtol=1e-10)


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ kind + x - 1"])
def test_a_half_life_gives_the_estimates_of_a_weighted_fit(formula):
    frame = simulated()
    last = frame["t"].arg_max()
    fits = lw.fit_rolling(frame, formula, half_life="12u", time="t", weights="w")
    faded = frame.with_columns(pl.col("w") * 0.5 ** ((pl.col("t").max() - pl.col("t")) / 12))
    model = lw.fit(faded, formula, weights="w", folds=0, no_checks=True)
    assert_allclose(fits.coefficients.drop("t").row(last), model.coefficients["estimate"])
    assert_allclose(fits.statistics["r_squared"][last], model.to_dict()["statistics"]["r_squared"])


@pytest.mark.parametrize("target", ["y", "log(y)"])
def test_the_honest_error_is_in_the_targets_units(target):
    frame = simulated().drop_nulls().filter(pl.col("w") > 0).drop("day")
    fits = lw.fit_rolling(frame, f"{target} ~ x + z", window=20, weights="w")
    y = frame["y"].to_numpy()
    weights = frame["w"].to_numpy()
    means = [np.average(y[at - 20 : at], weights=weights[at - 20 : at]) for at in range(20, len(y))]
    error = fits._result.windows.forecast_error
    assert error.rows == len(y) - 20
    for rmse, forecasts in (
        (error.rmse, fits.forecasts["forecast"][20:]),
        (error.mean_rmse, means),
    ):
        squares = (y[20:] - np.array(forecasts)) ** 2
        assert rmse == pytest.approx(np.average(squares, weights=weights[20:]) ** 0.5)


def test_windows_that_have_only_begun_to_fill_are_not_scored():
    frame = simulated().drop_nulls().drop("day")
    error = lw.fit_rolling(frame, "y ~ x", window="expanding")._result.windows.forecast_error
    assert (error.rows, error.unsettled_rows) == (len(frame) - 12, 10)


MONTH_ENDS = pl.date_range(date(2019, 1, 1), date(2021, 12, 1), "1mo", eager=True).dt.month_end()
PARIS_DAYS = pl.datetime_range(
    datetime(2024, 3, 20), datetime(2024, 11, 9), "1d", time_zone="Europe/Paris", eager=True
)
PARIS_HOURS = pl.datetime_range(
    datetime(2024, 10, 26, 20),
    datetime(2024, 10, 27, 9),
    "30m",
    time_zone="Europe/Paris",
    eager=True,
)
MINUTES = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 1, 5), "1m", eager=True)
CLOSE = pl.Series(np.arange(30) + 1_700_000_000_000_000_000)


@pytest.mark.parametrize(
    ("times", "window", "length"),
    [
        (MONTH_ENDS, "6mo", 6),
        (MONTH_ENDS, "1 year", 12),
        (MONTH_ENDS.dt.month_start(), "2q", 6),
        (MONTH_ENDS, "9999999y", 36),
        (PARIS_DAYS, "1w", 7),
        (PARIS_DAYS, timedelta(days=3), 3),
        (PARIS_HOURS, "2h", 4),
        (MINUTES, "7min", 7),
        (MINUTES, np.timedelta64(120_000_000_000, "ns"), 2),
        (MINUTES.dt.to_string("%d %b %Y %H:%M"), "1.5H", 90),
        (MINUTES - MINUTES[0], "7min", 7),
        (CLOSE, "3u", 3),
        (CLOSE.cast(pl.Datetime("ns")), "4ns", 4),
        (CLOSE.cast(pl.Datetime("ns")), "1e9d", 30),
        (np.round(np.arange(200) * 0.1, 1), "0.3u", 3),
        (np.round(np.arange(200) * 0.1, 1).astype(np.float32), "0.3u", 3),
        (np.arange(20) + 1.7e15, "2u", 2),
    ],
)
def test_a_row_that_is_one_span_old_has_left(times, window, length):
    expected = np.minimum(np.arange(len(times)) + 1, length)
    assert row_counts(times, window=window) == expected.tolist()


def test_tied_rows_are_all_in_a_window_or_all_out():
    assert row_counts([1, 1, 1, 2, 3, 3, 4], window=2) == [3, 3, 3, 4, 2, 2, 3]


def test_lags_stay_within_the_group_and_where_makes_a_table_of_its_own():
    frame = simulated().drop("day").with_columns(t=pl.int_range(pl.len()).over("g", "kind"))
    frame = frame.with_columns(before=pl.col("z").shift().over("g", "kind"))
    options = {"window": 8, "min_rows": 5, "time": "t", "by": ["g", "kind"]}
    lagged = lw.fit_rolling(frame, "y ~ lag(z)", where="w > 0", **options)
    plain = lw.fit_rolling(frame.filter(pl.col("w") > 0), "y ~ before", **options)
    keys = ("g", "kind", "t")
    assert_array_equal(figures(lagged, keys), figures(plain, keys))


def test_each_trouble_has_its_note_and_stops_nothing():
    frame = pl.DataFrame(
        {
            "t": [1, 2, 3, 4, 5, 6, None, 7, 8],
            "x": [1.0, 2.0, 4.0, 4.0, 4.0, 5.0, 1.0, 7.0, 9.0],
            "y": [1.0, 3.0, 2.0, 5.0, 6.0, 7.0, 1.0, 7.0, 7.0],
        }
    )
    fits = lw.fit_rolling(frame, "y ~ x", window=3, time="t")
    assert fits.statistics["note"].to_list() == [
        *["too few rows"] * 2,
        *[None] * 2,
        "a term is constant or collinear here",
        None,
        "its time or its group is missing",
        None,
        "the target is constant here",
    ]
    assert np.flatnonzero(fits.coefficients["x"].is_null()).tolist() == [0, 1, 4, 6]
    assert np.flatnonzero(fits.forecasts["forecast"].is_null()).tolist() == [0, 1, 2, 5, 6]


def test_a_window_without_the_baseline_keeps_its_slope_and_its_forecast():
    frame = simulated(rows=40).drop("day").with_columns(kind=pl.Series(list("a" * 20 + "bc" * 10)))
    fits = lw.fit_rolling(frame, "z ~ t + kind", window=10)
    model = lw.fit(frame[29:39], "z ~ t + kind")
    row = fits.coefficients.row(38, named=True)
    assert row["t"] == pytest.approx(model.coefficients["estimate"][1])
    assert row["(intercept)"] is row["kind[b]"] is row["kind[c]"] is None
    assert "baseline" in fits.statistics["note"][38]
    assert fits.forecasts["forecast"][39] == pytest.approx(model.predict(frame[39])[0, 0])


def test_a_row_without_a_target_is_forecast_only_if_it_can_be():
    frame = pl.DataFrame(
        {
            "x": [1.0, 2.0, 3.0, 5.0, 4.0, 0.0, 4.0],
            "kind": ["a", "b", "a", "b", "a", "a", "new"],
            "y": [1.0, 3.0, 2.0, 5.0, None, None, None],
        }
    )
    forecasts = lw.fit_rolling(frame, "y ~ log(x) + kind", window="expanding").forecasts
    assert forecasts["forecast"][4:].is_null().to_list() == [False, True, True]


@pytest.mark.parametrize("keys", [{}, {"time": "day", "by": "g"}])
@pytest.mark.parametrize("where", [None, "z > 1.5"])
def test_pandas_keeps_its_index_and_its_types(keys, where):
    frame = simulated().sort("t").to_pandas().astype({"g": "category"})
    frame["day"] = frame["day"].dt.tz_localize("Asia/Tokyo")
    frame.index = [f"row {at}" for at in range(len(frame))]
    fits = lw.fit_rolling(frame, "y ~ x", window=5, where=where, **keys)
    expected = (frame.query(where) if where else frame)[["g", "day"] if keys else []]
    for found in (fits.coefficients, fits.std_errors, fits.statistics, fits.forecasts):
        pd.testing.assert_frame_equal(found[expected.columns], expected, check_column_type=False)


def test_rows_that_run_newest_first_are_refused_without_a_time():
    frame = simulated().sort("g", "t")
    assert kinds(lw.fit_rolling(frame, "y ~ x", window=5, by="g"))["row_order"] == "note"
    assert kinds(lw.fit_rolling(frame, "y ~ x", window=5))["row_order"] == "warning"
    for by in ("g", None):
        with pytest.raises(lw.DataError, match=r'"day".* newest first'):
            lw.fit_rolling(frame.reverse(), "y ~ x", window=5, by=by)
    with pytest.raises(lw.DataError, match=r'"day".* newest first'):
        lw.fit_rolling(frame.reverse().to_pandas().set_index("day"), "y ~ x", window=5)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ scale(x)", {}, r"scale\(x\) learns from all the rows"),
        ("y ~ poly(x, 2)", {}, "raw=TRUE"),
        ("y ~ z:spline(x, 3)", {}, "cannot use that spline"),
        ("boxcox(y) ~ x", {}, "Write in its power"),
        ("y ~ I(z / scale(x))", {}, "cannot use that scale"),
        ("y ~ x | g", {}, "absorbed"),
        ("y ~ x", {"missing": "impute"}, "later rows"),
        ("y ~ x", {"std_errors": "hc3"}, "only classical"),
        ("y ~ x", {"scheduler": "local"}, "Dask"),
        ("y ~ x", {"panel": "g"}, "use --by"),
        ("y ~ C(t)", {}, "cannot be a category"),
        ("y ~ x", {"window": None}, "one of --window and --half-life"),
        ("y ~ x", {"half_life": 3}, "one of --window and --half-life"),
        ("y ~ x", {"window": None, "half_life": 0}, "above 0"),
        ("y ~ x", {"window": 0}, "whole number"),
        ("y ~ x", {"window": 2.5}, "whole number"),
        ("y ~ x", {"window": True}, "whole number"),
        ("y ~ x", {"window": "0d"}, "longer than zero"),
        ("y ~ x", {"window": "soon"}, "count of rows"),
        ("y ~ x", {"window": "6m"}, "6min or 6mo"),
        ("y ~ x", {"window": "1.5mo"}, "whole number of months"),
        ("y ~ x", {"window": "90d"}, "10u"),
        ("y ~ x", {"window": "9u", "time": "day"}, "holds dates"),
        ("y ~ x", {"window": "90d", "time": None}, "needs --time"),
        ("y ~ x", {"min_rows": 11}, "holds only 10"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(formula, options, message):
    with pytest.raises(lw.OptionError, match=message):
        lw.fit_rolling(simulated(), formula, **{"window": 10, "time": "t"} | options)


def test_no_warning_suggests_imputing():
    frame = simulated().with_columns(x=pl.when(pl.col("t") > 20).then("x"))
    fits = lw.fit_rolling(frame, "y ~ x", window=10, time="t")
    assert kinds(fits)["dropped_rows"] == "warning"
    assert not any("impute" in finding.message for finding in fits.findings)


@pytest.mark.parametrize("missing", ["drop", "error"])
def test_no_error_suggests_imputing(missing):
    frame = simulated().with_columns(x=pl.lit(None, pl.Float64))
    with pytest.raises(lw.DataError, match='"x"') as refusal:
        lw.fit_rolling(frame, "z ~ x", window=10, time="t", missing=missing)
    assert "impute" not in str(refusal.value)


def test_too_many_coefficients_are_refused():
    frame = simulated(rows=150).with_row_index()
    with pytest.raises(lw.DataError, match="the limit is 100"):
        lw.fit_rolling(frame, "y ~ factor(index)", window=10, time="t")


@pytest.mark.parametrize(("window", "time"), [("15", "t"), ("3w", "day")])
def test_the_command_writes_a_row_for_each_row(run, tmp_path, window, time):
    frame = simulated().with_columns(shop=pl.col("w") % 2)
    frame.write_csv(tmp_path / "table.csv")
    options = ["--window", window, "--time", time, "--by", "shop", "--output"]
    status, output, _ = run(
        "rolling", tmp_path / "table.csv", "y ~ x", *options, tmp_path / "o.arrow"
    )
    assert status == 0
    assert "y ~ x" in output
    written = pl.read_ipc(tmp_path / "o.arrow")
    fits = lw.fit_rolling(frame, "y ~ x", window=window, time=time, by="shop")
    for expected in (fits.coefficients, fits.statistics, fits.forecasts):
        assert written.select(expected.columns).schema == expected.schema
        assert written.select(expected.columns).equals(expected)
