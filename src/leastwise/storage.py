"""Saved models: versioned JSON. docs/model-format.md describes it."""

import codecs
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from leastwise.errors import FileError, ModelFileError
from leastwise.files import PathLike
from leastwise.results import Result
from leastwise.tables.formula import MAX_TERMS

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True, slots=True)
class FileFormat:
    name: str
    version: int
    noun: str

    def encode(self, content: Any) -> bytes:
        fields = msgspec.to_builtins(content, enc_hook=lambda array: array.tolist())
        return msgspec.json.encode({"format": self.name, "version": self.version} | fields) + b"\n"

    def read(self, path: PathLike, kind: type[T], finish: Callable[[T], U]) -> U:
        """`finish` raises ValueError if the content, though of the right types, does not hold together."""
        try:
            document = msgspec.json.decode(Path(path).read_bytes().removeprefix(codecs.BOM_UTF8))
        except OSError as error:
            raise FileError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            raise ModelFileError(f"{path} is damaged, or is not {self.noun}: it is not valid JSON ({error}).") from None
        if not isinstance(document, dict) or document.get("format") != self.name:
            raise ModelFileError(f"{path} is not {self.noun} that Leastwise saved.")
        version = document.get("version")
        if type(version) is not int or version < 1:
            raise ModelFileError(f"{path} is damaged: it has no valid format version.")
        if version > self.version:
            raise ModelFileError(
                f"{path} is in the newer format {version}; this release reads up to {self.version}. Upgrade Leastwise."
            )
        try:
            return finish(msgspec.convert(document, kind, dec_hook=_decode_array))
        except (msgspec.ValidationError, ValueError, OverflowError) as error:
            raise ModelFileError(f"{path} is damaged: {error}. Make it again from the data.") from None


MODEL_FILE = FileFormat("leastwise-model", 1, "a model")


def read_result(path: PathLike) -> Result:
    return MODEL_FILE.read(path, Result, _checked)


def _decode_array(_: Any, cells: Any) -> np.ndarray:
    array = np.array(cells, np.float64)
    if not np.isfinite(array).all():
        raise ValueError("a number is missing or not finite")
    return array


def _checked(result: Result) -> Result:
    """That the parts of a file fit together. Their types have been checked already."""
    design, encoding, uncertainty = result.design, result.design.encoding, result.uncertainty
    conformal = result.conformal
    factors, count = [factor for term in encoding.terms for factor in term], len(design.slots)
    categories = {name for name, reading in design.readings.items() if reading.kind == "category"}
    numeric = design.readings.keys() - categories
    steps = [step for factor in (encoding.target, *factors) for step in factor.steps]
    estimates = [entry.estimate or 0.0 for entry in result.summary.coefficients]
    conditions: dict[str, Callable[[], object]] = {
        "its terms and columns differ": lambda: (
            all(encoding.terms) and {f.column for f in factors} == design.readings.keys()
        ),
        "its levels and columns differ": lambda: categories == encoding.levels.keys() and all(encoding.levels.values()),
        "its ranges and columns differ": lambda: design.limits.keys() == numeric >= encoding.fills.keys(),
        "a transform lacks its number": lambda: all(
            np.isfinite(step.argument or 0) and (step.argument is not None or step.function.startswith(("log", "sqrt")))
            for step in steps
        ),
        "it has too many columns": lambda: encoding.width <= MAX_TERMS,
        "a coefficient has no column": lambda: all(0 <= slot < encoding.width for slot in design.slots + design.unseen),
        "its coefficients do not match its table of them": lambda: (
            result.slopes.shape == (count,) and estimates == [result.intercept, *result.slopes][not design.intercept :]
        ),
        "its conformal interval is malformed": lambda: (
            not conformal
            or (
                conformal.knots.shape == conformal.scales.shape == (max(1, conformal.knots.size),)
                and conformal.levels.shape == conformal.quantiles.shape == (conformal.levels.size,)
                and (np.diff(conformal.knots) > 0).all()
            )
        ),
        "its covariance does not match its coefficients": lambda: (
            not uncertainty
            or (
                (uncertainty.centre.shape, uncertainty.root.ndim, uncertainty.root.shape[:1])
                == ((count,), 2, (count + 1,))
                and all(0 <= at < count for at in uncertainty.withheld)
                and min(uncertainty.degrees_of_freedom, uncertainty.typical_weight, design.typical_weight)
                > 0
                <= uncertainty.row_variance
            )
        ),
    }
    for fault, holds in conditions.items():
        if not holds():
            raise ValueError(fault)
    return result
