"""A trainable float64 `torch.nn.Module`."""

from pathlib import Path

import torch

from leastwise.design.inverses import Operation
from leastwise.postfit.fitted_statistic import what_is_predicted
from leastwise.results import Result

METHODS = {
    "add": torch.Tensor.add,
    "multiply": torch.Tensor.multiply,
    "maximum": torch.Tensor.clamp_min,
    "power": torch.Tensor.pow,
}


class OriginalUnits(torch.nn.Module):
    """Undoes the target's transform."""

    def __init__(self, operations: list[Operation]) -> None:
        super().__init__()
        self.operations = operations

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        for name, operand in self.operations:
            if name == "exp":
                values = values.exp()
            elif name == "log":
                values = values.log()
            else:
                values = METHODS[name](values, operand)
        return values


def build(result: Result) -> torch.nn.Module:
    """A linear layer on the design matrix, followed by the inverse of the target's transform."""
    design = result.design
    # On the meta device the layer draws no random numbers from the caller's generator.
    linear = torch.nn.Linear(len(result.slopes), 1, bias=design.intercept, device="meta")
    linear.weight = torch.nn.Parameter(torch.tensor(result.slopes[None], device="cpu"))
    if design.intercept:
        bias = torch.tensor([result.intercept], dtype=torch.float64, device="cpu")
        linear.bias = torch.nn.Parameter(bias)
    inverse = design.encoding.target.portable_inverse()
    module = torch.nn.Sequential(linear, OriginalUnits(inverse)) if inverse else linear
    if predicted := what_is_predicted(result):
        module.predicts = predicted  # type: ignore[assignment, unused-ignore]
    return module


def write(module: torch.nn.Module, path: Path) -> None:
    """Save an exported program: a graph and raw weights, where `torch.save` would use pickle."""
    weights = next(module.parameters()).detach()
    example = weights.repeat(2, 1)  # two rows, since a size of one would be taken for a constant
    any_number_of_rows = {0: torch.export.Dim("rows")}
    program = torch.export.export(module, (example,), dynamic_shapes=(any_number_of_rows,))
    program.example_inputs = None  # these would be pickled
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # and these hold paths on the user's machine
    notes = {"predicts": str(module.predicts)} if hasattr(module, "predicts") else None
    torch.export.save(program, path, extra_files=notes)
