"""Average effects, adjusted means and contrasts: against R, and against predictions."""

import json
import pickle
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import simulated_table, variables
from scipy import stats

import leastwise as lw
from leastwise.errors import DataError, OptionError

FROM_R = json.loads((Path(__file__).parents[1] / "reference" / "effects.json").read_text())
FRAME = simulated_table(240).assign(kind=np.resize(list("aabbbcc"), 240))
FORMULA = "y ~ log(price) * zone + area * sale + area^2 + kind"
FIGURES = ["estimate", "std_error", "p_value", "ci_low", "ci_high"]


@pytest.fixture(scope="module")
def model():
    return lw.fit(FRAME, FORMULA, std_errors="classical")


@pytest.fixture(scope="module")
def loaded(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("effects") / "model.json"
    model.save(path)
    return lw.load(path)


def assert_same(table, expected, figures=FIGURES):
    for name in figures:
        assert_allclose(table[name].to_numpy(), expected[name].to_numpy(), rtol=1e-8)


def predicted(model, frame, **values):
    return model.predict(frame.assign(**values))["prediction"]


@pytest.mark.parametrize("case", FROM_R, ids=lambda case: case["formula"])
def test_agreement_with_emmeans(data, case):
    model = lw.fit(data / case["file"], case["formula"], **case["options"])
    for question in case["questions"]:
        keywords = {name: question[name] for name in ("by", "at", "adjust") if name in question}
        ask = {"means": model.means, "contrasts": model.contrasts}.get(question["kind"])
        table = (ask or model.effects)(question["variables"], **keywords)
        expected = question["expected"]
        # R's ptukey has about 8 decimals, and its qtukey fewer. Ours are held to SciPy's elsewhere.
        is_tukeys = question.get("adjust") == "tukey"
        slacks = {"p_value": 1e-8, "ci_low": 1e-6, "ci_high": 1e-6} if is_tukeys else {}
        for name in FIGURES:
            slack = slacks.get(name, np.finfo(float).tiny)  # a smaller float has lost its digits
            assert_allclose(table[name], np.array(expected[name], float), rtol=1e-8, atol=slack)
        assert table["note"].is_not_null().to_list() == [x is None for x in expected["estimate"]]
        if question["variables"] == "Species" and "contrast" in expected:
            assert table["contrast"].to_list() == expected["contrast"]


def test_tukeys_intervals_have_the_studentised_ranges_width(model):
    table = model.contrasts("zone")
    freedom = model.to_dict()["statistics"]["degrees_of_freedom"]
    width = stats.studentized_range.ppf(0.95, 3, freedom) / np.sqrt(2)
    assert_allclose((table.ci_high - table.estimate) / table.std_error, width, rtol=1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "w", "std_errors": "hc3"},
        {"weights": "w", "weight_kind": "frequency", "missing": "impute"},
        {"split": "60/20/20", "cluster": "day"},
        {"time": "day", "gap": 5, "split": "70/30"},
        {"penalty": "ridge", "strength": 0.1},
        {"solver": "descent"},
        {"no_intercept": True},
    ],
    ids=lambda options: "-".join(options),
)
def test_the_overall_effect_is_that_of_the_table_of_variables(options):
    frame = FRAME.assign(half=np.resize(["p", "q"], 240), area=FRAME.area.mask(FRAME.index < 9))
    model = lw.fit(frame, "log(y) ~ log(price) * zone + area * half + sale", **options)
    for name in ("price", "area", "half", "sale"):
        row = variables(model)[name]
        table = model.effects(name)
        expected = [row[f"effect{end}"] for end in ("", "_std_error", "_low", "_high")]
        found = table[["estimate", "std_error", "ci_low", "ci_high"]].to_numpy(float)[0]
        assert_allclose(found, np.array(expected, float), rtol=1e-9)
        assert table.scale[0] == "log(y)"


@settings(max_examples=12)
@given(
    st.sampled_from(
        ["price * area", "log(price / area) * zone", "price^3:kind", "I(area / price)"]
    ),
    st.sampled_from(["zone", "kind", "w", "sale"]),
    st.floats(600, 8000),
)
def test_a_slope_is_the_mean_change_in_predictions(terms, by, area):
    model = lw.fit(FRAME, f"y ~ area + {terms}", no_checks=True, folds=0)
    above = predicted(model, FRAME, area=area, price=FRAME.price + 1e-3)
    below = predicted(model, FRAME, area=area, price=FRAME.price - 1e-3)
    expected = ((above - below) / 2e-3).groupby(FRAME[by]).mean()
    table = model.effects("price", by=by, at={"area": area})
    assert_allclose(table.estimate, expected, rtol=1e-5)
    assert table[by].tolist() == expected.index.tolist()


def test_a_level_is_set_against_the_baseline_in_each_group(model):
    table = model.effects("zone", by=["kind", "w"])
    assert table.contrast[:2].tolist() == ["south - north", "Île de Ré - north"]
    gaps = predicted(model, FRAME, zone="south") - predicted(model, FRAME, zone="north")
    assert_allclose(table.estimate[::2], gaps.groupby([FRAME.kind, FRAME.w]).mean())


def test_groups_follow_the_rules_for_levels_and_keep_what_is_missing():
    frame = FRAME.assign(
        shop=np.resize(["B", "b", "a", None], 240), size=np.resize([1.5, None], 240)
    )
    model = lw.fit(frame.astype({"size": float}), "y ~ price^2 + day")
    assert model.effects("price", by="SHOP")["shop"].str.lower().tolist() == ["(missing)", "a", "b"]
    assert_allclose(model.effects("price", by="size")["size"], [1.5, np.nan])
    at_dates = model.effects("price", at={"day": ["2023-03-01", date(2023, 4, 1)]})
    assert at_dates.day.tolist() == [pd.Timestamp("2023-03-01"), pd.Timestamp("2023-04-01")]


def test_an_exact_name_comes_before_a_loose_one():
    model = lw.fit(FRAME.assign(Zone=FRAME.kind), "y ~ price * zone")
    assert model.effects("price", by="Zone").Zone.tolist() == ["a", "b", "c"]
    assert "zone" in model.effects("price", by="ZONE")


def test_a_comparison_has_a_jump_and_no_slope():
    model = lw.fit(FRAME, "y ~ I(price > 20) + area + I(area > 3000) + I(zone == 'south')")
    _, jump, slope, _, south = model.coefficients.estimate
    assert model.effects("price").estimate.isna().all()
    assert "only compared" in model.effects("price").note[0]
    assert model.contrasts("price", at={"price": [21, 19]}).estimate[0] == pytest.approx(jump)
    assert model.effects("area").estimate[0] == pytest.approx(slope)
    assert "leaves out the jump" in model.effects("area").note[0]
    assert_allclose(model.effects("zone").estimate, [south, 0])


def test_derived_columns_are_variables_like_any_other(tmp_path):
    frame = FRAME.assign(shop=FRAME.index % 4, week=FRAME.index // 4)
    by_hand = frame.assign(before=frame.groupby("shop").price.shift(2), month=frame.day.dt.month)
    expected = lw.fit(by_hand, "y ~ before^2 + C(month)", std_errors="classical")
    shuffled = frame.sample(frac=1, random_state=0)
    options = {"time": "week", "panel": "shop", "std_errors": "classical"}
    model = lw.fit(shuffled, "y ~ lag(price, 2)^2 + month(day)", **options)
    model.save(tmp_path / "model.json")
    for one, data in ((model, None), (lw.load(tmp_path / "model.json"), frame)):
        for by in ("kind", "shop", "week"):
            assert_same(one.effects("lag(price,2)", by, data=data), expected.effects("before", by))
        assert_same(one.means("month(day)", data=data), expected.means("month"))


def test_frequencies_are_repeated_rows():
    repeated = lw.fit(FRAME.loc[FRAME.index.repeat(FRAME.w)], FORMULA, std_errors="classical")
    counted = lw.fit(FRAME, FORMULA, weights="w", weight_kind="frequency", std_errors="classical")
    assert_same(counted.means("zone"), repeated.means("zone"))
    assert_same(counted.effects("price", by="kind"), repeated.effects("price", by="kind"))


def test_without_rows_what_needs_none_is_answered(model, loaded):
    moments = lw.Moments.compute(FRAME, FORMULA).fit()
    for rowless in (loaded, moments, pickle.loads(pickle.dumps(model))):
        for method, name, keywords in [
            ("effects", "kind", {}),
            ("effects", "price", {"by": "zone", "at": {"price": [10, 20]}}),
            ("contrasts", "kind", {}),
            ("means", "zone", {"at": {"price": 20, "area": 900, "sale": 1}}),
        ]:
            assert_same(*(getattr(one, method)(name, **keywords) for one in (rowless, model)))
        for method, name, keywords in [
            ("effects", "price", {}),
            ("effects", "kind", {"by": "w"}),
            ("contrasts", "zone", {}),
            ("means", "kind", {}),
        ]:
            with pytest.raises(OptionError, match="data="):
                getattr(rowless, method)(name, **keywords)
            table = getattr(rowless, method)(name, **keywords, data=FRAME)
            assert isinstance(table, pd.DataFrame)
            assert_same(table, getattr(model, method)(name, **keywords))


def test_other_rows_are_weighted_and_need_no_target():
    model = lw.fit(FRAME, "y ~ price * area", weights="w")
    assert_same(model.effects("price", data=FRAME), model.effects("price"))
    rows = pl.DataFrame({"price": [1.0, 2, 3], "area": [1000, None, 3000]})
    assert_same(model.effects("price", data=rows), model.effects("price", at={"area": 2000}))
    with pytest.raises(DataError, match="No row"):
        model.effects("price", data=rows[1:2])


def test_a_frame_may_be_edited_after_the_fit():
    frame = FRAME.copy()
    model = lw.fit(frame, "y ~ price^2")
    expected = model.effects("price", by="kind")
    frame.loc[:100, "price"] = 1.0
    del frame["kind"]
    assert_same(model.effects("price", by="kind"), expected)


@pytest.mark.parametrize("edited", [1, slice(None)], ids=["one cell", "every cell"])
def test_an_array_that_was_edited_after_the_fit_is_refused(edited):
    array = FRAME[["price", "y"]].to_numpy(float, copy=True)
    model = lw.fit(array, "x2 ~ x1^2")
    slope = model.coefficients["estimate"][1]
    assert_allclose(model.effects("x1")["estimate"], 2 * slope * FRAME.price.mean())
    array[edited, 0] *= 1000
    with pytest.raises(DataError, match="changed since the fit"):
        model.effects("x1")


def test_a_file_that_has_changed_is_not_read_again(write):
    path = write(FRAME.to_csv(index=False))
    model = lw.fit(path, "y ~ price^2", where="area > 2000")
    expected = lw.fit(FRAME.query("area > 2000"), "y ~ price^2")
    assert_same(model.effects("price", by="kind"), expected.effects("price", by="kind"))
    write(FRAME[:99].to_csv(index=False))
    assert_same(model.effects("price"), expected.effects("price"))  # its columns are in memory
    with pytest.raises(DataError, match="changed since the fit"):
        model.effects("price", by="kind")


def test_what_is_not_estimable_is_empty_with_its_reason(model):
    def reason(table):
        assert table.estimate.isna().all()
        return table.note.iloc[0]

    nested = lw.fit(FRAME.assign(town=FRAME.zone + FRAME.kind), "y ~ zone + town")
    assert "obey a relation" in reason(nested.contrasts("zone"))
    gapped = lw.fit(FRAME.query("zone != 'south' or kind != 'c'"), "y ~ zone * kind")
    assert 'no training row has zone "south" and kind "c"' in reason(gapped.means("zone")[1:2])
    idle = lw.fit(FRAME.assign(area=FRAME.area * (FRAME.kind != "c")), "y ~ kind * area")
    assert 'with kind "c" fills a column of "kind:area"' in reason(idle.effects("area"))
    assert "no finite value" in reason(model.effects("price", at={"price": -1}))
    assert "no training row" in reason(model.effects("price", data=FRAME.assign(zone="new")))
    assert "far outside" in model.effects("area", at={"area": 1e6}).note[0]
    penalised = lw.fit(FRAME, "y ~ zone", penalty="ridge", strength=1).contrasts("zone")
    assert penalised.estimate.notna().all()
    assert "penalty" in penalised.note[0]


@pytest.mark.parametrize(
    ("method", "name", "keywords", "message"),
    [
        ("effects", "prise", {}, 'Did you mean "price"'),
        ("effects", ["price"], {}, "Name one"),
        ("effects", "price", {"by": 3}, "by takes"),
        ("effects", "price", {"by": "zone", "at": {"zone": "north"}}, "named twice"),
        ("effects", "price", {"at": [3]}, "takes a dict"),
        ("effects", "price", {"at": {"area": "big"}}, "finite numbers"),
        ("effects", "price", {"at": {"area": []}}, "no value"),
        ("effects", "price", {"at": {"zone": "nort"}}, 'Did you mean "north"'),
        ("effects", "price", {"at": {"area": range(10**9)}}, "limit is 10,000"),
        ("effects", "price", {"by": "y", "at": {"area": range(100)}}, "more than 100 groups"),
        ("effects", "zone", {"at": {"zone": "north"}}, "at cannot set it"),
        ("means", "price", {}, "is a number"),
        ("means", "zone", {"by": "w"}, "no variable"),
        ("contrasts", "zone", {"adjust": "sidak"}, "adjust cannot be"),
        ("contrasts", "price", {"at": {"price": range(1, 200)}}, "19,701 pairs"),
        ("contrasts", "zone", {"at": {"zone": "north"}}, "no pair"),
    ],
)
def test_refusals(model, method, name, keywords, message):
    with pytest.raises(OptionError, match=message):
        getattr(model, method)(name, **keywords)


def test_the_chart_is_of_mean_predictions_over_each_groups_range(model):
    panel = model.plot("effect", feature="area", by="kind").axes[0]
    assert len(panel.collections) == 3
    for line, (_, rows) in zip(panel.lines, FRAME.groupby("kind"), strict=True):
        areas, means = line.get_data()
        assert (areas[0], areas[-1]) == (rows.area.min(), rows.area.max())
        assert means[7] == pytest.approx(predicted(model, rows, area=areas[7]).mean())
    (marks,) = model.plot("effect", feature="zone").axes[0].lines
    assert marks.get_ydata()[1] == pytest.approx(predicted(model, FRAME, zone="south").mean())
    with pytest.raises(OptionError, match="feature="):
        model.plot("effect")
    with pytest.raises(OptionError, match="more than 10 groups"):
        model.plot("effect", feature="area", by="day")


def test_the_command_shows_them_everywhere(run, tmp_path):
    path = tmp_path / "shops.csv"
    FRAME.rename(columns={"price": "../<b>"}).to_csv(path, index=False)
    command = ["fit", path, "y ~ `../<b>` * zone", "--effects", "../<b>", "--effects", "zone"]
    command += ["--contrasts", "zone"]
    _, output, _ = run(*command, "--report", tmp_path / "page.html", "--charts", tmp_path / "c")
    page = (tmp_path / "page.html").read_text()
    for text in ("Average effect", "zone: south - north", "Adjusted mean: zone", "north - south"):
        assert text in output
        assert text in page
    assert "../<b>" not in page
    assert "--contrasts zone" in page
    assert 'alt="Effect of zone' in page
    assert {"effect_b.png", "effect_zone.png"} <= {one.name for one in (tmp_path / "c").iterdir()}

    document = json.loads(run(*command, "--json", "--save", tmp_path / "model.json")[1])
    assert document["effects"][0]["estimate"] == pytest.approx(document["variables"][0]["effect"])
    means = [row["estimate"] for row in document["means"]]
    assert document["contrasts"][0]["estimate"] == pytest.approx(means[0] - means[1])
    assert "means" not in lw.load(tmp_path / "model.json").to_dict()


def test_a_misspelt_option_of_a_chart_is_named():
    model = lw.fit({"x": [1, 2, 3, 5, 8], "y": [2, 1, 4, 4, 9]}, "y ~ x")
    with pytest.raises(lw.OptionError, match=r'no option "featur".*feature'):
        model.plot("effect", featur="x")
    with pytest.raises(lw.OptionError, match='no option "feature"'):
        model.plot("residuals", feature="x")
