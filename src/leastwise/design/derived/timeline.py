"""Which row of a table lies so many periods before another, within the units of a panel."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.design.derived.definitions import MAX_LAG, DerivedColumns, Period
from leastwise.design.derived.periods import Times, infer_period, length_in_words, periods_between
from leastwise.errors import DataError
from leastwise.support.wording import joined, quoted
from leastwise.tables.cells.values import Levels
from leastwise.tables.keys.levels import Coded
from leastwise.tables.scan import Reader, Scan
from leastwise.tables.table import Chunk

NO_ROW = -1

# Rows are placed in whole ticks, so that they match exactly. A period has so many that a stray row
# between two others hides neither, and few enough that MAX_LAG periods for each row fit in int64.
TICKS_PER_PERIOD = 1_024


@dataclass(frozen=True, eq=False)
class Timeline:
    """The rows that have a time and a unit, sorted by unit and then by time."""

    rows: Integers  # their positions in the table
    ticks: Integers  # rising; no lag reaches from one unit to another
    table_rows: int
    period: Period

    def earlier(self, periods: int) -> Integers:
        """For each row of the table, the position of the row so many periods before, or NO_ROW."""
        wanted = self.ticks - periods * TICKS_PER_PERIOD
        places = np.searchsorted(self.ticks, wanted)
        earlier = np.full(self.table_rows, NO_ROW)
        earlier[self.rows] = np.where(self.ticks[places] == wanted, self.rows[places], NO_ROW)
        return earlier

    def steps(self, values: Floats) -> tuple[Mask, Mask]:
        """Where the table's values rise, and where they fall, from one period to the next."""
        changes = np.diff(values[self.rows])[np.diff(self.ticks) == TICKS_PER_PERIOD]
        return changes > 0, changes < 0


def find_timeline(
    scan: Scan, reader: Reader, derived: DerivedColumns, is_skipped: Mask | None
) -> Timeline:
    """In the period that `derived` has, or else in the one that this table's times show."""
    stamper = _Stamper(
        reader=reader, time=derived.time, units=derived.units, case_sensitive=derived.case_sensitive
    )
    stamps = _Stamps.join(scan.reduce(stamper, list.__add__))
    if is_skipped is not None:
        stamps.instants[is_skipped] = np.nan  # as a blank time or unit would
    rows, times = stamps.in_order()
    table_rows = len(stamps.instants)
    del stamps  # a large table needs the room

    def refuse_repeats(steps: Floats, period: Period | None) -> None:
        is_repeat = times.follows & (steps == 0)
        if is_repeat.any():
            first = int(is_repeat.argmax())
            raise _repeated_time(scan, derived, rows[first : first + 2], period)

    refuse_repeats(np.diff(times.instants), period=None)
    period = derived.period or (infer_period(times) if derived.time else Period("row"))
    if not len(rows):
        return Timeline(rows=rows, ticks=rows, table_rows=table_rows, period=period)
    steps = periods_between(times, period)
    refuse_repeats(steps, period)
    return Timeline(rows=rows, ticks=_ticks(steps), table_rows=table_rows, period=period)


def _ticks(periods: Floats) -> Integers:
    """From the periods between neighbours. The running sum is rounded, so that errors cancel."""
    bounded = np.minimum(periods, MAX_LAG + 1)
    whole = np.cumsum(bounded.astype(np.int64)) * TICKS_PER_PERIOD
    parts = np.round(np.cumsum(bounded % 1) * TICKS_PER_PERIOD).astype(np.int64)
    return np.append(0, whole + parts)


def join_levels(pieces: list[Levels]) -> Levels:
    """The levels of consecutive chunks, as those of one."""
    places: dict[str, int] = {}
    codes = []
    for names, own_codes in pieces:
        own_places = [places.setdefault(name, len(places)) for name in names]
        codes.append(np.array(own_places, np.int32)[own_codes])
    return Levels(names=list(places), codes=np.concatenate(codes))


class _ChunkStamps(NamedTuple):
    instants: Floats
    on_own_clock: Floats | None
    units: Coded | None


@dataclass(frozen=True, slots=True)
class _Stamper:
    """Gives the time and the unit of each row. Without times, a row's position stands for one."""

    reader: Reader
    time: str | None
    units: tuple[str, ...]
    case_sensitive: bool

    def __call__(self, chunk: Chunk) -> list[_ChunkStamps]:
        units = self.reader.key(chunk, self.units, self.case_sensitive) if self.units else None
        if self.time is None:
            positions = np.arange(chunk.count, dtype=np.float64) + chunk.first
            return [_ChunkStamps(instants=positions, on_own_clock=None, units=units)]
        instants = self.reader.numbers(chunk, self.time).values.astype(np.float64)
        is_date = self.reader.column_types[self.time].kind == "date"
        on_own_clock = self.reader.on_own_clock(chunk, self.time) if is_date else None
        return [_ChunkStamps(instants=instants, on_own_clock=on_own_clock, units=units)]


class _Stamps(NamedTuple):
    """The time and the unit of every row of a table."""

    instants: Floats
    on_own_clock: Floats | None
    units: Integers  # negative for a blank

    @classmethod
    def join(cls, pieces: list[_ChunkStamps]) -> "_Stamps":
        instants = np.concatenate([piece.instants for piece in pieces])
        clocks = [piece.on_own_clock for piece in pieces if piece.on_own_clock is not None]
        keys = [piece.units for piece in pieces if piece.units is not None]
        units: Integers = np.zeros(len(instants), np.int32)
        if keys:
            units = Coded.join(keys).codes
        on_own_clock = np.concatenate(clocks) if clocks else None
        return cls(instants=instants, on_own_clock=on_own_clock, units=units)

    def in_order(self) -> tuple[Integers, Times]:
        """The positions of the rows that have both, sorted, and their times."""
        rows = np.lexsort((self.instants, self.units))
        rows = rows[(self.units[rows] >= 0) & ~np.isnan(self.instants[rows])]
        times = Times(
            instants=self.instants[rows],
            on_own_clock=None if self.on_own_clock is None else self.on_own_clock[rows],
            follows=np.diff(self.units[rows]) == 0,
        )
        return rows, times


def _repeated_time(
    scan: Scan, derived: DerivedColumns, rows: Integers, period: Period | None
) -> DataError:
    assert derived.time
    column = scan.table.find(derived.time)
    first, second = scan.reduce(_Cells(column, tuple(rows.tolist())), list.__add__)
    relation = "is the same time as"
    advice = "If the table holds several series, fit with --panel COL, the column that names each."
    if period:  # which a model brought, since one that is inferred suits the table
        relation = f"is in the same period ({length_in_words(period)}) as"
        advice = "Give one row for each period, as the training table did."
    elif derived.panel:
        advice = "Remove the repeats, or give --panel a column that tells these rows apart."
    within = f", for one {joined(map(quoted, derived.units))}" if derived.units else ""
    return DataError(
        f"{second} {relation} {first}{within}, so a lag has no one row to come from.\n{advice}"
    )


@dataclass(frozen=True, slots=True)
class _Cells:
    """Gives the place and the text of a column's cells, at those positions that a chunk holds."""

    column: str
    positions: tuple[int, ...]

    def __call__(self, chunk: Chunk) -> list[str]:
        rows = [position - chunk.first for position in sorted(self.positions)]
        cells = chunk.series(self.column)
        return [
            f"{chunk.place(row, self.column)}: {quoted(str(cells[row]))}"
            for row in rows
            if 0 <= row < chunk.count
        ]
