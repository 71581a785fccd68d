"""Cross-products of columns that include a large category, without the square of its levels.

No row has two of its levels. So about zero their block is diagonal, and about the means it is that
diagonal less t tᵀ / w, for the levels' totals t and the total weight w.
"""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask

# A dense matrix of fewer levels stays in cache, and takes no longer to merge or to solve.
FEWEST_LEVELS = 200


@dataclass(frozen=True, slots=True)
class LevelProducts:
    """A symmetric matrix in float64. Sums that are not centred have totals of zero."""

    levels: range  # the category's columns
    strip: Floats  # every column × the other columns
    squares: Floats  # of each level, about zero
    totals: Floats  # of each level
    weight: float

    def __len__(self) -> int:
        return len(self.strip)

    @property
    def others(self) -> Integers:
        """The columns that are not levels."""
        return np.delete(np.arange(len(self)), self.span)

    @property
    def span(self) -> slice:
        """The levels, as an index that copies nothing."""
        return slice(self.levels.start, self.levels.stop)

    @property
    def shared(self) -> Floats:
        """The vector whose outer product centring takes from the levels' block."""
        return self.totals / np.sqrt(self.weight or 1.0)

    def diagonal(self) -> Floats:
        of_others = self.strip[self.others].diagonal()
        of_levels = self.squares - self.totals * (self.totals / (self.weight or 1.0))
        return np.insert(of_others, self.levels.start, of_levels)

    def __matmul__(self, vector: Floats) -> Floats:
        others = self.others
        on_levels = vector[self.span]
        product = self.strip @ vector[others]
        product[others] += on_levels @ self.strip[self.span]
        product[self.span] += self.squares * on_levels - self.shared * (self.shared @ on_levels)
        return product

    def columns(self, chosen: Integers) -> Floats:
        """These columns of the matrix, in full."""
        is_level = self._are_levels(chosen)
        others = self.others
        if not is_level.any():
            return self.strip[:, np.searchsorted(others, chosen)]
        places = np.flatnonzero(is_level)
        levels = chosen[places]
        shared = np.insert(np.zeros(len(others)), self.levels.start, self.shared)
        columns = np.outer(shared, -shared[chosen])
        columns[levels, places] = self.diagonal()[levels]
        columns[np.ix_(others, places)] = self.strip[levels].T
        columns[:, ~is_level] = self.columns(chosen[~is_level])
        return columns

    def among(self, chosen: Integers) -> "LevelProducts | Floats":
        """Of these columns. They are dense unless many distinct levels are still side by side."""
        places = np.flatnonzero(self._are_levels(chosen))
        levels = chosen[places] - self.levels.start
        are_together = len(places) >= FEWEST_LEVELS and np.ptp(places) == len(places) - 1
        if not are_together or np.bincount(levels).max() > 1:
            return self.columns(chosen)[chosen]
        return LevelProducts(
            levels=range(places[0], places[-1] + 1),
            strip=self.columns(np.delete(chosen, places))[chosen],
            squares=self.squares[levels],
            totals=self.totals[levels],
            weight=self.weight,
        )

    def centred(self) -> "LevelProducts":
        """From sums whose last column is of ones: the other columns' products about their means."""
        weight = float(self.strip[-1, -1])
        totals = self.strip[:-1, -1]
        about_origin = replace(self, strip=self.strip[:-1, :-1])
        strip = about_origin._strip_with(-totals / (weight or 1.0), totals)
        return replace(self, strip=strip, totals=totals[self.span].copy(), weight=weight)

    def merged(self, other: "LevelProducts", left: Floats, right: Floats) -> "LevelProducts":
        """Of both sets of rows, where the gap between their means adds left ⊗ right."""
        return LevelProducts(
            levels=self.levels,
            strip=self._strip_with(left, right) + other.strip,
            squares=self.squares + other.squares,
            totals=self.totals + other.totals,
            weight=self.weight + other.weight,
        )

    def about_zero(self, mean: Floats) -> "LevelProducts":
        strip = self._strip_with(mean * self.weight, mean)
        return replace(self, strip=strip, totals=np.zeros(len(self.levels)))

    def _strip_with(self, left: Floats, right: Floats) -> Floats:
        """The strip of this matrix plus left ⊗ right."""
        return self.strip + np.outer(left, right[self.others])

    def _are_levels(self, columns: Integers) -> Mask:
        return (columns >= self.levels.start) & (columns < self.levels.stop)
