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
from leastwise.core.passes import COMPILED_FROM_WORK
from leastwise.core.rows import moment_work, stretches
from leastwise.core.sampling import lots
from leastwise.solvers.quantile.coordinates import Coordinates
from leastwise.solvers.quantile.draws import Draw, drawn_by
from leastwise.solvers.quantile.fingerprints import copies_among, fingerprints_of, nudges_of
from leastwise.solvers.quantile.problem import Problem
from leastwise.solvers.quantile.programme import Point, Programme
from leastwise.solvers.quantile.sides import SKETCH_WIDTH, sides_of, sums_by_side

LEAST_LEVERAGE = 1 / 4  # of the average, so that an unlucky sketch overlooks no row
FLOOR_SHARE = 1 / 6  # of the rows that are kept, those drawn whatever their residuals
STRETCH_ROWS = 1 << 16  # few enough for a number for each to stay in cache
SEEDING_ROWS = 4  # their values give each block lots of its own
SUM_ROUNDINGS = 4  # a long sum is rounded so many times more than a short one


def reduced_programme(
    problem: Problem, point: Point | None, size: int, seed: int, moves: Floats | None
) -> Programme:
    """The programme of about `size` rows. Without a point, they are only a sample.

    Without `likely_moves` to go by, the noise is taken to be even.
    """
    sketch = _sketch(problem.coordinates, seed)
    survey = _Survey(problem=problem, point=point, size=size, seed=seed, sketch=sketch, moves=moves)
    return survey.run()


def programme_of_ties(problem: Problem, point: Point, size: int) -> Programme:
    """Of the tied rows alone, which is quicker and enough to prove that a vertex is optimal."""
    sketch = _sketch(problem.coordinates, seed=0)
    survey = _Survey(
        problem=problem, point=point, size=size, seed=0, sketch=sketch, draws_apart=False
    )
    return survey.run()


def _sketch(coordinates: Coordinates, seed: int) -> Floats:
    """Slopes and levels of functions whose squares sum to about 1 at an average row."""
    shape = (len(coordinates.kept), SKETCH_WIDTH)
    directions = np.random.default_rng(seed).standard_normal(shape)
    directions /= np.sqrt(SKETCH_WIDTH * coordinates.width)
    if coordinates.root is not None:
        slopes = (coordinates.root @ directions).T
    else:
        deviations = coordinates.deviations
        slopes = directions.T / np.where(deviations > 0, deviations, np.inf)
    return np.column_stack([slopes, -slopes @ coordinates.means])


class _Found(NamedTuple):
    """What a pass has found in some rows."""

    apart: Draw
    tied: Draw
    sums: Floats  # as `sums_by_side` gives them


class _Picks(NamedTuple):
    """Some of a block's rows, before they are copied."""

    places: Integers
    residuals: Floats
    leverages: Floats  # rough, and about 1 on average
    squares: Floats  # over the leverages, these are the rows' remoteness
    keys: Floats

    @classmethod
    def empty(cls) -> "_Picks":
        nothing = np.zeros(0)
        return cls(
            places=np.zeros(0, np.intp),
            residuals=nothing,
            leverages=nothing,
            squares=nothing,
            keys=nothing,
        )

    @classmethod
    def join(cls, picks: list["_Picks"]) -> "_Picks":
        return cls(*map(np.concatenate, zip(*picks, strict=True)))

    def take(self, chosen: Integers | Mask) -> "_Picks":
        return _Picks(*(values[chosen] for values in self))


class _Stretch(NamedTuple):
    """The figures of `_Picks`, for all of some consecutive rows."""

    start: int  # in the block
    residuals: Floats
    leverages: Floats
    squares: Floats
    keys: Floats

    def pick(self, places: Integers) -> _Picks:
        return _Picks(
            places=self.start + places,
            residuals=self.residuals[places],
            leverages=self.leverages[places],
            squares=self.squares[places],
            keys=self.keys[places],
        )


class _Reading(NamedTuple):
    """What one read of a block picks out of it."""

    near: _Picks  # the rows that may be tied
    far: _Picks  # the others whose keys are below the cutoff
    cutoff: float
    sums: Floats  # as `sums_by_side` gives them, with each tied row on its residual's side


@dataclass(frozen=True, slots=True)
class _Survey:
    """One pass over the rows, which draws some of them and sums them all by side."""

    problem: Problem
    point: Point | None
    size: int
    seed: int
    sketch: Floats
    moves: Floats | None = None
    draws_apart: bool = True  # or only from the tied rows

    @property
    def _floor_rate(self) -> float:
        return FLOOR_SHARE * self.size / self.problem.count

    @property
    def _is_compiled(self) -> bool:
        return moment_work(*self.problem.rows.shape) > COMPILED_FROM_WORK

    def run(self) -> Programme:
        return self._programme(self.problem.rows.reduce(self._measure, self._merge))

    def _measure(self, block: Block) -> _Found:
        block = self.problem.coordinates.shifted(block)
        with np.errstate(all="ignore"):  # a row with no weight gets an infinite key
            reading = self._read(block)
            is_tied = self._are_tied(block, reading.near)
            ties = reading.near.take(is_tied)
            untied = _Picks.join([reading.near.take(~is_tied), reading.far])
            apart = self._draw_apart(block, untied, reading.cutoff)
        tied_rows = block.take(ties.places)
        tied, is_above = self._draw_tied(tied_rows, ties.leverages)
        # The tied rows move from their residuals' sides to those of their nudges.
        moved = sums_by_side(tied_rows, is_above) - sums_by_side(tied_rows, ties.residuals > 0)
        return _Found(apart=apart, tied=tied, sums=reading.sums + moved)

    def _merge(self, first: _Found, second: _Found) -> _Found:
        return _Found(
            apart=first.apart.join(second.apart).thinned(self.size),
            tied=first.tied.join(second.tied).without_copies().thinned(self.size),
            sums=first.sums + second.sums,
        )

    def _programme(self, found: _Found) -> Programme:
        """Of the drawn rows, each standing for 1 / its chance, with the pull of the rest."""
        problem = self.problem
        drawn = found.apart.join(found.tied)
        rows = drawn.weighted_rows()
        plain = Programme.of(rows, problem.coordinates, problem.quantile, drawn.fingerprints)
        _, places = copies_among(drawn.fingerprints)
        chances = np.append(found.apart.chances, found.tied.chances)
        represented = np.bincount(places, drawn.weights / chances)
        stand_for = represented / np.bincount(places, drawn.weights)
        inflated = replace(plain, lower=plain.lower * stand_for, upper=plain.upper * stand_for)
        if self.point is None:
            return inflated

        above, below = found.sums - sums_by_side(rows, drawn.is_above)
        pulls = problem.quantile * above + (problem.quantile - 1) * below
        of_the_rest = problem.coordinates.gather(pulls[:-1], pulls[-1])
        of_inflation = (plain.duals(self.point) * (stand_for - 1)) @ plain.matrix
        terms = SUM_ROUNDINGS * problem.total_weight * problem.coordinates.sizes
        return replace(
            inflated, pull=of_the_rest - of_inflation, pull_terms=terms, stand_ins=stand_for > 1
        )

    def _read(self, block: Block) -> _Reading:
        problem = self.problem
        coordinates = problem.coordinates
        point = self.point or Point.at(np.zeros(coordinates.width))
        functions = np.vstack([self._function(point.coefficients), self.sketch])
        widest_blur = np.sqrt(problem.count) * (coordinates.sizes @ point.blur)
        first_rows = fingerprints_of(block[0 : min(len(block), SEEDING_ROWS)])
        random = np.random.default_rng([self.seed, *first_rows.tolist()])

        near = []
        far = _Picks.empty()
        cutoff = np.inf
        sums = np.zeros((2, block.width))
        for cut in stretches(len(block), 1, STRETCH_ROWS):
            rows = block[cut]
            residuals, leverages, of_stretch = sides_of(rows, functions, compiled=self._is_compiled)
            sums += of_stretch
            leverages += max(LEAST_LEVERAGE, 1 / coordinates.width)
            if self.point is None:
                residuals[:] = 1.0
            may_tie = np.flatnonzero(np.abs(residuals) <= widest_blur)
            squares = self._squares(rows, residuals, leverages)
            keys = self._keys(rows, squares, leverages, random)
            stretch = _Stretch(
                start=cut.start,
                residuals=residuals,
                leverages=leverages,
                squares=squares,
                keys=keys,
            )
            near.append(stretch.pick(may_tie))
            if not self.draws_apart:
                continue
            keys[may_tie] = np.inf
            drawn, cutoff = drawn_by(keys, self.size, cutoff)
            far = _Picks.join([far, stretch.pick(drawn)])
            chosen, cutoff = drawn_by(far.keys, self.size, cutoff)
            far = far.take(chosen)
        return _Reading(near=_Picks.join(near), far=far, cutoff=cutoff, sums=sums)

    def _keys(
        self, rows: Block, squares: Floats, leverages: Floats, random: np.random.Generator
    ) -> Floats:
        """The cutoff above which each row is drawn."""
        if not self.draws_apart:
            return np.broadcast_to(np.inf, len(rows))
        keys = random.random(len(rows))
        keys /= self._weighted(leverages, rows)
        keys *= keys >= self._floor_rate  # a key of zero is drawn at any cutoff
        keys *= squares
        return keys

    def _weighted(self, leverages: Floats, rows: Block) -> Floats:
        if rows.weights is None:
            return leverages
        return leverages * rows.weights * (self.problem.count / self.problem.total_weight)

    def _are_tied(self, block: Block, picks: _Picks) -> Mask:
        """Whether they have weight, and residuals within the point's blur."""
        if self.point is None:
            return np.zeros(len(picks.places), bool)
        rows = block.take(picks.places)
        of_slopes, of_level = self.problem.coordinates.scatter(self.point.blur)
        is_tied = np.abs(picks.residuals) <= rows.absolute().times(of_slopes) + of_level
        return is_tied if rows.weights is None else is_tied & (rows.weights > 0)

    def _draw_apart(self, block: Block, picks: _Picks, cutoff: float) -> Draw:
        """A draw from the rows that are off the fit."""
        chosen, cutoff = drawn_by(picks.keys, self.size, cutoff)
        picks = picks.take(chosen)
        rows = block.take(picks.places)
        leverages = self._weighted(picks.leverages, rows)
        return Draw(
            rows=replace(rows, weights=None),
            fingerprints=fingerprints_of(rows),
            weights=np.ones(len(rows)) if rows.weights is None else rows.weights,
            is_above=picks.residuals > 0,
            remoteness=picks.squares / leverages,
            floors=self._floor_rate * leverages,
            keys=picks.keys,
            cutoff=cutoff,
        )

    def _function(self, coefficients: Floats) -> Floats:
        """A slope for each feature and then the level, as `sides_of` takes them."""
        return np.append(*self.problem.coordinates.scatter(coefficients))

    def _squares(self, rows: Block, residuals: Floats, leverages: Floats) -> Floats:
        """Squared residuals, made smaller on the side with fewer rows, which each pull harder."""
        squares = residuals * residuals
        if self.moves is not None:
            functions = np.array([self._function(move) for move in self.moves])
            functions = np.vstack([np.zeros(rows.width), functions])
            squares *= leverages / sides_of(rows, functions, compiled=self._is_compiled).squares
        quantile = self.problem.quantile
        if quantile != 1 / 2:
            is_below = residuals < 0
            squares *= is_below * (quantile / (1 - quantile)) + ~is_below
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
        keys = remoteness * lots(fingerprints, self.seed)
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
