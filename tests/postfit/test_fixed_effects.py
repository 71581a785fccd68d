"""What uses absorbed effects, against fixest and against models with dummy variables."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from panels import simulated_panel

import leastwise as lw
from leastwise.tables.sources import content, delimited

REFERENCE = Path(__file__).parents[1] / "reference"
PANELS = json.loads((REFERENCE / "absorbed.json").read_text())["panels"]
CASES = json.loads((REFERENCE / "fixed_effects.json").read_text())
PANEL = simulated_panel()
CLASSICAL = {"std_errors": "classical", "folds": 0}
CLOSE = {"rtol": 1e-8, "atol": 1e-9}


@pytest.fixture(scope="module", params=CASES, ids=lambda case: f"{case['panel']} {case['formula']}")
def fitted(request):
    """R's figures, the panel, our model of it, and R's new rows."""
    case = request.param
    frame = pd.DataFrame(PANELS[case["panel"]])
    model = lw.fit(frame, case["formula"], weights="w" if case["weighted"] else None, **CLASSICAL)
    shown = frame.iloc[case["rows"]]
    return case, frame, model, shown.assign(x=shown.x + 1, z=-shown.z)


def test_the_effects_are_those_of_fixest(fitted):
    case, frame, model, _ = fitted
    effects = model.fixed_effects
    assert list(effects) == ["factor", "level", "effect", "rows"]
    assert list(effects.factor.unique()) == list(case["effects"])
    for factor, expected in case["effects"].items():
        own = effects[effects.factor == factor]
        assert list(own.level) == list(expected)
        assert own.rows.sum() == model.metrics["train"]["rows"]
        # fixest may take other references, so they agree up to a constant in each component.
        gaps = own.effect.to_numpy() - list(expected.values())
        assert len(np.unique(gaps.round(7))) <= (3 if case["panel"] == "disconnected" else 1)
    by_level = effects.set_index(["factor", "level"]).effect
    shown = frame.iloc[case["rows"]]
    totals = sum(by_level[name][shown[name].astype(str)].to_numpy() for name in case["effects"])
    slopes = model.coefficients.estimate.to_numpy()
    assert_allclose(model.design_matrix(shown) @ slopes + totals, case["fitted"], **CLOSE)


def test_predictions_are_those_of_fixest(fitted):
    case, _, model, new = fitted
    predicted = model.predict(new)
    assert_allclose(predicted.prediction, case["prediction"], **CLOSE)
    assert predicted.note.isna().all()


def test_intervals_residuals_and_contrasts_are_those_of_dummy_variables(fitted):
    case, frame, model, new = fitted
    freedom = model.to_dict()["statistics"]["degrees_of_freedom"]
    rows = model.residuals(frame).iloc[case["rows"]]
    for name in ("fitted", "leverage"):
        assert_allclose(rows[name], case[name], **CLOSE)
    if case["panel"] == "disconnected":  # where fixest counts two more effects than lm does
        assert freedom == len(frame) - 4 - 30 - 9 + 1
        return
    for name in ("studentised", "cooks_distance"):
        assert_allclose(rows[name], case[name], **CLOSE)
    for kind in ("mean", "row"):
        upper = model.predict(new, 0.95, interval_kind=kind).upper
        assert_allclose(upper, case[f"{kind}_upper"], **CLOSE)
    assert_allclose(model.covariance[:2, :2], case["covariance"], **CLOSE)
    pairs = model.contrasts("g")
    assert_allclose(pairs.estimate, case["contrasts"]["estimate"], **CLOSE)
    assert_allclose(pairs.std_error, case["contrasts"]["SE"], **CLOSE)
    assert_allclose(pairs.p_value, case["contrasts"]["p.value"], rtol=1e-6)


def test_each_later_factor_has_a_reference_in_each_component():
    effects = lw.fit(PANEL, "y ~ x | unit + firm", **CLASSICAL).fixed_effects
    assert list(effects.level[effects.effect == 0]) == ["0", "2"]
    product = lw.fit(PANEL, "y ~ x | island:year", **CLASSICAL).fixed_effects
    assert (product.factor[0], product.level[0], product.rows[0]) == ("island:year", "0:2000", 6)
    assert lw.fit(PANEL, "y ~ x").fixed_effects is None


def test_a_row_without_an_effect_has_a_note_and_no_prediction():
    lone = PANEL.head(1).assign(unit="lone")
    model = lw.fit(pd.concat([PANEL, lone]), "y ~ x + educ | unit + firm", **CLASSICAL)
    new = PANEL.iloc[[0] * 7].reset_index(drop=True)
    new["unit"] = ["u0", " U0", "new", "lone", None, "u0", "u0"]
    new["firm"] = [0.0, 0.0, 0.0, 0.0, 0.0, 2.0, 0.0]
    new.loc[6, "educ"] += 0.01
    predicted = model.predict(new, 0.9)
    assert predicted.prediction[0] == predicted.prediction[1]
    assert predicted[["prediction", "lower"]][2:].isna().all(axis=None)
    assert list(predicted.note[2:]) == [
        '"unit" has the level "new", which is unseen or was dropped as a singleton',
        '"unit" has the level "lone", which is unseen or was dropped as a singleton',
        '"unit" is missing',
        'not estimable: no training rows link these levels of "unit" and "firm"',
        'not estimable: "educ" has a value that these absorbed levels did not have in training',
    ]
    has_figures = [True] * 2 + [False] * 5
    assert list(np.isfinite(model.design_matrix(new)).all(axis=1)) == has_figures
    assert list(model.residuals(new).residual.notna()) == has_figures


def test_a_tie_among_three_factors_is_found():
    """Every pair of them is connected, but a unit's age follows from the year."""
    model = lw.fit(PANEL, "y ~ x | unit + year + age", **CLASSICAL)
    assert model.predict(PANEL).prediction.notna().all()
    assert model.predict(PANEL.assign(age=PANEL.age + 1)).prediction.isna().all()


@settings(max_examples=25)
@given(seed=st.integers(0, 10_000), factors=st.integers(1, 3))
def test_a_row_is_predicted_just_when_dummy_variables_can_estimate_it(seed, factors):
    random = np.random.default_rng(seed)
    names = ["a", "b", "c"][:factors]

    def drawn(count):
        keys = {name: random.integers(0, 6, count) for name in names}
        return pd.DataFrame(keys | {"x": random.normal(size=count)})

    def matrix(rows):
        return np.column_stack([rows.x, *(np.eye(6)[rows[name]] for name in names)])

    cells = drawn(9)
    frame = pd.concat([cells] * 3).assign(x=random.normal(size=27), y=random.normal(size=27))
    new = pd.concat([drawn(60), cells])
    model = lw.fit(frame, f"y ~ x | {' + '.join(names)}", **CLASSICAL)
    inverse = np.linalg.pinv(matrix(frame), rcond=1e-10)
    is_estimable = np.isclose(matrix(new) @ inverse @ matrix(frame), matrix(new)).all(axis=1)
    expected = np.where(is_estimable, matrix(new) @ inverse @ frame.y.to_numpy(), np.nan)
    assert_allclose(model.predict(new).prediction, expected, **CLOSE)
    assert_allclose(model.residuals().leverage, np.diag(matrix(frame) @ inverse), **CLOSE)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + educ", {}),
        ("log(y) ~ x * g + age", {"weights": "w"}),
        ("y ~ spline(x, 2)", {"weights": "w", "weight_kind": "frequency"}),
        ("y ~ 1", {}),
    ],
    ids=str,
)
def test_rows_have_the_figures_of_the_model_with_categories(formula, options):
    absorbed = lw.fit(PANEL, f"{formula} | unit + year", **CLASSICAL, **options)
    dummies = lw.fit(PANEL, f"{formula} + unit + C(year)", **CLASSICAL, **options)
    new = PANEL.assign(x=PANEL.x[::-1].to_numpy())
    for figures in (lambda model: model.predict(new, 0.9), lambda model: model.residuals()):
        assert_allclose(figures(absorbed).iloc[:, :-1], figures(dummies).iloc[:, :-1], **CLOSE)


def test_effects_tests_and_the_chart_are_those_of_the_model_with_categories():
    frame = PANEL.drop(index=[1, 8, 9, 30])
    absorbed = lw.fit(frame, "y ~ x * g + x^2 | unit + year", **CLASSICAL)
    dummies = lw.fit(frame, "y ~ x * g + x^2 + unit + C(year)", **CLASSICAL)
    for ask in (
        lambda model: model.effects("x", by="island"),
        lambda model: model.effects("x", by="unit"),
        lambda model: model.effects("g"),
        lambda model: model.test("x = 1, g[b] = 0"),
        lambda model: model.estimate("x + 2 * x:g[b]"),
    ):
        pd.testing.assert_frame_equal(ask(absorbed), ask(dummies), rtol=1e-7)
    own, expected = (model.plot("effect", feature="x").axes[0] for model in (absorbed, dummies))
    assert_allclose(own.lines[0].get_xydata(), expected.lines[0].get_xydata(), **CLOSE)
    bands = [panel.collections[0].get_paths()[0].vertices for panel in (own, expected)]
    assert_allclose(*bands, **CLOSE)


def test_what_the_effects_absorb_is_refused_by_name():
    model = lw.fit(PANEL, "y ~ x + educ + g | unit", contrasts=["g"])
    assert model.estimate("educ").note[0] == 'not estimable: the fixed effects absorb "educ"'
    assert model.effects("educ").estimate.isna().all()
    assert np.isnan(model.covariance[1]).all()
    assert "Contrast: g" in model.summary()
    assert "Adjusted mean" not in model.summary()
    for ask, message in [
        (lambda: model.estimate("(intercept) + x"), "It is absorbed"),
        (lambda: model.test("unit[u1] = 0"), "It is absorbed"),
        (lambda: model.effects("unit"), '"unit" is absorbed'),
        (lambda: model.means("g"), "not available with absorbed effects"),
        (lambda: model.plot("effect", feature="x", by="g"), "With absorbed effects"),
        (lambda: model.export("onnx"), "cannot express absorbed effects"),
    ]:
        with pytest.raises(lw.OptionError, match=message):
            ask()


def test_an_interval_that_cannot_allow_for_the_effects_is_empty_with_the_reason():
    clustered = lw.fit(PANEL, "y ~ x | unit", cluster="unit", folds=0)
    predicted = clustered.predict(PANEL, 0.9, interval_kind="mean")
    assert predicted.lower.isna().all()
    assert "an absorbed effect has no robust error" in predicted.note[0]

    rows = np.arange(4400)
    wide = pd.DataFrame({"a": rows // 4, "b": rows % 1001, "x": np.sin(rows), "y": np.cos(rows**2)})
    model = lw.fit(wide, "y ~ x | a + b", **CLASSICAL)
    assert "up to 1,000 levels" in model.predict(wide, 0.9, interval_kind="row").note[0]
    residuals = model.residuals()
    assert residuals.residual.notna().all()
    assert residuals.leverage.isna().all()
    assert "up to 1,000 levels" in residuals.note[0]


def test_held_out_rows_and_singletons_have_no_influence():
    frame = pd.concat([PANEL.head(1).assign(unit="lone"), PANEL], ignore_index=True)
    model = lw.fit(frame, "y ~ x | unit", split="80/20", std_errors="classical")
    rows = model.residuals()
    assert np.isnan(rows.fitted[0])
    assert rows.leverage.notna().sum() == model.metrics["train"]["rows"]
    assert_allclose(rows.leverage.sum(), 1 + len(model.fixed_effects))
    other = model.residuals(frame.assign(y=frame.y + frame.x))
    assert other.leverage.isna().all()


def test_a_streamed_file_and_a_dask_frame_are_predicted_alike(tmp_path, monkeypatch):
    monkeypatch.setattr(content, "CHUNK_BYTES", 500)
    monkeypatch.setattr(delimited, "SMALLEST_BLOCK_BYTES", 0)
    monkeypatch.setattr(delimited, "MEMORY_BYTES", 0)
    dask_frames = pytest.importorskip("dask.dataframe")
    model = lw.fit(pl.from_pandas(PANEL), "y ~ x | unit + island:year", **CLASSICAL)
    expected = model.predict(PANEL, 0.9).upper
    PANEL.to_csv(tmp_path / "new.csv", index=False)
    assert_allclose(model.predict(tmp_path / "new.csv", 0.9)["upper"], expected)
    assert_allclose(model.predict(dask_frames.from_pandas(PANEL, 3), 0.9).compute().upper, expected)
    assert isinstance(model.fixed_effects, pl.DataFrame)
