"""With no --time, the rows' order stands for time. Any times in the table are held against it."""

import re
import shlex
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.design.dataset import Dataset
from leastwise.errors import DataError
from leastwise.findings import Finding, note
from leastwise.fitting.many.rolling.order import Order
from leastwise.support.frames import Frame, frame_kind
from leastwise.support.wording import quoted
from leastwise.tables.keys.times import TIME_NAME
from leastwise.tables.scan import Scan
from leastwise.tables.time_order import date_columns, read_as_numbers

# Of the steps between times. Several series, one after another, each have a step the other way.
NEWEST_FIRST_SHARE = 0.75
FIRST_YEAR = 1800  # numbers outside these are more likely to be something else
LAST_YEAR = 2099
YEAR_NAME = re.compile(r"(?i)year|yr")  # anywhere in a name, as in fiscal_year

_FOLLOWED = note(
    "row_order", "Windows follow the order of the rows, oldest first. --time sets another."
)


class _Times(NamedTuple):
    values: Floats
    heading: str  # as the table has it
    is_index: bool = False

    @property
    def name(self) -> str:
        """In a sentence."""
        return "the index" if self.is_index else quoted(self.heading)

    @property
    def remedy(self) -> str:
        if self.is_index:
            return "Make it a column with reset_index(), to give to --time"
        return f"Add --time {shlex.quote(self.heading)}"

    @property
    def are_years(self) -> bool:
        known = self.values[~np.isnan(self.values)]
        return bool(((known >= FIRST_YEAR) & (known <= LAST_YEAR)).all())


class _Witness(NamedTuple):
    times: _Times
    falling_share: float  # of the steps at which they change


def check_row_order(
    data: Frame, dataset: Dataset, order: Order, row_numbers: Integers | None
) -> Finding:
    """What the windows follow. Rows that run newest first are refused.

    Dates decide, or else years, or else other numbers with the name of a time. Those may come
    round again, as months do, so they give no warning when they are in no order.
    """
    scan = dataset.scan
    index = list(_index_levels(data, row_numbers))
    dated_index = [level for level in index if level.values.dtype.kind == "M"]
    witness = _witness([*_dates_of(scan), *dated_index], order)
    may_recur = False
    if witness is None:
        numbered = list(_numbered_times(dataset, index))
        witness = _witness((one for one in numbered if one.are_years), order)
        may_recur = witness is None
        named = (one for one in numbered if TIME_NAME.fullmatch(one.heading))
        witness = witness or _witness(named, order)
    if witness is None or not witness.falling_share:
        return _FOLLOWED
    worst = witness.times
    if witness.falling_share >= NEWEST_FIRST_SHARE:
        raise DataError(
            f"By {worst.name}, the rows of {scan.table.label} run newest first, so each window "
            f"would hold later rows. {worst.remedy}."
        )
    if may_recur:
        return _FOLLOWED
    message = (
        f"Windows follow the order of the rows, which is not that of {worst.name}, so they may "
        f"hold later dates. {worst.remedy}, and give any column that names each series to --by."
    )
    return Finding(kind="row_order", message=message)


def _witness(candidates: Iterable[_Times], order: Order) -> _Witness | None:
    """Times that only rise, or else those that fall the most. None if none of them change."""
    witnesses = []
    for times in candidates:
        rises, falls = map(np.count_nonzero, order.steps(times.values))
        if rises and not falls:
            return _Witness(times=times, falling_share=0.0)
        if falls:
            witnesses.append(_Witness(times=times, falling_share=float(falls / (rises + falls))))
    return max(witnesses, key=lambda witness: witness.falling_share, default=None)


def _dates_of(scan: Scan) -> Iterator[_Times]:
    for name, own_scan, reader in date_columns(scan):
        try:
            pieces = [reader.numbers(chunk, name).values for chunk in own_scan.chunks()]
        except DataError:  # some dates fail only as their rows are read
            continue
        yield _Times(np.concatenate(pieces), name)


def _numbered_times(dataset: Dataset, index: list[_Times]) -> Iterator[_Times]:
    """Numbers whose name suggests a time. A target, such as a runner's time, orders nothing."""
    target = dataset.formula.target.column
    for name in filter(_suggests_time, dataset.scan.table.names):
        values = None if name == target else read_as_numbers(dataset.scan, name)
        if values is not None:
            yield _Times(values, name)
    for level in index:
        if level.values.dtype.kind != "M" and _suggests_time(level.heading):
            yield level


def _suggests_time(name: str) -> bool:
    return bool(TIME_NAME.fullmatch(name) or YEAR_NAME.search(name))


def _index_levels(data: Frame, row_numbers: Integers | None) -> Iterator[_Times]:
    """Those of a pandas index that hold dates, or numbers under a name."""
    if frame_kind(data) != "pandas":
        return
    for level in map(data.index.get_level_values, range(data.index.nlevels)):
        if level.dtype.kind == "M":
            values = level.values
        elif level.dtype.kind in "iuf" and level.name is not None:
            values = level.to_numpy(float, na_value=np.nan)
        else:
            continue
        chosen = values if row_numbers is None else values[row_numbers - 1]
        yield _Times(chosen, str(level.name), is_index=True)
