"""Huber, MM and quantile fits through the pipeline, against R and against each other."""

import json
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import leastwise as lw
from leastwise.core import spool
from leastwise.fitting.methods.by_loss import robust
from leastwise.results import loss_function
from leastwise.solvers.robust.fit import solve_huber
from leastwise.tables.sources import content, delimited

R = json.loads((Path(__file__).parents[1] / "reference" / "losses.json").read_text())
TABLE = pl.DataFrame(R["table"])  # simulated
TRAIN = TABLE[:120]
TEST = TABLE[120:]
FORMULA = "y ~ x + z + g"
LOSSES = {"huber": {"loss": "huber"}, "mm": {"loss": "mm"}, "quantile": {"quantile": 0.73}}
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


def estimates(model):
    return [row["estimate"] for row in model.to_dict()["coefficients"]]


def kinds(model):
    return [finding.kind for finding in model.findings]


def simulated(rows, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    level = random.integers(0, 12, rows)
    y = 1 + 2 * x + level / 4 + random.standard_t(3, rows)
    names = [f"level {one}" for one in level]
    return pl.DataFrame({"x": x, "z": random.normal(size=rows), "g": names, "y": y})


@each_loss
def test_frequency_weights_are_repeated_rows(loss):
    repeated = TRAIN[np.repeat(np.arange(len(TRAIN)), TRAIN["count"])]
    options = {"folds": 0, **LOSSES[loss]}
    counted = lw.fit(TRAIN, FORMULA, weights="count", weight_kind="frequency", **options)
    ours = counted.to_dict()
    plain = lw.fit(repeated, FORMULA, **options)
    theirs = plain.to_dict()
    assert estimates(counted) == pytest.approx(estimates(plain), rel=1e-6)
    assert ours["loss"]["objective"] == pytest.approx(theirs["loss"]["objective"], rel=1e-6)
    assert ours["statistics"]["r_squared"] == pytest.approx(theirs["statistics"]["r_squared"])
    for name in ("loss", "baseline_loss", "median_error", "share_below"):
        expected = theirs["metrics"]["train"].get(name, 0)
        assert ours["metrics"]["train"].get(name, 0) == pytest.approx(expected, rel=1e-6)


@each_loss
def test_a_redundant_column_changes_nothing_else(loss):
    table = TRAIN.with_columns(twice=2 * pl.col("x") + 1)
    found = estimates(lw.fit(table, "y ~ x + twice + z + g", **LOSSES[loss]))
    assert found.pop(2) is None
    assert found == pytest.approx(estimates(lw.fit(TRAIN, FORMULA, **LOSSES[loss])), rel=1e-7)


@each_loss
def test_units_and_origins_move_no_figure_of_the_summary(loss):
    moved = TRAIN.with_columns(x=1e9 + 1e3 * pl.col("x"), y=1e6 + 100 * pl.col("y"))
    ours = lw.fit(moved, FORMULA, **LOSSES[loss]).to_dict()
    theirs = lw.fit(TRAIN, FORMULA, **LOSSES[loss]).to_dict()
    assert ours["statistics"]["r_squared"] == pytest.approx(theirs["statistics"]["r_squared"])
    assert ours["metrics"]["cv"]["mae"] == pytest.approx(100 * theirs["metrics"]["cv"]["mae"])


@each_loss
@pytest.mark.parametrize("formula", [FORMULA, "y ~ ns(x, 3) + z"])
def test_cross_validation_is_a_fit_without_each_group(loss, formula):
    table = TABLE.with_columns(part=pl.int_range(pl.len()) % 3)
    table = table.with_columns(z=pl.when(pl.col("x") < 8).then("z"))
    options = {"missing": "impute", **LOSSES[loss]}
    found = lw.fit(table, formula, group="part", folds=3, **options).to_dict()
    residuals = []
    for part in range(3):
        model = lw.fit(table.filter(pl.col("part") != part), formula, folds=0, **options)
        held_out = table.filter(part=part)
        residuals += list(held_out["y"].to_numpy() - predictions(model, held_out))
    function = loss_function(found["loss"])
    expected = function.rho(np.array(residuals) / found["loss"].get("scale", 1.0)).mean()
    assert found["metrics"]["cv"]["loss"] == pytest.approx(expected, rel=1e-6)


@each_loss
def test_a_target_that_each_fold_learns_is_judged_on_one_scale(loss):
    table = simulated(600).with_columns(y=(pl.col("y") / 10 + 3).exp())
    metrics = lw.fit(table, "boxcox(y) ~ x", **LOSSES[loss]).to_dict()["metrics"]
    assert metrics["cv"]["loss"] == pytest.approx(metrics["train"]["loss"], rel=0.05)


@each_loss
def test_lags_are_validated_on_later_rows(loss):
    table = TABLE.with_columns(day=pl.int_range(pl.len()))
    model = lw.fit(table, "y ~ x + lag(z, 1)", time="day", **LOSSES[loss])
    by_hand = lw.fit(table.with_columns(pl.col("z").shift())[1:], "y ~ x + z", **LOSSES[loss])
    assert estimates(model) == pytest.approx(estimates(by_hand), rel=1e-7)
    assert 0 < model.to_dict()["metrics"]["cv"]["rows"] < len(table) - 1


@each_loss
def test_streamed_files_give_the_fit_of_a_frame(loss, tmp_path, monkeypatch):
    table = simulated(1200)
    for at, piece in enumerate(table.iter_slices(400)):
        piece.write_csv(tmp_path / f"part{at}.csv")
    options = {"split": "80/20", "folds": 2, **LOSSES[loss]}
    expected = lw.fit(table, FORMULA, **options)
    spools = []
    monkeypatch.setattr(delimited, "MEMORY_BYTES", 1 << 12)
    monkeypatch.setattr(content, "CHUNK_BYTES", 1 << 14)
    monkeypatch.setattr(spool.tempfile, "TemporaryFile", noting(spools))
    model = lw.fit(str(tmp_path / "part*.csv"), FORMULA, **options)
    assert spools
    errors = [one.coefficients["std_error"].to_list() for one in (model, expected)]
    assert errors[0] == pytest.approx(errors[1], rel=1e-5)
    assert estimates(model) == pytest.approx(estimates(expected), rel=1e-6)
    for name in ("cv", "test"):
        ours = model.to_dict()["metrics"][name]
        theirs = expected.to_dict()["metrics"][name]
        assert ours.pop("r_squared") is theirs.pop("r_squared") is None
        assert ours == pytest.approx(theirs, rel=1e-6)


def noting(opened, temporary_file=tempfile.TemporaryFile):
    def open_one():
        opened.append(True)
        return temporary_file()

    return open_one


@each_loss
def test_nothing_of_least_squares_is_left_in_the_statistics(loss):
    statistics = lw.fit(TRAIN, FORMULA, **LOSSES[loss]).to_dict()["statistics"]
    assert not statistics.keys() & {"aic", "bic", "log_likelihood", "beats_mean"}
    assert "residual_std_error" not in statistics
    assert statistics["beats_constant"]


@pytest.mark.parametrize("loss", ["huber", "quantile"])
def test_features_that_say_nothing_seldom_beat_a_constant(loss):
    options = {"folds": 3, "no_checks": True, **LOSSES[loss]}
    fits = (lw.fit(simulated(60, seed), "y ~ z", **options) for seed in range(8))
    assert sum(fit.to_dict()["statistics"]["beats_constant"] for fit in fits) <= 1


@pytest.mark.parametrize("quantile", [0.001, 0.999])
def test_a_quantile_with_no_row_beyond_it_is_refused(quantile):
    with pytest.raises(lw.DataError, match=r"too extreme for 120 training rows.* 1,000 rows"):
        lw.fit(TRAIN, FORMULA, quantile=quantile)


def test_a_quantile_with_few_rows_beyond_it_is_warned_of():
    assert "extreme_quantile" in kinds(lw.fit(TRAIN, FORMULA, quantile=0.97))
    assert "extreme_quantile" not in kinds(lw.fit(TRAIN, FORMULA, quantile=0.9))


def test_the_quantile_loss_alone_is_the_median():
    assert lw.fit(TRAIN, FORMULA, loss="quantile").to_dict()["loss"]["quantile"] == 0.5


@pytest.mark.parametrize("loss", [name for name in LOSSES if name != "quantile"])
def test_an_exact_fit_of_most_rows_has_no_scale(loss):
    x = np.arange(30.0)
    y = np.where(x % 10 == 5, 100, 0.1 + 0.3 * x)
    found = lw.fit(pl.DataFrame({"x": x, "y": y}), "y ~ x", loss=loss).to_dict()
    assert found["loss"]["scale"] == 0
    assert found["loss"]["rows_set_aside"] == 3
    assert found["statistics"]["r_squared"] == 1
    assert found["metrics"]["cv"]["loss"] is None


REFUSED = [
    (FORMULA, {"penalty": "ridge"}, "--penalty"),
    (FORMULA, {"positive": True}, "--positive"),
    (FORMULA, {"solver": "descent"}, "descent"),
    (FORMULA, {"epochs": 5}, "descent"),
    ("y ~ x | z ~ w", {}, "instruments"),
    ("y ~ x | g", {}, r"absorbed effects.*C\("),
]


@each_loss
@pytest.mark.parametrize(("formula", "options", "name"), REFUSED)
def test_what_only_least_squares_can_do_is_refused_by_name(loss, formula, options, name):
    with pytest.raises(lw.OptionError, match=f"^--(loss|quantile).* cannot be used with {name}"):
        lw.fit(TRAIN, formula, **options, **LOSSES[loss])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lw.fit(TRAIN, FORMULA, loss="huber", quantile=0.5), "--quantile.*--loss huber"),
        (lambda: lw.fit(TRAIN, FORMULA, loss="squared", quantile=0.5), "--loss squared"),
        (lambda: lw.fit(TRAIN, FORMULA, quantile=90), "quantile.*90"),
        (lambda: lw.sweep(TRAIN, FORMULA, loss="mm"), "--loss mm.*sweep"),
        (lambda: lw.fit_groups(TRAIN, "y ~ x", by="g", loss="mm"), "loss.*each group"),
        (lambda: lw.fit_rolling(TRAIN, "y ~ x", window=9, quantile=0.5), "quantile.*window"),
        (lambda: lw.Moments.compute(TRAIN, FORMULA, loss="mm"), "loss.*Moments"),
        (lambda: lw.Moments.compute(TRAIN, FORMULA).fit(quantile=0.5), "quantile.*Moments"),
    ],
)
def test_other_refusals_name_both_sides(call, message):
    with pytest.raises(lw.OptionError, match=message):
        call()


@each_loss
def test_more_columns_than_rows_are_refused(loss):
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.normal(size=(10, 12)))
    with pytest.raises(lw.DataError, match="needs more training rows than coefficients"):
        lw.fit(table, target="column_0", **LOSSES[loss])


def test_a_solver_that_runs_out_of_steps_is_reported(run, tmp_path, monkeypatch):
    monkeypatch.setitem(solve_huber.__kwdefaults__, "most_steps", 1)
    with pytest.warns(lw.NotConvergedWarning, match="short of the optimum"):
        found = lw.fit(TRAIN, FORMULA, loss="huber").to_dict()
    assert not found["loss"]["converged"]
    assert all(row["p_value"] is None for row in found["coefficients"])
    TRAIN.write_csv(tmp_path / "table.csv")
    status, output, _ = run("fit", tmp_path / "table.csv", FORMULA, "--loss", "huber")
    assert status == 3
    assert "short of the optimum" in " ".join(output.split())


def test_a_report_repeats_the_loss(run, tmp_path):
    TRAIN.write_csv(tmp_path / "table.csv")
    report = tmp_path / "report.html"
    assert (
        run("fit", tmp_path / "table.csv", "y ~ x", "--quantile", 0.8, "--report", report)[0] == 0
    )
    assert "--quantile 0.8" in report.read_text(encoding="utf-8")


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ spline(x, 4)"])
def test_a_fold_that_stops_short_is_noted(formula, monkeypatch):
    """With a spline, only the refits in each fold's own basis stop short."""
    whole_and_plain_folds = 6 if "spline" in formula else 1
    calls = []

    def short_later(rows, basis, *arguments, **options):
        solution = solve_huber(rows, basis, *arguments, **options)
        if len(basis.columns):
            calls.append(basis)
        is_short = len(basis.columns) and len(calls) > whole_and_plain_folds
        return solution._replace(converged=np.array([False])) if is_short else solution

    assert "fold_not_converged" not in json.dumps(lw.fit(TABLE, formula, loss="huber").to_dict())
    monkeypatch.setattr(robust, "solve_huber", short_later)
    assert "fold_not_converged" in json.dumps(lw.fit(TABLE, formula, loss="huber").to_dict())
    calls.clear()
    compared = lw.compare(TABLE, formula, loss="huber")
    assert "fold_not_converged" in json.dumps(compared.to_dict()["findings"])
