"""A transformed target's mean against Duan's smearing by hand, and the ends of its range."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special

import leastwise as lw

NEW = pd.DataFrame({"x": [0.5, 1, 1.5]})
FORMATS = Path(__file__).parents[1] / "formats"

# For each target: the transform, its inverse, and how closely the summary must match.
TARGETS = {
    "log(y)": (np.log, np.exp, 1e-8),
    "log10(y + 2)": (lambda y: np.log10(y + 2), lambda z: 10**z - 2, 1e-8),
    "log2(y)": (np.log2, np.exp2, 1e-8),
    "boxcox(y, 0)": (np.log, np.exp, 1e-8),
    "sqrt(y)": (np.sqrt, np.square, 1e-8),
    "y^0.25": (lambda y: y**0.25, lambda z: z**4, 1e-6),
    "boxcox(y, 0.3)": (
        lambda y: special.boxcox(y, 0.3),
        lambda z: special.inv_boxcox(z, 0.3),
        1e-6,
    ),
    "boxcox(y, -0.2)": (
        lambda y: special.boxcox(y, -0.2),
        lambda z: special.inv_boxcox(z, -0.2),
        1e-4,
    ),
    "log(sqrt(y) + 1)": (lambda y: np.log1p(np.sqrt(y)), lambda z: np.expm1(z) ** 2, 1e-5),
}


def skewed(rows):
    random = np.random.default_rng(rows)
    x = random.uniform(0, 2, rows)
    y = np.exp(3 + 0.3 * x + 0.3 * random.normal(size=rows))
    return pd.DataFrame({"x": x, "y": y, "w": random.integers(1, 6, rows)})


def by_hand(frame, forward, weights=1.0):
    return smf.wls("z ~ x", frame.assign(z=forward(frame.y)), weights=weights).fit()


def smeared(fit, values, inverse):
    restored = inverse(np.add.outer(np.asarray(values), fit.resid.to_numpy()))
    return np.average(restored, axis=1, weights=fit.model.weights)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("rows", "weights"), [(12, None), (300, None), (300, "w")])
def test_the_mean_is_duans_on_a_loaded_model_too(tmp_path, target, rows, weights):
    forward, inverse, tolerance = TARGETS[target]
    frame = skewed(rows)
    model = lw.fit(frame, f"{target} ~ x", weights=weights, save=tmp_path / "m.json")
    reference = by_hand(frame, forward, frame.w if weights else 1.0)
    means = model.predict(NEW, back_transform="mean").prediction
    assert_allclose(means, smeared(reference, reference.predict(NEW), inverse), rtol=tolerance)
    assert_allclose(model.predict(NEW).prediction, inverse(reference.predict(NEW)), rtol=1e-10)
    loaded = lw.load(tmp_path / "m.json").predict(NEW, back_transform="mean").prediction
    assert loaded.tolist() == means.tolist()


@pytest.mark.parametrize("target", ["log(y)", "sqrt(y)"])
def test_every_training_row_counts_and_no_held_out_one(target):
    forward, inverse, tolerance = TARGETS[target]
    frame = skewed(30_000).assign(t=range(30_000))
    model = lw.fit(frame, f"{target} ~ x", time="t", split="80/20", no_checks=True)
    reference = by_hand(frame[:24_000], forward)
    expected = smeared(reference, reference.predict(NEW), inverse)
    assert_allclose(model.predict(NEW, back_transform="mean").prediction, expected, rtol=tolerance)


def test_only_the_interval_for_the_mean_goes_with_the_prediction():
    frame = skewed(60)
    model = lw.fit(frame, "sqrt(y) ~ x", std_errors="classical")
    reference = by_hand(frame, np.sqrt)
    limits = reference.get_prediction(NEW).conf_int()
    of_mean = model.predict(NEW, 0.95, interval_kind="mean", back_transform="mean")
    assert_allclose(of_mean.lower, smeared(reference, limits[:, 0], np.square), rtol=1e-8)
    assert_allclose(of_mean.upper, smeared(reference, limits[:, 1], np.square), rtol=1e-8)
    for kind in ("row", "conformal"):
        with_mean = model.predict(NEW, 0.9, interval_kind=kind, back_transform="mean")
        with_median = model.predict(NEW, 0.9, interval_kind=kind)
        assert with_mean[["lower", "upper"]].equals(with_median[["lower", "upper"]])


def test_both_are_the_same_without_a_transform():
    model = lw.fit(skewed(30), "y ~ x")
    assert model.predict(NEW, 0.9, back_transform="mean").equals(model.predict(NEW, 0.9))


@pytest.mark.parametrize("target", ["log(y)", "sqrt(y)"])
@pytest.mark.parametrize("y", [[4.0] * 9, [1.0, 9, 1, 9] * 5, [4.0]])
def test_residuals_with_few_distinct_values(target, y):
    predicted = lw.fit({"y": y}, f"{target} ~ 1").predict(NEW, back_transform="mean")
    assert_allclose(predicted.prediction, np.mean(y), rtol=1e-8)


def test_the_file_holds_no_residual_even_of_an_outlier(tmp_path):
    frame = skewed(200)
    frame.loc[0, "y"] = 1e5
    lw.fit(frame, "sqrt(y) ~ x", save=tmp_path / "m.json")
    nodes = json.loads((tmp_path / "m.json").read_text())["smearing"]["nodes"]
    assert len(nodes) <= 7
    assert nodes == [float(f"{node:.3g}") for node in nodes]


def test_a_model_of_format_1_must_be_fitted_again(run):
    files = FORMATS / "model-1.json", FORMATS / "model-1.csv"
    status, output, errors = run("predict", *files, "--back-transform", "mean")
    assert (status, output) == (lw.OptionError.exit_status, "")
    assert "Fit it again" in errors


LEFT_THE_RANGE = "the fit has left the range of the target's transform"


def test_the_falling_root(data):
    model = lw.fit(data / "misleading/sqrt_target.csv", "sqrt(y) ~ x")
    inside, outside = model.predict({"x": [5, 12]}, 0.95).to_dicts()
    assert inside["note"] is None
    assert LEFT_THE_RANGE in outside["note"]
    assert (outside["prediction"], outside["lower"], outside["upper"]) == (0, None, None)


@pytest.mark.parametrize(
    ("target", "inverse", "end"),
    [
        ("sqrt(y + 1)", lambda z: z**2 - 1, -1),
        ("y^2", np.sqrt, 0),
        ("boxcox(y, 0.5)", lambda z: z**2, 0),
        ("boxcox(y, -1)", lambda z: 1 / z, np.nan),
        ("sqrt(log(y))", lambda z: np.exp(z**2), 1),
    ],
)
def test_a_fit_that_leaves_the_range_says_so(target, inverse, end):
    x = np.arange(1.0, 11)
    frame = pd.DataFrame({"x": x, "y": inverse(1.1 - x / 10 + 0.01 * np.sin(7 * x))})
    model = lw.fit(frame, f"{target} ~ x")
    predicted = model.predict(pd.DataFrame({"x": [9, 11.1, 14]}), 0.95)
    assert pd.isna(predicted.note[0])
    assert predicted.note[1] == LEFT_THE_RANGE
    assert predicted.lower[1] < predicted.upper[1]
    assert_allclose(predicted.prediction[1:], end)
    assert predicted.loc[2, ["lower", "upper"]].isna().all()


def test_a_fit_at_the_very_end_of_the_range_is_within_it():
    frame = pd.DataFrame({"g": list("aaaabbb"), "y": [2, 3, 7, 5.1, 0, 0, 0]})
    assert lw.fit(frame, "sqrt(y) ~ g").predict(frame).note.isna().all()
