"""A model of format 1 keeps its figures, and says nothing that is now known to be false.

The files were written by the release that made format 1. Each has its training rows beside it.
"""

import json
from pathlib import Path

import pandas as pd
import pytest
import statsmodels.formula.api as smf

import leastwise as lw

FORMATS = Path(__file__).parents[1] / "formats"
FILES = sorted(FORMATS.glob("model-1*.json"))
FIT_AGAIN = "An earlier release saved this model: fitting it again will tell."


def load(name):
    return lw.load(FORMATS / f"model-1-{name}.json")


def rows(name):
    return pd.read_csv(FORMATS / f"model-1-{name}.csv")


def saved_summary(name):
    return json.loads((FORMATS / f"model-1-{name}.json").read_text())["summary"]


def kinds(model):
    return [finding.kind for finding in model.findings]


def by_name(model, table, key):
    return {row[key]: row for row in model.to_dict()[table]}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_its_figures_are_kept_and_it_can_be_saved_again(path, tmp_path):
    old = json.loads(path.read_text(encoding="utf-8"))
    model = lw.load(path)
    assert kinds(model)[-1] == "earlier_release"
    for section in ("rows", "coefficients", "metrics"):
        assert model.to_dict()[section] == old["summary"][section]

    model.save(tmp_path / "again.json")
    new = json.loads((tmp_path / "again.json").read_text(encoding="utf-8"))
    for section in ("intercept", "slopes", "conformal"):
        assert new[section] == old[section]
    assert (new["uncertainty"] or {}).items() >= (old["uncertainty"] or {}).items()
    assert lw.load(tmp_path / "again.json").to_dict() == model.to_dict()


def test_plain_variables_are_those_of_a_new_fit():
    old = load("plain")
    new = lw.fit(rows("plain"), old.to_dict()["formula"])
    pd.testing.assert_frame_equal(old.variables.to_pandas(), new.variables, rtol=1e-9)
    assert old.answers["relation"] == new.answers["relation"]
    assert old.answers["importance"] == new.answers["importance"]
    assert FIT_AGAIN not in " ".join(old.answers.values())


def test_a_variable_in_a_product_gets_its_joint_test_and_no_direction():
    model = load("products")
    frame = rows("products").eval("target = log(price)").eval("logged = log(size)")
    whole = smf.ols("target ~ logged + a * b + idle", frame).fit()
    without_a = smf.ols("target ~ logged + b + idle", frame).fit()

    variable = by_name(model, "variables", "variable")["a"]
    assert variable["f_value"] == pytest.approx(whole.compare_f_test(without_a)[0], rel=1e-9)
    assert variable["unique_share"] == pytest.approx(whole.rsquared - without_a.rsquared, rel=1e-9)
    assert (variable["direction"], variable["share"]) == ("unknown", None)
    assert model.to_dict()["statistics"]["r_squared"] == pytest.approx(whole.rsquared, rel=1e-12)
    assert f"{whole.rsquared:.0%} of the variation in log(price)" in model.answers["relation"]
    assert "b and a matter, in directions that were not saved" in model.answers["direction"]
    assert f"an elasticity of {whole.params.logged:.3f}" in model.answers["direction"]


def test_terms_under_a_product_lose_their_tests_and_shares():
    terms = by_name(load("products"), "terms", "term")
    tested = [name for name, term in terms.items() if term["f_value"] is not None]
    assert tested == ["log(size)", "idle", "a:b"]
    assert all(term["share"] is None for term in terms.values())


def test_levels_that_span_the_intercept_are_compared_with_each_other():
    assert saved_summary("levels")["statistics"]["f_p_value"] < 1e-9
    expected = smf.ols("flat ~ town", rows("levels")).fit()
    model = load("levels")
    statistics = model.to_dict()["statistics"]
    assert statistics["f_value"] == pytest.approx(expected.fvalue, rel=1e-9)
    assert statistics["r_squared"] == pytest.approx(expected.rsquared, rel=1e-9)
    assert model.answers["relation"].startswith("There is no evidence of one.")
    assert model.answers["direction"] == "town shows no evidence of an association."


@pytest.mark.parametrize(
    ("name", "directions"),
    [
        ("tied", {"a": "higher", "tax": "unknown", "town": "unknown"}),
        ("exact", {"a": "unknown", "b": "unknown", "idle": "unknown"}),
        ("clusters", {"state": "unknown"}),
    ],
)
def test_what_the_file_cannot_test_gets_no_direction_or_rank(name, directions):
    model = load(name)
    assert dict(zip(model.variables["variable"], model.variables["direction"], strict=True)) == (
        directions
    )
    assert FIT_AGAIN in model.answers["direction"]
    assert FIT_AGAIN in model.answers["importance"]


def test_an_f_that_rests_on_one_cluster_is_gone():
    assert saved_summary("clusters")["statistics"]["f_value"] > 1e20
    model = load("clusters")
    assert model.to_dict()["statistics"]["f_value"] is None
    assert model.to_dict()["terms"][0]["f_value"] is None
    assert "Yes" not in model.answers["relation"]


@pytest.mark.parametrize("name", ["six-rows", "products"])
def test_overfitting_on_few_rows_or_in_the_wrong_scale_is_not_repeated(name):
    assert "overfitting" in [finding["kind"] for finding in saved_summary(name)["findings"]]
    assert "overfit" not in repr(load(name))


def test_a_penalised_model_still_speaks_of_its_own_slopes():
    answers = load("descent").answers
    assert "the model predicts lower y with price" in answers["direction"]
    assert FIT_AGAIN in answers["importance"]
