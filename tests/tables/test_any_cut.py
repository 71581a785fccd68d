"""One random table gives one model and one count of rows, whatever form it comes in."""

import csv
from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import column, terms

import leastwise as lw
from leastwise.tables.sources import content, delimited

FORMULA = "y ~ x + day + code"
FIRST_DAY = date(1970, 1, 1)
ROWS = 90  # more than the first rows from which a column's type is guessed


class Dialect(NamedTuple):
    separator: str
    decimal: str
    dates: str


PLAIN = Dialect(separator=",", decimal=".", dates="%Y-%m-%d")
DIALECTS = st.builds(
    Dialect,
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    dates=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y"]),
)
# The first two of each look like numbers. The words come only in the later rows.
CODES = st.sampled_from([("001", "002"), ("1", "2.50"), ("10", "1e2"), ("north", "south")])


def random_table(seed, codes):
    """Every tenth row, where a shard may start, shows its decimal mark and its order of dates."""
    random = np.random.default_rng(seed)
    x = random.uniform(1, 900, ROWS).round(3)
    y = (x / 100 + random.uniform(1, 9, ROWS)).round(3)
    y[::10] = y[::10].round() + 0.5
    days = [date(2024, 1, 1) + timedelta(int(day)) for day in random.integers(0, 365, ROWS)]
    days[::10] = [day.replace(day=20) for day in days[::10]]
    early = np.resize(codes, ROWS // 3)
    late = random.permutation(np.resize([codes[0], "A1", "B", "A1", "B"], ROWS - len(early)))
    x[random.choice(ROWS, 3)] = np.nan
    columns = {"x": x, "day": days, "code": [*early.tolist(), *late.tolist()], "y": y}
    return pl.DataFrame(columns).fill_nan(None)


def write_text(path, table, dialect):
    def written(value):
        if isinstance(value, float):
            return f"{value:g}".replace(".", dialect.decimal)
        return value.strftime(dialect.dates) if isinstance(value, date) else value

    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter=dialect.separator)
        writer.writerow(table.columns)
        writer.writerows(map(written, row) for row in table.rows())
    return path


def write_workbook(path, table):
    table.to_pandas().to_excel(path, index=False)
    return path


def fitted_values(table):
    """From NumPy, for the rows that are whole."""
    whole = table.drop_nulls()
    days = [(day - FIRST_DAY).days - 19_900 for day in whole["day"]]
    matrix = np.column_stack([whole["x"], days, whole["code"].to_dummies()])
    return matrix @ np.linalg.lstsq(matrix, whole["y"].to_numpy(), rcond=None)[0]


@settings(max_examples=settings().max_examples // 8, phases=[Phase.generate])  # shrinking is slow
@given(
    seed=st.integers(0, 1000),
    codes=CODES,
    cuts=st.sets(st.sampled_from(range(10, ROWS, 10)), min_size=1, max_size=3),
    dialects=st.lists(DIALECTS, min_size=4, max_size=4),
    chunk_bytes=st.integers(200, 800),
)
def test_every_form_of_a_table_gives_one_model(
    tmp_path_factory, seed, codes, cuts, dialects, chunk_bytes
):
    table = random_table(seed, codes)
    folder = tmp_path_factory.mktemp("forms")
    shards = tmp_path_factory.mktemp("shards")
    for (start, stop), dialect in zip(pairwise([0, *sorted(cuts), ROWS]), dialects, strict=False):
        write_text(shards / f"{start}.csv", table[start:stop], dialect)
    one_file = write_text(folder / "plain.csv", table, PLAIN)
    sources = [one_file, shards, write_workbook(folder / "book.xlsx", table), table.to_pandas()]
    models = [lw.fit(source, FORMULA) for source in sources]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(content, "CHUNK_BYTES", chunk_bytes)
        patch.setattr(delimited, "SMALLEST_BLOCK_BYTES", 0)
        patch.setattr(delimited, "MEMORY_BYTES", 0)
        models.append(lw.fit(write_text(folder / "cut.csv", table, dialects[0]), FORMULA))

    expected = lw.fit(table, FORMULA)
    assert_allclose(expected.predict(table.drop_nulls())[:, 0], fitted_values(table), rtol=1e-8)
    assert expected.to_dict()["rows"]["used"] == len(table.drop_nulls())
    for model in models:
        assert terms(model) == terms(expected)
        assert_allclose(column(model), column(expected), rtol=1e-8)
        assert model.to_dict()["rows"] == expected.to_dict()["rows"]
