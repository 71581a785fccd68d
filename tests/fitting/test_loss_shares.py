"""R² and the variables' shares of it, for Huber, MM and quantile fits."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import leastwise as lw

R = json.loads((Path(__file__).parents[1] / "reference" / "losses.json").read_text())
TRAIN = pl.DataFrame(R["table"])[:120]  # simulated, with a wild target in every twentieth row
FORMULA = "y ~ x + z + g"


def shares(model, field="share"):
    """As parts of R²."""
    found = model.to_dict()
    return np.array([row[field] for row in found["variables"]]) / found["statistics"]["r_squared"]


def fitted(model):
    return model.predict(TRAIN)[:, 0]


def test_the_robust_r_squared_is_that_of_lmrob():
    statistics = lw.fit(TRAIN, FORMULA, loss="mm", folds=0).to_dict()["statistics"]
    assert {name: statistics[name] for name in R["lmrob"]} == pytest.approx(R["lmrob"], abs=2e-4)


@pytest.mark.parametrize("field", ["share", "unique_share"])
def test_shares_of_mm_are_those_of_least_squares_at_its_weights(field):
    model = lw.fit(TRAIN, FORMULA, loss="mm", folds=0)
    reach = (TRAIN["y"] - fitted(model)) / (4.685 * model.to_dict()["loss"]["scale"])
    weighted = TRAIN.with_columns(w=(1 - reach.clip(-1, 1) ** 2) ** 2)
    plain = lw.fit(weighted, FORMULA, weights="w", folds=0)
    assert shares(model, field) == pytest.approx(shares(plain, field), rel=1e-6)


@pytest.mark.parametrize("formula", [FORMULA, "y ~ 0 + g + x + z", "y ~ 0 + x + z"])
def test_shares_of_a_quantile_are_parts_of_its_fitted_values(formula):
    model = lw.fit(TRAIN, formula, quantile=0.73, folds=0)
    plain = lw.fit(TRAIN.with_columns(y=fitted(model)), formula, folds=0)
    assert shares(model) == pytest.approx(shares(plain), rel=1e-8)
    assert all(row["unique_share"] is None for row in model.to_dict()["variables"])


@pytest.mark.parametrize("loss", ["huber", "mm", "quantile"])
def test_wilder_outliers_move_neither_the_shares_nor_the_verdict(loss):
    is_wild = pl.int_range(pl.len()) % 20 == 4
    wilder = TRAIN.with_columns(y=pl.when(is_wild).then(1e9).otherwise("y"))
    before = lw.fit(TRAIN, FORMULA, loss=loss, folds=2)
    after = lw.fit(wilder, FORMULA, loss=loss, folds=2)
    assert shares(after) == pytest.approx(shares(before), rel=1e-5)
    statistics = after.to_dict()["statistics"]
    assert statistics["beats_constant"]
    if loss != "quantile":
        assert statistics["r_squared"] == pytest.approx(before.to_dict()["statistics"]["r_squared"])
