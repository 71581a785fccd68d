"""An ONNX graph in float64, from "terms" to "prediction"."""

import json
from pathlib import Path

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from leastwise.export.inverse import inverse_operations
from leastwise.results import Result

OPSET, IR_VERSION = 17, 8  # runtimes lag behind the library's own defaults
OPERATORS = {"add": "Add", "multiply": "Mul", "maximum": "Max", "power": "Pow", "exp": "Exp"}


def build(result: Result) -> ModelProto:
    steps = [("MatMul", result.slopes[:, None]), ("Add", np.array(result.intercept))]
    steps += [
        (OPERATORS[name], np.array(number))
        for name, number in inverse_operations(result.design.encoding.target)
    ]
    names = ["terms", *(f"value_{at}" for at in range(1, len(steps))), "prediction"]
    nodes, constants = [], []
    for at, (operator, constant) in enumerate(steps):
        operands = (
            [] if operator == "Exp" else [numpy_helper.from_array(constant, f"constant_{at}")]
        )
        nodes.append(
            helper.make_node(
                operator, [names[at], *(operand.name for operand in operands)], [names[at + 1]]
            )
        )
        constants += operands
    terms = helper.make_tensor_value_info("terms", TensorProto.DOUBLE, ["rows", len(result.slopes)])
    prediction = helper.make_tensor_value_info("prediction", TensorProto.DOUBLE, ["rows", 1])
    graph = helper.make_graph(nodes, "leastwise", [terms], [prediction], constants)
    model = helper.make_model(
        graph,
        producer_name="leastwise",
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
    )
    helper.set_model_props(model, {"terms": json.dumps(result.design.names)})
    return model


def write(model: ModelProto, path: Path) -> None:
    path.write_bytes(model.SerializeToString())
