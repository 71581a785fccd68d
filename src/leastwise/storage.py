"""Saved models: versioned JSON. docs/model-format.md describes it."""

import codecs
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from leastwise.errors import FileError, ModelFileError
from leastwise.files import PathLike
from leastwise.results import Result

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class FileFormat:
    name: str
    version: int
    noun: str

    def encode(self, content: Any) -> bytes:
        fields = msgspec.to_builtins(content, enc_hook=lambda array: array.tolist())
        header = {"format": self.name, "version": self.version, "checksum": _checksum(fields)}
        return msgspec.json.encode(header | fields) + b"\n"

    def read(self, path: PathLike, kind: type[T]) -> T:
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
        fields = {name: value for name, value in document.items() if name not in ("format", "version", "checksum")}
        try:
            if document.get("checksum") != _checksum(fields):
                raise ValueError("its content does not match its checksum")
            return msgspec.convert(fields, kind, dec_hook=lambda _, cells: np.array(cells, np.float64))
        except (msgspec.MsgspecError, ValueError, OverflowError, RecursionError) as error:
            raise ModelFileError(f"{path} is damaged: {error}. Make it again from the data.") from None


MODEL_FILE = FileFormat("leastwise-model", 1, "a model")


def read_result(path: PathLike) -> Result:
    return MODEL_FILE.read(path, Result)


def _checksum(fields: dict[str, Any]) -> str:
    """Of the content, not of its layout, so that a file may be reformatted."""
    return hashlib.sha256(msgspec.json.encode(fields, order="sorted")).hexdigest()
