"""Each kind of term in SQL against `predict`, on four engines."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import leastwise as lw

ROWS = 150
DOUBLE = "DOUBLE PRECISION"


def simulated_columns(seed, spread):
    """Each column's SQL type and cells, with some missing."""
    random = np.random.default_rng(seed)
    hours = random.integers(0, 24 * 365 * 4, ROWS).tolist()
    times = [datetime(1968, 1, 1) + timedelta(hours=hour, minutes=10) for hour in hours]
    times[:2] = [datetime(1969, 12, 31, 23, 10), datetime(1970, 3, 1, 7, 10)]
    columns = {
        "a": ("INTEGER", random.integers(1, 9, ROWS).tolist()),
        "b": ("INTEGER", random.integers(2, 6, ROWS).tolist()),
        "x": (DOUBLE, (50 + spread * random.uniform(-1, 1, ROWS)).tolist()),
        "g": ("TEXT", random.choice(["north", "North ", "south", "it's"], ROWS).tolist()),
        "t": ("TIMESTAMP", times),
    }
    for at, (_, cells) in enumerate(columns.values()):
        cells[5 + at :: 29] = [None] * len(cells[5 + at :: 29])
    return columns


def frame_of(columns):
    target = np.random.default_rng(0).normal(10, 1, ROWS)
    return pl.DataFrame({name: cells for name, (_, cells) in columns.items()} | {"y": target})


TRAINING = simulated_columns(seed=1, spread=10)
NEW = simulated_columns(seed=2, spread=10.5)  # some lie beyond a spline's knots
NEW["g"][1][0] = "moon"


def assert_agrees(engine, model, columns):
    expected = model.predict(frame_of(columns))["prediction"].to_numpy()
    assert np.isfinite(expected).sum() > ROWS / 2
    if engine.dialect == "sqlite":  # which has no type for times
        columns = {
            name: (kind, [str(cell) if isinstance(cell, datetime) else cell for cell in cells])
            for name, (kind, cells) in columns.items()
        }
    engine.store(columns)
    dialects = ["mysql"] if engine.dialect == "mysql" else [engine.dialect, None]
    for dialect in dialects:
        assert_allclose(engine.select(model.export("sql", dialect=dialect)), expected, rtol=1e-9)


FORMULAS = [
    "y ~ I(a / b + 1 / 3) + I(-(x - 50)^2 / 1000) + log(7 - b) + abs(a - b) + I(2^b - b^(a / 9))",
    "y ~ exp(-20 * (x - 50)^2) + I((a > 4) / (1 + (b <= 3))) + I(a > 6 or not b in (2, 5))",
    "y ~ I(g == 'NORTH' and a != 2) + I(g not in ('it''s', 'moon')):x + I(b and a - 1)",
    "y ~ I(t >= '1970-03-01 07:10') + I(t > '1969-12-31 23:10') + I(t - '1969-01-01')",
    "exp(y / 10) ~ scale(x) * g + I(scale(a)^2) + poly(b, 2, raw=TRUE)",
    "5 - y ~ poly(x, 14)",
    "scale(y) ~ spline(x, 4) * g",
    "y ~ spline(log(x), 2):poly(a, 2) + poly(b, 1) + x + I(2 * x)",
    "y ~ year(t) + month(t) + weekday(t) + hour(t)",
    "y ~ I(month(t) in (6, 7, 8)) + weekday(t)^2 + I(hour(t) >= 18) + log(month(t))",
    "y ~ I(weekday(t) in ('Sat', 'Sun')) + factor(a / 10 * 3) + factor(x > 50) + I(year(t) > 1969)",
]


@pytest.fixture(scope="module", params=FORMULAS)
def model(request):
    return lw.fit(frame_of(TRAINING), request.param, folds=0, no_checks=True)


def test_new_rows(engine, model):
    assert_agrees(engine, model, NEW)


def test_gaps_are_filled_inside_an_expression_but_not_a_derived_column(engine):
    formula = "y ~ I(a / b - 1) + spline(x, 2) + factor(a > 3) + year(t)"
    model = lw.fit(frame_of(TRAINING), formula, missing="impute", folds=0)
    assert_agrees(engine, model, NEW)


@pytest.mark.parametrize(
    "written",
    [
        ["2023-12-31T23:30-05:00", "2024-01-01 00:15+05:30", "2023-12-31 24:00", "2024-02-29"],
        ["31/01/2024", "01/02/2023 09:30", "5/3/24", "28/02/2023 24:00"],
    ],
)
def test_the_parts_of_a_date_are_those_of_its_text(engine, written):
    columns = {" t": ("TEXT", (written * ROWS)[:ROWS])}
    formula = "y ~ year(t) + month(t) + weekday(t) + hour(t)"
    model = lw.fit(frame_of(columns), formula, penalty="ridge", strength=0.1, folds=0)
    assert_agrees(engine, model, columns)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("lag(x, 2)", r"cannot express lag\(x, 2\)"),
        ("log(99 + diff(x))", r"cannot express diff\(x\)"),
        ("I(g == h)", "compares two categories"),
        ("factor(g == 'north')", "inside factor"),
        ("month(zoned)", "times with a zone"),
        ("year(spelled)", "in a spelling that it lacks"),
        ("I(" + "(" * 17 + "x > 50" + ") + a > 4" * 17 + ")", "over 20,000,000 characters"),
    ],
)
def test_what_has_no_sql_is_refused_by_name(terms, message):
    frame = frame_of(TRAINING).with_columns(
        h=pl.col("g").reverse(),
        zoned=pl.col("t").dt.replace_time_zone(str(UTC)),
        spelled=pl.col("t").dt.strftime("%B %Y"),
    )
    model = lw.fit(frame, f"y ~ {terms}", folds=0, no_checks=True)
    with pytest.raises(lw.OptionError, match=message):
        model.export("sql")
