"""What the sentences say, on models where a coefficient alone would mislead."""

import re

import numpy as np
import pandas as pd
import pytest
from oracle import variables

import leastwise as lw

WAGES = "log(wage) ~ female * educ + exper + exper^2 + tenure + tenure^2"


def noise(rows, columns, seed=0):
    """Simulated independent columns, the last of them y."""
    values = np.random.default_rng(seed).normal(size=(rows, len(columns) + 1))
    return pd.DataFrame(values, columns=[*columns, "y"])


def test_the_tutorials_model(data):
    model = lw.fit(data / "marketing.csv", "sales ~ youtube * facebook + log(youtube)")
    direction = model.answers["direction"]
    assert "youtube and facebook are associated with higher sales" in direction
    assert "For each unit of youtube, sales is 0.0712 higher on average" in direction
    assert "That depends on facebook" in direction
    assert model.answers["importance"] == "youtube (65% of what is explained), then facebook (35%)."


def test_the_wage_equation(data):
    model = lw.fit(data / "textbook" / "wage1.csv", WAGES, std_errors="classical")
    direction = model.answers["direction"]
    assert "female is associated with lower wage" in direction
    assert "Where female is 1 rather than 0, wage is 25.7% lower" in direction  # exp(−0.29669) − 1
    assert "peaks at exper = 25.3" in direction
    assert variables(model)["exper"]["direction"] == "mixed"
    assert "44% of the variation in log(wage)" in model.answers["relation"]


@pytest.mark.parametrize(
    ("name", "formula"),
    [("gap", "y ~ treated * year"), ("trend", "y ~ year + year^2"), ("main_effect", "y ~ a * b")],
)
def test_strong_effects_are_found_under_products_and_powers(data, name, formula):
    model = lw.fit(data / "misleading" / f"{name}.csv", formula)
    assert "no evidence" not in model.answers["direction"]
    assert all(row["p_value"] < 0.001 for row in variables(model).values())


def test_logs_on_both_sides_give_an_elasticity(data):
    answers = lw.fit(data / "textbook" / "Animals.csv", "log(brain) ~ log(body)").answers
    assert "61% of the variation in log(brain)" in answers["relation"]
    assert "an elasticity of 0.496" in answers["direction"]


@pytest.mark.parametrize("formula", ["log10(y) ~ log(x)", "log(y) ~ log2(x)"])
def test_an_elasticity_does_not_depend_on_the_base(formula):
    frame = noise(200, "x")
    frame = np.exp(frame.assign(y=-1.5 * frame.x + frame.y / 1e4))
    direction = lw.fit(frame, formula).answers["direction"]
    assert "y is 1.48% lower" in direction  # 1.01^−1.5 − 1
    assert "an elasticity of -1.50" in direction


def test_amounts_are_in_the_tables_own_units():
    sizes = np.arange(20, 80)
    rents = 3 * sizes + np.sin(sizes**2) / 100
    model = lw.fit({"area": [f"{size} m²" for size in sizes], "rent": rents}, target="rent")
    assert "For each m² of area, rent is 3.00 higher" in model.answers["direction"]


def test_levels_that_span_the_intercept_are_no_relation(data):
    model = lw.fit(data / "misleading" / "cell_means.csv", "y ~ g - 1")
    assert model.answers["relation"].startswith("There is no evidence of one.")
    assert model.to_dict()["statistics"]["f_p_value"] == pytest.approx(1)


def test_a_slope_of_rounding_error_has_no_direction(data):
    model = lw.fit(data / "misleading" / "sum_of_parts.csv", target="total")
    directions = {name: row["direction"] for name, row in variables(model).items()}
    assert directions == {"temp": "none", "walk_in": "higher", "member": "higher"}


def test_a_u_shape_is_mixed_and_its_lowest_point_is_named():
    frame = noise(300, "x")
    frame = frame.assign(x=frame.x + 2000, y=(frame.x - 0.5) ** 2 + frame.y / 1e3)
    model = lw.fit(frame, "y ~ x + x^2")
    assert variables(model)["x"]["direction"] == "mixed"
    assert "has a trough at x = 2000.5." in model.answers["direction"]


def test_slopes_of_opposite_sign_by_level_are_mixed():
    frame = noise(200, "x").assign(g=["up", "down"] * 100)
    frame["y"] = np.where(frame.g == "up", 2, -2) * frame.x + frame.y / 1e3
    model = lw.fit(frame, "y ~ x * g")
    assert variables(model)["x"]["direction"] == "mixed"
    assert "-2.00 at g = down, and +2.00 at g = up" in model.answers["direction"]


def leaders(model):
    return model.answers["importance"].partition(". ")[0]


def test_a_stand_in_or_a_category_of_many_levels_is_not_named_as_important():
    named = []
    for seed in range(40):
        frame = noise(200, ["cause", "stand_in", "other"], seed)
        frame["stand_in"] = frame.cause + frame.stand_in / 3
        frame["y"] += frame.cause + frame.other / 2
        frame["code"] = [f"c{row % 50}" for row in range(200)]
        sentence = leaders(lw.fit(frame, "y ~ cause + stand_in + other + code"))
        assert "other" in sentence
        named.append("stand_in" in sentence or "code" in sentence)
    assert np.mean(named) <= 0.05


def test_a_saturated_model_claims_nothing():
    answers = lw.fit(noise(3, "ab"), target="y").answers
    assert answers["relation"].startswith("Cannot tell")
    assert answers["direction"] == "a and b cannot be tested."
    assert answers["importance"].startswith("Cannot tell")


def test_a_penalised_fit_speaks_of_its_predictions_and_not_of_evidence():
    frame = noise(200, "abc")
    frame["y"] += 3 * frame.a - frame.b
    answers = lw.fit(frame, target="y", penalty="lasso", strength=0.1).answers
    assert "the model predicts higher y with a" in answers["direction"]
    assert "c is set to zero" in answers["direction"]
    assert answers["importance"].startswith("a, then b")


def test_a_line_forced_through_zero_does_not_mistake_the_mean_for_a_relation():
    frame = noise(100, "x") + 50
    assert lw.fit(frame, "y ~ x - 1").answers["relation"].startswith("Cannot tell")


def test_the_houses_of_ames(data):
    model = lw.fit(data / "ordinary" / "ames_train.csv", target="SalePrice")
    named = re.findall(r"(\w+) \(", model.answers["importance"])
    assert named == ["Neighborhood", "OverallQual", "BsmtQual"]


def test_a_power_of_the_target_is_named_in_the_direction():
    frame = noise(50, "x")
    frame["y"] = frame.y / 10 + frame.x + 10
    assert "x is associated with higher y^2" in lw.fit(frame, "y^2 ~ x").answers["direction"]


@pytest.mark.parametrize("formula", ["y ~ x:g", "y ~ g + x:g", "y ~ x:g + x:h", "y ~ g:h"])
def test_a_product_without_its_lower_terms_lends_no_evidence(formula):
    frame = noise(300, "x")
    frame["g"] = np.resize(list("abc"), 300)
    frame["h"] = np.resize(list("uvvuv"), 300)
    frame["y"] -= frame.groupby("g").y.transform("mean")
    frame["y"] += 3 * (frame.h == "u") if formula == "y ~ g:h" else 2 * frame.x
    model = lw.fit(frame, formula)
    assert variables(model)["g"]["direction"] in ("unknown", "none")
    assert not model.answers["importance"].startswith("g")

    frame["y"] += 3 * (frame.g == "a") * (frame.h == "u" if formula == "y ~ g:h" else frame.x)
    assert variables(lw.fit(frame, formula))["g"]["direction"] == "varies"


def test_a_three_way_product_is_named_and_not_averaged_over():
    frame = noise(300, "xz")
    frame["h"] = np.resize(["a", "b"], 300)
    frame["y"] = frame.y / 10 + frame.x * frame.z * (frame.h == "b")
    frame["z"] += 3 * (frame.h == "b")
    direction = lw.fit(frame, "y ~ x * z * h").answers["direction"]
    assert "That depends on z and h together." in direction
    assert "at h = b" not in direction


def test_a_relation_that_the_fit_cannot_hold_is_not_denied():
    frame = noise(200, "x")
    falling = frame.assign(y=frame.y - 2 * frame.x)
    assert "no other was allowed" in lw.fit(falling, "y ~ x", positive=True).answers["relation"]
    crushed = lw.fit(falling, "y ~ x", penalty="lasso", strength=100)
    assert crushed.answers["relation"].startswith("Cannot tell")

    frame["x"] = np.linspace(-3, 3, 200)
    curved = lw.fit(frame.assign(y=frame.y + frame.x**2), "y ~ x").answers
    assert curved["relation"].startswith("Yes, but through a curve")
    assert "no evidence" not in curved["direction"]
    assert curved["importance"].startswith("Cannot tell")


def test_a_turn_needs_a_clear_slope_on_each_side():
    frame = noise(400, "xz")
    frame["x"] = np.linspace(0, 10, 400)
    for peak, is_clear in [(5, True), (9.4, False)]:
        curve = frame.y - frame.y[::-1].to_numpy() - (frame.x - peak) ** 2 / 25 + frame.x * frame.z
        direction = lw.fit(frame.assign(y=curve), "y ~ x * z + x^2").answers["direction"]
        assert "peaks at x" in direction
        assert ("do not clearly show a turn" not in direction) == is_clear


def test_times_within_a_day_keep_their_clock():
    frame = noise(200, "z")
    frame["day"] = pd.date_range("2020-01-01", periods=200, freq="min")
    frame["y"] += frame.z * np.linspace(0, 3, 200)
    direction = lw.fit(frame, "y ~ day * z").answers["direction"]
    assert re.search(r"at day = 2020-01-01 00:2\d:\d\d, and .* 2020-01-01 02:5\d", direction)


def test_inseparable_variables_lead_if_they_explain_the_most():
    frame = noise(200, "xz")
    frame = frame.assign(y=frame.y + 6 * frame.x + frame.z, twice=2 * frame.x)
    importance = lw.fit(frame, "y ~ x + twice + z").answers["importance"]
    assert re.match(r"twice and x together have 9\d% .* Of the others: z", importance)
    descended = lw.fit(frame, "y ~ x + twice + z", positive=True).answers["importance"]
    assert "z is the only variable" not in descended


def test_a_fall_is_never_a_hundred_percent():
    frame = noise(200, "x")
    frame["b"] = frame.x > 0
    frame["y"] = np.exp(frame.y - 8 * frame.b)
    direction = lw.fit(frame, "log(y) ~ b").answers["direction"]
    assert "100%" not in direction
    assert re.search(r"log\(y\) is [78]\.\d+ (lower|higher)", direction)


def test_an_interval_that_holds_zero_names_both_directions():
    frame = noise(200, "x")
    frame["x"] = np.linspace(-3, 3, 200)
    direction = lw.fit(frame.assign(y=frame.y + frame.x**2), "y ~ x + x^2").answers["direction"]
    assert re.search(r"interval [\d.]+ lower to [\d.]+ higher", direction)


def test_a_near_miss_is_weak_evidence(data):
    cars = data / "mtcars.csv"
    model = lw.fit(cars, "mpg ~ wt + hp", std_errors="classical", confidence=0.999)
    assert "hp shows only weak evidence" in model.answers["direction"]  # R gives p = 0.00145


def test_a_sentence_without_tests_starts_with_a_capital():
    frame = noise(50, "x")
    model = lw.fit(frame.assign(y=frame.y + frame.x), "y ~ x", penalty="ridge", strength=0.1)
    assert model.answers["direction"].startswith("The model predicts higher y with x.")


def test_a_direction_that_opens_with_our_own_words_has_a_capital():
    frame = noise(90, ["x"]).assign(zone=np.tile(["north", "south", "west"], 30))
    model = lw.fit(frame, "y ~ zone", penalty="ridge", strength=0.1)
    assert model.answers["direction"].startswith("The predicted y varies with zone.")
