"""SQL against `predict`, on four engines, with the rows stored as they were fitted."""

import os
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
import sqlglot
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import leastwise as lw

DOUBLE = "DOUBLE PRECISION"
ROWS = 24
Y = np.random.default_rng(0).normal(10, 1, ROWS).tolist()
INSTANTS = [datetime(2024, 1, 31, 9, 0, 1, 250000) + timedelta(hours=7.3 * k) for k in range(6)]
DAYS = [date(1999, 12, 31), date(2000, 2, 29), date(2020, 1, 5), date(2024, 3, 1)]


def repeated(cells):
    return [cells[at % len(cells)] for at in range(ROWS)]


def fitted(columns, formula="y ~ x", **options):
    """A model, and the columns for `Engine.store`. Each is its SQL type and some cells."""
    columns = {name: (kind, repeated(cells)) for name, (kind, cells) in columns.items()}
    frame = pl.DataFrame({name: cells for name, (_, cells) in columns.items()} | {"y": Y})
    model = lw.fit(frame, formula, folds=0, **options)
    return model, columns, model.predict(frame)["prediction"].to_numpy()


def assert_agrees(engine, model, columns, expected, *, needs_dialect=("mysql",)):
    """With its dialect every engine agrees. With none it agrees, or else fails."""
    assert np.isfinite(expected).any()
    if engine.dialect == "sqlite":  # which has no such types
        columns = {
            name: (kind, [str(c) if isinstance(c, date | Decimal) else c for c in cells])
            for name, (kind, cells) in columns.items()
        }
    engine.store(columns)
    assert_allclose(engine.select(model.export("sql", dialect=engine.dialect)), expected, rtol=1e-9)
    if engine.dialect in needs_dialect:
        with pytest.raises(engine.errors):
            engine.select(model.export("sql"))
    else:
        assert_allclose(engine.select(model.export("sql")), expected, rtol=1e-9)


CELLS = {
    "sentinel": (DOUBLE, [1.5, -999.0, 3.0, 7.0], {"na": ["-999"]}),
    "imputed sentinel": ("INTEGER", [1, -999, 3, None], {"na": ["-999.0"], "missing": "impute"}),
    "marks": ("TEXT", ["1", "", " 2.5e1 ", "N/A", "Néant", "-3", "\t?", None], {"na": ["néant"]}),
    "imputed marks": ("TEXT", ["1", "", "4", "none", "."], {"missing": "impute"}),
    "Booleans": ("BOOLEAN", [True, False, None], {}),
    "Booleans as text": ("TEXT", ["true", "FALSE", "True", ""], {}),
    "thousands": ("TEXT", ["1,234.5", "12", "1,000,000", "2 500"], {}),
    "money": ("TEXT", ["$1,200", "$15.5K", "-$3", "$2M", "$1,200K"], {}),
    "percent": ("TEXT", ["12.5%", "3 %", "100%"], {}),
    "dates": ("DATE", [*DAYS, None], {}),
    "timestamps": ("TIMESTAMP", INSTANTS, {}),
    "no seconds": ("TEXT", ["2024-01-31T09:00Z", "2024-01-31 17:45", "2024-02-01", "NA"], {}),
    "offsets": (
        "TEXT",
        ["2024-01-31T09:00+05:30", "2024-01-31 09:00:07.5-0330", "2024-01-31 20:00:01 UTC"],
        {},
    ),
    "compact dates": ("INTEGER", [20200105, 20200229, 20211231, None], {}),
    "compact decimals": (DOUBLE, [20200105.0, 20200229.0, 20211231.0], {}),
    "compact months": ("INTEGER", [201907, 201912, 202001, 202002], {}),
    "months of offices": ("TEXT", ["2019M01", "2019M02", "2020M12"], {}),
    "marks of offices": ("TEXT", ["1", ":", "2.5", ": c", "7", "9", "4"], {"missing": "impute"}),
    "NA as a level": ("TEXT", ["NA", "ZA", "BW", "", "za"], {}),
    "leading zeros": ("TEXT", ["01001", "01003", "12001"], {}),
    "months": ("TEXT", ["2020-01", "2020-02", "2021-12"], {}),
    "day first": ("TEXT", ["31/01/2024", "01/02/2024 09:30", "05/03/2023"], {}),
    "month first": ("TEXT", ["01/31/2024", "01/02/2024", "05/03/2023"], {}),
    "short month first": ("TEXT", ["1/15/24", "1/6/24", "12/20/99", "2/13/2024", "11/3/50"], {}),
    "short day first": ("TEXT", ["15/1/24", "6/1/49", "20.12.99", "13-2-2024", "3/11/2024"], {}),
    "spaced sign": ("TEXT", ["- 3", "2", "5"], {}),
    "true minus": ("TEXT", ["−3", "2", "−0.5"], {}),
    "spacing": ("TEXT", ["New  York", "New York", "New\tYork\u00a0", "Rome", "San     José"], {}),
    "full stops": ("TEXT", ["Inc.", "Inc", "INC", "Ltd."], {}),
    "letter case": ("TEXT", ["école", "École", "éCOLE", "Straße", "STRASSE", "İ", "i", "ＡＢ"], {}),
    "case counts": ("TEXT", ["a", "A", "é", "É", "n/a", "NULL"], {"case_sensitive": True}),
    "own marks": ("TEXT", ["a", "b", "Refused", "REFUSED", None], {"na": ["refused"]}),
    "backslashes": ("TEXT", ["a\\", "a\\\\", "a\\'); --", "{0}", "100%", "field_0", "東京"], {}),
}


@pytest.mark.parametrize("case", CELLS)
def test_cells_as_they_were_stored(engine, case):
    kind, cells, options = CELLS[case]
    assert_agrees(engine, *fitted({"x": (kind, cells)}, **options))


LEVELS = {
    "decimals": ("DECIMAL(8, 3)", [Decimal("1.500"), Decimal("4.000"), Decimal("0.125"), None]),
    "floats as decimals": ("DECIMAL(12, 6)", [1.5, 4.0, 0.00001]),
    "floats": (DOUBLE, [0.1 + 0.2, 4.0, 1e-7, -2.5]),
    "codes": ("TEXT", ["001", "01", "1", "A1"]),
    "Booleans": ("BOOLEAN", [True, False]),
    "dates": ("DATE", DAYS),
    "timestamps": ("TIMESTAMP", [INSTANTS[0], datetime(2024, 1, 1), datetime(2024, 1, 1, 9, 30)]),
}


@pytest.mark.parametrize("case", LEVELS)
def test_typed_levels(engine, case):
    assert_agrees(engine, *fitted({"x": LEVELS[case]}, "y ~ C(x)"))


@pytest.mark.parametrize("words", [["Yes", "No"], ["T", "F"], ["y", "n"]])
def test_words_that_were_loaded_as_booleans(engine, words):
    model, _, expected = fitted({"x": ("TEXT", [*words, None])})
    assert_agrees(engine, model, {"x": ("BOOLEAN", repeated([True, False, None]))}, expected)


def test_transforms_products_and_relations(engine):
    columns = {
        "x": (DOUBLE, [1.5, 2.0, 7.0, 3.0, 11.0]),
        "d": ("TIMESTAMP", INSTANTS[:5] + INSTANTS[:2]),
        "town": ("TEXT", ["p1", "p2", "q1", "q2"]),
        "state": ("TEXT", ["p", "p", "q", "q"]),
    }
    formula = "sqrt(y) ~ town + state * log2(x + 1) + boxcox(x, 0.3) + sqrt(d):state:town"
    assert_agrees(engine, *fitted(columns, formula, missing="impute"))


def test_single_precision_keeps_its_digits(engine):
    cells = np.float32(repeated([0.1, 0.7, 0.33]))
    frame = pl.DataFrame({"x": cells, "y": 1e4 * cells.astype(float) - 999})
    model = lw.fit(frame, "y ~ x")
    expected = model.predict(frame)["prediction"]
    assert_agrees(engine, model, {"x": ("REAL", cells.tolist())}, expected.to_numpy())


def test_zoned_times_outside_utc(engine):
    zone = timezone(timedelta(hours=-7))
    instants = [instant.replace(tzinfo=UTC) for instant in INSTANTS]
    model, _, expected = fitted({"x": ("", instants)})
    kind = "TEXT" if engine.dialect == "mysql" else "TIMESTAMPTZ"  # MySQL has no such type
    cells = [str(instant.astimezone(zone)) for instant in repeated(instants)]
    assert_agrees(engine, model, {"x": (kind, cells)}, expected)


@pytest.mark.parametrize(
    "stored", [("TEXT", ["1.234", "2,5", "1.000,25"]), (DOUBLE, [1234.0, 2.5, 1000.25])]
)
def test_decimal_commas_stored_either_way(engine, stored):
    model, _, expected = fitted({"x": ("TEXT", ["1.234", "2,5", "1.000,25"])})
    kind, cells = stored
    columns = {"x": (kind, repeated(cells))}
    assert_agrees(engine, model, columns, expected, needs_dialect=("mysql", "postgres"))


def test_a_collation_merges_no_levels(engine):
    columns = {"x": ("CASELESS", ["a", "A", "á", "b"])}
    needs_dialect = ("mysql", "postgres", "duckdb")
    assert_agrees(engine, *fitted(columns, case_sensitive=True), needs_dialect=needs_dialect)


def test_a_file_is_read_by_its_own_header_and_spellings_after_saving(engine, write, tmp_path):
    towns = repeated(["New   York", "NEW YORK.", "rÖme"])
    areas = repeated(["1", "5", "2", "9", ""])
    lines = map("{},{},{}\n".format, Y, areas, towns)
    path = write("y, area,town\n" + "".join(lines))
    lw.fit(path, "y ~ area + town", save=tmp_path / "model.json")
    model = lw.load(tmp_path / "model.json")
    columns = {" area": ("TEXT", areas), "town": ("TEXT", towns)}
    assert_agrees(engine, model, columns, model.predict(path)["prediction"].to_numpy())


def test_merged_moments_keep_their_spellings(sqlite, tmp_path):
    cells = repeated(["New   York", "rome", "ROME\t"])
    frame = pl.DataFrame({" town": cells, "y": Y})
    lw.Moments.compute(frame[:2], "y ~ town").save(tmp_path / "moments.json")
    merged = lw.Moments.load(tmp_path / "moments.json").merge(
        lw.Moments.compute(frame[2:], "y ~ town")
    )
    model = merged.fit()
    expected = model.predict(frame)["prediction"].to_numpy()
    assert_agrees(sqlite, model, {" town": ("TEXT", cells)}, expected)


@pytest.mark.parametrize(
    ("trained", "stored"),
    [
        ([1.0, 2.0, 4.0], {"other": ["1"]}),
        (["a", "b"], {"other": ["a"]}),
        ([1.0, 2.0, 4.0], {"x": ["12 apples"]}),
        ([1.0, 2.0, 4.0], {"x": ["5-"]}),
        (["1,234.5", "2", "3"], {"x": ["1,5"]}),
        (DAYS, {"x": ["Jan 31, 2024"]}),
        (DAYS, {"x": ["1/15/24"]}),
        (DAYS, {"x": ["2024-13-01"]}),
        (DAYS, {"x": ["2024-01-31 09:00 5"]}),
        (["1/15/24", "1/16/24", "2/13/24"], {"x": ["15/1/24"]}),
        (DAYS, {"x": ["2024-01-31 09:00 pm"]}),
    ],
)
def test_what_cannot_be_read_stops_the_query(engine, trained, stored):
    model, _, _ = fitted({"x": ("", trained)})
    engine.store({name: ("TEXT", cells) for name, cells in stored.items()})
    for dialect in (None, engine.dialect):
        with pytest.raises(engine.errors):
            engine.select(model.export("sql", dialect=dialect))


AWKWARD = "aAéÉßİı東 \t\u00a0\u0301.,'\"`\\%_;-{}$?:/*"
WORDS = st.text(AWKWARD, max_size=5)
NAMES = st.text(AWKWARD, max_size=4)
TIMES = st.datetimes(datetime(1900, 1, 1), datetime(2099, 1, 1))
PICTURES = ["%Y-%m-%d", "%Y%m%d", "%Y-%m-%dT%H:%MZ", "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%dT%H:%M-03:30"]


@settings(max_examples=settings().max_examples // 4)
@given(
    prefix=NAMES,
    levels=st.lists(WORDS, min_size=1, max_size=4),
    mark=st.sampled_from(["-999", "n.d.", "É", "o'k\\", "NA"]),
    times=st.lists(TIMES, min_size=5, max_size=5),
    picture=st.sampled_from(PICTURES),
    case_sensitive=st.booleans(),
    missing=st.sampled_from(["drop", "impute"]),
)
def test_any_names_levels_marks_and_dates(
    engine, prefix, levels, mark, times, picture, case_sensitive, missing
):
    columns = {
        f"{prefix}level": ("TEXT", ["one", "two", *levels, *map(str.upper, levels), mark]),
        f"{prefix}number": ("TEXT", ["1.5", "-2", "7", mark.upper(), "3e1", "", "4"]),
        f"{prefix}date": ("TEXT", [f"{time:{picture}}" for time in [*times, INSTANTS[0]]]),
    }
    options = {"na": [mark], "case_sensitive": case_sensitive, "missing": missing}
    model, columns, expected = fitted(
        columns, None, target="y", features=list(columns), penalty="ridge", strength=1, **options
    )
    assert_agrees(engine, model, columns, expected)


@pytest.mark.parametrize(
    "dialect",
    ["bigquery", "clickhouse", "oracle", "redshift", "snowflake", "spark", "trino", "tsql"],
)
def test_names_and_levels_stay_text_in_other_dialects(dialect):
    name = 'a`b"c] --\\'
    level = "it's \\'); --\\"
    columns = {name: ("", [level, "b"]), "d": ("", DAYS[:3])}
    model, _, _ = fitted(columns, None, target="y", features=list(columns))
    tree = sqlglot.parse_one(model.export("sql", dialect=dialect), dialect=dialect)
    assert {column.name for column in tree.find_all(sqlglot.exp.Column)} == {name, "d"}
    assert level in {text.name for text in tree.find_all(sqlglot.exp.Literal, sqlglot.exp.National)}


def test_what_has_no_sql_is_refused_by_name():
    model, _, _ = fitted({"x": ("", [1.0, 2.0, 4.0]), "X": ("", [1.0, 3.0])}, "y ~ x + X")
    with pytest.raises(lw.OptionError, match='cannot tell "x" from "X"'):
        model.export("sql")
    with pytest.raises(lw.OptionError, match='Did you mean "postgres"'):
        model.export("sql", dialect="postgre")
    with pytest.raises(lw.OptionError, match="dialect is for sql"):
        model.export("onnx", dialect="postgres")
    zoned = [instant.replace(tzinfo=UTC) for instant in INSTANTS]
    model, _, _ = fitted({"x": ("", zoned)}, "y ~ C(x)")
    with pytest.raises(lw.OptionError, match='cannot read "x", which holds times with a zone'):
        model.export("sql")


@pytest.mark.parametrize(
    ("cells", "reading"),
    [
        ([timedelta(hours=1), timedelta(hours=30), timedelta(0)], "durations"),
        (["1:20:00", "0:45:10", "2:00:00"], "durations"),
        (["2005/06", "2012/13", "2013/14"], "seasons"),
        (["January 2012", "March 2012", "May 2013"], "dates in a spelling"),
        (["Apr-90", "May-90", "Jun-91"], "dates in a spelling"),
        (["2003Q2", "2003Q3", "2004Q1"], "dates in a spelling"),
        (["1/15/24 9:30", "1/16/24 10:00", "2/13/24 8:05"], "dates in a spelling"),
        (["($3,000)", "$200", "$1,500"], "numbers in a spelling"),
        (["22*", "3", "5", "8"], "numbers with footnote marks"),
    ],
)
def test_a_reading_that_sql_lacks_is_refused_by_name(cells, reading):
    model, _, _ = fitted({"x": ("", cells)})
    with pytest.raises(lw.OptionError, match=f'cannot read "x", which holds {reading}'):
        model.export("sql")


def test_the_command_writes_utf8_and_survives_a_closed_output(tmp_path):
    saved = tmp_path / "model.json"
    model, _, _ = fitted({"x": ("", ["東京", "Rome"])}, save=saved)
    command = [sys.executable, "-m", "leastwise", "export", saved, "--to=sql", "--dialect=mysql"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    written = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    assert written.decode() == model.export("sql", dialect="mysql") + "\n"

    closed = subprocess.run(["sh", "-c", '"$@" >&-', "sh", *command], capture_output=True)
    assert closed.returncode == lw.FileError.exit_status
    assert closed.stderr.decode() == "Error: Bad file descriptor.\n"


def test_a_nested_category_grows_the_query_with_its_levels_and_not_their_square():
    def length(towns):
        town = np.arange(10 * towns) % towns
        columns = {"town": [f"t{at}" for at in town], "state": [f"s{at // 4}" for at in town]}
        frame = pl.DataFrame(columns | {"y": np.sin(np.arange(len(town)))})
        return len(lw.fit(frame, "y ~ state + town", folds=0).export("sql"))

    assert length(160) < 5 * length(40)
