"""From the group sums of some columns to their effects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.parallel.threads import single_threaded_blas
from leastwise.solvers.absorption.conjugate_gradients import (
    Stopping,
    column_products,
    conjugate_gradients,
)
from leastwise.solvers.absorption.cross_table import CrossTable, fits_table
from leastwise.solvers.absorption.factors import Factors
from leastwise.solvers.absorption.groups import group_means
from leastwise.solvers.absorption.linkage import NO_ROWS, Linkage
from leastwise.solvers.absorption.reduced import ReducedSystem, Roles

# Errors in the fitted values. An error of e moves coefficients by about e², and robust standard
# errors by less than e.
GOAL = 1e-11  # relative to what the other factors add to the units' fit
FINEST = 1e-15  # relative to the whole fit, as those below are: the sums hold no more digits
ROUNDING = 1e-12  # what long sums may have lost
TOLERANCE = 1e-9  # above this, the effects have not converged


@dataclass(frozen=True, slots=True)
class Effects:
    """Each column's effects, and how nearly they were found."""

    values: tuple[Floats, ...]  # for each factor, levels × columns; zero for a level with no rows
    converged: bool
    error: float  # of the fitted values, relative to their size, in the worst column
    iterations: int


def solve_effects(
    factors: Factors,
    sums: Sequence[Floats],
    threads: int | None = None,
) -> Effects:
    """The effects that fit some columns best, given their weighted sums in each factor's levels.

    Only each row's total of effects is determined: `normalised` chooses among the solutions.
    """
    # Sums found by subtracting a fold's may hold rounding where no rows are left.
    sums = list(map(_zero_where_absent, sums, factors.totals))
    if len(sums) == 1 or not factors.row_count:
        means = tuple(map(group_means, sums, factors.totals))
        return Effects(values=means, converged=True, error=0.0, iterations=0)
    roles = Roles.of(factors)
    with single_threaded_blas():  # so that no bit depends on the count of threads
        return _solve(_choose_system(factors, roles, threads), factors, roles, sums)


def _zero_where_absent(values: Floats, totals: Floats) -> Floats:
    return values if totals.all() else np.where(totals[:, None] > 0, values, 0.0)


def _choose_system(factors: Factors, roles: Roles, threads: int | None) -> ReducedSystem:
    if fits_table(factors, roles):
        return CrossTable(factors, roles)
    from leastwise.solvers.absorption.sorted_rows import SortedRows  # it loads numba

    return SortedRows(factors, roles, threads)


def _solve(
    system: ReducedSystem,
    factors: Factors,
    roles: Roles,
    sums: Sequence[Floats],
) -> Effects:
    """Correct the effects with each preconditioner in turn, until a fresh residual passes."""
    unit_sums = sums[roles.unit]
    other_sums = np.concatenate([sums[factor] for factor in roles.others])
    effects = np.zeros_like(other_sums)
    unit_effects, fitted_sums = system.fit_units(unit_sums, effects)
    by_units = column_products(unit_effects, unit_sums)  # the squares that they alone explain
    iterations = 0
    for preconditioner in system.preconditioners():
        residual = other_sums - fitted_sums
        # What the other factors add: an estimate of what is left, and what has been found so far.
        by_others = column_products(residual, preconditioner.apply(residual))
        if effects.any():
            explained = column_products(unit_effects, unit_sums)
            explained += column_products(effects, other_sums + residual)
            by_others += np.maximum(explained - by_units, 0)
        whole = by_units + by_others
        floor = ROUNDING if preconditioner.patience else TOLERANCE
        stopping = Stopping(goal=GOAL**2 * by_others + FINEST**2 * whole, floor=floor**2 * whole)
        correction = conjugate_gradients(system.times, preconditioner, residual, stopping)

        iterations += correction.iterations
        effects += correction.values
        unit_effects, fitted_sums = system.fit_units(unit_sums, effects)
        residual = other_sums - fitted_sums
        error_squares = np.abs(column_products(residual, preconditioner.apply(residual)))
        error = float(np.sqrt(error_squares / np.where(whole > 0, whole, 1.0)).max(initial=0.0))
        converged = correction.is_finished and error <= TOLERANCE
        if converged:
            break

    values = [effects[place] for place in roles.others.values()]
    values.insert(roles.unit, np.ascontiguousarray(unit_effects))
    return Effects(values=tuple(values), converged=converged, error=error, iterations=iterations)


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
