"""A table reduced to what a fit needs, so that it can be kept, merged with another, and fitted without its rows."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from leastwise.core.moments import Moments, merge_all, merge_partwise
from leastwise.core.passes import Pass
from leastwise.design.dataset import Dataset
from leastwise.design.encoder import Encoding, Learned, rare_slots
from leastwise.design.levels import find_level, settle
from leastwise.design.rows import TableRows
from leastwise.design.specification import open_and_specify
from leastwise.design.splits import Splitter
from leastwise.design.terms import term_name
from leastwise.design.training_summary import Tally
from leastwise.errors import DataError, OptionError
from leastwise.findings import Finding, note
from leastwise.fitting.cross_validation import Scorer, fold_lines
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
from leastwise.inference.covariance import classical, unit_uncertainty
from leastwise.inference.scores import Score
from leastwise.options import ModelOptions, MomentOptions
from leastwise.results import Result, Summary
from leastwise.support.wording import listed
from leastwise.tables.cells.column_types import Reading
from leastwise.tables.fusion import rehearse
from leastwise.tables.scan import Scan


@dataclass(frozen=True)
class Reduced:
    encoding: Encoding
    readings: dict[str, Reading]
    intercept: bool
    bases: dict[str, str]  # the baselines that the formula asked for
    weights: str | None
    weight_kind: str
    tally: Tally
    folds: list[Moments]  # in double-double, since the rows cannot be read again

    def merge(self, other: "Reduced") -> "Reduced":
        for aspect, ours, theirs in zip(
            ("terms", "kinds of column", "weights", "folds"), self._aspects(), other._aspects(), strict=True
        ):
            if ours != theirs:
                differing = listed(sorted(set(ours) ^ set(theirs)) or ours)
                raise DataError(
                    f"These moments have different {aspect} ({differing}). Compute "
                    "both with the same formula and options."
                )
        tally, case_sensitive = self.tally.merge(other.tally), self.encoding.case_sensitive
        levels = {column: settle(tally.levels[column,], case_sensitive, False)[0] for column in self.encoding.levels}
        encoding = replace(self.encoding, levels=levels)
        return replace(
            self,
            encoding=encoding,
            tally=tally,
            folds=merge_partwise(self._widened(encoding), other._widened(encoding)),
        )

    def _aspects(self) -> tuple[list[str], ...]:
        terms = [
            f"{self.encoding.target.column} ~",
            *map(term_name, self.encoding.terms),
            *["- 1"] * (not self.intercept),
        ]
        kinds = [
            f"{name}: {reading.kind}" + " by case" * self.encoding.case_sensitive
            for name, reading in self.readings.items()
        ]
        return terms, kinds, [f"{self.weights}, {self.weight_kind}"], [str(len(self.folds))]

    def _widened(self, wider: Encoding) -> list[Moments]:
        """A level that these rows lack is a column that is zero in all of them, like the slot for a new level."""
        if wider == self.encoding:
            return self.folds
        sources = np.full(wider.width + 1, self.encoding.width)
        for term, slots, own in zip(wider.terms, wider.slots, self.encoding.slots, strict=True):
            sizes = [len(self.encoding.levels[column]) + 1 for column in wider.categories(term)]
            for slot, levels in zip(slots, wider.combinations(term), strict=True):
                codes = [
                    size - 1 if level is None else self.encoding.code(column, level)
                    for (column, level), size in zip(levels.items(), sizes, strict=True)
                ]
                sources[slot] = own[int(np.ravel_multi_index(codes, sizes)) if codes else 0]
        return [fold.select(sources) for fold in self.folds]


def reduce_table(data: Any, formula: str | None, given: MomentOptions) -> tuple[Reduced, Provenance]:
    options = ModelOptions(**vars(given))
    scan, specification = open_and_specify(data, formula, options)

    def reduced(scan: Scan) -> Reduced:
        dataset = Dataset(scan, specification, options)
        if dataset.learns_numbers or dataset.formula.target.steps:
            raise OptionError(
                "Moments cannot hold imputed values, a fitted boxcox() or a transformed target: those need the rows."
            )
        learned = dataset.learn()
        rows = dataset.rows(learned.encoding)
        folds = rows.reduce(Pass.first(rows.shape, dataset.part_count).refined(rows.shape), merge_partwise)
        readings = {name: dataset.reader.readings[name] for name in dataset.specification.features}
        bases = {
            column: level
            for column, level in dataset.formula.categories.items()
            if level is not None and column in readings
        }
        weights = dataset.specification.roles.get("weights")
        return Reduced(
            learned.encoding,
            readings,
            dataset.formula.intercept,
            bases,
            weights,
            options.weight_kind,
            learned.tally,
            folds,
        )

    rehearse(scan, reduced)
    return reduced(scan), Provenance(tuple(scan.table.paths), scan.table.frame_kind)


def fit_reduced(reduced: Reduced, options: ModelOptions) -> tuple[Result, frozenset[int]]:
    """The result, and its rare slots."""
    check_penalty(options)
    encoding, tally, folds, by_frequency = (
        reduced.encoding,
        reduced.tally,
        reduced.folds,
        reduced.weight_kind == "frequency",
    )
    baselines = {
        column: settle(tally.levels[column,], encoding.case_sensitive, by_frequency)[1] for column in encoding.levels
    }
    baselines |= {
        column: find_level(column, level, encoding.levels[column], encoding.case_sensitive)
        for column, level in reduced.bases.items()
    }
    problem = Problem(
        Learned(encoding, baselines, tally), reduced.intercept, replace(options, weight_kind=reduced.weight_kind)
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
    lines = {"train": dict.fromkeys(tuner.training, (estimate.line, everything)), "cv": fold_lines(tuner)}
    scores = {name: reduce(Score.merge, scorer.score(own).values()) for name, own in lines.items() if own}

    design = make_design(problem, estimate, reduced.readings, reduced.weights)
    observations, uncertainty = estimate.moments.total_weight if by_frequency else estimate.moments.rows, None
    is_plain = not (options.penalty or options.positive)
    if is_plain and (fit := estimate.factorisation):
        uncertainty = classical(
            unit_uncertainty(estimate.moments, fit, reduced.intercept, observations), float(fit.residual_sums[0])
        )
    log_weights = 0.0 if by_frequency else tally.log_weights
    inference = Inference(
        design, estimate, "classical" if is_plain else None, uncertainty, observations, log_weights, options.seed
    )
    (terms, about_shares), metrics = term_by_term(inference), metric_table(scores, reduced.intercept, len(lines["cv"]))
    findings: list[Finding] = [
        *redundancy_findings(design, estimate),
        *score_findings(scores, len(design.slots) + 1, not is_plain),
    ]
    findings += [
        Finding("not_converged", shortfall) for shortfall in [estimate.shortfall or tuner.shortfall] if shortfall
    ]
    findings.append(
        note(
            "from_moments",
            "Fitted from moments, without the rows: no checks, MAE, robust errors or conformal intervals.",
        )
    )
    summary = Summary(
        {"read": tally.read, "used": tally.used, "dropped": tally.read - tally.used},
        coefficient_table(design, estimate, uncertainty, options.confidence, inference.inflation()),
        metrics,
        findings,
        options.confidence,
        inference.std_errors,
        terms,
        whole_fit(inference) | about_shares,
        {"column": reduced.weights, "kind": reduced.weight_kind} if reduced.weights else None,
        penalty_record(tuner, estimate, design),
    )
    return Result(
        design, estimate.line.intercept, estimate.line.slopes[estimate.slots], uncertainty, None, summary
    ), rare_slots(problem.learned)
