"""Arithmetic and comparisons in terms and targets: their values, names, errors and saved form."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import column, messages, terms, variables

import leastwise as lw
from leastwise.design.evaluation import Evaluator
from leastwise.design.parsing.expression import parse_condition
from leastwise.design.parsing.formula import parse_formula
from leastwise.design.terms import term_name
from leastwise.saving.envelope import HEADER, checksum

FROM_R = json.loads((Path(__file__).parents[1] / "reference" / "expressions.json").read_text())


def simulated(rows=120):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": random.uniform(1, 10, rows),
            "a": random.uniform(1, 5, rows),
            "b": random.uniform(1, 3, rows),
            "year": random.integers(1975, 1995, rows),
            "region": random.choice(["North", "south", "Côte d'Or"], rows),
            "day": pd.Timestamp("2019-07-01") + pd.to_timedelta(np.arange(rows) * 3, "D"),
        }
    )
    signal = 10 + 0.3 * frame.x + 2 * np.log(frame.a / frame.b) + 3 * (frame.year >= 1984)
    return frame.assign(y=signal + 2 * (frame.region == "North") + random.normal(0, 0.5, rows))


FRAME = simulated()


@pytest.mark.parametrize("kind", ["classical", "hc3"])
@pytest.mark.parametrize("case", FROM_R, ids=lambda case: case["formula"][:20])
def test_fits_agree_with_r(data, case, kind):
    model = lw.fit(data / case["file"], case["formula"], weights=case["weights"], std_errors=kind)
    is_number = [name != "(intercept)" and not name.endswith("]") for name in terms(model)]
    assert_allclose(np.sort(np.compress(is_number, column(model))), case["slopes"], rtol=1e-9)
    std_errors = np.compress(is_number, column(model, "std_error"))
    assert_allclose(np.sort(std_errors), case[kind], rtol=1e-9)
    assert model.to_dict()["statistics"]["r_squared"] == pytest.approx(case["r_squared"], rel=1e-9)
    fitted = model.design_matrix(data / case["file"])[:20] @ column(model)[1:] + column(model)[0]
    assert_allclose(fitted, case["fitted"], rtol=1e-9)
    if kind == "classical":
        for name, expected in dict(case["variables"]).items():
            row = variables(model)[name]
            assert {field: row[field] for field in expected} == pytest.approx(expected, rel=1e-8)


# Names


def parsed(formula):
    return parse_formula(formula, find=str, others=lambda _: [])


@pytest.mark.parametrize(
    ("written", "names"),
    [
        ("I(a * b / c) + I(1 / a) + log(x + 1)", "a^-1, log(x + 1), a:b:c^-1"),
        ("I(x - 3)^2 + I(1 / x^2) + I(I(a + 1) * b)", "I(x - 3)^2, x^2^-1, I(a + 1):b"),
        ("I((x-5)**2/1000) + log(a/b)", "I((x - 5)^2 / 1000), log(a / b)"),
        ("I(a / (b + 1)) + I((a - 1)^2 * b)", "I(a / (b + 1)), I((a - 1)^2 * b)"),
        ("I(5 < x & !(g %in% c('a', 2)))", "I(x > 5 and not g in ('a', 2))"),
        ("I(a - (b - c)) + I((a - b) - c)", "I(a - (b - c)), I(a - b - c)"),
        ("I(-x^2) + I((-x)^2) + I(2^-x) + I(x / (2 * 3))", "I(-x^2), I((-x)^2), I(2^-x), I(x / 6)"),
        ("np.log(x) + log(a, base=2) + log(b, 10) + x^(1/2)", "log(x), log2(a), log10(b), x^0.5"),
        ("as.factor(g) / x", "g, g:x"),
        ("(a + b) / x", "a, b, a:b:x"),
        ("a / (b + c) / x", "a, a:b, a:c, a:b:c:x"),
    ],
)
def test_terms_have_these_names(written, names):
    assert ", ".join(map(term_name, parsed(f"y ~ {written}").terms)) == names


def joined_by(symbols, parts):
    return st.tuples(parts, st.sampled_from(symbols), parts).map("({0[0]} {0[1]} {0[2]})".format)


EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b", "x", "1", "2", "0.1", "(-3)", "0.123456789012"]),
    lambda parts: st.one_of(
        joined_by(["+", "-", "*", "/", "**"], parts),
        joined_by(["<", "<=", "==", "!=", ">", ">="], parts).map("(1.0 * {})".format),
        st.tuples(st.sampled_from(["log", "sqrt", "abs", "exp", "-"]), parts).map(
            "({0[0]}({0[1]}))".format
        ),
    ),
    max_leaves=7,
)


class FrameValues(Evaluator):
    def __init__(self, frame):
        super().__init__(case_sensitive=False)
        self.frame = frame

    def numbers(self, column):
        return np.array(self.frame[column], float)

    def levels(self, column):
        return None


@given(EXPRESSIONS)
def test_any_expression_is_printed_so_that_it_parses_back_and_has_pandas_values(text):
    try:
        formula = parsed(f"{text} ~ I({text})")
    except lw.OptionError:  # it has no column, or divides by zero, or the like
        assume(False)
    (term,) = formula.terms
    again = parsed(f"{formula.target.name(in_formula=True)} ~ {term_name(term, in_formula=True)}")
    assert (again.target, again.terms) == (formula.target, formula.terms)

    with np.errstate(all="ignore"):
        values = FrameValues(FRAME).factor(formula.target)
        expected = np.asarray(FRAME.eval(text, engine="python"), float)
    is_defined = np.isfinite(values)  # pandas counts a comparison with NaN as false
    assert_allclose(values[is_defined], expected[is_defined], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("a > 0", [1, 0, np.nan, np.nan]),
        ("not a in (1, 2)", [0, 1, np.nan, np.nan]),
        ("a > 0 and b", [1, 0, np.nan, 0]),
        ("a > 0 or b", [1, 1, 1, np.nan]),
    ],
)
def test_a_missing_value_leaves_a_condition_open_unless_its_other_side_settles_it(
    condition, expected
):
    values = FrameValues({"a": [1, 0, np.nan, np.nan], "b": [1, 1, 1, 0]})
    assert_allclose(values.factor(parse_condition(condition, str, "it")), expected)


# Texts


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(region == ' north')", FRAME.region == "North"),
        ("I(region not in ('south', 'Côte d''Or'))", FRAME.region == "North"),
        ("I(day >= '2020-01-01')", FRAME.day >= "2020-01-01"),
        ("I(day - '2020-01-01')", (FRAME.day - pd.Timestamp("2020-01-01")).dt.days),
        ("I((x > 5) == TRUE)", FRAME.x > 5),
    ],
)
def test_texts_are_levels_and_dates(term, expected):
    model = lw.fit(FRAME, f"y ~ {term}")
    assert_allclose(model.design_matrix(FRAME)[:, 0], expected.astype(float))
    assert terms(lw.fit(FRAME, model.to_dict()["formula"])) == terms(model)


def test_a_missing_level_has_no_comparison_and_a_new_one_has():
    frame = FRAME.assign(region=FRAME.region.mask(FRAME.index < 3))
    model = lw.fit(frame, "y ~ I(region == 'north')")
    assert model.to_dict()["rows"]["dropped"] == 3
    predicted = model.predict(pd.DataFrame({"region": [None, "west", "south"]}))
    assert np.isnan(predicted.prediction[0])
    assert '"region" is missing' in predicted.note[0]
    assert predicted.prediction[1] == predicted.prediction[2]


def test_a_level_that_no_row_has_is_pointed_out():
    model = lw.fit(FRAME, "y ~ I(region in ('south', 'nrth'))")
    assert 'Did you mean "North"?' in messages(model, "unknown_level")


# Targets


@pytest.mark.parametrize(
    ("target", "values", "undo", "name"),
    [
        ("log(y / 1000)", np.log(FRAME.y / 1000), lambda z: 1000 * np.exp(z), "y"),
        ("I(5 - 2 * y)", 5 - 2 * FRAME.y, lambda z: (5 - z) / 2, "y"),
        ("exp(y / 50)", np.exp(FRAME.y / 50), lambda z: 50 * np.log(z), "y"),
        ("log(y / b)", np.log(FRAME.y / FRAME.b), np.exp, "y / b"),
        ("I((y - 14)^2)", (FRAME.y - 14) ** 2, lambda z: z, "(y - 14)^2"),
        ("I(100 / y)", 100 / FRAME.y, lambda z: z, "100 / y"),
        ("I(y > 14)", 1.0 * (FRAME.y > 14), lambda z: z, "I(y > 14)"),
        (
            "I(region == 'south')",
            1.0 * (FRAME.region == "south"),
            lambda z: z,
            "I(region == 'south')",
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_target_is_undone_as_far_as_it_can_be(target, values, undo, name):
    model = lw.fit(FRAME, f"{target} ~ x")
    predicted = model.predict(FRAME[["x"]], interval=0.9)
    expected = undo(np.polyval(np.polyfit(FRAME.x, values, 1), FRAME.x))
    assert_allclose(predicted.prediction, expected, rtol=1e-9)
    assert (predicted.lower < predicted.prediction).all()
    assert (predicted.prediction < predicted.upper).all()
    assert f"in the units of {name}, against" in model.answers["prediction"]


def test_a_target_may_be_the_days_between_two_dates():
    days = FRAME.y.round()
    frame = FRAME.assign(end=FRAME.day + pd.to_timedelta(days, "D"))
    model = lw.fit(frame, "I(end - day) ~ x")
    assert_allclose(column(model), np.polyfit(FRAME.x, days, 1)[::-1], rtol=1e-9)
    assert len(model.plot("predicted", data=frame).axes) == 1


def test_the_other_columns_leave_out_every_column_of_the_target():
    assert terms(lw.fit(FRAME[["y", "a", "b"]], "I(y / b) ~ ."))[1:] == ["a"]


# Sentences


@pytest.mark.parametrize("term", ["I(year >= 1984)", "I(year < 1984)", "I(1983 < year)"])
def test_a_comparison_has_a_jump_and_no_slope(term):
    model = lw.fit(FRAME, f"y ~ {term}")
    is_late = FRAME.year >= 1984
    jump = FRAME.y[is_late].mean() - FRAME.y[~is_late].mean()
    row = variables(model)["year"]
    assert (row["direction"], row["effect"]) == ("higher", None)
    assert f", y is {jump:.2f} higher (95% interval" in " ".join(str(model).split())
    assert "For each" not in str(model)


def test_a_jump_between_two_lines_is_measured_at_its_threshold():
    model = lw.fit(FRAME, "y ~ year * I(year >= 1984)")
    sides = [rows for _, rows in FRAME.groupby(FRAME.year >= 1984)]
    before, after = (np.polyval(np.polyfit(rows.year, rows.y, 1), 1984) for rows in sides)
    assert f"Past the jump at year = 1984, y is {after - before:.2f} higher" in str(model)


def test_a_hinge_has_no_jump_and_a_band_has_no_one_direction():
    model = lw.fit(FRAME, "y ~ x + I((x - 5) * (x > 5)) + I(year >= 1984 and year < 1990)")
    assert "jump at x" not in str(model)
    assert variables(model)["year"]["direction"] == "mixed"


def test_the_logarithm_of_a_ratio_is_put_in_percentages():
    model = lw.fit(FRAME, "y ~ log(a / b)")
    amount = f"{column(model)[1] * np.log(1.01):.4f}"
    assert f"For each 1% more a, y is {amount} higher" in str(model)
    assert f"For each 1% more b, y is {amount} lower" in str(model)


# Saving and moments

WIDE = "I((x - 5)^2 / 1000) + log(a / b) + I(year >= 1984) + I(region in ('north', 'south'))"


def test_a_saved_model_predicts_and_speaks_as_before(tmp_path):
    model = lw.fit(FRAME, f"log(y / 1000) ~ {WIDE} + I(boxcox(a) - boxcox(x))")
    model.save(tmp_path / "model.json")
    loaded = lw.load(tmp_path / "model.json")
    assert_allclose(loaded.predict(FRAME).prediction, model.predict(FRAME).prediction, rtol=1e-14)
    assert "Past the jump at year = 1984" in str(loaded)


def test_merged_moments_give_the_same_fit(tmp_path):
    formula = f"y ~ {WIDE}"
    lw.Moments.compute(FRAME[FRAME.region == "south"], formula).save(tmp_path / "moments.json")
    rest = lw.Moments.compute(FRAME[FRAME.region != "south"], formula)
    model = lw.Moments.load(tmp_path / "moments.json").merge(rest).fit()
    whole = lw.fit(FRAME, formula, std_errors="classical")
    assert_allclose(column(model), column(whole), rtol=1e-9)
    for name in ("a", "b", "year", "region"):
        assert variables(model)[name]["direction"] == variables(whole)[name]["direction"]


def step(function, argument=None, **more):
    return {"function": function, "argument": argument, "fitted": False, **more}


def nested(depth):
    steps = [step("add", operand=nested(depth - 1))] if depth else []
    return {"column": "x", "steps": steps}


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([step("divide")], "has no argument"),
        ([step("divide", 0.0)], "divides by zero"),
        ([step("in", 2.0)], "wrong kind"),
        ([step("log", operand="a")], "wrong kind"),
        ([step("less", operand="a")], "against numbers"),
        ([step("power", 2.0, reflected=True)], "cannot be reflected"),
        ([step("add", operand={"column": "z", "steps": []})], "`readings` lacks"),
        ([step("abs")] * 501, "more than 500 operations"),
        (nested(21)["steps"], "more than 20 deep"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_steps_that_no_formula_could_make_are_refused(tmp_path, steps, message):
    path = tmp_path / "model.json"
    lw.fit(FRAME, "y ~ abs(x)", folds=2).save(path)
    document = json.loads(path.read_text())
    document["design"]["encoding"]["terms"][0][0]["steps"] = steps
    fields = {name: value for name, value in document.items() if name not in HEADER}
    path.write_text(json.dumps(document | {"checksum": checksum(fields)}))
    with pytest.raises(lw.ModelFileError, match=message):
        lw.load(path)


# Mistakes


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ I(a / (year - 1980))", 'column "year": I(a / (year - 1980)) divides by zero'),
        ("y ~ log(a - b)", "log(a - b) needs values above 0"),
        ("y ~ I((a - 9)^b)", "has no value for"),
        ("y ~ exp(year)", "too large for float64"),
        ("y ~ I(x / (2 - 2))", "divides by zero"),
        ("y ~ I(region > 'a')", "Compare it with ==, != or in"),
        ("y ~ I(x + region)", '"region" is a category'),
        ("y ~ I(x == 'north')", "against numbers"),
        ("y ~ I(day > 2020/01/01)", "Write a date in quotes"),
        ("y ~ I(day > '01/02/2020')", "like '2020-01-31'"),
        ("y ~ I(region == north)", "Put a level in quotes"),
        ("y ~ I(x = 5)", "Compare with =="),
        ("y ~ I(1 < x < 5)", "cannot be chained"),
        ("y ~ I(x %% 2)", "no remainder"),
        ("y ~ x > 5", "inside I()"),
        ("y ~ x / 1000", "inside I()"),
        ("y ~ x %in% region", "Write a / b"),
        ("y ~ ifelse(x > 5, 1, 0)", "A comparison is 1 or 0"),
        ("y ~ np.sqr(x)", 'Did you mean "sqrt"?'),
        ("y ~ I(2 + 2)", "expected a column"),
        ("~ x", "Write the target before"),
        ("I(a - b) ~ a + b", "cannot all be features"),
        ("y ~ I(x" + " + x" * 1_000 + ")", "more than 500 operations"),
        ("y ~ I(" + "-" * 1_000 + "x)", "more than 20 deep"),
        ("y ~ I(x" + "^x" * 1_000 + ")", "more than 20 deep"),
    ],
    ids=lambda text: text[:24],
)
def test_mistakes_get_a_hint_that_fits(formula, message):
    with pytest.raises(lw.LeastwiseError) as refusal:
        lw.fit(FRAME, formula)
    assert message in str(refusal.value)


@pytest.mark.parametrize("target", ["y^2", "y^3", "I(z - 5)^2", "log(z)^2"])
def test_a_power_that_would_lose_the_targets_sign_is_refused(target):
    table = {"x": [1, 2, 3, 4, 5], "y": [-2, -1, 1, 3, 2], "z": [0.5, 2, 4, 7, 9]}
    with pytest.raises(lw.DataError, match="cannot be turned back"):
        lw.fit(table, f"{target} ~ x")
    assert lw.fit(table, "z^2 ~ x").metrics["train"]["rmse"] > 0
