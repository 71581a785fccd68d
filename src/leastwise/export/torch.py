"""A trainable float64 `torch.nn.Module`."""

from pathlib import Path

import torch

from leastwise.export.inverse import Operation, inverse_operations
from leastwise.results import Result


class OriginalUnits(torch.nn.Module):
    """Undoes the target's transform."""

    def __init__(self, operations: list[Operation]) -> None:
        super().__init__()
        self.operations = operations

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        for name, number in self.operations:
            method = getattr(values, {"maximum": "clamp_min", "power": "pow"}.get(name, name))
            values = method() if name == "exp" else method(number)
        return values


def build(result: Result) -> torch.nn.Module:
    # On the meta device the layer draws no random numbers from the caller's generator.
    linear = torch.nn.Linear(len(result.slopes), 1, bias=result.design.intercept, device="meta")
    linear.weight = torch.nn.Parameter(torch.tensor(result.slopes[None], device="cpu"))
    if result.design.intercept:
        linear.bias = torch.nn.Parameter(
            torch.tensor([result.intercept], dtype=torch.float64, device="cpu")
        )
    operations = inverse_operations(result.design.encoding.target)
    return torch.nn.Sequential(linear, OriginalUnits(operations)) if operations else linear


def write(module: torch.nn.Module, path: Path) -> None:
    """As an exported program, which holds a graph and raw weights where `torch.save` would use pickle."""
    example = next(module.parameters()).detach().repeat(2, 1)
    program = torch.export.export(
        module, (example,), dynamic_shapes=({0: torch.export.Dim("rows")},)
    )
    program.example_inputs = None  # these would be pickled
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # and these hold paths on this machine
    torch.export.save(program, path)
