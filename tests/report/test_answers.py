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
    assert "is lowest at x = 2000.5." in model.answers["direction"]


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
