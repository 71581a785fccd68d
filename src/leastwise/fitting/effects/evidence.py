"""Is there evidence for a variable? That is the joint test of every term that uses it."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from leastwise.core.factorisation import NOISE_MARGIN
from leastwise.fitting.analysis import Analysis
from leastwise.inference.hypotheses import FTest, squared_distance


@dataclass(frozen=True, slots=True)
class Evidence:
    is_found: bool = False
    test: FTest | None = None  # None for a fit that has no tests
    unique_share: float | None = None
    obstacle: Literal["constant", "inseparable", "untested", "trending"] | None = None
    tied_to: tuple[str, ...] = ()  # the variables that share a relation with this one


def weigh_evidence(
    analysis: Analysis, variable: str, confidence: float, is_trending: bool
) -> Evidence:
    estimate = analysis.estimate
    terms = estimate.design.encoding.variables[variable]
    equations = analysis.std_errors.equations
    if _is_constant(analysis, variable):
        return Evidence(test=FTest(0) if equations else None, obstacle="constant")
    if equations is None:  # then all that can be said is what the model does
        tied_to = _tied_to(analysis, variable)
        if tied_to and variable not in estimate.design.encoding.levels:
            return Evidence(obstacle="inseparable", tied_to=tied_to)
        slopes = [slope for term in terms for slope in estimate.design.members[term]]
        evidence = Evidence(is_found=bool(analysis.wald.slopes[slopes].any()))
        return replace(evidence, obstacle="trending") if is_trending else evidence

    hypothesis = analysis.submodels.without(terms)
    test = analysis.wald.test(hypothesis)
    if analysis.std_errors.kind == "classical" and test.f_value is not None:
        gain = test.f_value * len(hypothesis) * equations.noise_variance
    else:
        gain = squared_distance(hypothesis, analysis.wald.slopes, equations.bread) or 0.0
    total = analysis.total_sum_of_squares
    evidence = Evidence(
        test=test,
        unique_share=gain / total if total else None,
        tied_to=_tied_to(analysis, variable),
    )
    if not len(hypothesis):
        return replace(evidence, obstacle="inseparable")
    if is_trending:
        return replace(evidence, obstacle="trending")
    if test.p_value is not None:
        return replace(evidence, is_found=test.p_value < 1 - confidence)
    if equations.classical and not equations.noise_variance:  # an exact fit leaves only rounding
        rounding = estimate.moments.noise @ np.append(estimate.slopes, 1.0) ** 2
        return replace(evidence, is_found=bool(gain > NOISE_MARGIN * rounding))
    return replace(evidence, obstacle="untested")


def _is_constant(analysis: Analysis, variable: str) -> bool:
    """Whether it has one value, or one level, in all the training rows."""
    encoder = analysis.data.encoder
    if variable in encoder.encoding.levels:
        return len(encoder.encoding.levels[variable]) == 1
    values = encoder.summary.ranges[variable]
    return values.low == values.high


def _tied_to(analysis: Analysis, variable: str) -> tuple[str, ...]:
    if analysis.estimability is None:
        return ()
    is_involved = analysis.variables_in_relations
    own = is_involved[variable]
    if not own.any():
        return ()
    return tuple(
        name for name in is_involved if name != variable and (is_involved[name] & own).any()
    )
