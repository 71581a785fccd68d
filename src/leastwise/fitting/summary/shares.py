"""Each variable's share of R²: from a fit to the game whose Shapley values those are."""

from collections import defaultdict
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.compact_rows import CompactRows, as_matrix
from leastwise.core.factorisation import Factorisation, factorise
from leastwise.core.level_products import FEWEST_LEVELS
from leastwise.core.moments import DenseMoments
from leastwise.core.triangular import solve_upper
from leastwise.design.terms import Term, columns_of
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.submodels import Submodels
from leastwise.inference.row_bases import orthonormal_basis
from leastwise.inference.shares.blocks import TermColumns, condensed
from leastwise.inference.shares.game import Game
from leastwise.inference.shares.shapley import may_be_affordable, shapley_shares
from leastwise.parallel.threads import single_threaded_blas

# From about this rank BLAS starts threads, which only slow so many small factorisations.
THREADED_RANK = 48


class VariableShares(NamedTuple):
    values: dict[str, float]
    is_exact: bool


def variable_shares(analysis: Analysis) -> VariableShares | None:
    """None without tests, with instruments, for a constant target, or at too high a cost."""
    equations = analysis.std_errors.equations
    total = analysis.total_sum_of_squares
    estimate = analysis.estimate
    names = sorted(estimate.design.encoding.variables)  # so that the formula's order moves nothing
    if equations is None or estimate.instrumented or not total or not names:
        return None
    if explained := estimate.explained:
        if not explained.total:
            return None
        total = explained.total
        r_squared = explained.r_squared or 0.0
        estimate = replace(
            estimate,
            moments=explained.moments,
            factorisation=explained.factorisation,
            kept=explained.factorisation.kept,
        )
    else:
        r_squared = max(0.0, 1 - equations.residual_sum / total)
    if len(names) == 1:
        return VariableShares({names[0]: r_squared}, is_exact=True)
    rank = _game_rank(estimate)
    if not may_be_affordable(len(names), rank):
        return None
    if analysis.submodels.has_constant and not estimate.design.intercept:
        estimate = _with_intercept(estimate)
    if not estimate.kept.any():
        return VariableShares(dict.fromkeys(names, 0.0), is_exact=True)
    with single_threaded_blas() if rank > THREADED_RANK else nullcontext():
        shares = shapley_shares(_game(estimate, names, analysis.absorbed_variables, total))
    if shares is None:
        return None
    return VariableShares(dict(zip(names, shares.values.tolist(), strict=True)), shares.is_exact)


def _with_intercept(estimate: Estimate) -> Estimate:
    """The same model, factorised with its constant apart, since every set of variables has that."""
    assert isinstance(estimate.moments, DenseMoments)
    factorisation = factorise(estimate.moments.settled())
    design = replace(estimate.design, intercept=True)
    return replace(estimate, design=design, kept=factorisation.kept, factorisation=factorisation)


def _large_term(estimate: Estimate) -> Mask:
    """The kept slopes of a term that has far more than all the others, and lends them nothing."""
    is_large = np.zeros(len(estimate.kept), bool)
    is_large[max(estimate.design.members, key=len)] = True
    is_large &= estimate.kept
    if is_large.sum() < max(FEWEST_LEVELS, 2 * np.count_nonzero(~is_large)):
        return np.zeros_like(is_large)
    lends = any(multiples[is_large].any() for _, multiples in Submodels(estimate).borrowed)
    return is_large & (not lends)


def _game_rank(estimate: Estimate) -> int:
    """A large term keeps only about as many directions as the others have."""
    rank = int(estimate.kept.sum())
    large = int(_large_term(estimate).sum())
    return 2 * (rank - large) + 1 if large else rank


def _game(estimate: Estimate, names: list[str], absorbed: set[str], total: float) -> Game:
    """In the coordinates that the fit's factorisation makes orthonormal.

    Those keep the digits that cross-products in float64 would lose.
    """
    factorisation = estimate.factorisation
    assert factorisation
    kept = estimate.kept
    is_large = _large_term(estimate)
    others = np.flatnonzero(kept & ~is_large)
    each_alone = np.flatnonzero(kept)[:, None] == others
    multiples = np.column_stack([each_alone, factorisation.slopes[kept]])
    vectors, of_others = _in_coordinates(factorisation, multiples, others)
    places = others
    if is_large.any():
        vectors, of_large = condensed(vectors, complement=of_others)
        vectors = np.hstack([of_large, vectors])
        # These stand in for the term's first slopes, and the rest of them get no direction.
        places = np.append(np.flatnonzero(is_large)[: of_large.shape[1]], others)
    coordinates = np.zeros((len(vectors), len(kept)))
    coordinates[:, places] = vectors[:, :-1]
    return Game.of(
        count=len(names),
        blocks=_blocks(estimate, names, absorbed, coordinates),
        target=vectors[:, -1] / total**0.5,
    )


def _in_coordinates(
    factorisation: Factorisation, multiples: Floats, slopes: Integers
) -> tuple[Floats, Floats]:
    """Some combinations of the kept columns, and these slopes' rows of the root.

    Both are in coordinates where the kept columns' cross-products are an identity.
    """
    kept = factorisation.kept
    root = factorisation.root
    if isinstance(root, CompactRows) and (basis := orthonormal_basis(root[kept])):
        return basis.whiten(multiples), basis.project(as_matrix(root[slopes])).T
    triangle = factorisation.triangular_root
    if not kept.all():
        triangle = triangle[np.ix_(kept, kept)]
    return solve_upper(triangle, multiples), factorisation.triangular_root[np.ix_(slopes, kept)]


def _credited(term: Term, absorbed: set[str]) -> list[str]:
    """Every set of variables has the effects, so what they absorb earns nothing by a partner."""
    columns = columns_of(term)
    return [column for column in columns if column not in absorbed] or columns


def _blocks(
    estimate: Estimate, names: list[str], absorbed: set[str], coordinates: Floats
) -> list[TermColumns]:
    """All that the terms of each set of variables span, whichever columns the fit dropped."""
    design = estimate.design
    numbers = {name: number for number, name in enumerate(names)}
    made_of = [
        frozenset(numbers[column] for column in _credited(term, absorbed))
        for term in design.encoding.terms
    ]
    lengths = np.linalg.norm(coordinates, axis=0)
    columns: dict[frozenset[int], list[Floats]] = defaultdict(list)
    for variables, slopes in zip(made_of, design.members, strict=True):
        columns[variables] += [coordinates[:, at] / lengths[at] for at in slopes if lengths[at]]
    borrowers = set()
    for term, multiples in Submodels(estimate).borrowed:
        if uncancelled := np.abs(multiples) @ lengths:
            columns[made_of[term]].append(coordinates @ multiples / uncancelled)
            borrowers.add(made_of[term])
    return [
        TermColumns(variables, np.array(vectors).T, is_independent=variables not in borrowers)
        for variables, vectors in columns.items()
        if vectors
    ]
