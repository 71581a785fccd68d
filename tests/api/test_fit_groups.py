"""The keys, the frames, the files and the refusals of a fit for each group."""

from datetime import date, datetime
from decimal import Decimal
from importlib import import_module

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import leastwise as lw

GROUP = np.tile([2, 0, 1], 5)  # its slope is its number
X = np.arange(15.0) ** 1.5
NUMBERS = pl.DataFrame({"x": X, "y": GROUP * X + 1})
FRAME = NUMBERS.with_columns(g=GROUP, h=GROUP % 2)


@pytest.mark.parametrize(
    "keys",
    [
        pl.Series([-3, 9, 10], dtype=pl.Int8),
        pl.Series([1, 2, 2**64 - 1], dtype=pl.UInt64),
        pl.Series([-0.5, 2.5, 10.0]),
        pl.Series([1.0, 2.0, 10.0], dtype=pl.Float32),
        pl.Series([Decimal("2.50"), Decimal("10.00"), Decimal("11.25")]),
        pl.Series(["1", "2", "10"]),
        pl.Series([" a", "B", "c  d"]),
        pl.Series(["a", "b", "c"], dtype=pl.Categorical),
        pl.Series(["low", "mid", "high"], dtype=pl.Enum(["low", "mid", "high"])),
        pl.Series([date(1999, 12, 31), date(2000, 1, 1), date(2024, 2, 29)]),
        pl.Series([datetime(2024, 1, 1, at) for at in range(3)]).dt.replace_time_zone("Asia/Tokyo"),
    ],
    ids=lambda keys: str(keys.dtype),
)
def test_keys_keep_their_type_and_come_in_order(keys):
    fits = lw.fit_groups(NUMBERS.with_columns(g=keys.gather(GROUP)), "y ~ x", by="g")
    for frame in (fits.coefficients, fits.std_errors, fits.statistics):
        assert_frame_equal(frame.select("g"), keys.to_frame("g"))
    assert_allclose(fits.coefficients["x"], [0, 1, 2], atol=1e-12)


@pytest.mark.parametrize(
    "keys",
    [
        pd.Series([3, 5, 8], dtype="int32"),
        pd.Series(["a", "b", "c"]),
        pd.Series([3, 5, 8], dtype="category"),
        pd.Series(pd.cut([1, 5, 20], [0, 2, 10, 30])),
        pd.Series(pd.period_range("2024-01", periods=3, freq="M")),
        pd.Series(pd.date_range("2024-01-01", periods=3, tz="Europe/Paris")),
        pd.Series([date(2024, 1, day) for day in (1, 2, 3)]),
    ],
    ids=lambda keys: str(keys.dtype),
)
def test_results_join_back_to_a_pandas_frame(keys):
    frame = NUMBERS.to_pandas().assign(g=keys.take(GROUP).reset_index(drop=True))
    frame.index = frame.index[::-1]
    slopes = lw.fit_groups(frame, "y ~ x", by="g", where="x > 1").coefficients
    assert slopes["g"].dtype == keys.dtype
    assert_allclose(frame[["g"]].merge(slopes, how="left")["x"], GROUP, atol=1e-12)


def test_results_join_back_to_an_arrow_table():
    pyarrow = pytest.importorskip("pyarrow")
    table = pyarrow.table({"g": [f"s{at}" for at in GROUP], "x": X, "y": GROUP * X})
    assert table.join(lw.fit_groups(table, "y ~ x", by="g").statistics, "g")["rows"].null_count == 0


@pytest.mark.parametrize(
    ("cells", "keys"),
    [
        (["2", "9", "10"], [2, 9, 10]),
        (["0.5", "2.5", "10.5"], [0.5, 2.5, 10.5]),
        (["007", "010", "7"], ["007", "010", "7"]),
        (["DE", "FR", "NA"], ["DE", "FR", "NA"]),
    ],
)
def test_a_text_file_gives_numbers_only_where_nothing_is_lost(cells, keys, write):
    path = write(NUMBERS.with_columns(g=pl.Series(cells).gather(GROUP)).write_csv())
    slopes = lw.fit_groups(path, "y ~ x", by="g").coefficients
    assert slopes["g"].to_list() == keys
    assert_allclose(slopes["x"], [0, 1, 2], atol=1e-12)


def test_a_text_file_gives_truth_values(write):
    path = write(NUMBERS.with_columns(g=GROUP > 0).write_csv())
    assert lw.fit_groups(path, "y ~ x", by="g").statistics["g"].to_list() == [False, True]


@pytest.mark.framework("distributed")
def test_times_from_a_dask_frame_keep_their_zone():
    times = pd.date_range("2024-01-01", periods=3, tz="Europe/Paris")
    frame = NUMBERS.to_pandas().assign(g=times[GROUP])
    pieces = import_module("dask.dataframe").from_pandas(frame, npartitions=2)
    assert lw.fit_groups(pieces, "y ~ x", by="g").statistics["g"].to_list() == times.to_list()


def test_keys_may_be_derived():
    days = pl.Series([date(2023, 2, 1), date(2023, 4, 9), date(2024, 1, 5)])
    frame = NUMBERS.with_columns(d=days.gather(GROUP))
    slopes = lw.fit_groups(frame, "y ~ x", by=["year(d)", "month(d)"]).coefficients
    assert slopes[:, :2].rows() == [(2023, "Feb"), (2023, "Apr"), (2024, "Jan")]
    assert_allclose(slopes["x"], [0, 1, 2], atol=1e-12)
    lagged = lw.fit_groups(frame, "y ~ lag(x)", by="year(d)")
    assert lagged.statistics["rows"].to_list() == [9, 4]


def test_spellings_that_make_one_group_are_noted():
    frame = NUMBERS.with_columns(g=pl.Series(["ab", "AB", "c"]).gather(GROUP))
    fits = lw.fit_groups(frame, "y ~ x", by="g")
    assert fits.statistics.select("g", "rows").rows() == [("ab", 10), ("c", 5)]
    assert [finding.kind for finding in fits.findings if finding.terms == ("g",)] == [
        "merged_levels"
    ]
    assert len(lw.fit_groups(frame, "y ~ x", by="g", case_sensitive=True)) == 3
    numbered = NUMBERS.with_columns(g=pl.Series(["1", "1.0", "2"]).gather(GROUP))
    assert "make one group" in lw.fit_groups(numbered, "y ~ x", by="g").findings[-1].message


def test_a_key_is_no_feature_unless_it_is_named():
    fits = lw.fit_groups(FRAME, target="y", by=["g", "h"])
    assert fits.coefficients.columns == ["g", "h", "(intercept)", "x"]


def test_no_two_columns_share_a_name(tmp_path):
    frame = FRAME.with_columns(rows=X**2, note=pl.col("h"))
    path = tmp_path / "fits.parquet"
    fits = lw.fit_groups(frame, "y ~ rows + g", by=["g", "note"], output=path)
    assert fits.coefficients.columns == ["g_key", "note_key", "(intercept)", "rows", "g"]
    assert fits.statistics.columns[:3] == ["g_key", "note_key", "rows"]
    assert pl.read_parquet(path).columns[-4:-3] == ["rows_"]


def test_the_command_writes_one_safe_table(run, write, tmp_path):
    path = write(FRAME.with_columns(g=pl.format("=A{}", "g")).write_csv())
    output = tmp_path / "fits.csv"
    status, _, errors = run("groups", path, "y ~ x", "--by", "h", "--by", "g", "--output", output)
    assert status == 0, errors
    table = pl.read_csv(output)
    assert table.columns == [
        *("h", "g", "(intercept)", "x", "(intercept)_std_error", "x_std_error"),
        *("rows", "r_squared", "residual_std_error", "note"),
    ]
    assert table["g"].to_list() == ["'=A0", "'=A2", "'=A1"]
    assert_allclose(table["x"], [0, 2, 1], atol=1e-12)

    before = path.read_bytes()
    assert run("groups", path, "--target", "y", "--by", "g", "--output", path)[0] == 2
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x", {"by": []}, "with --by"),
        ("y ~ x", {"by": "gg"}, 'no column "gg"'),
        ("y ~ x", {"by": ["g", "G"]}, "twice"),
        ("y ~ x", {"by": "lag(g)"}, "--by cannot use"),
        ("y ~ x", {"by": "year(g)"}, "needs dates"),
        ("y ~ x | h", {}, "cannot be absorbed"),
        ("y ~ 1 | x ~ h", {}, "Instruments cannot"),
        ("y ~ x", {"penalty": "lasso", "strength": 1}, "ridge"),
        ("y ~ x", {"penalty": "ridge"}, "--strength"),
        ("y ~ x", {"strength": 1}, "needs a penalty"),
        ("y ~ x", {"penalty": "ridge", "strength": 1, "std_errors": "hc3"}, "no meaning"),
        ("y ~ x", {"std_errors": "cluster"}, "hc3"),
        ("y ~ x", {"time": "x"}, "--time serves only"),
        ("y ~ x", {"panel": "h"}, "--panel serves only"),
        ("y ~ x", {"folds": 5}, "folds is an option of fit"),
        ("y ~ x", {"group": "g"}, "Name the groups with by"),
        ("y ~ absent", {"output": "fits.xlsx"}, "Cannot write"),
    ],
)
def test_what_has_no_meaning_is_refused(formula, options, words):
    with pytest.raises(lw.LeastwiseError, match=words):
        lw.fit_groups(FRAME, formula, **{"by": "g"} | options)
