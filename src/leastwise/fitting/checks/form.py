"""Has the formula the right form? The sample tells, so this need not wait for the second read."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from leastwise.diagnostics.bulk import Bulk
from leastwise.diagnostics.linearity import can_check_linearity, check_linearity
from leastwise.diagnostics.residuals import Residuals
from leastwise.diagnostics.trending import check_trending
from leastwise.findings import Finding
from leastwise.fitting.data.protocol import TrainingData, distinct_rows
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.first_look import FirstLook
from leastwise.inference.estimating_equations import EstimatingEquations

BENT_BELOW = 0.8  # the noise variance without the outliers, over that with them


class FormFindings(NamedTuple):
    trending: Sequence[Finding] = ()
    nonlinear: Sequence[Finding] = ()


def check_form(
    data: TrainingData,
    estimate: Estimate,
    first_look: FirstLook | None,
    equations: EstimatingEquations | None,
) -> FormFindings:
    """A fit by another loss, or with absorbed effects, has checks of its own instead."""
    if first_look is None or not first_look.is_checked or first_look.by_loss or first_look.within:
        return FormFindings()
    residuals = first_look.residuals
    # Series that trend correlate closely, and seem to curve or to spread, by chance.
    trending = list(check_trending(estimate.design, residuals)) if first_look.clock else []
    if trending or estimate.instrumented or not can_check_linearity(residuals):
        return FormFindings(trending=trending)
    return FormFindings(nonlinear=list(_check_linearity(data, estimate, first_look, equations)))


def bulk_if_bent(
    first_look: FirstLook | None, equations: EstimatingEquations | None
) -> Bulk | None:
    """The sample without its outliers, if they are a large part of the model's error."""
    bulk = first_look.bulk if first_look else None
    if bulk and equations and bulk.noise_variance < BENT_BELOW * equations.noise_variance:
        return bulk
    return None


def _check_linearity(
    data: TrainingData,
    estimate: Estimate,
    first_look: FirstLook,
    equations: EstimatingEquations | None,
) -> Iterator[Finding]:
    """A curve that only reaches for outliers is not reported, and one that they hide is."""
    ranges = data.encoder.summary.ranges

    def check(residuals: Residuals) -> Iterator[Finding]:
        rows = distinct_rows(data, residuals)
        return check_linearity(estimate.design, rows, ranges, first_look.in_time)

    findings = check(first_look.residuals)
    bulk = bulk_if_bent(first_look, equations)
    if bulk is None:
        yield from findings
    elif can_check_linearity(bulk.residuals):
        of_all_rows = {(finding.kind, finding.terms): finding for finding in findings}
        set_aside = len(first_look.residuals) - len(bulk.residuals)
        for finding in check(bulk.residuals):
            message = f"Outliers aside, {finding.message[0].lower()}{finding.message[1:]}"
            evidence = finding.evidence | {"rows_set_aside": set_aside}
            aside = replace(finding, message=message, evidence=evidence)
            yield of_all_rows.get((finding.kind, finding.terms), aside)
