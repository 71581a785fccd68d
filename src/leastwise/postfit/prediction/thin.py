"""The fitted values that a few training rows decide, and that so have no standard error."""

from dataclasses import replace

import numpy as np

from leastwise.core.arrays import Mask
from leastwise.core.blocks import Block
from leastwise.core.row_lengths import directions
from leastwise.core.rows import stretches
from leastwise.postfit.saved_tests import SavedTests
from leastwise.results import Result


def is_decided_by_few(result: Result, block: Block) -> Mask:
    """A saved model has lost those rows, so it doubts whatever uses an untested coefficient."""
    pieces = stretches(len(block), block.width)
    return np.concatenate([_of_stretch(result, block[rows]) for rows in pieces])


def _of_stretch(result: Result, block: Block) -> Mask:
    covariance = result.covariance
    matrix_columns = list(result.design.matrix_columns)
    if covariance and (thin := covariance.thin):
        whitened = replace(covariance, root=thin.bread_root).whiten(block, matrix_columns)
        return thin.decide(directions(np.nan_to_num(whitened)))
    rows = np.column_stack([np.ones(len(block)), block.features(matrix_columns)])
    return SavedTests(result).may_be_lone(rows)
