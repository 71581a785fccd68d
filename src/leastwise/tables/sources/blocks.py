"""Where the blocks of a text file may be cut: below its header, and between its records."""

import codecs
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from leastwise.tables.sources.careful_parser import LONGEST_RECORD_BYTES, CarefulParser
from leastwise.tables.sources.quotes import may_end_inside_quotes


def without_byte_order_marks(text: bytes) -> bytes:
    """Files that were joined end to end may each start with one."""
    if codecs.BOM_UTF8[:1] not in text:  # much the quicker search
        return text
    return text.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")


def after_records(pieces: Iterator[bytes], count: int, parser: CarefulParser) -> bytes:
    """What is left of the first pieces, once so many records are taken off."""
    text = b""
    for piece in pieces:
        text += piece
        end = max(islice(parser.record_ends(text), count), default=0)
        if end < len(text):
            return text[end:]
    return b""


def end_of_records(text: bytes, parser: CarefulParser) -> int:
    """How much of the text is surely whole records."""
    if not may_end_inside_quotes(text, parser.separator):
        return len(text)
    last_ends = deque(chain([0], parser.record_ends(text)), maxlen=2)
    last_start = last_ends[0]
    never_closes = len(text) - last_start >= LONGEST_RECORD_BYTES  # the parser will say so
    return len(text) if never_closes else last_start
