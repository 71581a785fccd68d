"""All that the pipeline finds out, before it is checked and put into a result."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.design.model_matrix import Design
from leastwise.design.rare_columns import rare_columns
from leastwise.design.terms import columns_of
from leastwise.design.training_summary import ColumnRange
from leastwise.diagnostics.collinearity import variance_inflation
from leastwise.diagnostics.generalisation import Generalisation
from leastwise.diagnostics.redundancy import emptied_terms
from leastwise.fitting.data.protocol import TrainingData, absorbed_terms, absorption_of
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.exposure import Exposure
from leastwise.fitting.first_look import FirstLook
from leastwise.fitting.intervals import IntervalChoice
from leastwise.fitting.measurements import Measurements
from leastwise.fitting.provenance import Provenance
from leastwise.fitting.standard_errors.records import StandardErrors
from leastwise.fitting.submodels import Submodels
from leastwise.fitting.validation.generalisation import measure_generalisation
from leastwise.inference.covariance import Covariance
from leastwise.inference.estimability import Estimability
from leastwise.inference.hypotheses import Wald
from leastwise.inference.prediction_error import PredictionError

if TYPE_CHECKING:
    from leastwise.fitting.within.evaluation import WithinEvaluation

WILD_INFLATION = 2  # of a numeric column's deviation, by rows that a robust fit sets aside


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
    projected: Wald | None = None  # the tests that the answers rest on, if instruments are weak
    within: "WithinEvaluation | None" = None  # the held-out errors, if effects are absorbed

    @property
    def design(self) -> Design:
        return self.estimate.design

    @property
    def ranges(self) -> dict[str, ColumnRange]:
        """Of each numeric variable, in the training rows."""
        return self.data.encoder.summary.ranges

    @property
    def has_tests(self) -> bool:
        """False after a penalty, or short of the optimum."""
        return self.std_errors.kind is not None

    @cached_property
    def inflation(self) -> Floats | None:
        """Each slope's variance inflation factor, where the fit has standard errors."""
        estimate = self.estimate
        if not self.has_tests or estimate.factorisation is None:
            return None
        if estimate.instrumented:
            from leastwise.fitting.instruments.second_stage import second_stage_inflation

            return second_stage_inflation(estimate.instrumented.stages)
        return variance_inflation(estimate.moments, estimate.factorisation, self.data.intercept)

    @cached_property
    def generalisation(self) -> Generalisation | None:
        """Training and held-out error on the fitted scale, if any rows were held out.

        These are squared errors, which say nothing of a fit by another loss.
        """
        if self.estimate.loss:
            return None
        return measure_generalisation(self.data, self.estimate, self.prediction_errors)

    @cached_property
    def wald(self) -> Wald:
        return self.projected or Wald(self.estimate.slopes, self.covariance)

    @cached_property
    def submodels(self) -> Submodels:
        return Submodels(self.estimate)

    @cached_property
    def estimability(self) -> Estimability | None:
        """None if the columns obey no relation, or a penalty makes the slopes unique anyway."""
        estimate = self.estimate
        factorisation = estimate.factorisation
        if estimate.penalty or factorisation is None or factorisation.kept.all():
            return None
        return Estimability.of(estimate.moments, factorisation, self.data.intercept)

    @cached_property
    def variables_in_relations(self) -> dict[str, Mask]:
        """For each variable, which of the relations involve one of its terms."""
        assert self.estimability
        design = self.design
        involved = {}
        for variable, terms in design.encoding.variables.items():
            slopes = [slope for term in terms for slope in design.members[term]]
            involved[variable] = np.count_nonzero(self.estimability.relations[:, slopes], 1) > 0
        return involved

    @cached_property
    def absorbed_variables(self) -> set[str]:
        """Those of which absorbed effects leave nothing: in all their terms, or by themselves."""
        design = self.design
        if not design.absorbed:
            return set()
        emptied = set(emptied_terms(design, self.estimate.moments))
        spanned = [*(design.encoding.terms[at] for at in emptied), *absorbed_terms(self.data)]
        alone = {columns[0] for columns in map(columns_of, spanned) if len(columns) == 1}
        return {
            variable
            for variable, terms in design.encoding.variables.items()
            if variable in alone or emptied.issuperset(terms)
        }

    @cached_property
    def total_sum_of_squares(self) -> float:
        """Of the fitted target: about its mean or, if the model has no constant, about zero."""
        return self.submodels.total_sum_of_squares(self.estimate.moments)

    @property
    def overall_sum_of_squares(self) -> float:
        """The same before any absorbed effects were taken out."""
        absorption = absorption_of(self.data)
        return float(absorption.total_squares[-1]) if absorption else self.total_sum_of_squares

    @cached_property
    def column_deviations(self) -> Floats:
        """Of every column of the model matrix, before any absorbed effects were taken out."""
        moments = self.estimate.all_moments
        absorption = absorption_of(self.data)
        if self.estimate.explained:
            return _without_wild_rows(moments.deviations[:-1], self.estimate)
        if absorption is None:
            return moments.deviations[:-1]
        squares = absorption.for_encoding(self.design.encoding).total_squares
        return np.sqrt(squares[:-1] / moments.total_weight)

    def has_any_slope(self, terms: Iterable[int]) -> bool:
        """Whether any slope of the terms at these positions is other than zero."""
        members = self.design.members
        return any(self.estimate.slopes[members[term]].any() for term in terms)

    def without_rows(self) -> "Analysis":
        """Without the residuals and the second read's measurements, so that a model may keep it.

        `data` stays, but its rows must not be read.
        """
        return replace(
            self,
            first_look=None,
            measured=None,
            std_errors=self.std_errors.without_rows(),
            intervals=None,
            within=None,
        )

    def provenance(self) -> Provenance:
        residuals = self.first_look.residuals if self.first_look else None
        exposure = Exposure(
            estimate=self.estimate,
            ranges=self.ranges,
            rare=rare_columns(self.data.encoder),
            residuals=residuals,
        )
        dataset = self.data.dataset
        if dataset is None:
            return Provenance(exposure=exposure)
        of_files = Provenance.of(dataset)
        return replace(of_files, exposure=exposure, residuals=residuals, dataset=dataset)


def _without_wild_rows(deviations: Floats, estimate: Estimate) -> Floats:
    """The deviations, with the robustly weighted one for each number that wild rows inflate."""
    assert estimate.explained
    design = estimate.design
    weighted = estimate.explained.moments.deviations
    deviations = deviations.copy()
    for slope in design.numeric_slopes:
        column = design.matrix_columns[slope]
        if deviations[column] > WILD_INFLATION * weighted[slope] > 0:
            deviations[column] = weighted[slope]
    return deviations
