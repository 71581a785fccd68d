"""SQL for a model with absorbed effects, against `predict`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from panels import simulated_panel

import leastwise as lw

PANEL = simulated_panel(units=6)
PANEL["unit"] = PANEL.unit.replace("u1", "O'Neil; --")
PANEL["day"] = [f"{2020 + year % 2}-0{1 + year % 3}-15" for year in PANEL.year]
FIRST = PANEL.head(1)
NEW = pd.concat(
    [
        PANEL,
        FIRST.assign(unit="U0 "),
        FIRST.assign(unit="new"),
        FIRST.assign(unit=None),
        FIRST.assign(firm=2),
        FIRST.assign(educ=1.0),
        FIRST.assign(year=1999),
    ]
)
TYPES = {"unit": "TEXT", "day": "TEXT", "x": "DOUBLE PRECISION", "educ": "DOUBLE PRECISION"}
TYPES |= dict.fromkeys(["year", "firm", "island"], "INTEGER")


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1 | unit",
        "log(y) ~ x + educ | unit + firm",
        "y ~ x | unit + island:year",
        "y ~ x | unit + month(day) + year(day)",
    ],
)
def test_sql_agrees_with_predict(engine, formula):
    model = lw.fit(PANEL, formula, folds=0)
    cells = NEW.astype(object).where(NEW.notna(), None)
    engine.store({name: (kind, cells[name].tolist()) for name, kind in TYPES.items()})
    expected = model.predict(NEW).prediction
    assert expected.isna().any()
    assert_allclose(engine.select(model.export("sql", dialect=engine.dialect)), expected, rtol=1e-9)


def test_too_many_levels_are_refused():
    rows = np.arange(10_002)
    model = lw.fit(pd.DataFrame({"unit": rows // 2, "y": np.sin(rows)}), "y ~ 1 | unit", folds=0)
    with pytest.raises(lw.OptionError, match=r"up to 5,000 absorbed levels.*has 5,001"):
        model.export("sql")
