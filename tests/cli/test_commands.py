import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from oracle import simulated_table, table

import leastwise as lw


@pytest.fixture
def path(write):
    return write(pd.DataFrame(table()).to_csv(index=False))


def test_what_a_person_reads(run, path):
    status, output, errors = run("fit", path, "y ~ a + b")
    assert (status, errors) == (0, "")
    assert output.startswith("y ~ a + b\nLeast squares on 8 rows.\n")
    reference = smf.ols("y ~ a + b", pd.DataFrame(table())).fit()
    low, high = reference.conf_int().loc["a"]
    slope = reference.params.a
    without_a = smf.ols("y ~ b", pd.DataFrame(table())).fit().rsquared
    unique_share = reference.rsquared - without_a
    share = (unique_share + smf.ols("y ~ a", pd.DataFrame(table())).fit().rsquared) / 2
    row = (
        f"a {slope:.3f} {slope * table()['a'].std():.3f} {reference.bse.a:.3f} "
        f"{reference.tvalues.a:.2f} <0.001 {low:.2f} to {high:.2f} {share:.3f} {unique_share:.3f}"
    )
    assert row.split() in [line.split() for line in output.splitlines()]
    assert "5-fold cross-validation" in output


def test_json_is_the_models_dict(run, path):
    flags = ["--split", "75/25", "--feature", "a", "--target", "y", "--seed", 3]
    _, output, _ = run("fit", path, *flags, "--json")
    model = lw.fit(path, target="y", features=["a"], split="75/25", seed=3)
    assert json.loads(output) == model.to_dict()


def test_fit_then_predict(run, path, tmp_path):
    run("fit", path, "--target", "y", "--save", tmp_path / "m.json")
    _, output, _ = run("predict", tmp_path / "m.json", path, "--interval", 0.95, "--keep", "y")
    lines = output.splitlines()
    assert (lines[0], len(lines)) == ("y,prediction,lower,upper,note", 9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "yy"], 'Did you mean "y"?'),
        ([], "Name the column to explain"),
        (["--taget", "y"], 'Did you mean "--target"?'),
        (["y ~ x", ""], "unrecognized arguments"),
        (["--target", "y", "--folds", "many"], "folds must be a whole number"),
        (["--target", "y", "--split", "70/20"], "add up to 100"),
        (["--target", "y", "--missing", "inpute"], 'Did you mean "impute"?'),
        (["--target", "y", "--test", "absent.csv"], "There is no file absent.csv"),
    ],
)
def test_a_mistake_exits_with_2_and_leaves_no_output(run, path, tmp_path, arguments, message):
    status, output, errors = run("fit", path, *arguments, "--save", tmp_path / "m.json")
    assert (status, output, list(tmp_path.iterdir())) == (2, "", [path])
    assert message in errors


def test_negative_weights_are_named(run, write):
    errors = run("fit", write("x,w,y\n1,1,2\n2,-3,4\n"), "y ~ x", "--weights", "w")[2]
    assert 'row 3, column "w": the weight -3 is negative' in errors


def test_no_input_is_ever_overwritten(run, path, tmp_path):
    model = tmp_path / "m.json"
    before = path.read_bytes()
    (tmp_path / "link.csv").symlink_to(path)
    run("fit", path, "y ~ a", "--save", model)
    for arguments in (
        ["fit", path, "y ~ a", "--save", tmp_path / "link.csv"],
        ["predict", model, path, "--output", path],
        ["predict", model, path, "--output", model],
        ["export", model, "--to", "sql", "--output", model],
    ):
        assert "is an input" in run(*arguments)[2]
    assert path.read_bytes() == before


def test_names_stay_text_in_the_terminal(run, write):
    frame = pd.DataFrame(table()).rename(columns={"a": "[red]\x1b[2J"})
    _, output, _ = run("fit", write(frame.to_csv(index=False)), "--target", "y")
    assert "[red]" in output
    assert "\x1b" not in output


def test_a_small_fit_loads_no_heavy_library(write):
    path = write(simulated_table(200).to_csv(index=False))
    script = "import sys; from leastwise.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script, "fit", path, "--target", "y"],
        capture_output=True,
        text=True,
        check=True,
    )
    heavy = {"numba", "sklearn", "matplotlib", "pandas", "scipy.stats", "sqlglot"}
    assert not heavy & set(loaded.stdout.split())


def test_a_medium_fit_by_the_command_needs_no_kernel(tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(100_000, 20))
    frame = pd.DataFrame(X).add_prefix("x").assign(y=X.sum(axis=1) + random.normal(size=len(X)))
    frame.to_parquet(path := tmp_path / "medium.parquet")
    command = [sys.executable, "-X", "importtime", "-m", "leastwise", "fit", path, "--target", "y"]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True, check=True)
    assert "numba" not in done.stderr
    estimates = [row["estimate"] for row in json.loads(done.stdout)["coefficients"]]
    expected, *_ = np.linalg.lstsq(np.column_stack([np.ones(len(X)), X]), frame["y"])
    assert estimates == pytest.approx(expected, abs=1e-12)
