"""Lags, differences, date parts and factors of expressions. The tables here are simulated."""

import json
from datetime import timedelta, timezone
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import leastwise as lw
from leastwise.tables.sources import content, delimited

CASES = json.loads((Path(__file__).parents[1] / "reference" / "lags.json").read_text())
QUICK = {"folds": 0, "no_checks": True, "std_errors": "classical"}
BY_FIRM = {"time": "year", "panel": "firm"}


def figures(model, name="estimate"):
    return [row[name] for row in model.to_dict()["coefficients"]]


def messages(model, kind):
    return " ".join(one["message"] for one in model.to_dict()["findings"] if one["kind"] == kind)


def series(times):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"t": times, "x": np.arange(len(times)) + 1.0, "y": rng.normal(size=len(times))}
    )


@pytest.fixture
def firms():
    """Shuffled, and with gaps. The last two columns are lags, found by a join."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"firm": np.repeat(list("abcdefghijkl"), 25)})
    frame["year"] = np.tile(np.arange(1990, 2015), 12)
    frame["x"] = rng.integers(1, 50, 300) / 4
    frame["g"] = rng.choice(["u", "v", "w"], 300)
    frame["y"] = rng.normal(size=300)
    frame = frame.sample(frac=0.9, random_state=0)
    earlier = frame[["firm", "year", "x", "g"]].assign(year=frame.year + 1)
    return frame.merge(earlier, on=["firm", "year"], how="left", suffixes=("", "1"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["formula"])
def test_fits_agree_with_r(data, case):
    table = data / case["file"]
    if case["thinned"]:
        frame = pd.read_csv(table)
        table = frame[(frame.index + 1) % 11 != 0].sample(frac=1, random_state=0)
    model = lw.fit(table, case["formula"], **QUICK | case["options"])
    assert model.to_dict()["metrics"]["train"]["rows"] == case["rows"]
    assert figures(model) == pytest.approx(case["estimates"], rel=1e-8)
    assert figures(model, "std_error") == pytest.approx(case["std_errors"], rel=1e-8)


@cache
def one_lag(periods):
    frame = series(np.arange(12)).assign(unit="a")
    return lw.fit(frame, f"y ~ lag(x, {periods})", time="t", panel="unit", **QUICK)


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 12)), min_size=1, unique=True),
    st.integers(1, 4),
)
def test_a_lag_is_the_value_so_many_periods_before(rows, periods):
    values = {row: float(at) for at, row in enumerate(rows)}
    new = pd.DataFrame(rows, columns=["unit", "t"]).assign(x=list(values.values()))
    expected = [values.get((unit, time - periods), np.nan) for unit, time in rows]
    np.testing.assert_array_equal(one_lag(periods).design_matrix(new)[:, 0], expected)


NEW_YORK = "America/New_York"


@pytest.mark.parametrize(
    ("times", "period"),
    [
        (np.arange(1950, 2010, 2), "A period is 2."),
        (np.round(2000 + np.arange(30) / 12, 3), "A period is 0.083"),
        (np.round(2000 + np.arange(30) / 12, 2), "A period is 0.083"),
        (np.arange(30) * 0.1, "A period is 0.1."),
        (pd.date_range("1990", periods=30, freq="YE"), "1 year"),
        (pd.date_range("1990", periods=30, freq="QS"), "1 quarter"),
        ([f"{2000 + at // 4}Q{at % 4 + 1}" for at in range(30)], "1 quarter"),
        (pd.date_range("1990", periods=30, freq="BME"), "1 month"),
        ([200001 + at // 12 * 100 + at % 12 for at in range(30)], "1 month"),
        (pd.date_range("1990", periods=30, freq="W"), "1 week"),
        (pd.date_range("1990", periods=30, freq="30D"), "30 days"),
        (pd.date_range("2024-03-20", periods=30, tz="Europe/London"), "1 day"),
        (pd.date_range("2024-11-02 12:00", periods=30, freq="h", tz=NEW_YORK), "1 hour"),
        (pd.date_range("2024-01-01", periods=30, freq="15min"), "15 minutes"),
    ],
)
def test_a_missing_period_leaves_a_lag_missing(times, period):
    frame = series(times).drop(index=[7, 20, 21])
    model = lw.fit(frame, "y ~ lag(x)", time="t", **QUICK)
    assert period in messages(model, "lags")
    expected = (frame.x - 1).where(~frame.index.isin([0, 8, 22]))
    np.testing.assert_array_equal(model.design_matrix(frame)[:, 0], expected)


def test_trading_days_pass_over_weekends_and_holidays_but_not_gaps():
    market = series(pd.bdate_range("2024-01-01", periods=40)).drop(index=[5, *range(20, 30)])
    frame = pd.concat([market.assign(stock="a"), market.drop(index=12).assign(stock="b")])
    model = lw.fit(frame, "y ~ lag(x)", time="t", panel="stock", **QUICK)
    assert "trading day" in messages(model, "lags")
    lacking = frame.index[np.isnan(model.design_matrix(frame)[:, 0])]
    assert lacking.tolist() == [0, 30, 0, 13, 30]


def test_uneven_times():
    waves = series([1990, 1995, 2002, 2010, 2013])
    frame = pd.concat([waves.assign(unit="a"), waves.drop(index=2).assign(unit="b")])
    model = lw.fit(frame, "y ~ lag(x)", time="t", panel="unit", **QUICK)
    assert "each time that the table has" in messages(model, "lags")
    assert frame.index[np.isnan(model.design_matrix(frame)[:, 0])].tolist() == [0, 0, 3]

    visits = series(np.random.default_rng(0).uniform(0, 100, 60)).assign(unit=np.arange(60) % 12)
    model = lw.fit(visits, "y ~ lag(x)", time="t", panel="unit", **QUICK)
    expected = visits.sort_values("t").groupby("unit").x.shift().sort_index()
    np.testing.assert_array_equal(model.design_matrix(visits)[:, 0], expected)


@pytest.mark.parametrize("options", [{}, {"missing": "impute"}, {"where": "x > 3"}])
@pytest.mark.parametrize("route", ["frame", "streamed", "files"])
def test_lags_are_taken_before_rows_are_dropped(firms, route, options, tmp_path, monkeypatch):
    firms.loc[::7, "y"] = np.nan
    expected = lw.fit(firms.dropna(), "y ~ log(x1) + g1 + I(x - x1)", **QUICK, **options)
    table = firms
    if route != "frame":
        monkeypatch.setattr(content, "CHUNK_BYTES", 1 << 11)
        monkeypatch.setattr(delimited, "MEMORY_BYTES", 0)
        cut = 100 if route == "files" else len(firms)
        for start in range(0, len(firms), cut):
            firms[start : start + cut].to_csv(tmp_path / f"part{start}.csv", index=False)
        table = tmp_path / "part*.csv"
    model = lw.fit(table, "y ~ log(lag(x)) + lag(g) + diff(x)", **BY_FIRM, **QUICK, **options)
    assert figures(model) == pytest.approx(figures(expected), rel=1e-10)


def test_a_row_that_is_left_out_may_have_no_logarithm():
    frame = series(np.arange(20))
    frame.loc[5, "x"] = 0
    model = lw.fit(frame, "y ~ diff(log(x))", where="x > 0", **QUICK)
    assert model.to_dict()["metrics"]["train"]["rows"] == 17
    with pytest.raises(lw.DataError, match=r"row 6.*log\(x\) needs values above 0"):
        lw.fit(frame, "y ~ diff(log(x))")


def test_the_first_rows_are_neither_an_error_nor_a_heavy_loss(firms):
    model = lw.fit(firms, "y ~ lag(x, 5)", missing="error", **BY_FIRM)
    [finding] = [one for one in model.to_dict()["findings"] if one["kind"] == "dropped_rows"]
    assert finding["level"] == "note"
    assert "no earlier period" in finding["message"]


def test_a_saved_model_replays_its_period(firms, tmp_path):
    lw.fit(firms, "diff(y) ~ lag(x) + lag(g)", missing="impute", **BY_FIRM).save(
        tmp_path / "m.json"
    )
    model = lw.load(tmp_path / "m.json")
    predicted = model.predict(firms.drop(columns="y"), interval=0.9)
    assert predicted.prediction.isna().tolist() == firms.x1.isna().tolist()
    assert set(predicted.note.dropna()) == {"the table has no earlier period for a lag"}
    assert model.predict(firms[firms.year % 2 == 0]).prediction.isna().all()
    assert model.predict(firms[:0]).empty


def test_a_held_out_table_has_its_own_history(firms):
    early = firms[firms.year < 2008]
    late = firms[firms.year >= 2008]
    model = lw.fit(early, "y ~ lag(x)", test=late, **BY_FIRM)
    expected = lw.fit(early, "y ~ x1", test=late[late.year > 2008], **BY_FIRM)
    assert model.to_dict()["metrics"]["test"] == pytest.approx(
        expected.to_dict()["metrics"]["test"]
    )


@pytest.mark.parametrize(
    "formula",
    [
        "diff(log(`a b`)) ~ lag(diff(log(`a b`))) + log(lag(x, 2)):lag(g)",
        "y ~ C(year) + lag(C(k)) + lag(x > 5)^2",
        "y ~ k:x + factor(k, base=2)",
    ],
)
def test_the_printed_formula_gives_the_model_again(firms, formula):
    frame = firms.assign(**{"a b": firms.x + 1, "k": firms.year % 3})
    model = lw.fit(frame, formula, **BY_FIRM, **QUICK)
    again = lw.fit(frame, model.to_dict()["formula"], **BY_FIRM, **QUICK)
    assert again.to_dict()["coefficients"] == model.to_dict()["coefficients"]


def test_factor_derives_a_column_only_beside_another_use(firms):
    frame = firms.assign(k=firms.year % 2)
    assert figures(lw.fit(frame, "y ~ factor(k)"), "term")[1].startswith("k[")
    assert figures(lw.fit(frame, "y ~ factor(k, base=0) + k:x"), "term")[1:] == [
        "factor(k)[1]",
        "k:x",
    ]


def test_compared_formulas_share_the_rows_that_have_every_lag(firms, run, tmp_path):
    firms.to_csv(tmp_path / "firms.csv", index=False)
    formulas = ["y ~ x", "y ~ C(year) + lag(x)"]
    flags = ["--time", "year", "--panel", "firm"]
    status, _, errors = run("compare", tmp_path / "firms.csv", *formulas, *flags)
    assert status == 0
    assert f"(1) {firms.x1.isna().sum()} rows" in errors


def test_new_rows_may_not_be_finer_than_the_period():
    model = lw.fit(series(pd.date_range("2020", periods=20, freq="MS")), "y ~ lag(x)", time="t")
    with pytest.raises(lw.DataError, match=r"same period \(1 month\)"):
        model.predict(series(pd.date_range("2022", periods=20)))


def test_a_derived_column_can_be_dropped(firms):
    model = lw.fit(firms, "y ~ x + lag(x, 20)", drop=["lag(x, 20)"])
    assert figures(model) == pytest.approx(figures(lw.fit(firms, "y ~ x")))


def test_a_series_does_not_leak_into_its_own_lag():
    rng = np.random.default_rng(0)
    frame = {"y": np.cumsum(rng.normal(1, size=500)), "x": np.cumsum(rng.normal(1, size=500))}
    frame["t"] = np.arange(500)
    model = lw.fit(frame, "y ~ lag(y) + diff(x)", time="t")
    assert not messages(model, "leakage") + messages(model, "identity")
    for term in ("x", "scale(x)", "poly(x, 2, raw=TRUE)"):
        model = lw.fit(frame, f"y ~ {term}", time="t")
        assert "diff(y) ~ diff(x)." in messages(model, "trending")


INSTANTS = pd.date_range("2023-12-30", periods=400, freq="23h", tz="UTC")
IN_INDIA = INSTANTS.tz_convert(timezone(timedelta(hours=5, minutes=30)))
IN_NEW_YORK = INSTANTS.tz_convert(NEW_YORK)


@pytest.mark.parametrize(
    ("clock", "column"),
    [
        (INSTANTS, INSTANTS.tz_localize(None)),
        (IN_NEW_YORK, IN_NEW_YORK),
        (IN_NEW_YORK, IN_NEW_YORK.astype(str)),
        (IN_INDIA, IN_INDIA),
        (IN_INDIA, IN_INDIA.astype(str)),
    ],
)
def test_date_parts_follow_the_own_clock(clock, column):
    frame = series(column)
    model = lw.fit(frame, "y ~ year(t) + month(t) + weekday(t) + hour(t)", **QUICK)
    parts = [clock.month, clock.day_of_week, clock.hour]
    dummies = [pd.get_dummies(part, drop_first=True) for part in parts]
    np.testing.assert_array_equal(
        model.design_matrix(frame), np.column_stack([clock.year, *dummies])
    )
    terms = figures(model, "term")
    assert (terms[2], terms[13], terms[-1]) == ("month(t)[Feb]", "weekday(t)[Tue]", "hour(t)[23]")


def test_date_parts_choose_rows_and_go_into_moments(tmp_path):
    frame = series(INSTANTS)
    formula = "y ~ x + weekday(t) + factor(year(t))"
    expected = lw.fit(frame[INSTANTS.month != 3], formula, **QUICK)
    chosen = lw.fit(frame, formula, where="month(t) != 'Mar'", **QUICK)
    assert figures(chosen) == pytest.approx(figures(expected))

    halves = [lw.Moments.compute(half, formula) for half in (frame[:200], frame[200:])]
    halves[0].merge(halves[1]).save(tmp_path / "moments.json")
    model = lw.Moments.load(tmp_path / "moments.json").fit()
    np.testing.assert_allclose(
        model.predict(frame).prediction, lw.fit(frame, formula).predict(frame).prediction
    )


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ lag(x)", {"time": "year"}, r"(?s)row \d+.*same time as.*row \d+.*--panel COL"),
        ("y ~ lag(x)", {"time": "year", "panel": "g"}, 'for one "g"'),
        ("y ~ lag(x, 0)", {}, "whole number from 1"),
        ("y ~ lag(x, 30)", BY_FIRM, "shorter lag"),
        ("y ~ diff(g)", {}, '"g" is a category'),
        ("y ~ month(x)", {}, "needs dates"),
        ("y ~ year(lag(x))", {}, r"lag\(year\(d\)\)"),
        ("y ~ lag(boxcox(x))", {}, "before anything is learned"),
        ("lag(g) ~ x", {}, "must be a number"),
        ("y ~ x", {"where": "lag(x) > 1"}, r"cannot use lag\(x\)"),
        ("y ~ lag(x)", {"categorical": ["year"], **BY_FIRM}, r"factor\(\)"),
        ("y ~ lag(g1)", {}, "already has a column"),
    ],
)
def test_refusals(firms, formula, options, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.fit(firms.assign(**{"lag(g1)": 1}), formula, **options)


def test_lags_are_refused_where_earlier_rows_cannot_be_seen(firms):
    with pytest.raises(lw.OptionError, match=r"Moments cannot hold lag\(x\)"):
        lw.Moments.compute(firms, "y ~ lag(x)")
    with pytest.raises(lw.OptionError, match=r"lag\(x\)"):
        lw.fit(firms, "y ~ lag(x)").export("sql")
    dask = pytest.importorskip("dask.dataframe")
    with pytest.raises(lw.OptionError, match=r"lag\(x\) needs earlier rows"):
        lw.fit(dask.from_pandas(firms, npartitions=2), "y ~ lag(x)")


@pytest.mark.parametrize(
    "damage",
    [
        lambda derived: derived.update(period=None),
        lambda derived: derived.update(time="other"),
        lambda derived: derived["period"].update(size=0),
        lambda derived: derived["period"].update(unit="month"),
        lambda derived: derived["definitions"].reverse(),
        lambda derived: derived["definitions"][0].update(periods=-1),
        lambda derived: derived["definitions"][0].update(function="month"),
        lambda derived: derived["sources"]["x"].update(kind="category"),
    ],
)
def test_a_damaged_definition_is_refused(firms, tmp_path, damage):
    path = tmp_path / "model.json"
    lw.fit(pl.from_pandas(firms), "y ~ lag(diff(x))", **BY_FIRM, **QUICK).save(path)
    saved = json.loads(path.read_text())
    damage(saved["design"]["derived"])
    path.write_text(json.dumps(saved))
    with pytest.raises(lw.ModelFileError):
        lw.load(path)
