"""Seeded simulations: clean data raises few alarms, planted faults are found, intervals cover."""

import numpy as np
import pandas as pd
import pytest
from oracle import messages

import leastwise as lw


def clean(rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "a": random.normal(size=rows),
            "b": random.uniform(0, 10, rows),
            "c": random.normal(50, 5, rows),
        }
    )
    frame["g"], frame["noise"] = random.choice(list("pqr"), rows), random.normal(size=rows)
    return frame.assign(
        y=1 + 2 * frame.a + 0.5 * frame.b - 0.2 * frame.c + (frame.g == "q") + frame.noise
    )


def fit(frame, **options):
    return lw.fit(frame, target="y", drop=["noise"], **options)


def warnings_of(model):
    return {finding.kind: finding for finding in model.findings if finding.level == "warning"}


@pytest.mark.parametrize(("rows", "runs"), [(50, 300), (100_000, 20)])
def test_clean_data_rarely_raises_a_warning(rows, runs):
    assert np.mean([bool(warnings_of(fit(clean(rows, seed)))) for seed in range(runs)]) <= 0.05


def autoregressive(noise):
    return np.convolve(noise, 0.9 ** np.arange(60))[: len(noise)]


FAULTS = {
    "curvature": lambda f: f.assign(y=f.y + 0.2 * (f.b - 5) ** 2),
    "interaction": lambda f: f.assign(y=f.y + 0.6 * f.a * (f.b - 5)),
    "uneven_noise": lambda f: f.assign(y=f.y + f.noise * (np.exp(f.b / 3) / 5 - 1)),
    "autocorrelation": lambda f: f.assign(y=f.y - f.noise + autoregressive(f.noise)),
    "collinearity": lambda f: f.assign(d=f.a + f.b / 3 + 0.1 * np.sin(f.index**2)),
    "outliers": lambda f: f.assign(y=f.y + 12 * (f.index == 37)),
    "influential": lambda f: f.assign(a=f.a.mask(f.index == 37, len(f) ** 0.5 * 2)),
    "missing_code": lambda f: f.assign(c=f.c.mask(f.index == 37, -999)),
    "leakage": lambda f: f.assign(d=f.y * 1.2 + 0.02 * np.sin(f.index**2)),
}


@pytest.mark.parametrize("rows", [50, 100_000])
@pytest.mark.parametrize("kind", FAULTS)
def test_each_planted_fault_is_found(kind, rows):
    seeds = range(20 if rows == 50 else 1)
    found = [warnings_of(fit(FAULTS[kind](clean(rows, seed)))).get(kind) for seed in seeds]
    assert np.mean([finding is not None for finding in found]) >= 0.8
    if kind in ("outliers", "influential"):
        assert all(finding.rows[0] == 38 for finding in found if finding)


@pytest.mark.parametrize("kind", ["curvature", "interaction"])
def test_the_formula_to_try_delivers_its_gain(kind):
    frame = FAULTS[kind](clean(800, 0))
    model = fit(frame)
    better = lw.fit(frame, warnings_of(model)[kind].formula)
    assert 1 - better.metrics["cv"]["rmse"] / model.metrics["cv"]["rmse"] == pytest.approx(
        warnings_of(model)[kind].evidence["gain"], abs=0.02
    )
    assert not warnings_of(better)


def test_automatic_standard_errors():
    frame, days = FAULTS["autocorrelation"](clean(600, 0)), pd.date_range("2020-01-01", periods=600)
    chosen = [
        fit(clean(600, 0)),
        fit(FAULTS["uneven_noise"](clean(600, 0))),
        fit(frame),
        lw.fit(frame.assign(day=days), "y ~ a + b + c + g"),
        lw.fit(frame.assign(day=days[::-1]), "y ~ a + b + c + g"),
    ]
    assert [model.to_dict()["std_errors"] for model in chosen] == [
        "classical",
        "hc3",
        "classical",
        "hac",
        "hac",  # newest first is time order too
    ]


def covered(model, new):
    predicted = model.predict(new, interval=0.95)
    return (
        ((predicted.lower <= new.y) & (new.y <= predicted.upper))
        .groupby(pd.qcut(predicted.prediction, 5), observed=True)
        .mean()
    )


@pytest.mark.parametrize(("rows", "options"), [(50, {}), (2000, {}), (200, {"penalty": "lasso"})])
def test_intervals_cover(rows, options):
    models = [fit(clean(rows, seed), **options) for seed in range(25)]
    assert 0.93 <= np.mean([covered(model, clean(1000, 99)).mean() for model in models]) <= 0.97
    assert 0.93 <= np.mean([model.metrics["cv"]["coverage"] for model in models]) <= 0.97


@pytest.mark.parametrize(
    "spread",
    [
        lambda mean: 0.2 + 0.3 * np.abs(mean + 15),
        lambda mean: np.exp((mean + 6) / 3),
        lambda mean: 0.3 + np.abs(mean + 6),
    ],
)
@pytest.mark.parametrize("seed", range(4))
def test_with_uneven_noise_intervals_cover_in_every_fifth(spread, seed):
    train, new = (
        frame.assign(y=frame.y - frame.noise + frame.noise * spread(frame.y - frame.noise))
        for frame in (clean(2000, seed), clean(20_000, 99))
    )
    shares = covered(fit(train), new)
    assert shares.min() >= 0.9
    assert 0.93 <= shares.mean() <= 0.97


def test_marketing(data):
    text = repr(lw.fit(data / "marketing.csv", target="sales"))
    assert (
        "youtube and facebook are associated with higher sales; newspaper shows no evidence" in text
    )
    assert "What matters most? youtube" in text
    assert "Try: sales ~ youtube + facebook + newspaper + youtube:facebook" in text


def test_fish(data):
    found = warnings_of(lw.fit(data / "Fish.csv", target="Weight"))
    assert {"Length1", "Length2", "Length3"} <= set(found["collinearity"].terms)
    assert "curvature" in found


@pytest.mark.parametrize("features", [slice(0), slice(4, 11)])
def test_seoul(data, features):
    frame = pd.read_csv(data / "SeoulBikeData.csv", encoding="cp1252")
    model = lw.fit(
        data / "SeoulBikeData.csv", target="Temperature(°C)", features=frame.columns[features]
    )
    assert model.to_dict()["std_errors"] == "hac"
    assert "autocorrelation" in warnings_of(model)
    assert set(frame.index[frame["Humidity(%)"] == 0] + 2) <= set(
        warnings_of(model)["outliers"].rows
    )
    assert "17 have Humidity(%) = 0" in messages(model, "outliers")
