import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import simulated_table

import leastwise as lw
from leastwise.describe.table import describe
from leastwise.options import ExploreOptions

FRAME = simulated_table(400)
FRAME.loc[::7, "price"] = np.nan
FRAME.loc[::5, "area"] = np.nan
FRAME.loc[3, "zone"] = None
FRAME["area"] += 1e9
NUMBERS = ["price", "area", "w", "y"]


@pytest.fixture(params=[1 << 22, 1], ids=["whole", "in chunks"])
def any_cut(request, monkeypatch):
    monkeypatch.setattr("leastwise.core.rows.BLOCK_CELLS", request.param)
    monkeypatch.setattr("leastwise.core.rows.MERGE_ROWS_PER_COLUMN", 4)


def related_columns():
    x, noise = np.random.default_rng(0).standard_normal((2, 400))
    return pd.DataFrame({"x": x, "y": x + noise})


def test_the_figures_match_pandas_however_the_rows_are_cut(any_cut):
    explored = lw.explore(FRAME, target="y")
    columns = explored.columns.set_index("name")
    kinds = ["number", "number", "category", "number", "date", "number", "number"]
    assert columns.kind.tolist() == kinds
    assert columns.missing.tolist() == FRAME.isna().sum().tolist()
    assert columns.distinct.tolist() == FRAME.nunique().tolist()
    assert_allclose(
        columns.loc[NUMBERS, ["mean", "sd", "min", "q1", "median", "q3", "max"]],
        FRAME[NUMBERS].describe().T.iloc[:, 1:],
        rtol=1e-10,
    )
    assert_allclose(explored.correlations.loc[NUMBERS, NUMBERS], FRAME[NUMBERS].corr(), atol=1e-9)


def test_a_far_column_that_begins_late_keeps_its_digits(any_cut):
    frame = related_columns()
    frame.loc[:100, "x"] = np.nan
    frame["x"] += 1e9
    near = frame - [1e9, 0]
    explored = lw.explore(frame)
    assert_allclose(explored.columns.sd, near.std(), rtol=1e-12)
    assert_allclose(explored.correlations, near.corr(), rtol=1e-12)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_units_change_no_correlation(any_cut, unit):
    frame = related_columns()
    assert_allclose(lw.explore(frame * unit).correlations, frame.corr(), rtol=1e-12)


@pytest.mark.parametrize("level", [0.1, 0.3, 0.7, 1.1])
def test_a_column_that_is_constant_beside_another_has_no_correlation_with_it(any_cut, level):
    frame = related_columns()
    frame.loc[100:, "x"] = level
    frame.loc[:99, "y"] = np.nan
    assert_allclose(lw.explore(frame).correlations, [[1, np.nan], [np.nan, 1]])


@pytest.mark.parametrize("row", [0, 300])
def test_an_infinite_cell_makes_its_column_unreadable_wherever_it_is(any_cut, row):
    frame = related_columns()
    frame.loc[[row, 399], "x"] = np.inf
    place = f'row {row + 1}, column "x": the value is infinite'
    explored = lw.explore(frame)
    assert explored.columns.kind.tolist() == ["unreadable", "number"]
    assert explored.correlations.columns.tolist() == ["y"]
    assert place in explored.findings[0].message
    with pytest.raises(lw.DataError, match=place):
        lw.explore(frame, target="x")


def test_a_column_that_cannot_be_read_is_described_with_the_reason(run, write):
    status, output, _ = run("explore", write("x,z,empty\n1,5,\n2,6,\noops,8,\n4,9,\n"), "--json")
    result = json.loads(output)
    assert status == 0
    assert [column["kind"] for column in result["columns"]] == ["unreadable", "number", "number"]
    assert 'row 4, column "x": "oops"' in result["findings"][0]["message"]


def test_a_column_with_no_correlation_at_all_is_the_least_relevant():
    table = {"none": [-1, 1, -1, 1], "slight": [-1, 1, -0.8, 1.2], "y": [-1, -1, 1, 1]}
    description = describe(table, ExploreOptions(target="y"))
    assert description.with_target("none") == 0
    assert description.by_relevance(with_categories=False) == ["slight", "none"]


def test_what_is_neither_a_name_nor_a_list_is_refused():
    with pytest.raises(lw.OptionError, match="drop must be text or a list of texts, not a slice"):
        lw.explore(FRAME, drop=slice(2))
