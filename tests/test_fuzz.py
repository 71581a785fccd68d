"""Whatever goes into the parsers that we wrote, out comes a result or one of our errors.

The runs are seeded and short. With `--hypothesis-profile long` they go on for minutes.
"""

import json
import tempfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import example, given, reject
from hypothesis import strategies as st
from oracle import Y, simulated_table

import leastwise as lw

FRAME = simulated_table(60)


def strung(pieces, most):
    """Text of up to so many of these pieces, or of any characters."""
    piece = st.sampled_from(list(pieces)) | st.characters(codec="utf-8")
    return st.lists(piece, max_size=most).map("".join)


def use(model, rows=FRAME):
    """All that a model must be able to do."""
    json.dumps(model.to_dict(), allow_nan=False)
    assert repr(model)
    model.predict(rows, interval=0.9)
    model.export("sql")


LEAVES = [
    "price", "area", "zone", "sale", "day", "w", ".", "1", "0", "`w`", "C(w)",
    "C(zone, base=south)",
]  # fmt: skip
BRANCHES = [
    "{} + {}", "{} - {}", "{}:{}", "{} * {}", "({})^2", "{}^-1", "{}^0.5", "{}^30",
    "log({})", "sqrt({} - 2)", "I({} / {})", "boxcox({})", "boxcox({}, -40)", "powers({}, 4)",
    "I(2 - {} * {})", "I({} > 3)", "abs({})", "exp({})", "{} / {}", "factor({})", "scale({})",
    "poly({}, 2)", "spline({}, 3)", "lag({})", "diff({}, 2)", "month({})", "year({})",
]  # fmt: skip
FACTORS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.builds(str.format, st.sampled_from(BRANCHES), inner, inner),
    max_leaves=5,
)


@given(
    st.sampled_from(["y", "log(y)", "boxcox(y)", "boxcox(y, -2)", "y^2", "day", "sale"]),
    FACTORS,
    strung("()~+-*:^`,=.1e ", most=1),
)
@example("y", ". - I(area / price)", "")
@example("y", ". - . + price", "")
def test_formulas(target, terms, tail):
    with suppress(lw.LeastwiseError):
        use(lw.fit(FRAME, f"{target} ~ {terms}{tail}"))


@given(st.sampled_from(["y", "log(y + 9)", "I(y / w)", "scale(y)", "diff(y)"]), FACTORS)
def test_a_printed_formula_gives_the_same_model(target, terms):
    try:
        model = lw.fit(FRAME, f"{target} ~ {terms}", folds=0, no_checks=True).to_dict()
    except lw.LeastwiseError:
        reject()
    again = lw.fit(FRAME, model["formula"], folds=0, no_checks=True).to_dict()
    assert again["formula"] == model["formula"]
    assert again["coefficients"] == model["coefficients"]


FORMULA_WORDS = ["y", "~", "price", "log", "C", "I", "base", "boxcox", "lambda", "1e999"]


@given(strung([*FORMULA_WORDS, *"()+-*/:^`'\",=.019 "], most=16))
def test_formula_soup(text):
    with suppress(lw.LeastwiseError):
        lw.fit(FRAME, "y ~ " + text)


CELL_WORDS = [
    "0", "1", "12", "123", "2024", "31", "1e308", "Jan", "q1", "kg", "pm", "T", "Z", "NA", "12:30",
]  # fmt: skip
CELLS = strung([*CELL_WORDS, *".,-/:+()$€%' K"], most=7)


@given(
    st.lists(CELLS, min_size=1, max_size=4),
    st.sampled_from(["1,5", "7", "2024-01-02", "$3", "a", ""]),
)
@example(["1e308"], "1,5")
def test_cells(cells, filler):
    frame = {"x": (cells + [filler] * 8)[:8], "z": [3, 1, 4, 1, 5, 9, 2, 6], "y": Y}
    with suppress(lw.LeastwiseError):
        assert repr(lw.explore(frame, target="y"))
        use(lw.fit(frame, target="y"), frame)


@given(
    st.floats(-1e12, 1e12).map(lambda value: round(value, 2)),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "${}", "{} €", "{}%", "{} kg"]),
)
def test_a_number_comes_back_however_it_is_written(value, marks, pattern):
    text = pattern.format(f"{value:_.2f}".translate(str.maketrans("_.", marks)))
    assert lw.explore({"x": [text]}).to_dict()["columns"][0]["min"] == value


@given(
    st.datetimes(datetime(1951, 1, 1), datetime(2049, 1, 1)),
    st.sampled_from(
        ["%Y-%m-%d %H:%M:%S", "%d %b %y %I:%M:%S %p", "%a, %B %d, %Y %H:%M:%S", "%d.%m.%Y %H:%M:%S"]
    ),
)
def test_a_date_comes_back_however_it_is_written(moment, pattern):
    days = (moment.replace(microsecond=0) - datetime(1970, 1, 1)).total_seconds() / 86400
    (column,) = lw.explore({"x": [moment.strftime(pattern)]}).to_dict()["columns"]
    assert column["min"] == pytest.approx(days, abs=1e-9)


LINES = strung(["x", "y", "1", "2", "3.5", "Total", *'#",,,;\t \r'], most=6)


@given(st.lists(LINES, max_size=8), st.booleans())
def test_text_files(lines, has_header):
    header = "x,y\n1,2\n" if has_header else ""
    with tempfile.TemporaryDirectory() as folder, suppress(lw.LeastwiseError):
        path = Path(folder, "t.csv")
        path.write_text(header + "\n".join(lines), encoding="utf-8")
        lw.explore(path)
        use(lw.fit(path, target="y"), path)
