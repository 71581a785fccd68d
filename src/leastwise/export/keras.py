"""A trainable float64 Keras model, of standard layers only."""

from pathlib import Path
from typing import Any

import keras
import numpy as np

from leastwise.errors import OptionError
from leastwise.export.inverse import inverse_operations
from leastwise.results import Result


def build(result: Result) -> Any:
    if keras.backend.backend() != "tensorflow":
        raise OptionError(
            f"Keras on {keras.backend.backend()} would round the model to float32. Set KERAS_BACKEND=tensorflow."
        )
    terms = keras.Input((len(result.slopes),), dtype="float64", name="terms")
    linear = keras.layers.Dense(
        1,
        use_bias=result.design.intercept,
        kernel_initializer="zeros",
        dtype="float64",
        name="linear",
    )
    values = linear(terms)
    linear.set_weights(
        [result.slopes[:, None], np.array([result.intercept])][: 1 + result.design.intercept]
    )
    for name, number in inverse_operations(result.design.encoding.target):
        operation = getattr(keras.ops, name)
        values = operation(values) if name == "exp" else operation(values, np.array(number))
    model = keras.Model(terms, values, name="leastwise")
    model.dtype_policy = "float64"
    return model


def write(model: Any, path: Path) -> None:
    model.save(path)
