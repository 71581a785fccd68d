"""Terms and groups may be written as a formula writes them. All the data are simulated."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import leastwise as lw


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    columns = {name: rng.uniform(1, 3, 120) for name in ("a", "b", "c", "d", "y")}
    days = [date(2020, 1 + row % 3, 1) for row in range(120)]
    return pl.DataFrame({**columns, "t": range(120), "g": ["p", "q", "r"] * 40, "day": days})


@pytest.fixture(scope="module")
def model(table):
    formula = "y ~ lag(a) + log2(b) + b^2 + poly(c, 2) + ns(d, 2) + I(a > 2) + a:b + C(g, base=p)"
    return lw.fit(table, formula, time="t")


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("lag(a,1)", "lag(a)"),
        ("2 * lag(A, k=1)", "2 * lag(a)"),
        ("log(b, 2)", "log2(b)"),
        ("b ** 2.0", "b^2"),
        ("poly(c, degree=2)", "poly(c, 2)"),
        ("ns(d, df=2)[2]", "spline(d, 2)[2]"),
        ("I(2.0 < a)", "I(a > 2)"),
        ("I(b * a)", "a:b"),
        ("C(g, base=p)[r]", "g[r]"),
    ],
)
def test_any_spelling_finds_a_term(model, written, printed):
    assert model.test(f"{written} = 0").equals(model.test(f"{printed} = 0"))


@pytest.mark.parametrize(
    "written", ["lag(a, 2)", "poly(c, degree=3)", "log(b, 10)", "lag(a, 1", "C(g, base=q)[r]"]
)
def test_another_term_is_not_found(model, written):
    with pytest.raises(lw.OptionError, match="no coefficient"):
        model.test(f"{written} = 0")


@pytest.mark.parametrize("by", ["I(t>=60)", "t >= 60"])
def test_effects_by_a_condition_are_the_slopes_on_each_side(table, by):
    model = lw.fit(table, "y ~ a * I(t >= 60)")
    sides = [table[:60], table[60:]]
    slopes = [np.polyfit(side["a"], side["y"], 1)[0] for side in sides]
    for found in (model.effects("a", by=by), model.effects("a", by=by, data=table)):
        assert found[by].to_list() == [0, 1]
        assert found["estimate"].to_list() == pytest.approx(slopes)


@pytest.mark.parametrize(("by", "groups"), [("g == 'p'", 2), ("month(day)", 3), ("I(g)", 3)])
def test_effects_by_an_expression_that_the_model_lacks(table, by, groups):
    assert len(lw.fit(table, "y ~ a * b").effects("a", by=by)) == groups


@pytest.mark.parametrize(
    ("by", "message"),
    [("tt > 3", '"tt"'), ("scale(b) > 0", "learns"), ("lag(b) > 2", "Add it"), ("b >", "In by")],
)
def test_a_bad_expression_is_refused(table, by, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.fit(table, "y ~ a * b").effects("a", by=by)


def test_a_lag_is_found_though_its_column_is_no_term(table):
    model = lw.fit(table, "y ~ lag(a)", time="t")
    assert model.test("lag(a, 1) = 0").equals(model.test("lag(a) = 0"))
