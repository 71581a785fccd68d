"""A document as data, so that the terminal and the page say the same thing."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from leastwise.findings import Finding

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Paragraph:
    text: str
    style: Literal["title", "heading", "plain", "aside", "detail", "note", "warning"] = "plain"
    lead: str = ""  # a question that the text answers


@dataclass(frozen=True, slots=True)
class Grid:
    """The first column holds names, and the others figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True, slots=True)
class Charts:
    """For pages only. Those that do not apply are passed over, and with them the heading."""

    heading: str
    names: Sequence[str]


Element = Paragraph | Grid | Charts


def remarks(findings: Iterable[Finding], level: str) -> list[Element]:
    return [
        Paragraph(finding.message, finding.level) for finding in findings if finding.level == level
    ]


def printable(text: str) -> str:
    """Users' text with nothing left in it that a terminal would obey."""
    return _CONTROLS.sub("\ufffd", text)
