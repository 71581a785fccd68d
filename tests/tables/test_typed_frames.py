"""A frame's values keep their types, on the way in and on the way out."""

import json
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from oracle import A, B, Y, column, exact_fit, messages, terms

import leastwise as lw
from leastwise.tables.sources import json_rows

INTERCEPT, SLOPE = map(float, exact_fit(B[:, None], Y))
WHOLE = B.astype(int)
IN_INDIA = pd.Series(pd.to_datetime(WHOLE, unit="D", utc=True)).dt.tz_convert("+05:30")
PAST_FLOATS = 2**53 + 1


@pytest.fixture(scope="module")
def model():
    return lw.fit({"x": B, "y": Y}, "y ~ x")


def assert_is_the_line(data):
    assert_allclose(column(lw.fit(data, "y ~ x")), [INTERCEPT, SLOPE], rtol=1e-9)


@pytest.mark.parametrize("first", [1, None, "1", np.int8(1), Decimal(1)])
def test_a_late_cell_keeps_its_value(model, first):
    cells = [first] * 200 + [1.9]
    for data in ([{"x": x} for x in cells], {"x": cells}, {"x": np.array(cells, object)}):
        assert model.predict(data)["prediction"][-1] == pytest.approx(INTERCEPT + 1.9 * SLOPE)


def test_a_late_key_or_time_of_day_is_read(model):
    assert model.predict([{"z": 0}] * 200 + [{"x": 2}])["prediction"].null_count() == 200
    cells = [date(2024, 1, 1)] * 200 + [datetime(2024, 1, 1, 12)]
    rows = [{"x": 1, "when": cell} for cell in cells]
    assert model.predict(rows, keep="when")["when"][-1] == cells[-1]


@pytest.mark.parametrize("kind", [dict, pd.DataFrame])
def test_numbers_among_text_keep_their_values(kind):
    cells = [*(B[:-1] + 0.125).tolist(), "4,125"]
    model = lw.fit(kind({"x": cells, "area": ["12,5 m²"] * 8, "y": Y}), "y ~ x")
    assert_allclose(column(model), [INTERCEPT - 0.125 * SLOPE, SLOPE])


@pytest.mark.parametrize("form", ["array", "lines", "many lines"])
def test_numbers_among_text_keep_their_values_in_json(write, monkeypatch, form):
    cells = zip([*(B + 0.125), "n/a"], [*Y, 1], strict=True)
    rows = [{"x": x, "area": "12,5 m²", "y": y} for x, y in cells]
    text = json.dumps(rows) if form == "array" else "\n\n".join(map(json.dumps, rows))
    if form == "many lines":
        monkeypatch.setattr(json_rows, "MEMORY_BYTES", 1)
    assert_allclose(column(lw.fit(write(text), "y ~ x")), [INTERCEPT - 0.125 * SLOPE, SLOPE])


def test_a_category_of_numbers_keeps_their_values(model):
    labels = pd.Categorical([*(Y + 0.125), None])
    frame = pd.DataFrame({"x": [*B, 1], "area": "12,5 m²", "y": labels})
    assert_allclose(column(lw.fit(frame, "y ~ x")), [INTERCEPT + 0.125, SLOPE])
    predicted = model.predict(frame.assign(x=labels))["prediction"]
    assert_allclose(predicted, [*(INTERCEPT + (Y + 0.125) * SLOPE), np.nan])


@pytest.mark.parametrize("cells", [["1.5", "0.125"], ["1e60", "1"], ["1", "0." + "3" * 50]])
def test_decimals_keep_every_digit(model, cells):
    decimals = [Decimal(cell) for cell in cells]
    kept = model.predict({"x": [1, 2], "k": decimals}, keep="k")["k"]
    assert [Decimal(cell) for cell in kept] == decimals


def test_series_are_aligned():
    x = pd.Series([*B, 99.0], index=list("abcdefghi"))
    y = pd.Series([*Y, 99.0], index=list("abcdefghj"))[::-1]
    assert_is_the_line({"x": x, "y": y})
    assert_is_the_line({"x": pd.Series(B, [0] * 8), "y": pd.Series(Y, [0] * 8)})
    with pytest.raises(lw.DataError, match="cannot be aligned"):
        lw.fit({"x": pd.Series(B, [0] * 8), "y": pd.Series(Y)}, "y ~ x")


COLUMNS = {
    "at +05:30": IN_INDIA,
    "objects at +05:30": IN_INDIA.astype(object),
    "differing zones": [
        day.astimezone(timezone(timedelta(hours=at))) for at, day in enumerate(IN_INDIA)
    ],
    "seconds": WHOLE.astype("datetime64[D]").astype("datetime64[s]"),
    "a duration in hours": (24 * WHOLE).astype("timedelta64[h]"),
    "objects": B.astype(object),
    "long doubles": B.astype(np.longdouble),
    "decimals": [Decimal(b) for b in B],
    "UInt128": pl.Series(WHOLE).cast(pl.UInt128),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_of_any_type_is_read(name):
    data = {"x": COLUMNS[name], "y": Y}
    assert_is_the_line(data)
    assert len(terms(lw.fit(data, "y ~ C(x)"))) == len(Y)


def test_times_at_an_offset_are_read_from_any_source(tmp_path, model):
    frame = pd.DataFrame({"x": IN_INDIA, "y": Y})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_feather(tmp_path / "t.arrow")
    for data in (frame, pa.table(frame), tmp_path / "t.parquet", tmp_path / "t.arrow"):
        assert_is_the_line(data)
    model.predict(frame.assign(x=B, t=IN_INDIA), keep="t", output=tmp_path / "out.csv")
    assert list(pd.to_datetime(pd.read_csv(tmp_path / "out.csv")["t"])) == list(IN_INDIA)


def test_a_duration_is_a_level_as_a_clock_shows_it():
    frame = pl.DataFrame({"x": [timedelta(hours=1.5)] * 5 + [timedelta(hours=27)] * 3, "y": Y})
    model = lw.fit(frame, "y ~ C(x)")
    assert terms(model)[1] == "x[27:00:00]"
    assert_allclose(column(model), [Y[:5].mean(), Y[5:].mean() - Y[:5].mean()])


@pytest.mark.parametrize("name", ["__index_level_0__", "__index_level_1__", "__null_dask_index__"])
def test_a_stored_index_is_no_feature(tmp_path, name):
    pl.DataFrame({"x": B, "y": Y, name: A[::-1] ** 2}).write_parquet(tmp_path / "t.parquet")
    model = lw.fit(tmp_path / "t.parquet", target="y")
    assert_allclose(column(model), [INTERCEPT, SLOPE])
    assert name in messages(model, "left_out")


@pytest.mark.parametrize("shuffled", [0, 1])
def test_an_index_may_be_stored_in_only_some_files(tmp_path, shuffled):
    frame = pd.DataFrame({"x": B, "y": Y})
    for at, half in enumerate([frame[:4], frame[4:]]):
        rows = half.iloc[[2, 0, 1, 3]] if at == shuffled else half
        rows.to_parquet(tmp_path / f"{at}.parquet")
    assert_allclose(column(lw.fit(tmp_path, target="y")), [INTERCEPT, SLOPE])


def awkward_frame():
    columns = {
        "id": pd.array([PAST_FLOATS, None], "Int64"),
        "zoned": pd.date_range("2024-01-01", periods=2, tz="Europe/Paris"),
        "offset": IN_INDIA.array[:2],
        "fine": pd.to_datetime([1, 2], unit="ns"),
        "level": pd.Categorical([3, 1], ordered=True),
        "month": pd.period_range("2024-01", periods=2, freq="M"),
        "flag": pd.array([True, None], "boolean"),
        "list": [[1, 2], []],
        "x": np.array([1, 2], np.int8),
    }
    return pd.DataFrame(columns, index=[7, 7])


def test_kept_columns_are_unchanged(model):
    frame = awkward_frame()
    names = list(frame)
    pd.testing.assert_frame_equal(model.predict(frame, keep=names)[names], frame)
    table = pa.table(frame.drop(columns="month").reset_index(drop=True))
    predicted = model.predict(table, keep=table.column_names)
    assert predicted.select(table.column_names).equals(table)


@pytest.mark.framework("dask")
def test_kept_columns_of_a_dask_frame_are_unchanged(model):
    import dask.dataframe

    frame = awkward_frame()[["id", "offset", "x"]].reset_index(drop=True)
    predicted = model.predict(dask.dataframe.from_pandas(frame, 2), keep=list(frame)).compute()
    pd.testing.assert_frame_equal(predicted[list(frame)], frame)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "json", "parquet", "arrow"])
def test_any_kept_column_can_be_written(model, tmp_path, suffix):
    frame = awkward_frame().assign(took=timedelta(hours=-1.5), raw=b"\xff", odd=[1.5, "a"])
    path = tmp_path / f"out.{suffix}"
    model.predict(frame, keep=list(frame), output=path)
    read = {"jsonl": pl.read_ndjson, "arrow": pl.read_ipc}.get(suffix)
    written = (read or getattr(pl, f"read_{suffix}"))(path)
    assert written["id"].to_list() == [PAST_FLOATS, None]
    if suffix == "csv":
        assert json.loads(written["list"][0]) == [1, 2]
        assert written["took"][0] == "-1:30:00"
        assert written["fine"][0].endswith(".000000001")


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (1, 2.5, [1.0, 2.5]),
        (None, 2, [None, 2]),
        (1, "a", ["1", "a"]),
        (PAST_FLOATS, 2.5, [str(PAST_FLOATS), "2.5"]),
        (date(2024, 1, 1), 2, ["2024-01-01", "2"]),
    ],
)
def test_a_kept_column_may_differ_in_type_between_files(model, tmp_path, first, second, expected):
    paths = [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    for path, cell in zip(paths, (first, second), strict=True):
        pl.DataFrame({"x": [1.0], "id": [cell]}).write_parquet(path)
    assert model.predict(paths, keep="id")["id"].to_list() == expected
    model.predict(paths, keep="id", output=tmp_path / "out.json")
    assert pl.read_json(tmp_path / "out.json")["id"].to_list() == expected
    with pytest.raises(lw.DataError, match='Column "id" is of type'):
        model.predict(paths, keep="id", output=tmp_path / "out.parquet")
