"""Folds that follow time: where the stretches end, and what a gap takes from them.

Each round of cross-validation holds out a stretch of time. That is one fold, unless a gap cuts it:
the rows in one round's gap train in later rounds, so they need a fold of their own.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.design.folds.splits import Splitter, Stretch, running_shares
from leastwise.errors import DataError, OptionError
from leastwise.support.wording import counted, quoted
from leastwise.tables.scan import Reader, Scan
from leastwise.tables.table import Chunk


def by_time(splitter: Splitter, scan: Scan, reader: Reader, column: str, gap: int) -> Splitter:
    """The splitter, made to cut time into stretches. Rows with equal times stay together.

    The last `gap` periods before held-out rows are kept out of the fit that is scored on them.
    """
    times = np.concatenate(scan.reduce(_Times(reader, column), list.__add__))
    if len(times) == 0 or times.min() == times.max():
        raise DataError(
            f"Column {quoted(column)} does not vary, so no rows are later than others. "
            "Leave out --time."
        )
    edges = np.quantile(times, running_shares(splitter), method="inverted_cdf").tolist()
    stretches = [Stretch(range(at), range(at, at + 1)) for at in range(1, splitter.training_folds)]
    periods = np.unique(times)
    splitter = replace(
        splitter,
        time=column,
        time_edges=tuple(edges),
        periods=int(np.searchsorted(periods, edges[-2], side="right")),
        stretches=tuple(stretches),
    )
    if not gap:
        return splitter
    if not (stretches or splitter.shares.holds_out):
        raise OptionError(
            "--gap has no meaning here, since no rows of the table are held out. "
            "Add --folds or --split, or leave it out."
        )
    return _with_gap(splitter, _Gap(size=gap, periods=periods))


class _Gap(NamedTuple):
    size: int  # in periods
    periods: Floats  # the distinct times, in order

    def before(self, end: float) -> float:
        """The last time that is left if the gap is taken from the times up to `end`."""
        remaining = int(np.searchsorted(self.periods, end, side="right")) - self.size
        return float(self.periods[remaining - 1]) if remaining > 0 else -math.inf

    def too_long(self, purpose: str) -> DataError:
        return DataError(
            f"--gap {self.size} leaves no rows for {purpose}: the table has "
            f"{counted(len(self.periods), 'period')}. Use a smaller gap."
        )


def _with_gap(splitter: Splitter, gap: _Gap) -> Splitter:
    """The splitter, with the gap taken from the end of whatever comes before held-out rows."""
    *stretch_ends, validation_end = splitter.time_edges
    training_end = stretch_ends[-1]
    gaps = []
    if splitter.shares.holds_out:
        last_training = gap.before(training_end)
        if last_training == -math.inf:
            raise gap.too_long("training")
        gaps.append((last_training, training_end))
        stretch_ends = [min(end, last_training) for end in stretch_ends]
    if splitter.shares.validation and splitter.shares.test:
        last_validation = gap.before(validation_end)
        if last_validation <= training_end:
            raise gap.too_long("validation")
        gaps.append((last_validation, validation_end))

    fold_ends = sorted([*stretch_ends, *map(gap.before, stretch_ends[:-1])])
    stretches = [
        Stretch(
            training=range(bisect_right(fold_ends, gap.before(start))),
            held_out=range(bisect_right(fold_ends, start), bisect_right(fold_ends, end)),
        )
        for start, end in pairwise(stretch_ends)
        if start < end and gap.before(start) > -math.inf
    ]
    if splitter.stretches and not stretches:
        raise gap.too_long("cross-validation")
    return replace(
        splitter,
        training_folds=len(fold_ends),
        time_edges=(*fold_ends, validation_end),
        stretches=tuple(stretches),
        gaps=tuple(gaps),
    )


@dataclass(frozen=True, slots=True)
class _Times:
    reader: Reader
    column: str

    def __call__(self, chunk: Chunk) -> list[Floats]:
        times = self.reader.numbers(chunk, self.column).values
        return [times[~np.isnan(times)]]
