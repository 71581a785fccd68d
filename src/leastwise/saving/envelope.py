"""What every saved file has around its content: a format's name, a version and a checksum."""

import codecs
import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
import numpy as np

from leastwise.errors import FileError, ModelFileError
from leastwise.support.files import PathLike

Schema = TypeVar("Schema", bound=msgspec.Struct)
Live = TypeVar("Live")

HEADER = ("format", "version", "checksum")


@dataclass(frozen=True, slots=True)
class FileFormat(Generic[Schema]):
    name: str
    version: int
    noun: str  # for messages
    schema: type[Schema]

    def encode(self, content: Schema) -> bytes:
        """The file's bytes. The content passes through the schema, which drops whatever it does not list."""
        given = msgspec.to_builtins(content, enc_hook=_python_number)
        fields = msgspec.to_builtins(msgspec.convert(given, self.schema))
        header = {"format": self.name, "version": self.version, "checksum": checksum(fields)}
        return msgspec.json.encode(header | fields) + b"\n"

    def read(self, path: PathLike, restore: Callable[[Schema], Live]) -> Live:
        """What `restore` makes of the file's content. It may raise ValueError to call the file damaged."""
        document = self._document(path)
        fields = {name: value for name, value in document.items() if name not in HEADER}
        try:
            if document.get("checksum") != checksum(fields):
                raise ValueError("its content does not match its checksum")
            return restore(msgspec.convert(fields, self.schema))
        except (msgspec.MsgspecError, ValueError, OverflowError, RecursionError) as error:
            raise ModelFileError(
                f"{path} is damaged: {error}. Make it again from the data."
            ) from None

    def _document(self, path: PathLike) -> dict[str, object]:
        """The file as JSON, once its header shows that this release can read it."""
        try:
            document = msgspec.json.decode(Path(path).read_bytes().removeprefix(codecs.BOM_UTF8))
        except OSError as error:
            raise FileError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            raise ModelFileError(
                f"{path} is damaged, or is not {self.noun}: it is not valid JSON ({error})."
            ) from None
        if not isinstance(document, dict) or document.get("format") != self.name:
            raise ModelFileError(f"{path} is not {self.noun} that Leastwise saved.")
        version = document.get("version")
        if type(version) is not int or version < 1:
            raise ModelFileError(f"{path} is damaged: it has no valid format version.")
        if version > self.version:
            raise ModelFileError(
                f"{path} is in the newer format {version}; this release reads up to {self.version}. Upgrade Leastwise."
            )
        return document


def checksum(fields: Mapping[str, object]) -> str:
    """SHA-256 of the content, not of its layout, so that a file may be reformatted."""
    return hashlib.sha256(msgspec.json.encode(fields, order="sorted")).hexdigest()


def _python_number(number: np.generic) -> object:
    return number.item()
