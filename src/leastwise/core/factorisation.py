"""Solving the normal equations, and the one decision on rank.

Columns are taken in order. One is redundant when what remains of it, after projecting on those kept, is
within a small multiple of the rounding noise of the columns involved. Both scale with the columns, so
units never change the decision.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Mask
from leastwise.core.double_double import DoubleDouble, eliminate_below, rounded
from leastwise.core.moments import ColumnMoments, DenseMoments
from leastwise.core.passes import NeedsPrecision

NOISE_MARGIN = 8.0**2  # on sums of squares
RESIDUAL_TOLERANCE = 1e-10
ALWAYS_ELIMINATED_WIDTH = 48


@dataclass(frozen=True, slots=True)
class Factorisation:
    """The least-squares fit of the last columns of some moments on the first."""

    kept: Mask
    slopes: Floats  # features × targets; zero for a redundant feature
    intercepts: Floats
    residual_sums: Floats  # with the ridge penalty, if there is one
    root: Floats  # upper triangular, and root @ root.T inverts the kept features' cross-products
    relations: (
        Floats  # a row for each redundant feature: a combination of features that is constant
    )


def factorise(
    moments: DenseMoments, targets: int = 1, ridge: Floats | float = 0.0, *, residuals: bool = False
) -> Factorisation:
    """Minimise RSS + Σ ridge · slope². Raises NeedsPrecision if the moments cannot give the answer's digits.

    `residuals` asks for an accurate residual sum too, which near zero takes more precision than the slopes.
    """
    features = moments.width - targets
    if not isinstance(moments.cross, DoubleDouble):
        return _by_cholesky(moments, features, ridge, residuals, moments.error)
    if features > ALWAYS_ELIMINATED_WIDTH:
        try:
            error = moments.error + EPSILON * moments.sums_of_squares
            return _by_cholesky(moments, features, ridge, residuals, error)
        except NeedsPrecision:
            pass
    return _by_elimination(moments, features, ridge, residuals)


def is_constant(moments: ColumnMoments) -> Mask:
    """The columns that vary by no more than their own rounding, or the arithmetic's."""
    return moments.sums_of_squares <= NOISE_MARGIN * (moments.noise + moments.error)


def standardised_ridge(moments: ColumnMoments, strength: float) -> Floats:
    """The ridge on each slope, in its own units, that amounts to this strength on standardised features."""
    return strength * (moments.sums_of_squares * ~is_constant(moments))[:-1]


def _tolerance(features: int) -> float:
    """The relative error that float64 may leave in a fit."""
    return 1e-14 * max(features, 100)


def _by_cholesky(
    moments: DenseMoments, count: int, ridge: Floats | float, residuals: bool, error: Floats
) -> Factorisation:
    """In float64, for columns that are plainly independent or plainly constant."""
    cross, noise = rounded(moments.cross), moments.noise
    diagonal = cross.diagonal()[:count] + ridge
    kept = diagonal + NOISE_MARGIN * error[:count] > NOISE_MARGIN * noise[:count]
    gram = cross[:count, :count].copy()
    if not kept.all():
        gram[~kept], gram[:, ~kept], diagonal[~kept] = 0.0, 0.0, 1.0
    np.fill_diagonal(gram, diagonal)

    root = _inverse_root(gram)
    singular = root is None
    if root is None:  # a slight lift gets past the singularity, to show which columns cause it
        np.fill_diagonal(gram, diagonal + 64 * count * (error[:count] + EPSILON * diagonal))
        if (root := _inverse_root(gram)) is None:
            raise NeedsPrecision
    if not kept.all():
        root[~kept] = 0.0
    risk = error[:count] / _tolerance(count) + NOISE_MARGIN * noise[:count]
    squared_root = root * root
    doubtful = risk @ squared_root > 1
    if singular or doubtful.any():
        involved = risk * squared_root[:, doubtful].max(axis=1, initial=0) > 1 / count
        raise NeedsPrecision(np.flatnonzero(np.append(involved, np.ones(moments.width - count))))

    projections = root.T @ cross[:count, count:]
    slopes = root @ projections
    residual_sums = cross.diagonal()[count:] - (projections * projections).sum(axis=0)
    if (
        residuals
        and (error[count:] + error[:count] @ slopes**2 > RESIDUAL_TOLERANCE * residual_sums).any()
    ):
        raise NeedsPrecision
    mean = rounded(moments.mean)
    relations = np.zeros((0, count)) if kept.all() else np.eye(count)[~kept]
    intercepts = mean[count:] - mean[:count] @ slopes
    return Factorisation(kept, slopes, intercepts, residual_sums, root, relations)


def _inverse_root(gram: Floats) -> Floats | None:
    """The inverse of the upper Cholesky factor, if there is one."""
    from scipy.linalg import lapack

    if not len(gram):
        return gram
    lower, failed = lapack.dpotrf(gram.T, lower=True)
    return None if failed else lapack.dtrtri(lower, lower=True, overwrite_c=True)[0].T


def _by_elimination(
    moments: DenseMoments, count: int, ridge: Floats | float, residuals: bool
) -> Factorisation:
    """Gaussian elimination in double-double, on the cross-products bordered by the means.

    Once column k's turn comes, row k holds, left of the diagonal, the combination of earlier columns that
    leaves its remainder, and on the diagonal that remainder's sum of squares. So the targets' rows end up
    holding the slopes and residual sums, and the border the intercepts, all to full precision.
    """
    width, features = moments.width, np.arange(count)
    table = DoubleDouble.zeros(width + 1, width + 1)
    table[:width, :width] = moments.cross
    table[width, :width] = table[:width, width] = moments.mean
    if np.any(ridge):
        table[features, features] = table[features, features] + ridge
    coarse = np.where(moments.precise, 0.0, moments.error)
    floor = NOISE_MARGIN * (moments.noise + moments.error - coarse)
    confined = not moments.precise.all()

    def stands_out(k: int, tolerance: float) -> bool:
        """Whether more remains of column k than rounding can explain."""
        end = min(k, count)
        squares, remainder = table.high[k, :end] ** 2, table.high[k, k]
        limit = floor[k] + squares @ floor[:end]
        if confined and coarse[k] + squares @ coarse[:end] > max(
            tolerance * remainder, limit / NOISE_MARGIN
        ):
            raise NeedsPrecision
        return bool(remainder > limit)

    kept = np.zeros(count, bool)
    for k in range(count):
        kept[k] = stands_out(k, _tolerance(count))
        if kept[k]:
            eliminate_below(table, k)
        else:
            table[k + 1 :, k] = 0.0
    inexact = [not residuals or stands_out(k, RESIDUAL_TOLERANCE) for k in range(count, width)]

    result = table.high
    remainders = result.diagonal()
    combinations = np.tril(result[:count, :count], -1) + np.eye(count)
    relations = combinations[~kept]
    # A column that adds no more than the relation's own noise is not part of it.
    relation_noise = relations**2 @ floor[:count]
    relations[relations**2 * moments.sums_of_squares[:count] <= relation_noise[:, None]] = 0.0
    relations[np.arange(len(relations)), np.flatnonzero(~kept)] = 1.0
    return Factorisation(
        kept,
        slopes=0.0 - result[count:width, :count].T,
        intercepts=result[width, count:width].copy(),
        residual_sums=np.where(inexact, np.maximum(remainders[count:width], 0.0), 0.0),
        root=combinations.T * (kept / np.sqrt(np.where(kept, remainders[:count], 1.0))),
        relations=relations,
    )
