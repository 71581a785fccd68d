"""The tests of whether groups differ: against R, and their level and power on simulated groups."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import leastwise as lw
from leastwise.inference.groups.differences import differences
from leastwise.inference.groups.estimates import GroupEstimates, squared_normal_scores

REFERENCE = json.loads((Path(__file__).parent.parent / "reference" / "spread.json").read_text())


def slope_summary(table, **options):
    return lw.fit_groups(pl.DataFrame(table), "y ~ x", by="g", **options).to_dict()["terms"][1]


def simulated(random, slopes, rows):
    """Estimates as normal noise gives them, with a very different amount of it in each group."""
    count = len(slopes)
    noise = np.exp(random.normal(size=count))
    unit_errors = 1 / np.sqrt(random.chisquare(rows - 1, count))
    residual_errors = noise * np.sqrt(random.chisquare(rows - 2, count) / (rows - 2))
    return GroupEstimates.classical(
        values=slopes + noise * unit_errors * random.normal(size=count),
        errors=residual_errors * unit_errors,
        freedom=np.full(count, rows - 2.0),
        residual_errors=residual_errors,
    )


@pytest.mark.parametrize("name", REFERENCE)
def test_the_figures_are_those_of_r(name):
    expected = REFERENCE[name]
    found = slope_summary(expected["table"], std_errors="classical")  # as lm's are
    assert list(found["range"].values())[1:] == pytest.approx(expected["quartiles"])
    assert found["test"]["p_value"] == pytest.approx(expected["p_value"], rel=0.01)
    named = {one["group"]["g"]: one["adjusted_p_value"] for one in found["test"]["furthest"]}
    holm = {group: p for group, p in enumerate(expected["holm"], 1) if p < 0.05}
    assert named == pytest.approx(holm, rel=1e-3)


@pytest.mark.parametrize("name", ["alike", "apart"])
def test_large_and_equally_noisy_groups_get_about_the_p_value_of_anova(name):
    found = slope_summary(REFERENCE[name]["table"])["test"]["p_value"]
    assert np.log(found) == pytest.approx(np.log(REFERENCE[name]["anova"]), rel=0.1)


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 10, 1e6])
def test_a_normal_score_has_the_tail_of_its_t(freedom):
    tails = np.array([0.4, 0.025, 1e-4, 1e-8])
    squares = squared_normal_scores(stats.t.isf(tails, freedom), np.full(4, float(freedom)))
    assert np.sqrt(squares) == pytest.approx(stats.norm.isf(tails), rel=0.01)


@pytest.mark.parametrize("rows", [3, 5, 40])
@pytest.mark.parametrize("groups", [2, 5, 50, 1000])
def test_like_groups_are_seldom_said_to_differ(groups, rows):
    random = np.random.default_rng([groups, rows])
    runs = [differences(simulated(random, np.ones(groups), rows)) for _ in range(400)]
    assert np.mean([run.verdict == "yes" for run in runs]) <= 0.08


def test_a_million_tiny_groups_hide_no_odd_one_and_invent_none():
    slopes = np.ones(1_000_000)
    slopes[7] = 1e4
    found = differences(simulated(np.random.default_rng(0), slopes, rows=6))
    assert found.standing_out.tolist() == [7]
    assert found.spread is None


@pytest.mark.parametrize(("groups", "rows"), [(5, 30), (100, 6), (100, 30)])
def test_robust_errors_keep_the_level_when_noise_grows_with_the_feature(groups, rows):
    random = np.random.default_rng(rows)
    g = np.repeat(np.arange(groups), rows)
    claims = 0
    for _ in range(50):
        x = random.normal(size=len(g))
        table = {"g": g, "x": x, "y": x + np.sqrt(0.5 + x**2) * random.normal(size=len(g))}
        claims += slope_summary(table, std_errors="hc3")["test"]["verdict"] == "yes"
    assert claims <= 4


def test_real_differences_are_found_and_one_odd_group_blames_no_other():
    random = np.random.default_rng(1)
    spread = [differences(simulated(random, random.normal(0, 0.2, 30), 20)) for _ in range(500)]
    assert np.mean([run.verdict == "yes" for run in spread]) > 0.85
    odd = [differences(simulated(random, np.r_[5.0, np.zeros(29)], 20)) for _ in range(300)]
    assert np.mean([0 in run.standing_out for run in odd]) > 0.85
    assert np.mean([run.standing_out.any() for run in odd]) <= 0.08


@pytest.mark.parametrize("rows", [3, 5, 30])
def test_the_spread_without_noise_is_the_true_one(rows):
    random = np.random.default_rng(rows)
    found = differences(simulated(random, random.normal(0, 2, 20_000), rows))
    assert found.spread.std_deviation == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("unit", [1e-100, -3.0, 1e100])
def test_no_answer_depends_on_units_or_on_the_order_of_groups(unit):
    table = pl.DataFrame(REFERENCE["two_odd"]["table"])
    plain = slope_summary(table)["test"]
    other = slope_summary(table.with_columns(pl.col("y") * unit, -pl.col("g")))["test"]
    for name in ("p_value", "real_share", "standing_out"):
        assert other[name] == pytest.approx(plain[name], rel=1e-6, abs=0)
