"""What a method of fitting returns."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from leastwise.core.arrays import Floats, Mask
from leastwise.core.coefficients import Coefficients
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.factorisation import Factorisation
from leastwise.design.folds.fold_models import FoldModel
from leastwise.design.model_matrix import Design
from leastwise.figures import DescentRecord, LossRecord, PenaltyRecord
from leastwise.findings import Finding
from leastwise.inference.prediction_error import PredictionError
from leastwise.parallel.threads import blas_threads

if TYPE_CHECKING:
    from leastwise.inference.instruments.regressions import InstrumentedFit


class FoldFit(NamedTuple):
    """Coefficients, and the folds that they were fitted on."""

    coefficients: Coefficients
    training: list[int]


class Relearned(NamedTuple):
    """The rounds of cross-validation, each in the columns that its own training rows gave."""

    errors: dict[int, PredictionError]  # this and the next two are by held-out fold
    fits: dict[int, FoldFit]
    moments: dict[int, ColumnMoments]
    models: tuple[FoldModel, ...]


class Explained(NamedTuple):
    """R² by a loss other than the squared one, and what the variables' shares of it come from."""

    kind: Literal["robust", "quantile"]
    r_squared: float | None
    moments: ColumnMoments  # of the columns that have a slope, and the fitted values
    factorisation: Factorisation  # of those moments
    total: float  # the sum of squares of the fitted values, over `r_squared`
    has_unique_shares: bool  # whether a variable's own part of that sum is what R² would lose


@dataclass(frozen=True)
class Estimate:
    """The coefficients of all the training rows and of each round, and what they came from."""

    design: Design
    coefficients: Coefficients
    moments: ColumnMoments  # of the columns that have a slope, and the target
    all_moments: ColumnMoments  # of every column of the model matrix, baselines too
    kept: Mask  # the slopes that are not redundant
    factorisation: Factorisation | None  # of those moments, if the solver made one
    fold_fits: dict[int, FoldFit]  # for each fold, a fit without it
    findings: list[Finding]  # the method's own
    is_optimal: bool = True  # whether the coefficients minimise the loss, near enough
    penalty: PenaltyRecord | None = None
    descent: DescentRecord | None = None
    relearned: Relearned | None = None  # if it has one, this stands in for `fold_fits`
    instrumented: "InstrumentedFit | None" = None  # `factorisation` is then the plain fit's
    # None for least squares. With one, `moments`, `kept` and `factorisation` are still those of
    # least squares: they describe the columns, and say nothing of this fit's slopes or residuals.
    loss: LossRecord | None = None
    explained: Explained | None = None  # with a loss

    @property
    def fold_models(self) -> tuple[FoldModel, ...]:
        return self.relearned.models if self.relearned else ()

    @property
    def matrix_columns(self) -> list[int]:
        """The columns of the model matrix that have a slope."""
        return list(self.design.matrix_columns)

    @property
    def slopes(self) -> Floats:
        """One for each of those columns; zero for a redundant one."""
        return self.coefficients.slopes[self.matrix_columns]

    @property
    def fold_coefficients(self) -> dict[int, Coefficients]:
        return {fold: fit.coefficients for fold, fit in self.fold_fits.items()}


def blas_threads_for(estimate: Estimate) -> AbstractContextManager[None]:
    return blas_threads(estimate.moments.rows, estimate.design.encoding.width)
