"""Which groups' fits single out a row or a few, by the rules of `fitting/exposure.py`?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.core.rows import BLOCK_CELLS, stretches
from leastwise.design.rare_columns import FEWEST_ROWS
from leastwise.errors import LeastwiseError
from leastwise.fits_result import FitsResult
from leastwise.fitting.telling_rows import (
    LARGEST_GROUP,
    LEAST_FREEDOM_FOR_GROUPS,
    LEAST_IN_GROUP,
    ROUNDING,
    TELLING_LEVERAGE,
)
from leastwise.solvers.stacks.factors import Factors

if TYPE_CHECKING:
    from leastwise.core.stacks.piles import GroupedRows

SAME_ROWS = 1e-3  # a group's leverages add up to its rank within this, if its rows have not changed


def singles_out_rows(result: FitsResult, rows: "GroupedRows | None") -> Mask:
    """The rows are read again. Where they cannot be, or have changed, any fit may."""
    factors = result.lookup.factors
    if rows is None or factors is None or result.std_error_kind is None:
        return np.ones(len(result), bool)
    search = _Search(
        factors=factors,
        fits=np.where(result.has_estimates[result.lookup.fits], result.lookup.fits, -1),
        matrix_columns=result.design.matrix_columns,
        intercept=result.design.intercept,
    )
    try:
        found = rows.reduce(search, _Found.merge)
    except (LeastwiseError, OSError):
        return np.ones(len(result), bool)

    ranks = np.count_nonzero(factors.inverses, axis=1) + result.design.intercept
    is_telling = ~(np.abs(found.leverage_sums - ranks) < SAME_ROWS)
    is_telling |= ((found.level_rows > 0) & (found.level_rows < FEWEST_ROWS)).any(axis=1)
    if not found.levers:
        return is_telling
    levers = np.concatenate(found.levers)
    owners = np.concatenate(found.owners)
    is_telling[owners[np.einsum("ij,ij->i", levers, levers) >= TELLING_LEVERAGE]] = True
    # With few rows to spare, any few share a combination.
    has_room = result.rows - ranks >= LEAST_FREEDOM_FOR_GROUPS
    is_searched = (has_room & ~is_telling)[owners]
    is_telling[_with_shared_combinations(levers[is_searched], owners[is_searched])] = True
    return is_telling


class _Found(NamedTuple):
    leverage_sums: Floats  # for each fit
    level_rows: Integers  # for each fit, and each column of a level: the rows that fill it
    levers: list[Floats]  # the whitened rows whose leverage is high enough to be among a few
    owners: list[Integers]  # the fit of each

    def merge(self, later: "_Found") -> "_Found":
        return _Found(
            leverage_sums=self.leverage_sums + later.leverage_sums,
            level_rows=self.level_rows + later.level_rows,
            levers=self.levers + later.levers,
            owners=self.owners + later.owners,
        )


@dataclass(frozen=True, eq=False)
class _Search:
    factors: Factors
    fits: Integers  # for each group's code, or -1 if it has no estimates
    matrix_columns: tuple[int, ...]
    intercept: bool

    def __call__(self, block: Block, codes: Integers) -> _Found:
        count = len(self.factors.weights)
        fits = np.where(codes < 0, -1, self.fits[codes])
        rows = np.flatnonzero(fits >= 0)
        leverages = np.empty(len(rows))
        level_rows = np.zeros((count, block.sparse_width), np.int32)
        levers = []
        owners = []
        for cut in stretches(len(rows), block.width + len(self.matrix_columns) ** 2, BLOCK_CELLS):
            some = block.take(rows[cut])
            own = fits[rows[cut]]
            features = some.features()
            whitened = self.factors.take(own).whitened(
                features[:, list(self.matrix_columns)], self.intercept
            )
            if some.weights is not None:
                whitened *= np.sqrt(some.weights)[:, None]
            leverages[cut] = np.einsum("ij,ij->i", whitened, whitened)
            is_lever = leverages[cut] > LEAST_IN_GROUP
            levers.append(whitened[is_lever])
            owners.append(own[is_lever])
            filling, columns = np.nonzero(features[:, : block.sparse_width])
            np.add.at(level_rows, (own[filling], columns), 1)
        leverage_sums = np.bincount(fits[rows], leverages, minlength=count)
        return _Found(
            leverage_sums=leverage_sums, level_rows=level_rows, levers=levers, owners=owners
        )


def _with_shared_combinations(levers: Floats, owners: Integers) -> Integers:
    """The fits in which a few of these rows have some combination of the columns to themselves.

    Their part of the hat matrix then has an eigenvalue of 1. Fits with as many levers go together.
    """
    order = np.argsort(owners, kind="stable")
    fits, firsts, counts = np.unique(owners[order], return_index=True, return_counts=True)
    is_telling = np.zeros(len(fits), bool)
    for count in np.unique(counts[counts > 1]).tolist():
        alike = np.flatnonzero(counts == count)
        cells = count * (count + levers.shape[1] + LARGEST_GROUP**2)
        for cut in stretches(len(alike), cells, BLOCK_CELLS):
            own = levers[order[firsts[alike[cut], None] + np.arange(count)]]
            hats = own @ own.transpose(0, 2, 1)
            nearest = np.argsort(-np.abs(hats), axis=2)[:, :, :LARGEST_GROUP]
            each_fit = np.arange(len(own))[:, None, None, None]
            parts = hats[each_fit, nearest[..., None], nearest[..., None, :]]
            # No eigenvalue is larger than the root of the sum of squares.
            may_be_one = np.einsum("...ij,...ij->...", parts, parts) > 1 - 2 * ROUNDING
            is_one = np.zeros_like(may_be_one)
            is_one[may_be_one] = np.linalg.eigvalsh(parts[may_be_one])[:, -1] > 1 - ROUNDING
            is_telling[alike[cut]] = is_one.any(axis=1)
    return fits[is_telling]
