"""Whether a few rows that are far out in their features decide a Huber, MM or quantile fit."""

from collections.abc import Iterator
from dataclasses import replace

from leastwise.diagnostics.by_loss.pull import Pull, find_pull, pull_finding, try_mm
from leastwise.diagnostics.levers import check_levers
from leastwise.findings import Finding
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.by_loss.look import LossLook
from leastwise.fitting.first_look import FirstLook


def check_leverage(analysis: Analysis, first_look: FirstLook, look: LossLook) -> Iterator[Finding]:
    """Rows that pull the fit from the others or, failing that, that set a slope by themselves."""
    estimate = analysis.estimate
    if pull := _pull(analysis, first_look, look):
        yield pull_finding(pull, estimate.design, look.scoring.quantile)
        return
    assert analysis.measured
    unusual = analysis.measured.unusual_rows
    light = {(row["file"] or "", row["row"]) for _, row in unusual.light.furthest}
    levers = tuple(one for one in unusual.levers if (one.row.file, one.row.number) not in light)
    offer = "" if look.resists_leverage else f" {try_mm(look.scoring.quantile)}"
    findings = check_levers(
        levers,
        estimate.design,
        analysis.ranges,
        estimate.slopes,
        look.plain,
        is_least_squares=False,
    )
    for finding in findings:
        yield replace(finding, message=finding.message + offer)


def _pull(analysis: Analysis, first_look: FirstLook, look: LossLook) -> Pull | None:
    residuals = first_look.residuals
    if look.resists_leverage or not (first_look.bulk and analysis.measured):
        return None
    suspects = analysis.measured.unusual_rows.apart_from_bulk
    if not suspects.count or look.scoring.is_tied(residuals):
        return None
    estimate = analysis.estimate
    return find_pull(
        suspects,
        rule=look.far_rule(first_look.bulk, first_look.heteroscedasticity),
        scores=look.scoring.of(residuals),
        design=estimate.design,
        is_whole=len(residuals) == estimate.moments.rows,
    )
