"""What uses a model's absorbed effects. A model without them loads no more than this file."""

from dataclasses import replace
from typing import TYPE_CHECKING

from leastwise.core.arrays import Integers
from leastwise.results import Result
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

if TYPE_CHECKING:
    from leastwise.postfit.absorbed.precision import Precision
    from leastwise.postfit.absorbed.rows import RowEffects

# Outside the largest factor. Their precision is a dense matrix, by which every row is multiplied.
MOST_OTHER_LEVELS = 1_000


def effects_of(
    result: Result, chunk: Chunk, reader: Reader, rows: Integers | None = None
) -> "RowEffects | None":
    """Of these rows of a chunk, where None means all of them. None if nothing is absorbed."""
    if result.fixed_effects is None:
        return None
    from leastwise.postfit.absorbed.rows import RowEffects

    return RowEffects.of(result, chunk, reader, rows)


def for_workers(result: Result) -> Result:
    """Settled before any thread needs it, and without the training rows' codes to carry."""
    settled = result.settled
    if settled.fixed_effects is None:
        return settled
    return replace(settled, fixed_effects=replace(settled.fixed_effects, training=None))


def why_no_precision(result: Result) -> str | None:
    """Why the errors of the model's absorbed effects are not known, if it has any."""
    effects = result.fixed_effects
    if effects is None:
        return None
    if not effects.has_column_effects:
        return "a saved model does not hold the errors of its absorbed effects"
    counts = [len(factor) for factor in effects]
    if sum(counts) - max(counts) > MOST_OTHER_LEVELS:
        return (
            "the errors of absorbed effects are worked out only for up to "
            f"{MOST_OTHER_LEVELS:,} levels outside the largest factor"
        )
    return None


def precision_of(result: Result) -> "Precision | None":
    """None if nothing is absorbed, or if `why_no_precision` has a reason."""
    if result.fixed_effects is None or why_no_precision(result):
        return None
    from leastwise.postfit.absorbed.precision import Precision

    return Precision.of(result.fixed_effects)
