"""Comparing formulas: the pipeline's stages, run side by side on the same rows and folds."""

from collections.abc import Sequence
from dataclasses import replace

from leastwise.errors import OptionError
from leastwise.findings import Finding, note
from leastwise.fitting.comparison.by_loss import fit_by_loss
from leastwise.fitting.comparison.judgement import judge
from leastwise.fitting.comparison.least_squares import fit_by_least_squares
from leastwise.fitting.comparison.models import errors_by_batch
from leastwise.fitting.comparison.records import Candidate, ComparisonResult, ErrorsByBatch
from leastwise.fitting.comparison.sameness import Sameness
from leastwise.fitting.data.shared import read_shared
from leastwise.fitting.methods.choice import direct_method
from leastwise.fitting.methods.least_squares.method import LeastSquares
from leastwise.fitting.standard_errors.refusals import check_inference
from leastwise.options import ModelOptions
from leastwise.support.frames import TableSource
from leastwise.support.wording import counted, joined


def compare_formulas(
    source: TableSource,
    formulas: Sequence[str],
    names: Sequence[str],
    by_loss: Sequence[ModelOptions],
) -> tuple[ComparisonResult, list[Candidate]]:
    """Fit each formula by each loss in turn, as far as the table needs, and compare the fits."""
    # The options that have another loss are the ones that refuse what it cannot serve.
    strictest = max(by_loss, key=lambda options: options.chosen_loss != "squared")
    if strictest.no_checks:
        raise OptionError("no_checks has no meaning for compare, which runs no checks.")
    for options in by_loss:
        check_inference(options)
    methods = [[direct_method(options, formula) for formula in formulas] for options in by_loss]
    plain = LeastSquares(strictest)
    shared = read_shared(source, formulas, plain.hold_out(strictest), plain.anticipate)

    candidates: list[Candidate] = []
    known: ErrorsByBatch = {}
    shortfalls: list[Finding] = []
    for options, own_methods in zip(by_loss, methods, strict=True):
        own_names = names[len(candidates) : len(candidates) + len(formulas)]
        if options.chosen_loss == "squared":
            fitted = fit_by_least_squares(shared.members, own_methods, own_names, options)
            candidates += fitted.candidates
            known = fitted.errors
            shortfalls = fitted.shortfalls
        else:
            candidates += fit_by_loss(shared.members, own_methods, own_names, options)

    def errors_of(rivals: Sequence[Candidate]) -> ErrorsByBatch:
        return errors_by_batch(rivals) if rivals[0].result.summary.loss else known

    compared = judge(candidates, Sameness(shares_rows=True), errors_of)
    rows_given_up = shared.rows_given_up * len(by_loss)
    columns = [
        replace(model, rows_given_up=rows)
        for model, rows in zip(compared.models, rows_given_up, strict=True)
    ]
    findings = [
        *shared.findings,
        *_cost_of_sharing(names, rows_given_up),
        *compared.findings,
        *shortfalls,
    ]
    return replace(compared, models=columns, findings=findings), candidates


def _cost_of_sharing(names: Sequence[str], rows_given_up: list[int]) -> list[Finding]:
    costs = {name: rows for name, rows in zip(names, rows_given_up, strict=True) if rows}
    if not costs:
        return []
    each = joined(f"{name} {counted(rows, 'row')}" for name, rows in costs.items())
    message = f"Every model uses only the rows that all of them can use. That cost {each}."
    return [note("shared_rows", message)]
