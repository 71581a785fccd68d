"""The terms that a model might lack, and the findings that suggest the best of them."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.design.model_matrix import Design
from leastwise.design.terms import Factor, quote_name
from leastwise.diagnostics.residuals import Residuals
from leastwise.findings import Finding
from leastwise.inference.shape import Improvement, Trial
from leastwise.support.wording import figure, p_phrase, quoted

MOST_ROWS, MOST_COLUMNS = 2_500, 400
MOST_CURVED, MOST_CROSSED, MOST_LEVELS = 60, 12, 12
LONGEST_FORMULA = 110


def can_check(residuals: Residuals) -> bool:
    return (
        residuals.unit is not None
        and len(residuals.matrix_columns) <= MOST_COLUMNS
        and len(residuals) >= len(residuals.matrix_columns) + 10
    )


def linearity_findings(design: Design, residuals: Residuals) -> Iterator[Finding]:
    """The best curved term and the best product, each if it lowers the leave-one-out error enough."""
    some = slice(None, None, -(-len(residuals) // MOST_ROWS))
    trial = Trial(residuals.spread[some], residuals.raw[some], residuals.weights[some])
    block, numeric = residuals.sample.block, {}
    categories: dict[Factor, Floats] = {}
    for term, matrix_columns in zip(
        design.encoding.terms, design.encoding.term_columns, strict=True
    ):
        if len(term) == 1 and len(matrix_columns) == 1:
            values = np.ascontiguousarray(
                block.dense[some, matrix_columns.start - block.sparse_width]
            )
            if deviation := values.std():
                numeric[term[0]] = (
                    abs(residuals.coefficients.slopes[matrix_columns.start]) * deviation,
                    values,
                    (values - values.mean()) / deviation,
                )
        elif len(term) == 1 and len(matrix_columns) <= MOST_LEVELS + 1 and len(categories) < 6:
            categories[term[0]] = residuals.features[some][
                :, design.members[design.encoding.terms.index(term)]
            ]
    strongest = sorted(numeric, key=lambda factor: -numeric[factor][0])

    curves: list[tuple[str, tuple[str, ...], Floats]] = []
    for factor in (factor for factor in strongest[:MOST_CURVED] if not factor.steps):
        (_, values, z), name = numeric[factor], quote_name(factor.column)
        curves += [
            (f"{name}^2", (factor.column,), squares := z * z),
            (f"powers({name}, 3)", (factor.column,), squares * z),
        ]
        if values.min() > 0 and design.column_types[factor.column].kind == "number":
            curves.append((f"log({name})", (factor.column,), np.log(values / values.mean())))
    if curves and (found := trial.best(np.array([column for *_, column in curves]), [])):
        curve, columns, _ = curves[found.candidate]
        yield _finding(
            "curvature",
            f"The relation with {quoted(columns[0])} is curved",
            design,
            curve,
            columns,
            found,
        )

    crossed = [factor for factor in numeric if factor in strongest[:MOST_CROSSED]]
    pairs = list(combinations(crossed, 2))
    singles = np.array([numeric[a][2] * numeric[b][2] for a, b in pairs]).reshape(
        len(pairs), len(trial.residuals)
    )
    mixed = [(category, factor) for category in categories for factor in strongest[:5]]
    if (pairs or mixed) and (
        found := trial.best(singles, [categories[c] * numeric[f][2][:, None] for c, f in mixed])
    ):
        a, b = (pairs + mixed)[found.candidate]
        claim = f"The slope of {quoted(b.name())} changes with {quoted(a.name())}"
        yield _finding(
            "interaction",
            claim,
            design,
            f"{a.name(True)}:{b.name(True)}",
            (a.column, b.column),
            found,
        )


def _finding(
    kind: str, claim: str, design: Design, term: str, columns: tuple[str, ...], found: Improvement
) -> Finding:
    formula, gain = f"{design.formula} + {term}", 1 - found.after / found.before
    step = f"Try: {formula}" if len(formula) <= LONGEST_FORMULA else "Try adding it to the formula."
    scale = f" of {design.encoding.target.name()}" if design.encoding.target.steps else ""
    message = (
        f"{claim}: adding {term} lowers the leave-one-out RMSE{scale} by {gain:.0%}, from {figure(found.before)} to "
        f"{figure(found.after)} ({p_phrase(found.p_value)}). {step}"
    )
    evidence = {
        "gain": gain,
        "rmse": found.before,
        "rmse_with_term": found.after,
        "p_value": found.p_value,
    }
    return Finding(kind, message, columns, evidence=evidence, formula=formula)
