"""Which fold each row is in.

The training folds are numbered from 0. The validation rows and the test rows count as two more
folds after them. Folds that follow time are laid out in `time_folds`.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from leastwise.core.arrays import Integers, Mask
from leastwise.core.sampling import deal, lots, spread_evenly
from leastwise.design.fingerprints import fingerprints
from leastwise.errors import DataError, OptionError
from leastwise.options import EvaluationOptions
from leastwise.support.wording import quoted
from leastwise.tables.scan import Reader, Scan
from leastwise.tables.table import Chunk

if TYPE_CHECKING:
    from leastwise.design.folds.groups import GroupFolds

DEFAULT_FOLDS = 5
SHARE_RESOLUTION = 1000  # shares are rounded up to whole thousandths
SHARE_DECIMALS = 6  # beyond these, a share holds only rounding error, as in 0.7 + 0.2 + 0.1

# The labels that dealing by `SplitShares` gives.
_TRAINING = 0
_VALIDATION = 1
_TEST = 2


class SplitShares(NamedTuple):
    """The proportions of a split, in lowest terms."""

    training: int
    validation: int
    test: int

    @property
    def holds_out(self) -> bool:
        return self.validation > 0 or self.test > 0


ALL_TRAINING = SplitShares(training=1, validation=0, test=0)


class Stretch(NamedTuple):
    """The folds that one round of cross-validation in time holds out, and those that it fits."""

    training: range
    held_out: range


@dataclass(frozen=True, slots=True)
class Splitter:
    """Puts each row in a fold: by its time, its group or its values, or else at random."""

    training_folds: int  # one if there is no cross-validation
    shares: SplitShares = ALL_TRAINING
    seed: int = 0
    group: str | None = None  # the column
    group_folds: "GroupFolds | None" = None
    time: str | None = None  # the column
    time_edges: tuple[float, ...] = ()  # the last time in each fold but the last
    periods: int | None = None  # how many distinct times come before any validation or test rows
    stretches: tuple[Stretch, ...] = ()  # all but the first, which is never held out
    # The times after the first of each pair, up to the second, come just before validation or test
    # rows, and are not used at all.
    gaps: tuple[tuple[float, float], ...] = ()
    copied_columns: tuple[str, ...] = ()  # if rows that agree in these must share a fold
    lot_edges: tuple[float, ...] = ()  # the highest lot in each fold but the last

    @property
    def validation(self) -> int:
        """The fold of the validation rows."""
        return self.training_folds

    @property
    def test(self) -> int:
        """The fold of the test rows."""
        return self.training_folds + 1

    @property
    def has_related_rows(self) -> bool:
        """Whether rows are kept in one fold because they are not independent."""
        return self.group is not None or bool(self.copied_columns)

    def label(self, chunk: Chunk, reader: Reader) -> Integers:
        """The fold of each row."""
        if self.time:
            times = reader.numbers(chunk, self.time).values
            return np.searchsorted(self.time_edges, times).astype(np.int16)
        if self.group_folds:
            return self.group_folds.label(chunk, reader)
        if self.copied_columns:
            drawn = lots(fingerprints(chunk, reader, self.copied_columns), self.seed)
            return np.searchsorted(self.lot_edges, drawn).astype(np.int16)
        return self._label_at_random(chunk)

    def is_in_gap(self, chunk: Chunk, reader: Reader) -> Mask:
        """The rows that are left out before the validation or test rows."""
        assert self.time
        times = reader.numbers(chunk, self.time).values.astype(np.float64, copy=False)
        return np.any([(start < times) & (times <= end) for start, end in self.gaps], axis=0)

    def _label_at_random(self, chunk: Chunk) -> Integers:
        if self.training_folds == 1 and not self.shares.holds_out:
            return np.zeros(chunk.count, np.int16)
        training_folds = np.arange(self.training_folds, dtype=np.int16)
        folds = deal(training_folds, chunk.first, chunk.count, self.seed)
        if not self.shares.holds_out:
            return folds
        splits = deal(spread_evenly(list(self.shares)), chunk.first, chunk.count, self.seed + 1)
        return np.where(splits == _TRAINING, folds, _held_out_folds(splits, self))


@dataclass(frozen=True, slots=True)
class OneFold:
    """In place of a splitter, for a table that is not split: one of test rows, for example."""

    fold: int
    time: ClassVar[None] = None

    def label(self, chunk: Chunk, reader: Reader) -> Integers:
        return np.full(chunk.count, self.fold, np.int16)


def _held_out_folds(splits: Integers, splitter: Splitter) -> Integers:
    """The folds that the labels for validation and test stand for."""
    return splits + (splitter.validation - _VALIDATION)


def plain_splitter(options: EvaluationOptions) -> Splitter:
    """The splitter that the options ask for, before it has learned about groups or times."""
    if options.folds == 1:
        raise OptionError(
            "One fold leaves nothing to hold out. Use 2 or more, or 0 for no cross-validation."
        )
    if options.group and options.time:
        raise OptionError(
            "Folds can follow groups or time, not both. "
            "Keep --time, and give the groups to --cluster."
        )
    if options.gap is not None and not options.time:
        raise OptionError("--gap counts periods of time, so it needs --time. Name that column.")
    shares = ALL_TRAINING if options.split is None else _parse_shares(options.split)
    if shares.validation and options.validation is not None:
        raise OptionError("The validation rows come from --split or from --validation, not both.")
    if shares.test and options.test is not None:
        raise OptionError("The test rows come from --split or from --test, not both.")
    return Splitter(training_folds=_count_training_folds(options), shares=shares, seed=options.seed)


def _count_training_folds(options: EvaluationOptions) -> int:
    folds = options.folds
    if folds is None:
        has_holdout = options.split is not None or options.validation is not None
        folds = 0 if has_holdout else DEFAULT_FOLDS
    if folds == 0:
        return 1
    # In time order the first stretch is never held out, so it is one more than was asked for.
    return folds + 1 if options.time else folds


def _parse_shares(split: str | Sequence[float]) -> SplitShares:
    """The shares in a split such as "80/20", "70%, 15%, 15%" or (0.8, 0.2)."""
    pieces = re.split(r"[/,:]", split.replace("%", "")) if isinstance(split, str) else split
    try:
        given = [float(piece) for piece in pieces]
    except (TypeError, ValueError):
        given = []
    if not _is_valid_split(given):
        raise OptionError(
            "split must be two or three shares that add up to 100, like 80/20 or 70/15/15, "
            f"not {quoted(split)}."
        )
    exact = [round(SHARE_RESOLUTION * share / sum(given), SHARE_DECIMALS) for share in given]
    counts = [math.ceil(count) for count in exact]
    if len(counts) == 2:
        counts.insert(_VALIDATION, 0)
    training, validation, test = (count // math.gcd(*counts) for count in counts)
    return SplitShares(training=training, validation=validation, test=test)


def _is_valid_split(shares: list[float]) -> bool:
    if len(shares) not in (2, 3) or min(shares) < 0 or shares[_TRAINING] == 0:
        return False
    return round(sum(shares), SHARE_DECIMALS) in (1, 100)


def by_group(splitter: Splitter, scan: Scan, reader: Reader, column: str) -> Splitter:
    """The splitter, made to deal out whole groups as it would have dealt rows."""
    from leastwise.design.folds.groups import GroupFolds, largest_first
    from leastwise.tables.keys.tally import Counting, Tally

    counting = Counting(reader, (column,), scan.options.case_sensitive)
    groups = scan.reduce(counting, Tally.merge).whole
    splits = _split_groups(len(groups.levels), splitter, column)
    if splitter.training_folds == 1 and not splitter.shares.holds_out:
        return replace(splitter, group=column)

    is_training = splits == _TRAINING
    dealt = _held_out_folds(splits, splitter)
    training_folds = np.arange(splitter.training_folds)
    dealt[is_training] = deal(training_folds, 0, int(is_training.sum()), splitter.seed)
    folds = np.zeros(len(dealt), np.int16)
    folds[largest_first(groups, splitter.seed)] = dealt
    group_folds = GroupFolds(
        column=column, case_sensitive=counting.case_sensitive, levels=groups.levels, folds=folds
    )
    return replace(splitter, group=column, group_folds=group_folds)


def _split_groups(group_count: int, splitter: Splitter, column: str) -> Integers:
    """For each group, whether it is for training, validation or test."""
    held_out = [split for split in (_VALIDATION, _TEST) if splitter.shares[split]]
    split_count = len(held_out) + 1
    if group_count < max(split_count, min(2, splitter.training_folds)):
        raise DataError(
            f"Column {quoted(column)} has too few groups ({group_count}) to hold any out. "
            "Leave out --group or --panel."
        )
    splits = deal(spread_evenly(list(splitter.shares)), 0, group_count, splitter.seed)
    if np.count_nonzero(np.bincount(splits)) < split_count:
        # There are so few groups that a split got none. Hold out the smallest, one for each.
        splits[:] = _TRAINING
        splits[group_count - len(held_out) :] = held_out
    return splits


def by_values(splitter: Splitter, columns: tuple[str, ...], prints: Integers | None) -> Splitter:
    """The splitter, made to keep rows that agree in these columns together.

    Each distinct row draws a lot. `prints` are the fingerprints of them all, if those are known,
    and then the shares are exact.
    """
    edges = running_shares(splitter)
    if prints is not None:
        edges = np.quantile(lots(prints, splitter.seed), edges).tolist()
    if not splitter.shares.test:  # the last fold that is in use takes every lot that is left
        last_fold = splitter.validation if splitter.shares.validation else splitter.validation - 1
        edges = edges[:last_fold]
    return replace(splitter, copied_columns=columns, lot_edges=tuple(edges))


def running_shares(splitter: Splitter) -> list[float]:
    """The share of the rows up to the end of each training fold, and then of validation."""
    training_end, validation_end, _ = np.cumsum(splitter.shares) / sum(splitter.shares)
    fold_ends = np.linspace(0, training_end, splitter.training_folds + 1)[1:]
    return [*fold_ends.tolist(), float(validation_end)]
