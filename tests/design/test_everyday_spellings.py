"""Empty rows under lags, dates without quotes, and parts of dates as numbers, on simulated data."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import leastwise as lw


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    t = pd.date_range("2018-01-01", periods=200, freq="41h")
    numbers = {"m": t.month, "w": t.isocalendar().day.to_numpy(int), "h": t.hour}
    return pd.DataFrame({"t": t, "y": rng.normal(size=200), "x": rng.normal(size=200), **numbers})


def predicted(model, table):
    return np.asarray(model.predict(table)["prediction"], float)


@pytest.mark.parametrize("stray", ["", ",", "NA,NA"])
@pytest.mark.parametrize("read", [str, pd.read_csv, lambda at: pl.read_csv(at, null_values="NA")])
def test_lags_pass_over_empty_rows(rows, tmp_path, stray, read):
    clean = rows[["y", "x"]]
    lines = clean.to_csv(index=False).splitlines()
    path = tmp_path / "stray.csv"
    path.write_text("\n".join([*lines[:9], stray, *lines[9:]]))
    matrix = np.column_stack([np.ones(199), clean.y[:-1], clean.x[1:]])
    expected = matrix @ np.linalg.lstsq(matrix, clean.y[1:])[0]

    model = lw.fit(read(path), "y ~ lag(y) + x")
    found = predicted(model, read(path))
    np.testing.assert_allclose(found[~np.isnan(found)], expected)
    residuals = np.asarray(model.residuals(read(path))["residual"], float)
    np.testing.assert_allclose(residuals[~np.isnan(residuals)], clean.y[1:] - expected)
    if stray or read is not pd.read_csv:  # which drops a blank line itself
        assert "lags pass over 1 row with no data" in str(model.to_dict())


def test_a_row_with_any_value_is_a_period_and_so_is_an_empty_last_row(rows):
    model = lw.fit(rows, "y ~ lag(y)")
    new = pd.DataFrame({"y": [1, None, 2, None], "other": [1, 2, 3, None]})
    assert np.isnan(predicted(model, new)).tolist() == [True, False, True, False]


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("I(hour(t) >= 18) + month(t)", "I(h >= 18) + C(m)"),
        ("I(month(t) in (6, 7, 'Aug')) + I(6 <= weekday(t))", "I(m in (6, 7, 8)) + I(w >= 6)"),
        ("ns(hour(t), 4) + poly(month(t), 2) + scale(weekday(t))", "ns(h, 4) + poly(m, 2) + w"),
        ("powers(hour(t), 2) + I(x * month(t))", "powers(h, 2) + x:m"),
        ("I(weekday(t) >= 'Sat') + I(month(t) == 10)", "I(w >= 6) + I(m == 10)"),
        ("diff(hour(t)) + log(lag(month(t)))", "diff(h) + log(lag(m))"),
        ("I(t >= 2018-10-01)", "I(m >= 10)"),
    ],
)
def test_parts_of_dates_as_numbers(rows, tmp_path, written, plain):
    expected = predicted(lw.fit(rows, f"y ~ {plain}"), rows)
    model = lw.fit(rows, f"y ~ {written}")
    model.save(tmp_path / "model.json")
    for each in (lw.load(tmp_path / "model.json"), lw.fit(rows, model.to_dict()["formula"])):
        np.testing.assert_allclose(predicted(each, rows[["t", "x"]]), expected)


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ("t >= 2018-10-01", "m >= 10"),
        ("2018-10-01 00:00 > t", "m < 10"),
        ("hour(t) >= 7 and month(t) in (6, 7, 8)", "h >= 7 and 6 <= m <= 8"),
    ],
)
def test_choosing_rows_by_date(rows, where, query):
    expected = predicted(lw.fit(rows.query(query), "y ~ x"), rows)
    np.testing.assert_allclose(predicted(lw.fit(rows, "y ~ x", where=where), rows), expected)


@pytest.mark.parametrize(
    ("formula", "options", "advice"),
    [
        ("y ~ x", {"where": "t >= 10/01/2018"}, "against '10/01/2018'"),
        ("y ~ x", {"std_errors": "CR1"}, 'mean "cluster"'),
        ("y ~ x + (1|m)", {}, "random effects are not supported"),
        ("y ~ x + (1 + x || m)", {}, "random effects are not supported"),
    ],
)
def test_advice(rows, formula, options, advice):
    with pytest.raises(lw.LeastwiseError, match=advice):
        lw.fit(rows, formula, **options)
