"""`lw.fit(X, y)`, on simulated arrays, against statsmodels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse

import leastwise as lw
from leastwise.saving.model import encode_model
from leastwise.tables.sources.arrays import ArrayTable
from leastwise.tables.table import Request

ROWS = 120
RANDOM = np.random.default_rng(5)
X = RANDOM.normal(size=(ROWS, 3))
Y = X @ [1.0, -2.0, 0.5] + RANDOM.normal(size=ROWS)
WEIGHTS = RANDOM.uniform(0.5, 2, ROWS)
FIRMS = RANDOM.integers(0, 30, ROWS)
DAYS = RANDOM.permutation(ROWS)
COLUMNS = {"x1": X[:, 0], "x2": X[:, 1], "x3": X[:, 2], "y": Y}


def assert_agrees(model, peer, rtol=1e-9):
    assert_allclose(model.coefficients["estimate"], peer.params, rtol=rtol)
    assert_allclose(model.coefficients["std_error"], peer.bse, rtol=rtol)


def ols(features, target):
    return sm.OLS(target, sm.add_constant(features), missing="drop").fit()


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.asfortranarray,
        np.ndarray.tolist,
        np.ma.masked_invalid,
        lambda array: array.astype(">f8"),
        lambda array: array.astype(object),
        lambda array: np.repeat(array, 2, axis=0)[::2],
    ],
)
def test_every_form_of_array(form):
    model = lw.fit(form(X), form(Y), std_errors="classical")
    assert model.coefficients["term"].to_list()[1:] == ["x1", "x2", "x3"]
    assert_agrees(model, ols(X, Y))
    assert_allclose(model.predict(form(X))["prediction"], ols(X, Y).fittedvalues)


def test_tensors():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(X, requires_grad=True)
    model = lw.fit(tensor, torch.tensor(Y), weights=torch.tensor(WEIGHTS), std_errors="classical")
    peer = sm.WLS(Y, sm.add_constant(X), WEIGHTS).fit()
    assert_agrees(model, peer)
    assert_allclose(model.predict(tensor)["prediction"], peer.fittedvalues)


def test_float32_is_summed_in_float64():
    single = X.astype(np.float32)
    assert_agrees(lw.fit(single, Y, std_errors="classical"), ols(single.astype(float), Y))


def test_a_vector_is_one_feature_even_if_it_counts_the_rows():
    count = np.arange(ROWS)
    model = lw.fit(count, Y[:, None], std_errors="classical")
    assert_agrees(model, ols(count, Y))
    assert len(model.predict([1, 2])) == 2
    beside = np.c_[count, X]
    assert_agrees(lw.fit(beside, Y, std_errors="classical"), ols(beside, Y))


def test_nan_is_missing_and_the_arrays_are_unchanged():
    features = X.copy()
    features[3, 1] = np.nan
    before = features.copy()
    assert_agrees(lw.fit(features, Y, std_errors="classical"), ols(features, Y))
    lw.fit(features, Y, missing="impute")
    np.testing.assert_array_equal(features, before)


def test_no_number_is_copied():
    table = ArrayTable(X)
    table.add("y", Y, "y")
    columns = table.first_chunk(Request(("x2", "y"))).columns
    assert np.shares_memory(columns["x2"], X)
    assert np.shares_memory(columns["y"], Y)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_and_series_keep_their_names(library):
    frame = library.DataFrame({"a": X[:, 0], "b": X[:, 1], "price": Y, "w": WEIGHTS})
    model = lw.fit(frame[["a", "b"]], frame["price"], weights=frame["w"])
    assert model.to_dict() == lw.fit(frame, "price ~ a + b", weights="w").to_dict()
    assert_allclose(model.predict(X[:, :2])["prediction"], model.predict(frame)["prediction"])
    assert isinstance(model.residuals(keep=["a", "price"]), library.DataFrame)
    assert list(lw.fit(frame["a"], frame[["price"]]).coefficients["term"])[1:] == ["a"]


def test_a_series_to_predict_from_keeps_its_labels():
    frame = pd.DataFrame(COLUMNS)
    model = lw.fit(X, Y)
    row = frame.loc[7, ["x3", "x1", "x2"]]
    assert model.predict(row)["prediction"][7] == pytest.approx(ols(X, Y).fittedvalues[7])
    assert list(lw.fit(frame["x1"], Y).predict(frame["x1"][5:7]).index) == [5, 6]
    numbered = lw.fit(pd.DataFrame(X), pd.DataFrame(Y), std_errors="classical")
    assert_agrees(numbered, ols(X, Y))


def test_arrow_tables_and_a_column_called_y():
    table = pa.table({"x": X[:, 0], "y": X[:, 1]})
    model = lw.fit(table, pa.array(Y), std_errors="classical")
    assert_agrees(model, ols(X[:, :2], Y))


@pytest.mark.parametrize(
    "roles",
    [
        {"weights": WEIGHTS},
        {"cluster": FIRMS},
        {"cluster": [f"firm {firm}" for firm in FIRMS]},
        {"group": FIRMS.tolist()},
        {"time": DAYS},
        {"time": DAYS.astype("datetime64[D]"), "panel": FIRMS},
    ],
    ids=lambda roles: "+".join(roles),
)
def test_roles_as_arrays_are_as_columns(roles):
    names = {role: role for role in roles}
    expected = lw.fit(COLUMNS | roles, "y ~ x1 + x2 + x3", **names)
    assert lw.fit(X, Y, **roles).to_dict() == expected.to_dict()


def test_two_ways_of_clustering():
    table = COLUMNS | {"a": FIRMS, "b": DAYS % 20}
    expected = lw.fit(table, "y ~ x1 + x2 + x3", cluster=["a", "b"]).covariance
    for ways in ([FIRMS, DAYS % 20], np.c_[FIRMS, DAYS % 20], pd.DataFrame(table)[["a", "b"]]):
        assert_allclose(lw.fit(X, Y, cluster=ways).covariance, expected)


def test_held_out_pairs_and_the_repeating_call():
    model = lw.fit(X[:90], Y[:90], weights=WEIGHTS[:90], test=(X[90:], Y[90:], WEIGHTS[90:]))
    errors = Y[90:] - model.predict(X[90:])["prediction"].to_numpy()
    rmse = np.sqrt(np.average(errors**2, weights=WEIGHTS[90:]))
    assert model.metrics["test"]["rmse"] == pytest.approx(rmse)
    assert_allclose(model.residuals((X[90:], Y[90:]))["residual"], errors)
    assert model._command == "lw.fit(X, y, weights=weights, test=test)"


@pytest.mark.parametrize("options", [{}, {"drop": ["x3"]}, {"loss": "huber"}, {"where": "x1 > -1"}])
def test_a_loaded_model_knows_the_width(options, tmp_path):
    model = lw.fit(X, Y, **options)
    model.save(tmp_path / "model.json")
    loaded = lw.load(tmp_path / "model.json")
    assert loaded.predict(X, 0.9).equals(model.predict(X, 0.9))
    assert loaded.predict(X[0])["prediction"][0] == pytest.approx(model.predict(X)[0, 0])
    for wrong in (X[:, :2], np.c_[X, X]):
        with pytest.raises(lw.DataError, match=r"X has \d columns, but the model was fitted to 3"):
            loaded.predict(wrong)


def test_saved_names_are_checked(tmp_path):
    path = tmp_path / "model.json"
    result = lw.fit(X, Y)._result
    design = replace(result.design, array_columns=("x1", "x2"))
    path.write_bytes(encode_model(replace(result, design=design)))
    with pytest.raises(lw.ModelFileError, match="array_columns"):
        lw.load(path)


def test_an_array_alone_is_a_table():
    assert_agrees(lw.fit(np.c_[X, Y], "x4 ~ .", std_errors="classical"), ols(X, Y))
    assert len(lw.explore(X).columns) == 3


@pytest.mark.parametrize(
    ("features", "target", "options", "message"),
    [
        (X, np.c_[Y, Y], {}, "several targets.*lw.LinearRegression"),
        (X, pd.DataFrame({"a": Y, "b": Y}), {}, "several targets"),
        (X, Y[1:], {}, "X has 120 rows, but y has 119 values"),
        (X, Y, {"weights": [1.0, 2.0]}, "but weights has 2 values"),
        (X, Y, {"cluster": ["firm"]}, 'no column "firm"'),
        (X, Y, {"target": "x1"}, "Leave out target"),
        (X, 3, {}, "formula"),
        (COLUMNS, ["y ~ x1"], {}, "one formula"),
        (sparse.csr_array(X), Y, {}, "sparse.*toarray"),
        (X[None], Y, {}, r"shape \(1, 120, 3\)"),
        (X + 1j, Y, {}, "complex"),
        ([[1, 2], [3]], [1, 2], {}, "rows differ in length"),
        (X[:, :0], Y, {}, "no columns"),
        ("shops.csv", Y, {}, "name its target"),
        (pd.DataFrame(X), pd.Series(Y, index=DAYS), {}, "index of y differs"),
        (pd.DataFrame(COLUMNS), pd.Series(Y, name="y"), {}, "Leave the target out"),
    ],
)
def test_refusals(features, target, options, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.fit(features, target, **options)
