"""A sparse, approximate Cholesky factor of a graph's Laplacian.

One factor's part of the reduced system is such a matrix: its levels are joined by the units that
move between them. An exact factor may fill in completely. A sampled one stays about as sparse as
the graph, and leaves conjugate gradients a few dozen steps, however poorly the levels are linked.
"""

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.lanes import aligned_zeros, padded
from leastwise.solvers.absorption.linkage import join_nodes
from leastwise.solvers.kernels import elimination
from leastwise.solvers.kernels.elimination import MOST_DRAWS, NONE, Edges, Star, Triangle

SEED = 0
UNIFORM_COUNT = 65_521  # they are used over and over, and a prime count falls into no pattern


def edges_through_units(
    starts: Integers, codes: Integers, weights: Floats | None, level_count: int
) -> Edges:
    """The graph of a factor's levels once the units are eliminated, from rows sorted by unit."""
    uniforms = np.random.default_rng(SEED).random(UNIFORM_COUNT)
    star = _empty_star(level_count)
    room = _empty_edges(len(codes))
    count = elimination.eliminate_units(starts, codes, weights, star, uniforms, room)
    return Edges(left=room.left[:count], right=room.right[:count], weights=room.weights[:count])


class SampledCholesky:
    """The factor of a graph whose nodes are levels with these weights. It uses up the edges."""

    def __init__(self, edges: Edges, totals: Floats) -> None:
        random = np.random.default_rng(SEED)
        self._order = _elimination_order(edges, totals, random)
        self._places = np.argsort(self._order)
        edges.left[:] = self._places[edges.left]
        edges.right[:] = self._places[edges.right]
        self._triangle = _factorise(edges, len(totals), random.random(UNIFORM_COUNT))

    def solve(self, sums: Floats) -> Floats:
        """Effects that nearly give these sums, with zero for each component's heaviest level."""
        values = in_lanes(sums.take(self._order, axis=0))
        elimination.substitute(self._triangle, values)
        return values.take(self._places, axis=0)[:, : sums.shape[1]]


def in_lanes(values: Floats) -> Floats:
    """A copy whose rows fill whole registers."""
    copy = aligned_zeros(len(values), padded(values.shape[1]))
    copy[:, : values.shape[1]] = values
    return copy


def _elimination_order(edges: Edges, totals: Floats, random: np.random.Generator) -> Integers:
    """Levels with few edges first, ties at random, and each component's heaviest level last.

    The last has no equation of its own, so it takes the rounding of all the others' sums.
    """
    count = len(totals)
    degrees = np.bincount(edges.left, minlength=count) + np.bincount(edges.right, minlength=count)
    priorities = degrees + random.random(count)
    components = join_nodes(np.arange(count, dtype=np.int32), edges.left, edges.right)
    heaviest_first = np.argsort(-totals, kind="stable")
    _, heaviest = np.unique(components[heaviest_first], return_index=True)
    priorities[heaviest_first[heaviest]] = np.inf
    return np.argsort(priorities, kind="stable")


def _factorise(edges: Edges, count: int, uniforms: Floats) -> Triangle:
    star = _empty_star(count)
    heads = np.full(count, NONE)
    following = np.empty(len(edges.weights), np.int64)
    elimination.list_edges(edges, heads, following)
    drawn = _empty_edges(MOST_DRAWS * count)
    triangle = Triangle(
        starts=np.zeros(count + 1, np.int64),
        rows=np.empty(0, np.uint32),
        shares=np.empty(0),
        pivots=np.zeros(count),
    )
    node = 0
    while node < count:  # the kernel allocates nothing, so it returns whenever it needs more room
        more = len(triangle.rows) + len(following) + count
        triangle = triangle._replace(
            rows=np.pad(triangle.rows, (0, more)), shares=np.pad(triangle.shares, (0, more))
        )
        node = elimination.eliminate_levels(
            node, edges, heads, following, star, uniforms, drawn, triangle
        )
    return triangle


def _empty_edges(count: int) -> Edges:
    return Edges(
        left=np.empty(count, np.int32), right=np.empty(count, np.int32), weights=np.empty(count)
    )


def _empty_star(count: int) -> Star:
    return Star(
        neighbours=np.zeros(count, np.uint32),
        tails=np.zeros(count + 1),
        weights=np.zeros(count),
        edge_counts=np.zeros(count, np.int64),
    )
