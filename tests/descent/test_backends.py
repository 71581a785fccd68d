"""Every back end follows the native one, which test_updates.py holds to a plain NumPy loop."""

import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import coefficients, column, simulated, simulated_table

import leastwise as lw
from leastwise.core.spool import Spool
from leastwise.fitting.methods import descent

FRAME = simulated_table(203)
NEEDS = {"torch": ["torch"], "keras": ["keras", "tensorflow"], "mxnet": ["mxnet"], "jax": ["jax"]}
TENSORS = {
    "torch": lambda values: import_module("torch").tensor(values, requires_grad=True),
    "keras": lambda values: import_module("tensorflow").Variable(values),
    "mxnet": lambda values: import_module("mxnet").nd.array(values),
    "jax": lambda values: import_module("jax.numpy").array(values),
}


@pytest.fixture(
    params=[
        pytest.param(name, marks=pytest.mark.framework(*needs)) for name, needs in NEEDS.items()
    ]
)
def backend(request):
    return request.param


def assert_same_trajectory(backend, **options):
    ours = lw.fit(**options, solver="descent", backend="native")
    theirs = lw.fit(**options, solver="descent", backend=backend)
    assert_allclose(column(theirs, "standardised"), column(ours, "standardised"), rtol=1e-9)
    assert_allclose(theirs.history["train_rmse"], ours.history["train_rmse"], rtol=1e-9)


def test_marketing(backend, data):
    assert_same_trajectory(
        backend,
        data=data / "marketing.csv",
        target="sales",
        batch_size=10,
        learning_rate=0.013,
        stop="never",
        epochs=20,
    )


def test_seoul(backend, seoul):
    train = seoul["data"].assign(w=np.arange(6132) % 3 + 0.5)
    held = {name: seoul[name].assign(w=1) for name in ("validation", "test")}
    assert_same_trajectory(
        backend,
        **seoul | held | {"data": train},
        weights="w",
        batch_size=128,
        learning_rate=0.007,
        momentum=0.7,
        stop="direct",
    )


@pytest.mark.parametrize(
    "options",
    [
        {
            "batch_size": 20,
            "learning_rate": 0.03,
            "momentum": 0.3,
            "weights": "w",
            "penalty": "ridge",
            "strength": 0.07,
            "stop": "never",
            "epochs": 6,
        },
        {
            "batch_size": 1,
            "learning_rate": 0.003,
            "no_intercept": True,
            "stop": "never",
            "epochs": 2,
        },
        {"batch_size": 29, "learning_rate": 0.03, "weights": "w", "stop": "never", "epochs": 3},
        {"batch_size": 20, "penalty": "ridge", "strength": 0.07, "stop": "never", "epochs": 9},
        {"learning_rate": 0.2},
        {},
    ],
)
def test_one_seed_gives_one_trajectory(backend, options):
    assert_same_trajectory(backend, data=FRAME, target="y", **options)


def test_batches_span_chunks_on_disk(backend, monkeypatch):
    def in_chunks(*arguments):
        block = read_rows(*arguments).block
        return Spool(block[start : start + 70] for start in range(0, len(block), 70))

    read_rows = descent._read_training_rows
    monkeypatch.setattr(descent, "_read_training_rows", in_chunks)
    assert_same_trajectory(
        backend, data=FRAME, target="y", batch_size=30, learning_rate=0.03, stop="never", epochs=1
    )


def test_momentum_starts_from_the_last_gradient_of_steps_without_it(backend):
    X, y = simulated(60, 3)
    row_weights = np.arange(60) % 3  # some are zero
    reached = []
    for name in ("native", backend):
        model = lw.GradientDescentRegressor(batch_size=8, learning_rate=0.05, backend=name)
        model.partial_fit(X, y, row_weights)
        model.set_params(momentum=0.9).partial_fit(X, y, row_weights)
        reached.append(coefficients(model))
    assert_allclose(reached[1], reached[0], rtol=1e-9)


@pytest.mark.framework("keras", "tensorflow")
def test_keras_keeps_its_trajectory_when_it_compiles(monkeypatch):
    module = import_module("leastwise.descent.backends.keras")
    monkeypatch.setattr(module, "STEPS_BEFORE_COMPILING", 30)
    module._traced_steps.cache_clear()
    options = {"batch_size": 20, "learning_rate": 0.03, "momentum": 0.3, "stop": "never"}

    assert_same_trajectory("keras", data=FRAME, target="y", epochs=3, **options)
    assert module._traced_steps.cache_info().currsize == 1
    assert_same_trajectory("keras", data=FRAME, target="y", epochs=6, **options)
    assert module._traced_steps.cache_info().currsize == 2


def test_divergence_is_reported_alike(backend):
    refusals = []
    for name in ("native", backend):
        with pytest.raises(lw.DivergenceError) as refusal:
            lw.fit(FRAME, target="y", backend=name, batch_size=10, learning_rate=1.7)
        refusals.append(str(refusal.value))
    assert refusals[0] == refusals[1]


def test_a_sweep(backend):
    grid = {"target": "y", "batch_sizes": [30], "learning_rates": [0.03, 0.2, 1e30], "epochs": 40}
    ours = lw.sweep(FRAME, **grid, backend="native").runs
    theirs = lw.sweep(FRAME, **grid, backend=backend).runs
    assert theirs[["status", "epochs"]].equals(ours[["status", "epochs"]])
    assert_allclose(theirs.train_rmse[:2], ours.train_rmse[:2], rtol=1e-9)


@pytest.mark.parametrize("kind", ["LinearRegression", "GradientDescentRegressor"])
def test_estimators_take_tensors(backend, kind):
    X, y = (values.astype(np.float32) for values in simulated(60, 3))
    estimator = getattr(lw, kind)
    options = {} if kind == "LinearRegression" else {"backend": backend}
    tensor = TENSORS[backend]
    model = estimator(**options).fit(tensor(X), tensor(y), tensor(y**2))
    plain = estimator().fit(X, y, y**2)
    assert_allclose(coefficients(model), coefficients(plain), rtol=1e-6)
    assert model.score(tensor(X), tensor(y)) == pytest.approx(plain.score(X, y))


def test_an_absent_device_is_an_error(backend):
    with pytest.raises(lw.OptionError, match="cuda:99"):
        lw.fit(FRAME, target="y", backend=backend, device="cuda:99")


def test_the_frameworks_settings_are_left_alone(backend):
    def settings():
        module = import_module(backend)
        return {
            "torch": lambda: (
                module.get_default_dtype(),
                module.is_grad_enabled(),
                module.get_num_threads(),
                module.get_rng_state().tolist(),
            ),
            "keras": lambda: (module.config.floatx(), module.config.dtype_policy().name),
            "mxnet": lambda: (module.autograd.is_recording(), module.is_np_array()),
            "jax": lambda: module.config.jax_enable_x64,
        }[backend]()

    before = settings()
    lw.fit(FRAME, target="y", backend=backend)
    assert settings() == before


@pytest.mark.framework("torch")
def test_torch_trains_inside_the_callers_inference_mode():
    with import_module("torch").inference_mode():
        model = lw.fit(FRAME, target="y", backend="torch")
        assert model.to_dict()["descent"]["status"] == "converged"


def test_a_missing_framework_comes_with_its_install_command(monkeypatch, run):
    monkeypatch.setattr("leastwise.support.optional.find_spec", lambda _: None)
    status, _, errors = run("fit", "unread.csv", "--target", "y", "--backend", "keras")
    assert status == 2
    assert "pip install keras tensorflow" in errors


def test_no_framework_is_imported_unasked():
    script = (
        "import sys, leastwise as lw\n"
        "lw.fit({'x': [1, 2, 4], 'y': [1, 3, 4]}, 'y ~ x', solver='descent')\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {*NEEDS, "tensorflow"} & set(loaded)
