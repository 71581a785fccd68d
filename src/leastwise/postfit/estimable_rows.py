"""Which rows of a block have a prediction."""

from typing import TYPE_CHECKING

from leastwise.core.arrays import Mask
from leastwise.core.blocks import Block
from leastwise.results import Result

if TYPE_CHECKING:
    from leastwise.postfit.absorbed.rows import RowEffects


def is_predictable(result: Result, block: Block, absorbed: "RowEffects | None" = None) -> Mask:
    """The rows whose levels training saw, and that obey every relation that held there."""
    is_seen = ~block.uses(result.design.is_unseen)
    if absorbed:
        is_seen &= absorbed.is_estimable
    estimability = result.settled.estimability
    if estimability is None:
        return is_seen
    constants = absorbed.constants if absorbed else None
    return is_seen & estimability.holds_in_rows(block, result.design.matrix_columns, constants)
