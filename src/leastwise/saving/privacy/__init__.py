"""What a saved model leaves out, so that no row can be worked out from it.

A row that the fit singles out, as a level with one row does, can be read from the covariance. Once
it is taken out of that, any exact figure that still counts the row, such as a mean, a deviation or
R², would give it away by subtraction.
"""

from dataclasses import replace

import numpy as np

from leastwise.design.bases.columns import NaturalSpline
from leastwise.design.bases.passes import learned_bases
from leastwise.design.encoder import Encoding
from leastwise.design.rare_columns import FEWEST_ROWS
from leastwise.diagnostics.autocorrelation import without_clock
from leastwise.findings import ABOUT_THE_FILE, Finding, note
from leastwise.fitting.exposure import Hidden
from leastwise.fitting.provenance import Provenance
from leastwise.inference.covariance import Covariance
from leastwise.inference.withholding import without_slopes
from leastwise.results import CoefficientRow, Result
from leastwise.saving.privacy.absorbed import (
    covariance_to_keep,
    has_rare_absorbed_level,
    with_allowance,
    without_rare_offsets,
)
from leastwise.saving.privacy.relations import RareRelations
from leastwise.saving.privacy.scores import blurred_summary
from leastwise.saving.privacy.variables import blurred_variables
from leastwise.support.wording import joined


def shareable(result: Result, provenance: Provenance) -> Result:
    """The result without what it says of the input file, and with singled-out rows hidden."""
    result = result.settled
    findings = [
        without_clock(one) for one in result.summary.findings if one.kind not in ABOUT_THE_FILE
    ]
    if not result.summary.has_finding("knots"):
        findings += knot_notes(result.encoding)
    result = replace(result, summary=replace(result.summary, findings=findings))
    exposure = provenance.exposure
    hidden = exposure.hidden(result, provenance.dataset) if exposure else Hidden()
    # A model that was loaded has no exposure, and has hidden its rows already.
    has_rare_effect = exposure is not None and has_rare_absorbed_level(result)
    if hidden.columns or hidden.every_column or has_rare_effect:
        has_means = holds_means(result.encoding)
        result = without_rare_offsets(_hide_rows(result, hidden), holds_means=has_means)
    return with_allowance(result)


def _hide_rows(result: Result, hidden: Hidden) -> Result:
    design = result.design
    is_rare = np.array([column in hidden.columns for column in design.matrix_columns], dtype=bool)
    # A baseline has no coefficient of its own. It is part of every other estimate.
    has_rare_baseline = not hidden.columns <= {*design.matrix_columns, *design.unseen}
    hides_all = hidden.every_column or has_rare_baseline
    lacks_interval = is_rare | hides_all

    covariance = None
    differs_from_means = bool(hidden.columns) and holds_means(design.encoding)
    if result.covariance and not hides_all and not differs_from_means:
        covariance = without_slopes(covariance_to_keep(result), is_rare)
    relations = RareRelations(design, is_rare, has_rare_baseline)
    estimability = relations.withhold(result.estimability) if result.estimability else None

    row_is_hidden = [hides_all, *lacks_interval] if design.shows_intercept else lacks_interval
    coefficients = [
        _estimate_only(row) if is_hidden else _without_spread(row)
        for row, is_hidden in zip(result.summary.coefficients, row_is_hidden, strict=True)
    ]
    summary = blurred_summary(blurred_variables(result, lacks_interval, is_rare))
    findings = [relations.reword(finding) for finding in summary.findings]
    findings.append(_withheld_note(covariance, has_absorbed=bool(design.absorbed)))
    summary = replace(summary, coefficients=coefficients, findings=findings)
    return replace(result, covariance=covariance, summary=summary, estimability=estimability)


def holds_means(encoding: Encoding) -> bool:
    """Those of imputing, scale and poly count every row, and a covariance would count the rest."""
    bases = learned_bases(encoding).values()
    return bool(encoding.fills) or any(not isinstance(basis, NaturalSpline) for basis in bases)


def knot_notes(encoding: Encoding) -> list[Finding]:
    """Knots cannot be rounded without changing the predictions, from which they can be read."""
    bases = learned_bases(encoding)
    splines = [name for name, basis in bases.items() if isinstance(basis, NaturalSpline)]
    if not splines:
        return []
    message = (
        f"The saved model holds the knots of {joined(splines)}: the smallest and largest training "
        "values and some quantiles between. If those are private, fit poly() instead."
    )
    return [note("knots", message, *splines)]


def _estimate_only(row: CoefficientRow) -> CoefficientRow:
    return CoefficientRow(term=row.term, estimate=row.estimate)


def _without_spread(row: CoefficientRow) -> CoefficientRow:
    """Without the figures that hold the column's deviation over all the rows."""
    return replace(row, standardised=None, vif=None)


def _withheld_note(covariance: Covariance | None, *, has_absorbed: bool) -> Finding:
    steps = "rounds its scores, and"
    if covariance is not None and not has_absorbed:
        steps = f"gives predictions for their levels no classical interval, {steps}"
    elif covariance is None or covariance.withheld:
        steps = f"gives predictions no classical interval, {steps}"
    return note(
        "withheld",
        f"Under {FEWEST_ROWS} rows have some level or pattern to themselves. To hide them, the "
        f"saved model {steps} quotes no effect that is an average. Its predictions for those rows "
        "are still near their targets.",
    )
