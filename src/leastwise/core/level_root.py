"""Square roots of the inverse of `LevelProducts`, without factorising a matrix of every level.

The compact root takes the levels first, so it holds nothing of levels × levels.
The triangular one keeps the columns in order, and is the root that a dense matrix would give.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.compact_rows import CompactRows
from leastwise.core.level_products import LevelProducts

PANEL_LEVELS = 96  # are eliminated together, as a dense matrix that stays in cache
LEVELS_PER_OTHER_COLUMN = 8  # with fewer, a compact root saves no time


@dataclass(frozen=True)
class LevelRoots:
    """Matrices R for which R Rᵀ inverts the features' cross-products plus the ridge.

    Features that are not kept have rows of zeros. A root is None if the matrix is singular.
    """

    products: LevelProducts
    ridge: Floats
    kept: Mask
    dense_root: Callable[[Floats], Floats | None]  # the inverse upper factor of a dense matrix

    @cached_property
    def compact(self) -> CompactRows | None:
        """With the levels eliminated first. None also if the other columns are too many."""
        others = self._others
        if len(others) * LEVELS_PER_OTHER_COLUMN > len(self._squares):
            return None
        of_levels = self._root_of_levels()
        if of_levels is None or not len(others):
            return of_levels
        projections = self._strip.T @ of_levels
        last = self.dense_root(self._strip[others] - projections @ projections.T)
        if last is None:
            return None
        loadings = of_levels @ (projections.T @ -last)
        loadings[others] = last * self.kept[others, None]
        return of_levels.plus(loadings, (others[:, None] == np.arange(len(self.kept))) * 1.0)

    def _root_of_levels(self) -> CompactRows | None:
        """Their block is D − s sᵀ. With v = D^-½ s, this is D^-½ (I − v vᵀ)^-½."""
        count = len(self.kept)
        levels = self.products.span
        entries = np.zeros(count)
        entries[levels] = self.kept[levels] / np.sqrt(self._squares)
        axis = np.zeros(count)
        axis[levels] = entries[levels] * self.products.shared
        remaining = 1 - axis @ axis  # for plain levels, the baseline's share of the rows
        if remaining <= 0:
            return None
        loadings = entries * axis / (np.sqrt(remaining) + remaining)
        return CompactRows(np.arange(count), entries, loadings[:, None], axis[None])

    @cached_property
    def triangular(self) -> Floats | None:
        """Once the columns before them are taken out, the levels' block is D − U Uᵀ, with U narrow.

        Eliminating some levels leaves D − U K Uᵀ for the rest, and changes only the small matrix K.
        """
        count = len(self.kept)
        levels = self.products.span
        strip = self._strip
        root = np.zeros((count, count))

        earlier = slice(levels.start)
        if levels.start:
            first = self.dense_root(strip[earlier, earlier])
            if first is None:
                return None
            root[earlier, earlier] = first

        on_earlier = strip[levels, earlier] @ root[earlier, earlier]
        loadings = np.column_stack([on_earlier, self.products.shared * self.kept[levels]])
        if not _fill_levels(root, self._squares, loadings, self.dense_root):
            return None

        if levels.stop < count:
            done = slice(levels.stop)
            later = slice(levels.stop, None)
            projections = root[done, done].T @ strip[done, levels.start :]
            last = self.dense_root(strip[later, levels.start :] - projections.T @ projections)
            if last is None:
                return None
            root[done, later] = root[done, done] @ (projections @ -last)
            root[later, later] = last
        root[~self.kept] = 0.0
        return root

    @cached_property
    def _others(self) -> Integers:
        others = self.products.others
        return others[others < len(self.kept)]

    @cached_property
    def _strip(self) -> Floats:
        """Every column × the others. Those not kept have the identity's rows and columns."""
        kept = self.kept
        others = self._others
        strip = self.products.strip[: len(kept), : len(others)] * kept[:, None] * kept[others]
        strip[others, np.arange(len(others))] += np.where(kept, self.ridge, 1.0)[others]
        return strip

    @cached_property
    def _squares(self) -> Floats:
        """D, with a one for each level that is not kept."""
        levels = self.products.span
        return np.where(self.kept[levels], self.products.squares + self.ridge[levels], 1.0)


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
