"""What the rows of scaled moments count for: a row scaled by c is c of an observation.

With W holding each row's c, the covariance is then s² (XᵀWX)⁻¹, where s² = RSS / (Σc − p). Under
even noise the true one is σ² (XᵀWX)⁻¹ XᵀW²X (XᵀWX)⁻¹, and E[RSS] ≥ σ² (Σc − p). So while no c is
above 1 the errors are cautious, where taking c as a precision would make them far too small.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from leastwise.core.moments import DenseMoments
from leastwise.design.rare_columns import FEWEST_ROWS
from leastwise.design.training_summary import LevelCounts, TrainingSummary

Crossing = tuple[str, ...]  # a category, or several that a term multiplies
Cells = dict[tuple[str, ...], float]  # by combination of levels


@dataclass(frozen=True, slots=True)
class CountedRows:
    """The sum of the rows' factors, in each fold and in each combination of levels."""

    folds: tuple[float, ...]
    levels: dict[Crossing, Cells]

    @classmethod
    def in_full(cls, folds: Sequence[DenseMoments], summary: TrainingSummary) -> "CountedRows":
        """Of moments that were never scaled."""
        return cls(
            folds=tuple(float(fold.rows) for fold in folds),
            levels={crossing: dict(counts.rows) for crossing, counts in summary.levels.items()},
        )

    @property
    def total(self) -> float:
        return math.fsum(self.folds)

    def scaled(self, factor: float) -> "CountedRows":
        return CountedRows(
            folds=tuple(factor * count for count in self.folds),
            levels={crossing: _times(cells, factor) for crossing, cells in self.levels.items()},
        )

    def merge(self, other: "CountedRows") -> "CountedRows":
        levels = {}
        for crossing, ours in self.levels.items():
            theirs = other.levels[crossing]
            levels[crossing] = {
                cell: ours.get(cell, 0.0) + theirs.get(cell, 0.0) for cell in ours | theirs
            }
        folds = tuple(map(sum, zip(self.folds, other.folds, strict=True)))
        return CountedRows(folds=folds, levels=levels)

    def in_folds(self, folds: Sequence[DenseMoments]) -> list[DenseMoments]:
        """The folds with as many rows as they count for, so that no check trusts forgotten ones."""
        return [
            replace(fold, rows=min(fold.rows, max(1, round(count))))
            for fold, count in zip(folds, self.folds, strict=True)
        ]

    def in_summary(self, summary: TrainingSummary) -> TrainingSummary:
        """Likewise the levels, so that one with a few recent rows is rare, and is hidden."""
        levels = {
            crossing: _recounted(counts, self.levels[crossing])
            for crossing, counts in summary.levels.items()
        }
        return replace(summary, levels=levels)


def scaled_summary(summary: TrainingSummary, factor: float) -> TrainingSummary:
    """With the levels' weights, and the rows' part in the likelihood, multiplied by the factor."""
    levels = {
        crossing: replace(counts, weight=Counter(_times(dict(counts.weight), factor)))
        for crossing, counts in summary.levels.items()
    }
    return replace(summary, log_weights=factor * summary.log_weights, levels=levels)


def _times(cells: Cells, factor: float) -> Cells:
    return {cell: factor * count for cell, count in cells.items()}


def _recounted(counts: LevelCounts, counted: Cells) -> LevelCounts:
    """No factor makes a rare level common."""
    rows = {
        cell: min(counted[cell], count) if count < FEWEST_ROWS else counted[cell]
        for cell, count in counts.rows.items()
    }
    return replace(counts, rows=Counter(rows))
