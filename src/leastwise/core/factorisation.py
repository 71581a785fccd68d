"""Solving the normal equations, and the one decision on rank.

Columns are taken in order. One is redundant when what remains of it, after projecting on those
kept, is within a small multiple of the rounding noise of the columns involved. Both scale with the
columns, so units never change the decision.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Mask
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.compact_rows import AnyRows, CompactRows
from leastwise.core.double_double import DoubleDouble, rounded
from leastwise.core.level_products import LevelProducts
from leastwise.core.level_root import LevelRoots
from leastwise.core.moments import DenseMoments
from leastwise.core.passes import NeedsPrecision
from leastwise.core.rank_one import eliminate
from leastwise.support.arguments import LARGEST_STRENGTH

# A column must be eight times as long as its noise. The margin applies to sums of squares.
NOISE_MARGIN = 8.0**2

# The relative error allowed in a residual sum of squares, where an accurate one is asked for.
RESIDUAL_TOLERANCE = 1e-10

# Up to this many features, elimination in double-double is too quick for float64 to be worth a try.
ALWAYS_ELIMINATED_WIDTH = 48

# Up to this many features, SciPy's triangular inverse cannot repay the time that it takes to load.
NUMPY_WIDTH = 24

# Raising a diagonal by this multiple of its error, for each feature, gets past a singularity.
LIFT = 64

# A larger ridge would overflow. This one dwarfs any sum of squares, so it predicts the same.
LARGEST_RIDGE = 1e280


class Factorisation(NamedTuple):
    """The least-squares fit of the last columns of some moments on the first."""

    kept: Mask  # the features that are not redundant
    slopes: Floats  # features × targets; zero for a redundant feature
    intercepts: Floats
    residual_sums: Floats  # with the ridge penalty, if there is one
    root: AnyRows  # times its transpose, it inverts the kept features' cross-products
    relations: Floats  # for each redundant feature, a combination of features that is constant
    level_roots: LevelRoots | None = None  # for a large category

    @property
    def triangular_root(self) -> Floats:
        """An upper triangular root, which needs memory for a large category's levels × levels."""
        if not isinstance(self.root, CompactRows):
            return self.root
        triangle = self.level_roots.triangular if self.level_roots else None
        assert triangle is not None, "a compact root is kept only far from singularity"
        return triangle


def factorise(
    moments: DenseMoments, targets: int = 1, ridge: Floats | float = 0.0, *, residuals: bool = False
) -> Factorisation:
    """Minimise RSS + Σ ridge · slope².

    Raises NeedsPrecision if the moments cannot give the answer's digits. `residuals` asks for an
    accurate residual sum too, which near zero takes more precision than the slopes.
    """
    count = moments.width - targets
    ridge = np.minimum(ridge, LARGEST_RIDGE)
    if not moments.is_precise:
        return _by_cholesky(moments, count, ridge, moments.error, residuals=residuals)
    if count > ALWAYS_ELIMINATED_WIDTH:
        error_once_rounded = moments.error + EPSILON * moments.sums_of_squares
        with suppress(NeedsPrecision):
            return _by_cholesky(moments, count, ridge, error_once_rounded, residuals=residuals)
    return _Elimination(moments, count, ridge).solve(residuals=residuals)


def is_constant(moments: ColumnMoments) -> Mask:
    """The columns that vary by no more than their own rounding, or the arithmetic's."""
    return moments.sums_of_squares <= NOISE_MARGIN * (moments.noise + moments.error)


def standardised_ridge(moments: ColumnMoments, strength: float) -> Floats:
    """The ridge on each slope, in its own units, that is this strength on standardised features."""
    if not strength:
        return np.zeros(moments.width - 1)
    squares = np.where(is_constant(moments), 0.0, moments.sums_of_squares)
    with np.errstate(over="ignore"):
        return np.minimum(min(strength, LARGEST_STRENGTH) * squares[:-1], LARGEST_RIDGE)


def fit_tolerance(features: int) -> float:
    """The relative error that float64 may leave in a fit."""
    return 1e-14 * max(features, 100)


def _by_cholesky(
    moments: DenseMoments, count: int, ridge: Floats | float, error: Floats, *, residuals: bool
) -> Factorisation:
    """Fit on `count` features in float64, if each is plainly independent or plainly constant."""
    noise = moments.noise[:count]
    feature_error = error[:count]
    kept = may_vary(moments, ridge, feature_error, noise)
    # A feature's risk is the sum of squares that its error and noise could account for.
    # A combination of unit length is in doubt if Σ risk · multiple² is over one.
    # As in elimination, an error that no other pass would remove counts as noise.
    lasting = np.where(moments.precise, moments.error, 0.0)[:count]
    risk = (feature_error - lasting) / fit_tolerance(count) + NOISE_MARGIN * (noise + lasting)
    roots = None
    if isinstance(moments.products, LevelProducts):
        roots = LevelRoots(moments.products, ridge + np.zeros(count), kept, _inverse_root)
    root: AnyRows
    if roots and roots.compact is not None and _greatest_risk(roots.compact, risk) <= 1:
        root = roots.compact
    else:
        triangle = roots.triangular if roots else None
        is_singular = False
        if triangle is None:
            gram = gram_matrix(moments, ridge, kept)
            triangle, is_singular = _inverse_root_or_lifted(gram, feature_error)
            triangle[~kept] = 0.0
        _require_precision(triangle, risk, moments.width, is_singular=is_singular)
        root = triangle

    projections = (moments.cross_columns(count)[:count].T @ root).T
    slopes = root @ projections
    residual_sums = moments.diagonal[count:] - (projections * projections).sum(axis=0)
    if residuals:
        residual_errors = error[count:] + feature_error @ slopes**2
        if (residual_errors > RESIDUAL_TOLERANCE * residual_sums).any():
            raise NeedsPrecision
    mean = rounded(moments.mean)
    return Factorisation(
        kept=kept,
        slopes=slopes,
        intercepts=mean[count:] - mean[:count] @ slopes,
        residual_sums=residual_sums,
        root=root,
        relations=(np.flatnonzero(~kept)[:, None] == np.arange(count)).astype(float),
        level_roots=roots,
    )


def _require_precision(root: Floats, risk: Floats, width: int, *, is_singular: bool) -> None:
    """Column k of the root combines the features into what remains of feature k, at unit length."""
    count = len(root)
    doubtful = np.einsum("i,ij,ij->j", risk, root, root) > 1
    if is_singular or doubtful.any():
        involved = risk * np.square(root[:, doubtful]).max(axis=1, initial=0) > 1 / count
        raise NeedsPrecision(np.append(np.flatnonzero(involved), np.arange(count, width)))


def _greatest_risk(root: CompactRows, risk: Floats) -> float:
    """A bound on the risk of any combination of unit length, and so of any root's columns.

    The axes must be orthogonal, as those of `LevelRoots` are.
    """
    weighted = root * np.sqrt(risk)[:, None]
    shared = weighted.loadings * np.linalg.norm(weighted.axes, axis=1)
    return float((weighted.entries.max() + np.linalg.norm(shared)) ** 2)


def gram_matrix(moments: DenseMoments, ridge: Floats | float, kept: Mask) -> Floats:
    """The features' cross-products with the ridge. Those not kept have the identity's rows."""
    count = len(kept)
    gram = rounded(moments.cross)[:count, :count].copy()
    diagonal = gram.diagonal() + ridge
    if not kept.all():
        gram[~kept] = 0.0
        gram[:, ~kept] = 0.0
        diagonal = np.where(kept, diagonal, 1.0)
    np.fill_diagonal(gram, diagonal)
    return gram


def may_vary(moments: DenseMoments, ridge: Floats | float, error: Floats, noise: Floats) -> Mask:
    """The features that are not plainly constant, given the error and the noise of each."""
    diagonal = moments.diagonal[: len(error)] + ridge
    return diagonal + NOISE_MARGIN * error > NOISE_MARGIN * noise


def _inverse_root_or_lifted(gram: Floats, error: Floats) -> tuple[Floats, bool]:
    """The inverse root, and whether the matrix is singular.

    If it is, its diagonal is lifted slightly, in place, to get a root that shows which columns are
    the cause.
    """
    root = _inverse_root(gram)
    if root is not None:
        return root, False
    diagonal = gram.diagonal()
    np.fill_diagonal(gram, diagonal + LIFT * len(gram) * (error + EPSILON * diagonal))
    root = _inverse_root(gram)
    if root is None:
        raise NeedsPrecision
    return root, True


def _inverse_root(gram: Floats) -> Floats | None:
    """The inverse of the upper Cholesky factor, if there is one."""
    if len(gram) <= NUMPY_WIDTH:
        try:
            return np.linalg.inv(np.linalg.cholesky(gram.T).T)
        except np.linalg.LinAlgError:
            return None
    from scipy.linalg import lapack

    from leastwise.core.devices.decompositions import device_for, inverse_root_on

    if device := device_for(gram):
        return inverse_root_on(device, gram)
    lower, failed = lapack.dpotrf(gram.T, lower=True)
    if failed:
        return None
    inverse, _ = lapack.dtrtri(lower, lower=True, overwrite_c=True)
    return inverse.T


class _Elimination:
    """Gaussian elimination in double-double, on the cross-products bordered by the means.

    Once column k's turn comes, row k holds, left of the diagonal, the combination of earlier
    columns that leaves its remainder, and on the diagonal that remainder's sum of squares. So the
    targets' rows end up holding the slopes and residual sums, and the border the intercepts, all to
    full precision.
    """

    moments: DenseMoments
    count: int  # of features
    table: DoubleDouble
    is_confined: bool  # whether some columns were summed in float64 only
    coarse_error: Floats  # of those columns: a precise pass would remove it
    floor: Floats  # the sum of squares that each column's other errors and noise can explain

    def __init__(self, moments: DenseMoments, count: int, ridge: Floats | float) -> None:
        self.moments = moments
        self.count = count
        self.table = _bordered_table(moments, count, ridge)
        self.is_confined = not moments.precise.all()
        self.coarse_error = np.where(moments.precise, 0.0, moments.error)
        self.floor = NOISE_MARGIN * (moments.noise + moments.error - self.coarse_error)

    def solve(self, *, residuals: bool) -> Factorisation:
        count = self.count
        tolerance = fit_tolerance(count)
        kept = eliminate(self.table, count, lambda k: self._stands_out(k, tolerance))
        border = self.moments.width
        targets = slice(count, border)
        result = self.table.high
        remainders = result.diagonal()
        if self.moments.target_squares is None:
            intercepts = result[border, targets]
        else:
            assert not residuals, "that needs each target's own moments"
            intercepts = result[targets, -1]
            explained = np.einsum("ij,ji->i", result[targets, :count], self._target_products)
            remainders = np.append(remainders[:count], self.moments.diagonal[targets] + explained)

        has_residual = [
            not residuals or self._stands_out(target, RESIDUAL_TOLERANCE)
            for target in range(count, border)
        ]
        combinations = np.tril(result[:count, :count], -1) + np.eye(count)
        inverse_lengths = np.zeros(count)
        inverse_lengths[kept] = 1 / np.sqrt(remainders[:count][kept])
        return Factorisation(
            kept=kept,
            slopes=0.0 - result[targets, :count].T,  # negation would give -0.0
            intercepts=intercepts.copy(),
            residual_sums=np.where(has_residual, np.maximum(remainders[targets], 0.0), 0.0),
            root=combinations.T * inverse_lengths,
            relations=self._relations(combinations, kept),
        )

    @property
    def _target_products(self) -> Floats:
        return rounded(self.moments.cross)[: self.count, self.count :]

    def _stands_out(self, k: int, tolerance: float) -> bool:
        """Whether more remains of column k than rounding can explain."""
        earlier = slice(min(k, self.count))
        multiples = self.table.high[k, earlier]  # never squared alone, since that may overflow
        remainder = self.table.high[k, k]
        limit = self.floor[k] + (multiples * self.floor[earlier]) @ multiples
        if self.is_confined:
            inherited = (multiples * self.coarse_error[earlier]) @ multiples
            coarse_error = self.coarse_error[k] + inherited
            if coarse_error > max(tolerance * remainder, limit / NOISE_MARGIN):
                raise NeedsPrecision
        return bool(remainder > limit)

    def _relations(self, combinations: Floats, kept: Mask) -> Floats:
        """The redundant features' combinations, without what adds no more than their own noise."""
        relations = combinations[~kept]
        squares = relations**2
        noise = squares @ self.floor[: self.count]
        contributions = squares * self.moments.sums_of_squares[: self.count]
        relations[contributions <= noise[:, None]] = 0.0
        redundant = np.flatnonzero(~kept)
        relations[np.arange(len(redundant)), redundant] = 1.0  # each is part of its own relation
        return relations


def _bordered_table(moments: DenseMoments, count: int, ridge: Floats | float) -> DoubleDouble:
    """The cross-products with the ridge added, and the means as a last row and column.

    Separate targets have rows but no columns.
    """
    width = moments.width
    mean = moments.mean
    crossed = moments.crossed
    cross = DoubleDouble.of(moments.cross)
    table = DoubleDouble.zeros(width + 1, crossed + 1)
    table[:crossed, :crossed] = cross[:, :crossed]
    table[crossed:width, :crossed] = DoubleDouble(cross.high.T, cross.low.T)[crossed:]
    table[width, :crossed] = mean[:crossed]
    table[:width, crossed] = mean
    if np.any(ridge):
        features = np.arange(count)
        table[features, features] = table[features, features] + ridge
    return table
