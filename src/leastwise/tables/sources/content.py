"""The bytes of a file, of standard input or of a web address, and their text."""

import codecs
import io
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from itertools import pairwise
from pathlib import Path
from typing import IO, Any, NamedTuple

from leastwise.errors import FileError
from leastwise.support.addresses import is_address, without_secrets
from leastwise.support.wording import suggestion
from leastwise.tables.sources.decoding import Decoder
from leastwise.tables.sources.packing import Layer, Stream, unpacking_errors

# How much text is read and parsed at a time.
CHUNK_BYTES = 16 << 20
# Packed contents are measured up to this size, which is more than is ever kept in memory.
MEASURED_BYTES = 65 << 20
# This much of a file shows whether it can be cut at its line feeds.
PROBE_BYTES = 64 << 10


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
    origins: list[Path]  # the user's own file, if there is one, which no output may overwrite
    layers: tuple[Layer, ...] = ()  # what must be unpacked to reach the bytes, outermost first
    _encoding: str | None = None  # what a server declared, or an earlier reading found
    _size: int | None = None
    _outer: "Content | None" = None  # what this is packed in, which keeps a private file alive

    def __init__(self, source: str | Path | IO[Any]) -> None:
        self.origins = []
        if not isinstance(source, str | Path):
            self._spool(source, "the stream")
        elif source == "-":
            self._spool(sys.stdin.buffer, "standard input")
        elif is_address(str(source)):
            self._download(str(source).strip())
        else:
            self._locate(source)

    def _locate(self, name: str | Path) -> None:
        self.label = str(name)
        self.path = Path(name).expanduser().absolute()
        with self._file_errors():
            if self.path.is_file():
                self.origins = [self.path]
            else:
                with self.path.open("rb") as pipe:
                    self._spool(pipe, self.label)

    def _spool(self, stream: IO[Any], label: str) -> None:
        """Copy a stream, of bytes or of text, to a private file."""
        self.label = label
        self.origins = _files_behind(stream)
        with self._private_file() as private:
            is_text = stream.read(0) == ""
            destination = codecs.getwriter("utf-8")(private) if is_text else private
            shutil.copyfileobj(stream, destination)

    def _download(self, address: str) -> None:
        from leastwise.tables.sources.download import download

        self.label = without_secrets(address)
        with self._private_file() as private:
            self._encoding = download(address, private)

    @contextmanager
    def _private_file(self) -> Iterator[IO[bytes]]:
        with (
            self._file_errors(),
            tempfile.NamedTemporaryFile(prefix="leastwise-", delete=False) as private,
        ):
            self.path = Path(private.name)
            weakref.finalize(self, self.path.unlink, missing_ok=True)
            yield private

    def inside(self, layer: Layer) -> "Content":
        """What these bytes hold, once this layer is unpacked."""
        inner = copy(self)
        inner.layers = (*self.layers, layer)
        inner._size = None
        inner._outer = self
        return inner

    @property
    def is_compressed(self) -> bool:
        return bool(self.layers)

    @property
    def size(self) -> int:
        """How many bytes there are. It is an estimate only if they are both packed and many."""
        if self._size is None:
            self._size = self._measure()
        return self._size

    def _measure(self) -> int:
        with self._file_errors(), self.path.open("rb") as file:
            stored = self.path.stat().st_size
            if not self.is_compressed:
                return stored
            with self._unpacked(file) as stream:
                measured = 0
                while measured < MEASURED_BYTES and (piece := stream.read(PROBE_BYTES)):
                    measured += len(piece)
                if measured < MEASURED_BYTES:
                    return measured
                return measured * stored // file.tell()

    def read(self, size: int = -1) -> bytes:
        """The first bytes, or all of them, decompressed."""
        with self.open() as stream:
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
        decoder = Decoder(self.label, given=encoding, declared=self._encoding, assume=assume)
        unfinished = b""  # the start of a line that the next block ends
        with self.open() as whole:
            stream = whole if byte_range is None else _excerpt(whole, byte_range)
            while block := self._next_block(stream, size):
                is_last = not stream.peek(1)
                block = decoder.to_utf8(block, is_last=is_last)
                self._encoding = decoder.web_name  # so that every pass and shard reads alike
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
        with self.open() as stream:
            for target in range(size, last_cut_before, size):
                stream.seek(target)
                next_line = target + len(stream.readline())
                if next_line != starts[-1]:  # one long line may span two targets
                    starts.append(next_line)
        edges = [*starts, self.size]
        return [ByteRange(start=start, stop=stop) for start, stop in pairwise(edges)]

    def _next_block(self, stream: Stream, size: int) -> bytes:
        """So many bytes, and on to the end of the line."""
        if self.is_compressed:
            return stream.read(size) + stream.readline(size)
        start = stream.tell()  # looking ahead for the end spares a copy of the whole block
        stream.seek(start + size)
        rest_of_line = len(stream.readline(size))
        stream.seek(start)
        return stream.read(size + rest_of_line)

    @contextmanager
    def open(self) -> Iterator[Stream]:
        with self._file_errors(), self.path.open("rb") as file, self._unpacked(file) as stream:
            yield stream

    @contextmanager
    def _unpacked(self, stream: Stream) -> Iterator[Stream]:
        with ExitStack() as stack:
            if self.layers:
                stack.enter_context(unpacking_errors(self.label))
            for layer in self.layers:
                stream = stack.enter_context(layer.open(stream))
            yield stream

    @contextmanager
    def _file_errors(self) -> Iterator[None]:
        """Turn the system's errors into messages for the user."""
        try:
            yield
        except FileError:  # it is an OSError too, and already has its message
            raise
        except FileNotFoundError:
            raise FileError(f"There is no file {self.label}. {_path_hint(self.path)}") from None
        except OSError as error:
            raise FileError(f"Cannot read {self.label}: {error.strerror or error}.") from None


def _files_behind(stream: IO[Any]) -> list[Path]:
    """The file that a stream reads, if it reads one, as standard input does after `< in.csv`."""
    try:
        name = getattr(stream, "name", None)
        paths = [Path(f"/dev/fd/{stream.fileno()}")]
        if isinstance(name, str):
            paths.append(Path(name))
        return [path.resolve() for path in paths if path.is_file()][:1]
    except (AttributeError, OSError, ValueError):
        return []


def _path_hint(missing: Path) -> str:
    """The nearest name in the same folder, if one is near. The folder itself is never listed."""
    neighbours = [path.name for path in missing.parent.glob("*.*")]
    hint = suggestion(missing.name, neighbours)
    is_near_miss = hint.endswith("?")
    return hint if is_near_miss else "Check the path."


def _excerpt(stream: Stream, byte_range: ByteRange) -> Stream:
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
