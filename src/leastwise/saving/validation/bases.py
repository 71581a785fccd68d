"""That each scale, poly and spline of a saved factor has a basis that it could have learned."""

import numpy as np

from leastwise.design.bases.columns import NaturalSpline, Polynomials, Standardisation
from leastwise.design.bases.learners import spline_through
from leastwise.design.parsing.limits import MAX_POWER
from leastwise.design.terms import CURVES, Factor, Step
from leastwise.saving.validation.rules import require, require_ascending, require_length
from leastwise.support.wording import quoted


def validate_bases(factor: Factor) -> None:
    curves = [step for step in factor.every_step() if step.function in CURVES]
    is_last = curves in ([], [factor.steps[-1]])
    require(is_last, f"a poly or a spline of {quoted(factor.column)} is not a last step")
    for step in curves:
        is_count = step.argument in range(1, MAX_POWER + 1)
        require(is_count, f"the {step.function} of {quoted(factor.column)} has no possible size")
    for step in factor.every_step():
        subject = f"the {step.function} of {quoted(factor.column)}"
        require(_is_possible(step), f"{subject} has no basis that it could have")


def _is_possible(step: Step) -> bool:
    basis = step.basis
    if step.function == "raw_poly":
        return basis == Polynomials.raw(step.width)
    match basis:
        case Standardisation():
            return step.function == "scale" and basis.deviation > 0
        case Polynomials():
            require_length("centres", basis.centres, step.width)
            require_length("couplings", basis.couplings, step.width)
            require_length("norms", basis.norms, step.width + 1)
            return step.function == "poly" and min(basis.norms) > 0
        case NaturalSpline():
            require_length("knots", basis.knots, step.width + 1)
            require_ascending("knots", basis.knots)
            return step.function == "spline" and spline_through(np.array(basis.knots)) == basis
    return not step.learns_basis
