"""A model of format 1, brought up to date.

Its predictions, coefficients, metrics and covariance stay as they are. Its summary was made by
rules that could mislead, so it keeps only what today's rules would say too, as far as the file
can show. For the rest, the sentences ask for the model to be fitted again.
"""

from dataclasses import replace

from leastwise.design.sample import SAMPLE_ROWS
from leastwise.diagnostics.generalisation import FEWEST_IDLE_SLOPES, IDLE_WITHIN
from leastwise.figures import Statistics
from leastwise.findings import EARLIER_RELEASE, Finding, note
from leastwise.results import Result, TermSummary, VariableRow
from leastwise.saving.migration.old_fit import OldFit
from leastwise.saving.migration.variables import recover_shape, recover_variable

# On fewer rows, the held-out error is too noisy for a ratio of errors to show a fault.
FEWEST_ROWS_TO_JUDGE = 50


def from_format_1(result: Result) -> Result:
    old = OldFit(result)
    variables = [recover_variable(old, name) for name in result.design.encoding.variables]
    standing = (one for one in result.summary.findings if _still_stands(one, old))
    findings = [_with_suggested_term(one, result.design.formula) for one in standing]
    summary = replace(
        result.summary,
        findings=[*findings, _earlier_release_note(old)],
        terms=_terms(old, variables),
        statistics=_statistics(old),
        variables=variables,
        shapes={row.variable: recover_shape(old, row) for row in variables},
    )
    return replace(result, summary=summary)


def _still_stands(finding: Finding, old: OldFit) -> bool:
    rows = old.summary.metrics["train"]["rows"]
    # The errors were compared in the target's own units, which may not be those of the fit.
    was_judged_fairly = rows >= FEWEST_ROWS_TO_JUDGE and not old.encoding.target.steps
    if finding.kind == "underfitting":
        return was_judged_fairly
    if finding.kind == "overfitting":
        in_use = (row for row in old.slope_rows if row.estimate)
        idle_slopes = sum(abs(row.t_value or 0.0) < IDLE_WITHIN for row in in_use)
        return was_judged_fairly and idle_slopes >= FEWEST_IDLE_SLOPES
    if finding.kind == "autocorrelation":  # one wild row outside the sample could mimic it
        return rows <= SAMPLE_ROWS
    return True


def _with_suggested_term(finding: Finding, formula: str) -> Finding:
    """That release only ever suggested the model's formula with one more term."""
    if finding.formula is None:
        return finding
    return replace(finding, suggested_term=finding.formula.removeprefix(f"{formula} + "))


def _earlier_release_note(old: OldFit) -> Finding:
    sentences = [
        "An earlier release saved this model. It predicts as it did, but some of its answers and "
        "checks are left out, since the file cannot confirm them."
    ]
    if old.has_dependent_rows:
        sentences.append(
            "Its coefficients' tests may rest on a single cluster, or on series that trend."
        )
    if old.tied_slopes:
        sentences.append("New rows are not checked against the relations among its terms.")
    sentences.append("Fit it again to get them all.")
    return note(EARLIER_RELEASE, " ".join(sentences))


def _terms(old: OldFit, variables: list[VariableRow]) -> list[TermSummary]:
    """Each term was tested last. That is a test of type II, unless a product contains the term."""
    encoding = old.encoding
    shares = {encoding.variables[row.variable][0]: row.share for row in variables}
    table = []
    for position, saved in enumerate(old.summary.terms):
        factors = set(encoding.terms[position])
        is_contained = any(factors < set(other) for other in encoding.terms)
        test = None if is_contained else old.test([position])
        term = TermSummary(
            term=saved.term,
            degrees_of_freedom=test.degrees_of_freedom if test else saved.degrees_of_freedom,
            f_value=test.f_value if test else None,
            p_value=test.p_value if test else None,
            share=shares.get(position),
        )
        table.append(term)
    return table


def _statistics(old: OldFit) -> Statistics:
    statistics = old.summary.statistics.copy()
    statistics.update(old.r_squared)
    if not old.has_shares:
        statistics.pop("shares", None)
    if "f_value" not in statistics:
        return statistics

    if old.has_dependent_rows or old.constant_term is not None:
        test = old.test(range(len(old.encoding.terms)))
        statistics["f_value"] = test.f_value if test else None
        statistics["f_p_value"] = test.p_value if test else None
    if old.constant_term is not None:  # it was measured about zero
        statistics["adjusted_r_squared"] = None
    return statistics
