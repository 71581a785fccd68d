"""Formulas, categories and the choice of features."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from oracle import A, B, E, Y, column, messages, simulated_table, table, terms
from scipy import stats

import leastwise as lw

FRAME = simulated_table(200).drop(columns="day")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("y ~ price * area", None),
        ("y ~ zone * price", None),
        ("y ~ zone:price", None),
        ("y ~ zone * C(w)", None),
        ("y ~ zone + C(w) + price - 1", None),
        ("y ~ (price + area + w)^2 - area:w", "y ~ (price + area + w)**2 - area:w"),
        ("y ~ . - sale - w", "y ~ price + area + zone"),
        ("y ~ powers(price, 3)", "y ~ price + I(price**2) + I(price**3)"),
        (
            "y ~ I(price^2) + log(area + 1):sqrt(price)",
            "y ~ I(price**2) + np.log(area + 1):np.sqrt(price)",
        ),
        (
            "y ~ I(price / area) + boxcox(area, 0.3)",
            "y ~ I(price / area) + I((area**0.3 - 1) / 0.3)",
        ),
    ],
)
def test_formulas_span_what_statsmodels_fits(ours, theirs):
    model = lw.fit(FRAME, ours)
    reference = smf.ols(theirs or ours, FRAME).fit(method="qr")
    assert len(terms(model)) == len(reference.params)
    assert_allclose(model.predict(FRAME).prediction, reference.fittedvalues, rtol=1e-9)


@pytest.mark.parametrize(
    ("rest", "has_intercept"),  # as R's terms() has it
    [
        ("- (1)", False),
        ("- (area + 1)", False),
        ("- (area - 1)", True),
        ("- 1 - (area + 0)", True),
        ("- (area - (1))", True),
        ("- (area) - 1", False),
    ],
)
def test_a_minus_applies_to_an_intercept_in_brackets(rest, has_intercept):
    expected = ["(intercept)", "price"] if has_intercept else ["price"]
    assert terms(lw.fit(FRAME, f"y ~ price {rest}")) == expected


def test_names_and_baselines():
    model = lw.fit(
        FRAME.rename(columns={"area": "floor m²"}),
        "y ~ C(zone, base=south) + log(`floor m²`) + price^2:sale",
    )
    assert terms(model) == [
        "(intercept)",
        "zone[north]",
        "zone[Île de Ré]",
        "log(floor m²)",
        "price^2:sale",
    ]
    assert lw.fit(FRAME, "y ~ zone").to_dict()["baselines"] == {"zone": "north"}
    assert len(terms(lw.fit(FRAME, "y ~ zone", penalty="ridge", strength=0.1))) == 4


def test_a_printed_formula_can_be_typed_back():
    frame = FRAME.rename(columns={"area": "a `b` c"})
    model = lw.fit(frame, "log1p(y) ~ I(`a ``b`` c` - 3)^2 + boxcox(price, -0.5):zone - 1")
    assert_allclose(column(lw.fit(frame, model.to_dict()["formula"])), column(model))


def test_lambda_matches_scipy():
    model = lw.fit(FRAME, "y ~ boxcox(price)")
    assert_allclose(model.design_matrix(FRAME)[:, 0], stats.boxcox(FRAME.price)[0], rtol=1e-6)


def test_terms_are_computed_in_float64():
    frame = pd.DataFrame({"u": (2015 + A).astype("int16"), "y": (A - 4) ** 3 + E})
    expected = [-7855796795, 3595265701 / 308, -254391 / 44, 21 / 22]
    assert_allclose(column(lw.fit(frame, "y ~ powers(u, 3)")), expected, rtol=1e-14)


def test_dates_are_a_trend_per_day():
    days = pd.date_range("2024-02-25", periods=8).date.tolist()
    model = lw.fit({"day": days, "y": Y}, target="y")
    assert column(model)[1:] == pytest.approx([295 / 84])


def test_a_missing_category_is_a_level_and_none_is_not_missing():
    model = lw.fit({"g": ["a", "a", "a", None, "NA", "None", "None", ""], "y": Y}, target="y")
    assert terms(model)[1:] == ["g[a]", "g[None]"]
    assert model.to_dict()["baselines"] == {"g": "(missing)"}


def test_case_merges_levels_aloud_unless_told_not_to():
    frame = {"g": ["AA", "Aa", "aa", "b"] * 2, "y": Y}
    assert "--case-sensitive" in messages(lw.fit(frame, target="y"), "merged_levels")
    assert len(terms(lw.fit(frame, target="y", case_sensitive=True))) == 4


def test_unusable_columns_are_left_out_with_reasons():
    rows = np.arange(200)
    extra = {
        "No.": rows + 1,
        "customerId": rows % 50,
        "remark": [f"text {k}" for k in rows],
        "same": 7,
        "rare": np.where(rows < 20, rows, np.nan),
    }
    model = lw.fit(FRAME.assign(**extra), target="y")
    assert terms(model) == terms(lw.fit(FRAME, target="y"))
    for reason in (
        '"No." (row numbers)',
        '"customerId" (an identifier)',
        "free text",
        '"same" (constant)',
        "90% empty",
    ):
        assert reason in messages(model, "left_out")


@pytest.mark.parametrize("name", ["week", "dose"])
def test_a_counting_column_with_a_meaning_stays(name):
    assert terms(lw.fit({name: np.arange(1, 201), **FRAME}, target="y"))[1] == name


def test_pandas_own_dtypes():
    extra = {
        "code": pd.Categorical(FRAME.w),
        "band": pd.cut(FRAME.area, 2),
        "month": pd.period_range("2001-01", periods=200, freq="M"),
        "spans": pd.interval_range(0, 200),
    }
    found = terms(lw.fit(FRAME[["y"]].assign(**extra), target="y"))
    assert [name.partition("[")[0] for name in found[1:]] == ["code"] * 3 + ["band", "month"]


def test_missing_numbers_are_dropped_and_counted_or_refused():
    frame = table(a=np.where(A == 2, np.nan, A), b=np.where(B > 7, -999, B))
    model = lw.fit(frame, target="y", na=["-999"])
    assert model.to_dict()["rows"] == {"read": 8, "used": 5, "dropped": 3}
    assert '2 with no "b", 1 with no "a"' in messages(model, "dropped_rows")
    with pytest.raises(lw.DataError, match='row 2, column "a": the value is missing'):
        lw.fit(frame, target="y", missing="error")


def test_many_levels_match_group_means():
    random = np.random.default_rng(0)
    shops = random.integers(0, 300, 20_000).astype(str)
    frame = pd.DataFrame({"shop": shops, "y": random.normal(size=20_000)})
    model = lw.fit(frame, "y ~ C(shop)")
    shop_means = frame.groupby("shop").y.transform("mean")
    assert_allclose(model.predict(frame).prediction, shop_means, atol=1e-12)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ prise", 'no column "prise". Did you mean "price"?'),
        ("y ~ log(w - 1)", r'row \d+, column "w": log\(w - 1\) needs values above 0, but gets 0'),
        ("y ~ sqrt(zone)", "is a category"),
        ("zone ~ price", 'row 1, column "zone": "[^"]+" is not a number'),
        ("y ~ y + price", "cannot also be a feature"),
        ("y ~ __import__('os')", "no such function"),
        ("y ~ price area", r'at "area" \(character 11\)'),
        ("y price", 'has no "~"'),
        ("y ~ C(zone, base=nort)", 'Did you mean "north"'),
        ("y ~ " + "(" * 50 + "price" + ")" * 50, "nested more than"),
        ("y ~ " + "*".join(f"price^{k}" for k in range(1, 31)), "more than 50,000 terms"),
        ("y ~ C(price):C(area)", "limit"),
        ("y ~ powers(price, 1000000000)", "from 1 to 30"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes_are_named(formula, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.fit(FRAME, formula)
