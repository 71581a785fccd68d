"""Where the rows' order stands for time, what the table's own times say of that order."""

import re
import shlex
from collections.abc import Callable, Container, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.errors import DataError
from leastwise.support.wording import quoted
from leastwise.tables.keys.times import TIME_NAME
from leastwise.tables.scan import Scan
from leastwise.tables.time_order import date_columns, read_as_numbers, with_index

# Of the steps between times. Several series, one after another, each have a step the other way.
NEWEST_FIRST_SHARE = 0.75
RESTARTS_SHARE = 0.3  # at most. Dates that have nothing to do with the order fall at half the steps
FIRST_YEAR = 1800  # numbers outside these are more likely to be something else
LAST_YEAR = 2099
YEAR_NAME = re.compile(r"(?i)year|yr")  # anywhere in a name, as in fiscal_year

# Given a value for each row: where it rises, and where it falls, from a row to its series' next.
Steps = Callable[[Floats], tuple[Mask, Mask]]


class Times(NamedTuple):
    values: Floats
    heading: str  # as the table has it

    @property
    def name(self) -> str:
        """In a sentence."""
        return quoted(self.heading)

    @property
    def remedy(self) -> str:
        return f"Add --time {shlex.quote(self.heading)}"

    @property
    def are_years(self) -> bool:
        known = self.values[~np.isnan(self.values)]
        return bool(((known >= FIRST_YEAR) & (known <= LAST_YEAR)).all())


class Witness(NamedTuple):
    times: Times
    falling_share: float  # of the steps at which they change
    may_recur: bool = False  # as months do, so that being in no order proves nothing

    @property
    def is_newest_first(self) -> bool:
        return self.falling_share >= NEWEST_FIRST_SHARE

    @property
    def starts_again(self) -> bool:
        """Whether the times mostly rise, but go back now and then, as in stacked series."""
        return 0 < self.falling_share <= RESTARTS_SHARE and not self.may_recur

    def refusal(self, label: str, consequence: str) -> DataError:
        return DataError(
            f"By {self.times.name}, the rows of {label} run newest first, so {consequence}. "
            f"{self.times.remedy}."
        )


def find_witness(
    scan: Scan, steps: Steps, measured: Container[str], row_numbers: Integers | None = None
) -> Witness | None:
    """Dates decide, or else years, or else other numbers with the name of a time.

    A column that is `measured`, such as a runner's time, orders nothing. A pandas index counts as
    columns do. `row_numbers` are those of the scan's rows, if it lacks some of the frame's.
    """
    scans = list(with_index(scan, row_numbers))
    if witness := _witness((times for one in scans for times in _dates_of(one)), steps):
        return witness
    numbered = [times for one in scans for times in _numbered_times(one, measured)]
    if witness := _witness((one for one in numbered if one.are_years), steps):
        return witness
    witness = _witness((one for one in numbered if TIME_NAME.fullmatch(one.heading)), steps)
    return witness._replace(may_recur=True) if witness else None


def _witness(candidates: Iterable[Times], steps: Steps) -> Witness | None:
    """Times that only rise, or else those that fall the most. None if none of them change."""
    witnesses = []
    for times in candidates:
        rises, falls = map(np.count_nonzero, steps(times.values))
        if rises and not falls:
            return Witness(times=times, falling_share=0.0)
        if falls:
            witnesses.append(Witness(times=times, falling_share=float(falls / (rises + falls))))
    return max(witnesses, key=lambda witness: witness.falling_share, default=None)


def _dates_of(scan: Scan) -> Iterator[Times]:
    for name, own_scan, reader in date_columns(scan):
        try:
            pieces = [reader.numbers(chunk, name).values for chunk in own_scan.chunks()]
        except DataError:  # some dates fail only as their rows are read
            continue
        yield Times(np.concatenate(pieces), name)


def _numbered_times(scan: Scan, measured: Container[str]) -> Iterator[Times]:
    """Numbers whose name suggests a time."""
    for name in filter(_suggests_time, scan.table.names):
        values = None if name in measured else read_as_numbers(scan, name)
        if values is not None:
            yield Times(values, name)


def _suggests_time(name: str) -> bool:
    return bool(TIME_NAME.fullmatch(name) or YEAR_NAME.search(name))
