"""Saved fits: what they keep, what they hide, and damage. All rows are simulated."""

import base64
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from stores import simulated_stores

import leastwise as lw
from leastwise.cli import main
from leastwise.saving.envelope import HEADER, checksum

FORMATS = Path(__file__).parents[1] / "formats"
ROWS = simulated_stores(4, 40)
NEW = simulated_stores(4, 6, seed=1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fits.json"


def reopened(fits, path):
    fits.save(path)
    return lw.load(path)


def floats(text):
    return np.frombuffer(base64.b64decode(text), "<f8")


def packed(figures, kind="<f8"):
    return base64.b64encode(np.array(figures, kind).tobytes()).decode()


@pytest.mark.parametrize(
    ("formula", "options", "interval"),
    [
        ("log(y) ~ x + price + zone", {"weights": "w"}, 0.9),
        ("y ~ lag(x) + poly(price, 2) - 1", {"time": "day"}, 0.9),
        ("y ~ 1", {"by": ["store", "factor(x > 0)"]}, 0.9),
        ("y ~ x", {"std_errors": "hc3"}, None),
        ("y ~ x + zone", {"penalty": "ridge", "strength": 0.1}, None),
    ],
)
def test_saved_groups_predict_as_they_did(formula, options, interval, path):
    fits = lw.fit_groups(ROWS, formula, **{"by": "store"} | options)
    loaded = reopened(fits, path)
    assert_frame_equal(loaded.predict(NEW, interval), fits.predict(NEW, interval))
    terms = slice(-len(fits._result.terms), None)
    assert_allclose(loaded.coefficients[:, terms], fits.coefficients.iloc[:, terms].astype(float))
    assert_allclose(loaded.std_errors[:, terms], fits.std_errors.iloc[:, terms].astype(float))
    assert loaded.formula == fits.formula
    assert repr(loaded)
    written = path.read_bytes()
    loaded.save(path)
    assert path.read_bytes() == written


def test_odd_keys_and_missing_baselines_survive(path):
    keys = {"s0": 10.5, "s1": 9.5, "s2": -1.0, "s3": 200.0}
    rows = ROWS.assign(size=ROWS.store.map(keys), name=ROWS.store + "\\n,é")
    rows = rows[(rows.store != "s1") | (rows.zone != "a")]
    fits = lw.fit_groups(rows, "y ~ x + C(zone, base=a)", by=["size", "name"])
    loaded = reopened(fits, path)
    assert loaded.coefficients["name"].to_list() == fits.coefficients["name"].tolist()
    assert loaded.coefficients[:, 2].null_count() == 1
    assert_frame_equal(loaded.predict(rows, 0.9), fits.predict(rows, 0.9))
    assert loaded.predict(rows).prediction.notna().all()


def test_the_commands_save_and_predict_but_do_not_export(path, tmp_path, capsys):
    table = tmp_path / "stores.csv"
    output = tmp_path / "predicted.csv"
    ROWS.to_csv(table, index=False)
    assert main(["groups", str(table), "y ~ x", "--by", "store", "--save", str(path)]) == 0
    assert main(["predict", str(path), str(table), "--output", str(output)]) == 0
    expected = lw.fit_groups(ROWS, "y ~ x", by="store").predict(ROWS)
    assert_allclose(pd.read_csv(output).prediction, expected.prediction)
    assert main(["export", str(path), "--to", "sql"]) != 0
    assert "cannot be exported" in capsys.readouterr().err
    with pytest.raises(lw.OptionError, match="cannot be exported"):
        lw.Fits.load(path).export("sql")
    with pytest.raises(lw.LeastwiseError):
        lw.fit_groups(table, "y ~ x", by="store", save=table)


@pytest.mark.parametrize("frozen", sorted(FORMATS.glob("fits-*.json")), ids=lambda one: one.stem)
def test_a_frozen_file_predicts_as_it_did(frozen):
    rows = pd.read_csv(frozen.with_suffix(".csv"))
    expected = rows.filter(["prediction", "lower", "upper"])
    predicted = lw.load(frozen).predict(rows, 0.95 if "lower" in rows else None)
    assert_allclose(predicted[expected.columns].astype(float), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("count", "formula"), [(1, "y ~ 1"), (4, "y ~ x"), (5, "y ~ powers(x, 4)")]
)
def test_a_fit_that_is_close_to_its_rows_leaves_no_trace_of_them(count, formula, path):
    """Whatever the small group's rows hold, the file is the same."""
    files = []
    for shift in (0, 0.01):
        few = ROWS[8 : 8 + count].assign(store="few")
        rows = pd.concat([ROWS, few.assign(x=few.x + shift, y=few.y + shift)])
        loaded = reopened(lw.fit_groups(rows, formula, by="store"), path)
        files.append(path.read_bytes())
    assert files[0] == files[1]
    assert "hides its fit" in loaded.predict(few).note.iloc[0]
    assert "hidden" in loaded.statistics["note"][0]


def rows_from_cross_products(path, fit):
    """What a reader can do: Σ flag · x over Σ flag is the mean x of the rows with the flag."""
    saved = json.loads(path.read_text())
    factors = {name: floats(text) for name, text in saved["factors"].items() if name[:3] != "inp"}
    mean_x, mean_flag = factors["centres"].reshape(-1, 2)[fit]
    product = -factors["multiples"][fit] / factors["inverses"].reshape(-1, 2)[fit, 0]
    return mean_x + product / (factors["weights"][fit] * mean_flag)


@pytest.mark.parametrize("flagged", [1, 2, 4])
def test_a_few_flagged_rows_cannot_be_read_from_the_file(flagged, path):
    rows = ROWS.assign(flag=(ROWS.day < np.where(ROWS.store == "s0", flagged, 20)).astype(int))
    fits = lw.fit_groups(rows, "y ~ x + flag", by="store")
    loaded = reopened(fits, path)
    twenty = rows[(rows.store == "s1") & (rows.flag == 1)]
    assert rows_from_cross_products(path, 1) == pytest.approx(twenty.x.mean())  # the method works
    assert np.isnan(rows_from_cross_products(path, 0))
    assert loaded.std_errors["flag"].is_null().to_list() == [True, False, False, False]
    assert loaded.statistics["r_squared"][0] == float(f"{fits.statistics.r_squared[0]:.2g}")
    predicted = loaded.predict(rows[:2], 0.9)
    assert_allclose(predicted.prediction, fits.predict(rows[:2]).prediction)
    assert predicted.lower.isna().tolist() == [True, False]
    assert "hides it" in predicted.note[0]


def test_a_relation_that_holds_one_rows_value_is_withheld(path):
    rows = ROWS[(ROWS.store != "s0") | (ROWS.zone != "c") | (ROWS.day == 2)]
    lone = rows[(rows.store == "s0") & (rows.zone == "c")]
    fits = lw.fit_groups(rows, "y ~ price * zone", by="store")
    assert np.isclose(np.abs(fits._result.lookup.factors.multiples[0]), lone.price.item()).any()
    loaded = reopened(fits, path)
    multiples = floats(json.loads(path.read_text())["factors"]["multiples"]).reshape(4, -1)
    assert not np.nan_to_num(multiples[0]).any()
    assert "may not be estimable" in loaded.predict(lone).note.item()


def test_shared_means_cannot_give_a_hidden_group_by_subtraction(path):
    rows = pd.concat([ROWS, ROWS[:1].assign(store="lone")])
    reopened(lw.fit_groups(rows, "y ~ scale(x)", by="store"), path)
    assert not np.nan_to_num(floats(json.loads(path.read_text())["factors"]["centres"])).any()


def test_errors_are_hidden_if_the_rows_can_no_longer_be_searched(path):
    fits = pickle.loads(pickle.dumps(lw.fit_groups(ROWS, "y ~ x", by="store")))
    assert fits.predict(NEW, 0.9).lower.notna().all()
    assert reopened(fits, path).std_errors["x"].null_count() == 4


@pytest.mark.parametrize("by", ["store", None])
def test_no_window_but_the_latest_leaves_a_trace(by, path):
    """Neighbouring windows give a row away, so the file must not depend on the earlier rows."""
    sums = 10 * lw.fit_rolling(ROWS, "y ~ 1", window=10).coefficients.iloc[:, -1]
    assert sums[30] - sums[29] + ROWS.y[20] == pytest.approx(ROWS.y[30])  # the method works

    files = []
    for shift in (0, 1):
        rows = ROWS.assign(y=ROWS.y + shift * (ROWS.day < 30))
        fits = lw.fit_rolling(rows, "y ~ x", window=10, by=by, save=path)
        files.append(path.read_bytes())
    assert files[0] == files[1]
    loaded = lw.load(path)
    assert len(loaded) == (4 if by else 1)
    assert loaded.std_errors["x"].is_null().all()
    assert_frame_equal(loaded.predict(NEW), fits.predict(NEW))
    assert repr(loaded)
    with pytest.raises(lw.OptionError, match="no forecasts"):
        _ = loaded.forecasts


@pytest.mark.parametrize("reach", [{"window": 4}, {"half_life": 1}])
def test_a_short_latest_window_is_hidden(reach, path):
    loaded = reopened(lw.fit_rolling(ROWS, "y ~ x", by="store", **reach), path)
    assert np.isnan(floats(json.loads(path.read_text())["coefficients"])).all()
    assert loaded.predict(NEW).note.str.contains("hides its fit").all()


@pytest.mark.parametrize("change", [{"last_times": ""}, {"time": None}, {"half_life": 3}], ids=str)
def test_windows_that_cannot_be_right_are_refused(change, path):
    path.write_bytes((FORMATS / "fits-1-rolling.json").read_bytes())
    with pytest.raises(lw.ModelFileError, match="is damaged"):
        lw.load(damaged(path, {"windows": change}))


def damaged(path, change, *, reseal=True):
    document = json.loads(path.read_text())
    for name, value in change.items():
        document[name] = document[name] | value if isinstance(value, dict) else value
    if reseal:
        document["checksum"] = checksum({k: v for k, v in document.items() if k not in HEADER})
    path.write_text(json.dumps(document))
    return path


@pytest.fixture(scope="module")
def saved_text(tmp_path_factory):
    path = tmp_path_factory.mktemp("fits") / "fits.json"
    lw.fit_groups(ROWS, "y ~ x + price", by="store", save=path)
    return path.read_text()


@pytest.mark.parametrize(
    "change",
    [
        {"count": 5},
        {"count": 0},
        {"count": 10**30},
        {"by": []},
        {"by": ["shop"]},
        {"lags_by": ["x"]},
        {"keys": ["s0\ns1\ns2"]},
        {"keys": ["s0\ns1\ns2\nS2"]},
        {"rows": packed([-1] * 4, "<i8")},
        {"shortfalls": packed([9999] * 4, "<u2")},
        {"coefficients": packed([1] * 11)},
        {"coefficients": packed([np.inf] * 12)},
        {"coefficients": "?"},
        {"empty": ""},
        {"std_errors": packed([-1] * 12)},
        {"r_squared": packed([2] * 4)},
        {"factors": None},
        {"factors": {"weights": packed([0] * 4)}},
        {"factors": {"inverses": packed([-1] * 8)}},
        {"factors": {"multiples": ""}},
        {"factors": {"input_precision": []}},
        {"design": {"slots": [0, 7]}},
        {"row_counts": {"read": 1}},
        {"std_error_kind": "cluster"},
        {"confidence": 2},
    ],
    ids=str,
)
def test_a_file_that_cannot_be_right_is_refused(change, saved_text, path):
    path.write_text(saved_text)
    with pytest.raises(lw.ModelFileError, match="is damaged"):
        lw.load(damaged(path, change))


def test_an_edited_cut_or_newer_file_is_refused(saved_text, path):
    for change, message in (({"confidence": 0.9}, "checksum"), ({"version": 2}, "newer format")):
        path.write_text(saved_text)
        with pytest.raises(lw.ModelFileError, match=message):
            lw.load(damaged(path, change, reseal=False))
    path.write_text(saved_text[:-40])
    with pytest.raises(lw.ModelFileError, match="not valid JSON"):
        lw.load(path)
    with pytest.raises(lw.ModelFileError, match="not a file of many fits"):
        lw.Fits.load(FORMATS / "model-2.json")


def test_a_high_r_squared_is_not_rounded_up_to_a_perfect_fit(path):
    x = np.arange(20.0)
    y = x + 0.3 * (-1) ** x
    fits = lw.fit_rolling(pd.DataFrame({"x": x, "y": y}), "y ~ x", window=20)
    exact = np.corrcoef(x, y)[0, 1] ** 2
    assert reopened(fits, path).statistics["r_squared"][0] == round(exact, 3) == 0.997
