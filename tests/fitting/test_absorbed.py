"""Absorbed effects, against fixest and against dummy variables."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import leastwise as lw

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "absorbed.json").read_text())
PANELS = {name: pl.DataFrame(columns) for name, columns in REFERENCE["panels"].items()}


def fit(data, formula, **options):
    return lw.fit(data, formula, std_errors="classical", **options)


def figures(model):
    return model.coefficients.select("estimate", "std_error").to_numpy()


def findings(model, kind):
    return [finding for finding in model.findings if finding.kind == kind]


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda case: case["panel"])
def test_agrees_with_fixest(case):
    weights = "w" if case["weighted"] else None
    formula = case["formula"].replace("g ", "C(g, base=a) ")
    model = fit(PANELS[case["panel"]], formula, weights=weights)
    expected = np.transpose([case["estimates"], case["std_errors"]])
    np.testing.assert_allclose(figures(model), expected, rtol=1e-8)
    document = model.to_dict()
    assert document["rows"]["used"] == case["rows"]
    assert [factor["levels"] for factor in document["absorbed"]] == case["levels"]
    for name, value in case["statistics"].items():
        assert document["statistics"][name] == pytest.approx(value, rel=1e-8), name
    if case["criteria"]:
        criteria = [document["statistics"]["aic"], document["statistics"]["bic"]]
        assert criteria == pytest.approx(case["criteria"], rel=1e-8)
