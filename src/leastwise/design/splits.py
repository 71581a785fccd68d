"""Which part each row belongs to: one of the training folds, then validation, then test."""

import math
import operator
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.sampling import deal, spread_evenly
from leastwise.errors import DataError, OptionError
from leastwise.options import EvaluationOptions
from leastwise.support.wording import quoted
from leastwise.tables.cells.text import level_key
from leastwise.tables.scan import Reader, Scan
from leastwise.tables.table import Chunk

DEFAULT_FOLDS = 5


@dataclass(frozen=True, slots=True)
class Splitter:
    training_folds: int  # training parts; one if there is no cross-validation
    shares: tuple[int, int, int] = (1, 0, 0)  # training, validation, test
    seed: int = 0
    group: str | None = None
    group_folds: dict[str, int] | None = None
    time: str | None = None
    time_edges: tuple[float, ...] = ()  # the last time in each part but the last

    @property
    def validation(self) -> int:
        return self.training_folds

    @property
    def test(self) -> int:
        return self.training_folds + 1

    def label(self, chunk: Chunk, reader: Reader) -> Integers:
        if self.time:
            return np.searchsorted(self.time_edges, reader.numbers(chunk, self.time).values).astype(
                np.int16
            )
        if self.group and self.group_folds:
            levels = reader.levels(chunk, self.group)
            return np.array(
                [self.group_folds[level_key(name, False)] for name in levels.names], np.int16
            )[levels.codes]
        labels = deal(
            np.arange(self.training_folds, dtype=np.int16), chunk.first, chunk.count, self.seed
        )
        if sum(self.shares[1:]):
            held_out = deal(
                spread_evenly(list(self.shares)), chunk.first, chunk.count, self.seed + 1
            )
            return np.where(held_out > 0, held_out + (self.training_folds - 1), labels)
        return labels


def plain_splitter(options: EvaluationOptions) -> Splitter:
    """The splitter, short of what it must learn about groups or times."""
    if options.folds == 1:
        raise OptionError(
            "One fold leaves nothing to hold out. Use 2 or more, or 0 for no cross-validation."
        )
    if options.group and options.time:
        raise OptionError(
            "Folds can follow groups or time, not both. Keep --time, and give the groups to --cluster."
        )
    shares = _shares(options.split) if options.split is not None else (1, 0, 0)
    for name, share in zip(("validation", "test"), shares[1:], strict=True):
        if share and getattr(options, name) is not None:
            raise OptionError(f"The {name} rows come from --split or from --{name}, not both.")
    default = 0 if options.split is not None or options.validation is not None else DEFAULT_FOLDS
    folds = default if options.folds is None else options.folds
    # In time order the first stretch is never held out, so there is one more part than there are folds.
    return Splitter(max(1, folds + bool(folds and options.time)), shares, options.seed)


def _shares(split: str | Sequence[float]) -> tuple[int, int, int]:
    try:
        given = [
            float(share)
            for share in (
                re.split(r"[/,:]", split.replace("%", "")) if isinstance(split, str) else split
            )
        ]
    except (TypeError, ValueError):
        given = []
    if (
        len(given) not in (2, 3)
        or min(given) < 0
        or not given[0]
        or round(sum(given), 6) not in (1, 100)
    ):
        raise OptionError(
            f"split must be two or three shares that add up to 100, like 80/20 or 70/15/15, not {quoted(split)}."
        )
    counts = [math.ceil(round(1000 * share / sum(given), 6)) for share in given]
    training, *validation, test = (count // math.gcd(*counts) for count in counts)
    return training, sum(validation), test


@dataclass(frozen=True, slots=True)
class _Groups:
    reader: Reader
    column: str

    def __call__(self, chunk: Chunk) -> Counter[str]:
        levels, sizes = self.reader.levels(chunk, self.column), Counter[str]()
        for name, size in zip(levels.names, np.bincount(levels.codes).tolist(), strict=True):
            sizes[level_key(name, False)] += size
        return sizes


def by_group(splitter: Splitter, scan: Scan, reader: Reader, column: str) -> Splitter:
    """Deal out the groups as rows would be dealt, largest first so that the parts come out even."""
    sizes: Counter[str] = scan.reduce(_Groups(reader, column), operator.add)
    keys = sorted(sizes)
    keys = sorted(
        (keys[at] for at in np.random.default_rng(splitter.seed).permutation(len(keys))),
        key=lambda key: -sizes[key],
    )
    held_out = [label for label in (1, 2) if splitter.shares[label]]
    if len(keys) < max(len(held_out) + 1, min(2, splitter.training_folds)):
        raise DataError(
            f"Column {quoted(column)} has too few groups ({len(keys)}) to hold any out. Leave out --group."
        )
    labels = deal(spread_evenly(list(splitter.shares)), 0, len(keys), splitter.seed)
    if len(set(labels)) <= len(held_out):  # so few groups that a part got none
        labels[:] = 0
        labels[len(keys) - len(held_out) :] = held_out
    training = labels == 0
    labels += splitter.training_folds - 1
    labels[training] = deal(
        np.arange(splitter.training_folds), 0, int(training.sum()), splitter.seed
    )
    return replace(
        splitter, group=column, group_folds=dict(zip(keys, labels.tolist(), strict=True))
    )


@dataclass(frozen=True, slots=True)
class _Times:
    reader: Reader
    column: str

    def __call__(self, chunk: Chunk) -> list[Floats]:
        times = self.reader.numbers(chunk, self.column).values
        return [times[~np.isnan(times)]]


def by_time(splitter: Splitter, scan: Scan, reader: Reader, column: str) -> Splitter:
    """Consecutive stretches of time. Rows with equal times stay together."""
    times = np.concatenate(scan.reduce(_Times(reader, column), list.__add__))
    if not len(times) or times.min() == times.max():
        raise DataError(
            f"Column {quoted(column)} does not vary, so no rows are later than others. Leave out --time."
        )
    training, validation, _ = np.cumsum(splitter.shares) / sum(splitter.shares)
    shares = [*np.linspace(0, training, splitter.training_folds + 1)[1:], validation]
    return replace(
        splitter,
        time=column,
        time_edges=tuple(np.quantile(times, shares, method="inverted_cdf").tolist()),
    )
