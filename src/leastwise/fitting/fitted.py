"""All that the pipeline finds out, before it is checked and put into a result."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from leastwise.core.arrays import Floats
from leastwise.design.encoder import rare_columns
from leastwise.diagnostics.collinearity import variance_inflation
from leastwise.diagnostics.residuals import Residuals
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.intervals import Intervals
from leastwise.fitting.measurements import Measurements
from leastwise.fitting.sampled import Sampled
from leastwise.fitting.standard_errors import StandardErrors
from leastwise.inference.covariance import Covariance
from leastwise.inference.prediction_error import PredictionError


@dataclass(frozen=True, slots=True)
class Provenance:
    """What a model remembers of its data while it is in memory. None of it is saved."""

    paths: tuple[Path, ...] = ()
    frame_kind: str = "polars"
    rare: frozenset[int] = frozenset()  # columns of the model matrix that few rows fill
    residuals: Residuals | None = None


@dataclass(frozen=True)
class Fitted:
    """What needs rows is None after a fit from saved moments."""

    data: TrainingData
    estimate: Estimate
    errors: dict[str, PredictionError]  # under "train", "cv", "validation" and "test"
    sampled: Sampled | None
    measured: Measurements | None
    std_errors: StandardErrors
    covariance: Covariance | None
    intervals: Intervals | None

    @cached_property
    def inflation(self) -> Floats | None:
        """Each slope's variance inflation factor, where the fit has standard errors."""
        estimate = self.estimate
        if self.std_errors.kind is None or estimate.factorisation is None:
            return None
        return variance_inflation(estimate.moments, estimate.factorisation, self.data.intercept)

    def provenance(self) -> Provenance:
        rare = rare_columns(self.data.encoder)
        dataset = self.data.dataset
        if dataset is None or self.sampled is None:
            return Provenance(rare=rare)
        return Provenance(
            paths=tuple(dataset.paths),
            frame_kind=dataset.scan.table.frame_kind,
            rare=rare,
            residuals=self.sampled.residuals,
        )
