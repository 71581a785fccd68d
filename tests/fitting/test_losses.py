"""Huber, MM and quantile fits through the pipeline, against R and against each other."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import leastwise as lw

R = json.loads((Path(__file__).parents[1] / "reference" / "losses.json").read_text())
TABLE = pl.DataFrame(R["table"])  # simulated
TRAIN = TABLE[:120]
TEST = TABLE[120:]
FORMULA = "y ~ x + z + g"
LOSSES = {"huber": {"loss": "huber"}, "quantile": {"quantile": 0.73}}
TOLERANCES = {"huber": 1e-6, "mm": 1e-3, "quantile": 1e-9}

each_loss = pytest.mark.parametrize("loss", LOSSES)


def predictions(model, rows):
    return model.predict(rows)[:, 0].to_numpy()


@each_loss
@pytest.mark.parametrize("formula", [name for name in R["predictions"]["mm"] if "~" in name])
def test_any_formula_is_fitted_as_in_r(loss, formula):
    found = predictions(lw.fit(TRAIN, formula, **LOSSES[loss]), TRAIN[:12])
    found = np.log(found) if formula.startswith("log") else found
    assert found == pytest.approx(R["predictions"][loss][formula], rel=TOLERANCES[loss])


@each_loss
def test_precision_weights_are_those_of_r(loss):
    found = predictions(lw.fit(TRAIN, FORMULA, weights="w", **LOSSES[loss]), TRAIN[:12])
    assert found == pytest.approx(R["predictions"][loss]["weighted"], rel=TOLERANCES[loss])


@pytest.mark.parametrize("loss", R["held_out"])
def test_held_out_rows_are_judged_by_the_loss_beside_a_constant(loss):
    metrics = lw.fit(TRAIN, FORMULA, test=TEST, **LOSSES[loss]).to_dict()["metrics"]["test"]
    expected = R["held_out"][loss]
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, rel=1e-6)
    assert metrics["r_squared"] is None


@pytest.mark.parametrize(("formula", "name"), [(FORMULA, "r1"), ("y ~ 0 + x + z", "r1_from_zero")])
def test_a_quantile_has_koenker_and_machados_r1(formula, name):
    statistics = lw.fit(TRAIN, formula, quantile=0.73).to_dict()["statistics"]
    assert statistics["r_squared"] == pytest.approx(R[name], rel=1e-10)
    assert statistics.get("is_from_zero", False) == (name == "r1_from_zero")


def test_the_objective_of_a_quantile_has_the_weights():
    record = lw.fit(TRAIN, FORMULA, quantile=0.73, weights="w").to_dict()["loss"]
    assert record["objective"] == pytest.approx(R["objective"], rel=1e-10)
