"""The sampled training rows beside their residuals: what the checks and the charts look at."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.coefficients import Coefficients
from leastwise.design.sample import Sample
from leastwise.inference.covariance import Covariance

MOST_CELLS = 2_000_000  # once the levels are spread out into columns
MOST_REPEATS = 10_000


@dataclass(frozen=True)
class Residuals:
    sample: Sample
    coefficients: Coefficients
    matrix_columns: list[int]
    unit: Covariance | None  # for least squares
    by_frequency: bool

    @classmethod
    def of(
        cls,
        sample: Sample,
        folds: int,
        coefficients: Coefficients,
        matrix_columns: list[int],
        unit: Covariance | None,
        by_frequency: bool,
    ) -> "Residuals":
        assert sample.block.folds is not None
        rows, most = (
            np.flatnonzero(sample.block.folds < folds),
            max(500, MOST_CELLS // sample.block.width),
        )
        if len(rows) > most:
            rows = rows[np.arange(len(rows)) // 8 % -(-len(rows) // most) == 0]
        return cls(
            sample if len(rows) == len(sample.block) else sample.take(rows),
            coefficients,
            matrix_columns,
            unit,
            by_frequency,
        )

    def __len__(self) -> int:
        return len(self.sample.block)

    @cached_property
    def features(self) -> Floats:
        features = self.sample.block.features()
        return (
            features
            if self.matrix_columns == list(range(features.shape[1]))
            else features[:, self.matrix_columns]
        )

    @cached_property
    def fitted(self) -> Floats:
        return self.coefficients.predict(self.sample.block)

    @cached_property
    def raw(self) -> Floats:
        return self.sample.block.targets[:, 0] - self.fitted

    @property
    def weights(self) -> Floats:
        return (
            np.ones(len(self)) if self.sample.block.weights is None else self.sample.block.weights
        )

    @property
    def precisions(self) -> Floats:
        return np.ones(len(self)) if self.by_frequency else self.weights

    @cached_property
    def spread(self) -> Floats:
        assert self.unit
        return self.unit.spread(self.sample.block, self.matrix_columns)

    @cached_property
    def leverages(self) -> Floats:
        return (
            self.precisions * np.einsum("ij,ij->i", self.spread, self.spread)
            if self.unit
            else np.zeros(len(self))
        )

    @cached_property
    def is_free(self) -> Mask:
        """Rows whose residual says something: not those that have a coefficient to themselves."""
        return self.leverages < 1 - 1e-8

    @cached_property
    def observations(self) -> Integers | slice:
        """The free rows, each as many times as its frequency weight says, up to a limit on the total."""
        if not self.by_frequency or self.sample.block.weights is None:
            return slice(None) if self.is_free.all() else np.flatnonzero(self.is_free)
        reached = np.cumsum(self.weights * self.is_free)
        count = min(round(reached[-1]), MOST_REPEATS)
        return np.searchsorted(reached, (np.arange(count) + 0.5) * reached[-1] / max(count, 1))

    @cached_property
    def studentised(self) -> Floats:
        """Residuals that would all have one variance if the model were right."""
        return (
            self.raw
            * np.sqrt(self.precisions / np.maximum(1 - self.leverages, 1e-8))
            * self.is_free
        )
