"""Cells in quotes that span lines, and stray quotes that only make it seem so."""

import re

from leastwise.tables.sources.rows import Row
from leastwise.tables.sources.usual_row import UsualRow

# So many lines of a record show whether it is made of rows.
LINES_TRIED = 5

# A line of a table, with the line ends inside its quoted cells, whatever separates them.
_RECORD = re.compile(
    r'(?:[^"\n]+'
    r'|(?<![^\n\t ,;|])"[^"]*(?:""[^"]*)*"?'  # a quote opens only at the start of a cell
    r'|")*\n?'
)


def split_records(text: str, most: int) -> list[str]:
    """The first records, without their line ends, before the separator is known."""
    if '"' not in text:
        return text.removesuffix("\n").split("\n", most)[:most]
    matches = zip(range(most), _RECORD.finditer(text), strict=False)
    return [match[0].removesuffix("\n") for _, match in matches if match[0]]


def may_end_inside_quotes(text: bytes, separator: str) -> bool:
    """A quick test. An even count of quotes is not enough, since one may be an inch mark."""
    last = text.rfind(b'"')
    if last < 0:
        return False
    edges = (b"\n", separator.encode())
    ends_cell = text[last + 1 : last + 2] in edges
    is_escaped = text[last - 1 : last] == b'"' and text[last - 2 : last - 1] not in edges
    return is_escaped or not ends_cell or text.count(b'"') % 2 == 1


def hides_rows(record: Row, separator: str, usual: UsualRow) -> bool:
    """Whether most lines of a record would be rows of the table, were it not for two quotes."""
    lines = separator.join(record).split("\n", LINES_TRIED)[:LINES_TRIED]
    if len(lines) == 1:
        return False
    rows = [line.split(None if separator == " " else separator) for line in lines]
    like_data = [row for row in rows if len(row) >= fewest_cells(usual) and usual.fits(row)]
    return 2 * len(like_data) > len(rows) and (usual.width > 1 or bool(usual.numeric_columns))


def fewest_cells(usual: UsualRow) -> int:
    """How many cells a line needs to pass for a row. An empty last cell may be omitted."""
    return usual.width - 1 if usual.width > 2 else usual.width
