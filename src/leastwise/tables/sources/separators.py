"""Which character separates the cells of a text file."""

import csv
import re
from collections.abc import Collection, Sequence

from leastwise.errors import OptionError
from leastwise.support.wording import quoted
from leastwise.tables.sources.layout import Layout
from leastwise.tables.sources.rows import Row

# In order of preference: the later a character stands, the likelier it is to be part of a cell.
SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
ONE_COLUMN = "\x1f"  # a separator that no line has

# The sniffer is slow, and learns nothing more from further lines.
SNIFFED_LINES = 100

_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": " "}
_PUNCTUATION = "\t;|,"
_QUOTED_TEXT = r'"[^"]*"'
_RUN_OF_SPACES = " +"
_COMMENT = re.compile(r"#(?!\w| \d)")  # but not an id such as #12
# Two numbers with a space between them, which cannot be one such as 1 234.
_TWO_NUMBERS = re.compile(r"(?<!\S)-?[\d.]+ (?!\d{3}(?!\S))-?[\d.]+(?!\S)")


def given_separator(option: str) -> str:
    """The character that the user's option stands for."""
    separator = _SPELLED_OUT.get(option, option)
    if len(separator.encode()) != 1 or separator in '"\n\r':
        raise OptionError(
            f'separator must be one ASCII character, "tab" or "space", not {quoted(separator)}.'
        )
    return separator


def sniff_separator(lines: list[str]) -> str:
    """The character that the lines have most evenly, or ONE_COLUMN."""
    lines = _bare_lines(lines)[:SNIFFED_LINES]
    # Titles and footers mislead the sniffer, so if it fails it is shown the middle of the table.
    # Any title has spaces in it, so those are tried only there.
    middle = lines[len(lines) // 2 : len(lines) - len(lines) // 6]
    attempts = [
        (lines, _PUNCTUATION),
        (middle, _PUNCTUATION),
        (middle, " "),
        (middle[:1], _PUNCTUATION),
        (middle[:1], " "),
    ]
    if _mixes_tabs_and_spaces(lines, middle):
        return " "
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATOR_NAMES)
    for sample, choices in attempts:
        text = "\n".join(sample).replace("'", "")  # it would take apostrophes for quotes
        try:
            return sniffer.sniff(text, choices).delimiter
        except csv.Error:
            continue
    return ONE_COLUMN


def _mixes_tabs_and_spaces(lines: list[str], middle: list[str]) -> bool:
    """Whether any white space cuts the lines evenly, where tabs alone would not part the cells."""
    tabbed = [line for line in lines if "\t" in line]
    table = tabbed + middle
    word_counts = {len(line.split()) for line in table}
    if not tabbed or len(word_counts) > 1:
        return False
    if any(all(mark in line for line in table) for mark in ";|,"):
        return False
    cell_counts = {line.strip().count("\t") + 1 for line in table}
    # Rows that only omit their last cells are uneven too, but the longest has a word to a cell.
    are_tabs_uneven = len(cell_counts) > 1 and max(cell_counts) not in word_counts
    return are_tabs_uneven or any(map(_TWO_NUMBERS.search, table))


def _bare_lines(lines: list[str]) -> list[str]:
    """The lines without what misleads the sniffer: quoted text, padding, blanks and comments."""
    unquoted = [re.sub(_QUOTED_TEXT, "x", record) for record in lines]
    split = "\n".join(unquoted).split("\n")  # after a quote that never closes
    unpadded = [re.sub(_RUN_OF_SPACES, " ", line.strip(" ")) for line in split if line.strip()]
    plain = [line for line in unpadded if not line.startswith("#")]
    uncommented = [line for line in unpadded if not _COMMENT.match(line)]
    has_hashed_ids = len(uncommented) > 2 * len(plain)
    return uncommented if has_hashed_ids else plain


def is_false_split(
    separator: str, sample: Sequence[Row], layout: Layout, expected: Collection[str]
) -> bool:
    """Whether the cells only seem split, as "1,5" or "New York" would under a one-word header."""
    if separator not in (",", " "):
        return False
    above = [row for row in sample[: layout.start] if row and not row[0].startswith("#")]
    has_one_heading = len(above) == 1 and len(above[0]) == 1
    expects_no_header = any(name.startswith("column_") for name in expected)
    return has_one_heading and not expects_no_header


def separator_after_false_split(separator: str, lines: list[str]) -> str:
    """Spaces, if commas were wrong and every line has equally many words. Else ONE_COLUMN."""
    word_counts = {len(line.split()) for line in lines if line.strip()}
    has_even_words = len(word_counts) == 1 and word_counts != {1}
    return " " if separator == "," and has_even_words else ONE_COLUMN
