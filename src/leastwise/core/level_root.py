"""The inverse Cholesky factor of `LevelProducts`, in no more time than it takes to write down.

Once the constant and the columns before them are taken out, the levels' block is D − U Uᵀ, with D
diagonal and U narrow. Eliminating some levels leaves D − U K Uᵀ for the rest, and changes only the
small matrix K. So the columns keep their order, and the root is the one a dense matrix would give.
"""

from collections.abc import Callable

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.level_products import LevelProducts

PANEL_LEVELS = 96  # are eliminated together, as a dense matrix that stays in cache


def level_root(
    products: LevelProducts,
    ridge: Floats,
    kept: Mask,
    dense_root: Callable[[Floats], Floats | None],
) -> Floats | None:
    """Of the first columns, one for each of `kept`, with the ridge on their diagonal.

    Those that are not kept have the identity's rows and columns. `dense_root` is the inverse upper
    factor of a dense matrix. Both give None if the matrix is singular.
    """
    count = len(kept)
    levels = products.span
    others = products.others[products.others < count]
    strip = products.strip[:count, : len(others)] * kept[:, None] * kept[others]
    strip[others, np.arange(len(others))] += np.where(kept, ridge, 1.0)[others]
    root = np.zeros((count, count))

    earlier = slice(levels.start)
    if levels.start:
        first = dense_root(strip[earlier, earlier])
        if first is None:
            return None
        root[earlier, earlier] = first

    squares = np.where(kept[levels], products.squares + ridge[levels], 1.0)
    on_earlier = strip[levels, earlier] @ root[earlier, earlier]
    loadings = np.column_stack([on_earlier, products.shared * kept[levels]])
    if not _fill_levels(root, squares, loadings, dense_root):
        return None

    if levels.stop < count:
        done = slice(levels.stop)
        later = slice(levels.stop, None)
        projections = root[done, done].T @ strip[done, levels.start :]
        last = dense_root(strip[later, levels.start :] - projections.T @ projections)
        if last is None:
            return None
        root[done, later] = root[done, done] @ (projections @ -last)
        root[later, later] = last
    return root


def _fill_levels(
    root: Floats, squares: Floats, loadings: Floats, dense_root: Callable[[Floats], Floats | None]
) -> bool:
    """Write the levels' columns of the root, from D and U. False if their block is singular."""
    start = loadings.shape[1] - 1
    # Above its own square, a panel of the root is these rows times a few rows of its own.
    of_earlier = np.column_stack([-root[:start, :start], np.zeros(start)])
    row_factors = np.vstack([of_earlier, loadings / squares[:, None]])
    inner = np.eye(start + 1)  # K
    for first in range(0, len(squares), PANEL_LEVELS):
        panel = slice(first, min(first + PANEL_LEVELS, len(squares)))
        reach = inner @ loadings[panel].T
        triangle = dense_root(np.diag(squares[panel]) - loadings[panel] @ reach)
        if triangle is None:
            return False
        column_factors = reach @ triangle
        inner += column_factors @ column_factors.T
        above = slice(start + first)
        columns = slice(above.stop, start + panel.stop)
        np.matmul(row_factors[above], column_factors, out=root[above, columns])
        root[columns, columns] = triangle
    return True
