"""Gaussian elimination on a weighted graph, with each node's clique replaced by a sample of it.

Eliminating a node joins each pair of its neighbours, by an edge of weight wᵢ wⱼ / Σw. Here each
neighbour is joined to only a few heavier ones, drawn so that the expected weights are those. The
graph stays connected, and its edges never grow in number (Gao, Kyng and Spielman, 2023).
"""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import kernel, step
from leastwise.core.kernels.lanes import LANES, load, splat, store

NONE = -1
MOST_DRAWS = 4  # for each neighbour; more make a closer factor, but a denser one


class Edges(NamedTuple):
    left: Integers
    right: Integers
    weights: Floats


class Star(NamedTuple):
    """Room for the neighbours of the node being eliminated. It is left zeroed for the next."""

    neighbours: Integers  # in a list
    tails: Floats  # along that list, the weight from each place on
    weights: Floats  # by node
    edge_counts: Integers  # by node


class Triangle(NamedTuple):
    """L D Lᵀ. Below the diagonal, column k of −L has the entries starts[k]:starts[k + 1]."""

    starts: Integers
    rows: Integers
    shares: Floats
    pivots: Floats


@kernel
def eliminate_units(
    starts: Integers,
    codes: Integers,
    weights: Floats | None,
    star: Star,
    uniforms: Floats,
    edges: Edges,
) -> int:
    """Turn each unit's rows into edges between its levels of one factor, and count the edges."""
    count = 0
    for unit in range(len(starts) - 1):
        degree = 0
        for row in range(np.uintp(starts[unit]), np.uintp(starts[unit + 1])):
            weight = 1.0 if weights is None else weights[row]
            degree = _add_edge(star, degree, codes[row], weight)
        _arrange(star, degree)
        count = _sample_clique(star, degree, uniforms, count, edges, count)
    return count


@kernel
def list_edges(edges: Edges, heads: Integers, following: Integers) -> None:
    """Put each edge in the linked list of whichever of its ends is eliminated first."""
    for edge in range(len(following)):
        _link(edges, edge, heads, following)


@kernel
def eliminate_levels(
    first: int,
    edges: Edges,
    heads: Integers,
    following: Integers,
    star: Star,
    uniforms: Floats,
    drawn: Edges,
    triangle: Triangle,
) -> int:
    """Eliminate nodes in order from `first`, while the triangle has room. Returns the next one."""
    for node in range(first, len(heads)):
        entry = triangle.starts[node]
        if entry + len(heads) > len(triangle.rows):
            return node
        degree = 0
        edge = heads[node]
        while edge != NONE:
            neighbour = max(edges.left[edge], edges.right[edge])
            degree = _add_edge(star, degree, neighbour, edges.weights[edge])
            edge = following[edge]
        _arrange(star, degree)
        triangle.pivots[node] = star.tails[0]
        triangle.starts[node + 1] = entry + degree
        for place in range(degree):
            triangle.rows[entry + place] = star.neighbours[place]
            triangle.shares[entry + place] = star.weights[star.neighbours[place]] / star.tails[0]
        # The new edges take the places of the node's own.
        freed = heads[node]
        for new in range(_sample_clique(star, degree, uniforms, entry, drawn, 0)):
            edge = freed
            freed = following[edge]
            edges.left[edge] = drawn.left[new]
            edges.right[edge] = drawn.right[new]
            edges.weights[edge] = drawn.weights[new]
            _link(edges, edge, heads, following)
    return len(heads)


@kernel
def substitute(triangle: Triangle, values: Floats) -> None:
    """Solve L D Lᵀ x = values in place, with zero for each node that has no pivot."""
    starts, rows, shares, pivots = triangle
    for column in range(0, values.shape[1], LANES):
        for node in range(len(pivots)):
            own = load(values, node, column)
            for entry in range(np.uintp(starts[node]), np.uintp(starts[node + 1])):
                passed = own * splat(shares[entry])
                store(values, rows[entry], column, load(values, rows[entry], column) + passed)
        for node in range(len(pivots) - 1, -1, -1):
            own = load(values, node, column) * splat(1 / pivots[node] if pivots[node] else 0.0)
            for entry in range(np.uintp(starts[node]), np.uintp(starts[node + 1])):
                own = own + load(values, rows[entry], column) * splat(shares[entry])
            store(values, node, column, own)


@step
def _link(edges: Edges, edge: int, heads: Integers, following: Integers) -> None:
    node = min(edges.left[edge], edges.right[edge])
    following[edge] = heads[node]
    heads[node] = edge


@step
def _add_edge(star: Star, degree: int, neighbour: int, weight: float) -> int:
    """Add an edge to the star, and return its new count of neighbours."""
    if star.edge_counts[neighbour] == 0:
        star.neighbours[degree] = neighbour
        degree += 1
    star.edge_counts[neighbour] += 1
    star.weights[neighbour] += weight
    return degree


@step
def _arrange(star: Star, degree: int) -> None:
    """Order the neighbours from light to heavy, by Shell's sort, and sum the tails."""
    neighbours = star.neighbours
    gap = degree
    while gap > 1:
        gap = (gap + 1) // 3
        for place in range(gap, degree):
            moving = neighbours[place]
            hole = place
            while hole >= gap and star.weights[neighbours[hole - gap]] > star.weights[moving]:
                neighbours[hole] = neighbours[hole - gap]
                hole -= gap
            neighbours[hole] = moving
    star.tails[degree] = 0.0
    for place in range(degree - 1, -1, -1):
        star.tails[place] = star.tails[place + 1] + star.weights[neighbours[place]]


@step
def _sample_clique(
    star: Star, degree: int, uniforms: Floats, seed: int, edges: Edges, count: int
) -> int:
    """Write the sample after `count` edges, empty the star, and return the new count."""
    for place in range(degree):
        neighbour = star.neighbours[place]
        heavier = star.tails[place + 1]
        draws = min(star.edge_counts[neighbour], MOST_DRAWS) if place + 1 < degree else 0
        for draw in range(draws):
            # One draw from each equal part of the heavier weight varies less than free ones do.
            point = (draw + uniforms[(seed + place) % len(uniforms)]) / draws * heavier
            edges.left[count] = neighbour
            edges.right[count] = star.neighbours[_place_of(point, star.tails, place + 1, degree)]
            edges.weights[count] = star.weights[neighbour] * (heavier / star.tails[0]) / draws
            count += 1
        star.edge_counts[neighbour] = 0
        star.weights[neighbour] = 0.0
    return count


@step
def _place_of(point: float, tails: Floats, low: int, stop: int) -> int:
    """The last place from `low` to before `stop` whose tail exceeds the point, by bisection."""
    span = stop - low
    while span > 1:
        half = span // 2
        low += half if tails[low + half] > point else 0
        span -= half
    return low
