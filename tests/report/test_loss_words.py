"""What is said and drawn of Huber, MM and quantile fits. The tables made here are simulated."""

import json
import re

import numpy as np
import polars as pl
import pytest

import leastwise as lw
from leastwise.report.charts.canvas import ORANGE
from leastwise.support.wording import percentile

LOSSES = {
    "the typical value of price": {"loss": "huber"},
    "the median of price": {"loss": "quantile"},
    "the 90th percentile of price": {"quantile": 0.9},
}
OF_LEAST_SQUARES = re.compile(r"RMSE|on average|predicting the mean|AIC|Least squares on|Cook")


def houses(rows=300, wild=None):
    random = np.random.default_rng(3)
    area = random.uniform(1, 10, rows)
    age = random.normal(size=rows)
    price = 20 + 3 * area + age + 0.5 * area * age + random.normal(size=rows)
    if wild is not None:
        price[16] = wild
    return pl.DataFrame({"area": area, "age": age, "price": price})


@pytest.mark.parametrize(
    ("quantile", "name"),
    [(0.01, "1st"), (0.11, "11th"), (0.22, "22nd"), (0.93, "93rd"), (0.025, "2.5th")],
)
def test_percentiles_are_named(quantile, name):
    assert percentile(quantile) == f"{name} percentile"


@pytest.mark.parametrize("modelled", LOSSES)
@pytest.mark.parametrize("target", ["price", "log(price)"])
def test_the_answers_say_what_is_modelled(modelled, target):
    model = lw.fit(houses(), f"{target} ~ area * age", **LOSSES[modelled])
    for key in ("relation", "direction", "prediction"):
        assert modelled in model.answers[key]
    assert model.answers["relation"].startswith("Yes")
    assert model.answers["importance"].startswith("area")
    assert ("% higher" in model.answers["direction"]) == (target != "price")
    assert ("loss in log(price)" in model.answers["prediction"]) == (target != "price")
    assert not OF_LEAST_SQUARES.search(model.summary(full=True))


def test_a_quantile_gives_the_share_of_held_out_rows_below_it():
    table = houses()
    model = lw.fit(table[:200], "price ~ area * age", quantile=0.9, test=table[200:])
    errors = table["price"][200:].to_numpy() - model.predict(table[200:])[:, 0].to_numpy()
    pinball = np.maximum(0.9 * errors, -0.1 * errors).mean()
    assert f"pinball loss is {pinball:#.4g}" in model.answers["prediction"]
    assert f"{np.mean(errors < 0):.1%} fall below it, where 90%" in model.answers["prediction"]


def test_a_falling_transform_keeps_the_quantile_on_its_own_scale():
    model = lw.fit(houses(), "boxcox(100 - price, 0.5) ~ area * age", quantile=0.9)
    assert "90th percentile of price" not in model.summary()


def test_a_wild_target_does_not_change_what_matters_to_a_quantile():
    answers = lw.fit(houses(wild=1e12), "price ~ area * age", quantile=0.5).answers
    assert answers["importance"].startswith("area")


def test_the_years_in_the_wrong_units_are_set_aside(data, run, tmp_path):
    saved = tmp_path / "model.json"
    arguments = [str(data / "textbook/phones.csv"), "calls ~ year", "--loss", "mm"]
    _, output, _ = run("fit", *arguments, "--json", "--save", str(saved))
    document = json.loads(output)
    in_1964_to_1970 = set(range(16, 23))
    assert {row["row"] for row in document["down_weighted"]["rows"]} == in_1964_to_1970
    (finding,) = [one for one in document["findings"] if one["kind"] == "outliers"]
    assert set(finding["rows"]) == in_1964_to_1970
    assert re.search(r"^21 +188.5 +0.000$", run("fit", *arguments)[1], re.M)
    assert lw.load(saved).down_weighted is None
    assert "outliers" not in saved.read_text()


def test_the_listed_weights_are_hubers(data):
    """rlm gives the last row of stackloss a weight of 0.368, and no other one under a half."""
    model = lw.fit(data / "textbook/stackloss.csv", target="stack.loss", loss="huber")
    assert model.down_weighted["row"].to_list() == [22]
    assert model.down_weighted["weight"][0] == pytest.approx(0.368, abs=5e-4)


@pytest.mark.parametrize("loss", ["huber", "mm"])
def test_normal_rows_are_not_called_outliers(loss):
    model = lw.fit(houses(30_000), "price ~ area * age", loss=loss, folds=0)
    found = model.to_dict()["down_weighted"]
    assert found["count"] == model.to_dict()["loss"]["rows_set_aside"]
    assert found["count"] == pytest.approx(found["expected"], rel=0.2)
    assert len(found["rows"]) == 100
    assert not found["outliers"]
    assert not model.findings


@pytest.mark.parametrize("loss", ["huber", "mm"])
def test_only_the_other_rows_are_set_aside_when_most_are_zero(loss):
    counts = np.random.default_rng(0).poisson(0.15, 300)
    model = lw.fit(houses().with_columns(price=counts), "price ~ area + age", loss=loss)
    assert sorted(model.down_weighted["row"]) == list(np.flatnonzero(counts) + 1)
    assert "does not vary" not in model.answers["relation"]


@pytest.mark.parametrize("options", [{"loss": "huber"}, {"quantile": 0.9}])
def test_a_wild_row_flattens_no_chart(options):
    model = lw.fit(houses(wild=1e7), "price ~ area * age", **options)
    for kind in ("predicted", "residuals", "feature", "partial_residuals"):
        panel = model.plot(kind).axes[0]
        assert np.ptp(panel.get_ylim()) < 100
        assert any(text.get_text() == "row 17 is at 10,000,000" for text in panel.texts)


def test_a_feature_that_is_set_aside_does_not_stretch_the_effects():
    table = houses()
    clean = lw.fit(table, "price ~ area + age", loss="mm").variables["standardised"]
    table[16, "area"] = 1e4
    found = lw.fit(table, "price ~ area + age", loss="mm").variables["standardised"]
    assert found.to_list() == pytest.approx(clean.to_list(), rel=0.1)


def test_a_quantiles_chart_has_its_line():
    model = lw.fit(houses(), "price ~ area", quantile=0.9)
    lines = {line.get_label(): line for line in model.plot("feature").axes[0].lines}
    area, price = lines["90th percentile of price"].get_data()
    intercept, slope = model.coefficients["estimate"]
    assert price == pytest.approx(intercept + slope * area)


def test_the_report_lists_and_draws_the_light_rows(tmp_path):
    model = lw.fit(houses(wild=1e7), "price ~ area", loss="huber", report=tmp_path / "page.html")
    page = re.sub(r"base64,[^\"]*", "", (tmp_path / "page.html").read_text())
    assert "What is associated with the typical value of price?" in page
    assert "Down-weighted row" in page
    assert "weight in the fit" in page
    assert not OF_LEAST_SQUARES.search(page)
    assert model.down_weighted["row"][0] == 17


@pytest.mark.parametrize("options", [{"loss": "huber"}, {"loss": "mm"}, {"quantile": 0.5}])
def test_a_fit_with_no_errors_neither_names_nor_advises_a_kind(options):
    table = houses().with_columns(price=np.maximum(np.sin(np.arange(300) / 9) - 0.8, 0))
    model = lw.fit(table, "price ~ area", **options)
    text = " ".join([model.summary(), *(one.message for one in model.findings)])
    assert "no standard errors" in text
    assert not re.search("Standard errors|--std-errors|Normal noise|as outliers", text)
    compared = lw.compare(table, "price ~ area", "price ~ area + age", **options)
    assert not re.search("classical|as many coefficients", str(compared))
    assert "no_std_errors" in [one.kind for one in compared.findings]


def test_a_quantiles_errors_are_not_named_as_those_of_least_squares():
    assert "kernel sandwich" in lw.fit(houses(), "price ~ area", quantile=0.9).summary()


@pytest.mark.parametrize("kind", ["residuals", "partial_residuals"])
def test_the_local_curve_does_not_follow_a_run_of_rows_that_are_set_aside(kind):
    area = np.linspace(1, 10, 300)
    noise = np.random.default_rng(0).normal(size=300)
    price = 3 * area + noise + np.where(abs(area - 6) < 0.8, 200, 0)
    model = lw.fit(pl.DataFrame({"area": area, "price": price}), "price ~ area", loss="mm")
    (curve,) = [line for line in model.plot(kind).axes[0].lines if line.get_color() == ORANGE]
    places, heights = curve.get_data()
    expected = 3 * (places - np.median(area)) if kind == "partial_residuals" else 0
    assert np.abs(heights - expected).max() < 1
