"""Preconditioners for a large reduced system. Each is a sum of inverses of its simpler parts.

How well the levels are linked cannot be told from their counts, so the cheapest is tried first,
and the pace of conjugate gradients decides whether the next is worth making.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.solvers.absorption.elimination import SampledCholesky
from leastwise.solvers.absorption.factors import Factors
from leastwise.solvers.absorption.groups import group_means
from leastwise.solvers.absorption.reduced import LinearMap, Preconditioner, Roles
from leastwise.solvers.kernels.elimination import Edges

# So few levels, such as years, slow conjugate gradients by less than their factorisation costs.
FEW_LEVELS = 32

# About what the next preconditioner costs to make and to use, in steps.
PATIENCE_WITH_WEIGHTS = 40
PATIENCE_WITH_GRAPHS = 150


class _Part(NamedTuple):
    levels: slice | Integers  # its places in the reduced system
    inverse: LinearMap


def in_rising_strength(
    factors: Factors, roles: Roles, graph_of: Callable[[int], Edges]
) -> Iterator[Preconditioner]:
    """`graph_of` gives the edges by which units join one factor's levels."""
    # The levels' weights suffice where units mix freely.
    parts = {
        factor: _Part(levels, inverse=partial(group_means, totals=factors.totals[factor]))
        for factor, levels in roles.others.items()
    }
    large = [factor for factor in roles.others if factors.level_counts[factor] > FEW_LEVELS]
    if large:
        yield _sum_of(list(parts.values()), PATIENCE_WITH_WEIGHTS)

    # Where they seldom move, or not far, each factor's graph is factorised.
    for factor in large:
        cholesky = SampledCholesky(graph_of(factor), factors.totals[factor])
        parts[factor] = _Part(roles.others[factor], inverse=cholesky.solve)
    if len(large) > 1:
        yield _sum_of(list(parts.values()), PATIENCE_WITH_GRAPHS)

    # What is still slow is a poor link between two of the other factors.
    pairs = [_of_pair(factors, roles, first, second) for first, second in combinations(large, 2)]
    yield _sum_of([*parts.values(), *pairs], None)


def _of_pair(factors: Factors, roles: Roles, first: int, second: int) -> _Part:
    """Two factors' own normal equations: a Laplacian, once the second's effects change sign."""
    edges = Edges(
        left=factors.codes[first].copy(),
        right=factors.codes[second] + factors.level_counts[first],
        weights=np.ones(factors.row_count) if factors.weights is None else factors.weights.copy(),
    )
    totals = np.concatenate([factors.totals[first], factors.totals[second]])
    cholesky = SampledCholesky(edges, totals)
    signs = np.ones((len(totals), 1))
    signs[factors.level_counts[first] :] = -1.0
    return _Part(
        levels=np.r_[roles.others[first], roles.others[second]],
        inverse=lambda sums: signs * cholesky.solve(signs * sums),
    )


def _sum_of(parts: list[_Part], patience: int | None) -> Preconditioner:
    def apply(sums: Floats) -> Floats:
        effects = np.zeros_like(sums)
        for part in parts:
            effects[part.levels] += part.inverse(sums[part.levels])
        return effects

    return Preconditioner(apply=apply, patience=patience)
