"""Is there evidence for a variable? That is the joint test of every term that uses it."""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.core.factorisation import NOISE_MARGIN
from leastwise.fitting.analysis import Analysis
from leastwise.inference.hypotheses import Combinations, FTest, squared_distance
from leastwise.shapes import Obstacle


@dataclass(frozen=True, slots=True)
class Evidence:
    is_found: bool = False
    test: FTest | None = None  # None for a fit that has no tests
    unique_share: float | None = None
    obstacle: Obstacle | None = None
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
        evidence = Evidence(is_found=analysis.has_any_slope(terms))
        return replace(evidence, obstacle="trending") if is_trending else evidence

    hypothesis = analysis.submodels.without(terms)
    test = analysis.wald.test(hypothesis)
    if analysis.std_errors.kind == "classical" and test.f_value is not None:
        gain = test.f_value * len(hypothesis) * equations.noise_variance
    else:
        gain = squared_distance(hypothesis, analysis.wald.slopes, equations.bread) or 0.0
    evidence = Evidence(
        test=test,
        unique_share=_unique_share(analysis, hypothesis, gain),
        tied_to=_tied_to(analysis, variable),
    )
    if variable in analysis.absorbed_variables:
        return replace(evidence, obstacle="absorbed")
    if not len(hypothesis):
        return replace(evidence, obstacle="inseparable")
    if is_trending:
        return replace(evidence, obstacle="trending")
    if test.p_value is not None:
        is_found = test.p_value < 1 - confidence
        if is_found and _is_borrowed(analysis, variable, terms, confidence):
            return replace(evidence, obstacle="borrowed_evidence")
        return replace(evidence, is_found=is_found)
    if analysis.projected:
        return replace(evidence, obstacle="weak_instruments")
    estimates_noise = equations.classical and not analysis.std_errors.obstacle
    if estimates_noise and not equations.noise_variance:  # an exact fit leaves only rounding
        combination = np.append(estimate.slopes, 1.0)
        rounding = (estimate.moments.noise * combination) @ combination
        return replace(evidence, is_found=bool(gain > NOISE_MARGIN * rounding))
    return replace(evidence, obstacle="untested")


def _unique_share(analysis: Analysis, hypothesis: Combinations, gain: float) -> float | None:
    """What R² loses under the hypothesis. For least squares, the residual sum rises by `gain`."""
    estimate = analysis.estimate
    if estimate.explained:
        from leastwise.fitting.summary.by_loss import unique_share_by_loss

        return unique_share_by_loss(estimate, estimate.explained, hypothesis)
    total = analysis.total_sum_of_squares
    return gain / total if total and not estimate.instrumented else None


def _is_borrowed(analysis: Analysis, variable: str, terms: list[int], confidence: float) -> bool:
    """Whether a category passes its test only through a lower term that the model lacks.

    In `y ~ x:g`, dropping the terms of g drops the slope of x as well.
    """
    margins = analysis.submodels.missing_margins(variable)
    if not margins:
        return False
    p_value = analysis.wald.test(analysis.submodels.without(terms, but_for=margins)).p_value
    return p_value is None or p_value >= 1 - confidence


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
