"""Fits where the arrays are. On the processor, they take the route that a GPU's arrays take."""

from contextlib import suppress
from importlib import import_module
from unittest import SkipTest

import array_api_strict as strict
import nist
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import AB, A, B, E, W, Y, correct_digits, exact_fit, simulated
from sklearn import config_context, linear_model
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, StratifiedKFold
from sklearn.utils import estimator_checks

import leastwise as lw
from leastwise.core import passes
from leastwise.core.devices import decompositions
from leastwise.core.devices import device as devices
from leastwise.support.tensors import from_tensor

TORCH = pytest.param("torch", marks=pytest.mark.framework("torch"))
JAX = pytest.param("jax", marks=pytest.mark.framework("jax"))
ESTIMATORS = [
    lw.LinearRegression(),
    lw.Ridge(),
    lw.Lasso(0.1),
    lw.ElasticNet(0.1),
    lw.RidgeCV(),
    lw.LassoCV(alphas=5, eps=0.1),
    lw.ElasticNetCV(alphas=5, eps=0.1),
]


def put(values, library="strict", device="device1"):
    """The strict library's pretend device refuses every conversion but an explicit move."""
    if library == "strict":
        return strict.asarray(np.array(values), device=strict.Device(device))
    if library == "torch":
        return import_module("torch").tensor(np.array(values))
    with import_module("jax").enable_x64(True):
        return import_module("jax.numpy").asarray(values)


def found(model):
    return np.append(from_tensor(model.intercept_), from_tensor(model.coef_))


@pytest.fixture
def dispatch(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    with config_context(array_api_dispatch=True):
        yield


@pytest.fixture(autouse=True)
def downloads(monkeypatch):
    """The shape of each array that comes from a device to the host."""
    shapes = []
    download = devices.Device.download

    def recorded(device, array):
        shapes.append(tuple(array.shape))
        return download(device, array)

    monkeypatch.setattr(devices.Device, "download", recorded)
    return shapes


@pytest.fixture
def far_away(monkeypatch):
    """Treat CPU tensors as a GPU's are: out of NumPy's reach, even with dispatch off."""
    monkeypatch.setattr(devices.Device, "is_host", False)
    monkeypatch.setattr("leastwise.estimators.placement._is_plainly_on_host", lambda X: False)


@pytest.fixture
def fast_pass_first(monkeypatch):
    """Small data is treated as large data is: in several stretches, and in float64 first."""
    monkeypatch.setattr(passes, "ALWAYS_PRECISE_WORK", 0)
    monkeypatch.setattr(devices, "PROCESSOR_CELLS", 1 << 14)


def shapes_given_to(monkeypatch, array_type, name):
    """The shapes of the arrays on which this method of the library's own is called."""
    shapes = []
    method = getattr(array_type, name)

    def recorded(array, *arguments):
        shapes.append(tuple(array.shape))
        return method(array, *arguments)

    monkeypatch.setattr(array_type, name, recorded)
    return shapes


def largest(shapes):
    return max(np.prod(shape) for shape in shapes)


@pytest.mark.parametrize("library", ["strict", TORCH])
@pytest.mark.parametrize(
    ("name", "copies"),
    [*((name, 1) for name in nist.NAMES), ("Filip", 300), ("Longley", 3000), ("Wampler5", 3000)],
)
@pytest.mark.usefixtures("far_away")
def test_nist(data, downloads, library, name, copies):
    X, y, certified = nist.load(data, name)
    model = lw.LinearRegression(fit_intercept=certified["intercept"])
    model.fit(put(np.tile(X, (copies, 1)), library), put(np.tile(y, copies), library))
    assert downloads
    coefficients = found(model) if certified["intercept"] else model.coef_
    assert correct_digits(coefficients, certified["coef"]) >= certified["coef_digits"]


U = 2015 + A
COUNT = np.arange(4000)
NARROW = np.column_stack([4e6 + COUNT % 10, COUNT % 7]).astype(np.float32)
CASES = {
    "units": (np.column_stack([A, B * 1e7]), Y, [22393 / 5032, 4357 / 1258, 2561 / 2516e7]),
    "timestamp": ((1750000000 + 60 * A)[:, None], Y, [-25812497651 / 252, 59 / 1008]),
    "cubic": (
        np.column_stack([U, U**2, U**3]),
        (A - 4) ** 3 + E,
        [-7855796795, 3595265701 / 308, -254391 / 44, 21 / 22],
    ),
    "float32": (NARROW, 3 * (COUNT % 10) + 2 * (COUNT % 7), [-12000000, 3, 2]),
    "constant": (np.full((7, 1), 0.1), Y[:7], [164 / 7, 0]),
}


@pytest.mark.parametrize("library", ["strict", TORCH])
@pytest.mark.parametrize("case", CASES)
@pytest.mark.usefixtures("far_away", "fast_pass_first")
def test_units_origin_and_dtype_do_not_change_the_fit(library, case):
    X, y, expected = CASES[case]
    model = lw.LinearRegression().fit(put(X, library), put(y, library))
    assert_allclose(found(model), expected, rtol=1e-12)


def test_penalties_and_weights_against_rational_arithmetic():
    ridge = lw.Ridge(2).fit(put(AB), put(Y), put(W))
    assert_allclose(found(ridge), [1078851 / 236485, 822692 / 236485, 45077 / 47297], rtol=1e-13)
    lasso = lw.Lasso(0.1).fit(put(np.column_stack([A + 100, B])), put(Y))
    assert_allclose(found(lasso), [-8551947 / 25160, 21669 / 6290, 2529 / 2516], rtol=1e-11)
    assert lw.LassoCV(cv=2).fit(put(AB), put(Y), put(W)).alphas_[0] == pytest.approx(6371 / 361)


@given(st.integers(0, 10_000), st.booleans(), st.sampled_from([0, 0.5]))
def test_any_weights_against_rational_arithmetic(seed, intercept, alpha):
    X, y = simulated(12, 3, seed)
    weights = np.random.default_rng(seed).integers(0, 4, 12)
    expected = exact_fit(X, y, weights, intercept, alpha)
    assume(expected is not None)
    model = lw.Ridge(alpha, fit_intercept=intercept).fit(put(X), put(y), put(weights))
    assert_allclose(found(model) if intercept else model.coef_, expected, rtol=1e-11)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("library", ["strict", TORCH])
@pytest.mark.usefixtures("dispatch", "fast_pass_first")
def test_nothing_as_long_as_the_rows_comes_to_the_host(monkeypatch, estimator, library):
    X, y = simulated(5000, 4)
    weights = np.arange(5000) % 3
    expected = clone(estimator).fit(X, y, weights)
    arrays = [put(array, library) for array in (X, y, weights)]
    way_out = "to_device" if library == "strict" else "numpy"
    downloads = shapes_given_to(monkeypatch, type(arrays[0]), way_out)
    model = clone(estimator).fit(*arrays)
    predictions = model.predict(arrays[0])
    score = model.score(*arrays)
    assert largest(downloads) < 200
    assert len(downloads) < 25
    assert predictions.device == model.coef_.device == arrays[0].device
    assert_allclose(from_tensor(predictions), expected.predict(X), atol=1e-10)
    assert score == pytest.approx(expected.score(X, y, weights), rel=1e-12)


@pytest.mark.parametrize("targets", [2, 40])
@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "RidgeCV"])
@pytest.mark.parametrize("precise_from", [0, np.inf])
def test_several_targets_against_scikit_learn(monkeypatch, downloads, targets, name, precise_from):
    monkeypatch.setattr(passes, "ALWAYS_PRECISE_WORK", precise_from)
    X, y = simulated(1700, 3)
    random = np.random.default_rng(1)
    y = y[:, None] + random.normal(size=(1700, targets))
    weights = random.uniform(size=1700)
    model = getattr(lw, name)().fit(put(X), put(y), put(weights))
    expected = getattr(linear_model, name)().fit(X, y, weights)
    assert max(max(shape, default=0) for shape in downloads) < 50
    assert_allclose(found(model), found(expected), rtol=1e-10)
    assert model.score(put(X), put(y)) == pytest.approx(expected.score(X, y))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_more_columns_than_rows(downloads, estimator):
    X, _ = simulated(90, 600)
    y = 5 * X[:, 0] - 3 * X[:, 1] + 1
    weights = 1.0 + np.arange(90) % 3
    model = clone(estimator).fit(put(X), put(y), put(weights))
    assert largest(downloads) < X.size / 2
    assert_allclose(found(model), found(clone(estimator).fit(X, y, weights)), atol=1e-9)


def test_many_candidates_on_a_device_are_not_taken_for_sparse(monkeypatch):
    monkeypatch.setattr("leastwise.solvers.screening.SPARSE_MATRIX_COLUMNS", 2)
    X, y = simulated(40, 200)
    expected = linear_model.Lasso(0.1, tol=1e-14, max_iter=100_000).fit(X, y)
    assert_allclose(found(lw.Lasso(0.1).fit(put(X), put(y))), found(expected), atol=1e-8)


def test_wide_rows_that_repeat_each_other():
    X, y = simulated(10, 200)
    X[1] = X[0]
    expected = linear_model.LinearRegression().fit(X, y)
    assert_allclose(found(lw.LinearRegression().fit(put(X), put(y))), found(expected), atol=1e-10)


@pytest.mark.parametrize(
    "cv",
    [3, KFold(3, shuffle=True, random_state=0), GroupKFold(3), ShuffleSplit(2, random_state=0)],
)
def test_splitters_leave_the_rows_on_the_device(downloads, cv):
    X, y = simulated(900, 3)
    groups = np.arange(900) % 7 if isinstance(cv, GroupKFold) else None
    model = lw.LassoCV(alphas=[0.1, 0.01], cv=cv).fit(put(X), put(y), groups=groups)
    splits = cv if groups is None else list(cv.split(X, y, groups))
    expected = linear_model.LassoCV(alphas=[0.1, 0.01], cv=splits, tol=1e-14).fit(X, y)
    assert largest(downloads) < 200
    assert_allclose(model.mse_path_, expected.mse_path_, rtol=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "neg_mean_absolute_error"},
        {"scoring": "neg_mean_absolute_error", "cv": 3},
        {"store_cv_results": True},
        {"cv": StratifiedKFold(3)},
        {"cv": 3},
    ],
)
@pytest.mark.parametrize("columns", [3, 200])
def test_ridges_other_ways_to_choose(options, columns):
    X, y = simulated(90, columns)
    y = np.sign(y)
    model = lw.RidgeCV(**options).fit(put(X), put(y))
    assert model.best_score_ == pytest.approx(linear_model.RidgeCV(**options).fit(X, y).best_score_)


def test_partial_fit_mixes_devices_and_ignores_rows_of_no_weight():
    model = lw.LinearRegression().partial_fit(put(AB[:4]), put(Y[:4])).partial_fit(AB[4:], Y[4:])
    model.partial_fit(put(AB), put(A), put(0 * W))
    assert_allclose(found(model), [22393 / 5032, 4357 / 1258, 2561 / 2516], rtol=1e-13)


@pytest.mark.parametrize("library", ["strict", TORCH])
@pytest.mark.parametrize("name", ["Ridge", "RidgeCV"])
@pytest.mark.parametrize("width", [30, 70])
@pytest.mark.usefixtures("far_away", "fast_pass_first")
def test_large_decompositions_are_made_on_the_device(monkeypatch, downloads, library, name, width):
    monkeypatch.setattr(decompositions, "DEVICE_FROM_WIDTH", 30)
    X, y = simulated(200, width)
    model = getattr(lw, name)().fit(put(X, library), put(y, library))
    assert downloads.count((width, width)) == (1 if name == "Ridge" else 2)
    assert_allclose(found(model), found(getattr(linear_model, name)().fit(X, y)), rtol=1e-9)


@pytest.mark.usefixtures("fast_pass_first")
def test_correlated_columns_are_corrected_from_the_rows_without_a_precise_pass(downloads):
    random = np.random.default_rng(0)
    X = random.integers(-9, 10, (600, 70)) + 200.0 * random.integers(-9, 10, (600, 1))
    slopes = random.integers(1, 9, 70)
    weights = random.uniform(size=600)
    model = lw.LinearRegression().fit(put(X), put(X @ slopes), put(weights))
    assert (71, 1) in downloads
    assert (2, 72, 72) not in downloads
    assert_allclose(model.coef_, slopes, rtol=1e-11)


@pytest.mark.parametrize("library", ["strict", TORCH, JAX])
def test_a_matrix_with_no_cholesky_factor_is_noticed(library):
    gram = np.ones((30, 30)) - np.eye(30)
    device = devices.Device.of(put(gram, library))
    with device.computing():
        assert decompositions.cholesky_on(device, gram) is None


@pytest.mark.framework("jax")
@pytest.mark.usefixtures("dispatch")
def test_jax_without_float64_is_still_summed_in_it(downloads):
    jax = import_module("jax")
    X, y, expected = CASES["float32"]
    with jax.enable_x64(False):
        X = jax.numpy.asarray(X[:500])
        model = lw.LinearRegression().fit(X, y[:500])
        assert model.coef_.dtype == model.predict(X).dtype == np.float32
        assert not jax.config.jax_enable_x64
    assert downloads
    assert found(model).tolist() == expected


@pytest.mark.usefixtures("dispatch")
def test_a_device_without_float64_is_fitted_on_the_host():
    X, y, expected = CASES["float32"]
    X = put(X, device="no_float64")
    model = lw.LinearRegression().fit(X, y)
    assert model.predict(X).device == X.device
    assert found(model).tolist() == expected


@pytest.mark.framework("torch")
@pytest.mark.usefixtures("dispatch")
def test_torchs_gradients_and_short_floats_change_nothing():
    torch = import_module("torch")
    X = torch.tensor(AB, dtype=torch.bfloat16, requires_grad=True)
    with torch.autocast("cpu"):
        model = lw.LinearRegression().fit(X, torch.tensor(Y, requires_grad=True))
        assert not model.predict(X).requires_grad
    assert_allclose(found(model), [22393 / 5032, 4357 / 1258, 2561 / 2516], rtol=1e-13)


@pytest.mark.parametrize("library", [TORCH, JAX])
def test_without_dispatch_cpu_tensors_are_read_as_numpy_arrays(downloads, library):
    model = lw.Ridge().fit(put(AB, library), put(Y, library))
    assert type(model.coef_) is type(model.predict(put(AB, library))) is np.ndarray
    assert not downloads


def test_without_dispatch_results_are_numpy_arrays_wherever_the_rows_are():
    model = lw.Ridge().fit(put(AB), Y.tolist(), put(W, device="device2"))
    assert type(model.coef_) is np.ndarray
    assert_allclose(model.predict(put(AB)), model.predict(AB))
    assert type(lw.HuberRegressor().fit(put(AB), put(Y)).predict(put(AB))) is np.ndarray


def test_cupy_arrays_are_fetched_by_the_classes_that_work_on_the_host():
    stand_in = type("ndarray", (), {"__module__": "cupy", "get": lambda self: AB})
    assert_allclose(
        found(lw.HuberRegressor().fit(stand_in(), Y)), found(lw.HuberRegressor().fit(AB, Y))
    )


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_scikit_learns_array_api_checks(monkeypatch, estimator):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    checks = estimator_checks.estimator_checks_generator(estimator)
    passed = 0
    for instance, check in checks:
        if "array_api" in check.func.__name__:
            with suppress(SkipTest):  # for a library or a device that is not here
                check(instance)
                passed += 1
    assert passed >= 4


def spoiled(array, place, value):
    copy = array.copy()
    copy[place] = value
    return copy


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((spoiled(AB, (5, 1), np.nan), Y), r"X contains NaN, first at \[5, 1\]"),
        ((AB, spoiled(Y, 3, np.inf)), r"y contains infinity, first at \[3\]"),
        ((spoiled(np.ones((8, 200)), (2, 150), np.inf), Y), r"infinity, first at \[2, 150\]"),
        ((AB, Y, spoiled(W, 2, -1)), r"sample_weight\[2\] is -1"),
        ((AB, Y, 0 * W), "Every sample_weight is zero"),
        ((AB, Y, W[:3]), "sample_weight has shape"),
        ((AB, Y[:5]), "inconsistent numbers of samples"),
        ((AB * 1e200, Y), "out of range"),
        ((AB * 1e-200, Y), "out of range"),
        ((A, Y), "Expected 2D array"),
        ((AB * 1j, Y), "Complex data"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(lw.DataError, match=message):
        lw.Ridge().fit(*map(put, arguments))


def test_bad_input_to_predict_and_score_is_named():
    model = lw.Ridge().fit(put(AB), put(Y))
    with pytest.raises(lw.DataError, match=r"X contains NaN, first at \[5, 1\]"):
        model.predict(put(spoiled(AB, (5, 1), np.nan)))
    with pytest.raises(lw.DataError, match="expecting 2 features"):
        model.predict(put(AB[:, :1]))
    with pytest.raises(lw.DataError, match="y contains NaN"):
        model.score(put(AB), put(spoiled(Y, 0, np.nan)))
