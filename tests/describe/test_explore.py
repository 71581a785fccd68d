import json

import numpy as np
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


@pytest.mark.parametrize("cells", [1 << 22, 1])
def test_the_figures_match_pandas_however_the_rows_are_cut(monkeypatch, cells):
    monkeypatch.setattr("leastwise.core.rows.BLOCK_CELLS", cells)
    monkeypatch.setattr("leastwise.core.rows.MERGE_ROWS_PER_COLUMN", 4)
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
