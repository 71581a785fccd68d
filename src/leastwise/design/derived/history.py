"""Lags and differences, worked out for a whole table before any of its rows is dropped."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from leastwise.core.arrays import Integers, Mask
from leastwise.design.derived.definitions import Derivation, DerivedColumns, needed_for
from leastwise.design.derived.periods import LONGEST_HOLIDAY, length_in_words
from leastwise.design.derived.reader import DerivedReader, Lagged, deriving
from leastwise.design.derived.skipped_rows import find_skipped_rows
from leastwise.design.derived.timeline import NO_ROW, Timeline, find_timeline, join_levels
from leastwise.design.factor_values import ChunkValues, FactorValues
from leastwise.design.terms import Factor
from leastwise.errors import DataError, OptionError
from leastwise.findings import Finding, note
from leastwise.support.wording import joined, quoted
from leastwise.tables.cells.values import Levels
from leastwise.tables.scan import Scan
from leastwise.tables.table import Chunk
from leastwise.tables.witnesses import find_witness

NO_HISTORY_LEVEL = "(no earlier period)"  # no training row has it, so it gets no prediction

RowTest = Callable[[Chunk], Mask]


def with_history(scan: Scan, reader: DerivedReader) -> DerivedReader:
    """The reader, made to hold each lag and difference. Rows that --where left out count too."""
    table = scan.table
    if table.is_distributed:
        raise OptionError(
            f"{next(iter(_looking_back(reader)))} needs earlier rows, which Dask's workers cannot "
            "see. Give a file or a frame, without --scheduler: a large file is streamed."
        )
    if table.excluded is None:
        return _with_lags(scan, reader, is_kept=None)
    from leastwise.tables.sources.subset import Subset

    assert isinstance(table, Subset)
    columns = tuple(reader.spellings[name] for name in reader.derived.sources)
    whole = Scan(
        table.whole, table.choice.widen(scan.request._replace(columns=columns)), scan.options
    )
    of_whole = _with_lags(whole, _reader_like(reader, whole), table.choice.is_kept)
    is_kept = np.concatenate(list(whole.map(table.choice.is_kept)))
    lagged = {name: one.only(is_kept) for name, one in of_whole.lagged.items()}
    return replace(reader, derived=of_whole.derived, lagged=lagged)


def _reader_like(reader: DerivedReader, whole: Scan) -> DerivedReader:
    """Of the whole table, whose columns are read as those of its chosen rows were."""
    sources = reader.derived.sources
    spellings = {name: reader.spellings[name] for name in sources}
    whole.evidence(spellings[name] for name in sources if not reader.is_category(name))
    column_types = {
        name: whole.decide(like.kind, spellings[name], like, quietly=True)
        for name, like in sources.items()
    }
    return deriving(whole.reader(column_types, spellings), reader.derived)


def _looking_back(reader: DerivedReader) -> dict[str, Derivation]:
    return {name: one for name, one in reader.derived.definitions.items() if one.rule.looks_back}


def _with_lags(scan: Scan, reader: DerivedReader, is_kept: RowTest | None) -> DerivedReader:
    """It takes one pass for the times, and one for each depth to which lags are nested."""
    derived = reader.derived
    waiting = _looking_back(reader)
    is_skipped = None
    if derived.time is None:
        skipped = find_skipped_rows(scan)
        is_skipped = skipped.is_skipped
        reader = replace(reader, skipped=skipped)
    timeline = find_timeline(scan, reader, derived, is_skipped)
    if derived.time is None:
        _check_row_order(scan, reader, timeline)
    reader = replace(reader, derived=replace(derived, period=timeline.period))
    while waiting:
        ready = {
            name: derivation
            for name, derivation in waiting.items()
            if waiting.keys().isdisjoint(needed_for(derivation.source.columns, derived.definitions))
        }
        factors = tuple(dict.fromkeys(derivation.source for derivation in ready.values()))
        sources = _gather(scan, _Gatherer(reader=reader, sources=factors, is_kept=is_kept))
        lagged = {name: _lagged(one, sources[one.source], timeline) for name, one in ready.items()}
        reader = replace(reader, lagged=reader.lagged | lagged)
        waiting = {name: derivation for name, derivation in waiting.items() if name not in ready}
    return reader


def _check_row_order(scan: Scan, reader: DerivedReader, timeline: Timeline) -> None:
    """Refuse lags by row order where the table's own times contradict that order."""
    measured = {reader.spellings[name] for name in reader.derived.sources}
    witness = find_witness(scan, timeline.steps, measured)
    if witness and witness.is_newest_first:
        raise witness.refusal(scan.table.label, "each lag would come from a later row")
    if witness and witness.starts_again:
        raise DataError(
            f"By {witness.times.name}, the rows of {scan.table.label} sometimes go back in time, "
            f"so some lags would come from the wrong row. {witness.times.remedy}, and give any "
            "column that names each series to --panel."
        )


def _lagged(derivation: Derivation, source: Lagged, timeline: Timeline) -> Lagged:
    earlier = timeline.earlier(derivation.periods)
    lacks_history = (earlier == NO_ROW) | source.lacks_history[earlier]
    if isinstance(source.values, Levels):
        levels = _lagged_levels(source.values, earlier, lacks_history)
        return replace(source, values=levels, lacks_history=lacks_history)
    values = source.values[earlier]
    if derivation.function == "diff":
        lacks_history |= source.lacks_history
        values = source.values - values
    values[lacks_history] = np.nan
    return replace(source, values=values, lacks_history=lacks_history)


def _lagged_levels(levels: Levels, earlier: Integers, lacks_history: Mask) -> Levels:
    codes = levels.codes[earlier]
    codes[lacks_history] = len(levels.names)
    return Levels(names=[*levels.names, NO_HISTORY_LEVEL], codes=codes)


def _gather(scan: Scan, gatherer: "_Gatherer") -> dict[Factor, Lagged]:
    """Each expression's value in every row of the table, as its lag of no periods."""
    by_chunk = scan.reduce(gatherer, list.__add__)
    return {
        source: _joined([pieces[at] for pieces in by_chunk])
        for at, source in enumerate(gatherer.sources)
    }


def _joined(pieces: list[Lagged]) -> Lagged:
    levels = [piece.values for piece in pieces if isinstance(piece.values, Levels)]
    numbers = [piece.values for piece in pieces if not isinstance(piece.values, Levels)]
    return Lagged(
        values=join_levels(levels) if levels else np.concatenate(numbers),
        lacks_history=np.concatenate([piece.lacks_history for piece in pieces]),
        precision=max(piece.precision for piece in pieces),
        order=tuple(dict.fromkeys(level for piece in pieces for level in piece.order)),
    )


@dataclass(frozen=True, slots=True)
class _Gatherer:
    reader: DerivedReader
    sources: tuple[Factor, ...]
    is_kept: RowTest | None  # if --where leaves some rows out

    def __call__(self, chunk: Chunk) -> list[list[Lagged]]:
        return [[self._piece(chunk, source) for source in self.sources]]

    def _piece(self, chunk: Chunk, source: Factor) -> Lagged:
        reader = self.reader
        lacks_history = reader.lacks_history_of(chunk, source.columns)
        if reader.is_category(source.column) and not source.steps:
            levels = reader.levels(chunk, source.column)
            return Lagged(levels, lacks_history, order=reader.order(chunk, source.column))

        # The logarithm of zero is an error in a row that is kept, and missing in any other.
        case_sensitive = reader.derived.case_sensitive
        kept = None if self.is_kept is None else np.flatnonzero(self.is_kept(chunk))
        checked = FactorValues(chunk, reader, kept, case_sensitive=case_sensitive)
        numbers = checked.factor(source)
        if kept is not None:
            numbers = ChunkValues(chunk, reader, case_sensitive=case_sensitive).factor(source)
        finite = np.where(np.isinf(numbers), np.nan, numbers)
        return Lagged(finite, lacks_history, precision=checked.precision([source]))


def period_note(derived: DerivedColumns) -> Finding:
    """What the lags were taken to look back by."""
    assert derived.period
    within = f" within each {joined(map(quoted, derived.units))}" if derived.units else ""
    if derived.time is None:
        message = f"Lags follow the order of the rows{within}, oldest first. --time sets another."
        return note("lags", message)
    time = quoted(derived.time)
    gaps = "A period that is missing leaves a lag missing."
    match derived.period.unit:
        case "row":
            rule = "Its steps are uneven, so a lag is the row before, however long before."
        case "time":
            rule = "Its steps are uneven, so each time that the table has counts as one period."
        case "trading day":
            rule = (
                "A period is a trading day: weekends are passed over, and so are holidays, which "
                f"are up to {LONGEST_HOLIDAY} weekdays in a row that the table lacks. {gaps}"
            )
        case _:
            rule = f"A period is {length_in_words(derived.period)}. {gaps}"
    return note("lags", f"Lags follow {time}{within}. {rule}")
