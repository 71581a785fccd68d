"""Which rows of a chunk are used, with what weight, and in which fold."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.identity import Identity, RowLevels
from leastwise.design.folds.splits import OneFold, Splitter
from leastwise.design.terms import Key
from leastwise.errors import DataError
from leastwise.tables.cells.text import MISSING_NAME
from leastwise.tables.scan import Reader, Scan
from leastwise.tables.table import Chunk

if TYPE_CHECKING:
    from leastwise.design.absorbed.panel import Panel
    from leastwise.design.absorbed.removal import Absorption
    from leastwise.tables.keys.levels import Coded

# The cause of a dropped row is the name of a column whose value is missing, or else one of these.
# They are blank, so that no column can have one as its name.
ZERO_WEIGHT = ""
IN_GAP = " "  # a usable row that --gap leaves out
NO_HISTORY = "  "  # its lag would come from a row that the table lacks
SINGLETON = "   "  # a training row that an absorbed effect of its own would fit
NEW_LEVEL = "    "  # a held-out row with an absorbed level that did not train


class FilteredRows(NamedTuple):
    """The rows of a chunk that can be used."""

    rows: Integers | None  # their places in the chunk; None if every row is used
    weights: Floats | None
    folds: Integers
    dropped: Counter[str]  # how many of the other rows each cause applies to

    def take(self, places: Integers) -> "FilteredRows":
        """Some of these rows, by their places among them."""
        return self._replace(
            rows=places if self.rows is None else self.rows[places],
            weights=None if self.weights is None else self.weights[places],
            folds=self.folds[places],
        )

    def cut(self, slices: list[slice]) -> list["FilteredRows"]:
        """These rows, as several runs of them."""
        if len(slices) <= 1:
            return [self]
        places = np.arange(len(self.folds))
        return [self.take(places[run]) for run in slices]


class UsableRows(NamedTuple):
    """The rows of a chunk that train the model."""

    rows: Integers | None  # their places in the chunk; None if every row trains
    weights: Floats | None


@dataclass(frozen=True, slots=True)
class RowFilter:
    """Called on a chunk, it drops the rows that cannot be used and gives the rest their folds."""

    reader: Reader
    required: tuple[str, ...]  # a row that lacks a value in one of these cannot be used
    refuse_missing: bool  # whether such a row is an error
    weights: str | None  # the column
    splitter: Splitter | OneFold
    groupings: tuple[str, ...] = ()  # a row needs its group and its cluster too
    case_sensitive: bool = False  # in the names of clusters and absorbed levels
    absorbed: tuple[Key, ...] = ()  # a row needs a level of each
    panel: "Panel | None" = None  # if it is given, those levels must be among its own
    absorption: "Absorption | None" = None  # what `encode_rows` takes out of the rows
    keeps_new_levels: bool = False  # in held-out rows, whatever the panel has
    can_impute: bool = True  # if not, no error suggests it

    def __call__(self, chunk: Chunk) -> FilteredRows:
        # Every pass asks again, so the chunk remembers the last filter and its answer.
        last_filter, filtered = chunk.derived.get(RowFilter, (None, None))
        if last_filter != self:
            filtered = self._filter(chunk)
            chunk.derived[RowFilter] = (self, filtered)
        return filtered

    def identity(self, chunk: Chunk, rows: Integers | None, keys: tuple[Key, ...] = ()) -> Identity:
        """The file, number and time of these rows, and their levels of any keys."""
        labels = None
        if chunk.is_one_of_many:
            labels = np.broadcast_to(np.array(chunk.label, object), chunk.count)
        time = self.splitter.time
        times = self.reader.numbers(chunk, time).values if time else None
        coded = ((key, self.key(chunk, *key)) for key in keys)
        levels = tuple((key, RowLevels(one.codes, one.levels.ids)) for key, one in coded)
        identity = Identity(labels=labels, numbers=chunk.row_numbers(), times=times, keys=levels)
        return identity if rows is None else identity.take(rows)

    def key(self, chunk: Chunk, *columns: str) -> "Coded":
        """The product of these columns of labels, for every row of the chunk."""
        return self.reader.key(chunk, columns, self.case_sensitive)

    def with_new_levels(self) -> "RowFilter":
        """For an evaluation that decides by itself which held-out rows have effects."""
        return replace(self, keeps_new_levels=True) if self.panel else self

    def absorbed_keys(self, chunk: Chunk) -> list["Coded"]:
        """Each absorbed key, coded by the chunk's own levels."""
        return [self.key(chunk, *columns) for columns in self.absorbed]

    @property
    def _key_columns(self) -> tuple[str, ...]:
        return (*self.groupings, *(column for key in self.absorbed for column in key))

    def _filter(self, chunk: Chunk) -> FilteredRows:
        lacks_history = self.reader.lacks_history(chunk)
        unusable = self._missing_numbers(chunk) | self._blank_keys(chunk)
        if lacks_history is not None:
            unusable = self._apart_from(lacks_history, unusable)
        if unusable and self.refuse_missing:
            raise self._missing_value(chunk, unusable)
        weights = None
        if self.weights:
            weights = self._read_weights(chunk, self.weights)
            is_weightless = weights == 0
            if is_weightless.any():
                unusable[ZERO_WEIGHT] = is_weightless
        if lacks_history is not None:
            has_no_other_cause = _not_yet_dropped(lacks_history, unusable)
            if has_no_other_cause.any():
                unusable[NO_HISTORY] = has_no_other_cause
        if isinstance(self.splitter, Splitter) and self.splitter.gaps:
            is_in_gap = self.splitter.is_in_gap(chunk, self.reader)
            unusable[IN_GAP] = _not_yet_dropped(is_in_gap, unusable)
        folds = self.splitter.label(chunk, self.reader)
        if self.panel is not None:
            unusable |= self._without_effects(self.panel, chunk, folds, unusable)
        if not unusable:
            return FilteredRows(rows=None, weights=weights, folds=folds, dropped=Counter())

        is_dropped = np.logical_or.reduce(list(unusable.values()))
        rows = np.flatnonzero(~is_dropped)
        return FilteredRows(
            rows=rows,
            weights=None if weights is None else weights[rows],
            folds=folds[rows],
            dropped=Counter({cause: int(mask.sum()) for cause, mask in unusable.items()}),
        )

    def _missing_value(self, chunk: Chunk, missing: dict[str, Mask]) -> DataError:
        """The error for the first gap in the first of these columns."""
        column, is_missing = next(iter(missing.items()))
        place = self.reader.place(chunk, int(is_missing.argmax()), column)
        is_label = column in self._key_columns or self.reader.is_category(column)
        ways = "drop or impute" if self.can_impute and not is_label else "drop"
        return DataError(f"{place}: the value is missing.\nFill it in, or use --missing {ways}.")

    def _without_effects(
        self, panel: "Panel", chunk: Chunk, folds: Integers, unusable: dict[str, Mask]
    ) -> dict[str, Mask]:
        """The rows that could be used, but that the panel lacks a level of theirs."""
        lacks_level = panel.lacks_level(chunk, self.reader)
        if not lacks_level.any():
            return {}
        lacks_level = _not_yet_dropped(lacks_level, unusable)
        training_folds = self.splitter.training_folds if isinstance(self.splitter, Splitter) else 0
        is_training = folds < training_folds
        causes = {SINGLETON: lacks_level & is_training, NEW_LEVEL: lacks_level & ~is_training}
        if self.keeps_new_levels:
            del causes[NEW_LEVEL]
        return {cause: rows for cause, rows in causes.items() if rows.any()}

    def _apart_from(self, lacks_history: Mask, missing: dict[str, Mask]) -> dict[str, Mask]:
        """A lag with no row to come from is no missing value: nothing can be filled in for it."""
        narrowed = {
            column: rows if self.reader.is_stored(column) else rows & ~lacks_history
            for column, rows in missing.items()
        }
        return {column: rows for column, rows in narrowed.items() if rows.any()}

    def _missing_numbers(self, chunk: Chunk) -> dict[str, Mask]:
        """For each required column that has gaps, the rows that they are in."""
        missing: dict[str, Mask] = {}
        for column in self.required:
            if self.reader.is_category(column):
                missing |= self._blank_levels(chunk, column)
                continue
            numbers = self.reader.numbers(chunk, column)
            if numbers.missing:
                missing[column] = np.isnan(numbers.values)
        return missing

    def _blank_levels(self, chunk: Chunk, column: str) -> dict[str, Mask]:
        """If this category has blanks, the rows that they are in."""
        levels = self.reader.levels(chunk, column)
        if MISSING_NAME not in levels.names:
            return {}
        is_blank = np.array([name == MISSING_NAME for name in levels.names])
        return {column: is_blank[levels.codes]}

    def _blank_keys(self, chunk: Chunk) -> dict[str, Mask]:
        """For each column of a key that has blanks, the rows that they are in."""
        blanks = {column: self.key(chunk, column).blanks for column in self._key_columns}
        return {column: rows for column, rows in blanks.items() if rows is not None}

    def _read_weights(self, chunk: Chunk, column: str) -> Floats:
        numbers = self.reader.numbers(chunk, column)
        if numbers.low < 0:
            row = int((numbers.values < 0).argmax())
            place = self.reader.place(chunk, row, column)
            raise DataError(
                f"{place}: the weight {numbers.values[row]:g} is negative. "
                "Weights must be 0 or more."
            )
        return numbers.values.astype(np.float64, copy=False)


def _not_yet_dropped(rows: Mask, unusable: dict[str, Mask]) -> Mask:
    """Those of these rows that none of the causes found so far applies to."""
    return rows & ~np.any(list(unusable.values()), axis=0)


class Source(NamedTuple):
    """A table that supplies rows, and the filter that chooses among them."""

    scan: Scan
    row_filter: RowFilter


def training_rows(filtered: FilteredRows, training: tuple[bool, ...]) -> UsableRows:
    """Those of the filtered rows that train. `training` says, for each fold, whether it does."""
    last_fold = int(filtered.folds.max(initial=0))
    if all(training[: last_fold + 1]):
        return UsableRows(rows=filtered.rows, weights=filtered.weights)
    chosen = np.flatnonzero(np.array(training)[filtered.folds])
    return UsableRows(
        rows=chosen if filtered.rows is None else filtered.rows[chosen],
        weights=None if filtered.weights is None else filtered.weights[chosen],
    )


def take_rows(values: Floats, rows: Integers | None) -> Floats:
    """The values in these rows of a chunk, where None means all of them."""
    return values if rows is None else values[rows]


def table_positions(chunk: Chunk, rows: Integers | None) -> Integers:
    """The positions in the whole table of these rows of a chunk, where None means all of them."""
    places = np.arange(chunk.count) if rows is None else rows
    return chunk.first + places
