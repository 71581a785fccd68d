"""What every sandwich estimator shares: the rows' scores go in, and a covariance comes out.

Scores are summed in whitened coordinates, where the bread is an identity, so that badly scaled
columns lose no digits.
"""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple, Protocol, Self

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.identity import Identity, Key, RowLevels
from leastwise.core.rows import stretches
from leastwise.core.weights import frequencies_of, precisions_of
from leastwise.inference.covariance import Covariance
from leastwise.inference.estimating_equations import EstimatingEquations


class ScoredRows(NamedTuple):
    """A stretch of a block's training rows, with what their scores are made from."""

    block: Block
    whitened: Floats  # the features; a sandwich may overwrite them
    psi: Floats
    precisions: Floats
    frequencies: Floats
    identity: Identity  # of the whole block
    stretch: slice  # where in the block these rows are

    def coded(self, key: Key) -> RowLevels:
        """These rows' levels of a key that the identity was asked for."""
        codes, ids = dict(self.identity.keys)[key]
        return RowLevels(codes=codes[self.stretch], ids=ids)

    def drop_constant(self) -> None:
        """Absorbed effects hold the constant, so it has neither scores nor leverage of its own."""
        self.whitened[:, 0] = 0

    def scores(self) -> Floats:
        """w ψ(r) x for each row, written over the features."""
        sizes = self.psi * self.precisions * self.frequencies
        return np.multiply(self.whitened, sizes[:, None], out=self.whitened)


class Meat(Protocol):
    """The scores of some rows, summed as far as they can be before the other rows are seen."""

    def merge(self, later: Self) -> Self: ...

    def covariance(self, equations: EstimatingEquations) -> Covariance:
        """The covariance, once the meat holds every training row."""


class Sandwich(Protocol):
    """One kind of standard error."""

    def cells_at_once(self, width: int) -> int:
        """How large a stretch of rows it should be given."""

    def meat(self, rows: ScoredRows) -> Meat: ...


def measure_meat(
    sandwich: Sandwich,
    equations: EstimatingEquations,
    block: Block,
    identity: Identity,
    residuals: Floats,
) -> Meat:
    """The meat of a block of training rows."""
    frequencies = frequencies_of(block, equations.by_frequency)
    if equations.scores:
        psi, precisions = equations.scores(block, residuals)
        block = replace(block, weights=precisions * frequencies)
    else:
        psi = equations.psi(residuals)
        precisions = precisions_of(block, equations.by_frequency)

    def meat_of(stretch: slice) -> Meat:
        rows = ScoredRows(
            block=block[stretch],
            # Stored by column, narrow rows are much quicker to scale and to sum.
            whitened=equations.bread.whiten(block[stretch], equations.matrix_columns, order="F"),
            psi=psi[stretch],
            precisions=precisions[stretch],
            frequencies=frequencies[stretch],
            identity=identity,
            stretch=stretch,
        )
        return sandwich.meat(rows)

    cuts = stretches(len(block), block.width, sandwich.cells_at_once(block.width))
    return reduce(lambda first, later: first.merge(later), map(meat_of, cuts))


def with_lone_noise(meat: Floats, lone: Floats, equations: EstimatingEquations) -> Floats:
    """With the typical noise where the scores show none, so that no prediction seems exact."""
    return meat + equations.noise_variance * lone.T @ lone


def between_bread(meat: Floats, equations: EstimatingEquations) -> Covariance:
    """bread · meat · bread, with the residual degrees of freedom."""
    assert equations.classical
    values, vectors = np.linalg.eigh(meat)
    root = vectors * np.sqrt(values.clip(0))
    if equations.inverse_slope is not None:
        root = equations.inverse_slope @ root
    return replace(
        equations.classical,
        root=equations.bread.root @ root,
        degrees_of_freedom=float(equations.degrees_of_freedom),
    )
