"""The tests of an instrumented fit, each under the model's own kind of standard error."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from scipy import special

from leastwise.figures import FirstStage, InstrumentTest, InstrumentTests, Interval, defined
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.hypotheses import FTest, Wald, f_test
from leastwise.inference.instruments.anderson_rubin import AndersonRubin
from leastwise.inference.instruments.auxiliary import Auxiliary, tested_freedom
from leastwise.inference.instruments.regressions import InstrumentedFit, Shifted
from leastwise.inference.sandwich.meat import Meat


class Verdicts:
    """The first stages' tests, and those of validity, endogeneity and the endogenous slopes."""

    def __init__(
        self, fit: InstrumentedFit, equations: EstimatingEquations, meats: Sequence[Meat]
    ) -> None:
        """`meats` are those of the fit's auxiliary regressions. Classical errors have none."""
        self._fit = fit
        self._equations = equations
        self._is_classical = not meats
        self._walds = {
            one: one.wald(equations, meats[at] if meats else None)
            for at, one in enumerate(fit.auxiliaries)
        }

    def first_stages(self, names: Sequence[str]) -> list[FirstStage]:
        """`names` are those of the model's slopes."""
        stages = self._fit.stages
        name_of = dict(zip(stages.columns.regressors, names, strict=True))
        records = []
        for column, regression in self._fit.first_stages.items():
            test = self._walds[regression].test_all()
            explained = regression.projections @ regression.projections
            record = FirstStage(
                term=name_of[column],
                f_value=defined(test.f_value),
                p_value=defined(test.p_value),
                degrees_of_freedom=test.degrees_of_freedom,
                partial_r_squared=defined(explained / (explained + regression.residual_sum)),
            )
            if conditional := self._fit.conditional.get(column):
                given_others = self._conditional_test(conditional)
                record["conditional_f_value"] = defined(given_others.f_value)
                record["conditional_p_value"] = defined(given_others.p_value)
            records.append(record)
        return records

    def tests(self, level: float) -> InstrumentTests:
        fit = self._fit
        tests = InstrumentTests()
        if fit.overidentification:
            tests["overidentification"] = self._overidentification(fit.overidentification)
        if fit.endogeneity:
            tests["endogeneity"] = _record("Wu-Hausman", self._walds[fit.endogeneity].test_all())
        if fit.reduced_form:
            at_zero = self._walds[fit.reduced_form].test_all()
            tests["anderson_rubin"] = _record("Anderson-Rubin", at_zero)
        if fit.shifted:
            tests |= self._anderson_rubin(fit.shifted, level)
        return tests

    def _conditional_test(self, regression: Auxiliary) -> FTest:
        """Sanderson and Windmeijer's (2016): each other endogenous column uses up an instrument."""
        wald = self._walds[regression]
        test = wald.test_all()
        tested = test.degrees_of_freedom - (len(self._fit.conditional) - 1)
        if test.f_value is None:
            return FTest(tested)
        f_value = test.f_value * test.degrees_of_freedom / tested
        return f_test(f_value, tested, tested_freedom(wald))

    def _overidentification(self, regression: Auxiliary) -> InstrumentTest:
        """Sargan's n R², or Hansen's J, which weighs the same projections by the sandwich.

        Absorbed effects are taken from n, or a short panel's valid instruments would be rejected.
        """
        wald = self._walds[regression]
        count = len(wald.slopes)
        statistic = None
        if self._is_classical:
            observations = self._equations.observations - self._equations.absorbed
            statistic = observations * (wald.slopes @ wald.slopes) / regression.residual_sum
        elif (f_value := _unadjusted(wald).test_all().f_value) is not None:
            statistic = f_value * count
        return InstrumentTest(
            name="Sargan" if self._is_classical else "Hansen",
            statistic=defined(statistic),
            degrees_of_freedom=count,
            p_value=None if statistic is None else defined(special.chdtrc(count, statistic)),
        )

    def _anderson_rubin(self, shifted: Shifted, level: float) -> InstrumentTests:
        stages = self._fit.stages
        ((column, first_stage),) = self._fit.first_stages.items()
        regressions = (shifted.at_estimate, shifted.one_step_lower, first_stage)
        if any(self._walds[one].test_all().f_value is None for one in regressions):
            untested = FTest(len(first_stage.projections))
            return InstrumentTests(anderson_rubin=_record("Anderson-Rubin", untested))
        inverted = AndersonRubin.of(
            estimate=float(stages.second.slopes[stages.columns.regressors.index(column), 0]),
            step=shifted.step,
            at_estimate=self._walds[shifted.at_estimate],
            one_step_lower=self._walds[shifted.one_step_lower],
            first_stage=self._walds[first_stage],
            is_classical=self._is_classical,
        )
        pieces = inverted.accepted(level)
        return InstrumentTests(
            anderson_rubin=_record("Anderson-Rubin", inverted.test(0.0)),
            confidence_set=[Interval(low=defined(low), high=defined(high)) for low, high in pieces],
        )


def _unadjusted(wald: Wald) -> Wald:
    """With the textbook's tests."""
    covariance = wald.covariance
    if covariance is None or covariance.reliance is None:
        return wald
    reliance = covariance.reliance._replace(adjustment=None)
    return Wald(wald.slopes, replace(covariance, reliance=reliance))


def _record(name: Literal["Wu-Hausman", "Anderson-Rubin"], test: FTest) -> InstrumentTest:
    return InstrumentTest(
        name=name,
        statistic=defined(test.f_value),
        degrees_of_freedom=test.degrees_of_freedom,
        p_value=defined(test.p_value),
    )
