"""The coefficients' covariance, kept as a square root so that no variance cancels or turns negative."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.blocks import Block
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import Factorisation
from leastwise.core.moments import DenseMoments
from leastwise.core.rows import stretches


@dataclass(frozen=True, slots=True)
class Covariance:
    """The variance of the fitted mean at x is |[1, x − centre] @ root|²."""

    centre: Floats
    root: Floats
    degrees_of_freedom: float
    row_variance: float  # of the noise in a row of typical weight
    typical_weight: float
    rank: int  # no test can be of more coefficients than this
    withheld: tuple[
        int, ...
    ] = ()  # coefficients with no place in `root`: rows that use them get no interval

    def critical_value(self, level: float) -> float:
        from scipy import special  # loading it takes longer than a small prediction

        return float(special.stdtrit(self.degrees_of_freedom, (1 + level) / 2))

    def p_values(self, t_values: Floats) -> Floats:
        from scipy import special

        return 2 * special.stdtr(self.degrees_of_freedom, -np.abs(t_values))

    def slope_errors(self) -> Floats:
        return np.linalg.norm(self.root[1:], axis=1)

    def at_origin(self) -> float:
        """The intercept's variance."""
        return float(np.square(self.root[0] - self.centre @ self.root[1:]).sum())

    def spread(self, block: Block, matrix_columns: Sequence[int]) -> Floats:
        """[1, x − centre] @ root for each row, where the coefficients belong to these columns of the block."""
        features = block.features()
        if len(matrix_columns) < features.shape[1] or block.sparse:
            features = features[:, list(matrix_columns)]
        spread = (features - self.centre) @ self.root[1:]
        spread += self.root[0]
        if self.withheld:
            spread[features[:, list(self.withheld)].any(axis=1)] = np.nan
        return spread

    def row_variances(self, block: Block, matrix_columns: Sequence[int]) -> Floats:
        """Of the fitted mean in each row. Levels are spread out into columns only a few rows at a time."""
        spreads = (
            self.spread(block[rows], matrix_columns) for rows in stretches(len(block), block.width)
        )
        return np.concatenate([np.einsum("ij,ij->i", spread, spread) for spread in spreads])

    def without(self, withheld: Mask) -> "Covariance":
        """The same variances for rows that are zero in these columns, and no trace of the rows that are not.

        The centre moves to where the remaining covariance alone puts it: the old one is the mean of all
        rows, and the difference would be the very row to hide.
        """
        first = self.root[0] - self.centre[withheld] @ self.root[1:][withheld]
        known = np.flatnonzero(~withheld & self.root[1:].any(axis=1))
        rest, lengths = self.root[1:][known], self.slope_errors()[known]
        shift = np.linalg.lstsq(rest.T / lengths, first, rcond=1e-15)[0] / lengths
        centre, root = np.zeros_like(self.centre), np.zeros((len(self.root), len(known) + 1))
        centre[known] = self.centre[known] - shift
        triangle = np.linalg.qr(np.vstack([first - shift @ rest, rest]).T)[1].T
        root[np.append(0, known + 1), : triangle.shape[1]] = (
            triangle * np.copysign(1, triangle.diagonal()) + 0.0
        )
        return replace(
            self, centre=centre, root=root, withheld=tuple(np.flatnonzero(withheld).tolist())
        )


def unit_covariance(
    moments: DenseMoments, fit: Factorisation, intercept: bool, observations: float
) -> Covariance:
    """For noise of variance one. Its `spread` makes the columns orthonormal, so it also gives leverages."""
    count, rank = len(fit.kept), int(fit.kept.sum()) + intercept
    root = np.zeros((count + 1, count + 1))
    root[0, 0], root[1:, 1:] = intercept / np.sqrt(moments.total_weight), fit.root
    centre, typical_weight = (
        rounded(moments.mean)[:count] * intercept,
        moments.total_weight / observations,
    )
    return Covariance(
        centre, root, round(observations - rank, 9), 1 / typical_weight, typical_weight, rank
    )


def classical(unit: Covariance, residual_sum: float) -> Covariance | None:
    """For independent noise of one variance. None where no degree of freedom is left to estimate it."""
    if unit.degrees_of_freedom <= 0:
        return None
    variance = residual_sum / unit.degrees_of_freedom
    return replace(
        unit, root=unit.root * np.sqrt(variance), row_variance=unit.row_variance * variance
    )
