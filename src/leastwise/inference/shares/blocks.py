"""The columns that arrive together, when the last of their variables is added.

They are vectors in an orthonormal basis of the whole model, so their number of rows is its rank.
"""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats

# What remains of a column that others span exactly is shorter than this share of it.
ROUNDING = 1e-11


class TermColumns(NamedTuple):
    """A block: the columns of the terms that are made of just these variables."""

    variables: frozenset[int]
    columns: Floats  # each divided by the size that its rounding is relative to
    is_independent: bool  # whether none of them was redundant in the whole model


def orthonormal_blocks(blocks: list[TermColumns]) -> list[TermColumns]:
    """An orthonormal basis of what each block adds to the blocks that always come with it.

    That changes no set's span. But it leaves no trace of coding, units or origin, nor of the
    collinearity of powers and products.
    """
    done: list[TermColumns] = []
    for block in sorted(blocks, key=lambda block: len(block.variables)):
        lower = [other for other in done if other.variables < block.variables]
        is_independent = all(other.is_independent for other in [block, *lower])
        remainder = block.columns
        if lower:
            spanned = _basis(np.hstack([other.columns for other in lower]), is_independent)
            for _ in range(2):  # the second time removes the rounding of the first
                remainder = remainder - spanned @ (spanned.T @ remainder)
        done.append(TermColumns(block.variables, _basis(remainder, is_independent), is_independent))
    return [block for block in done if block.columns.size]


def condensed(vectors: Floats, complement: Floats) -> tuple[Floats, Floats]:
    """The vectors in fewer coordinates, and in those, all of a large block that bears on them.

    The block is all that is orthogonal to the rows of `complement`. Only the vectors' projections
    on it decide what any set explains, so its other directions can go.
    """
    outside = len(complement)
    triangle = np.asarray(np.linalg.qr(np.hstack([complement.T, vectors]), mode="r"))
    return triangle[:, outside:], np.eye(len(triangle))[:, outside:]


def _basis(columns: Floats, is_independent: bool) -> Floats:
    if not is_independent:
        directions, lengths, _ = np.linalg.svd(columns, full_matrices=False)
        return directions[:, lengths > ROUNDING]
    if columns.shape[1] == 1:
        return columns / np.linalg.norm(columns)
    return np.linalg.qr(columns)[0]
