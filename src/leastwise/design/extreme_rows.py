"""The rows of a streamed table that may be outliers, picked while it is read for the first time.

The model is not known until that read ends. So each chunk gets a rough fit of its own, to a few of
its rows, and gives up the rows that lie furthest from it.
"""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.identity import Identity

ROWS_PER_CHUNK = 16
MOST_ROWS = 1_000  # of the whole table
ROUGH_ROWS = 200  # for the rough fit, and so many more for each column:
ROUGH_ROWS_PER_COLUMN = 10
MOST_COLUMNS = 150  # of the rough fit, whose cost grows as their cube
RIDGE = 1e-9  # on standardised columns, some of which are redundant


class ExtremeRows(NamedTuple):
    block: Block
    identity: Identity
    distances: Floats  # from the rough fit of each row's chunk

    def furthest(self, count: int) -> "ExtremeRows":
        if len(self.distances) <= count:
            return self
        rows = np.argpartition(self.distances, -count)[-count:]
        return ExtremeRows(self.block.take(rows), self.identity.take(rows), self.distances[rows])

    @classmethod
    def join(cls, pieces: list["ExtremeRows"]) -> "ExtremeRows":
        joined = cls(
            block=Block.join([piece.block for piece in pieces]),
            identity=Identity.join([piece.identity for piece in pieces]),
            distances=np.concatenate([piece.distances for piece in pieces]),
        )
        return joined.furthest(MOST_ROWS)


def extreme_rows(block: Block, identity: Identity) -> ExtremeRows:
    """Of one chunk."""
    distances = np.abs(_rough_residuals(block)) if len(block) else np.zeros(0)
    if block.weights is not None:
        distances *= np.sqrt(block.weights)
    return ExtremeRows(block, identity, distances).furthest(ROWS_PER_CHUNK)


def _rough_residuals(block: Block) -> Floats:
    """From least squares on evenly spaced rows. A wide block's fit leaves out its first columns."""
    width = block.width - 1
    used = min(width, MOST_COLUMNS)  # the numeric columns come last
    count = min(ROUGH_ROWS + ROUGH_ROWS_PER_COLUMN * used, (len(block) + 1) // 2)
    some = block.take(np.arange(count) * len(block) // count)
    features = some.features()[:, width - used :]
    means = features.mean(axis=0)
    centred = features - means
    products = centred.T @ centred
    lengths = np.sqrt(products.diagonal())
    lengths[lengths == 0] = 1.0
    correlations = products / np.outer(lengths, lengths) + RIDGE * np.eye(used)
    mean_target = some.targets.mean()
    with_target = (some.targets[:, 0] - mean_target) @ centred / lengths

    slopes = np.zeros(width)
    slopes[width - used :] = np.linalg.solve(correlations, with_target) / lengths
    intercept = mean_target - means @ slopes[width - used :]
    return block.targets[:, 0] - block.times(slopes) - intercept
