"""Has the formula the right form? The sample tells."""

from collections.abc import Iterator
from dataclasses import replace

from leastwise.diagnostics.bulk import Bulk
from leastwise.diagnostics.linearity import can_check_linearity, check_linearity
from leastwise.diagnostics.residuals import Residuals
from leastwise.findings import Finding
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.data.protocol import distinct_rows
from leastwise.fitting.first_look import FirstLook
from leastwise.inference.estimating_equations import EstimatingEquations

BENT_BELOW = 0.8  # the noise variance without the outliers, over that with them


def bulk_if_bent(
    first_look: FirstLook | None, equations: EstimatingEquations | None
) -> Bulk | None:
    """The sample without its outliers, if they are a large part of the model's error."""
    bulk = first_look.bulk if first_look else None
    if bulk and equations and bulk.noise_variance < BENT_BELOW * equations.noise_variance:
        return bulk
    return None


def check_form(analysis: Analysis, first_look: FirstLook) -> Iterator[Finding]:
    """A curve that only reaches for outliers is not reported, and one that they hide is."""
    if not can_check_linearity(first_look.residuals):
        return
    design = analysis.estimate.design

    def check(residuals: Residuals) -> Iterator[Finding]:
        rows = distinct_rows(analysis.data, residuals)
        return check_linearity(design, rows, analysis.ranges, first_look.in_time)

    findings = check(first_look.residuals)
    bulk = bulk_if_bent(first_look, analysis.std_errors.equations)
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
