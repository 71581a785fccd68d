"""The reduced system as the rows themselves, sorted by unit. Its matrix is never formed."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import read_only
from leastwise.core.kernels.lanes import aligned_zeros, padded
from leastwise.parallel.threads import in_order
from leastwise.solvers.absorption.elimination import edges_through_units, in_lanes
from leastwise.solvers.absorption.factors import Factors
from leastwise.solvers.absorption.groups import (
    group_totals,
    kernel_codes,
    kernel_weights,
)
from leastwise.solvers.absorption.preconditioners import in_rising_strength
from leastwise.solvers.absorption.reduced import Preconditioner, Roles
from leastwise.solvers.kernels.elimination import Edges
from leastwise.solvers.kernels.sorted_rows import sort_by_unit, sweep

# A thread takes a piece of the rows, with sums of its own. The pieces depend only on the panel, so
# the result does not depend on the threads. Each must repay its task, and the adding of its sums.
PIECE_ROWS = 250_000
PIECE_ROWS_PER_LEVEL = 16


class SortedRows:
    """A `ReducedSystem` of any size. Sorting copies the other factors' codes, and the weights."""

    def __init__(self, factors: Factors, roles: Roles, threads: int | None) -> None:
        self._factors = factors
        self._roles = roles
        self._threads = threads
        self._unit_totals = factors.totals[roles.unit]
        self._starts = _unit_starts(factors, roles.unit)
        self._codes, self._weights = _sorted_by_unit(factors, roles, self._starts)
        self._pieces = self._cut_pieces()

    def _cut_pieces(self) -> list[slice]:
        """Runs of units with about equal counts of rows, as many as a power of two."""
        rows = self._factors.row_count
        most = rows // max(PIECE_ROWS, PIECE_ROWS_PER_LEVEL * self._roles.size)
        count = 2 ** (max(most, 1).bit_length() - 1)
        firsts = (np.arange(count) * rows // count).astype(self._starts.dtype)
        bounds = [*np.searchsorted(self._starts, firsts), len(self._unit_totals)]
        return [slice(start, stop) for start, stop in pairwise(bounds)]

    def times(self, effects: Floats) -> Floats:
        return self._sweep(effects, None)

    def fit_units(self, unit_sums: Floats, effects: Floats) -> tuple[Floats, Floats]:
        unit_effects = in_lanes(unit_sums)
        sums = self._sweep(effects, unit_effects)
        return unit_effects[:, : effects.shape[1]], sums

    def _sweep(self, effects: Floats, unit_effects: Floats | None) -> Floats:
        columns = effects.shape[1]
        effects = in_lanes(effects)
        offsets = tuple(place.start for place in self._roles.others.values())

        def of_piece(units: slice) -> Floats:
            sums = aligned_zeros(len(effects), padded(columns))
            sweep(
                self._starts[units.start : units.stop + 1],
                self._codes,
                offsets,
                self._weights,
                self._unit_totals[units],
                effects,
                None if unit_effects is None else unit_effects[units],
                sums,
            )
            return sums

        tasks = [partial(of_piece, units) for units in self._pieces]
        pieces = in_order(tasks, self._threads if len(tasks) > 1 else 1)
        total = next(pieces)
        for sums in pieces:
            total += sums
        return total[:, :columns]

    def preconditioners(self) -> Iterator[Preconditioner]:
        return in_rising_strength(self._factors, self._roles, self._graph_of)

    def _graph_of(self, factor: int) -> Edges:
        codes = self._codes[list(self._roles.others).index(factor)]
        level_count = self._factors.level_counts[factor]
        return edges_through_units(self._starts, codes, self._weights, level_count)


def _unit_starts(factors: Factors, unit: int) -> Integers:
    """Where each unit's rows start once they are sorted, and where the last ones end."""
    sizes = factors.totals[unit]
    if factors.weights is not None:
        sizes = group_totals(factors.codes[unit], len(sizes))
    dtype = "uint32" if factors.row_count < 2**32 else "uint64"
    starts: Integers = np.zeros(len(sizes) + 1, dtype)
    np.cumsum(sizes, dtype=dtype, out=starts[1:])
    return starts


def _sorted_by_unit(
    factors: Factors, roles: Roles, starts: Integers
) -> tuple[tuple[Integers, ...], Floats | None]:
    """The other factors' codes, and the weights. Rows that are in order already are not copied."""
    codes = list(map(kernel_codes, factors.codes, factors.level_counts))
    units = codes.pop(roles.unit)
    weights = kernel_weights(factors.weights)
    if (units[:-1] <= units[1:]).all():
        return tuple(codes), weights
    side_by_side = np.empty((len(units), len(codes)), np.uint32)  # one cache miss for each row
    sorted_weights = np.empty(0 if weights is None else len(weights))
    sort_by_unit(units, tuple(codes), weights, starts.copy(), side_by_side, sorted_weights)
    sorted_codes = tuple(read_only(side_by_side).T)
    return sorted_codes, None if weights is None else read_only(sorted_weights)
