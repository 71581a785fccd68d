"""Refuses lags without --panel where the model's own groups show that there are several series."""

import shlex
from dataclasses import dataclass

import numpy as np

from leastwise.design.derived.definitions import DerivedColumns
from leastwise.design.derived.timeline import find_timeline
from leastwise.design.specification import Specification
from leastwise.errors import OptionError
from leastwise.support.wording import quoted
from leastwise.tables.keys.levels import Coded
from leastwise.tables.keys.times import TIME_NAME, has_dated_levels, is_of_times
from leastwise.tables.scan import Reader, Scan
from leastwise.tables.table import Chunk


def refuse_unnamed_units(
    scan: Scan, reader: Reader, asked: Specification, derived: DerivedColumns
) -> None:
    """The groups are the absorbed columns, the clusters and --group. It takes one pass.

    A table is taken for one series if --time gives each row a time of its own, in even steps.
    """
    time = asked.roles.time
    named = (*asked.formula.absorbed_columns, *asked.roles.groupings)
    groups = [name for name in named if name not in asked.derived and name != time]
    if not groups or scan.table.is_distributed:  # Dask refuses every lag
        return
    keys = _read_keys(scan, reader, [*groups, time] if time else groups)
    times = [name for name in groups if is_of_times(name, keys[name].levels.parts[0])]
    units = [name for name in groups if name not in times and _could_be_units(keys[name])]
    if units:
        unit = max(units, key=lambda name: len(keys[name].levels))
        if time and not _repeats(keys[time]):
            _refuse_uneven_times(scan, reader, derived, unit)
            return
        likely_times = [*times, *filter(TIME_NAME.fullmatch, scan.table.names)]
        raise _crossing_units(unit, time, likely_time=next(iter(likely_times), None))
    recurring = [name for name in times if _goes_back(keys[name])]
    if recurring and not time:
        raise OptionError(
            f"Lags follow the order of the rows, but {quoted(recurring[0])} shows that they are "
            "not one series in order of time.\n"
            f"Add --panel COL --time {shlex.quote(recurring[0])}, where COL names each series. "
            "For one series, give --time alone a column with each row's own time."
        )


def _refuse_uneven_times(scan: Scan, reader: Reader, derived: DerivedColumns, unit: str) -> None:
    """Times that never repeat show no single series if they are uneven, as patients' visits are."""
    period = find_timeline(scan, reader, derived, is_skipped=None).period
    if period.unit in ("row", "time"):
        refusal = _crossing_units(unit, derived.time, likely_time=None)
        raise OptionError(
            f"{refusal} If the rows are one series, give --panel a column that has one value."
        )


def _crossing_units(unit: str, time: str | None, likely_time: str | None) -> OptionError:
    problem = f"Without --panel, a lag would come from the rows of another {quoted(unit)}."
    panel = f"--panel {shlex.quote(unit)}"
    if time:
        return OptionError(f"{problem}\nAdd {panel}.")
    fix = f"Add {panel}, and --time COL unless each one's rows are in order, oldest first."
    if likely_time:
        fix = f"Add {panel} --time {shlex.quote(likely_time)}."
    return OptionError(
        f"{problem}\n{fix} If the rows are one series, give --time alone a column with each "
        "row's own time."
    )


def _repeats(key: Coded) -> bool:
    return bool(np.count_nonzero(key.codes >= 0) > len(key.levels))


def _could_be_units(key: Coded) -> bool:
    return len(key.levels) > 1 and _repeats(key)


def _goes_back(key: Coded) -> bool:
    """Whether the rows return to a year or a date that they had left."""
    runs = 1 + int(np.count_nonzero(np.diff(key.codes[key.codes >= 0])))
    return _repeats(key) and runs > len(key.levels) and has_dated_levels(key.levels.parts[0])


def _read_keys(scan: Scan, reader: Reader, columns: list[str]) -> dict[str, Coded]:
    coder = _Coder(
        reader=reader,
        columns=tuple(dict.fromkeys(columns)),
        case_sensitive=scan.options.case_sensitive,
    )
    by_chunk = scan.reduce(coder, list.__add__)
    return {name: Coded.join([keys[name] for keys in by_chunk]) for name in coder.columns}


@dataclass(frozen=True, slots=True)
class _Coder:
    reader: Reader
    columns: tuple[str, ...]
    case_sensitive: bool

    def __call__(self, chunk: Chunk) -> list[dict[str, Coded]]:
        key = self.reader.key
        return [{name: key(chunk, (name,), self.case_sensitive) for name in self.columns}]
