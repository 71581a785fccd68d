"""Compressed files and archives. Their contents are streamed, and never unpacked to disk."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import PurePosixPath
from typing import NamedTuple, TypeAlias, cast

from leastwise.errors import DataError, LeastwiseError, OptionError
from leastwise.support.wording import counted, listed, quoted, suggestion
from leastwise.tables.names import loose
from leastwise.tables.sources.signatures import Archive, Compression

Stream: TypeAlias = io.BufferedReader

# An error names up to this many of an archive's tables.
TABLES_LISTED = 30

_MODULES: dict[Compression, str] = {
    "gzip": "gzip",
    "bzip2": "bz2",
    "xz": "lzma",
    "zstd": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
# What comes with a table in an archive. Any other file may be a table, so it is never passed over.
_HIDDEN_PREFIXES = (".", "__MACOSX", "~$")
_DOCUMENT_NAMES = ("readme", "license", "licence", "copying", "citation", "_success")
_DOCUMENT_SUFFIXES = (
    *(".md", ".rst", ".pdf", ".doc", ".docx", ".rtf", ".htm", ".html", ".names"),
    *(".png", ".jpg", ".do", ".sps", ".sas", ".r", ".py", ".ipynb"),
)


class Compressed(NamedTuple):
    """What a compressed file holds."""

    kind: Compression

    @contextmanager
    def open(self, packed: Stream) -> Iterator[Stream]:
        with import_module(_MODULES[self.kind]).open(packed) as stream:
            yield stream


class Member(NamedTuple):
    """One file of an archive."""

    kind: Archive
    name: str

    @contextmanager
    def open(self, packed: Stream) -> Iterator[Stream]:
        import tarfile
        import zipfile

        if self.kind == "zip":
            with zipfile.ZipFile(packed) as zipped, zipped.open(self.name) as member:
                yield io.BufferedReader(cast(io.RawIOBase, member))  # its own readline is slow
        else:
            with tarfile.open(fileobj=packed, mode="r:") as tarred:
                yield cast(Stream, tarred.extractfile(self.name))


Layer: TypeAlias = Compressed | Member


@contextmanager
def unpacking_errors(label: str) -> Iterator[None]:
    """Turn the libraries' errors, which share no base class, into a message for the user."""
    try:
        yield
    except (LeastwiseError, ImportError, MemoryError):
        raise
    except RuntimeError as error:  # zipfile's, for a password or a method that it lacks
        raise DataError(f"{label} cannot be unpacked ({error}). Unpack it yourself.") from None
    except Exception as error:
        raise DataError(f"{label} is cut short or damaged ({error}). Fetch it again.") from None


def member_names(kind: Archive, packed: Stream) -> list[str]:
    """The files of an archive, in its own order."""
    import tarfile
    import zipfile

    if kind == "zip":
        with zipfile.ZipFile(packed) as zipped:
            return [entry.filename for entry in zipped.infolist() if not entry.is_dir()]
    with tarfile.open(fileobj=packed, mode="r:") as tarred:
        return [entry.name for entry in tarred if entry.isfile()]


def is_workbook(names: Sequence[str]) -> bool:
    """Whether these are the files that make up an Excel or OpenDocument workbook."""
    is_excel = "[Content_Types].xml" in names and any(name.startswith("xl/") for name in names)
    return is_excel or "content.xml" in names


class Choice(NamedTuple):
    """The file of an archive to read."""

    name: str
    sheet: str | int | None  # the --sheet that is left over, for a workbook in the archive


def choose_member(names: Sequence[str], sheet: str | int | None, label: str) -> Choice:
    """The file that `sheet` names, or else the only table. Several tables are never guessed at."""
    visible = [name for name in names if not _is_hidden(name)]
    tables = [name for name in visible if not _is_document(name)]
    named = [] if sheet is None else _named(visible, str(sheet))
    if len(named) == 1:
        return Choice(name=named[0], sheet=None)
    if len(tables) == 1:
        return Choice(name=tables[0], sheet=sheet)
    if not tables:
        raise DataError(f"{label} holds no table. Its files are: {listed(visible) or 'none'}.")
    if sheet is None or named:
        choices = named or tables
        raise DataError(
            f"{label} holds {counted(len(choices), 'table')}: {listed(choices, TABLES_LISTED)}. "
            "Pick one with --sheet."
        )
    by_position = {str(position): name for position, name in enumerate(tables, 1)}
    if str(sheet) not in by_position:
        raise OptionError(f"{label} has no table {quoted(sheet)}. {suggestion(str(sheet), tables)}")
    return Choice(name=by_position[str(sheet)], sheet=None)


def _named(names: Sequence[str], asked: str) -> list[str]:
    """The file with this path, or else those that have it as their name, with or without suffix."""
    if asked in names:
        return [asked]
    return [name for name in names if loose(asked) in _short_names(PurePosixPath(name))]


def _short_names(path: PurePosixPath) -> set[str]:
    return {loose(str(path)), loose(path.name), loose(path.stem)}


def _is_hidden(name: str) -> bool:
    return any(step.startswith(_HIDDEN_PREFIXES) for step in PurePosixPath(name).parts)


def _is_document(name: str) -> bool:
    path = PurePosixPath(name.lower())
    return path.stem in _DOCUMENT_NAMES or path.suffix in _DOCUMENT_SUFFIXES
