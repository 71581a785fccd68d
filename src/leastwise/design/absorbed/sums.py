"""The group sums of the model matrix, from which its effects are solved. They merge."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.passes import provisional_centre
from leastwise.design.absorbed.panel import Panel
from leastwise.design.absorbed.removal import LevelEffects, remainders
from leastwise.design.encoder import Encoding
from leastwise.design.row_filter import RowFilter, Source, training_rows
from leastwise.solvers.absorption.groups import group_sums
from leastwise.tables.keys.tally import Tally
from leastwise.tables.table import Chunk

ORIGIN_ROWS = 1_000  # the first so many give a point among the data to sum about


class GroupSums(NamedTuple):
    """Weighted sums over the training rows. The target is the last column."""

    tallies: list[Tally]  # for each key
    squares: Floats
    precision: Floats  # the relative rounding that each column carries from the table

    def merge(self, later: "GroupSums") -> "GroupSums":
        return GroupSums(
            tallies=list(map(Tally.merge, self.tallies, later.tallies)),
            squares=self.squares + later.squares,
            precision=np.maximum(self.precision, later.precision),
        )


@dataclass(frozen=True, eq=False)
class RoughEffects:
    """A first round of effects, which are taken out of the rows before they are summed again."""

    panel: Panel
    effects: LevelEffects


@dataclass(frozen=True, slots=True)
class Summer:
    """Gives a chunk's `GroupSums`, by the chunk's own levels, so it need not wait for the panel."""

    encoding: Encoding
    row_filter: RowFilter
    training: tuple[bool, ...]
    origin: tuple[float, ...]
    rough: RoughEffects | None = None
    compiled: bool = field(default=False, compare=False)  # a stream's count of rows is a guess

    def __call__(self, chunk: Chunk) -> GroupSums:
        reader = self.row_filter.reader
        rows, weights = training_rows(self.row_filter(chunk), self.training)
        block = replace(self.encoding.encode(chunk, reader, rows), weights=weights)
        keys = self.row_filter.absorbed_keys(chunk)
        codes = [key.codes if rows is None else key.codes[rows] for key in keys]
        level_counts = [len(key.levels) for key in keys]
        origin = np.array(self.origin)
        rough = self.rough
        if self.compiled and not rough:
            from leastwise.solvers.absorption.whole_rows import shifted_sums

            sums, squares = shifted_sums(block, origin, codes, level_counts)
        else:
            in_panel = rough.panel.codes(chunk, reader, rows) if rough else []
            values = remainders(block, in_panel, origin, rough.effects if rough else None)
            pairs = zip(codes, level_counts, strict=True)
            sums = tuple(group_sums(own, count, values, weights) for own, count in pairs)
            weighted = values if weights is None else values * weights[:, None]
            squares = np.einsum("ij,ij->j", weighted, values)
        return GroupSums(
            tallies=[Tally.of(key.levels, own.T) for key, own in zip(keys, sums, strict=True)],
            squares=squares,
            precision=block.column_precision(),
        )


def first_origin(source: Source, encoding: Encoding) -> tuple[float, ...]:
    """A point among the first rows, so that sums about it keep the digits of a far column."""
    scan, row_filter = source
    chunk = scan.first_chunk()
    usable = row_filter(chunk).rows
    rows = np.arange(min(chunk.count, ORIGIN_ROWS)) if usable is None else usable[:ORIGIN_ROWS]
    return tuple(provisional_centre(encoding.encode(chunk, row_filter.reader, rows)).tolist())
