"""--where gives what a table that holds only those rows would give."""

import json
import shlex

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import leastwise as lw


def simulated(count=160, seed=0):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "year": random.integers(1995, 2006, count),
            "region": random.choice(["north", "south", "east", "west"], count),
            "x": random.normal(2, 2, count).round(3),
            "z": random.uniform(1, 9, count).round(3),
            "w": random.uniform(0.5, 2, count).round(2),
            "open": random.random(count) < 0.6,
            "day": pd.date_range("2020-01-01", periods=count, freq="5D").astype(str),
            "firm": random.integers(0, 20, count),
        }
    )
    rows["y"] = (20 + rows.x + 0.1 * rows.z**2 + random.normal(0, 1, count)).round(3)
    rows.loc[::13, "x"] = np.nan
    rows.loc[5::17, "region"] = None
    return rows


ROWS = simulated()
HAS_REGION = ROWS.region.notna()
CONDITIONS = {
    "year >= 2000": ROWS.year >= 2000,
    "z > 2 and region != 'north'": (ROWS.z > 2) & (ROWS.region != "north") & HAS_REGION,
    "region in ('north', 'East')": ROWS.region.isin(["north", "east"]),
    "not (x < 1)": ROWS.x >= 1,
    "x > 3 | year < 2001": (ROWS.x > 3) | (ROWS.year < 2001),
    "x > 0 and log(x) < 1.3": (ROWS.x > 0) & (ROWS.x < np.exp(1.3)),
    "open": ROWS.open,
    "day >= '2020-10-01'": ROWS.day >= "2020-10-01",
    "y / z > 4": ROWS.y / ROWS.z > 4,
}
FITS = [
    ("y ~ x + region", {}),
    ("boxcox(y) ~ x * z + C(year)", {"missing": "impute", "weights": "w"}),
    ("y ~ x + z + region", {"split": "70/30", "penalty": "lasso"}),
    ("y ~ x + z", {"time": "day"}),
    ("y ~ x + z", {"group": "firm"}),
    (None, {"target": "y"}),
]


def comparable(result):
    """Without what names the condition, or numbers the rows as the whole table does."""
    document = result.to_dict()
    document.pop("where", None)
    document["findings"] = [
        (finding["kind"], finding["terms"], finding.get("evidence"))
        for finding in document["findings"]
        if finding["kind"] != "where"
    ]
    return document


def notes(result):
    return [finding.message for finding in result.findings if finding.kind == "where"]


def estimates(model):
    return [row["estimate"] for row in model.to_dict()["coefficients"]]


@settings(max_examples=15)
@given(st.sampled_from(list(CONDITIONS)), st.sampled_from(FITS), st.integers(0, 3))
def test_a_fit_is_that_of_only_those_rows(where, fit, seed):
    formula, options = fit
    chosen = lw.fit(ROWS, formula, where=where, seed=seed, **options)
    alone = lw.fit(ROWS[CONDITIONS[where]], formula, seed=seed, **options)
    assert comparable(chosen) == comparable(alone)


@pytest.mark.parametrize("where", CONDITIONS)
def test_a_file_is_explored_as_only_those_rows(where, write):
    whole = write(ROWS.to_csv(index=False))
    part = write(ROWS[CONDITIONS[where]].to_csv(index=False), "part.csv")
    explored = lw.explore(whole, "y", where=where)
    assert comparable(explored) == comparable(lw.explore(part, "y"))
    assert explored.to_dict()["where"] == where


def assert_same_fit(model, expected):
    assert model.to_dict()["rows"] == expected.to_dict()["rows"]
    assert_allclose(estimates(model), estimates(expected), rtol=1e-10)
    assert model.to_dict()["metrics"]["cv"] == pytest.approx(expected.to_dict()["metrics"]["cv"])


LATE = "day >= '2021-01-01' and region != 'west'"  # no early chunk has such a row
LATE_ROWS = ROWS[(ROWS.day >= "2021-01-01") & (ROWS.region != "west") & HAS_REGION]


def test_a_streamed_file_has_the_same_folds(write, monkeypatch):
    expected = lw.fit(LATE_ROWS, "y ~ x + region")
    monkeypatch.setattr("leastwise.tables.sources.frames.MEMORY_CELLS", 0)
    monkeypatch.setattr("leastwise.tables.sources.frames.STREAMED_CHUNK_CELLS", 100)
    monkeypatch.setattr("leastwise.tables.sources.frames.FEWEST_SLICE_ROWS", 10)
    path = write("", "rows.parquet")
    pl.from_pandas(ROWS).write_parquet(path, row_group_size=20)
    assert_same_fit(lw.fit(path, "y ~ x + region", where=LATE), expected)


@pytest.mark.framework("dask")
def test_several_files_and_a_dask_frame_have_the_same_folds(write):
    import dask.dataframe

    expected = lw.fit(LATE_ROWS, "y ~ x + region")
    paths = [write(ROWS[at : at + 40].to_csv(index=False), f"{at}.csv") for at in (0, 40, 80, 120)]
    assert_same_fit(lw.fit(paths, "y ~ x + region", where=LATE), expected)
    partitioned = dask.dataframe.from_pandas(ROWS, npartitions=5)
    assert_same_fit(lw.fit(partitioned, "y ~ x + region", where=LATE), expected)


def test_rows_left_out_are_counted_apart_from_missing_data():
    model = lw.fit(ROWS, "y ~ z", where="x > 3", missing="error")
    kept = (ROWS.x > 3).sum()
    assert model.to_dict()["rows"] == {"read": kept, "used": kept, "dropped": 0}
    assert notes(model) == [
        f"--where left out {160 - kept} of 160 rows. For 13 of those, the condition has no value."
    ]
    assert "dropped_rows" not in [finding.kind for finding in model.findings]


def test_nothing_in_a_row_that_is_left_out_is_an_error(write):
    path = write("g,x,w,y\na,1,1,2\nb,-1,-1,oops\na,2,1,5\na,4,2,6\nb,inf,1,\na,7,1,9\na,0,1,1\n")
    assert (
        lw.fit(path, "y ~ log(x + 1)", weights="w", where="g == 'a'").to_dict()["rows"]["used"] == 5
    )
    with pytest.raises(lw.DataError, match='row 8, column "x"'):
        lw.fit(path, "y ~ log(x)", where="g == 'a'")


def test_a_column_of_codes_with_a_word_among_them_is_matched_as_labels():
    rows = ROWS.assign(firm=["x9", *map(str, ROWS.firm[1:])])
    model = lw.fit(rows, "y ~ z", where="firm not in ('x9', 3)")
    assert model.to_dict()["rows"]["used"] == (ROWS.firm[1:] != 3).sum()


def test_held_out_tables_are_filtered_and_may_lack_a_level():
    other = simulated(60, seed=1).query("region != 'east'")
    where = "region in ('north', 'east')"
    model = lw.fit(ROWS, "y ~ z", where=where, test=other, validation=other)
    north = other[other.region == "north"]
    alone = lw.fit(ROWS[ROWS.region.isin(["north", "east"])], "y ~ z", test=north, validation=north)
    assert comparable(model) == comparable(alone)
    assert f"of {len(other)} rows of the test table" in notes(model)[2]
    with pytest.raises(lw.DataError, match="No row of the test frame meets"):
        lw.fit(ROWS, "y ~ z", where="region == 'east'", test=other)
    with pytest.raises(lw.LeastwiseError, match="region"):
        lw.fit(ROWS, "y ~ z", where=where, test=other[["y", "z"]])


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("region == 'nort'", 'no level "nort". Did you mean "north"'),
        ("region not in ('north', 'sooth')", 'Did you mean "south"'),
        ("region == north", "Put a level in quotes"),
        ("year = 2000", "=="),
        ("yeer > 2000", 'Did you mean "year"'),
        ("year > 2050", 'No row of the frame meets --where "year > 2050". It has 160 rows.'),
        ("year", "needs a condition"),
        ("region", "is a category"),
        ("region > 3", "is a category"),
        ("day > 2020", "Write a date in quotes"),
        ("boxcox(z) > 1", "learns from the rows"),
        ("", "In --where, at its end"),
        (True, "must be text"),
    ],
)
def test_refusals(where, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.fit(ROWS, "y ~ z", where=where)


def test_it_is_recorded_and_does_not_filter_predictions(run, write, tmp_path):
    path = write(ROWS.to_csv(index=False))
    where = "year >= 2000 and region == 'north'"
    saved = tmp_path / "model.json"
    _, output, _ = run("fit", path, "y ~ z", "--where", where, "--json", "--save", saved)
    assert json.loads(output)["where"] == where
    model = lw.load(saved)
    assert model.to_dict()["where"] == where
    assert f"rows where {where}." in repr(model)
    assert np.isfinite(model.predict(ROWS[["z"]])["prediction"]).sum() == len(ROWS)
    assert run("predict", saved, path, "--where", where)[0] != 0
    assert shlex.join(["--where", where]) in lw.fit(path, "y ~ z", where=where)._command


def test_a_sweep():
    grid = {"batch_sizes": "full", "learning_rates": [0.3], "epochs": 20}
    swept = lw.sweep(ROWS, "y ~ z", where="year >= 2000", **grid).to_dict()
    alone = lw.sweep(ROWS[ROWS.year >= 2000], "y ~ z", **grid).to_dict()
    assert swept["direct"] == alone["direct"]
    assert swept["where"] == "year >= 2000"


def test_moments_keep_their_conditions(tmp_path):
    lw.Moments.compute(ROWS, "y ~ z", where="year >= 2000").save(tmp_path / "late.json")
    late = lw.Moments.load(tmp_path / "late.json")
    assert late.fit().to_dict()["where"] == "year >= 2000"
    both = (late + lw.Moments.compute(ROWS, "y ~ z", where="year < 2000")).fit()
    assert_allclose(estimates(both), estimates(lw.fit(ROWS, "y ~ z")), rtol=1e-10)
    assert "where" not in both.to_dict()
    assert '"year >= 2000", "year < 2000"' in notes(both)[0]


@pytest.mark.parametrize("as_text", [False, True])
def test_a_time_equals_itself(as_text):
    times = pd.Series(pd.date_range("1969-12-30", periods=40, freq="173min"))
    rows = {"t": times.astype(str) if as_text else times}
    named = ", ".join(f"'{time}'" for time in times)
    assert lw.explore(rows, where=f"t in ({named})").to_dict()["rows"] == 40
