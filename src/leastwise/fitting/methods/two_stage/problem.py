"""An instrumented problem: from the joint moments of terms and instruments to coefficients."""

from dataclasses import dataclass
from functools import cached_property

from leastwise.core.column_moments import ColumnMoments
from leastwise.core.moments import DenseMoments
from leastwise.core.two_stages import Columns, TwoStages
from leastwise.design.instruments import excluded_columns, places_in_joint
from leastwise.fitting.methods.least_squares.problem import LeastSquaresProblem, Optimum
from leastwise.inference.instruments.regressions import InstrumentedFit


@dataclass(frozen=True)
class TwoStageProblem(LeastSquaresProblem):
    endogenous: list[int]  # positions among the terms

    def solve(self, training: ColumnMoments, strength: float, residuals: bool = False) -> Optimum:
        """The plain fit settles which terms are redundant, and two stages then give the slopes.

        A slope that these rows' instruments cannot identify is zero. `residuals` asks for all that
        the errors and tests are made from.
        """
        assert isinstance(training, DenseMoments)
        plain = super().solve(training.select(self._places), strength)
        moments = training if self.intercept else training.about_zero()
        stages = TwoStages(moments, self._columns(plain.matrix_columns))
        coefficients = self.coefficients(
            matrix_columns=plain.matrix_columns,
            slopes=stages.second.slopes[:, 0],
            intercept=float(stages.second.intercepts[0]),
            sizes=plain.sizes,
        )
        instrumented = InstrumentedFit.of(stages) if residuals else None
        return plain._replace(coefficients=coefficients, instrumented=instrumented)

    def _columns(self, matrix_columns: list[int]) -> Columns:
        term_columns = self.encoder.encoding.term_columns
        endogenous = {column for at in self.endogenous for column in term_columns[at]}
        return Columns(
            regressors=[self._places[column] for column in matrix_columns],
            endogenous=[self._places[column] for column in matrix_columns if column in endogenous],
            excluded=self._excluded,
        )

    @cached_property
    def _places(self) -> list[int]:
        return places_in_joint(self.encoder.encoding)

    @cached_property
    def _excluded(self) -> list[int]:
        return excluded_columns(self.encoder, self.endogenous, self.intercept, self.absorbed)
