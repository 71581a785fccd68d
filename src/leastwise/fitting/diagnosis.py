"""Findings about the columns and the rows. Each gives its evidence, its size and a next step."""

from collections.abc import Iterator

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.design.model_matrix import Design
from leastwise.design.training_summary import ColumnRange
from leastwise.diagnostics.residuals import Residuals
from leastwise.findings import Finding
from leastwise.inference.inspection import Suspects
from leastwise.inference.noise import Autocorrelation, Heteroscedasticity
from leastwise.support.wording import counted, figure, listed, p_phrase, quoted

HIGH_VIF, NEARLY_EQUAL = 10.0, 0.99
MISSING_CODES = {
    sign * float(digits)
    for sign in (1, -1)
    for size in range(2, 10)
    for digits in ("9" * size, "9" * size + ".9", "9" * size + ".99")
}
MISSING_CODES |= {-9.0, -888.0, 888.0, -998.0, 998.0, -32768.0}
ROWS_NAMED = 20


def uneven_noise_finding(
    design: Design, found: Heteroscedasticity, driver: str | None, std_errors: str | None
) -> Finding:
    along = quoted(driver) if driver else "the fitted values"
    step = (
        "Standard errors allow for it."
        if std_errors not in (None, "classical")
        else "Use --std-errors hc3." * bool(std_errors)
    )
    advice = "" if design.encoding.target.steps else " A log target, or weights, may even it out."
    message = (
        f"The noise is uneven: its spread changes {found.ratio:.1f}-fold along "
        f"{along} ({p_phrase(found.p_value)}). {step}"
    )
    return Finding(
        "uneven_noise",
        message.strip() + advice,
        (driver,) if driver else (),
        evidence={"ratio": found.ratio, "p_value": found.p_value},
    )


def autocorrelation_finding(
    found: Autocorrelation, clock: str | None, std_errors: str | None, has_time_folds: bool
) -> Finding:
    message = (
        "The residuals are autocorrelated: neighbouring rows' correlate at "
        f"{found.value:.2f} ({p_phrase(found.p_value)})."
    )
    if std_errors == "hac":
        message += " Standard errors are HAC, to allow for it."
    elif std_errors:
        message += " If the rows are in time order, use --std-errors hac; if they come in groups, --cluster."
    if not has_time_folds:
        message += (
            f" Random folds may flatter a forecast: try --time {quoted(clock) if clock else 'COL'}."
        )
    return Finding(
        "autocorrelation",
        message,
        evidence={"autocorrelation": found.value, "p_value": found.p_value},
    )


def _plain_terms(design: Design) -> dict[int, str]:
    """The numeric columns that stand as terms by themselves, by their place among the coefficients."""
    terms = zip(design.encoding.terms, design.encoding.term_columns, design.members, strict=True)
    return {
        members[0]: term[0].column
        for term, matrix_columns, members in terms
        if len(matrix_columns) == len(term) == 1 and not term[0].steps
    }


def collinearity_findings(design: Design, inflation: Floats) -> Iterator[Finding]:
    """Powers and products are collinear with their own columns by construction, so those are passed over."""
    uses = [factor.column for term in design.encoding.terms for factor in term]
    high = {
        name: float(inflation[at])
        for at, name in _plain_terms(design).items()
        if inflation[at] > HIGH_VIF and uses.count(name) == 1
    }
    if names := sorted(high, key=lambda name: -high[name]):
        worst = high[names[0]]
        message = (
            f"Collinear: {listed(names)} can be largely predicted from the other "
            f"terms (VIF up to {figure(worst, 3)}), so "
            f"standard errors are up to {figure(worst**0.5, 2)} times as large. Predictions are sound; for separate "
            "effects, keep one of each such set, or use --penalty ridge."
        )
        yield Finding("collinearity", message, tuple(names), evidence=high)


def leak_findings(design: Design, correlations: Floats) -> Iterator[Finding]:
    for at, name in _plain_terms(design).items() if len(design.encoding.terms) > 1 else ():
        if correlations[at] ** 2 > NEARLY_EQUAL:
            message = (
                f"{quoted(name)} all but equals the target: their correlation is {correlations[at]:.4f}. If it is "
                f"computed from the target, or is not known when predicting, use --drop {quoted(name)}."
            )
            yield Finding(
                "leakage", message, (name,), evidence={"correlation": float(correlations[at])}
            )


def missing_code_findings(
    design: Design, ranges: dict[str, ColumnRange], residuals: Residuals
) -> Iterator[Finding]:
    """A column's extreme that is a string of nines, and lies far from all its other values."""
    target, places = design.encoding.target, {name: at for at, name in _plain_terms(design).items()}
    for name in [*places, target.column]:
        for code in MISSING_CODES & {ranges[name].low, ranges[name].high}:
            values = (
                residuals.features[:, places[name]]
                if name in places
                else target.restore(residuals.sample.block.targets[:, 0])
            )
            others = np.unique(values[~np.isclose(values, code)])
            if len(others) > 2 and (
                np.abs(others - code).min() > np.ptp(others) or code < -9 <= 0 <= others[0]
            ):
                message = (
                    f"{quoted(name)} holds {code:.10g}, far from its other values. If that is a code for missing, "
                    f"use --na={code:.10g}."
                )
                share = max(float(np.isclose(values, code).mean()), 1 / residuals.sample.table_rows)
                yield Finding(
                    "missing_code", message, (name,), evidence={"code": code, "share": share}
                )


def outlier_findings(
    design: Design, outliers: Suspects, influential: Suspects, residuals: Residuals, in_sample: bool
) -> Iterator[Finding]:
    where = " in the sample that was checked" * in_sample
    if outliers.count:
        message = (
            f"Outlying{where}: {_rows(outliers)}, up to {outliers.worst[0].size:.1f} standard deviations from the "
            f"fit.{_in_common(design, outliers, residuals)} Check for errors in the data."
        )
        yield Finding(
            "outliers",
            message,
            evidence={"count": outliers.count, "largest": outliers.worst[0].size},
            rows=_numbers(outliers),
        )
    if influential.count:
        message = (
            f"Influential{where}: {_rows(influential)}. Cook's distance reaches "
            f"{figure(influential.worst[0].size, 2)}, "
            "so one row moves the coefficients by more than their uncertainty. Check it, and fit again without it."
        )
        evidence = {"count": influential.count, "cooks_distance": influential.worst[0].size}
        yield Finding("influential", message, evidence=evidence, rows=_numbers(influential))


def _numbers(suspects: Suspects) -> tuple[int, ...]:
    return tuple(row.number for row in suspects.worst)


def _rows(suspects: Suspects) -> str:
    shown = suspects.worst[:ROWS_NAMED]
    by_file: dict[str, list[int]] = {}
    for row in shown:
        by_file.setdefault(row.label, []).append(row.number)
    places = "; ".join(
        ", ".join(map(str, sorted(numbers))) + (f" of {label}" if label else "")
        for label, numbers in by_file.items()
    )
    if suspects.count > len(shown):
        return f"{counted(suspects.count, 'row')}, of which the furthest are rows {places}"
    return f"row{'s' * (len(shown) > 1)} {places}"


def _in_common(design: Design, outliers: Suspects, residuals: Residuals) -> str:
    """A rare value that the furthest rows share is usually their cause."""
    block, best = residuals.sample.block, (2, "")
    for at, name in _plain_terms(design).items():
        column = design.matrix_columns[at] - block.sparse_width
        values = [row.values[column] for row in outliers.worst[: ROWS_NAMED * 2]]
        sharing = values.count(values[0])
        if (
            sharing > best[0]
            and np.mean(block.dense[:, column] == values[0]) < sharing / len(values) / 10
        ):
            best = sharing, f" Of the furthest, {sharing} have {name} = {values[0]:g}."
    return best[1]
