"""A model for where it will run: SQL on the raw columns, or a network on the design matrix."""

from collections.abc import Iterable
from typing import Any

from leastwise.errors import OptionError
from leastwise.results import Result
from leastwise.support.arguments import check_choice
from leastwise.support.files import PathLike, replacing
from leastwise.support.optional import import_with

SUFFIXES = {"sql": ".sql", "onnx": ".onnx", "torch": ".pt2", "keras": ".keras"}


def export(result: Result, to: str, output: PathLike | None, inputs: Iterable[PathLike]) -> Any:
    """The format's own object, which is also written to `output` if there is one."""
    check_choice("to", to, SUFFIXES)
    if to != "sql" and not len(result.slopes):
        raise OptionError(
            f"{to} cannot express a model with no terms: its input would have no columns. Use sql."
        )
    if to in ("torch", "keras") and output is not None and not str(output).endswith(SUFFIXES[to]):
        raise OptionError(
            f"{to} opens such a model only from a file whose name ends in {SUFFIXES[to]}, unlike {output}."
        )
    module = import_with(to, f"{__name__}.{to}")
    exported = module.build(result)
    if output is not None:
        with replacing(output, inputs) as draft:
            module.write(exported, draft)
    return exported
