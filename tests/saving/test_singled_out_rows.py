"""No array in a saved model or a pickled estimator gives back a row that the fit singles out."""

import copy
import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import leastwise as lw

SECRET = 7.654321  # the odd row's income, among standard normal ones


def table(kind, rows=200):
    """Simulated rows, of which the kind of column `odd` singles out one in the middle."""
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=["income", "other", "y"])
    is_odd = frame.index == rows // 2 + 77
    frame.loc[is_odd, "income"] = SECRET
    frame["odd"] = {
        "mostly true": ~is_odd,
        "mostly five": 5.0 + 2 * is_odd,
        "nearly a copy": frame.other + is_odd,
        "one huge value": np.where(is_odd, 1e7, random.normal(size=rows)),
        "one-row level": np.where(is_odd, "castle", np.resize(["north", "south"], rows)),
        "nothing": random.normal(size=rows),
    }[kind]
    return frame


def arrays(value):
    """Every vector and matrix of floats in a document, counting a dictionary's values as one."""
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list) or not value:
        return
    if all(isinstance(inner, float) for inner in value):
        yield np.array(value)
    is_grid = all(isinstance(row, list) and len(row) == len(value[0]) > 0 for row in value)
    if is_grid and all(isinstance(inner, float) for row in value for inner in row):
        yield np.array(value)
    for inner in value:
        yield from arrays(inner)


def guesses(document, rows):
    """Values for the odd row: from any root of a covariance, and from any two means."""
    found = list(arrays(document))
    vectors = [array for array in found if array.ndim == 1]
    for root in (array for array in found if array.ndim == 2):
        slopes = root[1:][root[1:].any(axis=1)]
        cross = np.linalg.pinv(slopes @ slopes.T, rcond=1e-300)
        cross *= rows * (root[0] @ root[0])  # the noise's variance
        steps = itertools.product([-1, 0, 1], repeat=len(cross))
        for combination, centre in itertools.product(map(np.array, steps), vectors):
            if len(centre) == len(cross) and combination @ cross @ combination > 0:
                pull = cross @ combination
                yield centre + pull / np.sqrt(combination @ pull) * np.sqrt(1 - 1 / rows)
    means = np.concatenate(vectors)
    yield (rows * means[:, None] - (rows - 1) * means).ravel()


def gives_away_the_row(path, rows):
    values = np.concatenate(list(guesses(json.loads(path.read_text()), rows)))
    return np.isclose(values, SECRET, rtol=1e-5).any()


KINDS = ["mostly true", "mostly five", "nearly a copy", "one huge value"]


@pytest.mark.parametrize("rows", [200, 40_000])
@pytest.mark.parametrize("kind", KINDS)
def test_a_row_of_full_leverage_cannot_be_recovered(tmp_path, monkeypatch, kind, rows):
    frame = table(kind, rows)
    model = lw.fit(frame, "y ~ income + other + odd", std_errors="classical", no_checks=True)
    path = tmp_path / "model.json"
    model.save(path)
    assert not gives_away_the_row(path, rows)
    assert_allclose(lw.load(path).predict(frame).prediction, model.predict(frame).prediction)

    monkeypatch.setattr("leastwise.saving.privacy._hide_rows", lambda result, _: result)
    model.save(path)
    assert gives_away_the_row(path, rows) or kind == "one huge value"  # which is only near 1


@pytest.mark.parametrize("kind", ["mostly true", "mostly five", "one huge value"])
def test_nor_from_a_model_fitted_to_moments(tmp_path, kind):
    lw.Moments.compute(table(kind), "y ~ income + other + odd").fit().save(tmp_path / "model.json")
    assert json.loads((tmp_path / "model.json").read_text())["uncertainty"] is None


def test_an_imputed_mean_does_not_give_a_one_row_level_away(tmp_path):
    frame = table("one-row level")
    frame.loc[0, "other"] = np.nan
    model = lw.fit(frame, "y ~ income + other + odd", missing="impute", std_errors="classical")
    model.save(tmp_path / "model.json")
    assert not gives_away_the_row(tmp_path / "model.json", len(frame))


@pytest.mark.parametrize("rows", [200, 40_000])
@pytest.mark.parametrize(("odd_rows", "is_hidden"), [(0, False), (3, True), (5, False)])
def test_only_a_pattern_of_under_five_rows_is_hidden(saved, rows, odd_rows, is_hidden):
    frame = table("nothing", rows)
    if odd_rows:
        frame["odd"] = frame.index >= odd_rows
    _, path = saved(frame, "y ~ income + other + odd")
    assert (json.loads(path.read_text())["uncertainty"] is None) == is_hidden


def test_a_row_that_two_categories_single_out_costs_only_their_intervals(saved):
    frame = table("nothing")
    frame["town"] = np.resize(list("aaabc"), 200)
    frame["street"] = np.where((frame.town == "c") | (frame.index == 0), "new", "old")
    model, path = saved(frame, "y ~ income + town + street", std_errors="classical")
    expected = model.predict(frame, 0.95, interval_kind="mean").lower
    reloaded = lw.load(path).predict(frame, 0.95, interval_kind="mean").lower
    assert reloaded[frame.street == "new"].isna().all()
    assert_allclose(reloaded[frame.street == "old"], expected[frame.street == "old"])


@pytest.mark.parametrize("held_out", ["test", "validation"])
def test_a_saved_model_names_no_path_and_no_unused_column(tmp_path, held_out):
    frame = table("nothing", 300)
    frame["y"] = frame.y.rolling(10, min_periods=1).sum()
    frame["secret_day"] = pd.date_range("2020-01-01", periods=300)
    frame.loc[3, "other"] = np.nan
    source = tmp_path / "secret.csv"
    frame.to_csv(source, index=False)
    model = lw.fit(source, "y ~ other", **{held_out: source})
    messages = " ".join(finding.message for finding in model.findings)
    assert "secret_day" in messages
    assert f"rows of the {held_out} table" in messages
    model.save(tmp_path / "model.json")
    assert "secret" not in (tmp_path / "model.json").read_text()


ESTIMATORS = [lw.LinearRegression, lw.Ridge, lw.GradientDescentRegressor]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_pickle_holds_moments_only_if_partial_fit_built_them(estimator):
    frame = table("mostly true")
    X, y = frame[["income", "odd"]].to_numpy(float), frame.y.to_numpy()
    fitted = estimator().fit(X, y)
    assert b"DenseMoments" not in pickle.dumps(fitted)
    assert b"cross" not in pickle.dumps(fitted)
    assert_allclose(pickle.loads(pickle.dumps(fitted)).predict(X), fitted.predict(X))

    streamed = estimator().partial_fit(X[:100], y[:100])
    for model, twin in [
        (streamed, pickle.loads(pickle.dumps(streamed))),
        (fitted, copy.deepcopy(fitted)),
    ]:
        assert_allclose(twin.partial_fit(X, y).coef_, model.partial_fit(X, y).coef_)


def test_an_unpickled_fit_keeps_its_singular_values_and_refuses_more_rows():
    frame = table("nothing")
    X, y = frame[["income", "odd"]].to_numpy(), frame.y.to_numpy()
    model = pickle.loads(pickle.dumps(lw.LinearRegression().fit(X, y)))
    assert_allclose(model.singular_, np.linalg.svd(X - X.mean(axis=0), compute_uv=False))
    with pytest.raises(lw.DataError, match="use partial_fit from the start"):
        model.partial_fit(X, y)
    assert_allclose(model.fit(2 * X, y).singular_[0], 2 * np.linalg.norm(X - X.mean(axis=0), 2))
