"""The sampled training rows beside their residuals: what the checks and the charts look at."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.coefficients import Coefficients
from leastwise.core.weights import precisions_of
from leastwise.design.sample import RUN, Sample
from leastwise.inference.covariance import Covariance
from leastwise.inference.estimating_equations import FULL_LEVERAGE

MOST_CELLS = 2_000_000  # once the levels are spread out into columns
LEAST_ROWS = 500  # however wide the model
MOST_OBSERVATIONS = 10_000  # once rows are repeated by their frequency weights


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
    sample: Sample
    coefficients: Coefficients
    matrix_columns: list[int]  # those that have a slope
    bread: Covariance | None  # for leverages; a penalised fit has none
    by_frequency: bool

    def __len__(self) -> int:
        return len(self.sample.block)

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

    @cached_property
    def whitened(self) -> Floats:
        """The features in coordinates that make them orthonormal over all the training rows."""
        assert self.bread
        return self.bread.whiten(self.sample.block, self.matrix_columns)

    @cached_property
    def leverages(self) -> Floats:
        """The diagonal of the hat matrix, or zeros where there is no bread."""
        if self.bread is None:
            return np.zeros(len(self))
        return self.precisions * np.einsum("ij,ij->i", self.whitened, self.whitened)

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

    @cached_property
    def adjusted(self) -> Floats:
        """r √(w / (1 − h)), which has one variance in every row if the model is right."""
        freedom = np.maximum(1 - self.leverages, 1e-8)
        return self.raw * np.sqrt(self.precisions / freedom) * self.is_free
