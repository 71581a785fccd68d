"""Descent reaches the optimum, stops when its rule says, and reports how it ended."""

import json
import re
import statistics

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import A, Y, column, messages, simulated, simulated_table

import leastwise as lw

FRAME = simulated_table(400)


def descent(model):
    return model.to_dict()["descent"]


def predictions(model, data):
    return np.asarray(model.predict(data)["prediction"])


def assert_at_optimum(data, **options):
    """By the rows' own residuals, not by the optimality gap that stopped the run."""
    exact = lw.fit(data, **options)
    found = lw.fit(data, **options, solver="descent")
    gaps = predictions(found, data) - predictions(exact, data)
    variance = exact.to_dict()["statistics"]["residual_std_error"] ** 2
    assert descent(found)["status"] == "converged"
    assert np.nansum(gaps**2) < 0.0101 * variance
    assert not np.isnan(column(found, "p_value")).all()


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("SeoulBikeData", "Temperature(°C)"),
        ("marketing", "sales"),
        ("Fish", "Weight"),
        ("mtcars", "mpg"),
    ],
)
def test_defaults_reach_the_optimum(data, name, target):
    assert_at_optimum(data / f"{name}.csv", target=target)


def test_defaults_reach_the_optimum_on_ordinary_files(data):
    for case in json.loads((data / "ordinary" / "expected.json").read_text()):
        path = data / "ordinary" / case["file"]
        exact = lw.fit(path, target=case["target"], solver="direct")
        found = lw.fit(path, target=case["target"], solver="descent")
        excess = (found.metrics["train"]["rmse"] / exact.metrics["train"]["rmse"]) ** 2 - 1
        assert excess * exact.to_dict()["statistics"]["degrees_of_freedom"] < 0.0101, case["file"]


@pytest.mark.parametrize(
    "options", [{"no_intercept": True}, {"features": ["price", "zone"], "drop": ["area"]}]
)
def test_other_models_reach_it_too(options):
    assert_at_optimum(FRAME, target="y", **options)


def test_many_levels_descend_without_a_dense_matrix():
    random = np.random.default_rng(0)
    columns = {
        "g": [f"g{k}" for k in random.integers(0, 400, 9000)],
        "x": random.normal(size=9000),
        "y": random.normal(size=9000),
    }
    assert_at_optimum(pd.DataFrame(columns), target="y")


@pytest.mark.parametrize(
    "options", [{}, {"batch_size": 16}, {"scale": "minmax"}, {"scale": "none"}, {"momentum": 0.5}]
)
def test_the_route_never_changes_the_answer(options):
    model = lw.fit(
        {"x": np.tile(10 * A, 25), "y": np.tile(Y, 25)}, target="y", solver="descent", **options
    )
    assert (np.abs(column(model) - [261 / 28, 59 / 168]) < 0.1 * column(model, "std_error")).all()


@pytest.mark.parametrize("options", [{}, {"batch_size": 8, "learning_rate": 0.05}])
def test_noise_free_data_converges(options):
    X, y = simulated(300, 6, noise=0)
    model = lw.GradientDescentRegressor(**options).fit(X * 1e5, y + 1e3)
    assert model.status_ == "converged"
    assert_allclose(model.predict(X * 1e5), y + 1e3, atol=1e-7)


@pytest.mark.parametrize("scale", ["standard", "minmax", "mean"])
def test_ridge_has_one_objective_on_every_scale(scale):
    options = {"target": "y", "penalty": "ridge", "strength": 0.5, "weights": "w"}
    found = lw.fit(FRAME, **options, scale=scale, solver="descent", stop_factor=1)
    assert_allclose(column(found), column(lw.fit(FRAME, **options)), rtol=1e-6)


@pytest.mark.parametrize(
    ("batch_size", "rate", "epochs"),
    [
        ("full", 0.01, 1855),
        (2048, 0.01, 619),
        (1024, 0.01, 310),
        (512, 0.01, 155),
        (256, 0.01, 78),
        (128, 0.005, 78),
        (128, 0.01, 39),
        (128, 0.015, 26),
        (8, 0.01, 3),
    ],
)
def test_the_seoul_epoch_table(seoul, batch_size, rate, epochs):
    options = {
        "batch_size": batch_size,
        "learning_rate": rate,
        "stop": "direct",
        "penalty": "ridge",
        "strength": 1 / 6132,
    }
    found = [
        descent(lw.fit(**seoul, **options, seed=seed))["epochs"]
        for seed in range(15 if batch_size == 8 else 1)
    ]
    assert statistics.median(found) == pytest.approx(epochs, rel=0.02, abs=1)


def test_history_is_the_true_error_and_short_runs_get_no_p_values():
    model = lw.fit(
        FRAME,
        target="y",
        split="60/20/20",
        batch_size=32,
        learning_rate=0.01,
        stop="never",
        epochs=5,
    )
    last = descent(model)["history"][-1]
    assert (descent(model)["status"], len(model.history)) == ("completed", 5)
    assert [last["train_rmse"], last["validation_rmse"]] == pytest.approx(
        [model.metrics[name]["rmse"] for name in ("train", "validation")]
    )
    assert np.isnan(column(model, "p_value")).all()


def test_validation_rows_with_a_new_level_are_scored_alike_in_the_loop():
    model = lw.fit(
        FRAME,
        target="y",
        validation=FRAME[:50].assign(zone=["moon", "south"] * 25),
        stop="never",
        epochs=3,
    )
    assert descent(model)["history"][-1]["validation_rmse"] == pytest.approx(
        model.metrics["validation"]["rmse"]
    )


def test_patience_keeps_the_best_epoch():
    model = lw.fit(FRAME, target="y", batch_size=4, learning_rate=0.05, stop="patience", patience=4)
    errors = list(model.history["validation_rmse"])
    assert np.argmin(errors) == len(errors) - 5
    assert model.metrics["validation"]["rmse"] == pytest.approx(min(errors))


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize(("batch_size", "rate"), [(1, 0.9), (50, 3.0), ("full", 2.1)])
def test_divergence_is_found_early_and_names_a_rate_that_works(unit, batch_size, rate):
    options = {"data": FRAME.assign(y=FRAME.y * unit), "target": "y", "batch_size": batch_size}
    with pytest.raises(lw.DivergenceError, match=r"diverged in epoch [123]:") as refusal:
        lw.fit(**options, learning_rate=rate)
    stable = float(re.search(r"A rate of (\S+) is stable", str(refusal.value))[1])
    assert lw.fit(**options, learning_rate=stable, stop="never").metrics["train"]["r_squared"] > 0.8


def test_exit_statuses(run, write, tmp_path):
    saved = tmp_path / "m.json"
    table = write(FRAME.to_csv())
    arguments = ["fit", table, "--target", "y", "--json", "--save", saved, "--batch-size", 32]

    status, output, _ = run(*arguments, "--learning-rate", 5)
    assert status == 3
    assert json.loads(output)["descent"]["status"] == "diverged"
    assert not saved.exists()

    status, output, _ = run(*arguments, "--learning-rate", 0.001, "--epochs", 2)
    assert status == 3
    assert json.loads(output)["descent"]["status"] == "epoch_limit"
    assert "standard errors from the optimum" in messages(lw.load(saved), "not_converged")

    assert run(*arguments, "--stop", "never", "--epochs", 2)[0] == 0
    assert "no meaning for the direct solver" in run(*arguments, "--solver", "direct")[2]


def test_python_warns_when_the_rule_is_missed():
    with pytest.warns(lw.NotConvergedWarning, match="did not meet its stop rule"):
        lw.fit(FRAME, target="y", epochs=1)
