"""A gap between training and held-out rows, against refitting by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import column, messages

import leastwise as lw

PERIODS = 60
STRETCH = 10  # periods, with five folds


def drifting_panel():
    """Three rows in each period, in no order. The periods are unevenly spaced in time."""
    random = np.random.default_rng(0)
    period = np.repeat(np.arange(PERIODS), 3)
    x = random.normal(size=len(period))
    y = 20 + 0.3 * x + np.sin(period / 5) + random.normal(size=len(period))
    frame = pd.DataFrame({"period": period, "t": period**2 / 7, "x": x, "y": y})
    return frame.sample(frac=1, random_state=0)


FRAME = drifting_panel()


def between(frame, start, end):
    return frame[(frame.period >= start) & (frame.period < end)]


def rounds(frame, gap):
    """The training and held-out rows of each round that has both."""
    pairs = [
        (between(frame, 0, start - gap), between(frame, start, start + STRETCH))
        for start in range(STRETCH, PERIODS, STRETCH)
    ]
    return [(training, held) for training, held in pairs if len(training) and len(held)]


def errors_of(training, held, strength=0.0):
    """Of a ridge on the standardised x, with the training rows' mean for any that is missing."""
    x = training.x.fillna(training.x.mean())
    slope = np.polyfit(x, training.y, 1)[0] / (1 + strength)
    return (held.y - training.y.mean() - slope * (held.x - x.mean()).fillna(0)).to_numpy()


def pooled_rmse(pairs, strength=0.0):
    return np.sqrt(np.mean(np.concatenate([errors_of(*pair, strength) for pair in pairs]) ** 2))


@pytest.mark.parametrize("gap", [0, 1, 4, 10, 23])
def test_every_fold_has_the_gap_and_the_model_has_every_row(gap):
    model = lw.fit(FRAME, "y ~ x", time="t", gap=gap)
    pairs = rounds(FRAME, gap)
    errors = np.concatenate([errors_of(*pair) for pair in pairs])
    cv = model.metrics["cv"]
    assert (cv["folds"], cv["rows"]) == (len(pairs), len(errors))
    assert cv["rmse"] == pytest.approx(pooled_rmse(pairs), rel=1e-12)
    assert cv["mae"] == pytest.approx(np.abs(errors).mean(), rel=1e-12)
    assert model.metrics["train"]["rows"] == len(FRAME)
    assert_allclose(column(model), np.polyfit(FRAME.x, FRAME.y, 1)[::-1], rtol=1e-12)


def test_imputed_values_do_not_come_from_the_gap():
    frame = FRAME.assign(x=FRAME.x.mask(FRAME.index % 7 == 0))
    cv = lw.fit(frame, "y ~ x", time="t", gap=4, missing="impute").metrics["cv"]
    assert cv["folds"] == 5
    assert cv["rmse"] == pytest.approx(pooled_rmse(rounds(frame, 4)), rel=1e-12)


@pytest.mark.parametrize("gap", [4, 13])
def test_nested_tuning_has_the_gap(gap):
    fitted = lw.fit(FRAME, "y ~ x", time="t", gap=gap, penalty="ridge").to_dict()
    strengths = fitted["penalty"]["path"]["strengths"]

    def curve(frame):
        pairs = rounds(frame, gap)
        return [pooled_rmse(pairs, strength) for strength in strengths]

    assert_allclose(fitted["penalty"]["path"]["rmse"], curve(FRAME), rtol=1e-10)
    errors = [
        errors_of(training, held, strengths[np.argmin(curve(training))])
        for training, held in rounds(FRAME, gap)
        if rounds(training, gap)
    ]
    by_hand = np.sqrt(np.mean(np.concatenate(errors) ** 2))
    assert fitted["metrics"]["cv"]["rmse"] == pytest.approx(by_hand, rel=1e-10)


@pytest.mark.parametrize(
    ("split", "training_end", "held_out"),
    [
        ("75/25", 41, {"test": (45, 60)}),
        ("75/25/0", 41, {"validation": (45, 60)}),
        ("50/25/25", 26, {"validation": (30, 41), "test": (45, 60)}),
    ],
)
@pytest.mark.parametrize("folds", [None, 2])
def test_a_split_has_the_gap_before_each_held_out_part(split, training_end, held_out, folds):
    model = lw.fit(FRAME, "y ~ x", time="t", gap=4, split=split, folds=folds)
    training = between(FRAME, 0, training_end)
    assert_allclose(column(model), np.polyfit(training.x, training.y, 1)[::-1], rtol=1e-12)
    for name, periods in held_out.items():
        by_hand = pooled_rmse([(training, between(FRAME, *periods))])
        assert model.metrics[name]["rmse"] == pytest.approx(by_hand, rel=1e-12)
    left_out = 12 * len(held_out)
    assert model.to_dict()["rows"]["dropped"] == left_out
    assert f"Left out {left_out} rows" in messages(model, "gap")
    assert not messages(model, "dropped_rows")


def test_a_row_in_the_gap_that_lacks_a_number_is_counted_once():
    frame = FRAME.assign(x=FRAME.x.mask(FRAME.period == 44))
    model = lw.fit(frame, "y ~ x", time="t", gap=4, split="75/25")
    assert "Dropped 3 of 180 rows" in messages(model, "dropped_rows")
    assert "Left out 9 rows" in messages(model, "gap")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"gap": 2}, lw.OptionError, "--gap .* needs --time"),
        ({"gap": -1, "time": "t"}, lw.OptionError, "gap must be a whole number"),
        ({"gap": 2, "time": "t", "folds": 0}, lw.OptionError, "--gap has no meaning"),
        ({"gap": 2, "time": "t", "validation": FRAME}, lw.OptionError, "--gap has no meaning"),
        ({"gap": 50, "time": "t"}, lw.DataError, "no rows for cross-validation"),
        ({"gap": 45, "time": "t", "split": "75/25"}, lw.DataError, "no rows for training"),
        ({"gap": 15, "time": "t", "split": "50/25/25"}, lw.DataError, "no rows for validation"),
    ],
)
def test_a_gap_with_no_meaning_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        lw.fit(FRAME, "y ~ x", **options)
