"""The checks of Huber, MM and quantile fits, on simulated tables."""

import re
import shlex

import numpy as np
import polars as pl
import pytest

import leastwise as lw
from leastwise.tables.sources import content, delimited

LOSSES = {"huber": {"loss": "huber"}, "mm": {"loss": "mm"}, "quantile": {"quantile": 0.75}}
each_loss = pytest.mark.parametrize("options", LOSSES.values(), ids=LOSSES)
each_movable_loss = pytest.mark.parametrize("loss", ["huber", "quantile"])


def columns(rows=200, seed=0):
    random = np.random.default_rng(seed)
    x, z, noise = random.normal(size=(3, rows))
    return {"x": x, "z": z, "y": 1 + 2 * x + z + noise}


def warnings_of(table, formula="y ~ x + z", **options):
    findings = lw.fit(pl.DataFrame(table), formula, **options).findings
    return {one.kind: one for one in findings if one.level == "warning"}


@each_loss
def test_heavy_tails_raise_few_alarms(options):
    alarms = 0
    for seed in range(40):
        table = columns(100, seed)
        table["y"] += np.random.default_rng([seed, 1]).standard_cauchy(100)
        alarms += bool(warnings_of(table, folds=0, **options))
    assert alarms <= 4


@each_loss
def test_an_outlier_hides_no_curve_and_the_advice_works(options, run, tmp_path):
    table = columns()
    table["y"] += 0.8 * table["x"] ** 2
    table["y"][0] = 1e6
    advice = shlex.split(warnings_of(table, **options)["curvature"].message.split("Try: ")[1])
    pl.DataFrame(table).write_csv(tmp_path / "table.csv")
    status, output, _ = run("fit", str(tmp_path / "table.csv"), *advice)
    assert status == 0
    assert lw.fit(pl.DataFrame(table), "y ~ x", **options).summary().split("\n")[1] in output
    assert "Warning" not in output


@each_loss
def test_outliers_make_no_curve(options):
    table = columns()
    table["y"][np.argsort(np.abs(table["x"]))[-2:]] += 1e3
    assert not warnings_of(table, **options)


def test_a_run_of_outliers_makes_no_curve_but_bends_hubers_fit(data):
    """R's rlm gives a slope of 2.04, and lm without the years 1964 to 1970 gives 1.11."""
    findings = lw.fit(data / "textbook/phones.csv", "calls ~ year", loss="huber").findings
    assert [one.kind for one in findings] == ["bent_by_outliers", "outliers"]
    assert "is 2.04, where least squares without them gives 1.11" in findings[0].message


@pytest.mark.parametrize("rows", [200, 40_000])
def test_outliers_at_one_end_bend_hubers_fit_and_the_advice_works(rows):
    table = columns(rows)
    table["y"][(table["x"] > 0.3) & (table["x"] < 1)] += 50
    assert "--loss mm" in warnings_of(table, loss="huber", folds=0)["bent_by_outliers"].message
    assert not warnings_of(table, loss="mm", folds=0)


def test_scattered_outliers_bend_no_slope():
    table = columns()
    table["y"][np.random.default_rng(1).random(200) < 0.2] += 50
    assert not warnings_of(table, loss="huber")


@each_movable_loss
@pytest.mark.parametrize("rows", [200, 40_000])
@pytest.mark.parametrize("value", [1e4, 1e9])
def test_a_wrong_feature_is_named_and_mm_is_offered(loss, rows, value):
    table = columns(rows)
    table["x"][5] = value
    model = lw.fit(pl.DataFrame(table), "y ~ x + z", folds=0, loss=loss)
    (warning,) = [one for one in model.findings if one.level == "warning"]
    assert warning.kind == "influential"
    assert warning.rows == (6,)
    assert "--loss mm" in warning.message
    assert not model.to_dict()["statistics"]["checked_linearity"]


def test_the_dinosaurs_pull_hubers_fit_and_not_mms(data):
    def kinds(loss):
        model = lw.fit(data / "textbook/Animals.csv", "log(brain) ~ log(body)", loss=loss)
        return {one.kind: set(one.rows) for one in model.findings}

    assert kinds("huber")["influential"] == {7, 17, 27}
    assert kinds("mm") == {"outliers": {7, 17, 27}}


@each_loss
def test_a_missing_intercept_is_found(options):
    table = columns()
    table["x"] += 3
    table["y"] += 12
    assert list(warnings_of(table, "y ~ x + z - 1", **options)) == ["missing_intercept"]


@each_loss
def test_an_outlier_neither_hides_nor_makes_leakage(options):
    table = columns()
    leaking = table | {"y": table["x"] + table["y"] / 1e3}
    leaking["y"][3] = 500
    assert warnings_of(leaking, **options)["leakage"].terms == ("x",)
    for values in table.values():
        values[3] = 1e4
    assert "leakage" not in warnings_of(table, **options)


def test_a_row_that_is_set_aside_makes_no_collinearity():
    table = columns()
    table["x"][3] = table["z"][3] = 1e3
    assert not warnings_of(table, loss="mm")


@each_loss
def test_an_outlier_hides_no_autocorrelation(options):
    table = columns()
    table["y"] += 3 * np.sin(np.arange(200) / 5)
    table["y"][50] = 1e6
    assert "autocorrelation" in warnings_of(table, **options)


@pytest.mark.parametrize("loss", ["huber", "quantile"])
def test_an_outlier_neither_hides_nor_makes_overfitting(loss):
    random = np.random.default_rng(1)
    table = columns(80) | {f"idle{at}": random.normal(size=80) for at in range(38)}
    assert "RMSE" not in warnings_of(table, "y ~ .", loss=loss)["overfitting"].message
    table = columns(400) | {f"idle{at}": random.normal(size=400) for at in range(8)}
    held_out = pl.DataFrame(table)[300:]
    held_out[0, "y"] = 1e6
    assert not warnings_of(pl.DataFrame(table)[:300], "y ~ .", loss=loss, test=held_out)


@each_loss
def test_the_standard_errors_that_are_advised_work(options):
    table = columns(400)
    table["y"] += np.exp(table["x"]) * np.random.default_rng(5).normal(size=400)
    table["y"] += 3 * np.sin(np.arange(400) / 5)
    found = warnings_of(table, std_errors="classical", **options)
    for kind in ("uneven_noise", "autocorrelation"):
        (advised,) = re.findall(r"--std-errors (\w+)", found[kind].message)
        left = warnings_of(table, std_errors=advised, **options).get(kind)
        assert left is None or "--std-errors" not in left.message


@pytest.mark.parametrize("loss", ["huber", "quantile"])
def test_a_streamed_file_names_the_same_rows(loss, tmp_path, monkeypatch):
    table = columns(25_000)
    table["x"][20_001] = 1e5
    table["y"][777] = 1e3
    pl.DataFrame(table).write_csv(tmp_path / "table.csv")

    def named():
        model = lw.fit(tmp_path / "table.csv", "y ~ x + z", loss=loss, folds=0)
        return {one.kind: one.rows for one in model.findings}

    in_memory = named()
    monkeypatch.setattr(delimited, "MEMORY_BYTES", 1 << 12)
    monkeypatch.setattr(content, "CHUNK_BYTES", 1 << 17)
    assert named() == in_memory
    assert in_memory["influential"] == (20_003,)


def test_tied_quantiles_are_not_said_to_be_linear():
    table = columns() | {"y": np.random.default_rng(2).poisson(1.0, 200)}
    model = lw.fit(pl.DataFrame(table), "y ~ x + z", quantile=0.5)
    assert model.answers["linearity"] == "That was not checked."
