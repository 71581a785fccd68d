"""The bytes of a file, of standard input or of a web address, and their text."""

import codecs
import gzip
import io
import re
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias

from leastwise.errors import DataError, FileError
from leastwise.support.wording import suggestion
from leastwise.tables.sources.decoding import Decoder

# How much text is read and parsed at a time.
CHUNK_BYTES = 16 << 20
# A guess at how much larger the text of a compressed file is, which only steers speed.
GZIP_RATIO = 4
# How many seconds a server may stay silent.
NETWORK_TIMEOUT = 60
# This much of a file shows whether it can be cut at its line feeds.
PROBE_BYTES = 64 << 10

_GZIP_MAGIC = b"\x1f\x8b"
_SECRETS = (
    r"(?<=//)[^/]*@"  # user:password@
    r"|[?#].*"  # the query and the fragment
)

_Stream: TypeAlias = io.BufferedReader | gzip.GzipFile


class ByteRange(NamedTuple):
    """A stretch of a file that starts and stops between lines."""

    start: int
    stop: int


class Content:
    """Bytes that can be read more than once.

    What can be read only once is first copied to a private file, which lasts as long as this does.
    """

    label: str
    path: Path
    is_local: bool  # whether `path` is the user's own file
    is_compressed: bool
    size: int  # in bytes; an estimate if they are compressed

    def __init__(self, source: str | Path | IO[Any]) -> None:
        self.is_local = False
        if not isinstance(source, str | Path):
            self._spool(source, "the stream")
        elif source == "-":
            self._spool(sys.stdin.buffer, "standard input")
        elif str(source).lower().startswith(("http://", "https://")):
            self._download(str(source))
        else:
            self._locate(source)
        with self._file_errors(), self.path.open("rb") as stream:
            self.is_compressed = stream.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC
        self.size = self.path.stat().st_size
        if self.is_compressed:
            self.size *= GZIP_RATIO

    def _locate(self, name: str | Path) -> None:
        self.label = str(name)
        self.path = Path(name).expanduser().absolute()
        with self._file_errors():
            self.is_local = self.path.is_file()
            if not self.is_local:
                with self.path.open("rb") as pipe:
                    self._spool(pipe, self.label)

    def _spool(self, stream: IO[Any], label: str) -> None:
        """Copy a stream, of bytes or of text, to a private file."""
        self.label = label
        with (
            self._file_errors(),
            tempfile.NamedTemporaryFile(prefix="leastwise-", delete=False) as private,
        ):
            self.path = Path(private.name)
            weakref.finalize(self, self.path.unlink, missing_ok=True)
            is_text = stream.read(0) == ""
            destination = codecs.getwriter("utf-8")(private) if is_text else private
            shutil.copyfileobj(stream, destination)

    def _download(self, address: str) -> None:
        import http.client
        import urllib.request

        label = without_secrets(address)
        try:
            with urllib.request.urlopen(address, timeout=NETWORK_TIMEOUT) as response:
                self._spool(response, label)
                if response.length:  # bytes that were promised and never came
                    raise http.client.IncompleteRead(b"", response.length)
        except (OSError, ValueError, http.client.HTTPException) as error:
            # The complaint about a malformed address would quote it, secrets and all.
            is_malformed = isinstance(error, ValueError | http.client.InvalidURL)
            reason = "it is not a valid address" if is_malformed else str(error)
            raise FileError(
                f"Cannot download {label}: {reason}. Check the address and try again."
            ) from None

    def read(self, size: int = -1) -> bytes:
        """The first bytes, or all of them, decompressed."""
        with self._open() as stream:
            return stream.read(size)

    def text(
        self,
        encoding: str | None,
        assume: Callable[[str], None],
        size: int | None = None,
        byte_range: ByteRange | None = None,
    ) -> Generator[bytes, None, None]:
        """Blocks of about `size` bytes of whole lines, in UTF-8, with line feeds for line ends."""
        size = size or CHUNK_BYTES
        decoder = Decoder(self.label, encoding, assume)
        unfinished = b""  # the start of a line that the next block ends
        with self._open() as whole:
            stream = whole if byte_range is None else _excerpt(whole, byte_range)
            while block := self._next_block(stream, size):
                decoder.detect(block)
                is_last = not stream.peek(1)
                block = decoder.to_utf8(block, is_last=is_last)
                if unfinished:
                    block = unfinished + block
                end = len(block) if is_last else _end_of_last_line(block)
                unfinished = block[end:]
                block = _with_line_feeds(block[:end])
                if block:
                    yield block

    def byte_ranges(self, size: int) -> list[ByteRange]:
        """Ranges of whole lines, of about this size each. Just one, if the file cannot be cut."""
        head = self.read(PROBE_BYTES)
        is_utf16 = b"\0" in head
        if self.is_compressed or is_utf16 or b"\n" not in head:
            return [ByteRange(start=0, stop=self.size)]
        starts = [0]
        last_cut_before = self.size - size // 2  # so that the last range is no sliver
        with self._open() as stream:
            for target in range(size, last_cut_before, size):
                stream.seek(target)
                next_line = target + len(stream.readline())
                if next_line != starts[-1]:  # one long line may span two targets
                    starts.append(next_line)
        edges = [*starts, self.size]
        return [ByteRange(start=start, stop=stop) for start, stop in pairwise(edges)]

    def _next_block(self, stream: _Stream, size: int) -> bytes:
        """So many bytes, and on to the end of the line."""
        if self.is_compressed:
            return stream.read(size) + stream.readline(size)
        start = stream.tell()  # looking ahead for the end spares a copy of the whole block
        stream.seek(start + size)
        rest_of_line = len(stream.readline(size))
        stream.seek(start)
        return stream.read(size + rest_of_line)

    @contextmanager
    def _open(self) -> Iterator[_Stream]:
        with self._file_errors(), self.path.open("rb") as stream:
            yield gzip.GzipFile(fileobj=stream) if self.is_compressed else stream

    @contextmanager
    def _file_errors(self) -> Iterator[None]:
        """Turn the system's errors into messages for the user."""
        try:
            yield
        except FileNotFoundError:
            raise FileError(f"There is no file {self.label}. {_path_hint(self.path)}") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise DataError(
                f"{self.label} is cut short or damaged ({error}). Fetch it again."
            ) from None
        except OSError as error:
            raise FileError(f"Cannot read {self.label}: {error.strerror or error}.") from None


def without_secrets(address: str) -> str:
    """An address without its query or its user, which may hold a token or a password."""
    return re.sub(_SECRETS, "", address)


def _path_hint(missing: Path) -> str:
    """The nearest name in the same folder, if one is near. The folder itself is never listed."""
    neighbours = [path.name for path in missing.parent.glob("*.*")]
    hint = suggestion(missing.name, neighbours)
    is_near_miss = hint.endswith("?")
    return hint if is_near_miss else "Check the path."


def _excerpt(stream: _Stream, byte_range: ByteRange) -> _Stream:
    stream.seek(byte_range.start)
    excerpt = stream.read(byte_range.stop - byte_range.start)
    return io.BufferedReader(io.BytesIO(excerpt))


def _end_of_last_line(block: bytes) -> int:
    """Where the complete lines stop.

    Most files have no carriage return, so one is looked for only near the end. One that is the
    very last byte does not count, as it may be half of a line end.
    """
    near_end = CHUNK_BYTES // 64
    last_line_feed = block.rfind(b"\n")
    last_carriage_return = block.rfind(b"\r", -near_end, -1)
    return max(last_line_feed, last_carriage_return) + 1


def _with_line_feeds(lines: bytes) -> bytes:
    if b"\r" not in lines:
        return lines
    return lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
