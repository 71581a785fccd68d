"""Sources that are read once give the model of the same simulated rows in one frame."""

import io
import sqlite3
import threading
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise.options import TableOptions
from leastwise.tables.sources import batches, frames
from leastwise.tables.sources.opening import open_table
from leastwise.tables.table import Request

ROWS = 300
RANDOM = np.random.default_rng(11)
FRAME = pl.DataFrame(
    {
        "x": RANDOM.normal(size=ROWS),
        "z": RANDOM.integers(0, 50, ROWS),
        "kind": RANDOM.choice(["a", "b", "c"], ROWS),
        "firm": RANDOM.integers(0, 25, ROWS),
        "day": RANDOM.permutation(ROWS),
        "w": RANDOM.uniform(1, 2, ROWS),
    }
).with_columns(y=20 + pl.col("x") + pl.col("z") / 10 + RANDOM.normal(size=ROWS))
FORMULA = "y ~ x + z + kind"


@pytest.fixture(params=["in memory", "on disk"])
def anywhere(request, monkeypatch):
    monkeypatch.setattr(batches, "FEWEST_SLICE_ROWS", 40)
    monkeypatch.setattr(batches, "FETCHED_CELLS", 0)
    if request.param == "on disk":
        monkeypatch.setattr(frames, "MEMORY_CELLS", 0)
        monkeypatch.setattr(frames, "STREAMED_CHUNK_CELLS", 1)
        monkeypatch.setattr(frames, "FEWEST_SLICE_ROWS", 100)


def sliced(frame=FRAME):
    return frame.iter_slices(110)


class OnlyArrow:
    def __arrow_c_stream__(self, requested_schema=None):
        return FRAME.to_arrow().to_reader(70).__arrow_c_stream__(requested_schema)


def refilled():
    """One array, filled again for each batch."""
    buffer = np.empty(100)
    for part in FRAME.iter_slices(100):
        buffer[:] = part["x"]
        yield part.to_dict() | {"x": buffer}


SOURCES = {
    "generator": sliced,
    "list": lambda: list(sliced()),
    "refilled": refilled,
    "reordered": lambda: iter([FRAME[:9], FRAME[:0], FRAME[9:, ::-1].to_pandas(), pd.DataFrame()]),
    "chunks": lambda: pd.read_csv(io.StringIO(FRAME.write_csv()), chunksize=70),
    "reader": lambda: FRAME.to_arrow().to_reader(70),
    "capsule": OnlyArrow,
    "relation": lambda: duckdb.from_arrow(FRAME.to_arrow()),
}


def assert_same(model, expected):
    ours = model.to_dict()
    theirs = expected.to_dict()
    assert ours["rows"] == theirs["rows"]
    for own, other in zip(ours["coefficients"], theirs["coefficients"], strict=True):
        for name, value in other.items():
            assert own[name] == (pytest.approx(value, rel=1e-8) if type(value) is float else value)
    for name, metrics in theirs["metrics"].items():
        assert ours["metrics"][name]["rmse"] == pytest.approx(metrics["rmse"], rel=1e-8)


@pytest.mark.parametrize("source", SOURCES)
def test_each_source(source, anywhere):
    expected = lw.fit(FRAME, FORMULA)
    assert_same(lw.fit(SOURCES[source](), FORMULA), expected)
    predicted = expected.predict(SOURCES[source](), keep=["day"])
    assert_allclose(predicted["prediction"], expected.predict(FRAME)["prediction"])
    assert_allclose(predicted["day"], FRAME["day"])
    kinds = {"chunks": pd.DataFrame, "reader": pa.Table}
    assert isinstance(predicted, kinds.get(source, pl.DataFrame))


def test_an_arrow_stream_needs_no_pyarrow(monkeypatch):
    monkeypatch.setattr(batches, "find_spec", lambda name: None)
    assert_same(lw.fit(SOURCES["relation"](), FORMULA), lw.fit(FRAME, FORMULA))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (FORMULA, {"std_errors": "hc3", "weights": "w", "where": "z > 4"}),
        (FORMULA, {"group": "firm", "penalty": "ridge"}),
        (FORMULA, {"loss": "huber", "split": "80/20"}),
        ("y ~ x + lag(x)", {"time": "day"}),
        ("log(y) ~ spline(x, 3)", {"missing": "impute"}),
        ("y ~ x | firm", {"cluster": "firm"}),
    ],
)
def test_options_that_reread_the_rows(formula, options, anywhere):
    model = lw.fit(sliced(), formula, **options)
    expected = lw.fit(FRAME, formula, **options)
    assert_same(model, expected)
    assert_allclose(model.residuals()["residual"], expected.residuals()["residual"], atol=1e-9)


def test_whatever_takes_a_table(anywhere):
    held_out = lw.fit(sliced(), FORMULA, test=sliced(FRAME[:150]))
    assert_same(held_out, lw.fit(FRAME, FORMULA, test=FRAME[:150]))
    assert_same(
        lw.Moments.compute(sliced(), FORMULA).fit(), lw.Moments.compute(FRAME, FORMULA).fit()
    )
    assert len(lw.explore(sliced(), target="y").columns) == len(lw.explore(FRAME, "y").columns)
    compared = lw.compare(sliced(), "y ~ x", FORMULA, test=sliced())
    assert str(compared) == str(lw.compare(FRAME, "y ~ x", FORMULA, test=FRAME))
    groups = lw.fit_groups(SOURCES["chunks"](), "y ~ x", by="kind").coefficients
    assert_allclose(groups["x"], lw.fit_groups(FRAME, "y ~ x", by="kind").coefficients["x"])
    windows = lw.fit_rolling(SOURCES["chunks"](), "y ~ x", window=50).coefficients
    assert_allclose(windows["x"], lw.fit_rolling(FRAME, "y ~ x", window=50).coefficients["x"])
    assert len(held_out._charts(sliced())) == len(held_out._charts(FRAME))


def test_repeated_names_and_rows_as_dicts():
    with closing(sqlite3.connect(":memory:")) as connection:
        FRAME.to_pandas().to_sql("t", connection, index=False)
        model = lw.fit(connection.execute("SELECT y, x, z AS x FROM t"), "y ~ .")
        assert model.coefficients["term"].to_list()[1:] == ["x", "x_2"]
        connection.row_factory = lambda _, row: dict(zip(FRAME.columns, row, strict=True))
        assert_same(lw.fit(connection.execute("SELECT * FROM t"), FORMULA), lw.fit(FRAME, FORMULA))
        with pytest.raises(lw.DataError, match="Execute a SELECT"):
            lw.fit(connection.cursor(), FORMULA)


def test_chunks_of_a_file_whose_types_change(anywhere):
    code = ["1", "2"] * 50 + ["1", "2", None, "1"] * 25 + ["1", "other"] * 50
    text = FRAME.with_columns(
        code=pl.Series(code), kind=pl.Series([None] * 100 + FRAME["kind"][100:].to_list())
    ).write_csv()
    formula = "y ~ factor(code) + kind"
    model = lw.fit(pd.read_csv(io.StringIO(text), chunksize=100), formula)
    assert_same(model, lw.fit(pd.read_csv(io.StringIO(text)), formula))


CELLS = [None, 1, 2**40, 2.5, Decimal("1.25"), "a", date(2020, 1, 2), datetime(2020, 1, 2, 3)]


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(st.sampled_from(CELLS), min_size=1, max_size=3), min_size=1, max_size=3))
def test_batches_keep_every_number_and_every_gap(anywhere, parts):
    table = open_table(({"c": cells} for cells in parts), TableOptions())
    found = []
    for chunk in table.chunks(Request(("c",))):
        numbers = chunk.typed_numbers("c")
        cells = chunk.series("c")
        pairs = zip(cells, cells if numbers is None else numbers, strict=True)
        found += [cell if number is None else number for cell, number in pairs]
    for cell, given_cell in zip(found, (cell for cells in parts for cell in cells), strict=True):
        if given_cell is None or isinstance(given_cell, int | float | Decimal):
            assert cell == given_cell
        else:
            assert str(cell).startswith(str(given_cell))


def test_it_is_drawn_once_on_the_callers_thread_and_leaves_no_file(anywhere, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    threads = []

    def watched():
        for batch in FRAME.to_arrow().to_batches(100):
            threads.append(threading.current_thread())
            yield batch

    reader = pa.RecordBatchReader.from_batches(FRAME.to_arrow().schema, watched())
    model = lw.fit(reader, FORMULA, std_errors="hc3")
    assert len(model.residuals()) == ROWS
    assert threads == [threading.current_thread()] * 3
    assert not list(tmp_path.iterdir())
    with pytest.raises(lw.DataError, match="read already"):
        lw.fit(reader, FORMULA)


def failing():
    yield FRAME
    raise ConnectionError("the line went dead")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda: iter([]), "No rows came from the stream"),
        (lambda: iter([FRAME[:0]]), "it is empty"),
        (lambda: [FRAME, FRAME.rename({"z": "q"})], 'batch 2: it lacks "z" and adds "q"'),
        (failing, "failed after 300 rows, with ConnectionError: the line went dead"),
        (lambda: iter([(1, 2)]), "one is of type tuple"),
        (lambda: duckdb.sql("SELECT 1 AS y, INTERVAL 1 MONTH AS x"), '"x" is a calendar interval'),
    ],
)
def test_refusals(source, message, anywhere):
    with pytest.raises(lw.DataError, match=message):
        lw.fit(source(), FORMULA)
