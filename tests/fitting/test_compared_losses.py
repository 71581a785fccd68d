"""Least squares, robust fits and quantiles side by side."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import leastwise as lw

R = json.loads((Path(__file__).parents[1] / "reference" / "after_loss.json").read_text())
FORMULAS = ["y ~ x", "y ~ x + z"]


def simulated(count=200, seed=0):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.uniform(1, 3, (count, 3)), columns=["x", "z", "idle"])
    rows["firm"] = np.arange(count) // 5
    return rows.assign(y=30 + rows.x + 4 * rows.z + random.standard_t(3, count))


@pytest.mark.parametrize("options", [{}, {"weights": "idle", "cluster": "firm", "split": "80/20"}])
def test_each_column_is_the_fit_of_its_loss(options):
    rows = simulated()
    found = lw.compare(
        rows, "y ~ x + z", loss=["squared", "huber", "mm"], quantile=[0.1, 0.9], **options
    ).to_dict()
    losses = [{}, {"loss": "huber"}, {"loss": "mm"}, {"quantile": 0.1}, {"quantile": 0.9}]
    for column, loss in zip(found["models"], losses, strict=True):
        alone = lw.fit(rows, "y ~ x + z", **loss, **options).to_dict()
        for ours, theirs in zip(column["coefficients"], alone["coefficients"], strict=True):
            assert ours == pytest.approx({name: theirs[name] for name in ours})
        assert column.get("loss") == alone.get("loss")
        assert column["r_squared"] == pytest.approx(alone["statistics"]["r_squared"])
        assert (column["aic"] is None) == (column["held_out_rmse"] is None) == bool(loss)
        held_out = alone["metrics"][found["prediction"]["held_out"]]
        assert column.get("held_out_median_error") == held_out.get("median_error")
        assert column.get("held_out_share_below") == held_out.get("share_below")
    assert found["tests"] == []
    assert found["prediction"]["best"] is None
    assert (
        found["answer"] == "Each loss aims at something else, so no model is ranked across losses."
    )


def test_models_are_tested_and_ranked_only_under_their_own_loss(tmp_path):
    rows = simulated()
    losses = [{}, {"loss": "huber"}, {"quantile": 0.75}]
    models = [lw.fit(rows, formula, **loss) for loss in losses for formula in FORMULAS]
    together = lw.compare(rows, *FORMULAS, loss=["squared", "huber"], quantile=0.75).to_dict()
    for found in (together, lw.compare(*models).to_dict()):
        pairs = [("(2)", "(1)"), ("(4)", "(3)"), ("(6)", "(5)")]
        assert [(test["model"], test["against"]) for test in found["tests"]] == pairs
        leads = found["prediction"]["by_loss"]
        assert [(lead["best"], lead["against"]) for lead in leads] == pairs
        assert {lead["verdict"] for lead in leads} == {"clear"}
        assert "Of (3) and (4), model (4) predicts best" in found["answer"]
        assert not found["findings"]

    for at, model in enumerate(models):
        model.save(tmp_path / f"{at}.json")
    loaded = lw.compare(*(lw.load(tmp_path / f"{at}.json") for at in range(6))).to_dict()
    assert [lead["best"] for lead in loaded["prediction"]["by_loss"]] == ["(2)", "(4)", "(6)"]
    assert [finding["kind"] for finding in loaded["findings"]] == ["no_rows"]


def test_a_nested_test_is_walds_under_rlms_covariance():
    formulas = ["loss ~ air", "loss ~ air + water + acid"]
    found = lw.compare(
        pd.DataFrame(R["stackloss"]), *formulas, loss="huber", std_errors="classical"
    )
    assert found.to_dict()["tests"][0]["f_value"] == pytest.approx(R["wald_f"], rel=1e-5)
    assert "by a Wald test" in " ".join(str(found).split())


@pytest.mark.parametrize("loss", [{"loss": "huber"}, {"quantile": 0.8}], ids=str)
def test_an_idle_term_is_seldom_a_clear_winner(loss):
    formulas = ["y ~ x + z", "y ~ x + z + idle"]
    found = [lw.compare(simulated(80, seed), *formulas, **loss).to_dict() for seed in range(12)]
    leads = [(one["prediction"]["best"], one["prediction"]["verdict"]) for one in found]
    assert leads.count(("(2)", "clear")) <= 1


def test_pinball_losses_on_two_scales_are_not_compared():
    found = lw.compare(simulated(), "y ~ x", "log(y) ~ x", quantile=0.9).to_dict()
    assert [model["held_out_loss"] for model in found["models"]] == [None, None]
    assert "cannot be said" in found["answer"]
    assert "held-out losses cannot be compared" in found["findings"][0]["message"]


@pytest.mark.parametrize("format", ["text", "markdown", "latex", "html"])
def test_every_format_names_each_columns_loss(format, run, write):
    path = write(simulated().to_csv(index=False))
    flags = ["--loss", "squared", "--loss", "huber", "--quantile", "0.5", "--quantile", "0.9"]
    status, printed, _ = run("compare", path, "y ~ x", *flags, "--format", format)
    assert status == 0
    places = [printed.index(name) for name in ("squared", "Huber", "quantile 0.5", "quantile 0.9")]
    assert places == sorted(places)
    assert all(label in printed for label in ("Held-out RMSE", "pinball loss", "median error"))
    assert "best" not in printed


def test_a_quantiles_errors_are_not_named_after_squared_residuals():
    def kinds(**options):
        table = lw.compare(simulated(), "y ~ x", loss="huber", quantile=0.9, **options)
        (line,) = (line for line in table.to_markdown().splitlines() if "| Standard errors" in line)
        return [cell.strip() for cell in line.strip("|").split("|")[1:]]

    assert kinds()[1] == "kernel"
    assert kinds(std_errors="hc0") == ["HC0", "kernel"]
    assert kinds(cluster="firm", std_errors="cluster") == ["clustered", "clustered"]


def test_refusals():
    rows = simulated()
    with pytest.raises(lw.OptionError, match="--loss huber cannot be used with absorbed effects"):
        lw.compare(rows, "y ~ x | firm", loss=["squared", "huber"])
    with pytest.raises(lw.OptionError, match="--quantile cannot be used with --penalty"):
        lw.compare(rows, "y ~ x", quantile=0.5, penalty="ridge")
    with pytest.raises(lw.OptionError, match="quantile"):
        lw.compare(rows, "y ~ x", quantile=[0.5, 90])
    with pytest.raises(lw.OptionError, match="1 name for 2 models"):
        lw.compare(rows, "y ~ x", quantile=np.array([0.1, 0.9]), names=["low"])
    with pytest.raises(lw.OptionError, match="loss has no meaning for models that are already"):
        lw.compare(lw.fit(rows, "y ~ x"), loss="huber")
