"""A document as a list of elements, so that the terminal and the page say the same thing."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from leastwise.findings import Finding

WIDEST_PROSE = 100  # longer lines are hard to read, however wide the terminal
COLUMN_GAP = "  "

# Control characters other than the line feed, marks that reorder text, and lone surrogates.
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Paragraph:
    text: str
    style: Literal["title", "heading", "plain", "aside", "detail", "note", "warning"] = "plain"
    lead: str = ""  # a question that the text answers


@dataclass(frozen=True, slots=True)
class Grid:
    """A table whose first column holds names, and whose others hold figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    @classmethod
    def of_cells(cls, rows: Sequence[Mapping[str, str]]) -> "Grid":
        """From each row's cells, by the heading of their column."""
        return cls(header=list(rows[0]), rows=[list(cells.values()) for cells in rows])

    @property
    def width(self) -> int:
        """In characters, as plain text."""
        columns = zip(self.header, *self.rows, strict=True)
        return len(COLUMN_GAP.join(max(column, key=len) for column in columns))


@dataclass(frozen=True, slots=True)
class Charts:
    """The place of some charts on a page. The terminal ignores it.

    A chart that does not apply is left out. If none applies, so is the heading.
    """

    heading: str
    names: Sequence[str]
    captions: Mapping[str, str] = field(default_factory=dict)  # by name, in place of the usual


class Fold(NamedTuple):
    """A part of a page that the reader opens by its label. The terminal has none."""

    label: str
    elements: Sequence["Element"]
    is_open: bool = False


Element = Paragraph | Grid | Charts | Fold


def footnote(sentences: Iterable[str]) -> list[Element]:
    """The sentences as one aside, or nothing if there are none."""
    text = " ".join(sentences)
    return [Paragraph(text, "aside")] if text else []


def remarks(findings: Iterable[Finding], level: str) -> list[Element]:
    """A paragraph for each finding of this level: "note" or "warning"."""
    return [
        Paragraph(finding.message, finding.level) for finding in findings if finding.level == level
    ]


def printable(text: str) -> str:
    """A user's text, with a replacement character for whatever a terminal would obey."""
    return _CONTROLS.sub("\ufffd", text)


def one_line(text: str) -> str:
    """Likewise, for a cell of a table."""
    return printable(text).replace("\n", " ")
