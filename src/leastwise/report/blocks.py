"""A document as data, so that the terminal and the page say the same thing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Paragraph:
    text: str
    style: Literal["title", "heading", "plain", "aside", "note", "warning"] = "plain"


@dataclass(frozen=True, slots=True)
class Grid:
    """The first column holds names, and the others figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


Block = Paragraph | Grid


def printable(text: str) -> str:
    """Users' text with nothing left in it that a terminal would obey."""
    return _CONTROLS.sub("\ufffd", text)
