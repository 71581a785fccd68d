"""Writing files so that nothing is lost: whole or not at all, and never over an input."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from leastwise.errors import FileError, LeastwiseError
from leastwise.support.addresses import is_address

PathLike = str | os.PathLike[str]


def check_output(output: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, an output that could not or should not be written."""
    path = Path(output)
    if path.is_dir():
        raise FileError(f"{path} is a folder. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise FileError(
            f"Cannot write {path}: the folder {path.parent} does not exist. Create it first."
        )
    local = [source for source in inputs if not is_address(os.fspath(source))]
    if path.exists() and any(Path(source).exists() and path.samefile(source) for source in local):
        raise FileError(
            f"{path} is an input, and writing there would destroy it. Choose another name."
        )


@contextmanager
def replacing(output: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield the path of a draft to write.

    The draft takes the output's place if the block succeeds, and is removed if it does not.
    """
    check_output(output, inputs)
    path = Path(output)
    is_pipe_or_device = path.exists() and not path.is_file()
    if is_pipe_or_device:  # it cannot be replaced, so it is written directly
        with _reported_as_file_error(output):
            yield path
        return
    final = path.resolve()
    draft = final.with_name(f".{os.urandom(6).hex()}{final.suffix}")
    try:
        with _reported_as_file_error(output):
            draft.touch()
            if final.exists():
                shutil.copymode(final, draft)
            yield draft
            _flush_to_disk(draft)
            draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


def _flush_to_disk(path: Path) -> None:
    with path.open("rb+") as written:
        os.fsync(written.fileno())


@contextmanager
def _reported_as_file_error(output: PathLike) -> Iterator[None]:
    """Turn the system's errors into one that names the output."""
    try:
        yield
    except LeastwiseError:  # some are OSErrors too, and already have their message
        raise
    except OSError as error:
        reason = error.strerror or error
        raise FileError(f"Cannot write {output}: {reason}. Nothing was changed.") from None


def change_stamp(path: Path) -> tuple[int, int] | None:
    """What writing to a file changes: its size and its time. None if it is gone."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
