"""What follows a Huber, MM or quantile fit: predictions, residuals, effects, files and exports."""

import json
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import leastwise as lw
from leastwise.inference.conformal import Conformal
from leastwise.saving.envelope import HEADER, checksum

R = json.loads((Path(__file__).parents[1] / "reference" / "after_loss.json").read_text())
STACKLOSS = pd.DataFrame(R["stackloss"])
FORMULA = "loss ~ air + water + acid"
LOSSES = [{"loss": "huber"}, {"loss": "mm"}, {"quantile": 0.9}]

each_loss = pytest.mark.parametrize("loss", LOSSES, ids=str)


def simulated(count=200, seed=0):
    """With skewed noise that grows with x."""
    random = np.random.default_rng(seed)
    rows = pd.DataFrame({"x": random.uniform(1, 4, count), "g": np.resize(list("abc"), count)})
    rows["w"] = random.integers(1, 4, count)
    rows["y"] = 5 + 2 * rows.x + (rows.g == "b") + rows.x * random.exponential(size=count)
    return rows


@pytest.mark.parametrize(("case", "weights"), [("huber", None), ("weighted", "w")])
def test_robustness_weights_are_rlms(case, weights, tmp_path):
    model = lw.fit(STACKLOSS, FORMULA, loss="huber", weights=weights, save=tmp_path / "m.json")
    for found in (model.residuals(), lw.load(tmp_path / "m.json").residuals(STACKLOSS)):
        assert list(found.columns) == ["fitted", "residual", "scaled", "robustness_weight", "note"]
        np.testing.assert_allclose(found.fitted, R[case]["fitted"], rtol=1e-6)
        np.testing.assert_allclose(found.scaled, R[case]["scaled"], atol=1e-5)
        np.testing.assert_allclose(found.robustness_weight, R[case]["weight"], rtol=1e-5)
        assert found.note.isna().all()


def test_a_quantile_has_residuals_alone_and_held_out_rows_are_marked():
    model = lw.fit(simulated(), "y ~ x", quantile=0.9, split="80/20")
    found = model.residuals()
    assert list(found.columns) == ["fitted", "residual", "note"]
    assert found.note.isna().sum() == model.metrics["train"]["rows"]
    assert found.note.dropna().str.startswith("held out").all()


def test_with_a_scale_of_zero_only_the_exact_rows_count():
    rows = simulated(40).eval("y = 0.1 + 0.3 * x")
    rows.loc[:4, "y"] += 7
    found = lw.fit(rows, "y ~ x", loss="mm").residuals()
    assert found.robustness_weight.tolist() == [0] * 5 + [1] * 35
    assert found.scaled.isna().all()


@each_loss
def test_each_end_of_an_interval_misses_its_share_of_new_rows(loss):
    new = simulated(20_000, seed=1)
    found = lw.fit(simulated(3_000), "y ~ x + g", **loss).predict(new, 0.9)
    assert (new.y < found.lower).mean() == pytest.approx(0.05, abs=0.015)
    assert (new.y > found.upper).mean() == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize("loss", [{"loss": "huber"}, {"quantile": 0.9}], ids=str)
def test_intervals_follow_the_size_of_the_noise(loss):
    """MM's do so only roughly: its one scale centres it differently in small and large noise."""
    new = simulated(20_000, seed=1)
    found = lw.fit(simulated(3_000), "y ~ x + g", **loss).predict(new, 0.9)
    is_covered = new.y.between(found.lower, found.upper)
    assert is_covered.groupby(new.x > 2.5).mean().between(0.87, 0.93).all()


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=60), st.sampled_from([0.5, 0.8, 0.95]))
def test_equal_tails_cover_a_row_that_was_left_out(errors, level):
    """Whichever of exchangeable rows is the new one: that is the conformal guarantee."""
    errors = np.array([*errors, 0.0])
    covered = 0
    for at, error in enumerate(errors):
        others = np.delete(errors, at)
        conformal = Conformal.with_equal_tails(0 * others, others, 1 + 0 * others, adapts=False)
        (below,), (above,) = conformal.offsets(np.zeros(1), level)
        slack = 1e-12 * abs(error) + 1e-290
        covered += not conformal.reaches(level) or below - slack <= error <= above + slack
    assert covered >= level * len(errors) - 1e-9


def test_the_interval_of_the_fitted_value_is_from_rlms_covariance():
    from scipy import stats

    model = lw.fit(STACKLOSS, FORMULA, loss="huber", std_errors="classical")
    found = model.predict(STACKLOSS, 0.95, interval_kind="mean")
    margins = stats.t.ppf(0.975, 17) * np.array(R["fitted_errors"])
    np.testing.assert_allclose(found.upper - found.prediction, margins, rtol=1e-5)


@each_loss
def test_a_fitted_value_that_two_rows_decide_has_no_interval(loss, tmp_path):
    rows = simulated(600)
    rows.loc[:1, "g"] = "rare"
    model = lw.fit(rows, "y ~ x + g", save=tmp_path / "m.json", **loss)
    for one in (model, lw.load(tmp_path / "m.json")):
        found = one.predict(rows, 0.95, interval_kind="mean")
        assert found.lower.isna().equals(rows.g == "rare")
        assert found.note[0].startswith("no interval")


@each_loss
def test_what_assumes_a_mean_is_refused(loss):
    rows = simulated()
    for formula in ("y ~ x", "log(y) ~ x"):
        model = lw.fit(rows, formula, folds=0, **loss)
        with pytest.raises(lw.OptionError, match=r"--interval-kind row .* of y\. Use conformal"):
            model.predict(rows, 0.9, interval_kind="row")
        with pytest.raises(lw.OptionError, match="--back-transform mean cannot"):
            model.predict(rows, back_transform="mean")
        found = model.predict(rows, 0.9)
        assert found.lower.isna().all()
        assert found.note.str.contains("too few rows were held out").all()


def test_a_quantile_passes_through_a_transform_and_a_falling_one_is_named():
    rising = lw.fit(STACKLOSS, "log(loss) ~ air + water + acid", quantile=0.73).predict(STACKLOSS)
    np.testing.assert_allclose(rising.prediction, R["log_quartile"])
    assert rising.note.isna().all()
    model = lw.fit(STACKLOSS, "I(100 - loss) ~ air + water + acid", quantile=0.73)
    falling = model.predict(STACKLOSS, 0.5)
    np.testing.assert_allclose(falling.prediction, R["lower_quartile"])
    assert (falling.lower < falling.upper).all()
    assert falling.note[0] == (
        "this is the 27th percentile of loss, being the 73rd percentile of 100 - loss"
    )
    assert "27th percentile" in model.export("sql")


def test_means_and_contrasts_are_emmeans_and_say_what_they_are_of():
    rows = pd.DataFrame(R["warpbreaks"])
    formula = "breaks ~ wool + C(tension, base=L)"
    model = lw.fit(rows, formula, loss="huber", std_errors="classical", contrasts="tension")
    means = model.means("tension").set_index("tension").loc[R["means"]["tension"]]
    np.testing.assert_allclose(means.estimate, R["means"]["emmean"], rtol=1e-6)
    np.testing.assert_allclose(means.std_error, R["means"]["SE"], rtol=1e-5)
    pairs = model.contrasts("tension")
    expected = np.abs(R["contrasts"]["estimate"])
    np.testing.assert_allclose(sorted(pairs.estimate.abs()), sorted(expected), rtol=1e-5)
    assert set(pairs.scale) == {"typical value of breaks"}
    assert "Adjusted typical value: tension" in model.summary()

    upper = lw.fit(simulated(), "y ~ x", quantile=0.9, effects="x")
    assert upper.effects("x").scale[0] == "90th percentile of y"
    assert "the change in the 90th percentile of y per unit" in " ".join(upper.summary().split())


@each_loss
@pytest.mark.parametrize("formula", ["y ~ x + g", "log(y) ~ x"])
def test_a_saved_model_and_its_sql_predict_the_same(loss, formula, tmp_path):
    rows = simulated()
    model = lw.fit(rows, formula, weights="w", save=tmp_path / "m.json", **loss)
    loaded = lw.load(tmp_path / "m.json")
    for kind in ("auto", "mean"):
        expected = model.predict(rows, 0.9, interval_kind=kind)
        assert expected.lower.notna().all()
        pd.testing.assert_frame_equal(loaded.predict(rows, 0.9, interval_kind=kind), expected)
    assert loaded.answers == model.answers
    of_rows = {"findings": None, "down_weighted": None}
    assert loaded.to_dict() | of_rows == model.to_dict() | of_rows

    sql = loaded.export("sql", dialect="sqlite")
    assert sql.startswith("/* Predicts the ")
    with sqlite3.connect(":memory:") as database:
        rows.to_sql("t", database)
        found = database.execute(f"SELECT {sql} FROM t").fetchall()
    database.close()
    np.testing.assert_allclose(np.ravel(found), expected.prediction)


def test_onnx_says_what_it_predicts():
    runtime = pytest.importorskip("onnxruntime")
    rows = simulated()
    model = lw.fit(rows, "log(y) ~ x + g", quantile=0.9)
    session = runtime.InferenceSession(model.export("onnx").SerializeToString())
    assert session.get_modelmeta().custom_metadata_map["predicts"] == "the 90th percentile of y"
    (found,) = session.run(None, {"terms": model.design_matrix(rows)})
    np.testing.assert_allclose(found[:, 0], model.predict(rows).prediction)


@each_loss
def test_a_saved_model_names_no_wild_row(loss, tmp_path):
    rows = simulated()
    rows.loc[136, ["x", "y"]] = [3.14159, 271828.18]
    lw.fit(rows, "y ~ x + g", save=tmp_path / "m.json", **loss)
    text = (tmp_path / "m.json").read_text()
    assert not any(value in text for value in ("3.14159", "271828", "271,828", "row 137"))
    assert "down_weighted" not in text
    assert not any(finding.rows for finding in lw.load(tmp_path / "m.json").findings)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"kind": "quantile"}, "not those of quantile"),
        ({"quantile": 0.5}, "not those of huber"),
        ({"scale": -1}, "loss.scale"),
        ({"tuning": 0}, "loss.tuning"),
    ],
)
def test_a_damaged_loss_is_refused(change, complaint, tmp_path):
    path = tmp_path / "m.json"
    lw.fit(STACKLOSS, FORMULA, loss="huber", save=path)
    document = json.loads(path.read_text())
    document["summary"]["loss"] |= change
    document["checksum"] = checksum({k: v for k, v in document.items() if k not in HEADER})
    path.write_text(json.dumps(document))
    with pytest.raises(lw.ModelFileError, match=complaint):
        lw.load(path)
