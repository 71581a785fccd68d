"""Folds that keep each group's rows together."""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Integers
from leastwise.tables.keys.levels import KeyLevels
from leastwise.tables.keys.tally import LevelSums
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk


@dataclass(frozen=True, slots=True, eq=False)
class GroupFolds:
    column: str
    case_sensitive: bool
    levels: KeyLevels
    folds: Integers  # of each level

    def label(self, chunk: Chunk, reader: Reader) -> Integers:
        """The fold of each row. One whose group is blank gets any, since it is dropped."""
        key = reader.key(chunk, (self.column,), self.case_sensitive)
        return self.folds.take(self.levels.codes_of(key))


def largest_first(groups: LevelSums, seed: int) -> Integers:
    """The groups by size, so that dealing them makes even folds. Ties fall at random."""
    (sizes,) = groups.sums
    as_text = groups.levels.parts[0].as_text().keys  # so that a seed deals 7 and "7" alike
    alphabetical = as_text.arg_sort().to_numpy()
    shuffled = alphabetical[np.random.default_rng(seed).permutation(len(sizes))]
    return shuffled[np.argsort(-sizes[shuffled], kind="stable")]
