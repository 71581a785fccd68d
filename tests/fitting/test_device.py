"""`fit` with a device. "cpu:0" is a framework's processor, and takes a GPU's route."""

import json

import nist
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import W, column, correct_digits, simulated_table, table

import leastwise as lw
from leastwise.core import passes
from leastwise.core.accumulators.device import DeviceAccumulator
from leastwise.core.devices import finding

pytestmark = pytest.mark.framework("torch")


@pytest.fixture
def passes_made(monkeypatch):
    """For each set of rows that the device measures, whether it does so precisely."""
    made = []
    measure = DeviceAccumulator.measure

    def recorded(accumulator, rows):
        made.append(accumulator.precise)
        return measure(accumulator, rows)

    monkeypatch.setattr(DeviceAccumulator, "measure", recorded)
    monkeypatch.setattr(passes, "ALWAYS_PRECISE_WORK", 0)
    return made


def test_a_device_alone_means_a_direct_fit(passes_made):
    model = lw.fit(
        table(w=W), "y ~ a", weights="w", weight_kind="frequency", std_errors="hc3", device="cpu:0"
    )
    assert passes_made
    assert_allclose(column(model), [12051 / 1592, 6371 / 1592], rtol=1e-13)
    assert column(model, "std_error")[1] == pytest.approx(0.34753481)


def test_the_precise_pass_is_made_there_too(data, passes_made):
    X, y, certified = nist.load(data, "Wampler5")
    columns = {f"x{at}": values for at, values in enumerate(X.T)}
    model = lw.fit({**columns, "y": y}, target="y", device="cpu:0")
    assert set(passes_made) == {False, True}
    assert correct_digits(column(model), certified["coef"]) >= certified["coef_digits"]


@pytest.mark.parametrize(
    "options", [{}, {"penalty": "lasso"}, {"solver": "direct", "split": [0.8, 0.2]}]
)
def test_categories_penalties_and_splits(passes_made, options):
    frame = simulated_table(300)
    frame["shop"] = [f"s{number}" for number in np.arange(300) % 40]
    on_device = lw.fit(frame, target="sale", device="cpu:0", **options)
    assert passes_made
    assert_allclose(column(on_device), column(lw.fit(frame, target="sale", **options)), atol=1e-8)


def test_the_command(run, write, passes_made):
    path = write("a,y\n1,2\n2,4\n3,7\n4,8\n")
    status, output, _ = run("fit", path, "y ~ a", "--device", "cpu:0", "--json")
    assert status == 0
    assert passes_made
    assert json.loads(output)["coefficients"][1]["estimate"] == pytest.approx(2.1)


def test_with_a_back_end_it_means_descent(passes_made):
    lw.fit(table(), "y ~ a", backend="torch", device="cpu:0")
    assert not passes_made


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a", {"device": "cuda:99"}, "no device .cuda:99. for float64 here .torch: "),
        ("y ~ a", {"device": ""}, "no device"),
        ("y ~ a", {"device": 0}, "no device"),
        ("y ~ a", {"device": "meta"}, "no float64 arithmetic"),
        ("y ~ a", {"device": "cuda:x"}, "a whole number"),
        ("y ~ a", {"device": "cpu:0", "loss": "huber"}, "cannot be used with --device"),
        ("y ~ a | b", {"device": "cpu:0"}, "--device cannot be used with absorbed effects"),
        ("y ~ a", {"device": "cpu:0", "epochs": 3}, "use --backend torch or jax"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(lw.OptionError, match=message):
        lw.fit(table(), formula, **options)


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setattr(finding, "find_spec", lambda name: None)
    with pytest.raises(lw.MissingLibraryError, match="needs PyTorch, CuPy or JAX"):
        lw.fit(table(), "y ~ a", device="cuda:98")
