"""Writing files so that nothing is lost: whole or not at all, and never over an input."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from leastwise.errors import FileError, LeastwiseError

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
    if path.exists() and any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise FileError(
            f"{path} is an input, and writing there would destroy it. Choose another name."
        )


@contextmanager
def replacing(output: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a path to write. It takes the output's place if the block succeeds, and is removed if not."""
    check_output(output, inputs)
    if (
        Path(output).exists() and not Path(output).is_file()
    ):  # a pipe or a device cannot be replaced
        with _naming(output):
            yield Path(output)
        return
    final = Path(output).resolve()
    draft = final.with_name(f".{os.urandom(6).hex()}{final.suffix}")
    try:
        with _naming(output):
            draft.touch()
            if final.exists():
                shutil.copymode(final, draft)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _naming(output: PathLike) -> Iterator[None]:
    try:
        yield
    except LeastwiseError:
        raise
    except OSError as error:
        raise FileError(
            f"Cannot write {output}: {error.strerror or error}. Nothing was changed."
        ) from None
