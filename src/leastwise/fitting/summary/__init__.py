"""A fit as the figures that a reader sees: per coefficient, per term, and for the whole."""

from leastwise.findings import Finding
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.summary.coefficients import coefficient_table
from leastwise.fitting.summary.metrics import metric_table
from leastwise.fitting.summary.statistics import how_examined, whole_fit
from leastwise.fitting.summary.terms import term_table
from leastwise.fitting.summary.variables import variable_table
from leastwise.options import ModelOptions
from leastwise.results import Result, Summary


def summarise(analysis: Analysis, findings: list[Finding], options: ModelOptions) -> Result:
    data = analysis.data
    estimate = analysis.estimate
    rows = data.encoder.summary
    variables = variable_table(analysis, findings, options.confidence)
    summary = Summary(
        rows={"read": rows.read, "used": rows.used, "dropped": rows.read - rows.used},
        coefficients=coefficient_table(analysis, options.confidence),
        metrics=metric_table(analysis),
        findings=findings,
        confidence=options.confidence,
        std_errors=analysis.std_errors.kind,
        terms=term_table(analysis, variables.rows),
        statistics=whole_fit(analysis) | how_examined(analysis) | variables.how_shared,
        weights={"column": data.weights, "kind": data.weight_kind} if data.weights else None,
        penalty=estimate.penalty,
        descent=estimate.descent,
        variables=variables.rows,
        shapes=variables.shapes,
        where=data.where,
    )
    residuals = analysis.prediction_errors["train"].residuals
    return Result(
        design=estimate.design,
        intercept=estimate.coefficients.intercept,
        slopes=estimate.slopes,
        covariance=analysis.covariance,
        conformal=analysis.intervals.conformal if analysis.intervals else None,
        summary=summary,
        estimability=analysis.estimability,
        smearing=residuals.smearing(rows.training) if residuals else None,
    )
