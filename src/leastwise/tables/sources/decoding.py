"""From a file's own encoding to UTF-8, which is all that the parsers read."""

import codecs
import re
from collections.abc import Callable
from importlib.util import find_spec

from leastwise.errors import DataError, OptionError
from leastwise.support.wording import quoted

# Text holds no zero character. One is looked for this far into a block.
ZERO_BYTE_WITHIN = 4096
# The detector adds up evidence, so a longer sample only counts a column's repeats against it.
SAMPLE_BYTES = 256
# It takes a country's domain as a hint. Any in western Europe lets cp1252 win a close call.
_WESTERN_DOMAIN = b"fr"

_ASCII = bytes(range(128))
# The detector takes the µ of a unit such as µm, and the next letter, for one Chinese character.
_MICRO_UNIT = re.compile(rb"\xb5[A-Za-z]")
_UNIT_SYMBOLS = "µ°²³±".encode("cp1252")


class Decoder:
    """Turns the successive blocks of one file into UTF-8.

    The encoding is the one that the user gives, or else the one that a byte-order mark or a server
    declares, or else a guess. That waits for the first block that is not ASCII, since all before
    that point reads alike in every choice.
    """

    def __init__(
        self, label: str, given: str | None, declared: str | None, assume: Callable[[str], None]
    ) -> None:
        self._label = label
        self._encoding = given
        self.web_name = declared  # of the encoding, once it is declared or guessed
        self._assume = assume
        self._codec = _incremental_decoder(given) if given else None

    def to_utf8(self, block: bytes, *, is_last: bool) -> bytes:
        if self._codec is None:
            if block.isascii() and b"\0" not in block[:ZERO_BYTE_WITHIN]:
                return block
            self._codec = self._choose_codec(block)
        try:
            text = self._codec.decode(block, final=is_last)
            return text.removeprefix("\N{BYTE ORDER MARK}").encode()
        except UnicodeError as error:
            raise DataError(
                f"{self._label} is not {self._encoding} text: {error}. Set --encoding."
            ) from None

    def _choose_codec(self, block: bytes) -> codecs.IncrementalDecoder:
        import webencodings

        unless_marked = self.web_name or _guess_encoding(block)
        start, encoding = webencodings.iter_decode([block[:ZERO_BYTE_WITHIN]], unless_marked)
        if "\0" in "".join(start):
            raise DataError(
                f"{self._label} is neither text nor a format that Leastwise reads. Save the table "
                "as CSV or Parquet. (UTF-16 with no byte-order mark needs --encoding utf-16-le.)"
            )
        self.web_name = encoding.name
        self._encoding = encoding.codec_info.name
        if self._encoding != "utf-8":
            self._assume(f"encoding {self._encoding}")
        return encoding.codec_info.incrementaldecoder()


def _guess_encoding(block: bytes) -> str:
    """What Firefox's detector makes of the first few lines that are not ASCII."""
    first = len(block) - len(block.lstrip(_ASCII))
    start = block.rfind(b"\n", 0, first) + 1
    end = block.find(b"\n", first + SAMPLE_BYTES) + 1 or len(block)
    lines = block[start:end]
    if not find_spec("chardetng_py"):  # it has no build for Python 3.15
        is_utf8 = lines.decode(errors="ignore").encode() == lines
        return "utf-8" if is_utf8 else "cp1252"
    import chardetng_py

    if _MICRO_UNIT.search(lines) and lines.translate(None, _UNIT_SYMBOLS).isascii():
        return "cp1252"
    return chardetng_py.detect(lines, allow_utf8=True, tld=_WESTERN_DOMAIN)


def _incremental_decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding)  # refuses codecs that are not for text
        return codecs.getincrementaldecoder(encoding)()
    except LookupError:
        raise OptionError(
            f"There is no encoding {quoted(encoding)}. Try utf-8, cp1252 or shift_jis."
        ) from None
