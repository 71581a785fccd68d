"""What decides the digits of the compiled sums, and so is shared with their replica in NumPy."""

from leastwise.core.blocks import Block

# The buffer must be long enough to repay updating the sums, and short enough to stay in cache.
FEWEST_BUFFER_ROWS = 64
WIDE_BUFFER_ROWS = 128  # it has a row for each column, up to so many
ROWS_PER_MIXED_FOLD = 48  # folds whose rows alternate share the buffer, so each adds to it
MOST_MIXED_FOLDS = 8
GLANCE_ROWS = 16  # enough to tell whether folds alternate

# By Cauchy and Schwarz, two columns' products sum to at most the product of their lengths. A total
# that starts at this multiple of that never moves by a factor of two.
HEADROOM = 4.0


def buffer_length(block: Block, fold_count: int) -> int:
    """How many rows are summed by themselves, before they are added to the earlier ones."""
    rows = max(FEWEST_BUFFER_ROWS, min(block.width + 1, WIDE_BUFFER_ROWS))
    folds_alternate = block.folds is not None and len(set(block.folds[:GLANCE_ROWS].tolist())) > 1
    if folds_alternate:
        return max(rows, ROWS_PER_MIXED_FOLD * min(fold_count, MOST_MIXED_FOLDS))
    return rows
