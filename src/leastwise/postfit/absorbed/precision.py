"""How precisely the training rows fix a row's total of effects: dᵀ(DᵀWD)⁺d.

D has an indicator for each absorbed level, and d is the row's. This is the total's variance for
noise of variance one and, times the row's weight, the effects' part of its leverage.

The largest factor is eliminated, which leaves a Schur complement S for the others' levels. In a
level of weight W, whose rows have the mean indicators p, the figure is 1 / W + (d − p)ᵀ S⁺ (d − p).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.row_lengths import squared_lengths
from leastwise.core.rows import stretches
from leastwise.design.absorbed.fixed_effects import FixedEffects

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NULL_EIGENVALUE = 1e-11  # of S scaled to eigenvalues of at most the number of factors


@dataclass(frozen=True, slots=True)
class _Others:
    """The factors beside the largest, with their levels numbered end to end."""

    starts: dict[int, int]  # each one's first number, by its position among the factors
    means: "csr_array"  # p, for each level of the largest
    root: Floats  # of S⁺

    def whiten(self, codes: Sequence[Integers], largest: int) -> Floats:
        """(p − d) times the root, for each row."""
        levels, places = np.unique(codes[largest], return_inverse=True)
        whitened = (self.means[levels] @ self.root)[places]
        for factor, start in self.starts.items():
            whitened -= self.root[start + codes[factor]]
        return whitened


@dataclass(frozen=True, slots=True)
class Precision:
    """The variances and covariances of rows' totals of effects, for noise of variance one."""

    largest: int  # the factor's position
    weights: Floats  # of its levels
    others: _Others | None

    @classmethod
    def of(cls, effects: FixedEffects) -> "Precision":
        largest = effects.largest
        weights = effects.factors[largest].weights
        assert weights is not None
        others = _eliminate(effects, largest, weights) if len(effects.factors) > 1 else None
        return cls(largest=largest, weights=weights, others=others)

    def variances(self, codes: Sequence[Integers]) -> Floats:
        """For rows with these codes of each factor."""
        variances = 1 / self.weights[codes[self.largest]]
        if self.others is None:
            return variances
        for rows in stretches(len(variances), len(self.others.root)):
            whitened = self.others.whiten([own[rows] for own in codes], self.largest)
            variances[rows] += squared_lengths(whitened)
        return variances

    def most_from_others(self) -> float:
        """A bound on (d − p)ᵀ S⁺ (d − p) in any row, by the triangle inequality."""
        if self.others is None:
            return 0.0
        root = self.others.root
        means = self.others.means
        of_means = (means[levels] @ root for levels in stretches(len(self.weights), len(root)))
        of_factors = np.split(root, list(self.others.starts.values())[1:])
        return (max(map(_longest, of_means)) + sum(map(_longest, of_factors))) ** 2

    def covariances(self, codes: Sequence[Integers]) -> Floats:
        """Between every two of a few rows."""
        levels = codes[self.largest]
        covariances = (levels[:, None] == levels) / self.weights[levels]
        if self.others is None:
            return covariances
        whitened = self.others.whiten(codes, self.largest)
        return covariances + whitened @ whitened.T


def _longest(rows: Floats) -> float:
    return float(np.linalg.norm(rows, axis=1).max())


def _eliminate(effects: FixedEffects, largest: int, level_weights: Floats) -> _Others:
    from scipy import sparse

    training = effects.training
    assert training
    row_count = training.row_count
    weights = np.ones(row_count) if training.weights is None else training.weights

    def indicators(factor: int) -> "csr_array":
        """Scaled so that their cross-products are weighted."""
        entries = (np.sqrt(weights), training.codes[factor], np.arange(row_count + 1))
        return sparse.csr_array(entries, shape=(row_count, training.level_counts[factor]))

    positions = [factor for factor in range(len(training.codes)) if factor != largest]
    counts = [training.level_counts[factor] for factor in positions]
    others = sparse.hstack([indicators(factor) for factor in positions], format="csr")
    shared = indicators(largest).T.tocsr() @ others
    means = sparse.csr_array(shared.multiply(1 / level_weights[:, None]))
    products = (others.T @ others).toarray()
    complement = products - (shared.T @ means).toarray()

    scales = np.sqrt(products.diagonal())
    eigenvalues, eigenvectors = np.linalg.eigh(complement / np.outer(scales, scales))
    kept = eigenvalues > NULL_EIGENVALUE
    root = eigenvectors[:, kept] / np.sqrt(eigenvalues[kept]) / scales[:, None]
    starts = np.cumsum([0, *counts[:-1]]).tolist()
    return _Others(starts=dict(zip(positions, starts, strict=True)), means=means, root=root)
