"""A fit as the figures that a reader sees: per coefficient, per term, and for the whole."""

from dataclasses import replace
from functools import partial

from leastwise.figures import Metrics
from leastwise.findings import Finding
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.data.protocol import absorption_of
from leastwise.fitting.data.records import row_counts, weights_record
from leastwise.fitting.effects.averages import ChangeTotals, measure_changes
from leastwise.fitting.estimate import blas_threads_for
from leastwise.fitting.summary.coefficients import coefficient_table
from leastwise.fitting.summary.deferred import DeferredResult
from leastwise.fitting.summary.metrics import metric_table
from leastwise.fitting.summary.statistics import how_errors_were_made, how_examined, whole_fit
from leastwise.fitting.summary.terms import term_table
from leastwise.fitting.summary.variables import variable_table
from leastwise.options import ModelOptions
from leastwise.results import Result, Summary


def summarise(analysis: Analysis, findings: list[Finding], options: ModelOptions) -> DeferredResult:
    """All that takes rows is worked out now, and the rest when it is first wanted."""
    brief = summarise_briefly(analysis, metric_table(analysis), findings, options)
    summary = replace(brief.summary, statistics=brief.summary.statistics | how_examined(analysis))
    if analysis.estimate.loss:
        from leastwise.fitting.by_loss.checks import down_weighted_rows

        summary = replace(summary, down_weighted=down_weighted_rows(analysis))
    residuals = analysis.prediction_errors["train"].residuals
    training_rows = analysis.data.encoder.summary.training
    result = replace(
        brief,
        conformal=analysis.intervals.conformal if analysis.intervals else None,
        summary=summary,
        smearing=residuals.smearing(training_rows) if residuals else None,
    )
    dataset = analysis.data.dataset
    changes = measure_changes(dataset, analysis.design.encoding) if dataset else None
    return DeferredResult(result, partial(_with_variables, analysis.without_rows(), changes))


def _with_variables(analysis: Analysis, changes: ChangeTotals | None, result: Result) -> Result:
    """With the tables of variables and of terms."""
    summary = result.summary
    with blas_threads_for(analysis.estimate):
        if summary.has_weak_instruments:
            from leastwise.fitting.instruments.weakness import allowing_for_weakness

            analysis = allowing_for_weakness(analysis, summary)
        variables = variable_table(analysis, changes, summary.findings, summary.confidence)
        terms = term_table(analysis, variables.rows)
    summary = replace(
        summary,
        terms=terms,
        statistics=summary.statistics | variables.how_shared,
        variables=variables.rows,
        shapes=variables.shapes,
    )
    return replace(result, summary=summary)


def summarise_briefly(
    analysis: Analysis, metrics: dict[str, Metrics], findings: list[Finding], options: ModelOptions
) -> Result:
    """The coefficients and the figures of the whole, which is all that a comparison shows."""
    data = analysis.data
    estimate = analysis.estimate
    summary = Summary(
        rows=row_counts(data.encoder),
        coefficients=coefficient_table(analysis, options.confidence),
        metrics=metrics,
        findings=findings,
        confidence=options.confidence,
        std_errors=analysis.std_errors.kind,
        statistics=whole_fit(analysis) | how_errors_were_made(analysis),
        weights=weights_record(data.weights, data.weight_kind),
        penalty=estimate.penalty,
        descent=estimate.descent,
        where=data.where,
        loss=estimate.loss,
    )
    if estimate.instrumented:
        from leastwise.fitting.summary.instruments import with_instruments

        summary = with_instruments(summary, analysis)
    result = Result(
        design=estimate.design,
        intercept=estimate.coefficients.intercept,
        slopes=estimate.slopes,
        covariance=analysis.covariance,
        conformal=None,
        summary=summary,
        estimability=analysis.estimability,
    )
    if absorption := absorption_of(data):
        from leastwise.fitting.summary.absorbed import with_absorbed

        return with_absorbed(result, absorption)
    return result
