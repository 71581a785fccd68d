"""A small programme that agrees with that of many rows near a point, made in one pass.

As in Portnoy and Koenker (1997), the rows near the fit are kept, and the others are held to their
sides and summed. Here a sample of those others is kept too, each row standing for many, so that
the programme is also roughly right far from the point. Its slope at the point is exact whatever is
sampled: if the point is its optimum, then it is the optimum for all the rows.

Tied rows can be any number. They are sampled in the same way, by the residuals of their nudges.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.core.rows import Rows
from leastwise.solvers.quantile.coordinates import Coordinates
from leastwise.solvers.quantile.draws import Draw, drawn_by
from leastwise.solvers.quantile.fingerprints import (
    copies_among,
    fingerprints_of,
    lots_of,
    nudges_of,
)
from leastwise.solvers.quantile.programme import Point, Programme

SKETCH_WIDTH = 3  # random directions, which give each row's leverage to within a small factor
LEAST_LEVERAGE = 1 / 4  # of the average, so that an unlucky sketch overlooks no row
FLOOR_SHARE = 1 / 6  # of the rows that are kept, those drawn whatever their residuals
SUM_ROUNDINGS = 4  # a long sum is rounded so many times more than a short one


@dataclass(frozen=True, slots=True)
class Problem:
    """What is to be fitted, and what least squares found out about its rows."""

    rows: Rows
    quantile: float
    coordinates: Coordinates
    count: int  # of the rows that have any weight
    total_weight: float

    def whole(self) -> Programme:
        blocks = self.rows.reduce(lambda block: [self.coordinates.shifted(block)], list.__add__)
        return Programme.of(Block.join(blocks), self.coordinates, self.quantile)

    def reduced(self, point: Point | None, size: int, seed: int) -> Programme:
        """The programme of about `size` rows. Without a point, they are only a sample."""
        survey = _Survey(problem=self, point=point, size=size, seed=seed, sketch=self._sketch(seed))
        return survey.programme(self.rows.reduce(survey.measure, survey.merge))

    def _sketch(self, seed: int) -> Floats:
        """Slopes whose squared products with a centred row sum to about 1, on average."""
        coordinates = self.coordinates
        shape = (len(coordinates.kept), SKETCH_WIDTH)
        directions = np.random.default_rng(seed).standard_normal(shape)
        directions /= np.sqrt(SKETCH_WIDTH * coordinates.width)
        if coordinates.root is not None:
            return (coordinates.root @ directions).T
        return directions.T / np.where(coordinates.deviations > 0, coordinates.deviations, np.inf)


class _Found(NamedTuple):
    """What a pass has found in some rows."""

    apart: Draw
    tied: Draw
    sums: Floats  # of weight × row: for those above the point, and for those below


@dataclass(frozen=True, slots=True)
class _Survey:
    problem: Problem
    point: Point | None
    size: int
    seed: int
    sketch: Floats

    def measure(self, block: Block) -> _Found:
        block = self.problem.coordinates.shifted(block)
        residuals, leverages = self._residuals_and_leverages(block)
        is_above = residuals > 0
        ties = self._ties(block, residuals)
        tied, is_above[ties] = self._draw_tied(block.take(ties), leverages[ties])
        residuals[ties] = np.inf
        return _Found(
            apart=self._draw_apart(block, residuals, leverages),
            tied=tied,
            sums=self._sums(block, is_above),
        )

    def merge(self, first: _Found, second: _Found) -> _Found:
        return _Found(
            apart=first.apart.join(second.apart).thinned(self.size),
            tied=first.tied.join(second.tied).without_copies().thinned(self.size),
            sums=first.sums + second.sums,
        )

    def programme(self, found: _Found) -> Programme:
        problem = self.problem
        drawn = found.apart.join(found.tied)
        rows = drawn.weighted_rows()
        plain = Programme.of(rows, problem.coordinates, problem.quantile, drawn.fingerprints)
        _, places = copies_among(drawn.fingerprints)
        chances = np.append(found.apart.chances, found.tied.chances)
        stand_for = np.bincount(places, drawn.weights / chances) / np.bincount(places, rows.weights)
        inflated = replace(plain, lower=plain.lower * stand_for, upper=plain.upper * stand_for)
        if self.point is None:
            return inflated

        above, below = found.sums - self._sums(rows, drawn.is_above)
        of_the_rest = problem.quantile * above + (problem.quantile - 1) * below
        of_inflation = (plain.duals(self.point) * (stand_for - 1)) @ plain.matrix
        terms = SUM_ROUNDINGS * problem.total_weight * problem.coordinates.sizes
        return replace(inflated, pull=of_the_rest - of_inflation, pull_terms=terms)

    def _residuals_and_leverages(self, block: Block) -> tuple[Floats, Floats]:
        """The leverages are rough, leave out the weights, and average about 1."""
        coordinates = self.problem.coordinates
        coefficients = self.point.coefficients if self.point else np.zeros(coordinates.width)
        slopes, level = coordinates.scatter(coefficients)
        products = _products(np.vstack([slopes, self.sketch]), block)
        residuals = np.subtract(block.targets[:, 0], products[0], out=products[0])
        residuals -= level
        if self.point is None:
            residuals[:] = 1.0
        sketched = products[1:]
        sketched -= (self.sketch @ coordinates.means)[:, None]
        leverages = np.einsum("ij,ij->j", sketched, sketched)
        leverages += max(LEAST_LEVERAGE, 1 / coordinates.width)
        return residuals, leverages

    def _ties(self, block: Block, residuals: Floats) -> Integers:
        """The rows that have weight, and whose residuals are within the point's blur."""
        if self.point is None:
            return np.zeros(0, np.intp)
        coordinates = self.problem.coordinates
        widest = np.sqrt(self.problem.count) * (coordinates.sizes @ self.point.blur)
        near = np.flatnonzero(np.abs(residuals) <= widest)
        if block.weights is not None:
            near = near[block.weights[near] > 0]
        of_slopes, of_level = coordinates.scatter(self.point.blur)
        blurs = block.take(near).absolute().times(of_slopes) + of_level
        return near[np.abs(residuals[near]) <= blurs]

    def _draw_apart(self, block: Block, residuals: Floats, leverages: Floats) -> Draw:
        """From the rows that are off the fit. The others' residuals are given as infinite."""
        problem = self.problem
        if block.weights is not None:
            leverages = leverages * (block.weights * (problem.count / problem.total_weight))
        of_block = hash(float(block.targets[:: len(block) // 16 + 1].sum())) % 2**63
        lots = np.random.default_rng([self.seed, of_block]).random(len(block))
        floor_rate = FLOOR_SHARE * self.size / problem.count
        with np.errstate(all="ignore"):  # a row with no weight gets an infinite key
            odds = np.divide(lots, leverages, out=lots)
            odds *= odds >= floor_rate
            squares = self._squares(residuals)
            keys = np.multiply(squares, odds, out=odds)
            places, cutoff = drawn_by(keys, self.size)
        rows = block.take(places)
        return Draw(
            rows=replace(rows, weights=None),
            fingerprints=fingerprints_of(rows),
            weights=np.ones(len(rows)) if rows.weights is None else rows.weights,
            is_above=residuals[places] > 0,
            remoteness=squares[places] / leverages[places],
            floors=floor_rate * leverages[places],
            keys=keys[places],
            cutoff=cutoff,
        )

    def _squares(self, residuals: Floats) -> Floats:
        """Made smaller on the side that has fewer rows, since each of those pulls harder."""
        squares = residuals * residuals
        quantile = self.problem.quantile
        if quantile != 1 / 2:
            squares[residuals < 0] *= quantile / (1 - quantile)
        return squares

    def _draw_tied(self, tied: Block, leverages: Floats) -> tuple[Draw, Mask]:
        """From the kinds of row that are on the fit; and which rows' nudges put them above it."""
        coordinates = self.problem.coordinates
        fingerprints = fingerprints_of(tied)
        kinds, places = copies_among(fingerprints)
        fingerprints = fingerprints[kinds]
        weights = np.bincount(places, tied.weights, len(kinds)).astype(np.float64)
        residuals = nudges_of(fingerprints)
        if self.point:
            slopes, level = coordinates.scatter(self.point.nudge_coefficients)
            residuals -= tied.times(slopes)[kinds] + level
        remoteness = residuals**2 / (leverages[kinds] * weights)
        keys = remoteness * lots_of(fingerprints, self.seed)
        drawn, cutoff = drawn_by(keys, self.size)
        draw = Draw(
            rows=replace(tied, weights=None).take(kinds[drawn]),
            fingerprints=fingerprints[drawn],
            weights=weights[drawn],
            is_above=residuals[drawn] > 0,
            remoteness=remoteness[drawn],
            floors=np.zeros(len(drawn)),
            keys=keys[drawn],
            cutoff=cutoff,
        )
        return draw, residuals[places] > 0

    def _sums(self, block: Block, is_above: Mask) -> Floats:
        """Kept apart from the quantile, the sums of whole numbers are exact."""
        sides = np.array([is_above, ~is_above], dtype=np.float64)
        if block.weights is not None:
            sides *= block.weights
        of_features = sides @ block.dense
        if block.sparse:
            of_features = np.hstack([sides @ block.sparse.to_scipy(), of_features])
        gather = self.problem.coordinates.gather
        return np.array(list(map(gather, of_features, sides.sum(axis=1))))


def _products(slopes: Floats, block: Block) -> Floats:
    """Each row of slopes times each of the block's rows."""
    products = slopes[:, block.sparse_width :] @ block.dense.T
    if block.sparse:
        products += (block.sparse.to_scipy() @ slopes[:, : block.sparse_width].T).T
    return products
