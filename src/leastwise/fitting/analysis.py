"""All that the pipeline finds out, before it is checked and put into a result."""

from dataclasses import dataclass
from functools import cached_property

from leastwise.core.arrays import Floats
from leastwise.design.encoder import rare_columns
from leastwise.diagnostics.collinearity import variance_inflation
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.first_look import FirstLook
from leastwise.fitting.intervals import IntervalChoice
from leastwise.fitting.measurements import Measurements
from leastwise.fitting.provenance import Provenance
from leastwise.fitting.standard_errors import StandardErrors
from leastwise.inference.covariance import Covariance
from leastwise.inference.prediction_error import PredictionError


@dataclass(frozen=True)
class Analysis:
    """An estimate and all that was learned of it. What needs rows is None for saved moments."""

    data: TrainingData
    estimate: Estimate
    prediction_errors: dict[str, PredictionError]  # by set of rows
    first_look: FirstLook | None
    measured: Measurements | None
    std_errors: StandardErrors
    covariance: Covariance | None
    intervals: IntervalChoice | None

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
        if dataset is None or self.first_look is None:
            return Provenance(rare=rare)
        return Provenance(
            paths=tuple(dataset.paths),
            frame_kind=dataset.scan.table.frame_kind,
            rare=rare,
            residuals=self.first_look.residuals,
        )
