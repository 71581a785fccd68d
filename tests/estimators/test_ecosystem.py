"""The classes in other libraries' hands: saved, converted, and inside meta-estimators."""

import copy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingRegressor, StackingRegressor
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import RANSACRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import leastwise as lw

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(61, 4))  # simulated
y = X @ [3, -2, 1, 0] + 5 + RANDOM.normal(size=61) / 3
Y = np.column_stack([y, X[:, 3] - y])

NAMESAKES = [
    lw.LinearRegression(),
    lw.Ridge(),
    lw.RidgeCV(),
    lw.Lasso(0.1, tol=1e-12),
    lw.ElasticNet(0.1, tol=1e-12),
    lw.LassoCV(alphas=4, cv=3, tol=1e-12),
    lw.ElasticNetCV(alphas=4, cv=3, tol=1e-12),
    lw.HuberRegressor(),
    lw.QuantileRegressor(alpha=0.01),
]
MODELS = [*NAMESAKES, lw.GradientDescentRegressor()]
STREAMING = [lw.LinearRegression, lw.Ridge, lw.GradientDescentRegressor]


def name_of(model):
    return type(model).__name__


def full_name(model):
    return f"{type(model).__module__}.{name_of(model)}"


every_model = pytest.mark.parametrize("model", MODELS, ids=name_of)


def test_every_class_is_tested():
    classes = {name for name in lw.__all__ if hasattr(getattr(lw, name), "get_params")}
    assert classes == set(map(name_of, MODELS))


@pytest.mark.framework("skops")
@every_model
def test_skops_must_trust_only_the_class(model):
    from skops import io

    fitted = clone(model).fit(X, y)
    saved = io.dumps(fitted)
    assert io.get_untrusted_types(data=saved) == [full_name(model)]
    assert_array_equal(io.loads(saved, trusted=[type(model)]).predict(X), fitted.predict(X))
    assert io.loads(io.dumps(model), trusted=[type(model)]).get_params() == model.get_params()


@pytest.mark.framework("skops")
@pytest.mark.parametrize("estimator", STREAMING)
def test_skops_saves_moments_only_if_partial_fit_built_them(estimator):
    from skops import io

    loaded = io.loads(io.dumps(estimator().fit(X, y)), trusted=[estimator])
    assert loaded._kept.moments is None
    assert getattr(loaded, "_extremes", None) is None

    streamed = estimator().partial_fit(X[:30], y[:30])
    resumed = io.loads(io.dumps(streamed), trusted=[estimator])
    assert_array_equal(resumed.partial_fit(X, y).coef_, streamed.partial_fit(X, y).coef_)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_in_memory_can_take_more_rows(duplicate):
    twin = duplicate(lw.Ridge().fit(X[:30], y[:30])).partial_fit(X[30:], y[30:])
    assert_allclose(twin.coef_, linear_model.Ridge().fit(X, y).coef_)


@pytest.mark.framework("mlflow", "skops")
@every_model
def test_mlflow_saves_and_loads(model, tmp_path, monkeypatch):
    import mlflow.sklearn

    monkeypatch.chdir(tmp_path)
    fitted = clone(model).fit(X, y)
    mlflow.sklearn.save_model(
        fitted,
        "model",
        serialization_format="skops",
        skops_trusted_types=[full_name(model)],
        pip_requirements=[],
    )
    assert_array_equal(mlflow.sklearn.load_model("model").predict(X), fitted.predict(X))


def assert_converts(fitted, dtype=np.float32):
    import onnxruntime
    import skl2onnx

    graph = skl2onnx.to_onnx(fitted, X[:1].astype(dtype)).SerializeToString()
    (predicted,) = onnxruntime.InferenceSession(graph).run(None, {"X": X.astype(dtype)})
    expected = fitted.predict(X).reshape(len(X), -1)
    assert_allclose(predicted, expected, atol=200 * np.finfo(dtype).eps)


@pytest.mark.framework("skl2onnx", "onnxruntime")
@every_model
def test_skl2onnx_converts_it_alone_and_in_a_pipeline(model):
    assert_converts(clone(model).fit(X, y))
    assert_converts(clone(model).fit(X, y), np.float64)
    assert_converts(make_pipeline(StandardScaler(), clone(model)).fit(X, y))


@pytest.mark.framework("skl2onnx", "onnxruntime")
def test_skl2onnx_converts_several_targets_and_meta_estimators():
    assert_converts(lw.Ridge().fit(X, Y))
    assert_converts(lw.Ridge(fit_intercept=False).fit(X, y))
    assert_converts(GridSearchCV(lw.Ridge(), {"alpha": [1, 2]}, cv=2).fit(X, y))
    assert_converts(RANSACRegressor(lw.LinearRegression(), random_state=0).fit(X, y))
    assert_converts(StackingRegressor([("a", lw.Ridge())], lw.RidgeCV(), cv=2).fit(X, y))


@pytest.mark.framework("skl2onnx")
def test_skl2onnx_does_not_take_a_users_subclass_for_a_linear_model():
    import skl2onnx

    class Clipped(lw.Ridge):
        def predict(self, X):
            return super().predict(X).clip(0)

    with pytest.raises(RuntimeError, match="Unable to find a shape calculator"):
        skl2onnx.to_onnx(Clipped().fit(X, y), X)


@pytest.mark.framework("skl2onnx")
def test_either_package_may_be_imported_first():
    script = """
import importlib.util, sys
import numpy as np
from leastwise import LinearRegression

X = np.random.default_rng(0).normal(size=(30, 2))
before = LinearRegression().fit(X, X[:, 0])
assert importlib.util.find_spec("skl2onnx") and "skl2onnx" not in sys.modules

from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType
from sklearn.linear_model import RANSACRegressor
from leastwise import HuberRegressor

for model in before, HuberRegressor().fit(X, X[:, 0]), RANSACRegressor(before).fit(X, X[:, 0]):
    convert_sklearn(model, initial_types=[("X", FloatTensorType([None, 2]))])
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_ransac_needs_min_samples_only_where_it_does_with_scikit_learns():
    spoilt = y + 50 * (np.arange(len(y)) % 7 == 0)
    ours = RANSACRegressor(lw.LinearRegression(), random_state=0).fit(X, spoilt)
    theirs = RANSACRegressor(random_state=0).fit(X, spoilt)
    assert_array_equal(ours.inlier_mask_, theirs.inlier_mask_)
    assert_allclose(ours.estimator_.coef_, theirs.estimator_.coef_)
    with pytest.raises(ValueError, match="min_samples"):
        RANSACRegressor(lw.Ridge()).fit(X, y)


META_ESTIMATORS = {
    "ransac": lambda model: RANSACRegressor(model, min_samples=31, max_trials=2, random_state=0),
    "rfe": lambda model: RFE(model, n_features_to_select=2),
    "select": lambda model: make_pipeline(SelectFromModel(model), linear_model.Ridge()),
    "target": lambda model: TransformedTargetRegressor(model, transformer=StandardScaler()),
    "outputs": MultiOutputRegressor,
    "bagging": lambda model: BaggingRegressor(model, n_estimators=2, random_state=0),
    "stacking": lambda model: StackingRegressor([("a", model)], model, cv=2),
}


@pytest.mark.parametrize("kind", META_ESTIMATORS)
@every_model
def test_a_meta_estimator_predicts_as_with_scikit_learns(model, kind):
    if isinstance(model, lw.GradientDescentRegressor):
        peer = linear_model.LinearRegression()
        tolerance = 0.05  # it stops within a tenth of a standard error
    else:
        parameters = model.get_params()
        parameters.pop("penalty_factors", None)
        peer = getattr(linear_model, name_of(model))(**parameters)
        tolerance = 1e-3 if isinstance(model, lw.HuberRegressor) else 1e-7
    wrap = META_ESTIMATORS[kind]
    target = Y if kind == "outputs" else y
    expected = wrap(peer).fit(X, target).predict(X)
    assert_allclose(wrap(model).fit(X, target).predict(X), expected, atol=tolerance)


@every_model
@pytest.mark.parametrize("form", [np.array, list, sparse.csr_array])
def test_it_predicts_from_coefficients_set_by_hand(model, form):
    model = clone(model)
    model.coef_ = [2, -1]
    model.intercept_ = 0.5
    assert_array_equal(model.predict(form([[1, 1], [3, 0]])), [1.5, 6.5])
    assert not hasattr(model, "n_features_in_")
    with pytest.raises(ValueError, match="X has 3 features, but coef_ has shape"):
        model.predict(form([[1, 2, 3]]))


def test_several_targets_may_be_set_by_hand():
    model = lw.LinearRegression()
    model.coef_ = [[1, 0], [1, 1], [0, 2]]
    model.intercept_ = [0, 10, 20]
    assert_array_equal(model.predict(pd.DataFrame([[1, 2]])), [[1, 13, 24]])
