"""What would adding a term do? Each candidate gets an F test and a leave-one-out error."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats
from leastwise.inference.estimating_equations import FULL_LEVERAGE

MOST_SCORED = 4  # the candidates with the most evidence get their leave-one-out error computed


@dataclass(frozen=True, slots=True)
class Improvement:
    candidate: int
    before: float  # leave-one-out RMSE
    after: float
    p_value: float  # times the number of candidates


class AddedTerms:
    """A least-squares fit to some rows, ready to have columns added."""

    def __init__(self, columns: Floats, residuals: Floats, weights: Floats) -> None:
        """`columns` span the model, and are near enough orthonormal to be squared without loss."""
        self.root_weights = np.sqrt(weights / weights.mean())
        self.basis = _orthonormal(columns * self.root_weights[:, None], 1e-10)
        weighted = residuals * self.root_weights
        self.residuals = weighted - self.basis @ (weighted @ self.basis)
        self.leverages = np.einsum("ij,ij->i", self.basis, self.basis)
        self.degrees_of_freedom = len(residuals) - self.basis.shape[1]

    def significant(self, singles: Floats, groups: list[Floats], level: float) -> list[Improvement]:
        """The candidates with the most evidence, among those significant at this level.

        A candidate is one row of `singles`, or all the columns of one of `groups`. They are
        numbered in that order.
        """
        singles = singles * self.root_weights
        added = [self._new_directions(group * self.root_weights[:, None]) for group in groups]
        group_gains = [np.square(self.residuals @ directions).sum() for directions in added]
        gains = np.append(self._gains_of_singles(singles), group_gains)
        sizes = np.array([1] * len(singles) + [max(1, each.shape[1]) for each in added])
        p_values = self._p_values(gains, sizes)

        improvements = []
        for at in np.lexsort((-gains, p_values))[:MOST_SCORED]:
            if not p_values[at] < level:
                continue
            if at < len(singles):
                directions = self._new_directions(singles[at][:, None])
            else:
                directions = added[at - len(singles)]
            before, after = self._leave_one_out_errors(directions)
            improvements.append(
                Improvement(int(at), before=before, after=after, p_value=float(p_values[at]))
            )
        return improvements

    def _gains_of_singles(self, singles: Floats) -> Floats:
        """How much each would lower the residual sum of squares."""
        squares = np.einsum("ij,ij->i", singles, singles)
        remainders = squares - np.square(singles @ self.basis).sum(axis=1)
        remainders = np.where(
            remainders > 1e-9 * squares, remainders, np.inf
        )  # in the model already
        return (singles @ self.residuals) ** 2 / remainders

    def _p_values(self, gains: Floats, sizes: Floats) -> Floats:
        """Of each candidate's F test, with Bonferroni's correction."""
        freedom = np.maximum(self.degrees_of_freedom - sizes, 1)
        total = self.residuals @ self.residuals
        variances = np.maximum((total - gains) / freedom, 1e-18 * total)
        p_values = special.fdtrc(sizes, freedom, gains / sizes / variances) * len(gains)
        return np.where(self.degrees_of_freedom > sizes, p_values, 1.0)

    def _new_directions(self, columns: Floats) -> Floats:
        """An orthonormal basis for what these columns add to the model."""
        lengths = np.linalg.norm(columns, axis=0)
        columns = columns[:, lengths > 0] / lengths[lengths > 0]
        return _orthonormal(columns - self.basis @ (self.basis.T @ columns), 1e-9, scale=1.0)

    def _leave_one_out_errors(self, directions: Floats) -> tuple[float, float]:
        """The RMSE of r / (1 − h), without these directions and with them."""
        residuals = self.residuals - directions @ (self.residuals @ directions)
        leverages = self.leverages + np.square(directions).sum(axis=1)
        is_free = leverages < FULL_LEVERAGE
        before = self.residuals[is_free] / (1 - self.leverages[is_free])
        after = residuals[is_free] / (1 - leverages[is_free])
        return float(np.sqrt(np.mean(before**2))), float(np.sqrt(np.mean(after**2)))


def _orthonormal(columns: Floats, tolerance: float, scale: float | None = None) -> Floats:
    """A basis for the columns, less the directions whose variance is under tolerance · scale."""
    variances, vectors = np.linalg.eigh(columns.T @ columns)
    is_real = variances > tolerance * (scale or variances.max(initial=0))
    return columns @ (vectors[:, is_real] / np.sqrt(variances[is_real]))
