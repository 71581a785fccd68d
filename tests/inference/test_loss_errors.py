"""The errors of Huber, MM and quantile fits are R's, or are withheld with the reason."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import leastwise as lw

R = json.loads((Path(__file__).parents[1] / "reference" / "loss_errors.json").read_text())
ROWS = pl.DataFrame(R["rows"])
LOSSES = [{"loss": "huber"}, {"loss": "mm"}, {"quantile": 0.5}, {"quantile": 0.8}]
KINDS = [{}, {"std_errors": "classical"}, {"std_errors": "hc1"}, {"cluster": "firm"}]


def fit(table, formula="y ~ x + z", **options):
    return lw.fit(table, formula, folds=0, **options)


def errors(model):
    return model.coefficients["std_error"].to_list()


def finding(model, kind):
    (found,) = [one for one in model.findings if one.kind == kind]
    return found


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: str([*case["options"].values()]))
def test_named_kinds_are_those_of_r(case):
    """R's search for the MM scale stops early."""
    tolerance = 1e-3 if case["options"].get("loss") == "mm" else 1e-6
    assert errors(fit(ROWS, **case["options"])) == pytest.approx(case["std_errors"], rel=tolerance)


def test_terms_have_the_type_two_tests_of_car():
    terms = fit(ROWS, "y ~ x * z", loss="huber", std_errors="classical").to_dict()["terms"]
    assert [term["f_value"] for term in terms] == pytest.approx(R["type_two"], rel=1e-6)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize("kind", ["classical", "hc0"])
def test_joint_tests_are_wald_tests(loss, kind):
    model = fit(ROWS, std_errors=kind, **loss)
    slopes = model.coefficients["estimate"].to_numpy()[1:]
    expected = slopes @ np.linalg.solve(model.covariance[1:, 1:], slopes) / 2
    assert model.to_dict()["statistics"]["f_value"] == pytest.approx(expected)
    assert model.test("x = 0, z = 0")["f_value"][0] == pytest.approx(expected)


def test_a_classical_quantile_error_is_that_of_the_true_density():
    """Uniform noise has a density of one everywhere."""
    table = pl.DataFrame({"y": np.linspace(0, 1, 2001)})
    model = fit(table, "y ~ 1", quantile=0.8, std_errors="classical")
    assert errors(model) == pytest.approx([np.sqrt(0.8 * 0.2 / 2001)], rel=2e-3)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_frequency_weights_are_repeated_rows(loss, kind):
    table = ROWS.with_columns(w=1 + (pl.col("w") == 3))
    repeated = table[np.repeat(np.arange(len(table)), table["w"])]
    weighted = fit(table, weights="w", weight_kind="frequency", **loss, **kind)
    assert errors(weighted) == pytest.approx(errors(fit(repeated, **loss, **kind)), rel=1e-6)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_units_origin_order_and_redundant_columns_change_nothing(loss, kind):
    moved = ROWS.reverse().with_columns(
        x=pl.col("x") * 1e4 + 1.7e9, w=pl.col("w") * 100.0, twice=2 * pl.col("z")
    )
    plain = errors(fit(ROWS, weights="w", **loss, **kind))
    found = errors(fit(moved, "y ~ x + z + twice", weights="w", **loss, **kind))
    assert found[1:3] == pytest.approx([plain[1] / 1e4, plain[2]], rel=1e-5)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_held_out_rows_play_no_part(loss):
    wild = ROWS.with_columns(y=pl.col("y") * 50)
    with_test = fit(ROWS, test=wild, std_errors="hc0", **loss)
    assert errors(with_test) == pytest.approx(errors(fit(ROWS, std_errors="hc0", **loss)))


def test_rows_set_aside_lend_mm_no_precision():
    """Far in x, they would make the classical error many times too small."""
    far = ROWS.head(10).with_columns(x=pl.col("x") + 100)
    spoilt = fit(pl.concat([ROWS, far]), loss="mm")
    assert errors(spoilt)[1] == pytest.approx(errors(fit(ROWS, loss="mm"))[1], rel=0.25)


@pytest.mark.parametrize("kind", ["hc2", "hc3"])
def test_a_quantile_has_no_squared_residuals_to_correct(kind):
    with pytest.raises(lw.OptionError, match=f"{kind} corrects squared residuals"):
        fit(ROWS, quantile=0.5, std_errors=kind)


@pytest.mark.parametrize(
    ("target", "loss", "reason"),
    [
        (pl.col("w") + 0.0, {"quantile": 0.5}, "so many ties"),
        (pl.col("y"), {"quantile": 0.99}, "at least 400 rows"),
        (pl.when(pl.col("t") > 30).then("x").otherwise("y"), {"loss": "mm"}, "exactly on the fit"),
    ],
)
@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_no_error_is_given_where_none_is_honest(target, loss, reason, kind):
    model = fit(ROWS.with_columns(y=target), **loss, **kind)
    assert errors(model) == [None] * 3
    assert model.variables["p_value"].to_list() == [None] * 2
    assert reason in finding(model, "no_std_errors").message
    assert "no standard error" in model.estimate("x + z")["note"][0]
    assert not {"saturated", "identity"} & {one.kind for one in model.findings}


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_a_rare_level_gets_no_test_and_the_others_keep_theirs(loss, tmp_path):
    table = ROWS.with_columns(g=pl.Series(["a", "b", "c"] * 49 + ["rare"] * 3))
    model = fit(table, "y ~ x + g", **loss)
    assert [error is None for error in errors(model)] == [False] * 4 + [True]
    assert '"g[rare]"' in finding(model, "few_rows").message
    assert "too few rows" in model.estimate("g[rare] - g[b]")["note"][0]
    assert model.test("g[b] = 0, g[rare] = 0")["p_value"][0] is None

    renamed = fit(table, "y ~ x + C(g, base=rare)", **loss)
    first, second = (one.to_dict()["terms"][1] for one in (model, renamed))
    assert first["degrees_of_freedom"] == 2
    assert first["p_value"] == pytest.approx(second["p_value"], rel=1e-5)

    model.save(tmp_path / "model.json")
    assert lw.load(tmp_path / "model.json").estimate("g[rare] - g[b]")["p_value"][0] is None


def test_many_small_levels_leave_a_slope_its_test():
    model = fit(ROWS.with_columns(g=(pl.col("t") - 1) // 3), "y ~ x + C(g)", loss="huber")
    assert model.coefficients["p_value"][1] < 0.001


@pytest.mark.parametrize("ratio", [1, 10])
def test_many_rows_get_the_errors_that_their_true_densities_give(ratio):
    """Simulated: the medians of two groups, of which one has `ratio` times the noise."""
    group = np.arange(40_000) % 2
    spreads = np.where(group, ratio, 1)
    y = np.random.default_rng(0).normal(size=len(group)) * spreads
    model = fit(pl.DataFrame({"d": group, "y": y}), "y ~ d", quantile=0.5, no_checks=True)
    of_median = np.sqrt(np.pi / 2 / 20_000)
    assert errors(model) == pytest.approx([of_median, of_median * np.hypot(1, ratio)], rel=0.12)


@pytest.mark.parametrize("loss", LOSSES[:3], ids=str)
def test_wild_noise_that_persists_gets_hac_errors(loss):
    """Simulated: each draw of Cauchy noise lasts for three rows."""
    random = np.random.default_rng(0)
    table = ROWS.with_columns(y=random.standard_cauchy(50).repeat(3) + random.normal(0, 0.1, 150))
    assert fit(table, time="t", **loss).to_dict()["std_errors"] == "hac"
