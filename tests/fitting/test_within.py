"""Evaluation, checks, answers and comparisons with absorbed effects, on simulated panels."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import leastwise as lw
from leastwise.fitting.within import evaluation


def simulate(units, periods, seed=0):
    rng = np.random.default_rng(seed)
    firm = np.repeat(np.arange(units), periods)
    year = np.tile(np.arange(periods), units)
    quality = 2 * rng.normal(size=units)[firm]
    a, b = rng.normal(size=(2, len(firm))) + quality / 2
    y = quality + a + b / 2 + rng.normal(size=len(firm))
    weights = rng.uniform(0.5, 2, len(firm))
    return pl.DataFrame({"firm": firm, "year": year, "a": a, "b": b, "w": weights, "y": y})


def warnings_of(model):
    findings = model.to_dict()["findings"]
    return {one["kind"]: one for one in findings if one["level"] == "warning"}


def with_dummies(rows, slopes, factors, like):
    dummies = [
        rows[name].to_numpy()[:, None] == like[name].unique().sort().to_numpy() for name in factors
    ]
    return np.column_stack([*(rows[name].to_numpy() for name in slopes), *dummies]).astype(float)


def dummy_errors(training, test, slopes, factors):
    roots = np.sqrt(training["w"].to_numpy())
    matrix = with_dummies(training, slopes, factors, training) * roots[:, None]
    fitted = np.linalg.lstsq(matrix, training["y"].to_numpy() * roots)[0]
    return test["y"].to_numpy() - with_dummies(test, slopes, factors, training) @ fitted


def rmse(errors, rows):
    return np.sqrt(np.average(errors**2, weights=rows["w"]))


@settings(max_examples=10, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), factors=st.sampled_from([("firm",), ("firm", "year")]))
def test_a_test_table_is_scored_as_by_dummies_and_new_levels_are_counted_apart(seed, factors):
    training = simulate(12, 5, seed)
    test = simulate(14, 5, seed + 1)
    known = test.filter(pl.col("firm") < 12)
    model = lw.fit(training, f"y ~ a + b | {' + '.join(factors)}", test=test, weights="w")
    metrics = model.to_dict()["metrics"]["test"]
    of_model = rmse(dummy_errors(training, known, ["a", "b"], factors), known)
    of_effects = rmse(dummy_errors(training, known, [], factors), known)
    assert (metrics["rows"], metrics["unscored_rows"]) == (60, 10)
    assert metrics["rmse"] == pytest.approx(of_model, rel=1e-8)
    assert metrics["baseline_rmse"] == pytest.approx(of_effects, rel=1e-8)
    assert metrics["r_squared"] == pytest.approx(1 - (of_model / of_effects) ** 2, rel=1e-7)


@pytest.mark.parametrize("formula", ["y ~ a + b", "log(y) ~ a + spline(b, 3)"])
@pytest.mark.parametrize("options", [{}, {"time": "year"}])
def test_cross_validation_is_that_of_a_category(formula, options):
    rows = simulate(10, 18).with_columns((pl.col("y") / 5).exp())
    absorbed = lw.fit(rows, f"{formula} | firm", **options).to_dict()["metrics"]
    as_term = lw.fit(rows, f"{formula} + C(firm)", **options).to_dict()["metrics"]
    for name in ("train", "cv"):
        for figure in ("rows", "rmse", "mae"):
            assert absorbed[name][figure] == pytest.approx(as_term[name][figure], rel=1e-8)


def test_a_new_unit_gets_its_effect_from_its_other_rows():
    training = simulate(20, 4)
    test = simulate(6, 3, seed=1).with_columns(pl.col("firm") + 100)
    record = lw.fit(training, "y ~ a + b | firm", test=test).to_dict()
    slopes = [row["estimate"] for row in record["coefficients"]]
    left = (test["y"].to_numpy() - test.select("a", "b").to_numpy() @ slopes).reshape(6, 3)
    errors = [unit[at] - np.delete(unit, at).mean() for unit in left for at in range(3)]
    assert record["metrics"]["test"]["rmse"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert "a new firm" in record["answers"]["prediction"]


def test_folds_that_leave_two_factors_unknown_say_so():
    rows = simulate(30, 4).with_columns(half=pl.col("year") // 2)
    record = lw.fit(rows, "y ~ a | firm + firm:half", group="firm").to_dict()
    assert list(record["metrics"]) == ["train"]
    assert record["answers"]["prediction"].startswith("Not known")


def test_units_of_two_rows_double_the_error_and_are_no_overfitting():
    rows = simulate(600, 2)
    idle = np.random.default_rng(1).normal(size=(8, len(rows)))
    rows = rows.with_columns(pl.Series(f"z{at}", column) for at, column in enumerate(idle))
    formula = f"y ~ a + b + {' + '.join(f'z{at}' for at in range(8))} | firm"
    model = lw.fit(rows, formula)
    assert model.to_dict()["metrics"]["cv"]["rmse"] == pytest.approx(2**0.5, rel=0.08)
    assert model.to_dict()["statistics"]["beats_effects"]
    assert not warnings_of(model)


def test_slopes_that_fit_noise_do_overfit():
    rng = np.random.default_rng(0)
    noise = {f"z{at}": rng.normal(size=150) for at in range(60)}
    model = lw.fit(simulate(30, 5).with_columns(**noise), f"y ~ {' + '.join(noise)} | firm")
    assert "overfitting" in warnings_of(model)
    assert not model.to_dict()["statistics"]["beats_effects"]


def test_a_large_panel_is_sampled_by_whole_units(monkeypatch):
    monkeypatch.setattr(evaluation, "SAMPLED_ROWS", 3000)
    rows = simulate(5000, 2).sample(fraction=1, shuffle=True, seed=0)
    metrics = lw.fit(rows, "y ~ a + b | firm").to_dict()["metrics"]["cv"]
    assert metrics["is_partial"]
    assert 2000 < metrics["rows"] < 3000
    assert metrics["rmse"] == pytest.approx(2**0.5, rel=0.08)


def test_copies_are_found_and_do_not_flatter():
    rows = simulate(150, 2)
    model = lw.fit(pl.concat([rows, rows]), "y ~ a + b | firm")
    assert "copied_rows" in warnings_of(model)
    assert model.to_dict()["metrics"]["cv"]["rmse"] > 1.2


def test_clean_panels_seldom_get_a_warning():
    shapes = [(15, 2), (150, 2), (10, 5), (60, 5), (5, 20), (25, 20)]
    warned = [
        bool(warnings_of(lw.fit(simulate(*shape, seed), f"y ~ a + b | {factors}", folds=0)))
        for shape in shapes
        for seed, factors in enumerate(["firm", "firm + year"] * 5)
    ]
    assert np.mean(warned) <= 0.05


@pytest.mark.parametrize("shape", [(300, 2), (60, 5), (6, 20), (8000, 2)])
def test_a_curve_is_found_and_its_formula_keeps_the_effects(shape):
    rows = simulate(*shape).with_columns(pl.col("y") + pl.col("a") ** 2 / 2)
    rows = rows.sample(fraction=1, shuffle=True, seed=0)
    finding = warnings_of(lw.fit(rows, "y ~ a + b | firm + year", folds=0))["curvature"]
    assert finding["formula"] == "y ~ a + b + a^2 | firm + year"
    assert not warnings_of(lw.fit(rows, finding["formula"], folds=0))


@pytest.mark.parametrize(("periods", "named"), [(2, [7, 8]), (5, [8]), (20, [8])])
def test_an_outlier_is_named_without_the_rows_that_it_drags(periods, named):
    rows = simulate(200, periods)
    rows[7, "y"] += 60
    finding = warnings_of(lw.fit(rows, "y ~ a + b | firm + year", folds=0))["outliers"]
    assert sorted(finding["rows"]) == named


def test_uneven_and_persistent_noise_are_found():
    rows = simulate(100, 12)
    shocks = np.random.default_rng(3).normal(size=(100, 12))
    uneven = rows.with_columns(pl.col("y") + (pl.col("a") / 2).exp() * 2 * shocks.ravel())
    assert "uneven_noise" in warnings_of(lw.fit(uneven, "y ~ a + b | firm"))
    lasting = rows.with_columns(pl.col("y") + 2 * shocks.cumsum(axis=1).ravel())
    classical = lw.fit(lasting, "y ~ a + b | firm", std_errors="classical")
    assert "autocorrelation" in warnings_of(classical)
    assert "autocorrelation" not in warnings_of(lw.fit(lasting, "y ~ a + b | firm", cluster="firm"))


def test_answers_give_the_slopes_no_credit_for_the_effects(data):
    model = lw.fit(
        data / "textbook/wagepan.csv", "lwage ~ union + married + expersq + educ | nr + year"
    )
    record = model.to_dict()
    answers = record["answers"]
    assert "Within the same nr and year, the model accounts for 2.2%" in answers["relation"]
    assert "educ is absorbed" in answers["direction"]
    assert record["variables"][-1]["effect"] is None
    assert "Where union is 1 rather than 0, lwage is 0.0800 higher" in answers["direction"]
    assert sum(row["share"] for row in record["variables"]) == pytest.approx(0.02156841, abs=1e-8)
    assert len(str(model.summary()).splitlines()) < 45


def test_a_product_of_absorbed_variables_has_its_gap_told():
    rows = simulate(40, 6).with_columns(
        treated=pl.col("firm") % 2, after=(pl.col("year") > 2).cast(int)
    )
    answers = lw.fit(rows, "y ~ treated * after | firm + year").to_dict()["answers"]
    assert "Relative to treated = 0, y at treated = 1" in answers["direction"]


@pytest.mark.parametrize("formula", ["y ~ 1 | firm", "y ~ year + poly(a, 2) + b | firm + year"])
def test_a_report_is_drawn(formula, tmp_path):
    lw.fit(simulate(20, 5), formula).report(tmp_path / "report.html")
    assert "absorbing firm (20 levels)" in (tmp_path / "report.html").read_text()


def test_compared_models_share_rows_and_added_effects_are_tested_as_dummies():
    rows = simulate(15, 6).filter((pl.col("firm") > 0) | (pl.col("year") == 0))
    formulas = ["y ~ a", "y ~ a | firm", "y ~ a + b | firm", "y ~ a + b | firm + year"]
    absorbed = lw.compare(rows, *formulas, std_errors="classical").to_dict()
    dummies = ["y ~ a", "y ~ a + C(firm)", "y ~ a + b + C(firm)", "y ~ a + b + C(firm) + C(year)"]
    kept = rows.filter(pl.col("firm") > 0)
    expected = lw.compare(kept, *dummies, std_errors="classical").to_dict()
    assert [model["rows"] for model in absorbed["models"]] == [84] * 4
    assert [model["rows_given_up"] for model in absorbed["models"]] == [1, 0, 0, 0]
    for ours, theirs in zip(absorbed["tests"], expected["tests"], strict=True):
        assert ours == pytest.approx(theirs)
    for ours, theirs in zip(absorbed["models"], expected["models"], strict=True):
        assert ours["aic"] == pytest.approx(theirs["aic"])

    clustered = lw.compare(rows, *formulas, cluster="firm").to_dict()["tests"]
    assert [test["p_value"] is None for test in clustered] == [True, False, True]


def test_models_with_other_effects_or_codings_are_not_nested():
    formulas = ["y ~ a | year", "y ~ a + b | firm", "y ~ C(year)", "y ~ year | firm"]
    assert not lw.compare(simulate(15, 6), *formulas).to_dict()["tests"]


def test_models_fitted_apart_are_compared_only_on_the_same_scored_rows():
    rows = simulate(100, 2).sample(fraction=1, shuffle=True, seed=0)
    formulas = ["y ~ a", "y ~ a | firm", "y ~ a + b | firm"]
    record = lw.compare(*(lw.fit(rows, formula) for formula in formulas)).to_dict()
    assert [model["held_out_rmse"] is None for model in record["models"]] == [True, False, False]
