"""A row that breaks a relation among the training columns gets no prediction, by any route."""

import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import leastwise as lw


def related(rows=60, dtype=float):
    random = np.random.default_rng(0)
    u, v, y = random.lognormal(size=(3, rows)).astype(dtype)
    town = np.resize(["p1", "p2", "q1", "q2", "r1"], rows)
    state = [name[0] for name in town]
    fixed = np.full(rows, 0.1, dtype)
    return pd.DataFrame(
        {"u": u, "v": v, "total": u + v, "fixed": fixed, "state": state, "town": town, "y": y}
    )


BROKEN = "break a relation that held in every training row"
CASES = [
    ("y ~ u + v + total", {"total": 1.0}, f'"u", "v" and "total" {BROKEN}'),
    ("y ~ u + v + total - 1", {"total": 1.0}, f'"u", "v" and "total" {BROKEN}'),
    ("log(y) ~ u + state + town", {"state": "r"}, f'"state" and "town" {BROKEN}'),
    ("y ~ u + fixed", {"fixed": 0.1001}, '"fixed" was constant in training, and has another value'),
]


@pytest.mark.parametrize(("formula", "change", "reason"), CASES)
def test_every_route_refuses_the_same_rows(tmp_path, formula, change, reason):
    frame = related()
    model = lw.fit(frame, formula, save=tmp_path / "m.json")
    rows = pd.concat([frame[:1].assign(**change), frame], ignore_index=True)
    is_refused = (rows.index == 0).tolist()

    for source in (model, lw.load(tmp_path / "m.json")):
        predicted = source.predict(rows, 0.9)
        for name in ("prediction", "lower", "upper"):
            assert predicted[name].isna().tolist() == is_refused
        assert predicted.note[0].count(f"not estimable: {reason}") == 1
        assert predicted.note[1:].isna().all()
        assert np.isnan(source.design_matrix(rows)).all(axis=1).tolist() == is_refused

    query = f"SELECT {model.export('sql')} FROM rows"
    connection = sqlite3.connect(":memory:")
    rows.to_sql("rows", connection)
    for cursor in (connection.execute(query), duckdb.connect().execute(query)):
        assert_allclose(np.array(cursor.fetchall(), float)[:, 0], predicted.prediction, rtol=1e-9)


def test_the_nested_towns(data):
    model = lw.fit(data / "misleading/nested.csv", "y ~ state + town")
    predicted = model.predict(data / "misleading/nested_new.csv")
    assert predicted["prediction"].null_count() == 3
    assert set(predicted["note"]) == {f'not estimable: "state" and "town" {BROKEN}'}


def test_a_model_from_moments_refuses_them_too():
    model = lw.Moments.compute(related(), "y ~ u + v + total").fit()
    predicted = model.predict({"u": [1, 1], "v": [2, 2], "total": [3, 4]})
    assert predicted["prediction"].is_null().to_list() == [False, True]


def test_a_missing_number_or_new_level_is_not_called_a_broken_relation():
    frame = related()
    model = lw.fit(frame, "y ~ u + v + total + state + town")
    rows = pd.concat([frame[:1].assign(u=np.nan), frame[2:3].assign(town="moon")])
    notes = model.predict(rows).note.tolist()
    assert notes == ['"u" is missing', '"town" has the unseen level "moon"']


@pytest.mark.parametrize("fitted_as", [np.float32, np.float64])
def test_float32_rows_are_not_refused_for_their_rounding(fitted_as):
    model = lw.fit(related(5000, fitted_as), "y ~ u + v + total + fixed + state + town")
    assert model.predict(related(5000, np.float32)).prediction.notna().all()


def test_a_training_row_is_not_refused_for_what_the_fit_took_as_rounding():
    frame = related(100_000, np.float32)
    frame.loc[0, ["u", "v", "total"]] = np.float32([1, 1, 2.0002])
    model = lw.fit(frame, "y ~ u + v + total", folds=0, no_checks=True)
    assert model.to_dict()["coefficients"][-1]["estimate"] is None
    assert model.predict(frame).prediction.notna().all()
