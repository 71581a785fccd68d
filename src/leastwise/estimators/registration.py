"""Making the classes known to libraries that go by an estimator's type, and not by what it does."""

from functools import partial
from types import ModuleType

from leastwise.support.after_import import after_import

ONNX_ALIAS = "LeastwiseLinearRegressor"


def register(estimator_type: type) -> None:
    """Each library is told when it is imported, so that one which is never used costs nothing."""
    after_import("skl2onnx", partial(_add_onnx_converter, estimator_type))
    if estimator_type.__name__ == "LinearRegression":
        after_import("sklearn.linear_model", partial(_count_as_least_squares, estimator_type))


def _add_onnx_converter(estimator_type: type, skl2onnx: ModuleType) -> None:
    """skl2onnx's own converter of linear models reads only `coef_` and `intercept_`."""
    from skl2onnx.common.shape_calculator import calculate_linear_regressor_output_shapes
    from skl2onnx.operator_converters.linear_regressor import convert_sklearn_linear_regressor

    skl2onnx.update_registered_converter(
        estimator_type,
        ONNX_ALIAS,
        calculate_linear_regressor_output_shapes,
        convert_sklearn_linear_regressor,
    )


def _count_as_least_squares(estimator_type: type, linear_model: ModuleType) -> None:
    """`RANSACRegressor` has a default `min_samples` only for an instance of scikit-learn's."""
    linear_model.LinearRegression.register(estimator_type)
