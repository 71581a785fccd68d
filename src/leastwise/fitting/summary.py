"""An estimate and its scores, as the figures and findings that a reader sees."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.double_double import rounded
from leastwise.design.model_matrix import INTERCEPT, Design
from leastwise.design.training_summary import far_limits
from leastwise.findings import Finding, note
from leastwise.fitting.problem import Estimate, Problem
from leastwise.fitting.tuning import Tuner
from leastwise.inference.covariance import Covariance
from leastwise.inference.scores import Score
from leastwise.results import CoefficientRow, Figures
from leastwise.support.wording import counted, figure
from leastwise.tables.cells.column_types import ColumnType

MAX_RELATIONS = 10


def defined(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def make_design(
    problem: Problem, estimate: Estimate, column_types: dict[str, ColumnType], weights: str | None
) -> Design:
    encoder, weights = (
        problem.encoder,
        weights if problem.options.weight_kind == "precision" else None,
    )
    return Design(
        encoder.encoding,
        column_types=column_types,
        intercept=problem.intercept,
        baselines=problem.baselines,
        matrix_columns=tuple(estimate.matrix_columns),
        unseen=tuple(np.flatnonzero(estimate.coefficients.unseen).tolist()),
        limits={
            column: far_limits(column_range)
            for column, column_range in encoder.summary.ranges.items()
            if column in column_types
        },
        weights=weights,
        na=problem.options.na,
        typical_weight=estimate.moments.total_weight / estimate.moments.rows if weights else 1.0,
    )


def penalty_record(tuner: Tuner, estimate: Estimate, design: Design) -> dict[str, Any] | None:
    problem, options = tuner.problem, tuner.problem.options
    if not (options.penalty or options.positive):
        return None
    record: dict[str, Any] = {
        "kind": options.penalty,
        "strength": estimate.strength,
        "l1_ratio": problem.l1_ratio,
        "positive": options.positive,
        "nonzero": int(np.count_nonzero(estimate.coefficients.slopes[estimate.matrix_columns])),
    }
    if problem.is_tuned:
        record["chosen_by"] = (
            "validation" if tuner.uses_validation_rows else options.strength or "cv"
        )
        record["path"] = tuner.record(design.names, estimate.moments.deviations[:-1])
    return record


def coefficient_table(
    design: Design,
    estimate: Estimate,
    covariance: Covariance | None,
    level: float,
    inflation: Floats | None,
) -> list[CoefficientRow]:
    coefficients, moments = estimate.coefficients, estimate.moments
    slopes = coefficients.slopes[estimate.matrix_columns]
    estimates = np.append(coefficients.intercept, np.where(estimate.kept, slopes, np.nan))
    standardised = estimates * np.append(1.0, moments.deviations[:-1])
    standardised[0] += rounded(moments.mean)[:-1] @ slopes
    errors = t_values = p_values = margins = np.full(len(estimates), np.nan)
    if covariance:
        errors = (
            np.append(np.sqrt(covariance.at_origin()), covariance.slope_errors()) + 0 * estimates
        )
        t_values = estimates / np.where(errors > 0, errors, np.nan)
        p_values, margins = covariance.p_values(t_values), covariance.critical_value(level) * errors
    vifs = np.append(np.nan, np.nan * slopes if inflation is None else inflation)
    columns = (
        estimates,
        errors,
        t_values,
        p_values,
        estimates - margins,
        estimates + margins,
        standardised,
        vifs,
    )
    table = zip([INTERCEPT, *design.names], np.column_stack(columns).tolist(), strict=True)
    return [CoefficientRow(name, *map(defined, figures)) for name, figures in table][
        not design.intercept :
    ]


def metric_table(scores: dict[str, Score], intercept: bool, folds: int) -> dict[str, Figures]:
    metrics: dict[str, Figures] = {}
    for name, score in scores.items():
        figures = {
            "rmse": score.rmse(),
            "r_squared": score.r_squared(),
            "baseline_rmse": score.baseline_rmse(),
        }
        metrics[name] = {key: defined(value) for key, value in figures.items()}
        metrics[name]["rows"] = score.target.rows
    if "cv" in metrics:
        metrics["cv"]["folds"] = folds
    if (
        not intercept
    ):  # as in R and statsmodels, a line through the origin is compared with predicting zero
        train, uncentred = metrics["train"], defined(scores["train"].r_squared(centred=False))
        train |= {
            "r_squared": uncentred,
            "r_squared_kind": "uncentred",
            "centred_r_squared": train["r_squared"],
        }
    return metrics


def redundancy_findings(design: Design, estimate: Estimate) -> Iterator[Finding]:
    """Each redundant term with its relation, such as total = u + v."""
    names = design.names
    mean, redundant = rounded(estimate.moments.mean)[:-1], np.flatnonzero(~estimate.kept)
    constants = (np.arange(len(names)) == at for at in redundant)
    relations: Any = estimate.factorisation.relations if estimate.factorisation else constants
    for at, relation in zip(redundant[:MAX_RELATIONS], relations, strict=False):
        others = [other for other in np.flatnonzero(relation) if other != at]
        constant = mean @ relation if design.intercept else 0.0
        if abs(constant) <= max(1e-9, 8 * estimate.moments.precision.max()) * (
            np.abs(mean) @ np.abs(relation)
        ):
            constant = 0.0
        pieces = [_signed(constant, "")] * bool(constant or not others) + [
            _signed(-relation[k], names[k]) for k in others
        ]
        shown = "".join(pieces[:8]) + (
            f" and {len(pieces) - 8} more terms" if len(pieces) > 8 else ""
        )
        equation = f"{names[at]} = " + (shown[3:] if shown[1] == "+" else "-" + shown[3:])
        yield Finding(
            "redundant",
            f"{equation}, so {names[at]} gets no estimate.",
            (names[at], *(names[k] for k in others)),
        )
    if rest := [names[at] for at in redundant[MAX_RELATIONS:]]:
        yield Finding(
            "redundant",
            f"{len(rest):,} more terms are redundant, and get no estimate.",
            tuple(rest),
        )


def _signed(number: float, name: str) -> str:
    size = f"{abs(number):.6g}"
    return (" - " if number < 0 else " + ") + (
        name if name and size == "1" else f"{size} {name}".strip()
    )


def score_findings(
    scores: dict[str, Score], coefficients: int, is_penalised: bool
) -> Iterator[Finding]:
    for name, score in scores.items():
        if score.unseen_rows:
            rows = counted(score.unseen_rows, "held-out row" if name == "cv" else f"{name} row")
            yield note(
                "unseen_levels",
                f"{rows} had a level that the training rows lacked, and got the mean effect.",
            )
    train, held = (
        scores["train"],
        scores.get("validation") or scores.get("cv") or scores.get("test"),
    )
    if not held or coefficients < 2 or not held.baseline_error:
        return
    errors = (
        f"{figure(train.rmse())} on the training rows but {figure(held.rmse())} on held-out rows"
    )
    advice = "fewer features or more rows" if is_penalised else "--penalty ridge, or fewer features"
    if not held.squared_error < held.baseline_error:
        if (train.r_squared() or 0) > 0.1:
            verdict = (
                f"The model overfits: its RMSE is {errors}, no better than predicting the mean"
            )
            yield Finding(
                "overfitting", f"{verdict} ({figure(held.baseline_rmse())}). Try {advice}."
            )
        else:
            verdict = (
                "The model underfits: on held-out rows it does no better than predicting the mean"
            )
            yield Finding("underfitting", f"{verdict}. Try other features, products or transforms.")
    elif held.rmse() > 1.5 * train.rmse() and held.squared_error > 1e-20 * held.baseline_error:
        yield Finding("overfitting", f"The model overfits: its RMSE is {errors}. Try {advice}.")
