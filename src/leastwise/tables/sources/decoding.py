"""From a file's own encoding to UTF-8, which is all that the parsers read."""

import codecs
from collections.abc import Callable

from leastwise.errors import DataError, OptionError
from leastwise.support.wording import quoted

# The encodings that are detected, strictest first: nearly any bytes are valid cp1252.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# UTF-16 can pass for ASCII, but for its zero bytes. They are looked for this far into a block.
ZERO_BYTE_WITHIN = 4096
# Tables look like noise to charset_normalizer, so its limit on noise is put out of reach.
_ANY_NOISE = 10


class Decoder:
    """Turns the successive blocks of one file into UTF-8.

    Unless the encoding is given, the guess waits for the first block that is not ASCII, since all
    before that point reads alike in every choice.
    """

    def __init__(self, label: str, encoding: str | None, assume: Callable[[str], None]) -> None:
        self._label = label
        self._encoding = encoding
        self._assume = assume
        self._codec = _incremental_decoder(encoding) if encoding else None

    def detect(self, block: bytes) -> None:
        """Settle the encoding, if it is still open and this block shows it."""
        if self._codec is not None:
            return
        if block.isascii() and b"\0" not in block[:ZERO_BYTE_WITHIN]:
            return
        self._encoding = _guess_encoding(block, self._label)
        self._codec = _incremental_decoder(self._encoding)
        if self._encoding != "utf_8":
            self._assume(f"encoding {self._encoding.replace('_', '-')}")

    def to_utf8(self, block: bytes, *, is_last: bool) -> bytes:
        if self._codec is None:
            return block
        try:
            text = self._codec.decode(block, final=is_last)
            return text.removeprefix("\N{BYTE ORDER MARK}").encode()
        except UnicodeError as error:
            raise DataError(
                f"{self._label} is not {self._encoding} text: {error}. Set --encoding."
            ) from None


def _guess_encoding(block: bytes, label: str) -> str:
    import charset_normalizer

    if block.endswith(b"\n") and len(block) % 2 == 1:  # UTF-16 may be cut mid-character
        block = block[:-1]
    possible = charset_normalizer.from_bytes(block, cp_isolation=ENCODINGS, threshold=_ANY_NOISE)
    strictest = min(possible, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if strictest is None or "\0" in str(strictest):
        raise DataError(
            f"{label} is not UTF-8, UTF-16 or cp1252 text, nor a known format. Set --encoding."
        )
    return strictest.encoding


def _incremental_decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding)  # refuses codecs that are not for text
        return codecs.getincrementaldecoder(encoding)()
    except LookupError:
        raise OptionError(
            f"There is no encoding {quoted(encoding)}. Try utf-8, cp1252 or shift_jis."
        ) from None
