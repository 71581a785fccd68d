"""A trainable float64 Keras model, of standard layers only."""

from pathlib import Path

import keras
import numpy as np

from leastwise.design.inverses import Operation
from leastwise.errors import OptionError
from leastwise.postfit.fitted_statistic import predicted_statistic
from leastwise.results import Result

FUNCTIONS = {
    "add": keras.ops.add,
    "multiply": keras.ops.multiply,
    "maximum": keras.ops.maximum,
    "power": keras.ops.power,
}


def build(result: Result) -> keras.Model:
    """A dense layer on the design matrix, followed by the inverse of the target's transform."""
    backend = keras.backend.backend()
    if backend != "tensorflow":
        raise OptionError(
            f"Keras on {backend} would round the model to float32. Set KERAS_BACKEND=tensorflow."
        )
    design = result.design
    terms = keras.Input((len(result.slopes),), dtype="float64", name="terms")
    linear = keras.layers.Dense(
        units=1,
        use_bias=design.intercept,
        kernel_initializer="zeros",
        dtype="float64",
        name="linear",
    )
    values = linear(terms)  # the layer has no weights to set until it has been called
    weights = [result.slopes[:, None]]
    if design.intercept:
        weights.append(np.array([result.intercept]))
    linear.set_weights(weights)

    for operation in design.encoding.target.portable_inverse():
        values = _apply(operation, values)
    name = " ".join(filter(None, ["leastwise", predicted_statistic(result)]))
    model = keras.Model(terms, values, name=name.replace(" ", "_"))
    model.dtype_policy = "float64"
    return model


def write(model: keras.Model, path: Path) -> None:
    model.save(path)


def _apply(operation: Operation, values: keras.KerasTensor) -> keras.KerasTensor:
    if operation.name == "exp":
        return keras.ops.exp(values)
    if operation.name == "log":
        return keras.ops.log(values)
    return FUNCTIONS[operation.name](values, np.array(operation.operand))
