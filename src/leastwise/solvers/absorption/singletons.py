"""Singletons: rows that are alone in a level, so that its effect fits them exactly."""

from collections.abc import Sequence

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.solvers.absorption.groups import group_totals


def find_singletons(
    codes: Sequence[Integers], level_counts: Sequence[int], frequencies: Floats | None = None
) -> Mask:
    """The rows that are alone in a level, or come to be as such rows are removed (Correia, 2015).

    A row with a frequency of two or more stands for several, and is never alone. After the first
    round, the work is in proportion to the rows removed.
    """
    is_singleton = np.zeros(len(codes[0]), bool)
    sizes = [
        group_totals(of_rows, count, frequencies)
        for of_rows, count in zip(codes, level_counts, strict=True)
    ]
    lonely = [np.flatnonzero(of_levels == 1) for of_levels in sizes]
    if not any(map(len, lonely)):
        return is_singleton
    numbers = np.arange(len(is_singleton))
    if frequencies is not None:
        numbers[frequencies == 0] = 0
    # Once a level has one row left, the sum of its rows' numbers names that row.
    number_sums = [np.zeros(count, np.int64) for count in level_counts]
    for of_levels, of_rows in zip(number_sums, codes, strict=True):
        np.add.at(of_levels, of_rows, numbers)
    while any(map(len, lonely)):
        alone = [sums[levels] for sums, levels in zip(number_sums, lonely, strict=True)]
        rows = np.unique(np.concatenate(alone))
        is_singleton[rows] = True
        for factor, of_rows in enumerate(codes):
            levels = of_rows[rows]
            np.subtract.at(sizes[factor], levels, 1.0)
            np.subtract.at(number_sums[factor], levels, rows)
            lonely[factor] = levels[sizes[factor][levels] == 1]
    return is_singleton
