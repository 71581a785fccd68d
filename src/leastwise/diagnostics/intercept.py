"""A missing intercept: would a constant lower the leave-one-out error of a model that has none?

A line that is held to the origin leaves a pattern in the residuals. That looks like a curve, a
product, uneven noise or autocorrelation, so those are not judged until the intercept is in.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.row_lengths import directions
from leastwise.design.model_matrix import Design
from leastwise.design.training_summary import ColumnRange
from leastwise.diagnostics.candidate_terms import curves, main_effects, products
from leastwise.diagnostics.linearity import (
    advice_to_try,
    can_try_terms,
    evidence_of,
    is_worthwhile,
    rows_to_try,
    start_trial,
    written_gain,
)
from leastwise.diagnostics.residuals import Residuals
from leastwise.diagnostics.thresholds import ALARM_RATE
from leastwise.findings import Finding
from leastwise.inference.added_terms import Improvement


class MissingIntercept(NamedTuple):
    improvement: Improvement
    has_penalty: bool  # the improvement is that of least squares
    rows_set_aside: int = 0  # the outliers, if they hid it


def find_missing_intercept(
    design: Design,
    residuals: Residuals,
    ranges: dict[str, ColumnRange],
    in_time: bool,
    *,
    tries_curves: bool = True,
) -> MissingIntercept | None:
    """None if the columns span a constant, or none is needed.

    A constant can also stand in for a curve that does pass through the origin. So it must still be
    needed beside each curve or product that the rows call for, if it `tries_curves`.
    """
    if design.intercept or not can_try_terms(residuals):
        return None
    rows = rows_to_try(residuals)
    columns = residuals.whitened if residuals.bread else residuals.features
    model = columns[rows].T
    constant = np.ones((1, model.shape[1]))

    def clear_gains(candidates: list[Floats], *beside: Floats) -> list[Improvement]:
        spanning = directions(np.vstack([model, *beside]))
        trial = start_trial(spanning.T, residuals, rows, in_time)
        significant = trial.significant(candidates, ALARM_RATE)
        return [one for one in significant if one.p_value < ALARM_RATE and is_worthwhile(one)]

    gains = clear_gains([constant])
    if not gains:
        return None
    found = MissingIntercept(improvement=gains[0], has_penalty=residuals.bread is None)
    if not tries_curves:
        return found
    effects = main_effects(design, residuals, rows)
    terms = [one.values for one in (*curves(effects, design, ranges), *products(effects, design))]
    needed = clear_gains(terms, constant) if terms else []
    if not all(clear_gains([constant], terms[one.candidate]) for one in needed):
        return None
    return found


def intercept_finding(found: MissingIntercept, design: Design, loss_flags: str = "") -> Finding:
    formula = replace(design, intercept=True).formula
    scope = "Outliers aside, the" if found.rows_set_aside else "The"
    proviso = "without the penalty, " if found.has_penalty else ""
    message = (
        f"{scope} rows call for an intercept, and the model has none: {proviso}adding one "
        f"{written_gain(found.improvement, design, loss_flags)}. Until then, curves and patterns "
        'in the noise cannot be judged. Leave out "- 1" or --no-intercept. '
        f"{advice_to_try(formula, loss_flags)}"
    )
    evidence = evidence_of(found.improvement, loss_flags)
    if found.rows_set_aside:
        evidence["rows_set_aside"] = found.rows_set_aside
    return Finding("missing_intercept", message, evidence=evidence, formula=formula)
