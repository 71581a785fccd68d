"""An ONNX graph in float64, from "terms" to "prediction"."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper

from leastwise.core.arrays import Floats
from leastwise.postfit.fitted_statistic import what_is_predicted
from leastwise.results import Result

# Both are older than the library's own defaults, which runtimes lag behind.
OPSET = 17
IR_VERSION = 8

OPERATORS = {
    "add": "Add",
    "multiply": "Mul",
    "maximum": "Max",
    "power": "Pow",
    "exp": "Exp",
    "log": "Log",
}


class _Node(NamedTuple):
    """An operator, applied to the last node's output and to a constant if it takes one."""

    operator: str
    constant: Floats | None


def build(result: Result) -> ModelProto:
    """The model, with the names of the design matrix's columns in its metadata."""
    model = helper.make_model(
        _chain(_nodes(result), width=len(result.slopes)),
        producer_name="leastwise",
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
    )
    metadata = {"terms": json.dumps(result.design.names)}
    if predicted := what_is_predicted(result):
        metadata["predicts"] = predicted
    helper.set_model_props(model, metadata)
    return model


def write(model: ModelProto, path: Path) -> None:
    path.write_bytes(model.SerializeToString())


def _nodes(result: Result) -> list[_Node]:
    """The linear model, followed by the inverse of the target's transform."""
    nodes = [
        _Node(operator="MatMul", constant=result.slopes[:, None]),
        _Node(operator="Add", constant=np.array(result.intercept)),
    ]
    encoding = result.design.encoding
    for operation in encoding.target.portable_inverse():
        constant = None if operation.name in ("exp", "log") else np.array(operation.operand)
        nodes.append(_Node(operator=OPERATORS[operation.name], constant=constant))
    return nodes


def _chain(nodes: list[_Node], width: int) -> GraphProto:
    """A graph that passes a matrix of so many columns through each node in turn."""
    between = [f"value_{at}" for at in range(1, len(nodes))]
    value_names = ["terms", *between, "prediction"]
    graph_nodes = []
    constants = []
    for at, node in enumerate(nodes):
        inputs = [value_names[at]]
        if node.constant is not None:
            constant = numpy_helper.from_array(node.constant, f"constant_{at}")
            constants.append(constant)
            inputs.append(constant.name)
        graph_nodes.append(helper.make_node(node.operator, inputs, outputs=[value_names[at + 1]]))
    return helper.make_graph(
        nodes=graph_nodes,
        name="leastwise",
        inputs=[helper.make_tensor_value_info("terms", TensorProto.DOUBLE, ["rows", width])],
        outputs=[helper.make_tensor_value_info("prediction", TensorProto.DOUBLE, ["rows", 1])],
        initializer=constants,
    )
