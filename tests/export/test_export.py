"""Each export, run where it is meant to run, against `predict`."""

import sqlite3
import zipfile
from importlib import import_module

import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import simulated_table

import leastwise as lw

AWKWARD = "O'Brien\"; --"
FRAME = (
    simulated_table(240)
    .replace({"zone": {"north": AWKWARD}})
    .rename(columns={"area": 'floor "m²"; --'})
)
FRAME.loc[::17, "zone"] = None
FRAME["day"] += pd.to_timedelta(FRAME.index * 3607 % 86400, unit="s")
AREA = '`floor "m²"; --`'
FORMULAS = [
    "y ~ .",
    f"log(y + 3) ~ zone * log10(price) + powers({AREA}, 2) + C(w):C(sale) - 1",
    f"boxcox(y) ~ boxcox(price):sqrt({AREA}) + I(w / price) + log(w + 1) + day",
    "sqrt(y) ~ price",
    "log2(y) ~ price",
    "exp(y / 100) ~ spline(price, 3) + I(w > 1) + year(day)",
    "scale(5 - y) ~ poly(price, 2):sale + abs(w - price)",
]


@pytest.fixture(params=FORMULAS, scope="module")
def model(request):
    return lw.fit(FRAME, request.param)


def in_duckdb(expression, rows):
    return duckdb.connect().execute(f"SELECT {expression} FROM rows").fetchall()


def in_sqlite(expression, rows):
    connection = sqlite3.connect(":memory:")
    rows.to_sql("rows", connection)
    return connection.execute(f"SELECT {expression} FROM rows").fetchall()


@pytest.mark.parametrize("engine", [in_duckdb, in_sqlite])
class TestSql:
    def test_it_matches_predict_and_its_gaps(self, model, engine):
        rows = FRAME.copy()
        rows.loc[1, "zone"] = "moon"
        rows.loc[2, "price"] = np.nan
        rows.loc[3, "zone"] = " SOUTH "
        selected = np.array(engine(model.export("sql"), rows), float)
        assert_allclose(selected[:, 0], model.predict(rows).prediction, rtol=1e-9)

    def test_imputed_numbers_plain_dates_and_many_terms(self, engine):
        dates = pd.date_range("1899-12-01", "2101-03-01", periods=1300).date
        numbers = np.random.default_rng(0).normal(size=(1300, 1100))
        rows = pd.DataFrame(numbers).add_prefix("x").assign(day=dates)
        rows.loc[::5, "x1"] = np.nan
        model = lw.fit(rows, target="x0", missing="impute", penalty="ridge", strength=1, folds=0)
        selected = np.ravel(engine(model.export("sql"), rows))
        assert_allclose(selected, model.predict(rows).prediction, atol=1e-12)


@pytest.mark.framework("onnx", "onnxruntime")
def test_onnx(model, tmp_path):
    onnx = import_module("onnx")
    onnxruntime = import_module("onnxruntime")
    path = tmp_path / "m.onnx"
    onnx.checker.check_model(model.export("onnx", path), full_check=True)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    (predicted,) = session.run(None, {"terms": model.design_matrix(FRAME)})
    assert_allclose(predicted[:, 0], model.predict(FRAME).prediction, rtol=1e-9)


@pytest.mark.framework("torch")
def test_torch(model, tmp_path):
    torch = import_module("torch")
    terms = torch.tensor(model.design_matrix(FRAME))
    path = tmp_path / "m.pt2"
    exported = model.export("torch", path)
    loaded = torch.export.load(path).module()
    for module in (exported, loaded):
        assert_allclose(module(terms).detach()[:, 0], model.predict(FRAME).prediction, rtol=1e-9)
        module(terms[:1]).sum().backward()
        assert all(parameter.grad.any() for parameter in module.parameters())
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            assert not archive.read(name).startswith((b"PK", b"\x80\x02")), "a pickle"


@pytest.mark.framework("keras", "tensorflow")
def test_keras(model, tmp_path):
    keras = import_module("keras")
    terms = model.design_matrix(FRAME)
    path = tmp_path / "m.keras"
    exported = model.export("keras", path)
    loaded = keras.saving.load_model(path)
    for network in (exported, loaded):
        predicted = network.predict_on_batch(terms)
        assert_allclose(predicted[:, 0], model.predict(FRAME).prediction, rtol=1e-9)
    before = loaded.get_weights()[0]
    loaded.compile(keras.optimizers.Adam(1e-9), "mse")
    loaded.train_on_batch(terms, FRAME.y.to_numpy() + 1)
    assert not np.array_equal(loaded.get_weights()[0], before)


def test_the_command(run, tmp_path):
    saved = tmp_path / "m.json"
    model = lw.fit(FRAME, "y ~ zone", save=saved)
    _, output, _ = run("export", saved, "--to", "sql")
    assert output == model.export("sql") + "\n"
    _, _, errors = run("export", saved, "--to", "sql", "--output", saved)
    assert "is an input" in errors
    _, _, errors = run("export", saved, "--to", "onx")
    assert 'Did you mean "onnx"' in errors


def test_what_a_format_cannot_express_is_refused_by_name():
    with pytest.raises(lw.OptionError, match="onnx cannot express a model with no terms"):
        lw.fit(FRAME, "y ~ 1").export("onnx")
    with pytest.raises(lw.OptionError, match="SQL cannot express"):
        lw.fit(FRAME.replace({"zone": {"south": "a\0b"}}), "y ~ zone").export("sql")
