"""Two-stage least squares as a method. Its folds are fitted and scored as least squares' are."""

from dataclasses import replace

from leastwise.design.model_matrix import Design
from leastwise.design.terms import columns_of
from leastwise.fitting.data.protocol import TrainingData, absorbed_terms
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.methods.least_squares.method import ExactFits, LeastSquares
from leastwise.fitting.methods.two_stage.identification import check_identification
from leastwise.fitting.methods.two_stage.problem import TwoStageProblem
from leastwise.inference.estimating_equations import EstimatingEquations


class TwoStageLeastSquares(LeastSquares):
    """Implements `Method`."""

    def estimate(self, data: TrainingData, exact_fits: ExactFits) -> Estimate:
        plain = super().estimate(data, exact_fits)
        instrumented = exact_fits.optimum.instrumented
        assert instrumented
        joint = _joint_design(data, plain.design)
        terms = plain.design.encoding.terms
        instruments = map(joint.written_term, joint.encoding.terms[len(terms) :])
        design = replace(
            _without_instruments(plain.design),
            endogenous=tuple(terms[at] for at in _endogenous_positions(data)),
            instruments=tuple(map(joint.derived.in_formula, instruments)),
        )
        findings = [*plain.findings, *check_identification(joint, instrumented, plain.kept)]
        return replace(plain, design=design, findings=findings, instrumented=instrumented)

    def estimating_equations(
        self, data: TrainingData, estimate: Estimate
    ) -> EstimatingEquations | None:
        """Σ w x̂ r = 0, for the first stage's fitted regressors and the structural residuals."""
        plain = super().estimating_equations(data, estimate)
        assert plain
        assert estimate.instrumented
        return estimate.instrumented.estimating_equations(plain)

    def _problem(self, data: TrainingData) -> TwoStageProblem:
        return TwoStageProblem(
            absorbed=absorbed_terms(data),
            encoder=data.encoder,
            intercept=data.intercept,
            options=self.penalty_options,
            endogenous=_endogenous_positions(data),
        )


def _endogenous_positions(data: TrainingData) -> list[int]:
    """Among the terms, which in an encoding may differ from the formula's by what they learned."""
    assert data.dataset
    formula = data.dataset.formula
    return [at for at, term in enumerate(formula.terms) if term in formula.endogenous]


def _joint_design(data: TrainingData, design: Design) -> Design:
    """One that can name every joint column, and write every instrument."""
    joint = data.encoder.joint
    assert joint
    return replace(
        design,
        encoding=joint.encoding,
        matrix_columns=tuple(range(joint.encoding.width)),
        declared=joint.declared,
    )


def _without_instruments(design: Design) -> Design:
    """With nothing that would ask a new table for an instrument."""
    encoding = replace(design.encoding, joint=None)
    keys = [column for key in design.absorbed for column in key]
    derived = design.derived.only([*columns_of([encoding.target]), *encoding.variables, *keys])
    return replace(design, encoding=encoding, derived=derived)
