"""A model for where it will run: SQL on the raw columns, or a network on the design matrix.

Each format is a module of its name, with `build(result)` and `write(exported, path)`. It is
imported only when asked for, because its library is optional.
"""

from collections.abc import Iterable
from typing import Any

from leastwise.errors import OptionError
from leastwise.results import Result
from leastwise.support.arguments import check_choice
from leastwise.support.files import PathLike, replacing
from leastwise.support.optional import import_with

SUFFIXES = {"sql": ".sql", "onnx": ".onnx", "torch": ".pt2", "keras": ".keras"}
NEED_THEIR_SUFFIX = ("torch", "keras")


def export(
    result: Result,
    to: str,
    output: PathLike | None,
    inputs: Iterable[PathLike],
    dialect: str | None,
) -> Any:
    """The model as the format's own object.

    It is also written to `output`, if there is one, but never over one of the `inputs`.
    """
    check_choice("to", to, SUFFIXES)
    if to != "sql" and dialect is not None:
        raise OptionError(f"dialect is for sql, and means nothing for {to}.")
    if to != "sql" and result.design.absorbed:
        raise OptionError(
            f"{to} cannot express absorbed effects, which design_matrix has no columns for. "
            "Use sql, or add model.fixed_effects to the rows yourself."
        )
    if to != "sql" and len(result.slopes) == 0:
        raise OptionError(
            f"{to} cannot express a model with no terms: its input would have no columns. Use sql."
        )
    if output is not None:
        _check_suffix(to, output)
    exporter = import_with(to, f"{__name__}.{to}")
    exported = exporter.build(result, dialect) if to == "sql" else exporter.build(result)
    if output is not None:
        with replacing(output, inputs) as draft:
            exporter.write(exported, draft)
    return exported


def _check_suffix(to: str, output: PathLike) -> None:
    if to in NEED_THEIR_SUFFIX and not str(output).endswith(SUFFIXES[to]):
        raise OptionError(
            f"{to} opens such a model only from a file whose name ends in {SUFFIXES[to]}, "
            f"unlike {output}."
        )
