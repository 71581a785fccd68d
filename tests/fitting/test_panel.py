"""What --panel means for folds and standard errors. The panels are simulated."""

import numpy as np
import pandas as pd
import pytest

import leastwise as lw


def panel(seed, by_unit=1.0, by_time=0.0, units=40, times=12):
    """x and y are unrelated, but each has effects of units and of times."""
    rng = np.random.default_rng(seed)

    def column():
        effects = by_unit * rng.normal(size=(units, 1)) + by_time * rng.normal(size=times)
        return (effects + rng.normal(size=(units, times))).ravel()

    frame = pd.DataFrame({"x": column(), "y": column()})
    return frame.assign(firm=frame.index // times, t=frame.index % times)


def slope(model):
    return model.to_dict()["coefficients"][1]


def kinds(model):
    return {finding["kind"] for finding in model.to_dict()["findings"]}


def test_without_times_units_are_groups():
    model = lw.fit(panel(0), "y ~ x", panel="firm")
    grouped = lw.fit(panel(0), "y ~ x", group="firm")
    assert model.to_dict()["metrics"] == grouped.to_dict()["metrics"]
    assert slope(model) == slope(grouped)
    assert "autocorrelation" not in kinds(model)


def test_with_times_folds_follow_them_and_units_are_clusters():
    model = lw.fit(panel(0), "y ~ x", panel="firm", time="t")
    clustered = lw.fit(panel(0), "y ~ x", cluster="firm", time="t")
    assert model.to_dict()["metrics"] == clustered.to_dict()["metrics"]
    assert slope(model) == slope(clustered)
    assert "clustered_by_panel" in kinds(model)


def test_noise_that_is_shared_both_ways_is_clustered_both_ways():
    frame = panel(1, by_time=1)
    model = lw.fit(frame, "y ~ x", panel="firm", time="t")
    named = lw.fit(frame, "y ~ x", cluster=["firm", "t"])
    assert slope(model)["std_error"] == pytest.approx(slope(named)["std_error"], rel=1e-10)


def test_default_errors_keep_their_level():
    options = {"panel": "firm", "time": "t", "folds": 0, "no_checks": True}
    models = (lw.fit(panel(seed, by_time=seed % 2), "y ~ x", **options) for seed in range(100))
    assert np.mean([slope(model)["p_value"] < 0.05 for model in models]) <= 0.08


def test_a_lone_unit_is_an_ordinary_series():
    frame = panel(0, units=1, times=60)
    assert slope(lw.fit(frame, "y ~ x", panel="firm", time="t")) == slope(
        lw.fit(frame, "y ~ x", time="t")
    )


def test_refusals():
    with pytest.raises(lw.OptionError, match="not one series"):
        lw.fit(panel(0), "y ~ x", panel="firm", std_errors="hac")
    with pytest.raises(lw.OptionError, match="both --panel and --time"):
        lw.fit(panel(0), "y ~ x", panel="t", time="t")
