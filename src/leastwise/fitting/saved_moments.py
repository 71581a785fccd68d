"""A table reduced to what a fit needs, so that it can be kept, merged with another, and fitted without its rows."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from leastwise.core.moments import DenseMoments, merge_all, merge_foldwise
from leastwise.core.passes import Pass
from leastwise.design.dataset import Dataset
from leastwise.design.encoder import Encoding, FittedEncoder, rare_columns
from leastwise.design.levels import find_level, settle
from leastwise.design.rows import TableRows
from leastwise.design.specification import open_and_specify
from leastwise.design.splits import Splitter
from leastwise.design.terms import term_name
from leastwise.design.training_summary import TrainingSummary
from leastwise.errors import DataError, OptionError
from leastwise.findings import Finding, note
from leastwise.fitting.cross_validation import Scorer, fold_coefficients
from leastwise.fitting.explaining import Inference, term_by_term, whole_fit
from leastwise.fitting.pipeline import Provenance
from leastwise.fitting.problem import Problem, check_penalty
from leastwise.fitting.summary import (
    coefficient_table,
    make_design,
    metric_table,
    penalty_record,
    redundancy_findings,
    score_findings,
)
from leastwise.fitting.tuning import Tuner
from leastwise.inference.covariance import classical, unit_covariance
from leastwise.inference.scores import Score
from leastwise.options import ModelOptions, MomentOptions
from leastwise.results import Result, Summary
from leastwise.support.wording import listed
from leastwise.tables.cells.column_types import ColumnType
from leastwise.tables.fusion import fuse_passes
from leastwise.tables.scan import Scan


@dataclass(frozen=True)
class SavedMoments:
    encoding: Encoding
    column_types: dict[str, ColumnType]
    intercept: bool
    bases: dict[str, str]  # the baselines that the formula asked for
    weights: str | None
    weight_kind: str
    summary: TrainingSummary
    folds: list[DenseMoments]  # in double-double, since the rows cannot be read again

    def merge(self, other: "SavedMoments") -> "SavedMoments":
        for aspect, ours, theirs in zip(
            ("terms", "kinds of column", "weights", "folds"),
            self._aspects(),
            other._aspects(),
            strict=True,
        ):
            if ours != theirs:
                differing = listed(sorted(set(ours) ^ set(theirs)) or ours)
                raise DataError(
                    f"These moments have different {aspect} ({differing}). Compute "
                    "both with the same formula and options."
                )
        summary, case_sensitive = self.summary.merge(other.summary), self.encoding.case_sensitive
        levels = {
            column: settle(summary.levels[column,], case_sensitive, False)[0]
            for column in self.encoding.levels
        }
        encoding = replace(self.encoding, levels=levels)
        return replace(
            self,
            encoding=encoding,
            summary=summary,
            folds=merge_foldwise(self._widened(encoding), other._widened(encoding)),
        )

    def _aspects(self) -> tuple[list[str], ...]:
        terms = [
            f"{self.encoding.target.column} ~",
            *map(term_name, self.encoding.terms),
            *["- 1"] * (not self.intercept),
        ]
        kinds = [
            f"{name}: {column_type.kind}" + " by case" * self.encoding.case_sensitive
            for name, column_type in self.column_types.items()
        ]
        return terms, kinds, [f"{self.weights}, {self.weight_kind}"], [str(len(self.folds))]

    def _widened(self, wider: Encoding) -> list[DenseMoments]:
        """A level that these rows lack is a column that is zero in all of them, like the slot for a new level."""
        if wider == self.encoding:
            return self.folds
        sources = np.full(wider.width + 1, self.encoding.width)
        for term, matrix_columns, own in zip(
            wider.terms, wider.term_columns, self.encoding.term_columns, strict=True
        ):
            sizes = [len(self.encoding.levels[column]) + 1 for column in wider.categories(term)]
            for matrix_column, levels in zip(matrix_columns, wider.combinations(term), strict=True):
                codes = [
                    size - 1 if level is None else self.encoding.code(column, level)
                    for (column, level), size in zip(levels.items(), sizes, strict=True)
                ]
                sources[matrix_column] = own[
                    int(np.ravel_multi_index(codes, sizes)) if codes else 0
                ]
        return [fold.select(sources) for fold in self.folds]


def reduce_table(
    data: Any, formula: str | None, given: MomentOptions
) -> tuple[SavedMoments, Provenance]:
    options = ModelOptions(**vars(given))
    scan, specification = open_and_specify(data, formula, options)

    def saved_moments(scan: Scan) -> SavedMoments:
        dataset = Dataset(scan, specification, options)
        if dataset.learns_numbers or dataset.formula.target.steps:
            raise OptionError(
                "Moments cannot hold imputed values, a fitted boxcox() or a transformed target: those need the rows."
            )
        encoder = dataset.learn()
        rows = dataset.rows(encoder.encoding)
        folds = rows.reduce(
            Pass.first(rows.shape, dataset.fold_count).refined(rows.shape), merge_foldwise
        )
        column_types = {
            name: dataset.reader.column_types[name] for name in dataset.specification.features
        }
        bases = {
            column: level
            for column, level in dataset.formula.categories.items()
            if level is not None and column in column_types
        }
        weights = dataset.specification.roles.get("weights")
        return SavedMoments(
            encoder.encoding,
            column_types,
            dataset.formula.intercept,
            bases,
            weights,
            options.weight_kind,
            encoder.summary,
            folds,
        )

    fuse_passes(scan, saved_moments)
    return saved_moments(scan), Provenance(tuple(scan.table.paths), scan.table.frame_kind)


def fit_reduced(
    saved_moments: SavedMoments, options: ModelOptions
) -> tuple[Result, frozenset[int]]:
    """The result, and its rare slots."""
    check_penalty(options)
    encoding, summary, folds, by_frequency = (
        saved_moments.encoding,
        saved_moments.summary,
        saved_moments.folds,
        saved_moments.weight_kind == "frequency",
    )
    baselines = {
        column: settle(summary.levels[column,], encoding.case_sensitive, by_frequency)[1]
        for column in encoding.levels
    }
    baselines |= {
        column: find_level(column, level, encoding.levels[column], encoding.case_sensitive)
        for column, level in saved_moments.bases.items()
    }
    problem = Problem(
        FittedEncoder(encoding, baselines, summary),
        saved_moments.intercept,
        replace(options, weight_kind=saved_moments.weight_kind),
    )
    if problem.is_tuned and len(folds) < 2:
        raise OptionError(
            "These moments have no folds to choose a strength from. Give one, or compute them with folds."
        )
    tuner, scorer, everything = (
        Tuner(problem, folds, Splitter(len(folds))),
        Scorer(TableRows([], encoding, None), folds),
        list(range(len(folds))),
    )
    estimate = problem.solve(merge_all(folds), tuner.final_strength(), residuals=True)
    fits = {
        "train": dict.fromkeys(tuner.training, (estimate.coefficients, everything)),
        "cv": fold_coefficients(tuner),
    }
    scores = {
        name: reduce(Score.merge, scorer.score(own).values()) for name, own in fits.items() if own
    }

    design = make_design(problem, estimate, saved_moments.column_types, saved_moments.weights)
    observations, covariance = (
        estimate.moments.total_weight if by_frequency else estimate.moments.rows,
        None,
    )
    is_plain = not (options.penalty or options.positive)
    if is_plain and (fit := estimate.factorisation):
        covariance = classical(
            unit_covariance(estimate.moments, fit, saved_moments.intercept, observations),
            float(fit.residual_sums[0]),
        )
    log_weights = 0.0 if by_frequency else summary.log_weights
    inference = Inference(
        design,
        estimate,
        "classical" if is_plain else None,
        covariance,
        observations,
        log_weights,
        options.seed,
    )
    (terms, about_shares), metrics = (
        term_by_term(inference),
        metric_table(scores, saved_moments.intercept, len(fits["cv"])),
    )
    findings: list[Finding] = [
        *redundancy_findings(design, estimate),
        *score_findings(scores, len(design.matrix_columns) + 1, not is_plain),
    ]
    findings += [
        Finding("not_converged", shortfall)
        for shortfall in [estimate.shortfall or tuner.shortfall]
        if shortfall
    ]
    findings.append(
        note(
            "from_moments",
            "Fitted from moments, without the rows: no checks, MAE, robust errors or conformal intervals.",
        )
    )
    fit_summary = Summary(
        {"read": summary.read, "used": summary.used, "dropped": summary.read - summary.used},
        coefficient_table(design, estimate, covariance, options.confidence, inference.inflation()),
        metrics,
        findings,
        options.confidence,
        inference.std_errors,
        terms,
        whole_fit(inference) | about_shares,
        {"column": saved_moments.weights, "kind": saved_moments.weight_kind}
        if saved_moments.weights
        else None,
        penalty_record(tuner, estimate, design),
    )
    return Result(
        design,
        estimate.coefficients.intercept,
        estimate.coefficients.slopes[estimate.matrix_columns],
        covariance,
        None,
        fit_summary,
    ), rare_columns(problem.encoder)
