"""Errors in several ways, over time and under absorbed effects. Unnamed panels are simulated."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import column

import leastwise as lw
from leastwise.inference.sandwich.keyed_sums import Groups, KeyedSums

R = json.loads((Path(__file__).parents[1] / "reference" / "clusters.json").read_text())
ROWS = pd.DataFrame(R["rows"])
QUICK = {"folds": 0, "no_checks": True}


def coefficient(model, term="x"):
    (row,) = (row for row in model.to_dict()["coefficients"] if row["term"] == term)
    return row


def error(rows, formula, term="x", **options):
    return coefficient(lw.fit(rows, formula, **QUICK, **options), term)["std_error"]


def kinds(model):
    return {finding.kind for finding in model.findings}


def clustered_by(model):
    return model.to_dict()["statistics"].get("clustered_by", {})


def lasting_panel(seed, units=30, times=10, treated=15):
    """y is unrelated to x and to the treatment d, and its noise lasts from one time to the next."""
    random = np.random.default_rng(seed)
    x, y = random.normal(size=(2, units, times)).cumsum(axis=2).reshape(2, -1)
    firm, t = np.divmod(np.arange(units * times), times)
    d = (firm < treated) & (t >= times // 2)
    return pd.DataFrame({"firm": firm, "t": t, "x": x, "d": d * 1.0, "y": y})


@pytest.fixture(params=["whole", "in small blocks"])
def blocks(request, monkeypatch):
    if request.param != "whole":
        monkeypatch.setattr("leastwise.core.rows.BLOCK_CELLS", 100)


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: case["formula"])
def test_errors_are_fixests(case, blocks):
    found = coefficient(lw.fit(ROWS, case["formula"], **QUICK, **case["options"]))
    assert found["std_error"] == pytest.approx(case["std_error"], rel=1e-8)
    assert found["p_value"] == pytest.approx(case["p_value"], rel=1e-7)


@pytest.mark.parametrize("effects", ["| nr + year", "+ C(nr) + C(year)"])
def test_wages_clustered_both_ways(data, effects):
    formula = f"lwage ~ union + married + expersq {effects}"
    options = {"cluster": ["nr", "year"], "std_errors": "cluster"}
    found = error(data / "textbook/wagepan.csv", formula, "union", **options)
    assert found == pytest.approx(0.02334097, abs=5e-9)


def test_nested_absorbed_effects_are_not_counted(data):
    options = {"term": "union", "cluster": "nr", "std_errors": "cluster"}
    formula = "lwage ~ union + married + expersq | nr + year"
    found = error(data / "textbook/wagepan.csv", formula, **options)
    assert found == pytest.approx(0.02274310, abs=5e-9)


@pytest.mark.parametrize("weight_kind", ["precision", "frequency"])
@pytest.mark.parametrize(
    ("factors", "options"),
    [
        (["firm"], {"std_errors": "hc3"}),
        (["firm"], {"std_errors": "cr3", "cluster": "year"}),
        (["product"], {"std_errors": "cr3", "cluster": "state"}),
        (["firm", "state"], {"std_errors": "cr3", "cluster": "state"}),
    ],
)
def test_leverages_are_those_of_dummy_variables(factors, options, weight_kind, blocks):
    options = options | {"weights": "w", "weight_kind": weight_kind}
    dummies = " + ".join(f"C({factor})" for factor in factors)
    expected = error(ROWS, f"y ~ x + d + {dummies}", **options)
    found = error(ROWS, f"y ~ x + d | {' + '.join(factors)}", **options)
    assert found == pytest.approx(expected, rel=1e-8)


def test_the_default_in_a_balanced_panel_is_the_jackknife_of_dummy_variables():
    frame = lasting_panel(0, units=12, treated=3)
    expected = error(frame, "y ~ d + x + C(firm) + C(t)", cluster="firm", std_errors="cr3")
    assert error(frame, "y ~ d + x | firm + t") == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("units", [20, 700])
@pytest.mark.parametrize("kept", [1.0, 0.9])
@pytest.mark.parametrize("options", [{}, {"cluster": "firm", "std_errors": "cluster"}])
def test_one_treated_unit_gets_no_test_under_absorbed_effects(units, kept, options):
    frame = lasting_panel(0, units=units, treated=1).sample(frac=kept, random_state=0)
    model = lw.fit(frame, "y ~ d + x | firm + t", **QUICK, **options)
    assert coefficient(model, "d")["p_value"] is None
    assert coefficient(model, "x")["p_value"] is not None
    assert "one_cluster" in kinds(model)


def test_a_few_heavy_clusters_among_many_are_examined(blocks):
    frame = lasting_panel(0, units=700, times=2, treated=3)
    model = lw.fit(frame, "y ~ d", cluster="firm", **QUICK)
    found = coefficient(model, "d")
    jackknife = error(frame, "y ~ d", "d", cluster="firm", std_errors="cr3")
    assert found["std_error"] == pytest.approx(jackknife, rel=1e-10)
    assert found["ci_high"] - found["estimate"] > 4 * jackknife  # about 2 degrees of freedom
    compared = lw.compare(frame, "y ~ d", "y ~ d + x", cluster="firm").to_dict()
    assert [one["std_errors"] for one in compared["models"]] == ["cr3", "cr3"]


def test_a_negative_variance_is_mended_alike_in_any_units():
    random = np.random.default_rng(3)
    frame = pd.DataFrame(random.normal(size=(60, 5)), columns=["x", "a", "b", "c", "y"])
    frame = frame.assign(firm=frame.index // 5, t=frame.index % 5)
    options = {"cluster": ["firm", "t"], "std_errors": "cluster", **QUICK}
    model = lw.fit(frame, "y ~ x + a + b + c", **options)
    assert "mended_covariance" in kinds(model)
    moved = lw.fit(frame.assign(x=1000 * frame.x + 7), "y ~ x + a + b + c", **options)
    errors = column(model, "std_error")[1:]
    assert_allclose(column(moved, "std_error")[1:], errors / np.array([1000, 1, 1, 1]), rtol=1e-8)
    assert "mended_covariance" not in kinds(lw.fit(ROWS, "y ~ x", cluster=["firm", "year"]))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(3, 12), st.integers(3, 8))
def test_the_default_in_two_ways_is_at_least_each_way_in_either_order(seed, units, times):
    frame = lasting_panel(seed, units, times)
    both = error(frame, "y ~ x", cluster=["firm", "t"])
    assert both == pytest.approx(error(frame, "y ~ x", cluster=["t", "firm"]), rel=1e-9)
    for name in ("firm", "t"):
        assert both >= error(frame, "y ~ x", cluster=name) * (1 - 1e-9)


@given(st.lists(st.lists(st.sampled_from([-(2**62), 0, 1, 5, 2**62]), min_size=1), min_size=1))
def test_merged_sums_are_those_of_all_the_rows(pieces):
    first, *later = (
        KeyedSums.of(Groups.of_ids(np.array(ids)), [np.ones(len(ids))]) for ids in pieces
    )
    for piece in later:
        first = first.merge(piece)
    ids, counts = np.unique(np.concatenate(pieces), return_counts=True)
    assert first.whole.ids[:, 0].tolist() == ids.tolist()
    assert first.whole.sums[:, 0].tolist() == counts.tolist()


@pytest.mark.parametrize(
    ("effects", "expected"),
    [
        ("firm + year", ["firm"]),
        ("year + firm", ["firm"]),
        ("state:year + firm", ["firm"]),
        ("state:year", ["state"]),
        ("product + firm", ["product", "firm"]),
        ("year", []),
        ("w", []),
    ],
)
def test_the_default_clusters_by_the_absorbed_units(effects, expected):
    frame = ROWS.sample(frac=1, random_state=0)
    model = lw.fit(frame, f"y ~ x | {effects}", **QUICK)
    assert list(clustered_by(model)) == expected
    assert ("clustered_by_panel" in kinds(model)) == bool(expected)


def test_default_errors_keep_their_level_when_noise_lasts():
    panels = (lasting_panel(seed, units=12, treated=3) for seed in range(60))
    models = [lw.fit(frame, "y ~ d + x | firm + t", **QUICK) for frame in panels]
    p_values = [coefficient(model, term)["p_value"] for model in models for term in ("d", "x")]
    assert np.mean(np.array(p_values) < 0.05) <= 0.08


@pytest.mark.parametrize(
    ("options", "line"),
    [
        (
            {"cluster": ["firm", "year"], "std_errors": "cluster"},
            "clustered by firm and year, in 24 and 16 clusters.",
        ),
        ({"time": "year", "std_errors": "driscoll-kraay"}, "Driscoll-Kraay, with 2 lags of year."),
    ],
)
def test_a_saved_model_names_the_kind_and_the_columns(tmp_path, options, line):
    model = lw.fit(ROWS, "y ~ x", save=tmp_path / "model.json", **options)
    for each in (model, lw.load(tmp_path / "model.json")):
        assert line in " ".join(str(each.summary()).split())


def test_a_comparison_names_the_columns():
    table = str(lw.compare(ROWS, "y ~ x", "y ~ x + d", cluster=["firm", "year"]))
    assert "firm, year" in table
    assert "24 and 16" in table


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"cluster": ["firm", "year", "state", "product"]}, "at most 3"),
        ("y ~ x", {"cluster": ["firm", "firm"]}, "twice"),
        ("y ~ x", {"cluster": ["firm", "year"], "where": "year == 2001"}, '"year" makes only one'),
        ("y ~ x", {"std_errors": "driscoll-kraay"}, "--time"),
        ("y ~ x", {"std_errors": "driscoll-kraay", "time": "year", "lags": 16}, "at most 15"),
        ("y ~ x | firm + year", {"std_errors": "hc3"}, "hc3 needs each row's leverage"),
        ("y ~ x | firm + year", {"std_errors": "cr3", "cluster": "firm"}, 'levels of "year"'),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.fit(ROWS, formula, **options)
