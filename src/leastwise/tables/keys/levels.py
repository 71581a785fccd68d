"""A key's levels, in an order that depends only on which levels there are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from leastwise.core.arrays import Integers, Mask
from leastwise.core.ranking import RangeTable, has_no_gaps
from leastwise.core.sampling import scrambled
from leastwise.tables.cells.appearances import first_appearances
from leastwise.tables.keys.integers import CODE, NO_LEVEL, places_among, places_in, ranked, recoded

# As Python writes an integer. 007 and +7 are levels of their own.
WHOLE_NUMBER = r"^(?:0|-?[1-9][0-9]*)$"


class Part(NamedTuple):
    """One column of a key, with an entry for each level. Both are Int64, or both are text."""

    keys: pl.Series  # what tells levels apart, as `level_key` gives it
    names: pl.Series  # the first spelling in the table

    @classmethod
    def of_integers(cls, numbers: Integers) -> "Part":
        series = pl.Series(numbers, dtype=pl.Int64)
        return cls(keys=series, names=series)

    @property
    def is_whole(self) -> bool:
        return self.keys.dtype == pl.Int64

    def take(self, places: Integers) -> "Part":
        keys = self.keys.gather(places)
        return Part(keys=keys, names=keys if self.is_whole else self.names.gather(places))

    def as_text(self) -> "Part":
        return Part(keys=self.keys.cast(pl.String), names=self.names.cast(pl.String))

    def whole_numbers(self) -> pl.Series:
        """Null for a key that is not one."""
        if self.is_whole:
            return self.keys
        numbers = self.keys.cast(pl.Int64, strict=False)
        if numbers.null_count() == len(numbers):
            return numbers
        return numbers.set(~self.keys.str.contains(WHOLE_NUMBER), None)

    def find(self, keys: pl.Series) -> Integers:
        """The place of each key among these entries, which must be sorted, or NO_LEVEL."""
        if not len(self.keys):
            return np.full(len(keys), NO_LEVEL, CODE)
        if self.is_whole and keys.dtype == pl.Int64:
            return places_among(self.keys.to_numpy(), keys.to_numpy())
        if self.is_whole:
            numbers = Part(keys=keys, names=keys).whole_numbers()
            places = places_among(self.keys.to_numpy(), numbers.fill_null(0).to_numpy())
            places[numbers.is_null().to_numpy()] = NO_LEVEL
            return places
        texts = keys.cast(pl.String)
        nearest = self.keys.search_sorted(texts).clip(upper_bound=len(self.keys) - 1)
        is_found = (self.keys.gather(nearest) == texts).to_numpy()
        return np.where(is_found, nearest.to_numpy().astype(CODE), NO_LEVEL)

    def coded(self) -> "Coded":
        """The distinct entries as levels: by size if all are whole numbers, and else as text."""
        numbers = self.whole_numbers()
        if not numbers.has_nulls():
            return Coded.of_integers(numbers.to_numpy())
        firsts, codes = first_appearances(self.keys)
        order = self.keys.gather(firsts).arg_sort().to_numpy()
        levels = KeyLevels((self.take(firsts[order]),))
        return Coded(levels=levels, codes=places_in(order).take(codes))


@dataclass(frozen=True, eq=False)
class KeyLevels:
    """Distinct levels, sorted by their first part, then by their second, and so on."""

    parts: tuple[Part, ...]

    def __len__(self) -> int:
        return len(self.parts[0].keys)

    def names(self, columns: Sequence[str]) -> pl.DataFrame:
        """The levels as the table spells them, with each part under its column's name."""
        pairs = zip(columns, self.parts, strict=True)
        return pl.DataFrame({column: part.names for column, part in pairs})

    def labels(self, separator: str = ":") -> pl.Series:
        """One text for each level."""
        labels = self.parts[0].names.cast(pl.String)
        for part in self.parts[1:]:
            labels = labels + separator + part.names.cast(pl.String)
        return labels

    @cached_property
    def ids(self) -> Integers:
        """An int64 that stands for each level in every chunk: the number itself, or a hash."""
        ids, *others = map(_ids, self.parts)
        for other in others:
            ids = scrambled(scrambled(ids, seed=0) + other.view(np.uint64), seed=1).view(np.int64)
        return ids

    def only(self, chosen: Mask) -> "KeyLevels":
        """These levels, in the order that they have here."""
        if chosen.all():
            return self
        places = np.flatnonzero(chosen)
        return KeyLevels(tuple(part.take(places) for part in self.parts))

    def find(self, others: "KeyLevels") -> Integers:
        """The place among these of each of the other levels, or NO_LEVEL. It is shared."""
        if others is self:
            return np.arange(len(self), dtype=CODE)
        if others not in self._found:
            self._found[others] = self._look_up(others)
        return self._found[others]

    @cached_property
    def _found(self) -> "WeakKeyDictionary[KeyLevels, Integers]":
        """A chunk's levels are asked about by several passes, and forgotten with the chunk."""
        return WeakKeyDictionary()

    def __getstate__(self) -> dict[str, object]:
        """Without what a worker can work out again."""
        return {"parts": self.parts}

    def _look_up(self, others: "KeyLevels") -> Integers:
        if len(self.parts) == 1:
            return self.parts[0].find(others.parts[0].keys)
        theirs = np.zeros(len(others), np.int64)
        for (own_part, own_pairs), part in zip(self._steps, others.parts, strict=True):
            places = own_part.find(part.keys)
            pairs = np.where(places == NO_LEVEL, NO_LEVEL, theirs * len(own_part.keys) + places)
            theirs = places_among(own_pairs, pairs).astype(np.int64)
        return theirs.astype(CODE)

    @cached_property
    def _steps(self) -> list[tuple[Part, Integers]]:
        """Each part's distinct entries, and the ways in which they extend the parts before it."""
        steps = []
        codes: Integers = np.zeros(len(self), np.int64)
        for part in self.parts:
            entries = part.coded()
            pairs, codes = ranked(codes.astype(np.int64) * len(entries.levels) + entries.codes)
            steps.append((entries.levels.parts[0], pairs))
        return steps

    def codes_of(self, coded: "Coded") -> Integers:
        """Each row's place among these levels, or NO_LEVEL. The rows remember the last answer."""
        if coded.levels is self:
            return coded.codes
        placed = coded.placed
        if placed is None or placed.levels is not self:
            placed = Coded(levels=self, codes=coded.among(self))
            coded.placed = placed
        return placed.codes


@dataclass(eq=False)
class Coded:
    """Some rows of a key: row i has the level at `codes[i]`, or NO_LEVEL if it is blank."""

    levels: KeyLevels
    codes: Integers  # int32
    placed: "Coded | None" = None  # the same rows, among the levels last asked about

    @classmethod
    def of_integers(cls, numbers: Integers) -> "Coded":
        if (table := RangeTable.of(numbers)) is not None:
            return _CodedWhenAsked(table)
        distinct, codes = ranked(numbers)
        return cls(levels=KeyLevels((Part.of_integers(distinct),)), codes=codes)

    @classmethod
    def join(cls, pieces: Sequence["Coded"]) -> "Coded":
        """The pieces' rows, one after another."""
        joined = union([piece.levels for piece in pieces])
        codes = [piece.among(joined.levels) for piece in pieces]
        return cls(levels=joined.levels, codes=np.concatenate(codes))

    @cached_property
    def blanks(self) -> Mask | None:
        """The rows that have no level. None if every row has one."""
        return self.codes == NO_LEVEL if self.codes.min(initial=0) == NO_LEVEL else None

    def among(self, levels: KeyLevels) -> Integers:
        """Each row's place among other levels, or NO_LEVEL."""
        return recoded(self.codes, levels.find(self.levels))

    def spread_over(self, is_filled: Mask) -> "Coded":
        """These as the marked ones among more rows, of which the rest are blank."""
        codes = np.full(len(is_filled), NO_LEVEL, CODE)
        codes[is_filled] = self.codes
        return Coded(levels=self.levels, codes=codes)

    def times(self, other: "Coded") -> "Coded":
        """The combinations that occur. A row that is blank in either is blank."""
        pairs = self.codes.astype(np.int64) * len(other.levels) + other.codes
        is_filled = (self.codes != NO_LEVEL) & (other.codes != NO_LEVEL)
        has_blanks = not is_filled.all()
        distinct, codes = ranked(pairs[is_filled] if has_blanks else pairs)
        own_places, other_places = np.divmod(distinct, max(len(other.levels), 1))
        own_parts = [part.take(own_places) for part in self.levels.parts]
        other_parts = [part.take(other_places) for part in other.levels.parts]
        product = Coded(levels=KeyLevels((*own_parts, *other_parts)), codes=codes)
        return product.spread_over(is_filled) if has_blanks else product


class _CodedWhenAsked(Coded):
    """Whole numbers. Their rows are mostly wanted among a table's levels, and not their own."""

    def __init__(self, table: RangeTable) -> None:
        self.levels = KeyLevels((Part.of_integers(table.distinct),))
        self.blanks = None
        self._table = table

    @cached_property
    def codes(self) -> Integers:  # type: ignore[override]
        return self._table.codes()

    def among(self, levels: KeyLevels) -> Integers:
        (part,) = levels.parts
        if part.is_whole and len(levels):
            theirs = part.keys.to_numpy()
            own = self._table.distinct
            if has_no_gaps(theirs) and theirs[0] <= own[0] and own[-1] <= theirs[-1]:
                return self._table.counted_from(int(theirs[0]))
        return self._table.codes(levels.find(self.levels))


class Union(NamedTuple):
    levels: KeyLevels
    places: list[Integers]  # of each piece's levels


def union(pieces: Sequence[KeyLevels]) -> Union:
    """The levels that are in any of the pieces."""
    by_column = zip(*(piece.parts for piece in pieces), strict=True)
    whole, *others = (_end_to_end(parts).coded() for parts in by_column)
    for other in others:
        whole = whole.times(other)
    ends = np.cumsum([len(piece) for piece in pieces])
    places = np.split(whole.codes, ends[:-1])
    whole.levels._found.update(zip(pieces, places, strict=True))
    return Union(levels=whole.levels, places=places)


def _end_to_end(parts: Sequence[Part]) -> Part:
    if all(part.is_whole for part in parts):
        return Part.of_integers(np.concatenate([part.keys.to_numpy() for part in parts]))
    texts = [part.as_text() for part in parts]
    keys = pl.concat([text.keys for text in texts], rechunk=True)
    return Part(keys=keys, names=pl.concat([text.names for text in texts], rechunk=True))


def _ids(part: Part) -> Integers:
    """Two of ten million texts share a hash about once in 400,000 tables."""
    numbers = part.whole_numbers()
    if numbers.has_nulls():
        numbers = numbers.fill_null(part.keys.hash().reinterpret(signed=True))
    return numbers.to_numpy()
