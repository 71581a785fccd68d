"""What a cell of text means. Each reading is held to a fit on the values that were meant."""

from datetime import date, time, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise.tables.sources import content, delimited

FORMATS = Path(__file__).parents[1] / "formats"
NOISE = np.random.default_rng(0).normal(size=10_000).round(3)


def as_csv(cells, name="x"):
    return pd.DataFrame({name: cells, "y": NOISE[: len(cells)]}).to_csv(index=False)


def estimates(model):
    return {row["term"]: row["estimate"] for row in model.to_dict()["coefficients"]}


def r_squared(model):
    return model.metrics["train"]["r_squared"]


def predictions(model, rows):
    return np.asarray(model.predict(rows)["prediction"], float)


def days(*dates):
    return [(date(*one) - date(1970, 1, 1)).days for one in dates]


def in_days(*seconds):
    return [one / 86_400 for one in seconds]


NUMBERS = {
    "flags": ("3 b|9 b|4|12 ep|7 p", [3, 9, 4, 12, 7]),
    "one flag": ("3 b|9 b|4|12 b", [3, 9, 4, 12]),
    "billions": ("$3 b|$900 m|$4 b", [3e9, 9e8, 4e9]),
    "short forms": ("950|12 K|1.5 M", [950, 12e3, 1.5e6]),
    "footnotes": ("3*|9 **|4†|1,200[1]|7 (p)|5#|6", [3, 9, 4, 1200, 7, 5, 6]),
    "marks": ("3|:|4|*|7|....|9|: c|/|(-)", [3, None, 4, None, 7, None, 9, None, None, None]),
    "a stray zero": ("3|07|12|5", [3, 7, 12, 5]),
    "one unit": ("90 min|45 min|120 min", [90, 45, 120]),
    "areas": ("2000 m2|1900 m2|1950 m2", [2000, 1900, 1950]),
    "amounts": ("201907|201950|202001", [201907, 201950, 202001]),
    "clock": ("1:20:00|0:00:30.5|100:00:01|-1:00:00", in_days(4800, 30.5, 360_001, -3600)),
    "race": ("59:30|1:02:10|45:00", in_days(3570, 3730, 2700)),
    "two fields": ("1:30|2:15|10:06", [1.5, 2.25, 10.1]),
    "words": ("2h 50m|19h|45m|1d 2h|1 hr 5 mins|0", in_days(10200, 68400, 2700, 93600, 3900, 0)),
    "printed": ("0 days 01:00:00|1 day, 0:00:10|-1 days +23:00:00", in_days(3600, 86410, -3600)),
    "iso": ("PT2H50M|PT45S|PT1H", in_days(10200, 45, 3600)),
    "yyyymm": ("201911|201912|202003", days((2019, 11, 1), (2019, 12, 1), (2020, 3, 1))),
    "months": ("2019M01|2019m2|2020-M12", days((2019, 1, 1), (2019, 2, 1), (2020, 12, 1))),
    "named": ("2019 JAN|2019 FEB|2020 MAY", days((2019, 1, 1), (2019, 2, 1), (2020, 5, 1))),
    "halves": ("2019H1|2019-S2|2021K4", days((2019, 1, 1), (2019, 7, 1), (2021, 10, 1))),
    "weeks": ("2020-W01|2020W53|2021-W02", days((2019, 12, 30), (2020, 12, 28), (2021, 1, 11))),
    "seasons": ("1999/00|2005-06|2012/2013", days((1999, 1, 1), (2005, 1, 1), (2012, 1, 1))),
    "early seasons": ("2001/02|2002/03|2010/11", days((2001, 1, 1), (2002, 1, 1), (2010, 1, 1))),
    "not seasons": ("2005/06|2005/07|2006/07", days((2005, 6, 1), (2005, 7, 1), (2006, 7, 1))),
}


@pytest.mark.parametrize("case", NUMBERS)
def test_cells_are_read_as_the_values_that_were_meant(write, case, tmp_path):
    cells, values = NUMBERS[case]
    path = write(as_csv(cells.split("|")))
    expected = smf.ols("y ~ x", pd.read_csv(path).assign(x=np.array(values, float))).fit()
    model = lw.fit(path, "y ~ x", save=tmp_path / "model.json")
    assert_allclose(list(estimates(model).values()), expected.params, rtol=1e-6)
    predicted = predictions(lw.load(tmp_path / "model.json"), path)
    assert_allclose(predicted[~np.isnan(predicted)], expected.fittedvalues, atol=1e-6)


@pytest.mark.parametrize(
    "labels",
    [
        "non-stop|1 stop|2 stops",
        "256GB|512GB|1TB",
        "< 1 year|2 years|3 years|10+ years",
        "01001|06037|36061",
        "01|06|36",
        "1|2|1,2|1,2,3",
        "NA|ZA|BW",
        "1:10|1:20|1:40",
        "*|**|***",
        "2D|3D|4D",
    ],
)
def test_labels_are_levels_as_they_were_written(write, labels):
    labels = labels.split("|")
    path = write(as_csv(labels * 4))
    model = lw.fit(path, "y ~ x - 1")
    means = pd.read_csv(path, dtype={"x": str}, keep_default_na=False).groupby("x").y.mean()
    assert estimates(model) == pytest.approx({f"x[{one}]": means[one] for one in labels})
    assert_allclose(predictions(model, path), means[labels * 4])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("1|2|1,2|2,3", r'row 4.*"1,2" could be a list.*--categorical "x" or --decimal ","'),
        ("15 kmpl|16 kmpl|18 km/kg", r'(?s)row 4.*"18 km/kg".*one unit.*--categorical.*--drop'),
        ("3|9|4|50+", r'(?s)row 5.*"50\+" is a bound.*--categorical.*--drop'),
        ("3|<5|14|9", '"<5" is a bound'),
        ("3 M|4|5 M", '"3 M" has a letter that could multiply it'),
        ("2 kb|500 b|3 kb", '"500 b" does not match'),
        ("08:30|09:15:20|10:00", '"08:30" could be hours and minutes, or minutes and seconds'),
    ],
)
def test_what_is_ambiguous_is_refused_without_advice_to_drop_rows(write, cells, message):
    path = write(as_csv(cells.split("|")))
    with pytest.raises(lw.DataError, match=message) as refusal:
        lw.fit(path, "y ~ x")
    assert "--na" not in str(refusal.value)
    assert lw.fit(path, "y ~ x", categorical=["x"]).to_dict()["rows"]["dropped"] == 0


def test_one_odd_cell_among_a_few_amounts_is_a_slip(write):
    with pytest.raises(lw.DataError, match='"oops" is not a number'):
        lw.fit(write(as_csv(["5 kg", "10 kg"] * 5 + ["oops"])), "y ~ x")


def test_padded_numbers_stay_numbers_by_their_name_or_use(write):
    cells = ["01", "02", "11"] * 3
    assert "month" in estimates(lw.fit(write(as_csv(cells, "month")), "y ~ month"))
    assert "log(x)" in estimates(lw.fit(write(as_csv(cells)), "y ~ log(x)"))


@pytest.mark.parametrize("streamed", [False, True])
def test_a_leading_zero_far_down_the_file_counts(write, monkeypatch, streamed):
    monkeypatch.setattr(content, "CHUNK_BYTES", 1 << 16)
    monkeypatch.setattr(delimited, "MEMORY_BYTES", 1 << 16 if streamed else 1 << 30)
    path = write(as_csv(["48201"] * 9_000 + ["36061", "01001"] * 5))
    assert list(estimates(lw.fit(path, "y ~ x"))) == ["(intercept)", "x[01001]", "x[36061]"]


@pytest.mark.parametrize(
    ("name", "cells", "are_numbers"),
    [
        ("x", [f"{age:02}" for age in range(1, 80)], True),
        ("x", [f"{bearing:03}" for bearing in range(10, 361, 10)], True),
        ("wind_dir", ["030", "170", "285"], True),
        ("AgeAtEntry", ["03", "17", "28"], True),
        ("age_group", ["01", "02", "03"], False),
        ("state", [f"{code:02}" for code in range(1, 57)], False),
        ("x", [f"{code:05}" for code in range(1001, 1040)], False),
        ("x", [f"{code**2:03}" for code in range(1, 30)], False),
    ],
)
def test_padded_quantities_are_told_from_codes(write, name, cells, are_numbers):
    model = lw.fit(write(as_csv(cells * 4, name)), f"y ~ {name}")
    assert (name in estimates(model)) == are_numbers


@pytest.mark.parametrize("is_typed", [False, True])
@pytest.mark.parametrize("name", ["price", "rent_per_month", "period", "YearMonth"])
def test_scattered_numbers_are_months_only_by_their_name(write, name, is_typed):
    numbers = [199001, 200002, 201010, 200505, 199912, 202003] * 2
    are_months = name in ("period", "YearMonth")
    values = days(*[(*divmod(one, 100), 1) for one in numbers]) if are_months else numbers
    rows = {name: numbers, "y": NOISE[:12]} if is_typed else write(as_csv(numbers, name))
    slope = estimates(lw.fit(rows, f"y ~ {name}"))[name]
    assert slope == pytest.approx(np.polyfit(values, NOISE[:12], 1)[0])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("plain_rows", [2, 20])
def test_fractions_and_percentages_in_separate_files_are_refused(tmp_path, suffix, plain_rows):
    def shards(plain):
        for name, cells in {"a": ["3%", "5%", "9%", "4%"], "b": [plain] * plain_rows}.items():
            frame = pl.DataFrame({"x": cells, "y": NOISE[: len(cells)]})
            getattr(frame, f"write_{suffix}")(tmp_path / f"{name}.{suffix}")
        return tmp_path

    with pytest.raises(lw.DataError, match="does not match the other cells"):
        lw.fit(shards(0.12), "y ~ x")
    assert "x" in estimates(lw.fit(shards(0.0), "y ~ x"))  # zero is the same on both scales


@pytest.mark.parametrize("streamed", [False, True])
def test_percentages_far_below_fractions_are_refused(write, monkeypatch, streamed):
    monkeypatch.setattr(content, "CHUNK_BYTES", 1 << 12)
    monkeypatch.setattr(delimited, "MEMORY_BYTES", 1 << 12 if streamed else 1 << 30)
    with pytest.raises(lw.DataError, match="does not match the other cells"):
        lw.fit(write(as_csv(["0.12"] * 3_000 + ["3%", "5%"] * 3_000)), "y ~ x")


def test_na_is_a_level_in_one_column_and_missing_in_another(write):
    rows = pd.DataFrame(
        {"x": ["NA", *NOISE[20:35]], "g": ["NA", "EMEA", "", "APAC"] * 4, "y": NOISE[:16]}
    )
    path = write(rows.to_csv(index=False))
    model = lw.fit(path, "y ~ x + g - 1")
    assert {"g[NA]", "g[(missing)]"} <= estimates(model).keys()
    assert model.metrics["train"]["rows"] == 15
    assert "g[NA]" not in estimates(lw.fit(path, "y ~ x + g - 1", na=["NA"]))


def test_new_rows_follow_the_durations_of_the_model(write):
    model = lw.fit(write(as_csv(["1:20:00", "2:00:00", "0:30:00"])), "y ~ x")
    expected = predictions(model, {"x": [1.5 / 24]})
    for cell in ("1h 30m", "90 min", timedelta(minutes=90), time(1, 30)):
        assert_allclose(predictions(model, pl.DataFrame({"x": [cell]})), expected)
    with pytest.raises(lw.DataError, match="is not a number"):
        lw.fit(write(as_csv([80, 120, 30])), "y ~ x").predict({"x": ["1:20:00"]})


def test_a_model_of_format_1_keeps_its_own_readings(tmp_path):
    """The release that made format 1 wrote the model, and the predictions beside it."""
    rows = FORMATS / "model-1-readings.csv"
    expected = pd.read_csv(rows).prediction
    model = lw.load(FORMATS / "model-1-readings.json")
    assert_allclose(predictions(model, rows), expected, rtol=1e-12)
    model.save(tmp_path / "again.json")
    assert_allclose(predictions(lw.load(tmp_path / "again.json"), rows), expected, rtol=1e-12)


def test_a_new_model_of_bare_numbers_takes_b_for_a_flag(write):
    model = lw.fit(write(as_csv([3, 9, 4])), "y ~ x")
    assert predictions(model, {"x": ["3 b"]}) == predictions(model, {"x": [3]})


@pytest.mark.parametrize(
    ("name", "formula", "expected"),
    [
        ("flag_b.tsv", "y ~ x", 0.937751),
        ("station.txt", "y ~ x", 0.937751),
        ("multi_select.csv", "y ~ x + C(g)", 0.940068),
        ("namibia.csv", "y ~ x + g", 0.942986),
        ("fips.csv", "y ~ x + fips", 0.940068),
        ("durations_text.csv", "y ~ half", 0.960404),
        ("yyyymm.csv", "y ~ x + month", 0.971999),
        ("mark_colon.csv", "y ~ x", 0.917131),
        ("stops.csv", "y ~ x + stops", 0.939579),
        ("gb_tb.csv", "y ~ disk", 0.071337),
    ],
)
def test_awkward_files(data, name, formula, expected):
    assert r_squared(lw.fit(data / "awkward" / name, formula)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "column", "spelling"),
    [
        ("month_2019M01.csv", "month", "%YM%m"),
        ("ons_month.csv", "month", "%Y %b"),
        ("season.csv", "season", "%Y/"),
    ],
)
def test_awkward_periods(data, name, column, spelling):
    path = data / "awkward" / name
    rows = pd.read_csv(path)
    rows[column] = pd.to_datetime(rows[column], format=spelling, exact=False)
    assert estimates(lw.fit(path, target="y")) == pytest.approx(estimates(lw.fit(rows, target="y")))


@pytest.mark.parametrize("name", ["multi_select.csv", "two_units.csv", "top_coded.csv"])
def test_awkward_files_that_are_refused(data, name):
    with pytest.raises(lw.DataError, match=r"(?s)row \d.*--categorical"):
        lw.fit(data / "awkward" / name, target="y")


@pytest.mark.parametrize(("trained", "given"), [("m", "ms"), ("mW", "MW")])
def test_every_letter_of_a_short_unit_counts_when_predicting(trained, given):
    model = lw.fit({"x": [f"{x} {trained}" for x in range(9)], "y": list(range(9))}, "y ~ x")
    with pytest.raises(lw.DataError, match=f"is in {given}, but the model"):
        model.predict({"x": [f"3 {given}"]})
