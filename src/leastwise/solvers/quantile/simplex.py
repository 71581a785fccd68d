"""From a vertex to the optimum, by the simplex method of Barrodale and Roberts (1973).

Each row off the fit has its dual variable at a bound, and the basis rows take the values that
balance them. If those are within their own bounds, the dual is feasible with the same objective,
which proves the vertex optimal. If one is not, the fit leaves that row and moves as far as pays.
"""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Integers, Mask
from leastwise.solvers.quantile.basis import inverse_of, through
from leastwise.solvers.quantile.coordinates import as_dense
from leastwise.solvers.quantile.programme import LEAST_SLACK, NoOptimum, Point, Programme, are_above

SHORTEST_WALK = 50  # pivots between fresh starts, which clear the rounding that updates gather
DUAL_ROUNDINGS = 4  # of each of its terms, by which a dual variable may pass its bound
PIVOT_ROUNDINGS = 64  # of each of its terms, that a row's movement must exceed
STILL = 1e-10  # beside the row that leaves, one that moves less is taken not to move
FIRST_BREAKS = 64  # most steps pass fewer rows, so the rest need no sorting
BREAKS_GROWTH = 16  # a step that passes more may pass most, so their number grows quickly

# Rows that tie only up to their rounding can move the optimum for ever by next to nothing.
TINY_MOVE = 1e6  # roundings
FALSE_FINISHES = 2  # so many are usual, and after more the ties are widened
SLACK_GROWTH = 4.0
MOST_SLACK = 1e4  # roundings, which come to 2e-12


class Outcome(NamedTuple):
    point: Point
    pivots: int
    is_optimal: bool  # whether the duals prove it
    duals: Floats
    has_flat_edge: bool  # without one, the optimum is unique


class Edge(NamedTuple):
    """A way to leave one row of the basis."""

    place: int  # in the basis
    sign: float  # of the change in that row's fitted value
    descent: float  # how fast the objective surely falls at first


def descend(programme: Programme, basis: Integers, point: Point | None, limit: int) -> Outcome:
    """Pivot to the optimum, or about `limit` times. `point` is the basis's vertex, if known."""
    slack = point.slack if point else LEAST_SLACK
    pivots = 0
    finishes = 0
    while True:
        walk = _Walk(programme, basis, point, slack)
        edge = walk.best_edge()
        if edge is None or pivots >= limit:
            return Outcome(
                point=walk.start,
                pivots=pivots,
                is_optimal=edge is None,
                duals=walk.duals,
                has_flat_edge=walk.has_flat_edge,
            )
        stop = min(limit, pivots + max(SHORTEST_WALK, programme.width))
        while edge is not None and pivots < stop:
            walk.follow(edge)
            pivots += 1
            edge = walk.best_edge()
        basis = walk.basis
        if edge is None and walk.change.any():
            finishes += 1
        if finishes > FALSE_FINISHES:
            slack = min(slack * SLACK_GROWTH, MOST_SLACK)
        point = walk.end(slack)


class _Walk:
    """Some pivots from a freshly computed vertex."""

    programme: Programme
    start: Point
    basis: Integers
    inverse: Floats  # of the basis rows: column k moves the fit by 1 at row k, and 0 at the others
    residuals: Floats
    nudge_residuals: Floats
    is_above: Mask
    duals: Floats
    dual_terms: Floats  # Σ |d x|
    change: Floats  # of the coefficients, since the start
    has_flat_edge: bool

    def __init__(
        self, programme: Programme, basis: Integers, point: Point | None, slack: float
    ) -> None:
        self.programme = programme
        self.basis = basis.copy()
        self.inverse = inverse_of(as_dense(programme.matrix[basis]))
        if point is None:
            coefficients, blur = through(programme, basis, self.inverse, slack)
        else:
            coefficients = point.coefficients
            blur = point.blur
        self.start = Point(
            coefficients=coefficients,
            blur=blur,
            nudge_coefficients=self.inverse @ programme.nudges[basis],
            basis=programme.fingerprints[basis],
            slack=slack,
        )
        self.residuals, self.nudge_residuals = programme.residuals(self.start)
        self.change = np.zeros(programme.width)
        self.has_flat_edge = False
        self._take_sides()
        self.dual_terms = np.abs(self.duals) @ programme.magnitudes + programme.pull_terms

    def best_edge(self) -> Edge | None:
        """The edge that falls fastest, or else a flat one that the tilts prefer."""
        programme = self.programme
        self.duals[self.basis] = 0.0
        balancing = -(self.duals @ programme.matrix + programme.pull) @ self.inverse
        self.duals[self.basis] = balancing
        too_low = programme.lower[self.basis] - balancing
        too_high = balancing - programme.upper[self.basis]
        excess = np.maximum(too_low, too_high)
        signs = np.where(too_low > too_high, 1.0, -1.0)
        noise = DUAL_ROUNDINGS * EPSILON * (self.dual_terms @ np.abs(self.inverse))

        place = int((excess - noise).argmax())
        if excess[place] > noise[place]:
            return Edge(place=place, sign=signs[place], descent=excess[place] - noise[place])
        is_flat = excess >= -noise
        self.has_flat_edge = bool(is_flat.any())
        first, second = is_flat * signs * (programme.tilts @ self.inverse)
        tilts = np.where(np.abs(first) > STILL, first, second)
        place = int(tilts.argmin())
        return Edge(place=place, sign=signs[place], descent=0.0) if tilts[place] < -STILL else None

    def follow(self, edge: Edge) -> None:
        """Move along the edge to the row at which the objective stops falling."""
        programme = self.programme
        direction = edge.sign * self.inverse[:, edge.place]
        moves = programme.matrix @ direction
        moves[np.abs(moves) < STILL] = 0.0
        moves[self.basis] = 0.0
        while True:
            entering = self._last_break(moves, edge.descent)
            row = as_dense(programme.matrix[entering : entering + 1])[0]
            if abs(moves[entering]) > PIVOT_ROUNDINGS * EPSILON * (abs(row) @ abs(direction)):
                break
            moves[entering] = 0.0
        moves[self.basis[edge.place]] = edge.sign

        if self.residuals[entering]:
            distance = self.residuals[entering] / moves[entering]
            changes = distance * moves
            self.residuals -= changes
            is_tied = np.abs(self.residuals) <= self.start.slack * EPSILON * np.abs(changes)
            self.residuals[is_tied] = 0.0
            self.change += distance * direction
        self.nudge_residuals -= moves * (self.nudge_residuals[entering] / moves[entering])

        shares = row @ self.inverse
        column = self.inverse[:, edge.place] / shares[edge.place]
        self.inverse -= np.outer(column, shares)
        self.inverse[:, edge.place] = column
        self.basis[edge.place] = entering
        self._take_sides()

    def end(self, slack: float) -> Point | None:
        """None if it is better found afresh from the basis.

        After a tiny move it is not: the basis may be of neighbouring rows that tie only up to
        their rounding, and a fit through them would magnify that.
        """
        start = self.start
        blur = start.blur / start.slack
        if (np.abs(self.change) > TINY_MOVE * blur).any():
            return None
        return start._replace(
            coefficients=start.coefficients + self.change, blur=slack * blur, slack=slack
        )

    def _take_sides(self) -> None:
        self.residuals[self.basis] = 0.0
        self.nudge_residuals[self.basis] = 0.0
        self.is_above = are_above(self.residuals, self.nudge_residuals)
        self.duals = self.programme.bounds(self.is_above)
        self.duals[self.basis] = 0.0

    def _last_break(self, moves: Floats, descent: float) -> int:
        """Each row that the fit passes slows the descent. This is the one that ends it."""
        ahead = np.flatnonzero((self.is_above == (moves > 0)) & (moves != 0))
        distances = self.residuals[ahead] / moves[ahead]
        tied = np.flatnonzero(distances == 0)
        if len(tied):  # these come first, in the order of their nudges
            nudged = self.nudge_residuals[ahead[tied]] / moves[ahead[tied]]
            distances[tied] = -1 / np.maximum(nudged, EPSILON**2)
        count = FIRST_BREAKS
        while True:
            nearest = _smallest(distances, count)
            rows = ahead[nearest]
            spans = self.programme.upper[rows] - self.programme.lower[rows]
            last = np.searchsorted(np.cumsum(spans * np.abs(moves[rows])), descent)
            if last < len(rows):
                return int(rows[last])
            if count >= len(ahead):
                raise NoOptimum
            count *= BREAKS_GROWTH


def _smallest(values: Floats, count: int) -> Integers:
    """The places of so many of the smallest values, in order."""
    if len(values) <= 2 * count:
        return values.argsort()
    places = values.argpartition(count)[:count]
    return places[values[places].argsort()]
