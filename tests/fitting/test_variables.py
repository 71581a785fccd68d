"""The table of variables and the type II tests, against R and against nested fits."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from oracle import column, simulated_table, variables

import leastwise as lw

FROM_R = json.loads((Path(__file__).parents[1] / "reference" / "variables.json").read_text())
FRAME = simulated_table(240).assign(kind=np.resize(list("aabbbcc"), 240))


@pytest.mark.parametrize("case", FROM_R, ids=lambda case: case["file"])
def test_variables_agree_with_r(data, case):
    model = lw.fit(data / case["file"], case["formula"], std_errors="classical")
    assert model.to_dict()["statistics"]["r_squared"] == pytest.approx(case["r_squared"], rel=1e-9)
    assert variables(model).keys() == case["variables"].keys()
    for name, row in variables(model).items():
        if row["level"] and row["level"] < row["compared_with"]:  # R has the levels in order
            row["effect"] *= -1
        expected = case["variables"][name]
        assert {field: row[field] for field in expected} == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("kind", ["classical", "hc1"])
@pytest.mark.parametrize("case", FROM_R, ids=lambda case: case["file"])
def test_terms_have_the_type_two_tests_of_car(data, case, kind):
    terms = lw.fit(data / case["file"], case["formula"], std_errors=kind).to_dict()["terms"]
    # R squares the covariance of year and year², and loses digits there.
    assert_allclose([term["f_value"] for term in terms], case["terms"][kind], rtol=1e-4)


@pytest.mark.parametrize(
    ("formula", "variable", "without"),
    [
        ("y ~ price:zone + price:kind", "zone", "y ~ price:kind"),
        ("y ~ zone + kind + price - 1", "zone", "y ~ kind + price"),
        ("y ~ zone - 1", "zone", "y ~ 1"),
        ("y ~ price + area - 1", "area", "y ~ price - 1"),
        ("y ~ zone + district + price", "district", "y ~ zone + price"),
        ("y ~ district + rent + price", "district", "y ~ rent + price"),
        ("y ~ district * price + zone * price", "district", "y ~ zone * price"),
    ],
)
def test_the_joint_test_compares_nested_models_however_they_are_coded(formula, variable, without):
    district = FRAME.zone + FRAME.kind
    frame = FRAME.assign(district=district, rent=district.map(lambda name: sum(name.encode())))
    full = smf.ols(formula, frame).fit()
    f_value, _, freedom = full.compare_f_test(smf.ols(without, frame).fit())
    row = variables(lw.fit(frame, formula, std_errors="classical"))[variable]
    assert row["degrees_of_freedom"] == freedom
    assert row["f_value"] == pytest.approx(f_value, rel=1e-7)


def test_frequency_weights_count_rows_in_every_figure():
    formula = "y ~ log(price) * zone + area + area^2 + sale:area"
    weighted = lw.fit(FRAME, formula, weights="w", weight_kind="frequency", std_errors="classical")
    repeated = lw.fit(FRAME.loc[FRAME.index.repeat(FRAME.w)], formula, std_errors="classical")
    pd.testing.assert_frame_equal(weighted.variables, repeated.variables, rtol=1e-8)


def test_the_average_slope_is_over_every_training_row_of_a_large_table():
    frame = simulated_table(30_000)
    model = lw.fit(frame, "y ~ log(price) * area", test=simulated_table(50, seed=1))
    _, of_log, _, of_product = column(model)
    slopes = (of_log + of_product * frame.area) / frame.price
    assert variables(model)["price"]["effect"] == pytest.approx(slopes.mean(), rel=1e-10)


def test_saved_moments_give_the_same_variables_for_products_and_powers():
    formula = "y ~ price * zone + area + area^2 + sale * area"
    from_moments = lw.Moments.compute(FRAME, formula).fit().variables
    from_rows = lw.fit(FRAME, formula, std_errors="classical").variables
    pd.testing.assert_frame_equal(from_moments, from_rows, rtol=1e-8)


def test_saved_moments_give_a_logarithm_its_direction_but_no_average_slope():
    model = lw.Moments.compute(FRAME, "y ~ log(price) + area").fit()
    assert variables(model)["price"]["direction"] == "lower"
    assert variables(model)["price"]["effect"] is None
    assert "For each 1% more price, y is" in model.answers["direction"]


def test_an_infinite_slope_has_no_average():
    frame = pd.DataFrame({"x": np.arange(30.0)})
    frame["y"] = np.sqrt(frame.x) + np.sin(frame.x**2) / 5
    model = lw.fit(frame, "y ~ sqrt(x)")
    assert variables(model)["x"]["effect"] is None
    assert variables(model)["x"]["direction"] == "higher"
    assert "For each unit of sqrt(x)" in model.answers["direction"]


@pytest.mark.parametrize("name", ["absorbed", "absorbed2"])
def test_a_column_that_the_levels_absorb_gets_no_claim(data, name):
    model = lw.fit(data / "misleading" / f"{name}.csv", "y ~ educ + unit")
    educ = variables(model)["educ"]
    assert (educ["direction"], educ["effect"], educ["p_value"]) == ("unknown", None, None)
    assert model.to_dict()["coefficients"][1]["p_value"] is None
    assert "educ cannot be separated from unit" in model.answers["direction"]


def test_an_empty_cell_leaves_a_test_but_no_average():
    frame = FRAME[~(FRAME.sale & (FRAME.zone == "south"))]
    row = variables(lw.fit(frame, "y ~ C(sale) * zone + price + area"))["sale"]
    assert row["p_value"] < 0.001
    assert (row["direction"], row["effect"]) == ("unknown", None)
