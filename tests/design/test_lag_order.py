"""Lags by row order must not turn into leads."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import leastwise as lw

DAYS = [dt.date(2020, 1, 1) + dt.timedelta(day) for day in range(20)]


def simulated(name, times):
    x, y = np.random.default_rng(0).normal(size=(2, 60))
    return pl.DataFrame({"firm": np.repeat(list("abc"), 20), name: times * 3, "x": x, "y": y})


@pytest.mark.parametrize(("name", "times"), [("day", DAYS), ("Year", list(range(2000, 2020)))])
def test_rows_that_run_newest_first_are_refused(name, times, tmp_path):
    table = simulated(name, times)
    model = lw.fit(table, "y ~ lag(x)", panel="firm")
    with pytest.raises(lw.DataError, match=f"newest first.*--time {name}"):
        lw.fit(table.reverse(), "y ~ lag(x)", panel="firm")
    with pytest.raises(lw.DataError, match="newest first"):
        model.predict(table.reverse())
    timed = lw.fit(table.reverse(), "y ~ lag(x)", panel="firm", time=name)
    assert list(timed.coefficients["estimate"]) == pytest.approx(model.coefficients["estimate"])

    # An empty line shifts no row out of step with its time.
    (tmp_path / "new.csv").write_text(table.write_csv().replace("\nb,", "\n,,,\nb,", 1))
    assert model.predict(tmp_path / "new.csv")["prediction"].count() == 57


@pytest.mark.parametrize("formula", ["y ~ lag(x)", "y ~ lag(x) + firm"])
def test_no_lag_crosses_from_one_stacked_series_to_the_next(formula):
    with pytest.raises(lw.DataError, match=r"go back in time.*--time day.*--panel"):
        lw.fit(simulated("day", DAYS), formula)


def test_dates_that_have_nothing_to_do_with_the_order_are_no_obstacle():
    table = simulated("born", DAYS).with_columns(pl.col("born").shuffle(seed=0))
    assert lw.fit(table, "y ~ lag(x)").to_dict()["rows"]["used"] == 59
