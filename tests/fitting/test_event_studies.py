"""Products whose lower terms are absorbed, against fixest on a simulated panel."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import leastwise as lw

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/event_studies.json").read_text())
PANEL = pl.DataFrame(REFERENCE["panel"])
EVENT = "y ~ treated:C(year, base=2018) | town + year"
BEFORE = "treated:year[2015], treated:year[2016], treated:year[2017]"


def estimated(model):
    """In fixest's order, which has an instrumented term first."""
    table = model.coefficients.drop_nulls("estimate")
    return table.sort(pl.col("term") != "d", maintain_order=True)


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda case: case["formula"])
def test_against_fixest(case):
    weights = "w" if case["weighted"] else None
    model = lw.fit(PANEL, case["formula"], weights=weights, std_errors="classical")
    clustered = lw.fit(
        PANEL, case["formula"], weights=weights, cluster="town", std_errors="cluster", folds=0
    )
    table = estimated(model)
    np.testing.assert_allclose(table["estimate"], case["estimates"], rtol=1e-8)
    np.testing.assert_allclose(table["std_error"], case["std_errors"], rtol=1e-8)
    errors = estimated(clustered)["std_error"]
    np.testing.assert_allclose(errors, case["clustered_errors"], rtol=1e-8)
    assert not [one for one in model.to_dict()["findings"] if one["kind"] == "redundant"]
    if case["before"]["f_value"]:
        before = ", ".join(f"`{term}`" for term in table["term"][:3])
        test = model.test(before).row(0, named=True)
        assert test["f_value"] == pytest.approx(case["before"]["f_value"], rel=1e-8)
        assert test["p_value"] == pytest.approx(case["before"]["p_value"], rel=1e-8)
        f_value = clustered.test(before)["f_value"][0]
        assert f_value == pytest.approx(case["before"]["clustered_f_value"], rel=1e-8)


def test_a_saved_event_study_predicts_and_tests(tmp_path):
    model = lw.fit(PANEL, EVENT, std_errors="classical")
    model.save(tmp_path / "model.json")
    loaded = lw.load(tmp_path / "model.json")
    np.testing.assert_allclose(
        loaded.predict(PANEL)[:, 0], REFERENCE["cases"][0]["fitted"], rtol=1e-8
    )
    assert loaded.test(BEFORE)["f_value"][0] == pytest.approx(model.test(BEFORE)["f_value"][0])
    assert loaded.to_dict()["answers"]["direction"] == model.to_dict()["answers"]["direction"]


@settings(max_examples=5, deadline=None)
@given(st.integers(2015, 2020))
def test_the_baseline_moves_the_coefficients_and_no_held_out_error(base):
    usual = lw.fit(PANEL, EVENT)
    moved = lw.fit(PANEL, EVENT.replace("2018", str(base)))
    path = np.insert(usual.coefficients["estimate"].to_numpy(), 3, 0.0)
    expected = np.delete(path - path[base - 2015], base - 2015)
    np.testing.assert_allclose(moved.coefficients["estimate"], expected, atol=1e-9)
    errors = [model.to_dict()["metrics"]["cv"]["rmse"] for model in (usual, moved)]
    assert errors[0] == pytest.approx(errors[1], rel=1e-8)


def test_a_number_that_varies_little_within_units_keeps_every_slope():
    rows = PANEL.with_columns(x=pl.col("x") + 1e8 * pl.col("town"))
    assert len(lw.fit(rows, "y ~ x:C(year) | town", folds=0).coefficients) == 6


def test_an_event_study_is_told_as_a_changing_gap():
    result = lw.fit(PANEL, EVENT).to_dict()
    direction = result["answers"]["direction"]
    assert "treated and year are absorbed" in direction
    assert "Relative to treated = 0, y at treated = 1 changes with year" in direction
    assert f"{REFERENCE['cases'][0]['estimates'][-1]:+.2f} at 2020." in direction
    assert "on average" not in direction


@pytest.mark.parametrize("product", ["treated:post", "treated * post"])
def test_a_difference_in_differences_is_told_as_one(product):
    model = lw.fit(PANEL, f"y ~ {product} | town + year")
    result = model.to_dict()
    change = f"y at treated = 1 is {estimated(model)['estimate'][0]:.2f} higher at post = 1 than"
    assert change in result["answers"]["direction"]
    assert [row["effect"] for row in result["variables"]] == [None, None]
    levels = [one["level"] for one in result["findings"] if "absorb" in one["message"]]
    assert levels == (["note"] if "*" in product else [])


@pytest.mark.parametrize("full", [False, True])
def test_the_summary_tells_a_difference_in_differences_before_any_control(full):
    text = lw.fit(PANEL, "y ~ treated:post + x | town + year").summary(full=full)
    assert text.index("Relative to treated = 0") < text.index("For each unit of x")


def test_an_absorbed_term_that_is_in_no_product_is_still_a_warning():
    findings = lw.fit(PANEL, "y ~ post + treated * x | town + year").to_dict()["findings"]
    assert [one["terms"] for one in findings if one["kind"] == "redundant"] == [["post"]]


@pytest.mark.parametrize("ask", ["effects", "contrasts"])
def test_an_absorbed_variable_has_no_effect_through_its_product_alone(ask):
    with pytest.raises(lw.OptionError, match="no effect of its own"):
        getattr(lw.fit(PANEL, EVENT, folds=0), ask)("year")


def test_the_spelling_of_fixest_gets_ours():
    with pytest.raises(lw.OptionError, match=r"treated:C\(year, base=2018\)"):
        lw.fit(PANEL, "y ~ i(year, treated, ref=2018) | town + year")
