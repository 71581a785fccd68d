"""The effects on every column of a model matrix, and which columns they leave nothing of."""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import EPSILON, Floats
from leastwise.core.factorisation import NOISE_MARGIN
from leastwise.core.passes import LARGEST, SMALLEST, out_of_range
from leastwise.core.rows import COMPILED_FROM_ROWS
from leastwise.design.absorbed.panel import Panel
from leastwise.design.absorbed.removal import Absorption, LevelEffects
from leastwise.design.absorbed.sums import GroupSummer, GroupSums, RoughEffects, first_origin
from leastwise.design.encoder import Encoding
from leastwise.design.row_filter import Source
from leastwise.errors import DataError
from leastwise.solvers.absorption.effects import solve_effects
from leastwise.solvers.absorption.groups import group_means

MAX_EFFECTS = 250_000_000  # levels times columns; each takes 8 bytes, in a few copies

# A column of which the effects leave less than this share of the sum of squares is solved again,
# since the error of its effects would otherwise show in what is left.
REFINED_BELOW = 1e-4
# What is left is found as a difference of sums of squares, which is good to this share of them.
CANCELLATION = 1e-10
# Rough effects keep so many bits of their column's largest, so that adding them up is exact.
ROUGH_BITS = 44
# The solver judges its error by its residual, which understates it in a poorly linked panel.
SOLVER_MARGIN = 100
# Of the root of a column's sum of squares. It is below the moments' limit, which is checked later.
LEAST_SIZE = SMALLEST**1.1


class _Round(NamedTuple):
    """One solution for the effects on some columns."""

    effects: LevelEffects
    means: Floats
    squares: Floats  # about zero
    explained: Floats  # the part of those that the effects account for
    precision: Floats
    error: float  # the solver's, relative to the fitted values
    converged: bool

    @property
    def left(self) -> Floats:
        return np.maximum(self.squares - self.explained, 0.0)


def find_absorption(
    source: Source, panel: Panel, encoding: Encoding, training: tuple[bool, ...]
) -> Absorption:
    """In one read, or in two if the effects leave almost nothing of some column."""
    _check_size(panel, encoding)
    scan, row_filter = source
    summer, sums = first_sums(source, encoding, training)
    origin = np.array(summer.origin)
    first = last = _solve(panel, sums)
    rough = None
    if first.converged and (first.left < REFINED_BELOW * first.squares).any():
        rough = _on_one_grid(first.effects, origin)
        zeros = (0.0,) * len(origin)
        summer = GroupSummer(
            encoding, row_filter, training, origin=zeros, rough=RoughEffects(panel, rough)
        )
        last = _solve(panel, scan.reduce(summer, GroupSums.merge))

    means = origin + first.means
    total_squares = np.maximum(first.squares - panel.total_weight * first.means**2, 0.0)
    from_means = panel.total_weight * means**2
    noise = first.precision**2 * (total_squares + from_means)
    if last.converged:
        noise += (SOLVER_MARGIN * last.error) ** 2 * last.explained
    is_absorbed = last.left <= NOISE_MARGIN * noise + CANCELLATION * last.squares
    # Moments judge their noise from the size of what they are given, which is now much smaller.
    precision = np.sqrt(noise / np.where(is_absorbed, np.inf, last.left + from_means))
    has_lost_column = (is_absorbed & (first.squares > 0)).any()
    within = None if rough or has_lost_column else sums.within_levels()
    return Absorption(
        panel=panel,
        encoding=encoding,
        origin=np.array(summer.origin),
        rough=rough,
        effects=last.effects,
        means=means,
        total_squares=total_squares,
        is_absorbed=is_absorbed,
        precision=np.maximum(precision, first.precision),
        within=within,
        shortfall=None if last.converged else last.error,
    )


def first_sums(
    source: Source, encoding: Encoding, training: tuple[bool, ...]
) -> tuple[GroupSummer, GroupSums]:
    """The group sums about a point among the first rows, and the measure that gave them."""
    scan, row_filter = source
    summer = GroupSummer(
        encoding=encoding,
        row_filter=row_filter,
        training=training,
        origin=first_origin(source, encoding),
        compiled=scan.table.rows >= COMPILED_FROM_ROWS,
        keeps_within=len(row_filter.absorbed) == 1 and not scan.table.fits_in_memory,
    )
    return summer, scan.reduce(summer, GroupSums.merge)


def _solve(panel: Panel, summed: GroupSums) -> _Round:
    width = len(summed.squares)
    sums = [
        np.ascontiguousarray(tally.sums_at(levels)[:, :width])
        for tally, levels in zip(summed.tallies, panel.levels, strict=True)
    ]
    _check_magnitudes(summed.squares, sums[0])
    effects: LevelEffects = (group_means(sums[0], panel.weights[0]),)
    error = EPSILON
    converged = True
    if panel.factors is not None:
        solution = solve_effects(panel.factors, sums)
        effects = solution.values
        error = solution.error
        converged = solution.converged
    explained = [np.einsum("ij,ij->j", *pair) for pair in zip(effects, sums, strict=True)]
    return _Round(
        effects=effects,
        means=np.einsum("ij->j", sums[0]) / panel.total_weight,
        squares=summed.squares,
        explained=np.abs(np.sum(explained, axis=0)),
        precision=summed.precision,
        error=error,
        converged=converged,
    )


def _on_one_grid(effects: LevelEffects, origin: Floats) -> LevelEffects:
    """The effects, with the origin among the first key's, as multiples of a power of two."""
    shifted = (effects[0] + origin, *effects[1:])
    largest = np.max([np.abs(of_key).max(axis=0) for of_key in shifted], axis=0)
    steps = np.ldexp(1.0, np.frexp(largest)[1] - ROUGH_BITS)
    return tuple(np.rint(of_key / steps) * steps for of_key in shifted)


def _check_size(panel: Panel, encoding: Encoding) -> None:
    levels = sum(map(len, panel.levels))
    if levels * (encoding.width + 1) > MAX_EFFECTS:
        raise DataError(
            f"Absorbing {levels:,} levels from {encoding.width + 1:,} columns takes more than "
            f"{MAX_EFFECTS:,} numbers, which is the limit. Move a large category after the |."
        )


def _check_magnitudes(squares: Floats, sums: Floats) -> None:
    """Refuse what squaring has turned into infinity or zero, before it is taken for absorbed."""
    sizes = np.sqrt(squares)
    if ((sizes >= LEAST_SIZE) & (sizes < LARGEST)).all():
        return
    largest = np.abs(sums).max(axis=0)
    is_out_of_range = ~(sizes < LARGEST) | ((largest > 0) & (sizes < LEAST_SIZE))
    if is_out_of_range.any():
        raise out_of_range(float(largest[is_out_of_range][0]))
