"""Lags in simulated panels: whose rows they come from, their bias, and the names of clusters."""

import numpy as np
import polars as pl
import pytest

import leastwise as lw
from leastwise.errors import LeastwiseError

SLOPE = 0.5
BURN_IN = 30  # periods, after which the series have forgotten their start
PANEL = {"panel": "firm", "time": "year"}


def simulated(units=40, periods=8):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(units, BURN_IN + periods))
    y = 0.3 * x + rng.normal(size=x.shape) + 0.5 * rng.normal(size=(units, 1))
    for period in range(1, x.shape[1]):
        y[:, period] += SLOPE * y[:, period - 1]
    columns = {
        "firm": np.repeat(np.arange(units), periods),
        "year": np.tile(2000 + np.arange(periods), units),
        "x": x[:, BURN_IN:].ravel(),
        "y": y[:, BURN_IN:].ravel(),
    }
    return pl.DataFrame(columns)


def bias_findings(model):
    return [one for one in model.to_dict()["findings"] if one["kind"] == "dynamic_bias"]


def slope_of(model, term):
    return model.coefficients.filter(pl.col("term") == term)["estimate"].item()


@pytest.mark.parametrize("order", ["firm", "year"])
@pytest.mark.parametrize(
    ("formula", "options", "fix"),
    [
        ("y ~ lag(y) | firm + year", {}, "--panel firm --time year"),
        ("diff(y) ~ x | firm", {}, "--panel firm --time year"),
        ("y ~ lag(x)", {"cluster": "firm"}, "--panel firm --time year"),
        ("y ~ lag(x)", {"group": "firm"}, "--panel firm --time year"),
        ("y ~ lag(x) | firm", {"time": "year"}, "Add --panel firm."),
    ],
)
def test_lags_that_would_cross_units_are_refused(order, formula, options, fix):
    with pytest.raises(LeastwiseError, match=fix):
        lw.fit(simulated().sort(order), formula, **options)


def test_uneven_times_that_never_repeat_do_not_hide_the_units():
    visits = simulated().with_columns(at=np.random.default_rng(1).uniform(size=320), all=1)
    with pytest.raises(LeastwiseError, match="Add --panel firm"):
        lw.fit(visits, "y ~ lag(x) | firm", time="at")
    assert "319 rows" in str(lw.fit(visits, "y ~ lag(x) | firm", time="at", panel="all"))


def test_years_that_come_round_again_are_not_one_series():
    with pytest.raises(LeastwiseError, match="--panel COL --time year"):
        lw.fit(simulated(), "y ~ lag(x) | year")


@pytest.mark.parametrize(
    ("effects", "options"),
    [("month(d)", {}), ("month(d)", {"time": "d"}), ("year", {}), ("shift", {"time": "d"})],
)
def test_one_series_keeps_its_lags(effects, options):
    days = np.datetime64("2020-01-01") + np.arange(500)
    series = simulated(units=1, periods=500).with_columns(d=days, shift=np.arange(500) % 7)
    series = series.with_columns(year=pl.col("d").dt.year())
    model = lw.fit(series, f"y ~ lag(y) | {effects}", **options)
    assert slope_of(model, "lag(y)") == pytest.approx(SLOPE, abs=0.12)
    assert not bias_findings(model)


def test_the_bias_is_sized_and_the_way_out_finds_the_true_slope(tmp_path):
    table = simulated(units=3000)
    model = lw.fit(table, "y ~ lag(y) + x | firm + year", **PANEL)
    (finding,) = bias_findings(model)
    assert finding["level"] == "warning"
    true_bias = slope_of(model, "lag(y)") - SLOPE
    assert finding["evidence"]["bias"] == pytest.approx(true_bias, rel=0.25)
    model.save(tmp_path / "model.json")
    for one in (model, lw.load(tmp_path / "model.json")):
        assert "For each unit of lag(y)" not in str(one)
        assert "For each unit of x" in str(one)
    mended = lw.fit(table, finding["message"].split('"')[-2], **PANEL)
    assert slope_of(mended, "lag(diff(y))") == pytest.approx(SLOPE, abs=0.08)
    assert not bias_findings(mended)


def test_a_long_panel_keeps_its_interval():
    model = lw.fit(simulated(units=5, periods=300), "y ~ lag(y) | firm", **PANEL)
    assert [one["level"] for one in bias_findings(model)] == ["note"]
    assert "For each unit of lag(y)" in str(model)


@pytest.mark.parametrize("formula", ["y ~ lag(x) | firm", "y ~ lag(y) | year"])
def test_other_lags_are_not_called_biased(formula):
    assert not bias_findings(lw.fit(simulated(), formula, **PANEL))


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("firm+year", "repeat the option: --cluster firm --cluster year"),
        ("firm, year", "repeat the option: --cluster firm --cluster year"),
        ("~firm + year", "repeat the option: --cluster firm --cluster year"),
        ("~firm", "alone: --cluster firm"),
        ("firm^year", "add a column that joins"),
        ("firm:year", "add a column that joins"),
    ],
)
def test_a_formula_of_clusters_is_explained(name, advice):
    with pytest.raises(LeastwiseError, match=advice):
        lw.fit(simulated(), "y ~ x", cluster=name)


def test_a_column_with_a_sign_in_its_name_is_a_cluster():
    table = simulated().with_columns(pl.col("firm").alias("firm+year"))
    assert "in 40 clusters" in str(lw.fit(table, "y ~ x", cluster="firm+year"))


@pytest.mark.parametrize("term", ["lag(x, -1)", "diff(x, k=-2)", "lead(x)"])
def test_there_are_no_leads(term):
    with pytest.raises(LeastwiseError, match="here are no leads"):
        lw.fit(simulated(), f"y ~ {term}", **PANEL)


def test_a_comparison_of_formulas_warns_of_the_bias_as_the_fit_does():
    rows = simulated()
    formula = "y ~ lag(y) + x | firm"
    (alone,) = bias_findings(lw.fit(rows, formula, **PANEL))
    (compared,) = bias_findings(lw.compare(rows, "y ~ lag(y) + x", formula, **PANEL))
    assert compared["message"] == f"In (2): {alone['message']}"
