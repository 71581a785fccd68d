"""Which estimates are measured from a baseline, and so lose their meaning in a fit that lacks it.

Left to itself, such a fit would take another level as its baseline, under the same names.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Integers, Mask
from leastwise.core.blocks import Block
from leastwise.design.model_matrix import Design, omitted_baselines
from leastwise.design.terms import Factor


class _Column(NamedTuple):
    """A column of the model matrix: a product of numbers, in the rows that have some levels."""

    numbers: frozenset[Factor]
    levels: dict[str, str | None]
    omitted: dict[str, str]  # the baselines that its term gives no coefficient

    @property
    def other_levels(self) -> dict[str, str | None]:
        """Those that are not omitted baselines."""
        pairs = self.levels.items()
        return {name: level for name, level in pairs if level != self.omitted.get(name, "")}

    def is_measured_from(self, baseline: "_Column") -> bool:
        """Whether its coefficient is a sum or a difference that has the baseline's rows in it."""
        if self.numbers != baseline.numbers:
            return False
        stands_for_intercept = len(self.levels) == 1 and not self.omitted
        if stands_for_intercept and not baseline.other_levels:
            return True
        is_within = self.levels.keys() <= baseline.levels.keys()
        return is_within and baseline.other_levels.items() <= self.levels.items()


_INTERCEPT = _Column(numbers=frozenset(), levels={}, omitted={})


class Baselines(NamedTuple):
    matrix_columns: tuple[int, ...]  # those that hold a baseline, and so have no coefficient
    dependents: Mask  # for each of those, the coefficients that are measured from it
    level_features: Integers  # the places, among the slopes, of those that belong to a level

    @classmethod
    def of(cls, design: Design) -> "Baselines":
        columns = dict(_columns(design))
        estimated = [columns[place] for place in design.matrix_columns]
        level_features = np.flatnonzero([bool(column.levels) for column in estimated])
        if design.intercept:
            estimated.insert(0, _INTERCEPT)
        baselines = {
            place: column
            for place, column in columns.items()
            if None not in column.levels.values() and column.other_levels != column.levels
        }
        dependents = np.zeros((len(baselines), len(estimated)), bool)
        for at, baseline in enumerate(baselines.values()):
            dependents[at] = [column.is_measured_from(baseline) for column in estimated]
        return cls(
            matrix_columns=tuple(baselines), dependents=dependents, level_features=level_features
        )

    def meaningless(self, is_filled: Mask) -> Mask:
        """For each fit, the coefficients to leave empty, given the baselines that it fills."""
        return ~is_filled @ self.dependents


def _columns(design: Design) -> Iterator[tuple[int, _Column]]:
    encoding = design.encoding
    omissions = omitted_baselines(encoding, design.intercept, design.baselines, absorbed=())
    for term, places, omitted in zip(encoding.terms, encoding.term_columns, omissions, strict=True):
        numbers = frozenset(encoding.numeric_factors(term))
        for place, levels in zip(places, encoding.combinations(term), strict=True):
            yield place, _Column(numbers=numbers, levels=levels, omitted=omitted)


def filled_columns(
    block: Block, groups: Integers, matrix_columns: tuple[int, ...], count: int
) -> Mask:
    """For each of so many groups, which of these sparse columns are not zero in all its rows."""
    is_filled = np.zeros((count, len(matrix_columns) + 1), bool)  # the last takes other columns
    if sparse := block.sparse:
        places = np.full(sparse.width, -1)
        places[list(matrix_columns)] = np.arange(len(matrix_columns))
        entry_places = np.where(sparse.values != 0, places[sparse.columns], -1)
        is_filled[np.repeat(groups, np.diff(sparse.starts)), entry_places] = True
    return is_filled[:, :-1]
