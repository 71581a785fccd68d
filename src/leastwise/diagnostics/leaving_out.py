"""What least squares would give without a set of rows, exactly and with no refit.

With Z their whitened features and r their residuals, the whitened coefficients change by
−(I − ZᵀZ)⁻¹ Zᵀ r (Cook and Weisberg, 1982).
"""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.rows import stretches
from leastwise.core.weights import frequencies_of
from leastwise.inference.estimating_equations import EstimatingEquations

LEAST_LEFT = 1e-8  # of what is known in a direction: with less, the other rows do not settle it
INVOLVED = 1e-8  # the share of a slope's variance, in such directions, that is more than rounding
ARITHMETIC = 1e-13  # the relative error of a change, before it is divided by what is left
TOLD_WITHIN = 1e-4  # the relative error that a figure in a message may have


@dataclass(frozen=True, slots=True)
class RowSet:
    """Rows, as no more of [Z, r] than has the same cross-products."""

    cells: Floats
    observations: float

    @classmethod
    def of(
        cls, block: Block, rows: Integers, residuals: Floats, equations: EstimatingEquations
    ) -> "RowSet":
        """`residuals` are those of the chosen rows."""
        chosen = block.take(rows)
        roots = np.ones(len(rows)) if chosen.weights is None else np.sqrt(chosen.weights)
        cells = np.zeros((0, equations.bread.root.shape[1] + 1))
        for cut in stretches(len(rows), block.width):
            whitened = equations.bread.whiten(chosen[cut], equations.matrix_columns)
            more = np.column_stack([whitened, residuals[cut]]) * roots[cut, None]
            cells = _joined(cells, more)
        return cls(cells, float(frequencies_of(chosen, equations.by_frequency).sum()))

    def merge(self, other: "RowSet") -> "RowSet":
        return RowSet(_joined(self.cells, other.cells), self.observations + other.observations)

    @property
    def mean_leverage(self) -> float:
        return float(np.square(self.cells[:, :-1]).sum()) / self.observations

    def slopes_without(self, slopes: Floats, equations: EstimatingEquations) -> Floats:
        """NaN for a slope that the other rows do not settle, or that rounding would blur."""
        of_rows, sizes, directions = np.linalg.svd(self.cells[:, :-1], full_matrices=False)
        left = 1 - sizes**2
        is_settled = left > LEAST_LEFT
        left[~is_settled] = np.inf
        loadings = equations.bread.root[1:] @ directions.T
        steps = sizes * (self.cells[:, -1] @ of_rows) / left
        without = slopes - loadings @ steps

        blur = ARITHMETIC * (np.abs(loadings) @ np.abs(steps / left))
        unsettled = np.abs(loadings[:, ~is_settled]).max(axis=1, initial=0)
        is_lost = unsettled > np.sqrt(INVOLVED) * equations.bread.slope_errors()
        return np.where(is_lost | (blur > TOLD_WITHIN * np.abs(without)), np.nan, without)


def _joined(first: Floats, second: Floats) -> Floats:
    cells = np.vstack([first, second])
    return np.asarray(np.linalg.qr(cells, mode="r")) if len(cells) > 2 * cells.shape[1] else cells
