"""What many fits say and show, on simulated tables."""

import datetime
import json

import numpy as np
import polars as pl
import pytest

import leastwise as lw


def stores(count, rows=30, odd=0.0):
    random = np.random.default_rng(3)
    store = np.repeat(np.arange(count), rows)
    x = random.normal(size=len(store))
    day = np.datetime64("2020-01-01") + np.tile(np.arange(rows), count)
    y = (2 + odd * (store == 1)) * x + random.normal(size=len(store))
    return pl.DataFrame({"store": store, "day": day, "x": x, "y": y})


def test_an_odd_group_is_named_and_like_groups_are_not_said_to_differ():
    text = repr(lw.fit_groups(stores(40, odd=3), "y ~ x", by="store"))
    assert "Do the groups differ? Yes, in the coefficient of x." in text
    assert ": store 1 (" in text
    text = repr(lw.fit_groups(stores(40), "y ~ x", by="store"))
    assert "There is no evidence that they do" in text
    assert "stand out" not in text


def test_a_few_groups_are_listed_and_those_without_a_fit_are_counted():
    table = stores(3).with_columns(y=pl.when(pl.col("store") > 0).then("y"))
    fits = lw.fit_groups(table, "y ~ x", by="store")
    assert "Fitted 2 of 3 groups" in repr(fits)
    assert "No fit: no usable rows (1 group)." in repr(fits)
    slopes = [one["coefficients"]["x"] for one in fits.to_dict()["listed"]]
    assert slopes == fits.coefficients["x"].to_list()


@pytest.mark.parametrize(
    ("table", "options", "reason"),
    [
        (stores(5), {"penalty": "ridge", "strength": 1.0}, "Ridge leaves no"),
        (stores(5), {"std_errors": "hc1"}, "HC1 errors"),
        (stores(5, rows=2), {}, "That needs two groups"),
        (stores(5).with_columns(y=0.1 * pl.col("x")), {}, "That needs two groups"),
    ],
)
def test_what_cannot_be_tested_is_not_claimed(table, options, reason):
    fits = lw.fit_groups(table, "y ~ x", by="store", **options)
    assert f"Not tested. {reason}" in repr(fits)
    assert fits.to_dict()["terms"][1]["test"] is None
    assert fits.plot("x").axes


def test_the_command_prints_the_dictionary_and_writes_charts(run, tmp_path):
    path = tmp_path / "stores.csv"
    stores(4).write_csv(path)
    command = ["rolling", path, "y ~ x", "--window", 10, "--time", "day", "--by", "store"]
    _, output, _ = run(*command, "--json", "--charts", tmp_path, "--chart-format", "svg")
    fits = lw.fit_rolling(path, "y ~ x", window=10, time="day", by="store")
    assert json.loads(output) == fits.to_dict()
    assert {one.name for one in tmp_path.glob("*.svg")} == {"path_x.svg", "path_intercept.svg"}


def test_the_latest_window_is_the_last_in_time_whatever_the_order_of_rows():
    table = stores(3)
    shuffled = table.sample(fraction=1, shuffle=True, seed=0)
    fits = lw.fit_rolling(shuffled, "y ~ x", window=10, time="day", by="store")
    for store, latest in enumerate(fits.to_dict()["listed"]):
        rows = table.filter(store=store).tail(10)
        assert latest["group"] == {"store": store}
        assert latest["time"] == "2020-01-30"
        assert latest["coefficients"]["x"] == pytest.approx(np.polyfit(rows["x"], rows["y"], 1)[0])
    (panel,) = fits.plot("x", group=2).axes
    path = fits.coefficients.filter(store=2).sort("day")
    assert panel.lines[0].get_xdata().tolist() == path["day"].to_list()
    np.testing.assert_array_equal(panel.lines[0].get_ydata(), path["x"].to_numpy())


def test_windows_give_their_forecast_error_and_claim_no_change():
    table = stores(1, rows=200)
    fits = lw.fit_rolling(table, "y ~ x", window=20)
    error = np.sqrt(((table["y"] - fits.forecasts["forecast"]) ** 2).mean())
    assert f"missed y by {error:#.4g} (RMSE)" in repr(fits)
    assert "no evidence of change" in repr(fits)


def test_a_long_path_is_thinned_but_keeps_its_extremes():
    fits = lw.fit_rolling(stores(1, rows=20_000), "y ~ x", window=5)
    drawn = fits.plot().axes[0].lines[0].get_ydata()
    assert len(drawn) < 1000
    assert np.nanmax(drawn) == fits.coefficients["x"].max()


def test_the_chart_of_groups_has_the_sorted_estimates_and_their_intervals():
    table = stores(5)
    fits = lw.fit_groups(table, "y ~ x", by="store")
    assert fits.plot().axes[0].lines[0].get_xdata().tolist() == sorted(fits.coefficients["x"])
    ((low, high),) = fits.plot("x", group=3).axes[0].collections[0].get_segments()
    t_on_28 = 2.048407
    assert high[0] - low[0] == pytest.approx(2 * t_on_28 * fits.std_errors["x"][3])


def test_a_group_is_chosen_by_keys_of_any_type():
    table = stores(2).with_columns(month=pl.col("day").dt.month_start(), on=pl.col("store") > 0)
    fits = lw.fit_groups(table, "y ~ x", by=["month", "on"])
    for month in ("2020-01-01", datetime.date(2020, 1, 1)):
        (tick,) = fits.plot(group=(month, True)).axes[0].get_yticklabels()
        assert tick.get_text() == "2020-01-01 / True"
    with pytest.raises(lw.OptionError, match="a value for each"):
        fits.plot(group=True)
    with pytest.raises(lw.OptionError, match="No group"):
        fits.plot(group=("2021-01-01", True))
    with pytest.raises(lw.OptionError, match="There is no term"):
        fits.plot("z")


def test_nothing_grows_with_the_number_of_groups(tmp_path):
    fits = lw.fit_groups(stores(50_000, rows=4), "y ~ x - 1", by="store")
    fits.report(tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 150_000
    assert len(json.dumps(fits.to_dict(), allow_nan=False)) < 3000
    assert len(repr(fits).splitlines()) < 20


def test_the_text_of_users_stays_text(tmp_path):
    table = stores(3).select("y", pl.col("x").alias("../<i>"), s=pl.format("<b>\x1b{}", "store"))
    fits = lw.fit_groups(table, "y ~ `../<i>` - 1", by="s")
    fits.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "<b>" not in page
    assert "<i>" not in page
    assert "\x1b" not in page + repr(fits)
    fits.save_charts(tmp_path / "charts", "svg")
    assert [path.name for path in (tmp_path / "charts").iterdir()] == ["estimates_i.svg"]


@pytest.mark.parametrize("options", [{}, {"by": "store"}])
def test_loaded_windows_show_only_the_latest(options, tmp_path):
    path = tmp_path / "fits.json"
    fits = lw.fit_rolling(stores(3), "y ~ x", window=12, time="day", save=path, **options)
    loaded = lw.load(path)
    for saved, original in zip(loaded.to_dict()["listed"], fits.to_dict()["listed"], strict=True):
        assert saved["coefficients"] == original["coefficients"]
    assert "Lowest" not in repr(loaded)
    loaded.report(tmp_path / "page.html")


def test_loaded_groups_give_the_same_answer(tmp_path):
    fits = lw.fit_groups(stores(20, odd=2), "y ~ x", by="store", std_errors="classical")
    fits.save(tmp_path / "fits.json")
    loaded = lw.load(tmp_path / "fits.json")
    assert loaded.to_dict()["terms"] == fits.to_dict()["terms"]
    assert "of x, if the noise is even" in repr(loaded)


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ x", "y ~ x * late", "y ~ late - 1"])
@pytest.mark.parametrize(("count", "rows"), [(1, 9), (2, 3), (14, 1), (14, 12)])
def test_any_fits_can_be_shown(formula, count, rows):
    table = stores(count, rows).with_columns(late=pl.int_range(pl.len()).mod(2).cast(str) + "a")
    for fits in (
        lw.fit_groups(table, formula, by="store"),
        lw.fit_rolling(table, formula, window="expanding", by="store"),
    ):
        assert "nan" not in repr(fits) + json.dumps(fits.to_dict(), allow_nan=False)
