"""Loops over a panel's rows, grouped by unit: the level of its largest factor.

Unit u has the rows starts[u]:starts[u + 1]. A factor's codes plus its offset are its
levels' places in the reduced system. Indices are unsigned.
"""

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import kernel, step
from leastwise.core.kernels.lanes import LANES, Lanes, load, prefetch, splat, store
from leastwise.solvers.kernels.groups import AHEAD


@kernel
def sort_by_unit(
    units: Integers,
    codes: tuple[Integers, ...],
    weights: Floats | None,
    cursors: Integers,
    sorted_codes: Integers,
    sorted_weights: Floats,
) -> None:
    """Deal each row's other codes, and its weight, to its unit's next place: a counting sort."""
    for row in range(len(units)):
        if row + 2 * AHEAD < len(units):
            prefetch(cursors, (units[row + 2 * AHEAD],))
            coming = cursors[units[row + AHEAD]]
            prefetch(sorted_codes, (coming, 0))
            if weights is not None:
                prefetch(sorted_weights, (coming,))
        place = cursors[units[row]]
        cursors[units[row]] += 1
        for factor in range(len(codes)):
            sorted_codes[place, factor] = codes[factor][row]
        if weights is not None:
            sorted_weights[place] = weights[row]


@kernel
def sweep(
    starts: Integers,
    codes: tuple[Integers, ...],
    offsets: tuple[int, ...],
    weights: Floats | None,
    totals: Floats,
    effects: Floats,
    unit_effects: Floats | None,
    sums: Floats,
) -> None:
    """Fit each unit given the other effects, and sum the fitted values in the other levels.

    `unit_effects` comes in holding the units' sums, and None stands for sums of zero.
    """
    for column in range(0, effects.shape[1], LANES):
        for unit in range(len(totals)):
            if totals[unit] == 0:
                continue
            rows = range(np.uintp(starts[unit]), np.uintp(starts[unit + 1]))
            left = splat(0.0) if unit_effects is None else load(unit_effects, unit, column)
            for row in rows:
                fitted = _plus_effects(splat(0.0), effects, codes, offsets, row, column)
                left = left - (fitted if weights is None else fitted * splat(weights[row]))
            own = left * splat(1.0 / totals[unit])
            if unit_effects is not None:
                store(unit_effects, unit, column, own)
            for row in rows:
                fitted = _plus_effects(own, effects, codes, offsets, row, column)
                weighted = fitted if weights is None else fitted * splat(weights[row])
                for factor in range(len(codes)):
                    level = offsets[factor] + codes[factor][row]
                    store(sums, level, column, load(sums, level, column) + weighted)


@step
def _plus_effects(
    value: Lanes,
    effects: Floats,
    codes: tuple[Integers, ...],
    offsets: tuple[int, ...],
    row: int,
    column: int,
) -> Lanes:
    for factor in range(len(codes)):
        value = value + load(effects, offsets[factor] + codes[factor][row], column)
    return value
