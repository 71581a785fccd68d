"""Least squares and ridge with more columns than rows, solved in the space of the rows.

With X and y centred, the slopes are Xᵀ (X Xᵀ + alpha · I)⁻¹ y. X Xᵀ is called the kernel.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
from scipy import linalg

from leastwise.core.arrays import EPSILON, Floats, Mask
from leastwise.core.blocks import Block
from leastwise.core.devices.decompositions import eigh
from leastwise.core.passes import NotFiniteError, out_of_range
from leastwise.solvers.direct import FEW_ALPHAS
from leastwise.solvers.solution import Solution
from leastwise.solvers.spectral import Eigen

if TYPE_CHECKING:
    from leastwise.core.devices.block import DeviceBlock
    from leastwise.core.devices.matrix import DeviceMatrix

_Features: TypeAlias = "Floats | DeviceMatrix"

# Down to this reciprocal condition number, one round of refinement restores every digit.
WELL_CONDITIONED = 1e-8
# The second round removes the first one's rounding.
CENTRING_ROUNDS = 2


class _Centred(NamedTuple):
    values: Floats  # less the mean, and with each row scaled by √weight
    mean: Floats


class RowKernel(NamedTuple):
    """Centred rows and their kernel, ready to be solved at any alphas."""

    features: _Features  # as `centred` gives them
    feature_means: Floats
    targets: _Centred
    kernel: Floats  # with an intercept, the direction that centring left empty is filled
    intercept: bool

    @classmethod
    def of(cls, block: "Block | DeviceBlock", *, intercept: bool) -> "RowKernel":
        features: _Features
        if isinstance(block, Block):
            features, means = centred(block.dense, block.weights, intercept=intercept)
        else:
            from leastwise.core.devices.wide import centred_features

            features, means = centred_features(block, CENTRING_ROUNDS if intercept else 0)
        labels = block if isinstance(block, Block) else block.labels()
        targets = centred(labels.targets, labels.weights, intercept=intercept)
        with np.errstate(over="ignore", invalid="ignore"):
            kernel = features @ features.T
            if not np.isfinite(kernel.trace()):
                extremes = block if isinstance(block, Block) else block.extremes()
                raise out_of_range(float(np.abs(extremes.dense).max()))
        if intercept:
            _fill_constant_direction(kernel, labels.weights)
        return cls(
            features=features,
            feature_means=means,
            targets=targets,
            kernel=kernel,
            intercept=intercept,
        )

    def features_on_host(self) -> Floats:
        """For the decompositions that the array API lacks: pivoted QR, and Jacobi's."""
        return self.features if isinstance(self.features, np.ndarray) else self.features.toarray()

    def feature_lengths(self) -> Floats:
        features = self.features
        if isinstance(features, np.ndarray):
            return np.sqrt(np.einsum("ij,ij->j", features, features))
        return np.sqrt(np.ones(len(self.kernel)) @ (features * features))

    def solve(self, alphas: Floats, eigen: Eigen | None = None) -> Solution:
        """The fit of each target at its own alpha. `eigen` is the kernel's, if it is at hand."""
        features = self.features
        rank = len(self.kernel) - self.intercept
        slopes = np.empty((features.shape[1], len(alphas)))
        is_solved = np.zeros(len(alphas), bool)
        if eigen is None and len(np.unique(alphas)) > FEW_ALPHAS:
            eigen = Eigen(*eigh(self.kernel))
        if eigen is not None:
            is_solved, answer = _by_eigenvectors(features, eigen, self.targets.values, alphas)
            slopes[:, is_solved] = answer

        basis = None
        for alpha in np.unique(alphas[~is_solved]):
            chosen = alphas == alpha
            wanted = self.targets.values[:, chosen]
            found = _by_kernel(features, self.kernel, wanted, alpha)
            if found is None:
                on_host = self.features_on_host()
                basis = _column_space(on_host) if basis is None else basis
                found = _by_orthogonal_factors(on_host, basis, wanted, alpha)
                rank = basis.shape[1]
            slopes[:, slice(None) if chosen.all() else chosen] = found
        intercepts = self.targets.mean - self.feature_means @ slopes
        return Solution(slopes=slopes, intercepts=intercepts, rank=rank)


def solve_wide(block: "Block | DeviceBlock", alphas: Floats, *, intercept: bool) -> Solution:
    """The same answer as `solve_direct`, with no columns × columns matrix."""
    return RowKernel.of(block, intercept=intercept).solve(alphas)


def centred(columns: Floats, weights: Floats | None, *, intercept: bool) -> _Centred:
    """A copy in float64. Without an intercept, the mean is taken to be zero."""
    values = np.array(columns, dtype=np.float64)
    mean = np.zeros(columns.shape[1])
    with np.errstate(invalid="ignore"):
        if intercept:
            for _ in range(CENTRING_ROUNDS):
                remaining = np.average(values, axis=0, weights=weights)
                values -= remaining
                mean += remaining
        if not np.isfinite(values.sum()):
            raise NotFiniteError
    if weights is not None:
        values *= np.sqrt(weights)[:, None]
    return _Centred(values=values, mean=mean)


def _fill_constant_direction(kernel: Floats, weights: Floats | None) -> None:
    """Give the direction that centring left empty an average eigenvalue, in place.

    The kernel can then be inverted. The centred targets have none of that direction, so the answer
    is the same.
    """
    roots = np.ones(len(kernel)) if weights is None else np.sqrt(weights)
    average_eigenvalue = kernel.trace() / len(kernel)
    kernel += np.outer(roots, roots) * (average_eigenvalue / (roots @ roots))


def _by_kernel(features: _Features, kernel: Floats, targets: Floats, alpha: float) -> Floats | None:
    """The slopes from a Cholesky factor of the kernel, or None if it is ill conditioned."""
    lifted = kernel + alpha * np.eye(len(kernel))
    try:
        # NumPy's, because SciPy's BLAS has threads of its own, which would wait for NumPy's to
        # stop spinning.
        upper = np.linalg.cholesky(lifted).T
    except np.linalg.LinAlgError:
        return None
    one_norm = np.abs(lifted).sum(axis=0).max()
    reciprocal_condition, _ = linalg.lapack.dpocon(upper, one_norm)
    if reciprocal_condition < WELL_CONDITIONED:
        return None

    factor = (upper, False)  # SciPy's way to say that it is not the lower one
    return _refined(partial(linalg.cho_solve, factor), features, targets, alpha)


def _by_eigenvectors(
    features: _Features, eigen: Eigen, targets: Floats, alphas: Floats
) -> tuple[Mask, Floats]:
    """The targets whose alpha leaves the kernel well conditioned, and their slopes."""
    values, vectors = eigen
    chosen = values.min() + alphas > WELL_CONDITIONED * (values.max() + alphas)
    lifted = values[:, None] + alphas[chosen]

    def solve(wanted: Floats) -> Floats:
        return vectors @ (vectors.T @ wanted / lifted)

    return chosen, _refined(solve, features, targets[:, chosen], alphas[chosen])


def _refined(
    solve: Callable[[Floats], Floats], features: _Features, targets: Floats, alphas: Floats | float
) -> Floats:
    """The slopes, after one round of refinement. `solve` applies the lifted kernel's inverse."""
    duals = solve(targets)
    slopes = features.T @ duals
    unmet = targets - features @ slopes - alphas * duals
    return slopes + features.T @ solve(unmet)


def _column_space(features: Floats) -> Floats:
    """An orthonormal basis, found on columns of equal length so that units cannot set the rank."""
    lengths = np.linalg.norm(features, axis=0)
    unit_columns = features / np.where(lengths > 0, lengths, 1.0)
    left, singular, _ = linalg.svd(unit_columns, full_matrices=False)
    rounding = singular[0] * EPSILON * max(features.shape)
    return left[:, singular > rounding]


def _by_orthogonal_factors(
    features: Floats, basis: Floats, targets: Floats, alpha: float
) -> Floats:
    """The slopes by a pivoted QR factorisation, within the features' column space."""
    rank = basis.shape[1]
    # Ridge is the shortest exact solution once each row has a slack column of its own.
    system = np.vstack([features.T @ basis, np.sqrt(alpha) * np.eye(rank)])
    # This order keeps QR accurate row by row.
    longest_first = np.argsort(-np.abs(system).max(axis=1, initial=0))
    orthogonal, triangle, pivots = linalg.qr(system[longest_first], mode="economic", pivoting=True)
    projected = (basis.T @ targets)[pivots]
    shortest = np.empty((len(system), targets.shape[1]))
    shortest[longest_first] = orthogonal @ linalg.solve_triangular(triangle, projected, trans="T")
    return shortest[: features.shape[1]]
