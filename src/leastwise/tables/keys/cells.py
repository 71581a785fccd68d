"""A key's levels as the table holds them, so that a frame of results joins back to the table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.core.arrays import Integers
from leastwise.tables.cells.text import Text
from leastwise.tables.kept import joined
from leastwise.tables.keys.integers import NO_LEVEL
from leastwise.tables.keys.levels import Coded, KeyLevels, Part
from leastwise.tables.keys.reading import whole_numbers
from leastwise.tables.scan import Reader
from leastwise.tables.table import TEXT_TYPES, Chunk

_TRUTHS = ["true", "false", "True", "False", "TRUE", "FALSE"]  # as polars, pandas and R write them
_PLAIN_DECIMAL = r"^-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?$"  # 007 and 1e5 are more likely codes


class KeyCells(NamedTuple):
    """The first cells of each of a key's levels."""

    frame: pl.DataFrame  # a row for each level, and a column for each part
    row_numbers: Integers | None  # where they are; None if all are integers, and were not sought
    respelled: frozenset[str]  # the columns in which several spellings make one level

    @classmethod
    def of(
        cls, chunk: Chunk, reader: Reader, columns: tuple[str, ...], case_sensitive: bool
    ) -> "KeyCells":
        """Of the levels that `reader.key` gives the chunk."""
        coded = reader.key(chunk, columns, case_sensitive)
        stored = {name: reader.spellings[name] for name in columns if reader.is_stored(name)}
        rows = None
        cells = []
        for name, part in zip(columns, coded.levels.parts, strict=True):
            if name not in stored:
                cells.append(_derived_cells(part, reader.order(chunk, name)))
                continue
            column = chunk.series(stored[name])
            if column.dtype.is_integer():
                cells.append(part.names.cast(column.dtype))
                continue
            rows = _first_rows(coded) if rows is None else rows
            cells.append(column.alias("").gather(rows))
        respelled = (
            name
            for name, spelling in stored.items()
            if _is_respelled(chunk, spelling, reader.key(chunk, (name,), case_sensitive))
        )
        return cls(
            frame=pl.DataFrame(list(map(pl.Series.alias, cells, columns))),
            row_numbers=None if rows is None else chunk.row_numbers()[rows],
            respelled=frozenset(respelled),
        )

    @classmethod
    def join(
        cls, pieces: Sequence["KeyCells"], places: Sequence[Integers], levels: KeyLevels
    ) -> "KeyCells":
        """Of all the pieces' levels, where `places` puts each piece's among them."""
        schema = pieces[0].frame.schema
        are_integers = all(dtype.is_integer() for dtype in schema.dtypes())
        if are_integers and all(piece.frame.schema == schema for piece in pieces):
            return pieces[0]._replace(frame=levels.names(schema.names()).cast(schema))
        codes = np.concatenate(places)
        firsts = _first_rows(Coded(levels=levels, codes=codes))
        every_cell = joined(piece.frame for piece in pieces)
        frame = every_cell[firsts]
        respelled = {name for piece in pieces for name in piece.respelled}
        for column in frame:
            if column.dtype in TEXT_TYPES and (column[codes] != every_cell[column.name]).any():
                respelled.add(column.name)
        numbers = [piece.row_numbers for piece in pieces if piece.row_numbers is not None]
        return cls(
            frame=frame,
            row_numbers=np.concatenate(numbers)[firsts] if len(numbers) == len(pieces) else None,
            respelled=frozenset(respelled),
        )

    def with_numbers(self, columns: Sequence[str]) -> "KeyCells":
        """With numbers in those of these columns whose text is nothing else."""
        return self._replace(
            frame=self.frame.with_columns(as_numbers(self.frame[name]) for name in columns)
        )

    def order(self, levels: KeyLevels) -> Integers | None:
        """What sorts numbers, times and ordered categories by their values. None if it is so."""
        pairs = list(zip(self.frame, levels.parts, strict=True))
        if not any(_has_own_order(column, part) for column, part in pairs):
            return None
        ranks = [
            column if _has_own_order(column, part) else pl.Series(part.coded().codes)
            for column, part in pairs
        ]
        numbered = pl.DataFrame({f"part {at}": rank for at, rank in enumerate(ranks)})
        return numbered.select(pl.arg_sort_by(numbered.columns)).to_series().to_numpy()

    def take(self, places: Integers) -> "KeyCells":
        row_numbers = None if self.row_numbers is None else self.row_numbers[places]
        return self._replace(frame=self.frame[places], row_numbers=row_numbers)


def as_numbers(cells: pl.Series) -> pl.Series:
    """Text as integers, floats or truth values, if every cell is plainly one of those."""
    if cells.dtype != pl.String:
        return cells
    trimmed = cells.str.strip_chars()
    if trimmed.is_in(_TRUTHS).all():
        return _if_exact(trimmed.str.to_lowercase() == "true", cells)
    if not trimmed.str.contains(_PLAIN_DECIMAL).all():
        return cells
    dtype = pl.Float64 if trimmed.str.contains(".", literal=True).any() else pl.Int64
    return _if_exact(trimmed.cast(dtype, strict=False), cells)


def _if_exact(values: pl.Series, cells: pl.Series) -> pl.Series:
    """The values, unless some cell was lost or two became one. Then the cells."""
    is_exact = values.null_count() == cells.null_count() and values.n_unique() == cells.n_unique()
    return values if is_exact else cells


def _first_rows(coded: Coded) -> Integers:
    row_count = len(coded.codes)
    firsts = np.full(len(coded.levels) + 1, row_count)  # the last place takes the blanks
    np.minimum.at(firsts, coded.codes, np.arange(row_count))
    return firsts[:NO_LEVEL]


def _derived_cells(part: Part, order: tuple[str, ...]) -> pl.Series:
    """Months and weekdays keep the calendar's order."""
    return part.names.cast(pl.Enum(order)) if order and not part.is_whole else part.names


def _is_respelled(chunk: Chunk, name: str, coded: Coded) -> bool:
    if chunk.columns[name].dtype not in TEXT_TYPES or whole_numbers(chunk, name) is not None:
        return False
    text = Text.of(chunk, name, is_key=True)
    marks_of_blanks = 0 if coded.blanks is None else len(np.unique(text.codes[coded.blanks]))
    return len(text.distinct) - marks_of_blanks > len(coded.levels)


def _has_own_order(cells: pl.Series, part: Part) -> bool:
    """Whether the order of its values may differ from that of its levels."""
    is_quantity = cells.dtype.is_numeric() or cells.dtype.is_temporal()
    return cells.dtype == pl.Enum or (is_quantity and not part.is_whole)
