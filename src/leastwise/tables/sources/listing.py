"""Which files a folder or a pattern holds, and which of them are taken for tables."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, NoReturn

from leastwise.errors import FileError
from leastwise.support.addresses import is_address

# A folder's file with one of these suffixes belongs to the table, and it is an error if it cannot.
_TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".json", ".jsonl", ".ndjson")
_BINARY_SUFFIXES = (".parquet", ".pq", ".arrow", ".feather", ".xlsx", ".xls")
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zstd")
# One with no suffix, as in part-00004, or a number or one of these, belongs if its columns match.
_POSSIBLE_SUFFIX = re.compile(
    r"|\.(\d+|zip|tar|tgz|data|psv|ipc|arrows|ods|xlsm|xlsb|dta|z?sav|por|sas7bdat|xpt|arff)"
)
# Hidden files, and the bookkeeping of Spark and its kin, are never read...
_HIDDEN_PREFIXES = (".", "_")
# ...and nor are the lock files of Excel or the shadows of macOS, though they are named like tables.
_SHADOW_PREFIXES = ("~$", "._")

_RUN_OF_DIGITS = r"(\d+)"
_PADDED_DIGITS = 20  # more than any number in a file's name has


class Listing(NamedTuple):
    """The files that a name stands for."""

    files: list[Path]  # in natural order
    doubtful: frozenset[Path]  # those of them whose names do not say that they are tables
    skipped: list[Path]  # the others, which a note must name


def list_files(name: str) -> Listing | None:
    """The files of a folder or a pattern. None if the name is neither."""
    if is_address(name):
        return None
    path = Path(name).expanduser()
    if path.is_dir():
        listing = _of_folders([path])
    elif not path.exists() and any(wildcard in name for wildcard in "*?["):
        listing = _of_pattern(str(path))
    else:
        return None
    if not listing.files:
        raise FileError(f"There is no table at {name}. Check the path.")
    return listing


def _of_pattern(pattern: str) -> Listing:
    """Every file that matches or, if only folders do, the tables in those."""
    # Path.glob refuses absolute patterns.
    matches = [Path(match) for match in glob.glob(pattern, recursive=True)]  # noqa: PTH207
    matches.sort(key=_natural_order)
    files = [match for match in matches if not (match.is_dir() or _is_bookkeeping(match))]
    folders = [match for match in matches if match.is_dir()]
    if not files:
        return _of_folders(folders)
    entered = {folder for file in files for folder in file.parents}
    skipped = [folder for folder in folders if folder not in entered]
    return Listing(files=files, doubtful=frozenset(), skipped=skipped)


def _of_folders(folders: list[Path]) -> Listing:
    visible = []
    skipped = []
    for folder in folders:
        for file in _files_below(folder):
            if _is_bookkeeping(file):
                continue
            steps = file.relative_to(folder).parts
            if not any(step.startswith(_HIDDEN_PREFIXES) for step in steps):
                visible.append(file)
            elif _is_named_as_table(file):
                skipped.append(file)

    named = {file for file in visible if _is_named_as_table(file)}
    doubtful = {file for file in visible if file not in named and _may_be_table(file)}
    files = _once_each((named | doubtful) - _likely_copies(named, doubtful))
    skipped += set(visible).difference(files)
    return Listing(
        files=files, doubtful=frozenset(doubtful), skipped=sorted(skipped, key=_natural_order)
    )


def _likely_copies(named: set[Path], doubtful: set[Path]) -> set[Path]:
    """Beside a.csv, each of a.csv.gz, a.zip and a.dta is likely to hold the same rows again."""
    stems = {file.with_suffix("") for file in named}
    packed = {file for file in named | doubtful if file.with_suffix("") in named}
    converted = {file for file in doubtful if file.with_suffix("") in stems}
    rotated = {file for file in doubtful if file.suffix[1:].isdecimal()}  # as a.csv.1 is
    return (packed | converted) - rotated


def _files_below(folder: Path) -> Iterator[Path]:
    """Every file, through links too. A link back to a folder above it is not followed."""
    for parent, subfolders, names in os.walk(folder, onerror=_refuse_folder, followlinks=True):
        here = Path(parent)
        above = {step.resolve() for step in (here, *here.parents)}
        subfolders[:] = [name for name in subfolders if (here / name).resolve() not in above]
        yield from (here / name for name in names)


def _refuse_folder(error: OSError) -> NoReturn:
    raise FileError(f"Cannot read {error.filename}: {error.strerror}.") from None


def _is_bookkeeping(file: Path) -> bool:
    """Whether a file, such as _SUCCESS, is not even worth naming."""
    is_hidden = file.name.startswith(_HIDDEN_PREFIXES)
    return file.name.startswith(_SHADOW_PREFIXES) or (is_hidden and not _is_named_as_table(file))


def _is_named_as_table(file: Path) -> bool:
    return file.suffix.lower() in _TEXT_SUFFIXES + _BINARY_SUFFIXES + _COMPRESSED_SUFFIXES


def _may_be_table(file: Path) -> bool:
    return _POSSIBLE_SUFFIX.fullmatch(file.suffix.lower()) is not None and file.is_file()


def _once_each(files: Iterable[Path]) -> list[Path]:
    """The files in natural order, without those that are an earlier one by way of a link."""
    by_target: dict[Path, Path] = {}
    for file in sorted(files, key=_natural_order):
        by_target.setdefault(file.resolve(), file)
    return list(by_target.values())


def _natural_order(file: Path) -> list[str]:
    """A key that puts 2.csv before 10.csv."""
    pieces = re.split(_RUN_OF_DIGITS, str(file))
    return [piece.zfill(_PADDED_DIGITS) if piece.isdecimal() else piece for piece in pieces]
