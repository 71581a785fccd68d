"""What the pipeline asks of a method of fitting."""

from typing import Protocol

from leastwise.core.coefficients import Coefficients
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import Estimate, FoldFit
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.prediction_error import PredictionError
from leastwise.options import ModelOptions


class Method(Protocol):
    def hold_out(self, options: ModelOptions) -> ModelOptions:
        """The options, with whatever folds or validation rows the method needs for its choices."""

    def anticipate(self, data: TrainingData) -> None:
        """Ask a large table's first chunk for what `fit` will need, so that one read can serve."""

    def fit(self, data: TrainingData) -> Estimate:
        """Fit all the training rows, and each fold's training rows."""

    def refit(self, data: TrainingData, training: list[int]) -> Coefficients | None:
        """Fit these folds alone. None if they are too few."""

    def score(self, data: TrainingData, fits: dict[int, FoldFit]) -> dict[int, PredictionError]:
        """The error of each fit on the fold that it is listed under."""

    def estimating_equations(
        self, data: TrainingData, estimate: Estimate
    ) -> EstimatingEquations | None:
        """What standard errors are made from. None for an estimate that has none."""
