"""What every sandwich estimator shares: the rows' scores go in, and a covariance comes out.

Scores are summed in whitened coordinates, where the bread is an identity, so that badly scaled
columns lose no digits.
"""

from dataclasses import replace
from functools import reduce
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from leastwise.core.arrays import EPSILON, Floats, Mask
from leastwise.core.blocks import Block, ungathered
from leastwise.core.compact_rows import AnyRows, CompactRows, times_transposed
from leastwise.core.identity import Identity, Key, RowLevels
from leastwise.core.level_products import FEWEST_LEVELS
from leastwise.core.row_lengths import row_lengths
from leastwise.core.rows import stretches
from leastwise.core.triangular import times_upper, upper_root
from leastwise.core.weights import frequencies_of, precisions_of
from leastwise.inference.covariance import Covariance, without_rounding
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.sandwich.whitened_rows import (
    CompactSquare,
    CompactWhitenedRows,
    Square,
    WhitenedRows,
    whiten_stretches,
)

ROUNDING = 10 * EPSILON  # of a sum of many rows' products


class ScoredRows(NamedTuple):
    """A stretch of a block's training rows, with what their scores are made from."""

    whitened: WhitenedRows  # the features; a sandwich may overwrite them
    psi: Floats
    precisions: Floats
    frequencies: Floats
    block: Block  # the whole of it
    identity: Identity  # of the whole block
    stretch: slice  # where in the block these rows are

    def coded(self, key: Key) -> RowLevels:
        """These rows' levels of a key that the identity was asked for."""
        codes, ids = dict(self.identity.keys)[key]
        return RowLevels(codes=codes[self.stretch], ids=ids)

    @property
    def weights(self) -> Floats | None:
        """The precisions times the frequencies, unless all are one."""
        return None if self.block.weights is None else self.precisions * self.frequencies

    def scores(self) -> Floats:
        """w ψ(r) x for each row, written over the features."""
        sizes = self.psi * self.precisions * self.frequencies
        features = self.whitened.values
        return np.multiply(features, sizes[:, None], out=features)


class Meat(Protocol):
    """The scores of some rows, summed as far as they can be before the other rows are seen."""

    def merge(self, later: Self) -> Self: ...

    def covariance(self, equations: EstimatingEquations) -> Covariance:
        """The covariance, once the meat holds every training row."""


class Sandwich(Protocol):
    """One kind of standard error."""

    only_squares: ClassVar[bool]  # whether it needs only the rows' lengths and their square

    def cells_at_once(self, width: int) -> int:
        """How large a stretch of rows it should be given."""

    def meat(self, rows: ScoredRows) -> Meat: ...


def measure_meat(
    sandwich: Sandwich,
    equations: EstimatingEquations,
    block: Block,
    identity: Identity,
    residuals: Floats,
    *,
    compiled: bool = False,
) -> Meat:
    """The meat of a block of training rows. A fit that has loaded numba asks for `compiled`."""
    frequencies = frequencies_of(block, equations.by_frequency)
    if equations.scores:
        psi, precisions = equations.scores(block, residuals)
        block = replace(block, dense=ungathered(block.stored), weights=precisions * frequencies)
    else:
        psi = equations.psi(residuals)
        precisions = precisions_of(block, equations.by_frequency)

    def meat_of(stretch: slice, whitened: WhitenedRows) -> Meat:
        rows = ScoredRows(
            whitened=whitened,
            psi=psi[stretch],
            precisions=precisions[stretch],
            frequencies=frequencies[stretch],
            block=block,
            identity=identity,
            stretch=stretch,
        )
        return sandwich.meat(rows)

    columns = equations.matrix_columns
    if sandwich.only_squares and isinstance(equations.bread.root, CompactRows):
        compact = equations.bread.whitened_rows(block, columns)
        assert isinstance(compact, CompactRows), "a training row has one level of the category"
        return meat_of(slice(0, len(block)), CompactWhitenedRows(compact))
    if sandwich.only_squares and block.sparse_width >= FEWEST_LEVELS:
        from leastwise.inference.sandwich.level_rows import LevelRows

        if by_levels := LevelRows.of(equations.bread, block, columns):
            return meat_of(slice(0, len(block)), by_levels)
    cuts = stretches(len(block), block.width, sandwich.cells_at_once(block.width))
    whitened = whiten_stretches(equations.bread, block, columns, cuts, compiled=compiled)
    return reduce(lambda first, later: first.merge(later), map(meat_of, cuts, whitened))


def with_lone_noise(meat: Floats, lone: Floats, equations: EstimatingEquations) -> Floats:
    """With the typical noise where the scores show none, so that no prediction seems exact."""
    return meat + equations.noise_variance * lone.T @ lone


def between_bread(
    meat: Square, equations: EstimatingEquations, *, may_cancel: bool = True
) -> Covariance:
    """bread · meat · bread, with the residual degrees of freedom.

    Scores that are summed before they are squared `may_cancel`, as a level's do within its
    cluster. An element of the meat that is small beside the others is then only rounding.
    """
    assert equations.classical
    bread_root = equations.bread.root
    if equations.inverse_slope is not None:
        bread_root = bread_root @ equations.inverse_slope
    root = _times_root(bread_root, meat, may_cancel)
    root = without_rounding(root, _errors_at_most_noise(root, bread_root))
    freedom = float(equations.degrees_of_freedom)
    return replace(equations.classical, root=root, degrees_of_freedom=freedom)


def _errors_at_most_noise(root: AnyRows, bread_root: AnyRows) -> Floats:
    """Each row's standard error, were its noise that of the noisiest."""
    at_unit_noise = row_lengths(bread_root)
    is_estimated = at_unit_noise > 0
    noises = row_lengths(root)[is_estimated] / at_unit_noise[is_estimated]
    return at_unit_noise * noises.max(initial=0)


def _times_root(bread_root: AnyRows, meat: Square, may_cancel: bool) -> AnyRows:
    """The bread's root times one of the meat."""
    if isinstance(meat, CompactSquare):
        return times_transposed(bread_root, meat.rows)
    # A triangle is many times quicker to find, and keeps a large term's joint test cheap.
    triangle = upper_root(meat) if len(meat) >= FEWEST_LEVELS else None
    if triangle is None or (may_cancel and _is_rounding(triangle.diagonal() ** 2).any()):
        return bread_root @ _spectral_root(meat, may_cancel)
    if isinstance(bread_root, CompactRows):
        return bread_root @ triangle
    return times_upper(bread_root, triangle)


def _spectral_root(meat: Floats, may_cancel: bool) -> Floats:
    """A root of a meat that may be singular, as where the target is constant within a level.

    The square root of an eigenvalue that is only rounding would pass for a real error.
    """
    sizes = np.ones(len(meat))
    if not may_cancel:  # at a unit diagonal, noise that is tiny but real is kept
        sizes = np.sqrt(meat.diagonal(), out=sizes, where=meat.diagonal() > 0)
    values, vectors = np.linalg.eigh(meat / np.outer(sizes, sizes))
    values[_is_rounding(values)] = 0.0
    return sizes[:, None] * vectors * np.sqrt(values)


def _is_rounding(variances: Floats) -> Mask:
    """Those that are negative, or are tiny beside the largest without being zero."""
    least = ROUNDING * len(variances) * variances.max(initial=0)
    return (variances < least) & (variances != 0)
