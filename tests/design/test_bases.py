"""scale, poly and spline in models: against R, fold by fold, saved, and spoken of."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import column, terms

import leastwise as lw

MODELS = json.loads((Path(__file__).parents[1] / "reference/bases.json").read_text())["models"]


def simulated(rows=300, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": random.uniform(0, 10, rows),
            "z": random.lognormal(size=rows),
            "g": random.choice(["a", "b", "c"], rows),
            "count": random.integers(1, 4, rows),
        }
    )
    return frame.assign(y=np.sin(frame.x) + frame.z + 0.3 * random.normal(size=rows))


FRAME = simulated()
ALL_THREE = "y ~ g * spline(x, 4) + poly(log(z), 2) + scale(x / z)"


def in_rs_order(model):
    """R's first factor changes fastest within a term, and its baseline is the first level."""
    names = terms(model)
    by_term = {}
    for at, name in enumerate(names):
        parts = [part.partition("[") for part in name.split(":")]
        key = [part[2] for part in reversed(parts)]
        by_term.setdefault(tuple(part[0] for part in parts), []).append((key, at))
    return [at for members in by_term.values() for _, at in sorted(members)]


@pytest.mark.parametrize("expected", MODELS, ids=lambda one: one["formula"])
def test_models_are_rs(data, expected):
    formula = expected["formula"].replace("Treat", "C(Treat, base=CBT)")
    formula = formula.replace("Species", "C(Species, base=Bream)")
    arguments = {"data": data / expected["file"], "formula": formula}
    model = lw.fit(**arguments, weights=expected["weights"], std_errors="classical")
    order = in_rs_order(model)
    assert_allclose(column(model)[order], expected["estimates"], rtol=1e-8)
    assert_allclose(column(model, "std_error")[order], expected["classical"], rtol=1e-8)
    assert_allclose(column(model, "vif")[order][1:].astype(float), expected["vifs"], rtol=1e-8)
    document = model.to_dict()
    assert [row["degrees_of_freedom"] for row in document["terms"]] == expected["term_freedoms"]
    f_values = [row["f_value"] for row in document["terms"]]
    assert_allclose(f_values, expected["term_f_values"], rtol=1e-8)
    variables = {row["variable"]: row for row in document["variables"]}
    for name, slope in expected["slopes"].items():
        found = [variables[name]["effect"], variables[name]["effect_std_error"]]
        assert_allclose(found, slope, rtol=1e-8)
    robust = lw.fit(**arguments, weights=expected["weights"], std_errors="hc3")
    assert_allclose(column(robust, "std_error")[order], expected["hc3"], rtol=1e-8)


def test_names_and_spellings():
    model = lw.fit(FRAME, "y ~ ns(x, df=2):C(g, base=a) + poly(z, degree=2, raw=T) + ns(x, 2)")
    assert terms(model)[1:7] == [
        "poly(z, 2, raw=TRUE)[1]",
        "poly(z, 2, raw=TRUE)[2]",
        "spline(x, 2)[1]",
        "spline(x, 2)[2]",
        "spline(x, 2)[1]:g[b]",
        "spline(x, 2)[2]:g[b]",
    ]
    assert_array_equal(column(lw.fit(FRAME, model.to_dict()["formula"])), column(model))


@pytest.mark.parametrize(
    ("curves", "powers"),
    [
        ("poly(x, 3) + z", "powers(x, 3) + z"),
        ("g * poly(x, 2) + scale(z)", "g * powers(x, 2) + z"),
        ("poly(scale(x), 2) * scale(z)", "powers(x, 2) * z"),
        ("spline(x, 1) + poly(z, 1)", "x + z"),
        ("poly(x, 2, raw=TRUE):g + poly(x, 2, raw=TRUE):C(count)", "powers(x, 2):(g + C(count))"),
    ],
)
def test_the_same_span_gives_the_same_answers(curves, powers):
    found, expected = (lw.fit(FRAME, f"y ~ {right}") for right in (curves, powers))
    assert found.metrics["cv"]["rmse"] == pytest.approx(expected.metrics["cv"]["rmse"], rel=1e-9)
    by_name = [model.variables.set_index("variable").sort_index() for model in (found, expected)]
    pd.testing.assert_frame_equal(*by_name, rtol=1e-8)
    assert found.answers["direction"] == expected.answers["direction"]


def test_frequency_weights_are_repeated_rows():
    options = {"folds": 0, "std_errors": "classical"}
    weighted = lw.fit(FRAME, ALL_THREE, weights="count", weight_kind="frequency", **options)
    repeated = lw.fit(FRAME.loc[FRAME.index.repeat(FRAME["count"])], ALL_THREE, **options)
    assert_allclose(column(weighted), column(repeated), rtol=1e-9)


@pytest.mark.parametrize(
    "formula", [ALL_THREE, "y ~ poly(x, 3)", "y ~ scale(x):z", "scale(y) ~ poly(x, 2) - 1"]
)
@pytest.mark.parametrize("options", [{}, {"penalty": "ridge", "strength": 0.1}])
def test_each_fold_learns_its_own(formula, options):
    frame = FRAME.assign(part=np.arange(len(FRAME)) % 3)
    model = lw.fit(frame, formula, group="part", folds=3, **options)
    errors = [
        lw.fit(frame[frame.part != part], formula, folds=0, **options).predict(held).prediction
        - held.y
        for part, held in frame.groupby("part")
    ]
    rmse = np.sqrt(np.mean(np.concatenate(errors) ** 2))
    assert model.metrics["cv"]["rmse"] == pytest.approx(rmse, rel=1e-9)
    if not formula.endswith("- 1"):  # that target's scale is relearned, which MAE does not follow
        mae = np.abs(np.concatenate(errors)).mean()
        assert model.metrics["cv"]["mae"] == pytest.approx(mae, rel=1e-9)


@pytest.mark.parametrize("target", ["y", "scale(y)", "I(2 * y)"])
def test_a_spline_of_time_is_scored_with_the_knots_of_its_past(target):
    document = lw.fit(FRAME, f"{target} ~ spline(x, 4) + z", time="x").to_dict()
    errors = document["metrics"]["cv"]
    assert errors["mae"] < errors["rmse"]
    assert document["statistics"]["held_out_r_squared"] == pytest.approx(
        1 - (errors["rmse"] / errors["baseline_rmse"]) ** 2
    )


def test_a_hypothesis_may_spell_a_spline_either_way():
    model = lw.fit(FRAME, "y ~ ns(x, 3) + z")
    whole = model.test("ns(x, 3) = 0")
    assert whole.f_value[0] == pytest.approx(model.variables.f_value[0])
    assert model.estimate("spline(x, 3)[2]").estimate[0] == pytest.approx(column(model)[2])


def test_held_out_and_dropped_rows_teach_nothing():
    extra = FRAME[:5].assign(x=1000.0)
    training = pd.concat([FRAME, extra.assign(y=np.nan)])
    model = lw.fit(training, ALL_THREE, test=extra)
    assert_allclose(column(model), column(lw.fit(FRAME, ALL_THREE)), rtol=1e-10)


def test_a_fold_with_too_few_values_is_still_scored():
    frame = FRAME.assign(x=np.r_[5.0, np.arange(len(FRAME) - 1) % 3])
    assert lw.fit(frame, "y ~ spline(x, 3)").metrics["cv"]["rows"] == len(frame)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ poly(count, 3)", "count has only 3 distinct values, and it takes 4. Use 2 in place"),
        ("y ~ spline((x > 9) * x, 4)", "is 0 so often that 4 knots fall there. Use fewer"),
        ("y ~ scale(0 * x)", "has only one value"),
        ("y ~ spline(g, 3)", "is a category"),
        ("y ~ spline(x)", "as in spline\\(x, 4\\)"),
        ("y ~ ns(x, knots=5)", "as in spline\\(x, 4\\)"),
        ("y ~ poly(x, z, 2)", "as in poly\\(x, 3\\)"),
        ("y ~ poly(x, 31)", "from 1 to 30"),
        ("y ~ poly(x, 2)^2", "several columns"),
        ("y ~ log(poly(x, 2))", "cannot be part of an expression"),
        ("poly(y, 2) ~ x", "cannot be part of an expression"),
        ("y ~ boxcox(scale(x) + 9)", "Give its lambda"),
        ("y ~ (ns(x, 30) * ns(z, 30)):poly(x * z, 30)", "the limit is"),
    ],
)
def test_what_is_refused(formula, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.fit(FRAME, formula)


def test_moments_hold_only_what_is_not_learned():
    with pytest.raises(lw.OptionError, match=r"Moments cannot hold .* spline\(\)"):
        lw.Moments.compute(FRAME, "y ~ spline(x, 3)")
    formula = "y ~ g * poly(x, 2, raw=TRUE)"
    parts = [
        lw.Moments.compute(part, formula) for part in (FRAME[FRAME.g > "a"], FRAME[FRAME.g == "a"])
    ]
    assert_allclose(
        column(parts[0].merge(parts[1]).fit()), column(lw.fit(FRAME, formula)), rtol=1e-8
    )


def test_a_saved_model_predicts_alike_and_names_its_knots(tmp_path):
    model = lw.fit(FRAME, "scale(y)" + ALL_THREE.removeprefix("y"))
    model.save(tmp_path / "model.json")
    loaded = lw.load(tmp_path / "model.json")
    new = simulated(seed=1).assign(x=lambda rows: 2 * rows.x - 5)
    new.loc[0, "x"] = np.nan
    pd.testing.assert_frame_equal(loaded.predict(new, 0.9), model.predict(new, 0.9))
    assert loaded.predict(new).prediction.isna().tolist() == [True] + [False] * (len(new) - 1)
    assert loaded.answers == model.answers
    assert [one.terms for one in loaded.findings if one.kind == "knots"] == [("spline(x, 4)",)]


@pytest.mark.parametrize("term", ["scale(x)", "poly(x, 2)"])
def test_a_mean_cannot_give_a_rare_row_away(tmp_path, term):
    frame = FRAME.assign(g=["lone", *FRAME.g[1:]])
    lw.fit(frame, f"y ~ g + {term}").save(tmp_path / "model.json")
    assert '"root"' not in (tmp_path / "model.json").read_text()


def test_sentences():
    model = lw.fit(simulated(2000), "y ~ spline(x, 8) + scale(z)")
    assert model.answers["linearity"].startswith("No. The model needs spline(x, 8), which it has.")
    text = model.summary()
    assert "peaks at x = 1.5" in " ".join(text.split())
    assert "level" not in text
    assert "Baselines" not in text
    straight = lw.fit(FRAME.assign(y=FRAME.x + FRAME.z), "y ~ g * spline(x, 4)")
    assert "needs" not in straight.answers["linearity"]


def test_nothing_is_claimed_of_a_levels_spline_beyond_its_rows():
    frame = FRAME.assign(g=np.where(FRAME.x < 1.5, "low", "high"))
    model = lw.fit(frame, "y ~ g * spline(x, 6) + z")
    assert "trough" not in model.answers["direction"]
    assert model.predict(frame[:1].assign(x=8.0, g="low")).prediction.isna().all()


def test_many_turns_are_counted():
    frame = FRAME.assign(y=np.sin(3 * FRAME.x) + FRAME.z / 10)
    direction = lw.fit(frame, "y ~ spline(x, 20)", folds=0).answers["direction"]
    assert "turns at least 9 times, from x = 0.5" in direction


def test_charts_draw_a_curve_against_its_variable():
    model = lw.fit(FRAME, "y ~ spline(x, 6) + z")
    panels = {panel.get_xlabel(): panel for panel in model.plot("partial_residuals").axes}
    assert panels.keys() == {"x", "z"}
    drawn = next(line for line in panels["x"].lines if line.get_linestyle() == "-")
    places, heights = drawn.get_data()
    assert_allclose(places, np.sort(FRAME.x), atol=1e-9)
    assert np.corrcoef(heights, np.sin(places))[0, 1] > 0.98
    assert model.plot("feature", feature="x").axes[0].get_xlabel() == "x"


def suggestion(frame, formula):
    findings = lw.fit(frame, formula, folds=0).findings
    return next((one for one in findings if one.kind == "curvature"), None)


def test_following_the_advice_leads_to_a_spline_that_fits():
    frame = simulated(1000)
    formula = "y ~ x + z"
    suggested = []
    while finding := suggestion(frame, formula):
        assert f"in place of {finding.replaced_term} lowers" in finding.message
        assert f"Try: {finding.formula}" in finding.message
        promised = finding.evidence["rmse_with_term"]
        formula = finding.formula
        suggested.append(finding.suggested_term)
    assert suggested == ["spline(x, 4)", "spline(x, 8)"]
    model = lw.fit(frame, formula)
    assert formula == "y ~ spline(x, 8) + z"
    assert model.metrics["cv"]["rmse"] == pytest.approx(promised, rel=0.01)
    assert not [one for one in model.findings if one.level == "warning"]


@pytest.mark.parametrize(("curve", "term"), [(np.square, "x^2"), (np.log, "log(x)")])
def test_a_power_or_a_logarithm_is_preferred(curve, term):
    frame = FRAME.assign(y=FRAME.y - np.sin(FRAME.x) + curve(FRAME.x))
    assert suggestion(frame, "y ~ x + z").suggested_term == term
