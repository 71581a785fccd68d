"""A fit from each engine's cursor, whose servers this folder starts. The data is simulated."""

from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import leastwise as lw
from leastwise.tables.sources import batches

FORMULA = "y ~ price + sold + late + kind"


def test_a_cursor_on_each_engine(engine, monkeypatch):
    monkeypatch.setattr(batches, "FEWEST_SLICE_ROWS", 40)
    monkeypatch.setattr(batches, "FETCHED_CELLS", 0)
    random = np.random.default_rng(3)
    number = float if engine.dialect == "sqlite" else Decimal
    day = date.isoformat if engine.dialect == "sqlite" else lambda day: day
    columns = {
        "y": ("DOUBLE PRECISION", random.normal(size=200).tolist()),
        "price": ("DECIMAL(8, 2)", [number(f"{x:.2f}") for x in random.normal(size=200)]),
        "sold": ("DATE", [day(date(2020, 1, 1) + timedelta(at)) for at in range(200)]),
        "late": ("INTEGER", [None] * 110 + random.integers(0, 50, 90).tolist()),
        "kind": ("TEXT", [None] * 50 + random.choice(["a", "b"], 150).tolist()),
    }
    engine.store(columns)
    engine.cursor.execute(f"SELECT {', '.join(columns)} FROM t ORDER BY place")
    whole = pl.DataFrame({name: cells for name, (_, cells) in columns.items()})
    model = lw.fit(engine.cursor, FORMULA)
    assert_frame_equal(model.coefficients, lw.fit(whole, FORMULA).coefficients, rel_tol=1e-9)
    with pytest.raises(lw.DataError, match=r"read already|no result|afresh"):
        lw.fit(engine.cursor, FORMULA)
