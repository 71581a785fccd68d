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
from typing import IO, Any

from leastwise.errors import DataError, FileError, OptionError
from leastwise.support.wording import quoted, suggestion

CHUNK_BYTES = 16 << 20
GZIP_RATIO = 4  # a guess at the size of the text, which only steers speed
NETWORK_TIMEOUT = 60
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # strictest first


class Content:
    """Bytes that can be read more than once. What can be read only once is first copied to a private file."""

    def __init__(self, source: str | Path | IO[Any]) -> None:
        self.is_local = False
        if not isinstance(source, str | Path):
            self._spool(source, "the stream")
        elif source == "-":
            self._spool(sys.stdin.buffer, "standard input")
        elif str(source).lower().startswith(("http://", "https://")):
            self._download(str(source))
        else:
            self.label, self.path = str(source), Path(source).expanduser().absolute()
            with self._file_errors():
                self.is_local = self.path.is_file()
                if not self.is_local:
                    with self.path.open("rb") as pipe:
                        self._spool(pipe, self.label)
        with self._file_errors(), self.path.open("rb") as stream:
            self.is_compressed = stream.read(2) == b"\x1f\x8b"
        self.size = self.path.stat().st_size * (GZIP_RATIO if self.is_compressed else 1)

    def _spool(self, stream: IO[Any], label: str) -> None:
        self.label = label
        with (
            self._file_errors(),
            tempfile.NamedTemporaryFile(prefix="leastwise-", delete=False) as copy,
        ):
            self.path = Path(copy.name)
            weakref.finalize(self, self.path.unlink, missing_ok=True)
            shutil.copyfileobj(
                stream, codecs.getwriter("utf-8")(copy) if stream.read(0) == "" else copy
            )

    def _download(self, address: str) -> None:
        import http.client
        import urllib.request

        label = without_secrets(address)
        try:
            with urllib.request.urlopen(address, timeout=NETWORK_TIMEOUT) as response:
                self._spool(response, label)
                if response.length:
                    raise http.client.IncompleteRead(b"", response.length)
        except (OSError, ValueError, http.client.HTTPException) as error:
            reason = (
                "it is not a valid address"
                if isinstance(error, ValueError | http.client.InvalidURL)
                else error
            )
            raise FileError(
                f"Cannot download {label}: {reason}. Check the address and try again."
            ) from None

    @contextmanager
    def _file_errors(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            beside = [path.name for path in self.path.parent.glob("*.*")]
            hint = suggestion(self.path.name, beside)
            raise FileError(
                f"There is no file {self.label}. {hint if hint.endswith('?') else 'Check the path.'}"
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise DataError(
                f"{self.label} is cut short or damaged ({error}). Fetch it again."
            ) from None
        except OSError as error:
            raise FileError(f"Cannot read {self.label}: {error.strerror or error}.") from None

    @contextmanager
    def open(self) -> Iterator[Any]:
        with (
            self._file_errors(),
            (gzip.open if self.is_compressed else open)(self.path, "rb") as stream,
        ):
            yield stream

    def read(self, size: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def text(
        self,
        encoding: str | None,
        assume: Callable[[str], None],
        size: int | None = None,
        span: tuple[int, int] | None = None,
    ) -> Generator[bytes, None, None]:
        """Blocks of whole lines, in UTF-8, with one kind of line end. A `span` is a range of bytes, between lines."""
        size, decoder, rest = size or CHUNK_BYTES, _decoder(encoding) if encoding else None, b""
        with self.open() as stream:
            if span:
                stream.seek(span[0])
                stream = io.BufferedReader(io.BytesIO(stream.read(span[1] - span[0])))
            while block := self._next_block(stream, size):
                if decoder is None and (not block.isascii() or b"\0" in block[:4096]):
                    encoding = self._guess_encoding(
                        block
                    )  # ASCII before this point reads alike in every choice
                    decoder = _decoder(encoding)
                    if encoding != "utf_8":
                        assume(f"encoding {encoding.replace('_', '-')}")
                if decoder:
                    try:
                        block = (
                            decoder.decode(block, final=not stream.peek(1))
                            .removeprefix("\ufeff")
                            .encode()
                        )
                    except UnicodeError as error:
                        raise DataError(
                            f"{self.label} is not {encoding} text: {error}. Set --encoding."
                        ) from None
                block, rest = _whole_lines(
                    rest + block if rest else block, is_last=not stream.peek(1)
                )
                if block:
                    yield block

    def spans(self, size: int) -> list[tuple[int, int]]:
        """Ranges of whole lines, each of about this many bytes. Just one, if the bytes cannot be cut like that."""
        edges, head = [0], self.read(1 << 16)
        if not self.is_compressed and b"\n" in head and b"\0" not in head:
            with self.open() as stream:
                for target in range(size, self.size - size // 2, size):
                    stream.seek(target)
                    edges.append(target + len(stream.readline()))
        return list(pairwise([*dict.fromkeys(edges), self.size]))

    def _next_block(self, stream: Any, size: int) -> bytes:
        """So many bytes, and on to the end of the line."""
        if self.is_compressed:
            return stream.read(size) + stream.readline(size)
        start = stream.tell()  # looking ahead for the end spares a copy of the whole block
        stream.seek(start + size)
        size += len(stream.readline(size))
        stream.seek(start)
        return stream.read(size)

    def _guess_encoding(self, block: bytes) -> str:
        import charset_normalizer

        block = (
            block[: len(block) // 2 * 2] if block[-1:] == b"\n" else block
        )  # UTF-16 may be cut mid-character
        possible = charset_normalizer.from_bytes(block, cp_isolation=ENCODINGS, threshold=10)
        guess = min(possible, key=lambda match: ENCODINGS.index(match.encoding), default=None)
        if guess is None or "\0" in str(guess):
            raise DataError(
                f"{self.label} is not UTF-8, UTF-16 or cp1252 text, nor a known format. Set --encoding."
            )
        return guess.encoding


def without_secrets(address: str) -> str:
    """An address without its query or its user, which may hold a token or a password."""
    return re.sub(r"(?<=//)[^/]*@|[?#].*", "", address)


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding)  # refuses codecs that are not for text
        return codecs.getincrementaldecoder(encoding)()
    except LookupError:
        raise OptionError(
            f"There is no encoding {quoted(encoding)}. Try utf-8, cp1252 or shift_jis."
        ) from None


def _whole_lines(block: bytes, is_last: bool) -> tuple[bytes, bytes]:
    """The lines that are complete, and the rest. A last carriage return may be half of a line end."""
    end = (
        len(block)
        if is_last
        else max(block.rfind(b"\n"), block.rfind(b"\r", -CHUNK_BYTES // 64, -1)) + 1
    )
    lines = block[:end]
    return lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in lines else lines, block[
        end:
    ]
