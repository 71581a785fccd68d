"""The groups that some columns divide a chunk's rows into."""

import math
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Integers
from leastwise.design.encoder import Encoding
from leastwise.design.factor_values import ChunkValues
from leastwise.design.levels import natural_order
from leastwise.design.model_matrix import Design
from leastwise.design.row_filter import take_rows
from leastwise.design.terms import Factor
from leastwise.errors import OptionError
from leastwise.postfit.effects.choices import Setting
from leastwise.support.wording import listed
from leastwise.tables.cells.dates import SECONDS_PER_DAY
from leastwise.tables.cells.text import level_key
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

EPOCH = datetime(1970, 1, 1)  # dates are read as days since then


@dataclass(frozen=True, slots=True, order=True)
class Label:
    """One value of a column. Two spellings of a level have one rank, and so are equal."""

    rank: tuple[float, str]
    value: str | float | datetime | None = field(compare=False)  # None for a missing number

    @classmethod
    def of(cls, design: Design, variable: str, value: float) -> "Label":
        """For a value of one of the model's variables: a number, or the code of a level."""
        if levels := design.encoding.levels.get(variable):
            return cls(rank=(value, ""), value=levels[int(value)])
        return cls.of_number(value, is_date=design.column_types[variable].kind == "date")

    @classmethod
    def of_number(cls, number: float, *, is_date: bool) -> "Label":
        if math.isnan(number):
            return cls(rank=(math.inf, ""), value=None)
        if is_date:
            milliseconds = round(number * SECONDS_PER_DAY * 1000)  # a float of days holds no finer
            return cls(rank=(number, ""), value=EPOCH + timedelta(milliseconds=milliseconds))
        return cls(rank=(number, ""), value=number)


Group = tuple[Label, ...]  # one for each of the columns


class Groups(NamedTuple):
    """Row i is in the group `names[codes[i]]`. Each group has a row."""

    names: list[Group]
    codes: Integers


class Divider(NamedTuple):
    """A column or an expression, each of whose values makes a group."""

    factor: Factor
    reader: Reader


@dataclass(frozen=True, slots=True)
class Grouping:
    """Called on some rows of a chunk, it finds the group of each."""

    encoding: Encoding
    dividers: dict[str, Divider]  # by name
    most_groups: int

    def __call__(self, chunk: Chunk, rows: Integers | None) -> Groups:
        count = chunk.count if rows is None else len(rows)
        groups = Groups(names=[()] if count else [], codes=np.zeros(count, np.intp))
        for divider in self.dividers.values():
            factor, reader = divider
            is_category = not factor.steps and reader.is_category(factor.column)
            read = self._levels if is_category else self._numbers
            labels, codes = read(chunk, divider, rows)
            groups = self._divided(groups, labels, codes)
        return groups

    def check_count(self, groups: int) -> None:
        if groups > self.most_groups:
            raise OptionError(
                f"There are more than {self.most_groups:,} groups by {listed(self.dividers)}, "
                "which is the limit here. Group by fewer values, or choose some with at=."
            )

    def _numbers(
        self, chunk: Chunk, divider: Divider, rows: Integers | None
    ) -> tuple[list[Label], Integers]:
        factor, reader = divider
        evaluator = ChunkValues(chunk, reader, case_sensitive=self.encoding.case_sensitive)
        values = take_rows(evaluator.factor(factor), rows)
        distinct = np.unique(values)
        self.check_count(len(distinct))
        is_date = not factor.steps and reader.column_types[factor.column].kind == "date"
        labels = [Label.of_number(value, is_date=is_date) for value in distinct.tolist()]
        return labels, np.searchsorted(distinct, values)

    def _levels(
        self, chunk: Chunk, divider: Divider, rows: Integers | None
    ) -> tuple[list[Label], Integers]:
        column = divider.factor.column
        levels = divider.reader.levels(chunk, column)
        places: dict[Label, int] = {}
        codes = [places.setdefault(self._label(column, name), len(places)) for name in levels.names]
        return list(places), np.array(codes, np.intp)[take_rows(levels.codes, rows)]

    def _label(self, column: str, level: str) -> Label:
        encoding = self.encoding
        key = level_key(level, encoding.case_sensitive)
        if column not in encoding.levels:
            return Label(rank=natural_order(key), value=level)
        code = encoding.code(column, level)
        if code < len(encoding.levels[column]):
            return Label(rank=(code, ""), value=encoding.levels[column][code])
        return Label(rank=(code, key), value=level)

    def _divided(self, groups: Groups, labels: list[Label], codes: Integers) -> Groups:
        """Each group, divided by one more column."""
        cells = groups.codes * len(labels) + codes
        if len(groups.names) * len(labels) <= len(cells):  # counting is quicker than sorting
            is_filled = np.bincount(cells) > 0
            filled = np.flatnonzero(is_filled)
            places = (np.cumsum(is_filled) - 1)[cells]
        else:
            filled, places = np.unique(cells, return_inverse=True)
        self.check_count(len(filled))
        parts = (divmod(cell, len(labels)) for cell in filled.tolist())
        return Groups([(*groups.names[group], labels[label]) for group, label in parts], places)


def labels_of(design: Design, setting: Setting) -> Group:
    return tuple(Label.of(design, variable, value) for variable, value in setting.items())
