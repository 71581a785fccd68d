"""Predictions from many fits, against a single fit of each group's rows. All rows are simulated."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import exact_fit
from stores import simulated_stores

import leastwise as lw

ROWS = simulated_stores(4, 40)
NEW = simulated_stores(4, 6, seed=1)
FIGURES = ["prediction", "lower", "upper"]


def one_by_one(rows, new, formula, predicting, **options):
    pieces = []
    for store, own in rows.groupby("store"):
        errors = {} if "penalty" in options else {"std_errors": "classical"}
        model = lw.fit(own, formula, folds=0, **errors, **options)
        pieces.append(model.predict(new[new.store == store], **predicting))
    return pd.concat(pieces).sort_index()


@pytest.mark.parametrize(
    ("formula", "options", "kind"),
    [
        ("y ~ x + price * zone", {}, "mean"),
        ("log(y) ~ x + zone - 1", {}, "row"),
        ("I(1 / y) ~ x - 1", {"weights": "w"}, "row"),
        ("y ~ x + price", {"weights": "w", "weight_kind": "frequency"}, "row"),
        ("y ~ 1", {}, "row"),
    ],
)
def test_each_row_gets_what_the_fit_of_its_group_alone_gives(formula, options, kind):
    predicting = {"interval": 0.9, "interval_kind": kind}
    fits = lw.fit_groups(ROWS, formula, by="store", **options)
    for new in (NEW, NEW.drop(columns="w"))[: 1 + ("weights" in options)]:
        expected = one_by_one(ROWS, new, formula, predicting, **options)
        assert_allclose(fits.predict(new, **predicting)[FIGURES], expected[FIGURES], rtol=1e-9)


def test_ridge_predicts_as_it_does_in_one_group():
    ridge = {"penalty": "ridge", "strength": 0.3}
    fits = lw.fit_groups(ROWS, "y ~ x + zone", by="store", **ridge)
    expected = one_by_one(ROWS, NEW, "y ~ x + zone", {}, **ridge)
    assert_allclose(fits.predict(NEW).prediction, expected.prediction, rtol=1e-9)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), offset=st.sampled_from([0, 1000]))
def test_a_row_is_predicted_just_if_its_groups_rows_span_it(seed, offset):
    random = np.random.default_rng(seed)

    def some_rows(count):
        columns = {name: random.integers(0, 2, count) for name in ("a", "b")}
        zones = random.choice(["p", "q", "r"], count)
        rows = pd.DataFrame({"store": np.arange(count) % 8, "zone": zones, **columns})
        return rows.assign(b=rows.b + offset, y=random.normal(size=count))

    def matrix(rows):
        levels = [rows.zone == level for level in "pqr"]
        return np.column_stack([*levels, rows.a, rows.b - offset]).astype(float)

    rows = some_rows(48)
    new = some_rows(80)
    predicted = lw.fit_groups(rows, "y ~ a + b + zone", by="store").predict(new)
    for store, own in rows.groupby("store"):
        asked = matrix(new[new.store == store])
        inverse = np.linalg.pinv(matrix(own), rcond=1e-9)
        is_spanned = np.isclose(asked @ inverse @ matrix(own), asked).all(axis=1)
        expected = np.where(is_spanned, asked @ inverse @ own.y, np.nan)
        found = predicted[new.store == store]
        assert_allclose(found.prediction.astype(float), expected, atol=1e-9)
        assert found.note[~is_spanned].str.contains("not estimable").all()


def test_a_row_with_no_fit_to_use_is_empty_and_says_why():
    rows = pd.concat([ROWS, ROWS[:1].assign(store="lone")])
    stores = ["nowhere", None, "lone", "s1", "s1", " S1"]
    new = pl.DataFrame({"store": stores, "x": [0, 0, 0, None, 0, 0], "zone": list("aaaaza")})
    predicted = lw.fit_groups(rows, "y ~ x + zone", by="store").predict(new, 0.9, keep="store")
    assert predicted.columns == ["store", *FIGURES, "note"]
    assert predicted["lower"].is_null().to_list() == [True] * 5 + [False]
    assert predicted["note"].to_list() == [
        'no group has this "store"',
        '"store" is missing',
        "its group has no fit",
        '"x" is missing',
        '"zone" has the unseen level "z"',
        None,
    ]


def test_keys_may_be_several_derived_or_in_an_order_of_their_own():
    rows = ROWS.assign(size=np.resize([10.5, 9.5, 9.5], len(ROWS)))
    fits = lw.fit_groups(rows, "y ~ 1", by=["size", "factor(x > 0)"])
    means = rows.groupby(["size", rows.x > 0]).y.transform("mean")
    assert_allclose(fits.predict(rows).prediction, means)


def test_a_dask_frame_is_predicted_lazily():
    dask_frames = pytest.importorskip("dask.dataframe")
    fits = lw.fit_groups(ROWS, "y ~ x", by="store")
    lazy = fits.predict(dask_frames.from_pandas(NEW, npartitions=2), 0.9)
    assert_allclose(lazy.compute()[FIGURES], fits.predict(NEW, 0.9)[FIGURES])


@pytest.mark.parametrize(
    ("fitting", "predicting", "message"),
    [
        ({}, {"back_transform": "mean"}, "each group's residuals"),
        ({}, {"interval": 0.9, "interval_kind": "conformal"}, "held-out rows"),
        ({"std_errors": "hc3"}, {"interval": 0.9, "interval_kind": "mean"}, "hc3 errors"),
        ({"penalty": "ridge", "strength": 1}, {"interval": 0.9}, "no errors"),
    ],
)
def test_what_could_not_be_honest_is_refused(fitting, predicting, message):
    fits = lw.fit_groups(ROWS, "log(y) ~ x", by="store", **fitting)
    with pytest.raises(lw.OptionError, match=message):
        fits.predict(NEW, **predicting)


@pytest.mark.parametrize("reach", [{"window": 10}, {"window": "expanding"}, {"half_life": 8}])
def test_rolling_fits_predict_from_each_groups_latest_window(reach):
    shuffled = ROWS.sample(frac=1, random_state=0)
    fits = lw.fit_rolling(shuffled, "y ~ x + price", by="store", time="day", **reach)
    rows = ROWS[ROWS.day >= 30] if reach.get("window") == 10 else ROWS
    rows = rows.assign(fading=0.5 ** ((39 - rows.day) / reach.get("half_life", np.inf)))
    expected = one_by_one(rows, NEW, "y ~ x + price", {}, weights="fading")
    predicted = fits.predict(NEW.assign(day=40))
    assert_allclose(predicted.prediction, expected.prediction, rtol=1e-9)
    assert predicted.note.isna().all()


@pytest.mark.parametrize("unit", ["ns", "us", "text", "number"])
def test_a_window_that_is_not_before_the_row_is_noted(unit, tmp_path):
    def timed(rows):
        times = pd.Timestamp("2021-03-04 05:06:07.891") + pd.to_timedelta(rows.day, "s")
        if unit == "number":
            return rows
        return rows.assign(day=times.astype(str if unit == "text" else f"datetime64[{unit}]"))

    rows = ROWS[(ROWS.store != "s1") | (ROWS.day < 30)]
    fits = lw.fit_rolling(timed(rows), "y ~ x", window=10, time="day", by="store")
    fits.save(tmp_path / "fits.json")
    new = timed(pd.DataFrame({"store": ["s0"] * 3 + ["s1"], "day": [5, 39, 40, 30], "x": 0.0}))
    for one in (fits, lw.load(tmp_path / "fits.json")):
        predicted = one.predict(new)
        assert predicted.prediction.notna().all()
        notes = predicted.note.fillna("").str[:14]
        assert notes.tolist() == ["not a forecast", "not a forecast", "", ""]
        assert one.predict(new.drop(columns="day")).note.str.contains("may hold later").all()


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_latest_window_with_an_empty_term_predicts_what_it_can_estimate(shuffled, tmp_path):
    rows = ROWS.assign(x=ROWS.x.mask((ROWS.store == "s2") & (ROWS.day > 20), 1.5))
    rows = rows.sample(frac=1, random_state=0) if shuffled else rows
    fits = lw.fit_rolling(rows, "y ~ x + price", window=10, time="day", by="store")
    fits.save(tmp_path / "fits.json")
    new = pd.DataFrame({"store": ["s2", "s2", "s0"], "x": [1.5, 2, 2], "price": 1.2, "day": 40})
    constant, varying = (rows[(rows.store == store) & (rows.day >= 30)] for store in ("s2", "s0"))
    expected = [
        exact_fit(constant[["price"]].values, constant.y) @ [1, 1.2],
        np.nan,
        exact_fit(varying[["x", "price"]].values, varying.y) @ [1, 2, 1.2],
    ]
    for one in (fits, lw.load(tmp_path / "fits.json")):
        predicted = one.predict(new)
        assert_allclose(predicted.prediction, expected, rtol=1e-11)
        assert predicted.note.isna().tolist() == [True, False, True]
        assert predicted.note[1].startswith("not estimable: no row of the latest window")


@pytest.mark.parametrize(
    "options",
    [
        {"window": 8},
        {"window": 8, "weights": "w", "no_intercept": True},
        {"window": 8, "penalty": "ridge", "strength": 0.5},
        {"window": "expanding"},
        {"half_life": 4, "weights": "w"},
    ],
    ids=str,
)
def test_predictions_from_the_latest_window_are_the_next_forecasts(options):
    """The forecasts come from the windows' own solver. Some stores never see the baseline."""
    rows = ROWS.assign(kind=np.where(ROWS.day % 2, "b", "c"), flag=0.0)
    rows.loc[(rows.store == "s0") & (rows.day % 3 == 0), "kind"] = "a"
    rows.loc[(rows.store == "s1") & (rows.day % 5 == 0), "flag"] = 1.0
    rows.loc[(rows.store == "s3") & (rows.day == 39), "kind"] = "a"
    rows.loc[rows.day == 36, "y"] = np.nan
    is_last = rows.day == 39
    options |= {"formula": "y ~ x + flag + kind", "time": "day", "by": "store", "min_rows": 6}
    forecasts = lw.fit_rolling(rows, **options).forecasts.forecast[is_last]
    predicted = lw.fit_rolling(rows[~is_last], **options).predict(rows[is_last]).prediction
    assert predicted.notna().sum() >= 3
    assert_allclose(predicted, forecasts, rtol=1e-9)


def test_a_saved_window_that_hides_a_relation_does_not_guess(tmp_path):
    rows = ROWS[ROWS.store == "s0"]
    rows = rows.assign(price=rows.price.mask(rows.day > 20, 2 * rows.x))
    fits = lw.fit_rolling(rows, "y ~ x + price", window=10, save=tmp_path / "fits.json")
    new = pd.DataFrame({"x": [1.0, 1.0], "price": [2.0, 3.0]})
    assert fits.predict(new).prediction.notna().tolist() == [True, False]
    predicted = lw.load(tmp_path / "fits.json").predict(new)
    assert predicted.prediction.isna().all()
    assert predicted.note.str.contains("lacks a relation").all()


def test_a_latest_window_that_lacks_a_fit_predicts_nothing():
    rows = ROWS.assign(x=ROWS.x.mask((ROWS.store == "s0") & (ROWS.day > 20), 1.0))
    rows = rows.assign(day=rows.day.mask(rows.store == "s1"))
    fits = lw.fit_rolling(rows, "y ~ x", window=10, time="day", by="store")
    predicted = fits.predict(NEW[:3].assign(day=40))
    assert predicted.prediction.isna().tolist() == [True, True, False]
    assert predicted.note[1] == "the latest window has no fit"
    with pytest.raises(lw.OptionError, match="Rolling fits give no interval"):
        fits.predict(NEW, 0.9)
