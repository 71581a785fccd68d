import json

import pytest
from numpy.testing import assert_allclose
from oracle import column, simulated_table

import leastwise as lw
from leastwise.descent.ranges import batch_sizes, learning_rates

FRAME = simulated_table(600)
GRID = {
    "target": "y",
    "batch_sizes": [1, 32, "full"],
    "learning_rates": [0.01, 0.1, 3.0],
    "epochs": 300,
    "seed": 4,
}


@pytest.fixture(scope="module")
def swept():
    return lw.sweep(FRAME, **GRID)


@pytest.mark.filterwarnings("ignore::leastwise.NotConvergedWarning")
def test_each_run_is_the_single_fit(swept):
    for run in swept.to_dict()["runs"]:
        setting = {name: run[name] for name in ("batch_size", "learning_rate")}
        try:
            alone = lw.fit(
                FRAME, target="y", **setting, stop="direct", split="70/15/15", epochs=300, seed=4
            )
        except lw.DivergenceError as error:
            assert run["status"] == "diverged"
            assert run["epochs"] == error.descent["epochs"]  # noqa: PT017
            continue
        descent = alone.to_dict()["descent"]
        assert run["status"] == descent["status"]
        assert run["epochs"] == descent["epochs"]
        validation_rmse = alone.metrics["validation"]["rmse"]
        assert run["validation_rmse"] == pytest.approx(validation_rmse, rel=1e-10)
        is_best = setting.items() <= swept.best.items()
        if is_best:
            assert_allclose(column(swept.model), column(alone), rtol=1e-12)


def test_threads_change_nothing_but_the_times(swept):
    for threads in (1, 5):
        runs = lw.sweep(FRAME, **GRID, threads=threads).runs
        assert runs.status.tolist() == swept.runs.status.tolist()
        assert_allclose(
            runs[["epochs", "train_rmse"]], swept.runs[["epochs", "train_rmse"]], rtol=1e-12
        )


def test_the_best_is_the_fastest_to_converge(swept):
    converged = swept.runs[swept.runs.status == "converged"]
    assert swept.best["seconds"] == converged.seconds.min()
    largest = {
        entry["batch_size"]: entry["learning_rate"]
        for entry in swept.to_dict()["largest_rates"]
        if entry["learning_rate"]
    }
    assert largest == converged.groupby("batch_size").learning_rate.max().to_dict()


def test_runs_of_a_fixed_length_are_not_said_to_converge():
    swept = lw.sweep(FRAME, "y ~ price", learning_rates="1e-6", epochs=2, stop="never")
    assert swept.plot("largest_rates").axes[0].get_title().startswith("Largest stable rate")


def test_lists_and_ranges():
    assert batch_sizes("8..64,100:300:100,full") == [8, 16, 32, 64, 100, 200, 300, "full"]
    rates = learning_rates("0.001..0.1:3,0.005:0.007:0.001")
    assert rates == [0.001, 0.005, 0.006, 0.007, 0.01, 0.1]
    for wrong in ("fast", "0", "1:0:1", "0.1..0.01"):
        with pytest.raises(lw.OptionError):
            learning_rates(wrong)


def test_the_command_writes_every_chart(run, write, tmp_path):
    charts = ["--charts", tmp_path / "charts", "--chart-format", "svg"]
    status, output, _ = run("sweep", write(FRAME.to_csv()), "y ~ price + area", "--json", *charts)
    assert status == 0
    assert len(json.loads(output)["runs"]) == 4 * 7
    names = {path.stem for path in (tmp_path / "charts").glob("*.svg")}
    assert names >= {
        "heatmap",
        "epochs_by_batch_size",
        "time_by_rate",
        "total_time",
        "largest_rates",
        "feature",
        "effects",
    }


def test_a_grid_that_only_diverges_has_no_best(run, write, tmp_path):
    status, output, _ = run(
        "sweep", write(FRAME.to_csv()), "y ~ price", "--learning-rates", "50", "--charts", tmp_path
    )
    assert status == 3
    assert "No run finished" in output
