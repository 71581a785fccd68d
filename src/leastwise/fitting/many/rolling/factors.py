"""What predicts from a latest window that has an empty term: its line, and its rows' relations.

The windows' solver keeps neither, so those few windows are solved again as groups.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.windows.bounds import Windows
from leastwise.design.model_matrix import Design
from leastwise.fitting.many.rolling.rows import NumericRows
from leastwise.options import RollingOptions
from leastwise.solvers.stacks.factors import Factors, multiples_of
from leastwise.solvers.stacks.fits import SmallFits, Status
from leastwise.solvers.stacks.groups import GroupsProblem

T = TypeVar("T")

# A row is left out beyond this many half-lives. The windows' solver then takes a column that varied
# only in such rows for a constant.
MOST_HALF_LIVES = 400


def latest_factors(
    fits: SmallFits, rows: NumericRows, windows: Windows, design: Design, options: RollingOptions
) -> Factors | None:
    """For each group's latest window, in their sorted order. None if none has an empty term."""
    latest = windows.edges[1:] - 1
    has_empty_term = np.isin(fits.statuses[latest], [Status.CONSTANT, Status.COLLINEAR])
    if not has_empty_term.any():
        return None
    problem = GroupsProblem(
        group_count=int(has_empty_term.sum()),
        features=tuple(range(len(design.matrix_columns))),
        intercept=design.intercept,
        ridge=options.strength or 0.0,
        threads=options.threads,
    )
    solved = problem.factorise(_rows_of(latest[has_empty_term], rows, windows)).factors
    factors = _lines_alone(fits.coefficients[latest], design.intercept)
    for figures, solved_figures in zip(factors, solved, strict=True):
        figures[has_empty_term] = solved_figures
    return factors


def _lines_alone(coefficients: Floats, intercept: bool) -> Factors:
    """Factors that obey no relation, with NaN for what only an interval would need."""
    slopes = coefficients[:, int(intercept) :]
    count, width = slopes.shape
    return Factors(
        intercepts=coefficients[:, 0] if intercept else np.zeros(count),
        slopes=slopes,
        weights=np.full(count, np.nan),
        centres=np.zeros((count, width)),
        inverses=np.full((count, width), np.nan),
        multiples=np.zeros((count, multiples_of(width).start)),
    )


@dataclass(frozen=True)
class _WindowRows:
    """Implements `GroupedRows`, with a group for each window."""

    block: Block
    codes: Integers

    def reduce(self, measure: Callable[[Block, Integers], T], merge: Callable[[T, T], T]) -> T:
        return measure(self.block, self.codes)


def _rows_of(chosen: Integers, rows: NumericRows, windows: Windows) -> _WindowRows:
    """The usable rows in the windows of these rows, each with the weight that it has there."""
    members = [np.arange(windows.starts[at], windows.ends[at]) for at in chosen]
    is_usable = rows.is_usable
    members = [own[is_usable[own]] for own in members]
    places = np.concatenate(members)
    sizes = list(map(len, members))
    codes = np.repeat(np.arange(len(chosen), dtype=np.int32), sizes)
    weights = np.ones(len(places)) if rows.weights is None else rows.weights[places]
    if windows.half_life:
        assert windows.times is not None
        newest = places[np.cumsum(sizes) - 1]
        half_lives = (windows.times[newest][codes] - windows.times[places]) / windows.half_life
        weights = np.where(half_lives < MOST_HALF_LIVES, weights * np.exp2(-half_lives), 0.0)
    counts = weights > 0
    places = places[counts]
    block = Block(
        dense=rows.features[places],
        targets=rows.targets[places, None],
        weights=weights[counts],
        precision=rows.precision,
    )
    return _WindowRows(block=block, codes=codes[counts])
