"""One round's training rows, with their own effects taken out, as data that a method can fit."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from leastwise.core.blocks import Block
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.passes import Pass, with_enough_precision
from leastwise.core.rows import ArrayRows
from leastwise.design.encoder import FittedEncoder
from leastwise.design.folds.splits import Splitter
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.data.table import TableData

T = TypeVar("T")


class RoundData(TableData):
    """It serves only `Method.refit`. The block's rows are its only fold."""

    def __init__(self, whole: TrainingData, encoder: FittedEncoder, block: Block) -> None:
        assert whole.dataset
        super().__init__(whole.dataset, whole.encoder)  # its effects are known: nothing is read
        self.encoder = encoder
        self.splitter = Splitter(training_folds=1)
        self._block = block

    def with_enough_precision(self, use: Callable[[Sequence[ColumnMoments]], T]) -> T:
        rows = ArrayRows(self._block)
        return with_enough_precision(rows, use, Pass.first(rows.shape, may_be_precise=False))
