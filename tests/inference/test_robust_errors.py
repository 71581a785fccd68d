"""Clustered and HAC errors against R and by brute force, and what gets no test."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import column
from scipy import stats

import leastwise as lw

R = json.loads((Path(__file__).parents[1] / "reference" / "errors.json").read_text())


def coefficient(model, term):
    (row,) = (row for row in model.to_dict()["coefficients"] if row["term"] == term)
    return row


def findings(model, kind):
    return [finding for finding in model.findings if finding.kind == kind]


def clustered_rows(sizes, seed=0):
    random = np.random.default_rng(seed)
    firm = np.repeat(np.arange(len(sizes)), sizes)
    x, z, noise = random.normal(size=(3, len(firm)))
    y = x + random.normal(size=len(sizes))[firm] + noise
    frame = pd.DataFrame({"firm": firm, "x": x, "z": z, "y": y, "w": 1 + np.arange(len(y)) % 3})
    return frame.sample(frac=1, random_state=seed)


@pytest.mark.parametrize(
    ("case", "file", "formula", "cluster", "term"),
    [
        ("panel", "misleading/panel", "y ~ d + post + C(firm)", "firm", "d"),
        ("panel", "misleading/panel", "y ~ d + post + C(firm) - 1", "firm", "d"),
        ("blanks", "misleading/cluster_missing", "y ~ x", "firm", "x"),
        (
            "wagepan",
            "textbook/wagepan",
            "lwage ~ union + married + expersq + C(nr) + C(year)",
            "nr",
            "union",
        ),
    ],
)
def test_clustered_errors_are_fixests(data, case, file, formula, cluster, term):
    model = lw.fit(data / f"{file}.csv", formula, cluster=cluster, std_errors="cluster", folds=0)
    found = coefficient(model, term)
    assert {name: found[name] for name in R[case]} == pytest.approx(R[case], rel=1e-8)


def test_effects_within_larger_clusters_are_not_counted_either():
    frame = clustered_rows([6] * 12).assign(state=lambda rows: rows.firm // 2)
    options = {"cluster": "state", "std_errors": "cluster"}
    demeaned = frame[["x", "y"]] - frame.groupby("firm")[["x", "y"]].transform("mean")
    within = lw.fit(demeaned.assign(state=frame.state), "y ~ x", **options)
    model = lw.fit(frame, "y ~ x + C(firm) + C(state)", **options)
    assert coefficient(model, "x")["std_error"] == pytest.approx(column(within, "std_error")[1])


def test_the_jackknife_is_rs_with_fixed_effects(data):
    path = data / "misleading/panel.csv"
    model = lw.fit(path, "y ~ d + post + C(firm)", cluster="firm", std_errors="cr3")
    assert coefficient(model, "d")["std_error"] == pytest.approx(R["panel_jackknife"], rel=1e-8)


@pytest.mark.parametrize("weight_kind", ["precision", "frequency"])
@pytest.mark.parametrize("effects", [False, True])
def test_the_jackknife_leaves_out_each_cluster(monkeypatch, tmp_path, effects, weight_kind):
    monkeypatch.setattr("leastwise.inference.sandwich.clustered.BLOCK_CELLS", 100)
    frame = clustered_rows([1, 2, 2, 7, 30, 400, 1500])

    def slope(rows):
        others = pd.get_dummies(rows.firm) if effects else np.ones(len(rows))
        scale = np.sqrt(rows.w.to_numpy())
        features = np.column_stack([rows.x, rows.z, others]) * scale[:, None]
        return np.linalg.lstsq(features, rows.y * scale, rcond=None)[0][0]

    moves = np.array([slope(frame[frame.firm != firm]) for firm in range(7)]) - slope(frame)
    formula = "y ~ x + z + C(firm)" if effects else "y ~ x + z"
    options = {"cluster": "firm", "std_errors": "cr3", "weights": "w", "weight_kind": weight_kind}
    model = lw.fit(frame, formula, **options)
    expected = np.sqrt(moves @ moves * 6 / 7)
    assert coefficient(model, "x")["std_error"] == pytest.approx(expected, rel=1e-8)
    model.save(tmp_path / "model.json")
    assert lw.load(tmp_path / "model.json").to_dict()["std_errors"] == "cr3"


def test_a_mean_of_equal_clusters_gets_students_exact_test():
    frame = clustered_rows([8] * 6)
    found = coefficient(lw.fit(frame, "y ~ 1", cluster="firm"), "(intercept)")
    exact = stats.ttest_1samp(frame.groupby("firm").y.mean(), 0)
    assert found["p_value"] == pytest.approx(exact.pvalue, rel=1e-8)


def test_many_even_clusters_keep_the_usual_errors():
    frame = clustered_rows([5] * 400)
    model = lw.fit(frame, "y ~ x", cluster="firm")
    textbook = lw.fit(frame, "y ~ x", cluster="firm", std_errors="cluster")
    assert model.to_dict()["std_errors"] == "cluster"
    assert_allclose(column(model, "std_error"), column(textbook, "std_error"), rtol=1e-12)


@pytest.mark.parametrize("kind", ["auto", "cluster", "cr3"])
def test_one_treated_cluster_gets_no_test_and_the_rest_keep_theirs(kind):
    frame = clustered_rows([8] * 25).assign(d=lambda rows: (rows.firm == 3) * 1)
    model = lw.fit(frame, "y ~ d + x", cluster="firm", std_errors=kind)
    result = model.to_dict()
    for row in (coefficient(model, "d"), result["terms"][0], result["variables"][0]):
        assert row["p_value"] is None
    assert coefficient(model, "d")["ci_low"] is None
    assert result["variables"][0]["direction"] == "unknown"
    assert result["statistics"]["f_value"] is None
    assert result["variables"][1]["p_value"] < 0.001
    assert coefficient(model, "x")["p_value"] == pytest.approx(result["variables"][1]["p_value"])
    (found,) = findings(model, "one_cluster")
    assert (found.terms, found.level) == (("d",), "warning")


def test_a_term_that_is_the_clusters_gets_no_test(data):
    model = lw.fit(data / "misleading/cluster_is_term.csv", "y ~ arm", cluster="arm")
    result = model.to_dict()
    assert all(row["p_value"] is None for row in result["coefficients"] + result["terms"])
    assert result["statistics"]["f_value"] is None
    assert findings(model, "one_cluster")


def test_clusters_too_large_to_examine_are_said_to_be(monkeypatch):
    for name in ("MOST_KEPT_CELLS", "MOST_JACKKNIFE_CELLS"):
        monkeypatch.setattr(f"leastwise.inference.sandwich.one_way.{name}", 10)
    frame = clustered_rows([8] * 25)
    (found,) = findings(lw.fit(frame, "y ~ x", cluster="firm"), "few_clusters")
    assert "too large" in found.message
    with pytest.raises(lw.DataError, match="jackknife"):
        lw.fit(frame, "y ~ x", cluster="firm", std_errors="cr3")


@pytest.mark.parametrize("role", ["cluster", "group"])
def test_keys_follow_the_rule_for_levels_and_blanks_are_dropped(role):
    names = np.array(["a1", "A1", "b1", "B1 ", "c", "d", "", "NA"])
    frame = clustered_rows([5] * 8).assign(firm=lambda rows: names[rows.firm])
    for case_sensitive, clusters in ((False, 4), (True, 6)):
        model = lw.fit(frame, "y ~ x", case_sensitive=case_sensitive, **{role: "firm"})
        assert model.to_dict()["statistics"]["clusters"] == clusters
        assert findings(model, "dropped_rows")[0].evidence == {"firm": 10}
    with pytest.raises(lw.DataError, match="missing"):
        lw.fit(frame, "y ~ x", missing="error", **{role: "firm"})


@pytest.mark.parametrize("file", ["hac_ties_1", "hac_ties_2"])
def test_hac_sums_the_scores_within_a_time(data, file):
    model = lw.fit(data / f"misleading/{file}.csv", "y ~ x", time="t", std_errors="hac", lags=1)
    assert coefficient(model, "x")["std_error"] == pytest.approx(R["ties"], rel=1e-8)


@pytest.mark.parametrize("lags", [0, 1, 5])
def test_tied_times_may_cross_any_border(monkeypatch, lags):
    monkeypatch.setattr("leastwise.inference.sandwich.serial.BLOCK_CELLS", 100)
    frame = clustered_rows([3, 700, 1, 1, 2000, *[9] * 100, 600, 2]).rename(columns={"firm": "t"})
    features = np.column_stack([np.ones(len(frame)), frame.x])
    influence = np.linalg.pinv(features)
    residuals = frame.y - features @ (influence @ frame.y)
    sums = np.bincount(frame.t, influence[1] * residuals)
    distances = np.abs(np.subtract.outer(np.arange(len(sums)), np.arange(len(sums))))
    expected = np.sqrt(sums @ (1 - distances / (lags + 1)).clip(0) @ sums)
    for rows in (frame, frame.sort_values("t"), frame.sort_values("t", ascending=False)):
        model = lw.fit(rows, "y ~ x", time="t", lags=lags)
        assert coefficient(model, "x")["std_error"] == pytest.approx(expected, rel=1e-8)


def test_a_times_own_effect_gets_no_hac_test():
    frame = clustered_rows([10] * 12).rename(columns={"firm": "t"})
    model = lw.fit(frame.assign(year=frame.t), "y ~ x + C(year)", time="t", lags=1)
    assert [row["p_value"] is None for row in model.to_dict()["variables"]] == [False, True]
    assert findings(model, "few_times")


def test_hac_that_is_asked_for_tests_more_coefficients_than_there_are_times():
    frame = clustered_rows([20] * 3).rename(columns={"firm": "t"})
    assert None not in column(lw.fit(frame, "y ~ x * z", time="t", lags=1), "p_value")


def test_noise_that_is_shared_within_times_clusters_the_errors_by_time():
    frame = clustered_rows([10] * 30, seed=1).rename(columns={"firm": "t"})
    model = lw.fit(frame, "y ~ x", time="t")
    assert_allclose(
        column(model, "p_value"), column(lw.fit(frame, "y ~ x", cluster="t"), "p_value")
    )
    assert findings(model, "clustered_by_time")


def test_dates_that_never_increase_are_a_clock(data):
    newest = lw.fit(data / "misleading/newest_first.csv", "y ~ x")
    oldest = lw.fit(data / "misleading/oldest_first.csv", "y ~ x")
    assert newest.to_dict()["std_errors"] == "hac"
    assert_allclose(column(newest, "p_value"), column(oldest, "p_value"), rtol=1e-8)


def test_adjusted_tests_do_not_depend_on_the_baseline_or_origin():
    frame = clustered_rows([3, 5, 9, 20, 40, 12, 7, 30]).assign(c=np.arange(126) % 4)
    first = lw.fit(frame, "y ~ x * C(c, base=0)", cluster="firm").to_dict()
    second = lw.fit(frame.assign(x=frame.x * 3 + 50), "y ~ x * C(c, base=2)", cluster="firm")
    for table in ("terms", "variables"):
        expected = [row["p_value"] for row in first[table]]
        assert [row["p_value"] for row in second.to_dict()[table]] == pytest.approx(expected)


def test_ames_keeps_the_tests_of_its_main_variables(data):
    result = lw.fit(data / "ordinary/ames_train.csv", target="SalePrice", folds=0).to_dict()
    p_values = {row["variable"]: row["p_value"] for row in result["variables"]}
    assert result["std_errors"] == "hc3"
    assert max(p_values[name] for name in ("Neighborhood", "OverallQual", "BsmtQual")) < 0.05


def events_that_two_levels_never_vary_in(seed, outcome):
    """Simulated. The target is 0 throughout level 3, and `outcome` throughout level 4."""
    level = np.arange(2000) % 5
    y = (np.random.default_rng(seed).random(len(level)) < 0.4).astype(float)
    y[level == 3] = 0
    y[level == 4] = outcome
    return pd.DataFrame({"g": [f"level {code}" for code in level], "y": y})


@pytest.mark.parametrize("outcome", [0, 1])
@pytest.mark.parametrize("seed", range(4))
def test_a_singular_covariance_is_never_inverted(seed, outcome):
    table = events_that_two_levels_never_vary_in(seed, outcome)
    (named,) = lw.fit(table, "y ~ g", std_errors="hc3").to_dict()["variables"]
    assert named["f_value"] is None

    # With levels of one size, the pooled F is the means' variance over their mean HC3 variance.
    (by_default,) = lw.fit(table, "y ~ g").to_dict()["variables"]
    levels = table.groupby("g").y
    expected = levels.mean().var() / (levels.var() / (levels.size() - 1)).mean()
    assert by_default["f_value"] == pytest.approx(expected, rel=1e-9)


def test_levels_with_no_noise_have_no_measured_ratio_of_spreads():
    model = lw.fit(events_that_two_levels_never_vary_in(0, 0), "y ~ g")
    (finding,) = findings(model, "uneven_noise")
    assert "more than 100-fold" in finding.message


def test_a_level_with_tiny_noise_keeps_its_error():
    table = events_that_two_levels_never_vary_in(0, 0)
    is_quiet = table.g == "level 3"
    table.loc[is_quiet, "y"] = np.random.default_rng(1).normal(scale=1e-9, size=400)
    model = lw.fit(table, "y ~ 0 + g", std_errors="hc3")
    expected = table.y[is_quiet].std() / np.sqrt(399)
    assert coefficient(model, "g[level 3]")["std_error"] == pytest.approx(expected, rel=1e-6, abs=0)


def two_levels_with_one_constant(levels, quiet):
    """Simulated. The quiet levels' difference and its robust error are both exactly zero."""
    random = np.random.default_rng(1)
    level = np.arange(max(2400, 20 * levels)) % levels
    y = np.where(np.isin(level, quiet), 0.0, random.normal(size=len(level)))
    names = [f"g{code:03}" for code in level]
    return pd.DataFrame({"g": names, "y": y, "site": random.integers(40, size=len(level))})


@pytest.mark.parametrize("options", [{}, {"std_errors": "hc1"}, {"cluster": "site"}])
@pytest.mark.parametrize("levels", [6, 201])
def test_an_error_that_is_only_rounding_supports_no_test(levels, options, tmp_path):
    table = two_levels_with_one_constant(levels, quiet=[0, 1, 2])
    model = lw.fit(table, "y ~ g", folds=0, **options)
    for term in ("(intercept)", "g[g001]"):
        assert coefficient(model, term)["std_error"] == 0
        assert coefficient(model, term)["p_value"] is None
    assert coefficient(model, "g[g003]")["p_value"] is not None

    table = two_levels_with_one_constant(levels, quiet=[2, 3])
    model = lw.fit(table, "y ~ g", folds=0, save=tmp_path / "model.json", **options)
    for one in (model, lw.load(tmp_path / "model.json")):
        assert pd.isna(one.estimate("g[g003] - g[g002]")["p_value"][0])
    assert "rows that decide it have no noise" in model.estimate("g[g003] - g[g002]")["note"][0]


@pytest.mark.parametrize("levels", [199, 201])
def test_a_singular_covariance_of_many_levels_is_never_inverted(levels):
    table = two_levels_with_one_constant(levels, quiet=[0, 1])
    table.loc[table.g == "g002", "y"] = 1.0
    (variable,) = lw.fit(table, "y ~ g", folds=0, std_errors="hc3").to_dict()["variables"]
    assert variable["f_value"] is None


def test_a_group_has_no_error_that_is_only_rounding():
    table = two_levels_with_one_constant(4, quiet=[0, 1])
    table["part"] = np.arange(len(table)) // 120
    errors = lw.fit_groups(table, "y ~ g", by="part", std_errors="hc3").std_errors
    assert (errors["g[g001]"] == 0).all()
    assert (errors["g[g002]"] > 0.05).all()
