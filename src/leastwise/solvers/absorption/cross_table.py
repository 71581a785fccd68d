"""The reduced system as dense tables, for panels with few levels besides their units."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from leastwise.core.arrays import EPSILON, Floats
from leastwise.core.rows import COMPILED_FROM_ROWS
from leastwise.solvers.absorption.factors import Factors
from leastwise.solvers.absorption.groups import group_means, group_totals
from leastwise.solvers.absorption.reduced import Preconditioner, Roles

# Within these limits, the tables and their eigenvectors take less time than loading numba does.
MOST_LEVELS = 600
MOST_CELLS = 4_000_000
ROWS_PER_CELL = 2  # where numba is loaded anyway, a table must be this much smaller than the rows

# An eigenvalue below this is rounding. They lie between zero and the count of factors.
NEGLIGIBLE = 1000 * EPSILON


def fits_table(factors: Factors, roles: Roles) -> bool:
    """Whether the table of units by other levels is quicker than sweeps over the rows."""
    cells = factors.level_counts[roles.unit] * roles.size
    if roles.size > MOST_LEVELS or cells > MOST_CELLS:
        return False
    return factors.row_count < COMPILED_FROM_ROWS or cells * ROWS_PER_CELL <= factors.row_count


class CrossTable:
    """A `ReducedSystem` that is solved directly, with NumPy alone."""

    def __init__(self, factors: Factors, roles: Roles) -> None:
        self._unit_totals = factors.totals[roles.unit]
        self._totals = np.concatenate([factors.totals[factor] for factor in roles.others])
        tables = [_shared_weights(factors, roles.unit, factor) for factor in roles.others]
        self._with_units = np.hstack(tables)
        self._among_others = np.diag(self._totals)
        for (first, rows), (second, columns) in combinations(roles.others.items(), 2):
            self._among_others[rows, columns] = _shared_weights(factors, first, second)
            self._among_others[columns, rows] = self._among_others[rows, columns].T
        shares = group_means(self._with_units, self._unit_totals)
        self._matrix = self._among_others - self._with_units.T @ shares

    def times(self, effects: Floats) -> Floats:
        return self._matrix @ effects

    def fit_units(self, unit_sums: Floats, effects: Floats) -> tuple[Floats, Floats]:
        unit_effects = group_means(unit_sums - self._with_units @ effects, self._unit_totals)
        return unit_effects, self._among_others @ effects + self._with_units.T @ unit_effects

    def preconditioners(self) -> Iterator[Preconditioner]:
        """The pseudo-inverse, which leaves conjugate gradients only its rounding to mend."""
        roots = np.sqrt(self._totals)
        scaled = group_means(group_means(self._matrix, roots).T, roots)
        eigenvalues, eigenvectors = np.linalg.eigh(scaled)
        is_kept = eigenvalues > NEGLIGIBLE
        half = group_means(eigenvectors[:, is_kept], roots) / np.sqrt(eigenvalues[is_kept])
        yield Preconditioner(apply=lambda sums: half @ (half.T @ sums), patience=None)


def _shared_weights(factors: Factors, first: int, second: int) -> Floats:
    """The weight of the rows in each pair of two factors' levels."""
    height = factors.level_counts[first]
    width = factors.level_counts[second]
    cells = factors.codes[first] * width + factors.codes[second]
    return group_totals(cells, height * width, factors.weights).reshape(height, width)
