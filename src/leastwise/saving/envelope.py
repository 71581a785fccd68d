"""What every saved file has around its content: a format's name, a version and a checksum."""

import codecs
import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
import numpy as np

from leastwise.errors import FileError, ModelFileError
from leastwise.saving.validation.rules import InconsistentError, require
from leastwise.support.addresses import without_secrets
from leastwise.support.files import PathLike

Schema = TypeVar("Schema", bound=msgspec.Struct)
Live = TypeVar("Live")

HEADER = ("format", "version", "checksum")
FITS_FORMAT = "leastwise-fits"  # named here, so that opening a model loads nothing of many fits


@dataclass(frozen=True, slots=True)
class FileFormat(Generic[Schema]):
    """One kind of saved file, at the version that this release writes."""

    name: str
    version: int
    noun: str  # for messages, such as "a model"
    schema: type[Schema]
    validate: Callable[[Schema], None]  # raises InconsistentError
    earlier_schemas: Mapping[int, type[msgspec.Struct]] = field(default_factory=dict)  # by version

    def encode(self, content: Schema) -> bytes:
        """The file's bytes. They hold only what the schema lists."""
        fields = msgspec.to_builtins(conform(content, self.schema))
        header = {"format": self.name, "version": self.version, "checksum": checksum(fields)}
        return msgspec.json.encode(header | fields) + b"\n"

    def read(
        self, path: PathLike, restore: Callable[[Schema, int], Live], document: object = None
    ) -> Live:
        """What `restore` makes of the content and its version, once the content is checked.

        An earlier version must fit its own schema. It gets the defaults of the fields added since.
        `document` is the file's JSON, if that has been read already.
        """
        document = self.read_json(path) if document is None else document
        if not isinstance(document, dict) or document.get("format") != self.name:
            raise ModelFileError(f"{path} is not {self.noun} that Leastwise saved.")
        version = self._checked_version(path, document.get("version"))

        fields = {name: value for name, value in document.items() if name not in HEADER}
        try:
            is_intact = document.get("checksum") == checksum(fields)
            require(is_intact, "its content does not match its checksum")
            if version < self.version:
                fields = msgspec.to_builtins(conform(fields, self.earlier_schemas[version]))
            content = msgspec.convert(fields, self.schema)
            self.validate(content)
            return restore(content, version)
        except (InconsistentError, msgspec.MsgspecError, OverflowError, RecursionError) as error:
            raise ModelFileError(
                f"{path} is damaged: {error}. Make it again from the data."
            ) from None

    def read_json(self, path: PathLike) -> object:
        try:
            return msgspec.json.decode(Path(path).read_bytes().removeprefix(codecs.BOM_UTF8))
        except OSError as error:
            shown = without_secrets(str(path))
            raise FileError(f"Cannot read {shown}: {error.strerror}. Check the path.") from None
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            raise ModelFileError(
                f"{path} is damaged, or is not {self.noun}: it is not valid JSON ({error})."
            ) from None

    def _checked_version(self, path: PathLike, version: object) -> int:
        if type(version) is not int or version < 1:  # `isinstance` would let `true` through
            raise ModelFileError(f"{path} is damaged: it has no valid format version.")
        if version > self.version:
            raise ModelFileError(
                f"{path} is in the newer format {version}; "
                f"this release reads up to {self.version}. Upgrade Leastwise."
            )
        return version


def holds_many_fits(document: object) -> bool:
    """Whether a file's JSON says that it does."""
    return isinstance(document, dict) and document.get("format") == FITS_FORMAT


def conform(content: object, schema: type[Schema]) -> Schema:
    """The content in the schema's own types, without any field or key that it does not list."""
    return msgspec.convert(msgspec.to_builtins(content, enc_hook=_without_numpy), schema)


def checksum(fields: Mapping[str, object]) -> str:
    """SHA-256 of the content, not of its layout, so that a file may be reformatted."""
    return hashlib.sha256(msgspec.json.encode(fields, order="sorted")).hexdigest()


def _without_numpy(scalar: np.generic) -> object:
    """An option may have been given as a NumPy scalar, and a figure may have stayed one."""
    return scalar.tolist()
