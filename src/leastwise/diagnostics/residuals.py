"""The sampled training rows beside their residuals: what the checks and the charts look at."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.coefficients import Coefficients
from leastwise.core.compact_rows import AnyRows, as_matrix
from leastwise.core.degrees_of_freedom import FULL_LEVERAGE
from leastwise.core.order_statistics import MEDIAN_TO_DEVIATION
from leastwise.core.row_lengths import squared_lengths
from leastwise.core.weights import frequencies_of, precisions_of
from leastwise.design.sample import RUN, Sample
from leastwise.inference.covariance import Covariance

MOST_CELLS = 2_000_000  # once the levels are spread out into columns
LEAST_ROWS = 500  # however wide the model
MOST_OBSERVATIONS = 10_000  # once rows are repeated by their frequency weights
ROUNDING = 1e-12  # of a typical target: smaller residuals come from the arithmetic
OFF_GRID = 1e-3  # of a step: so near a multiple of it, a value is on the grid
LEAST_DEVIATION = 1e-150  # so that its square is not zero
LEAST_ROOM = 1e-8  # as 1 − h, which is zero in a row that has a coefficient to itself


def robust_deviation(residuals: Floats) -> float:
    """The noise's standard deviation, from the median size of the residuals."""
    if not len(residuals):
        return 0.0
    middle = len(residuals) // 2
    return MEDIAN_TO_DEVIATION * float(np.partition(np.abs(residuals), middle)[middle])


def _grid_step(in_order: Floats, rounding: float) -> float:
    """The least gap between these values, if every gap is a multiple of it, or else zero."""
    gaps = np.diff(in_order)
    gaps = gaps[gaps > rounding]
    varies = in_order[-2] > in_order[1]  # a constant with one slip is not a grid
    if not (varies and len(gaps) and gaps.max() * ROUNDING < gaps.min()):
        return 0.0
    steps = gaps / gaps.min()
    is_on_grid = np.abs(steps - np.rint(steps)).max() < OFF_GRID
    return float(gaps.min()) if is_on_grid else 0.0


def lightest_levels(level_weights: Sequence[Floats], codes: Sequence[Integers]) -> Floats:
    """For each row, the least weight among its absorbed levels, which takes most of its noise."""
    pairs = zip(level_weights, codes, strict=True)
    return reduce(np.minimum, (weights.take(of_rows) for weights, of_rows in pairs))


def training_sample(sample: Sample, training_folds: int) -> Sample:
    """The sample's training rows, thinned if they are too many to hold as a dense matrix."""
    assert sample.block.folds is not None
    rows = np.flatnonzero(sample.block.folds < training_folds)
    most = max(LEAST_ROWS, MOST_CELLS // sample.block.width)
    if len(rows) > most:
        runs = np.arange(len(rows)) // RUN  # whole runs are kept, so that neighbours stay together
        rows = rows[runs % math.ceil(len(rows) / most) == 0]
    return sample if len(rows) == len(sample.block) else sample.take(rows)


@dataclass(frozen=True)
class Residuals:
    """Sampled rows, a fit, and what follows from the two. Each figure is computed once."""

    sample: Sample
    coefficients: Coefficients
    matrix_columns: list[int]  # those that have a slope
    bread: Covariance | None  # for leverages; a penalised fit has none
    by_frequency: bool
    lacks_intercept: bool = False  # one that the rows call for, which explains any pattern

    def __len__(self) -> int:
        return len(self.sample.block)

    def only(self, is_kept: Mask) -> "Residuals":
        if is_kept.all():
            return self
        return replace(self, sample=self.sample.take(np.flatnonzero(is_kept)))

    def without_copies(self) -> "Residuals":
        """With only the first of any rows that have the same residual, as copies do."""
        scale = np.abs(self.raw).max(initial=0) or 1.0
        rounded = (self.raw / scale).astype(np.float32)  # the last digits depend on a row's place
        _, first_rows = np.unique(rounded, return_index=True)
        return replace(self, sample=self.sample.take(np.sort(first_rows)))

    @cached_property
    def features(self) -> Floats:
        """A column for each slope."""
        features = self.sample.block.features()
        if self.matrix_columns == list(range(features.shape[1])):
            return features
        return features[:, self.matrix_columns]

    @property
    def targets(self) -> Floats:
        return self.sample.block.targets[:, 0]

    @cached_property
    def fitted(self) -> Floats:
        return self.coefficients.predict(self.sample.block)

    @cached_property
    def raw(self) -> Floats:
        return self.targets - self.fitted

    @property
    def weights(self) -> Floats:
        weights = self.sample.block.weights
        return np.ones(len(self)) if weights is None else weights

    @property
    def precisions(self) -> Floats:
        return precisions_of(self.sample.block, self.by_frequency)

    @property
    def observations(self) -> float:
        """The rows, each counted as often as its frequency weight says."""
        return float(frequencies_of(self.sample.block, self.by_frequency).sum())

    @property
    def independent_share(self) -> float:
        """How many independent residuals there are to a row, near enough."""
        return 1.0

    @cached_property
    def least_variance(self) -> float:
        """Of the noise in a row of weight one, as far as these targets can show it.

        Targets on a grid, such as counts, can fit exactly by luck. Rounding to a step d has a
        variance of d² / 12.
        """
        targets = np.sort(self.targets)
        typical = max(abs(targets[len(targets) // 4]), abs(targets[3 * len(targets) // 4]))
        deviation = max(ROUNDING * typical, LEAST_DEVIATION)
        deviation = max(deviation, _grid_step(targets, rounding=deviation) / np.sqrt(12))
        return float(deviation**2 * self.precisions.mean())

    @cached_property
    def whitened_rows(self) -> AnyRows:
        """The features in coordinates that make them orthonormal over all the training rows."""
        assert self.bread
        return self.bread.whitened_rows(self.sample.block, self.matrix_columns)

    @cached_property
    def whitened(self) -> Floats:
        """The same, written out."""
        return as_matrix(self.whitened_rows)

    @cached_property
    def leverages(self) -> Floats:
        """The diagonal of the hat matrix, or zeros where there is no bread."""
        if self.bread is None:
            return np.zeros(len(self))
        return self.precisions * squared_lengths(self.whitened_rows)

    @cached_property
    def is_free(self) -> Mask:
        """Rows whose residual says something: not those that have a coefficient to themselves."""
        return self.leverages < FULL_LEVERAGE

    @cached_property
    def informative_rows(self) -> Integers | slice:
        """The free rows, each as often as its frequency weight says, up to a limit on the total."""
        if not self.by_frequency or self.sample.block.weights is None:
            return slice(None) if self.is_free.all() else np.flatnonzero(self.is_free)
        running_total = np.cumsum(self.weights * self.is_free)
        count = min(round(running_total[-1]), MOST_OBSERVATIONS)
        evenly_spaced = (np.arange(count) + 0.5) * running_total[-1] / max(count, 1)
        return np.searchsorted(running_total, evenly_spaced)

    @property
    def adjustments(self) -> Floats:
        """√(w / (1 − h)) for each row, or zero if it is not free."""
        freedom = np.maximum(1 - self.leverages, LEAST_ROOM)
        return np.sqrt(self.precisions / freedom) * self.is_free

    @cached_property
    def adjusted(self) -> Floats:
        """r √(w / (1 − h)), which has one variance in every row if the model is right."""
        return self.raw * self.adjustments
