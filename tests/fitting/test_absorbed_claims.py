"""What is claimed of a model with absorbed effects, on simulated panels."""

import sqlite3
from contextlib import closing
from datetime import datetime

import numpy as np
import polars as pl
import pytest

import leastwise as lw

UNITS = 40
YEARS = 10


def simulated_panel(persistence=0.0, years=YEARS, units=UNITS):
    random = np.random.default_rng(0)
    unit = np.repeat(np.arange(units), years)
    year = np.tile(np.arange(years), units)
    noise = random.normal(size=(units, years))
    for at in range(1, years):
        noise[:, at] += persistence * noise[:, at - 1]
    x = random.normal(size=len(unit))
    treated = unit % 2
    return pl.DataFrame(
        {
            "unit": unit,
            "year": year,
            "x": x,
            "treated": treated,
            "status": np.where(treated, "rich", "poor"),
            "age": 20 + unit % 7 + year,
            "y": x * (1 + treated) + unit + 0.3 * treated * year + noise.ravel(),
        }
    )


def answer(model, key):
    return model.to_dict()["answers"][key]


@pytest.mark.parametrize(
    ("terms", "absorbed"),
    [("x + x:year", "year"), ("x * year", "year"), ("status:x", "status"), ("x * age", "age")],
)
def test_an_absorbed_variable_has_no_direction_and_no_rank(terms, absorbed):
    model = lw.fit(simulated_panel(), f"y ~ {terms} | unit + year", folds=0)
    assert f"{absorbed} is absorbed" in answer(model, "direction")
    assert answer(model, "importance") == (
        f"x is the only variable that can be ranked. {absorbed} is absorbed by the effects."
    )


def test_a_product_of_absorbed_variables_keeps_its_share():
    model = lw.fit(simulated_panel(), "y ~ x + treated:year | unit + year", folds=0)
    importance = answer(model, "importance")
    assert importance.startswith("x (")
    assert "are absorbed by the effects. Their products have" in importance


@pytest.mark.parametrize(("column", "other"), [("status", "rich"), ("age", 21), ("treated", 1)])
def test_a_row_that_changes_an_absorbed_partner_has_no_prediction(column, other, tmp_path):
    table = simulated_panel()
    model = lw.fit(table, f"y ~ x + x:{column} | unit + year", folds=0)
    model.save(tmp_path / "model.json")
    changed = table.head(1).with_columns(pl.lit(other).alias(column))
    for one in (model, lw.load(tmp_path / "model.json")):
        assert one.predict(table)["note"].null_count() == len(table)
        (row,) = one.predict(changed).to_dicts()
        assert row["prediction"] is None
        assert f'"{column}" has a value that these absorbed levels' in row["note"]


@pytest.mark.parametrize("column", ["status", "age"])
def test_sql_gives_null_for_such_a_row(column, tmp_path):
    table = simulated_panel()
    model = lw.fit(table, f"y ~ x + x:{column} | unit + year", folds=0)
    model.export("sql", tmp_path / "model.sql")
    query = (
        f"SELECT {(tmp_path / 'model.sql').read_text()} "
        "FROM (SELECT 0 AS unit, 0 AS year, 1.0 AS x, ? AS status, ? AS age)"
    )
    with closing(sqlite3.connect(":memory:")) as database:
        assert database.execute(query, ("poor", 20)).fetchone() != (None,)
        assert database.execute(query, ("rich", 21)).fetchone() == (None,)


def test_a_saved_model_hides_what_a_rare_level_holds(tmp_path):
    table = simulated_panel(years=3)
    lw.fit(table, "y ~ x + x:age | unit + year", folds=0).save(tmp_path / "model.json")
    (row,) = lw.load(tmp_path / "model.json").predict(table.head(1)).to_dicts()
    assert row["prediction"] is not None
    assert "which the saved model hides" in row["note"]


def test_each_scale_has_its_own_verdict():
    """The largest rows break the slope that the others follow."""
    table = simulated_panel().with_columns(x=pl.col("x").clip(-1, 1) + 4.0 * (pl.col("x") > 2))
    table = table.with_columns(y=(2 * pl.col("x").clip(-1, 1) + 0.01 * pl.col("y")).exp())
    model = lw.fit(table, "log(y) ~ x | unit")
    assert "In those units it predicts worse than the effects" in answer(model, "prediction")
    assert "On the scale of log(y) the slopes do improve" in answer(model, "prediction")
    assert "Within R² in y" in str(model.summary())


def test_a_much_worse_prediction_is_called_worse():
    table = simulated_panel()
    random = np.random.default_rng(1)
    z = random.normal(size=len(table))
    hidden = random.normal(size=len(table))
    table = table.with_columns(z=z, x=z + hidden, y=z + hidden - 2 * hidden)
    prediction = answer(lw.fit(table, "y ~ 1 | unit | x ~ z"), "prediction")
    assert "It predicts worse than the effects alone, and worse than the mean." in prediction
    assert "clearly improve" not in prediction


@pytest.mark.parametrize("persistence", [0.0, 0.7])
def test_intervals_say_when_the_noise_persists(persistence, tmp_path):
    table = simulated_panel(persistence)
    formula = "y ~ x * treated + treated:year | unit"
    model = lw.fit(table, formula, panel="unit", time="year", folds=0)
    model.save(tmp_path / "model.json")
    for one in (model, lw.load(tmp_path / "model.json")):
        note = one.predict(table.head(1), 0.95)["note"][0] or ""
        assert ("autocorrelated" in note) == bool(persistence)


@pytest.mark.parametrize(("persistence", "years"), [(0.0, 8), (0.7, 4), (0.7, 8), (1.0, 8)])
def test_intervals_cover_the_next_period(persistence, years):
    units = 5000  # so that the share covered has a standard error of 0.003
    table = simulated_panel(persistence, years + 1, units)
    model = lw.fit(table.filter(pl.col("year") < years), "y ~ x * treated + treated:year | unit")
    following = table.filter(pl.col("year") == years)
    limits = model.predict(following, 0.95)
    covered = following["y"].is_between(limits["lower"], limits["upper"])
    assert covered.mean() == pytest.approx(0.95, abs=0.012)


@pytest.mark.parametrize(
    ("hour", "spelling"),
    [(0, "%Y-%m-%d"), (0, "%Y-%m-%d %H:%M:%S"), (10, "%Y-%m-%dT%H:%M"), (10, "%FT%T%.3fZ")],
)
def test_typed_times_match_their_text(hour, spelling, tmp_path):
    table = simulated_panel()
    days = [datetime(2020, 1, 1 + year, hour) for year in table["year"]]
    table = table.with_columns(day=pl.Series(days))
    table.write_csv(tmp_path / "rows.csv", datetime_format=spelling)
    model = lw.fit(table, "y ~ x | day", folds=0)
    model.save(tmp_path / "model.json")
    expected = model.predict(table)["prediction"].to_list()
    for one in (model, lw.load(tmp_path / "model.json")):
        assert list(one.predict(tmp_path / "rows.csv")["prediction"]) == pytest.approx(expected)


def test_a_comparison_shows_an_event_study_and_no_empty_test():
    study = "y ~ treated:C(year, base=4) | unit"
    text = str(lw.compare(simulated_panel(), f"{study} + year", study, cluster="unit"))
    assert "treated:year[9]" in text
    assert "the added effects have no test" in text
    for absent in ("(levels)", "Tested against", "Restrictions", "F tests"):
        assert absent not in text
