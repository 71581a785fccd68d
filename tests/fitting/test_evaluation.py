"""Errors from moments, against refitting on the rows themselves."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import column, messages, simulated, simulated_table
from scipy import special, stats

import leastwise as lw
from leastwise.core.sampling import deal, in_sample, spread_evenly


def folds_of(rows, seed=0):
    return deal(np.arange(5), 0, rows, seed)


def refitted(x, y, new_x):
    return np.polyval(np.polyfit(x, y, 1), new_x)


def rmse(errors):
    return np.sqrt(np.mean(np.concatenate(errors) ** 2))


@given(st.integers(1, 300), st.integers(0, 300), st.integers(0, 99))
def test_dealing_is_even_and_free_of_chunks(count, cut, seed):
    hand, cut = spread_evenly([14, 3, 3]), min(cut, count)
    whole = deal(hand, 0, count, seed)
    assert np.array_equal(
        whole, np.append(deal(hand, 0, cut, seed), deal(hand, cut, count - cut, seed))
    )
    assert np.abs(np.bincount(whole, minlength=3) - count * np.array([0.7, 0.15, 0.15])).max() < 2


def test_a_sample_of_more_rows_is_a_subset():
    small, large = (in_sample(np.arange(10_000), 500, total) for total in (10_000, 40_000))
    assert abs(small.sum() - 500) < 5
    assert small[large].all()


@pytest.mark.parametrize("rows", [10, 203])
@pytest.mark.parametrize("seed", [0, 7])
def test_cross_validation(rows, seed):
    frame, folds = simulated_table(rows), folds_of(rows, seed)
    pairs = [(frame[folds != k], frame[folds == k]) for k in range(5)]
    cv = lw.fit(frame, "y ~ price", seed=seed).metrics["cv"]
    assert cv["rmse"] == pytest.approx(
        rmse([held.y - refitted(rest.price, rest.y, held.price) for rest, held in pairs])
    )
    assert cv["baseline_rmse"] == pytest.approx(
        rmse([held.y - rest.y.mean() for rest, held in pairs])
    )


def test_each_fold_learns_its_own_fill_and_lambda():
    frame, errors = simulated_table(100), []
    frame.loc[::7, "price"] = np.nan
    for k in range(5):
        rest, held = frame[folds_of(100) != k], frame[folds_of(100) == k]
        transformed, power = stats.boxcox(rest.y)
        fill = rest.price.mean()
        errors.append(
            held.y
            - special.inv_boxcox(
                refitted(rest.price.fillna(fill), transformed, held.price.fillna(fill)), power
            )
        )
    assert lw.fit(frame, "boxcox(y) ~ price", missing="impute").metrics["cv"][
        "rmse"
    ] == pytest.approx(rmse(errors), rel=1e-6)


def test_a_log_target_is_scored_in_its_own_units():
    frame, test = simulated_table(80), simulated_table(30, seed=1)
    model = lw.fit(frame, "log(y) ~ price", test=test)
    for name, rows in (("train", frame), ("test", test)):
        expected = np.exp(refitted(frame.price, np.log(frame.y), rows.price))
        assert model.metrics[name]["rmse"] == pytest.approx(rmse([rows.y - expected]))
        assert model.predict(rows).prediction.to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize(("rows", "expected"), [(8760, [6132, 1314, 1314]), (20, [14, 3, 3])])
def test_a_split_has_its_exact_shares(rows, expected):
    metrics = lw.fit(simulated_table(rows), "y ~ price", split="70/15/15").metrics
    assert [figures["rows"] for figures in metrics.values()] == expected


def test_test_rows_decide_nothing():
    frame = simulated_table(100)
    is_test = deal(spread_evenly([4, 0, 1]), 0, 100, 1) == 2
    spoiled = frame.assign(
        price=frame.price.mask(is_test, 1e6), zone=frame.zone.mask(is_test, "south")
    )
    for table in (frame, spoiled):
        table.loc[::9, "price"] = np.nan
    clean, dirty = (
        lw.fit(table, "y ~ boxcox(price) + zone", split="80/20", missing="impute")
        for table in (frame, spoiled)
    )
    assert column(dirty) == pytest.approx(column(clean), rel=1e-12)


def test_groups_stay_together():
    frame = simulated_table(120)
    pairs = [(frame[frame.w != group], frame[frame.w == group]) for group in range(1, 5)]
    cv = lw.fit(frame, "y ~ price", group="w").metrics["cv"]
    assert cv["folds"] == 4
    assert cv["rmse"] == pytest.approx(
        rmse([held.y - refitted(rest.price, rest.y, held.price) for rest, held in pairs])
    )


def test_time_validates_on_later_rows_only():
    frame = simulated_table(120).assign(t=np.arange(120))
    pairs = [(frame[:end], frame[end : end + 20]) for end in range(20, 120, 20)]
    shuffled = frame.sample(frac=1, random_state=0)
    cv = lw.fit(shuffled, "y ~ price", time="t").metrics["cv"]
    assert cv["rmse"] == pytest.approx(
        rmse([held.y - refitted(rest.price, rest.y, held.price) for rest, held in pairs])
    )
    assert column(lw.fit(shuffled, "y ~ price", time="t", split="75/25")) == pytest.approx(
        column(lw.fit(frame[:90], "y ~ price"))
    )


def test_a_level_that_training_lacks_gets_the_mean_effect():
    frame = simulated_table(60)
    frame.loc[[3, 4], "zone"] = ["east", "west"]
    errors = []
    for k in range(5):
        rest, held = frame[folds_of(60) != k], frame[folds_of(60) == k]
        errors.append(held.y - held.zone.map(rest.groupby("zone").y.mean()).fillna(rest.y.mean()))
    model = lw.fit(frame, "y ~ zone", test=frame.assign(zone="moon"))
    assert model.metrics["cv"]["rmse"] == pytest.approx(rmse(errors))
    assert model.metrics["test"]["rmse"] == pytest.approx(frame.y.std(ddof=0))
    assert "2 held-out rows" in messages(model, "unseen_levels")
    assert "60 test rows" in messages(model, "unseen_levels")


def test_overfitting_is_said_plainly():
    X, _ = simulated(30, 22)
    model = lw.fit(pd.DataFrame(X), target=0)
    assert "--penalty ridge" in messages(model, "overfitting")
