"""What is said and done after two-stage least squares. All the data are simulated."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import leastwise as lw

ROWS = 300
FORMULA = "y ~ w | x ~ z"
UNSAFE = "the instruments are weak"


def simulated(seed, *, strength=1.0, effect=1.0, control=1.0, endogeneity=0.9):
    """`z` moves `x`, `idle` moves nothing, and the noise of `x` is related to that of `y`."""
    random = np.random.default_rng(seed)
    z, idle, w, noise, own = random.normal(size=(5, ROWS))
    x = strength * z + w + endogeneity * noise + (1 - endogeneity**2) ** 0.5 * own
    y = effect * x + control * w + noise
    g = random.choice(["a", "b", "c"], ROWS)
    return pl.DataFrame({"y": y, "x": x, "w": w, "z": z, "idle": idle, "g": g})


def variable(model, name):
    return model.variables.row(by_predicate=pl.col("variable") == name, named=True)


def warnings_of(model):
    return [finding.kind for finding in model.findings if finding.level == "warning"]


def least_squares(target, *columns):
    """Slopes, their errors and the degrees of freedom, by NumPy."""
    matrix = np.column_stack([np.ones(len(target)), *columns])
    slopes, residual_sum, _, _ = np.linalg.lstsq(matrix, np.asarray(target))
    freedom = len(target) - matrix.shape[1]
    variances = np.linalg.inv(matrix.T @ matrix).diagonal() * residual_sum / freedom
    return slopes[1:], np.sqrt(variances[1:]), freedom


@pytest.fixture(scope="module")
def weak():
    """Weak, with a bounded Anderson-Rubin interval."""
    table = simulated(3, strength=0.25, effect=3.0, control=3.0)
    return table, lw.fit(table, "y ~ w + g | x ~ z", std_errors="classical")


def test_answers_speak_of_an_effect_on_condition():
    table = simulated(0, effect=-0.3, strength=0.7).with_columns(y=pl.col("y") - pl.col("w") * 2)
    model = lw.fit(table, FORMULA)
    assert variable(lw.fit(table, "y ~ w + x"), "x")["direction"] == "higher"
    answers = model.answers
    assert answers["relation"].startswith("Yes, if the instruments are valid")
    assert "x leads to lower y; w is associated with lower y" in answers["direction"]
    assert "which the data cannot show" in answers["direction"]
    assert answers["linearity"].startswith("That was not checked")
    assert model.variables["unique_share"].null_count() == 2
    assert "x is instrumented by z." in model.summary()
    assert "First-stage F: x" in model.summary()


def test_a_negative_r_squared_is_no_fault():
    model = lw.fit(simulated(1, effect=-0.6, control=0.6, strength=0.6), FORMULA)
    assert model.to_dict()["statistics"]["r_squared"] < 0
    assert not warnings_of(model)
    assert "accounts for" not in model.summary()
    assert variable(model, "x")["direction"] == "lower"


@pytest.mark.parametrize(("strength", "instruments"), [(0.0, "z + idle"), (0.12, "z")])
def test_weak_instruments_seldom_give_a_false_direction(strength, instruments):
    runs = 100
    claims = np.zeros(2)
    usual_claims = 0
    for seed in range(runs):
        table = simulated(seed, strength=strength, effect=0.0, control=0.0, endogeneity=0.99)
        model = lw.fit(table, f"y ~ w | x ~ {instruments}", folds=0)
        claims += ~model.variables["direction"].is_in(["none", "unknown"]).to_numpy()
        usual_claims += model.coefficients["p_value"][-1] < 0.05
    assert claims.max() <= 0.08 * runs < usual_claims


def test_clean_data_seldom_get_a_warning():
    runs = 60
    models = (lw.fit(simulated(seed), "y ~ w + g | x ~ z + idle") for seed in range(runs))
    assert sum(bool(warnings_of(model)) for model in models) <= 0.05 * runs


def test_weak_intervals_are_anderson_and_rubins_and_their_projection():
    table = simulated(3, strength=0.25, effect=3.0, control=3.0)
    model = lw.fit(table, FORMULA, std_errors="classical")
    assert warnings_of(model) == ["weak_instruments"]
    endogenous = variable(model, "x")
    limits = []
    for slope in (endogenous["effect_low"], endogenous["effect_high"]):
        rest = table["y"] - slope * table["x"]
        slopes, errors, freedom = least_squares(rest, table["z"], table["w"])
        assert abs(slopes[0] / errors[0]) == pytest.approx(stats.t.isf(0.025, freedom))
        slopes, errors, freedom = least_squares(rest, table["w"])
        margin = stats.t.isf(0.025, freedom - 1) * errors[0] * (freedom / (freedom - 1)) ** 0.5
        limits += [slopes[0] - margin, slopes[0] + margin]
    slopes, errors, _ = least_squares(table["y"], table["z"], table["w"])
    assert endogenous["f_value"] == pytest.approx((slopes[0] / errors[0]) ** 2)
    exogenous = variable(model, "w")
    assert exogenous["effect_low"] == pytest.approx(min(limits))
    assert exogenous["effect_high"] == pytest.approx(max(limits))
    assert [endogenous["direction"], exogenous["direction"]] == ["higher", "higher"]


@given(
    seed=st.integers(0, 1000),
    strength=st.floats(0, 0.25),
    effect=st.floats(-5, 5),
    instruments=st.sampled_from(["z", "z + idle"]),
)
def test_no_direction_goes_beyond_the_set(seed, strength, effect, instruments):
    table = simulated(seed, strength=strength, effect=effect)
    model = lw.fit(table, f"y ~ w | x ~ {instruments}", folds=0)
    if "weak_instruments" not in warnings_of(model):
        return
    pieces = model.to_dict()["instrument_tests"]["confidence_set"]
    row = variable(model, "x")
    if row["effect_low"] is None:
        assert set(model.variables["direction"]) == {"unknown"}
        assert model.answers["relation"].startswith("Cannot tell")
        return
    ((low, high),) = [(piece["low"], piece["high"]) for piece in pieces]
    assert [row["effect_low"], row["effect_high"]] == pytest.approx([low, high])
    assert row["direction"] == ("higher" if low > 0 else "lower" if high < 0 else "none")


def test_several_weakly_instrumented_terms_get_no_claim():
    model = lw.fit(simulated(0), "y ~ 1 | x + w ~ z + idle")
    assert model.variables["direction"].to_list() == ["unknown", "unknown"]
    assert model.variables["effect_low"].null_count() == 2
    assert "conditional first-stage F" in model.findings[0].message


def test_instruments_that_disagree():
    table = simulated(0).with_columns(
        x=pl.col("x") + pl.col("idle"), y=pl.col("y") - pl.col("idle")
    )
    model = lw.fit(table, "y ~ w | x ~ z + idle")
    assert "overidentification" in warnings_of(model)
    assert model.answers["relation"].startswith("Cannot tell")
    assert "do not rely on any direction" in model.answers["direction"]


def test_a_curve_of_an_endogenous_variable_needs_an_instrument():
    assert "uninstrumented" in warnings_of(lw.fit(simulated(0), "y ~ w + x^2 | x ~ z"))


def test_real_faults_are_still_found():
    table = simulated(0)
    slip = table.with_columns(table["y"].scatter(9, 60.0))
    (outliers,) = [one for one in lw.fit(slip, FORMULA).findings if one.kind == "outliers"]
    assert len(outliers.rows) == 1

    noise = pl.col("y") - pl.col("x") - pl.col("w")
    uneven = table.with_columns(y=pl.col("y") + noise * (pl.col("z").exp() - 1))
    model = lw.fit(uneven, FORMULA)
    assert "uneven_noise" in warnings_of(model)
    assert "outliers" not in warnings_of(model)
    assert model.to_dict()["std_errors"] == "hc3"

    twins = lw.fit(
        table.with_columns(twin=pl.col("w") + pl.col("idle") / 20), "y ~ w + twin | x ~ z"
    )
    (collinear,) = [one for one in twins.findings if one.kind == "collinearity"]
    assert set(collinear.terms) == {"w", "twin"}
    assert "ridge" not in collinear.message


@pytest.mark.parametrize("is_loaded", [False, True])
def test_wald_figures_carry_a_note(weak, is_loaded, tmp_path):
    table, model = weak
    if is_loaded:
        model.save(tmp_path / "model.json")
        loaded = lw.load(tmp_path / "model.json")
        assert loaded.answers == model.answers
        model = loaded
    tables = [
        model.test("x = 3"),
        model.estimate("x + w"),
        model.effects("x", data=table),
        model.means("g", data=table),
        model.contrasts("g", data=table),
        model.predict(table.drop("z").head(3), interval=0.95, interval_kind="mean"),
    ]
    for found in tables:
        assert all(UNSAFE in note for note in found["note"])


def test_strong_instruments_need_no_note():
    model = lw.fit(simulated(0), FORMULA)
    assert model.estimate("x")["note"].to_list() == [None]
    assert model.estimate("x")["std_error"][0] == pytest.approx(model.coefficients["std_error"][-1])


def test_residuals_are_structural_and_have_no_influence():
    table = simulated(0)
    model = lw.fit(table, FORMULA)
    intercept, of_w, of_x = model.coefficients["estimate"]
    found = model.residuals()
    expected = table["y"] - intercept - of_w * table["w"] - of_x * table["x"]
    assert found["residual"].to_numpy() == pytest.approx(expected.to_numpy())
    assert found["cooks_distance"].null_count() == ROWS
    assert "instruments" in found["note"][0]


@pytest.mark.parametrize("std_errors", ["classical", "hc1"])
def test_compare_sets_both_methods_on_the_same_rows(std_errors):
    table = simulated(0)
    table = table.with_columns(table["z"].scatter([0, 1, 2], None))
    formulas = ["y ~ w + x", FORMULA, "y ~ w + g | x ~ z", "y ~ w + g + x"]
    comparison = lw.compare(table, *formulas, std_errors=std_errors)
    record = comparison.to_dict()
    for formula, column in zip(formulas, record["models"], strict=True):
        alone = lw.fit(table.drop_nulls(), formula, std_errors=std_errors).to_dict()
        for name in ("estimate", "std_error"):
            expected = [row[name] for row in alone["coefficients"]]
            assert [row[name] for row in column["coefficients"]] == pytest.approx(expected)
        for ours, theirs in zip(
            column.get("first_stage", []), alone.get("first_stage", []), strict=True
        ):
            assert ours["f_value"] == pytest.approx(theirs["f_value"])
        assert (column["aic"] is None) == ("|" in formula)
    pairs = [(test["model"], test["against"]) for test in record["tests"]]
    assert pairs == [("(3)", "(2)"), ("(4)", "(1)")]
    assert {record["prediction"]["best"], record["prediction"]["against"]} == {"(1)", "(4)"}
    assert "First-stage F: x" in comparison.to_markdown()


def test_fitted_models_are_not_ranked_across_methods(weak):
    table, model = weak
    comparison = lw.compare(lw.fit(table, "y ~ w + x"), model).to_dict()
    assert comparison["answer"].startswith("Model (2) is not ranked")
    assert not comparison["tests"]
    assert [finding["kind"] for finding in comparison["findings"]] == ["weak_instruments"]


def test_report(weak, tmp_path):
    _, model = weak
    model.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "What is the effect of x on y?" in page
    assert "Anderson-Rubin" in page
    assert "missing term" not in page
    with pytest.raises(lw.OptionError, match="leverage"):
        model.plot("leverage")


def test_absorbed_effects_allow_what_their_dummies_do(weak):
    table, with_dummies = weak
    absorbed = lw.fit(table, "y ~ w | g | x ~ z", std_errors="classical")
    for name in ("w", "x"):
        for figure in ("p_value", "effect_low", "effect_high"):
            expected = variable(with_dummies, name)[figure]
            assert variable(absorbed, name)[figure] == pytest.approx(expected)
    assert "if the instruments are valid" in absorbed.answers["direction"]
