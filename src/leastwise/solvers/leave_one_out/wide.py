"""Ridge's exact leave-one-out errors on wide rows, from their products with each other.

With the centred products V Λ Vᵀ, the residuals are M y for M = V α / (Λ + α) Vᵀ, and a row's
residual under the fit to the others is its own over its entry on M's diagonal (Rifkin and Lippert,
2007). Nothing is subtracted from 1, so this holds even where the fit nearly interpolates.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.core.devices.decompositions import eigh
from leastwise.core.passes import NotFiniteError
from leastwise.solvers.spectral import Eigen, decompose_rows, is_graded, is_rounding
from leastwise.solvers.wide import RowKernel, centred

if TYPE_CHECKING:
    from leastwise.core.devices.block import DeviceBlock


class RowSpectrum(NamedTuple):
    """The decomposition of the rows of positive weight, and the other rows in its terms."""

    used: Mask  # the rows of positive weight
    roots: Floats  # of their weights
    squares: Floats  # the eigenvalues
    vectors: Floats  # used rows × directions
    projections: Floats  # directions × targets
    unused_scores: Floats  # the other rows' products with the directions
    unused_targets: Floats  # centred

    @classmethod
    def of_dense(
        cls, block: "Block | DeviceBlock", rows: RowKernel, least_alpha: float
    ) -> "RowSpectrum":
        """From a block and its kernel, for alphas from `least_alpha` up."""
        labels = block if isinstance(block, Block) else block.labels()
        contrasts = _Contrasts(labels, intercept=rows.intercept)
        used = contrasts.used
        unused = _features_of(block, np.flatnonzero(~used)) - rows.feature_means
        if is_graded(rows.feature_lengths(), least_alpha):
            features = rows.features_on_host()
            left, singular, right = decompose_rows(contrasts.of(features[used]).T, graded=True)
            eigen = Eigen(values=singular**2, vectors=contrasts.to_rows(right))
            unused_scores = unused @ left * singular
        else:
            eigen = contrasts.decompose(rows.kernel[np.ix_(used, used)])
            unused_scores = (unused @ rows.features.T)[:, used] @ eigen.vectors
        return cls._of(labels, contrasts, eigen, unused_scores)

    @classmethod
    def of_sparse(cls, block: Block, *, intercept: bool) -> "RowSpectrum":
        """It is the products that are centred, since centring the rows would fill them in."""
        if intercept:
            block, _ = block.with_full_columns_shifted()
        assert block.sparse
        contrasts = _Contrasts(block, intercept=intercept)
        used = contrasts.used
        rows = block.sparse.to_scipy().astype(float)
        weighted = rows[used].multiply(contrasts.roots[:, None]).tocsr()
        kernel = (weighted @ weighted.T).toarray()
        if not np.isfinite(kernel.trace() + rows.data.sum()):
            raise NotFiniteError("The data holds NaN or infinity, or values too large to square.")
        unused_products = (rows[~used] @ weighted.T).toarray()
        if intercept:
            unused_products -= kernel @ contrasts.roots / (contrasts.roots @ contrasts.roots)
        eigen = contrasts.decompose(kernel)
        return cls._of(block, contrasts, eigen, unused_products @ eigen.vectors)

    @classmethod
    def _of(
        cls, block: Block, contrasts: "_Contrasts", eigen: Eigen, unused_scores: Floats
    ) -> "RowSpectrum":
        used = contrasts.used
        targets = centred(block.targets, block.weights, intercept=contrasts.intercept)
        return cls(
            used=used,
            roots=contrasts.roots,
            squares=eigen.values,
            vectors=eigen.vectors,
            projections=eigen.vectors.T @ targets.values[used],
            unused_scores=unused_scores * (eigen.values > 0),
            unused_targets=block.targets[~used] - targets.mean,
        )

    def eigen(self) -> Eigen:
        """The decomposition with an entry for every row, which is zero for those of no weight."""
        vectors = np.zeros((len(self.used), len(self.squares)))
        vectors[self.used] = self.vectors
        return Eigen(values=self.squares, vectors=vectors)

    def left_out(self, alphas: Floats, *, per_row: bool) -> Floats:
        """As `left_out_by_path` gives them: residuals, or their weighted sums of squares."""
        shape = (self.projections.shape[1], len(alphas))
        errors = np.empty((len(self.used), *shape) if per_row else shape)
        damping = alphas / (self.squares[:, None] + alphas)
        diagonals = self.vectors**2 @ damping
        for at, alpha in enumerate(alphas):
            weighted = self.vectors @ (self.projections * damping[:, at, None])
            weighted /= diagonals[:, at, None]
            if per_row:
                duals = self.projections / (self.squares[:, None] + alpha)
                errors[self.used, :, at] = weighted / self.roots[:, None]
                errors[~self.used, :, at] = self.unused_targets - self.unused_scores @ duals
            else:
                errors[:, at] = np.einsum("ij,ij->j", weighted, weighted)
        return errors


def _features_of(block: "Block | DeviceBlock", rows: Integers) -> Floats:
    return block.dense[rows] if isinstance(block, Block) else block.only(rows).on_host().dense


class _Contrasts:
    """Orthonormal coordinates for the weighted rows, without the direction of the intercept.

    A Householder reflection turns that direction into the first axis, which is then dropped.
    """

    def __init__(self, block: Block, *, intercept: bool) -> None:
        weights = np.ones(len(block)) if block.weights is None else block.weights
        self.intercept = intercept
        self.used = weights > 0
        self.roots = np.sqrt(weights[self.used])
        self._mirror = self.roots / np.linalg.norm(self.roots)
        self._mirror[0] += 1.0

    def of(self, columns: Floats) -> Floats:
        return self._reflected(columns)[1:] if self.intercept else columns

    def to_rows(self, coordinates: Floats) -> Floats:
        if not self.intercept:
            return coordinates
        return self._reflected(np.vstack([np.zeros(coordinates.shape[1]), coordinates]))

    def decompose(self, kernel: Floats) -> Eigen:
        """Every direction is kept, and an eigenvalue that is only rounding is zero."""
        values, vectors = eigh(self.of(self.of(kernel).T))
        values[is_rounding(values)] = 0.0
        return Eigen(values=values, vectors=self.to_rows(vectors))

    def _reflected(self, columns: Floats) -> Floats:
        reflected = np.outer(self._mirror / -self._mirror[0], self._mirror @ columns)
        reflected += columns
        return reflected
