"""What may follow the data of a grid: a row of totals, other statistics, and then remarks."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from leastwise.tables.cells.numbers import either_way
from leastwise.tables.sources.rows import Row, count_filled, is_number, is_word
from leastwise.tables.sources.usual_row import UsualRow
from leastwise.tables.table import Chunk

# A footer is looked for among this many rows at the end.
FOOTER_ROWS = 20
# A printed total may miss the sum of the printed cells by this share, as both are rounded.
SUM_TOLERANCE = 2e-3

_TOTAL = re.compile(
    r"\W*"  # decoration, such as **
    r"(grand |sub)?"
    r"(totals?|totale|totaal|sum|summe|somme|suma|gesamt|合計|合计)\b"
    r".{0,20}",  # a few more words, as in "Total, all regions"
    re.IGNORECASE,
)
_STATISTIC = re.compile(
    r"(mean|average|avg|median|min|max|minimum|maximum|count|sd|std\.? ?(dev)?)"
    r"\W*",  # such as a colon
    re.IGNORECASE,
)
_REMARK = re.compile(
    r"(sources?|notes?)\s*:"
    r"|\(\d+ rows?\)"  # psql's last line
    r"|```",  # the end of a block copied from Markdown
    re.IGNORECASE,
)
_YEAR = re.compile(r"(19|20)\d\d\.?")


def count_remarks(tail: Sequence[Row], usual: UsualRow, *, first_is_label: bool = False) -> int:
    """How many of the last rows are remarks, or are empty."""
    for count, row in enumerate(reversed(tail)):
        if count_filled(row) and not _is_remark(row, usual, first_is_label=first_is_label):
            return count
    return len(tail)


def is_marked_remark(row: Row) -> bool:
    """Whether a row starts as remarks do, with "Source:" or the like."""
    return bool(row) and _REMARK.match(row[0].strip()) is not None


def _is_remark(row: Row, usual: UsualRow, *, first_is_label: bool) -> bool:
    """A lone phrase in the first column is a remark, unless that column holds labels."""
    if len(row) <= 1:  # in a table of one column every cell stands alone
        return False
    first = row[0].strip()
    if is_marked_remark(row):
        return not _is_labelled_data(row, usual)
    stands_alone = count_filled(row[1:]) == 0
    is_phrase = len(first.split()) > 1 and is_word(first)
    return stands_alone and is_phrase and not first_is_label


def _is_labelled_data(row: Row, usual: UsualRow) -> bool:
    """Whether a row is one such as "source: web,3,16", and not such as "Source: ONS, 2024"."""
    are_labels_marked = all(is_marked_remark([form]) for form in usual.label_forms)
    values = [cell for cell in usual.over_numbers(row) if cell]
    is_citation = len(values) == 1 and _YEAR.fullmatch(values[0]) is not None
    return usual.fits(row) and (are_labels_marked or not is_citation)


def count_summary(tail: Sequence[Row]) -> int:
    """How many of the last rows are a labelled total, and the means and such below it.

    Zero if there is no total.
    """
    for count, row in enumerate(reversed(tail), 1):
        if any(_TOTAL.fullmatch(cell.strip()) for cell in row):
            return count
        if not any(_STATISTIC.fullmatch(cell.strip()) for cell in row):
            break
    return 0


def holds_sums(row: Row, names: Sequence[str], rows_above: Iterable[Chunk]) -> bool:
    """Whether any of a row's numbers is the sum of its column. Its others may well be averages.

    The decimal mark is not known yet, so each number is a pair: its value under either mark.
    """
    claimed = {
        name: either_way(pl.Series([cell]))[:, 0]
        for name, cell in zip(names, row, strict=True)
        if is_number(cell.strip())
    }
    sums = {name: np.zeros(2) for name in claimed}
    for chunk in rows_above:
        for name in claimed:
            sums[name] += np.nansum(either_way(chunk.series(name)), axis=1)
    for name in claimed:
        agrees = np.isclose(claimed[name], sums[name], rtol=SUM_TOLERANCE, atol=0)
        is_telling = sums[name] != 0  # a column of words, or of zeros, sums to zero too
        if (agrees & is_telling).any():
            return True
    return False
