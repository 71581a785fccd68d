"""From the group sums of some columns to their effects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import EPSILON, Floats
from leastwise.solvers.absorption.factors import Factors
from leastwise.solvers.absorption.groups import group_means, group_sums, take_out
from leastwise.solvers.absorption.linkage import NO_ROWS, Linkage

TOLERANCE = 1e-12
MOST_ITERATIONS = 10_000


@dataclass(frozen=True, slots=True)
class Effects:
    """Each column's effects, and how nearly they were found."""

    values: tuple[Floats, ...]  # for each factor, levels × columns; zero for a level with no rows
    converged: bool
    error: float  # of the fitted values, relative to their size, in the worst column
    iterations: int


def solve_effects(
    factors: Factors, sums: Sequence[Floats], start: Sequence[Floats] | None = None
) -> Effects:
    """The effects that fit some columns best, given their weighted sums in each factor's levels.

    Only each row's total of effects is determined: `normalised` chooses among the solutions.
    `start` holds the effects of similar rows, such as all of them when a fold is left out.
    """
    largest = int(np.argmax(factors.level_counts))
    others = [factor for factor in range(len(sums)) if factor != largest]
    means = group_means(sums[largest], factors.totals[largest])
    if not others:
        return Effects(values=(means,), converged=True, error=0.0, iterations=0)
    bounds = np.cumsum([factors.level_counts[factor] for factor in others])[:-1]
    zeros = np.zeros((factors.row_count, means.shape[1]))

    def summed(factor: int, rows: Floats) -> Floats:
        count = factors.level_counts[factor]
        return group_sums(factors.codes[factor], count, rows, factors.weights)

    def spread(effects: Floats) -> Floats:
        codes = [factors.codes[factor] for factor in others]
        return -take_out(zeros, codes, np.split(effects, bounds))

    def averaged(rows: Floats) -> Floats:
        return group_means(summed(largest, rows), factors.totals[largest])

    def gathered(rows: Floats) -> Floats:
        return np.concatenate([summed(factor, rows) for factor in others])

    totals = np.concatenate([factors.totals[factor] for factor in others])
    given = np.concatenate([sums[factor] for factor in others])
    residual = given - gathered(means[factors.codes[largest]])
    solution = np.zeros_like(residual)
    direction = group_means(residual, totals)
    size = (residual * direction).sum(axis=0)
    scale = size + (means * sums[largest]).sum(axis=0) * (100 * EPSILON / TOLERANCE) ** 2
    iterations = 0
    while (active := size > TOLERANCE**2 * scale).any() and iterations < MOST_ITERATIONS:
        rows = spread(direction)
        image = gathered(rows - averaged(rows)[factors.codes[largest]])
        step = size / np.where(active, (direction * image).sum(axis=0), np.inf)
        solution += step * direction
        residual -= step * image
        scaled = group_means(residual, totals)
        earlier = np.where(active, size, np.inf)
        size = (residual * scaled).sum(axis=0)
        direction = scaled + size / earlier * direction
        iterations += 1
    values = np.split(solution, bounds)
    values.insert(largest, means - averaged(spread(solution)))
    error = float(np.sqrt(size / np.where(scale > 0, scale, 1)).max(initial=0))
    return Effects(tuple(values), converged=not active.any(), error=error, iterations=iterations)


def normalised(effects: Sequence[Floats], linkage: Linkage) -> tuple[Floats, ...]:
    """The same fit, with a reference in each factor after the first, as in fixest.

    The reference is the lowest level in each component, and its effect is zero. The first factor
    then holds the intercept. Each array has a row, or a single number, for each level.
    """
    moved = [np.array(of_levels) for of_levels in effects]
    for pair in reversed(linkage.spanning_pairs()):
        giving = np.flatnonzero(pair.of_second != NO_ROWS)
        taking = np.flatnonzero(pair.of_first != NO_ROWS)
        _, lowest = np.unique(pair.of_second[giving], return_index=True)
        constants = moved[pair.second][giving[lowest]]
        moved[pair.second][giving] -= constants[pair.of_second[giving]]
        moved[pair.first][taking] += constants[pair.of_first[taking]]
    return tuple(moved)
