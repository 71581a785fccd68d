"""Which rows do the slopes single out, once absorbed effects are taken out of the columns?

Such a row shares its combination with the other rows of its levels, so neither its leverage among
the slopes nor a column's range shows it. Let H be the slopes' hat matrix, and M the matrix that
takes the effects out. Some rows have a combination v to themselves if vᵀHv = vᵀMv > 0.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.weights import precisions_of
from leastwise.design.dataset import Dataset
from leastwise.design.row_filter import RowFilter, training_rows
from leastwise.errors import LeastwiseError
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.telling_rows import (
    LARGEST_GROUP,
    LEAST_FREEDOM_FOR_GROUPS,
    ROUNDING,
    TELLING_LEVERAGE,
)
from leastwise.inference.covariance import Covariance
from leastwise.inference.estimating_equations import least_squares_bread
from leastwise.parallel.dask_tasks import connected
from leastwise.postfit.absorbed import for_workers, precision_of
from leastwise.postfit.absorbed.rows import RowEffects
from leastwise.results import Result
from leastwise.tables.table import Chunk

# Four rows that stand out from the other four of their level have an eighth each.
LEAST_LEVERAGE = 0.1


class Levers(NamedTuple):
    """Some training rows, each scaled by the root of its weight."""

    whitened: Floats  # H is their cross-products
    scales: Floats
    codes: Integers  # a column for each absorbed factor

    def merge(self, later: "Levers") -> "Levers":
        return Levers(*map(np.concatenate, zip(self, later, strict=True)))


class Hats(NamedTuple):
    """Among the rows of high leverage."""

    of_slopes: Floats
    of_effects: Floats

    def share_to_themselves(self, rows: Integers) -> float:
        """The largest vᵀHv / vᵀMv, over the combinations of these rows."""
        among = np.ix_(rows, rows)
        eigenvalues, eigenvectors = np.linalg.eigh(np.eye(len(rows)) - self.of_effects[among])
        kept = eigenvalues > ROUNDING
        basis = eigenvectors[:, kept] / np.sqrt(eigenvalues[kept])
        return float(np.linalg.eigvalsh(basis.T @ self.of_slopes[among] @ basis).max(initial=0))


def may_single_out_rows(
    estimate: Estimate, result: Result, dataset: Dataset | None, rare: frozenset[int]
) -> bool:
    """Whether the slopes single out a row or a few, or the rows are not there to tell."""
    if not estimate.kept.any():
        return False
    assert estimate.factorisation
    moments = estimate.moments
    bread = least_squares_bread(moments, estimate.factorisation, True, moments.rows)
    hats = _hats_of(result, dataset, bread, rare) if dataset else None
    if hats is None:
        return True
    has_room = result.summary.statistics["degrees_of_freedom"] >= LEAST_FREEDOM_FOR_GROUPS
    for row, hat in enumerate(hats.of_slopes + hats.of_effects):
        if hats.share_to_themselves(np.array([row])) >= TELLING_LEVERAGE:
            return True
        group = np.argsort(-np.abs(hat))[:LARGEST_GROUP]
        if has_room and hats.share_to_themselves(group) > 1 - ROUNDING:
            return True
    return False


def _hats_of(
    result: Result, dataset: Dataset, bread: Covariance, rare: frozenset[int]
) -> Hats | None:
    """In one read, apart from rows that fill a rare column. None if they cannot be worked out."""
    scan, row_filter = dataset.sources[0]
    finder = _LeverFinder(
        result=for_workers(result),
        row_filter=row_filter,
        training=dataset.is_training,
        bread=bread,
        rare=sorted(rare),
    )
    try:
        dataset.check_unchanged()
        with connected(scan.options.scheduler, scan.options.threads):
            levers = scan.reduce(finder, Levers.merge)
    except LeastwiseError:  # the rows are gone, which must not keep the model from being saved
        return None
    of_slopes = levers.whitened @ levers.whitened.T
    if not len(of_slopes):
        return Hats(of_slopes=of_slopes, of_effects=of_slopes)
    precision = precision_of(result)
    if precision is None:
        return None
    unscaled = precision.covariances(list(levers.codes.T))
    return Hats(of_slopes=of_slopes, of_effects=unscaled * np.outer(levers.scales, levers.scales))


@dataclass(frozen=True, slots=True, eq=False)
class _LeverFinder:
    result: Result
    row_filter: RowFilter
    training: tuple[bool, ...]
    bread: Covariance
    rare: list[int]

    def __call__(self, chunk: Chunk) -> Levers:
        reader = self.row_filter.reader
        rows, weights = training_rows(self.row_filter(chunk), self.training)
        block = self.result.encoding.encode(chunk, reader, rows, with_target=False)
        absorbed = RowEffects.of(self.result, chunk, reader, rows)
        within = absorbed.within(block, self.result.design.matrix_columns)
        by_frequency = self.result.summary.is_by_frequency
        precisions = precisions_of(replace(block, weights=weights), by_frequency)
        leverages = precisions * self.bread.slope_variances(within)
        chosen = np.flatnonzero(leverages > LEAST_LEVERAGE)
        chosen = chosen[~block.take(chosen).features()[:, self.rare].any(axis=1)]
        scales = np.sqrt(precisions[chosen])
        whitened = (within[chosen] - self.bread.centre) @ self.bread.root[1:]
        codes = np.column_stack([own[chosen] for own in absorbed.codes])
        return Levers(whitened=whitened * scales[:, None], scales=scales, codes=codes)
