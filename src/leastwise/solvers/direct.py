"""Least squares and ridge from a cross-product matrix, as scikit-learn defines them."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import LARGEST_RIDGE, Factorisation, factorise
from leastwise.core.moments import DenseMoments
from leastwise.core.passes import NeedsPrecision
from leastwise.core.rows import ArrayRows
from leastwise.solvers.redundancy import Redundancy
from leastwise.solvers.solution import Solution

if TYPE_CHECKING:
    from leastwise.core.devices.block import DeviceBlock

# Up to so many different alphas, a factorisation for each is quicker than one decomposition.
FEW_ALPHAS = 8
# Alphas share a decomposition while they shrink no direction by more than this factor beyond the
# least of them, which is how much that may magnify the rounding.
SHARED_SHRINKAGE = 100
# From so many features, a correction from the rows costs much less than a precise pass.
REFINED_FROM_FEATURES = 64
# From so many, estimating a factor's error costs less than inverting it.
UNINVERTED_FROM_FEATURES = 512


def solve_direct(
    moments: DenseMoments,
    alphas: Floats,
    *,
    intercept: bool,
    rows: "ArrayRows | DeviceBlock | None" = None,
) -> Solution:
    """Minimise RSS + alpha · |slopes|², in the columns' own units.

    The last columns are the targets, and each has its alpha. Where many slopes do equally well,
    this gives the shortest. The moments' own `rows`, if they are at hand, may save a precise pass.
    """
    if alphas.max() > LARGEST_RIDGE:
        # Out there the slopes are inversely proportional to alpha.
        capped = solve_direct(moments, np.minimum(alphas, LARGEST_RIDGE), intercept=intercept)
        shrinkage = LARGEST_RIDGE / np.maximum(alphas, LARGEST_RIDGE)
        return capped._replace(slopes=capped.slopes * shrinkage)
    if not intercept:
        moments = moments.about_zero()
    if len(alphas) > 1 and np.ptp(alphas):
        return _in_bands(moments, alphas)
    try:
        return _at_one_alpha(moments, alphas, rows, intercept=intercept)
    except NeedsPrecision as need:
        if alphas.any() or not intercept or not isinstance(rows, ArrayRows):
            raise
        if redundancy := Redundancy.among(need.columns, moments, rows):
            with suppress(NeedsPrecision):  # the first need names the columns by their own places
                return _without_redundant(moments, alphas, redundancy)
        raise


def _at_one_alpha(
    moments: DenseMoments,
    alphas: Floats,
    rows: "ArrayRows | DeviceBlock | None",
    *,
    intercept: bool,
) -> Solution:
    features = moments.width - len(alphas)
    if features < REFINED_FROM_FEATURES or moments.is_precise:
        return _by_inverse(moments, alphas)
    if features < UNINVERTED_FROM_FEATURES:
        with suppress(NeedsPrecision):
            return _by_inverse(moments, alphas)
    from leastwise.solvers.refinement.fit import solve_refined

    refined = solve_refined(moments, len(alphas), alphas[0], rows, intercept=intercept)
    return refined or _by_inverse(moments, alphas)


def _by_inverse(moments: DenseMoments, alphas: Floats) -> Solution:
    """From the moments alone. If they fall short, it says which columns to sum precisely."""
    return _solution_of(moments, factorise(moments, len(alphas), alphas[0]))


def _without_redundant(moments: DenseMoments, alphas: Floats, redundancy: Redundancy) -> Solution:
    """Fit on the other features, and then share out the slopes along the relations."""
    kept = redundancy.kept
    columns = np.flatnonzero(np.append(kept, np.ones(len(alphas), bool)))
    on_kept = _at_one_alpha(moments.select(columns), alphas, rows=None, intercept=True)
    slopes = np.zeros((len(kept), len(alphas)))
    slopes[kept] = on_kept.slopes
    solution = on_kept._replace(slopes=slopes, corrected=redundancy)
    return shortest(solution, redundancy.relations, rounded(moments.mean)[: len(kept)])


def _solution_of(moments: DenseMoments, fit: Factorisation) -> Solution:
    features = len(fit.slopes)
    rank = features - len(fit.relations)
    solution = Solution(slopes=fit.slopes, intercepts=fit.intercepts, rank=rank)
    if rank == features:
        return solution
    return shortest(solution, fit.relations, rounded(moments.mean)[:features])


def shortest(solution: Solution, relations: Floats, feature_means: Floats) -> Solution:
    """The same fitted values from the shortest slopes, which have no component along a relation.

    Adding a relation to the slopes moves every fitted value by the same amount, which the intercept
    can take up.
    """
    slack = along_relations(solution.slopes, relations)
    return solution._replace(
        slopes=solution.slopes - slack, intercepts=solution.intercepts + feature_means @ slack
    )


def along_relations(slopes: Floats, relations: Floats) -> Floats:
    """The component of each column of slopes that lies along these rows of relations."""
    if not len(relations):
        return np.zeros(slopes.shape)
    return relations.T @ np.linalg.lstsq(relations.T, slopes, rcond=0)[0]


def _in_bands(moments: DenseMoments, alphas: Floats) -> Solution:
    """Factorise at the least alpha of each band of them, and shrink from there for the others."""
    features = moments.width - len(alphas)
    feature_means = rounded(moments.mean)[:features]
    slopes = np.empty((features, len(alphas)))
    intercepts = np.empty(len(alphas))
    rank = features
    remaining = np.argsort(alphas, kind="stable")
    while len(remaining):
        band = remaining[: _band_length(alphas[remaining])]
        least = alphas[band[0]]
        chosen = moments.select(np.append(np.arange(features), features + band))
        fit = factorise(chosen, len(band), least)
        solution = _solution_of(chosen, fit)
        rank = min(rank, features - len(fit.relations))
        # An alpha too slight to settle the rank gives no inverse to shrink by.
        count = np.count_nonzero(alphas[band] == least) if len(fit.relations) else len(band)
        band = band[:count]
        root = fit.triangular_root
        shrinkage = _shrinkage(root, solution.slopes[:, :count], alphas[band] - least)
        slopes[:, band] = solution.slopes[:, :count] - shrinkage
        intercepts[band] = solution.intercepts[:count] + feature_means @ shrinkage
        remaining = remaining[count:]
    return Solution(slopes=slopes, intercepts=intercepts, rank=rank)


def _band_length(ascending: Floats) -> int:
    """How many of these alphas are to share the factorisation at the first."""
    near = ascending[ascending / SHARED_SHRINKAGE <= ascending[0]]
    if len(np.unique(near)) > FEW_ALPHAS:
        return len(near)
    return int(np.count_nonzero(near == near[0]))


def _shrinkage(root: Floats, slopes: Floats, extra: Floats) -> Floats:
    """What an extra alpha δ takes from each column of slopes b: δ R (I + δ RᵀR)⁻¹ Rᵀ b.

    R Rᵀ inverts the cross-products with the ridge that gave b.
    """
    if not extra.any():
        return np.zeros(slopes.shape)
    values, vectors = np.linalg.eigh(root.T @ root)
    directions = root @ vectors
    return directions @ ((directions.T @ slopes) * (extra / (1 + extra * values[:, None])))
