"""The decimal mark and the order of dates, in each file of a table that has several.

Files that look alike are judged together, as if they were one, so that cutting a file into pieces
changes nothing. Files that look different, or that contradict each other, are judged apart.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial, reduce
from string import digits
from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats
from leastwise.options import DecimalMark
from leastwise.tables.cells.column_types import ColumnType, Kind, decide
from leastwise.tables.cells.conventions import (
    ChosenOrder,
    Conventions,
    agreed_decimal_mark,
    choose_date_order,
    choose_decimal_mark,
)
from leastwise.tables.cells.dates import ORDERS
from leastwise.tables.cells.evidence import Evidence
from leastwise.tables.cells.numbers import DECIMAL_MARKS, either_way
from leastwise.tables.table import Cell, Table

ByFile = dict[int, Evidence]  # a column's evidence, by the position of each file in the table

# The styles that dialects differ in, for each kind of column that has any.
_STYLES: dict[Kind, tuple[str, ...]] = {"number": DECIMAL_MARKS, "date": ORDERS}

# The two readings of 6.096 are 1,000 times apart. One that misses the sizes of the other files by
# over half of that, as a logarithm, is not taken from them.
_IMPLAUSIBLE_GAP = math.log(1000) / 2


class _Look(NamedTuple):
    """What files in one dialect have in common."""

    separator: str
    mark: str | None  # the decimal mark, or that between a date's fields, if any cell shows it


class Dialects:
    """Decides how each file writes a column."""

    def __init__(
        self,
        files: list[Table],
        conventions: Conventions,
        sampled_marks: dict[int, DecimalMark | None],
    ) -> None:
        """`sampled_marks` remembers, from one column to the next, what each file's sample shows."""
        self._files = files
        self._conventions = conventions
        self._has_one_separator = len({file.separator for file in files}) == 1
        self._sampled_marks = sampled_marks

    def column_types(
        self, kind: Kind, name: str, by_file: ByFile, trained: ColumnType | None
    ) -> dict[int, ColumnType]:
        """How to read a column in each file that has any value in it.

        Its kind and its units are decided for the whole table, and only its dialect by file.
        """
        whole = _merged(by_file)
        if kind not in _STYLES or not whole.all_fit(kind):
            return {}
        shared = decide(kind, name, _in_any_dialect(whole, kind), self._conventions, trained)
        if shared.period or shared.duration:  # these are written alike in every dialect
            return {}
        filled = {file: cells for file, cells in by_file.items() if cells.filled}
        column_types: dict[int, ColumnType] = {}
        if kind == "number":
            looks = self._number_looks(filled, is_in_doubt="number" in whole.ambiguous)
            for group in _groups(filled, kind, looks):
                mark = self._decimal_mark(name, group, filled, trained.decimal if trained else None)
                column_types |= dict.fromkeys(group, replace(shared, decimal=mark))
        else:
            for group in _groups(filled, kind, self._date_looks(filled)):
                order = self._date_order(name, group, filled, trained.date_order if trained else "")
                column_types |= dict.fromkeys(group, replace(shared, date_order=order))
        return column_types

    # Numbers.

    def _number_looks(self, by_file: ByFile, *, is_in_doubt: bool) -> Iterator[_Look]:
        """A file's decimal mark may cost a read, so it counts only if some cell is in doubt."""
        for file, cells in by_file.items():
            mark = self._shown_mark(file, cells) if is_in_doubt else None
            yield _Look(separator=self._files[file].separator, mark=mark)

    def _shown_mark(self, file: int, cells: Evidence) -> DecimalMark | None:
        """The mark that a file's own cells show, in this column or else in the others."""
        possible = [mark for mark in DECIMAL_MARKS if cells.all_fit(mark)]
        if len(possible) == 1:
            return possible[0]
        if file not in self._sampled_marks:
            sample = self._files[file].sample()
            self._sampled_marks[file] = agreed_decimal_mark(sample, self._conventions.options.na)
        return self._sampled_marks[file]

    def _decimal_mark(
        self, name: str, group: ByFile, by_file: ByFile, trained: DecimalMark | None
    ) -> DecimalMark:
        conventions = replace(
            self._conventions,
            separator=self._files[min(group)].separator,
            agreed_decimal_mark=partial(self._mark_from_elsewhere, name, group, by_file),
        )
        if not self._has_one_separator:  # then --decimal is only for the files that are in doubt
            conventions = replace(conventions, options=replace(conventions.options, decimal=None))
        return choose_decimal_mark(_merged(group), conventions, trained)

    def _mark_from_elsewhere(self, name: str, group: ByFile, by_file: ByFile) -> DecimalMark | None:
        """The mark of files whose every cell in this column, like 6,096, can be read both ways."""
        first = next(file for file, cells in group.items() if "number" in cells.ambiguous)
        if own := self._shown_mark(first, group[first]):
            return own
        separator = self._files[first].separator
        shown = {file: self._shown_mark(file, cells) for file, cells in by_file.items()}
        alike = {file for file in by_file if self._files[file].separator == separator}
        marks = {mark for file in alike if (mark := shown[file])}
        if len(marks) == 1:
            [mark] = marks
            gaps = self._size_gaps(name, first, {file: mark for file in alike if shown[file]})
            if gaps[mark] - min(gaps.values()) < _IMPLAUSIBLE_GAP:
                return mark
        if separator == ",":
            return "." if marks or not self._has_one_separator else None
        if given := self._conventions.options.decimal:
            return given
        if separator == ";" and self._sizes_suit_decimal_commas(name, first, by_file):
            return ","
        return None

    def _sizes_suit_decimal_commas(self, name: str, doubtful: int, by_file: ByFile) -> bool:
        """Semicolons hint at decimal commas. Whether the files without semicolons bear that out."""
        settled: dict[int, DecimalMark] = {}
        for file, cells in by_file.items():
            separator = self._files[file].separator
            mark = self._shown_mark(file, cells)
            is_settled = mark or separator == "," or "number" not in cells.ambiguous
            if is_settled and separator != ";":
                settled[file] = mark or "."
        if not settled:
            return False
        gaps = self._size_gaps(name, doubtful, settled)
        if gaps[","] == gaps["."]:  # the hint is for 6,096, and says little of 6.096
            return "," in by_file[doubtful].ambiguous["number"].text
        return gaps[","] < gaps["."]

    def _size_gaps(
        self, name: str, file: int, settled: dict[int, DecimalMark]
    ) -> dict[DecimalMark, float]:
        """With each mark, how far a file's doubtful numbers lie outside the sizes of settled files.

        A gap is the logarithm of a ratio, and is 0 if there is nothing to compare.
        """
        known = [self._first_sizes(name, other)[mark] for other, mark in settled.items()]
        usual = np.concatenate([np.empty(0), *known])
        usual = usual[np.isfinite(usual)]
        sizes = self._first_sizes(name, file)
        is_doubtful = np.isfinite(sizes["."]) & np.isfinite(sizes[","]) & (sizes["."] != sizes[","])
        if not (len(usual) and is_doubtful.any()):
            return dict.fromkeys(DECIMAL_MARKS, 0.0)
        typical = {mark: np.median(sizes[mark][is_doubtful]) for mark in DECIMAL_MARKS}
        return {
            mark: float(max(usual.min() - size, size - usual.max(), 0))
            for mark, size in typical.items()
        }

    def _first_sizes(self, name: str, file: int) -> dict[DecimalMark, Floats]:
        """With each decimal mark, log |x| of the first numbers in a file's column."""
        cells = self._files[file].sample().series(name)
        values = either_way(cells if cells.dtype.is_numeric() else cells.cast(pl.String))
        with np.errstate(divide="ignore"):
            sizes = np.log(np.abs(values.astype(float)))
        return dict(zip(DECIMAL_MARKS, sizes, strict=True))

    # Dates.

    def _date_looks(self, by_file: ByFile) -> Iterator[_Look]:
        for file, cells in by_file.items():
            example = _date_example(cells)
            mark = example.text.lstrip(digits)[:1] if example else None
            yield _Look(separator=self._files[file].separator, mark=mark)

    def _date_order(
        self, name: str, group: ByFile, by_file: ByFile, trained: ChosenOrder
    ) -> ChosenOrder:
        conventions = self._conventions
        cells = _merged(group)
        given = conventions.options.date_order
        if given and not cells.all_fit(given):
            # --date-order may be meant for another file, which it suits and makes a difference to.
            suited = [other for other in by_file.values() if other.all_fit(given)]
            if any(map(_date_example, suited)):
                options = replace(conventions.options, date_order=None)
                conventions = replace(conventions, options=options)
        return choose_date_order(name, cells, conventions, trained)


def _groups(by_file: ByFile, kind: Kind, looks: Iterable[_Look]) -> Iterator[ByFile]:
    """The files that look alike, together if one style suits them all, and otherwise one by one."""
    by_look: dict[_Look, ByFile] = {}
    for file, look in zip(by_file, looks, strict=True):
        by_look.setdefault(look, {})[file] = by_file[file]
    for group in by_look.values():
        if any(map(_merged(group).all_fit, _STYLES[kind])):
            yield group
        else:
            yield from ({file: cells} for file, cells in group.items())


def _date_example(cells: Evidence) -> Cell | None:
    """A date that does not read alike with the day first and with the month first."""
    return cells.ambiguous.get("date") or cells.misfits.get("dmy") or cells.misfits.get("mdy")


def _merged(by_file: ByFile) -> Evidence:
    return reduce(Evidence.merge, by_file.values())


def _in_any_dialect(cells: Evidence, kind: Kind) -> Evidence:
    """The evidence as it would be if no cell depended on the dialect."""
    fitting = Counter(dict.fromkeys(_STYLES[kind], cells.filled))
    return replace(cells, fits=cells.fits | fitting, ambiguous={})
