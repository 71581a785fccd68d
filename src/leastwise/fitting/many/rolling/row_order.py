"""With no --time, the rows' order stands for time. Any dates in the table are held against it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.errors import DataError
from leastwise.findings import Finding, note
from leastwise.fitting.many.rolling.order import Order
from leastwise.support.frames import Frame, frame_kind
from leastwise.support.wording import quoted
from leastwise.tables.scan import Scan
from leastwise.tables.time_order import date_columns

# Of the steps between dates. Several series, one after another, each have a step the other way.
NEWEST_FIRST_SHARE = 0.75

_FOLLOWED = note(
    "row_order", "Windows follow the order of the rows, oldest first. --time sets another."
)


class _Dates(NamedTuple):
    values: Floats
    name: str  # in a sentence
    remedy: str


def check_row_order(data: Frame, scan: Scan, order: Order, row_numbers: Integers | None) -> Finding:
    """What the windows follow. Rows that run newest first are refused."""
    worst = None
    worst_share = 0.0
    for dates in _dates_of(data, scan, row_numbers):
        rises, falls = map(np.count_nonzero, order.steps(dates.values))
        if rises and not falls:
            return _FOLLOWED
        if falls > worst_share * (rises + falls):
            worst = dates
            worst_share = falls / (rises + falls)
    if worst is None:
        return _FOLLOWED
    if worst_share >= NEWEST_FIRST_SHARE:
        raise DataError(
            f"By {worst.name}, the rows of {scan.table.label} run newest first, so each window "
            f"would hold later rows. {worst.remedy}."
        )
    message = (
        f"Windows follow the order of the rows, which is not that of {worst.name}, so they may "
        f"hold later dates. {worst.remedy}, and give any column that names each series to --by."
    )
    return Finding(kind="row_order", message=message)


def _dates_of(data: Frame, scan: Scan, row_numbers: Integers | None) -> Iterator[_Dates]:
    """Those in each column, and in a pandas index."""
    for name, own_scan, reader in date_columns(scan):
        try:
            pieces = [reader.numbers(chunk, name).values for chunk in own_scan.chunks()]
        except DataError:  # some dates fail only as their rows are read
            continue
        yield _Dates(np.concatenate(pieces), quoted(name), remedy="Give that column to --time")
    if frame_kind(data) != "pandas":
        return
    for level in map(data.index.get_level_values, range(data.index.nlevels)):
        if level.dtype.kind == "M":
            values = level.values if row_numbers is None else level.values[row_numbers - 1]
            remedy = "Make it a column with reset_index(), to give to --time"
            yield _Dates(values, "the index", remedy)
