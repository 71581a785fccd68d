"""Codes for missing: is a column's extreme a value like -999, far from all its others?"""

from collections.abc import Iterator

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.design.model_matrix import Design
from leastwise.design.training_summary import ColumnRange
from leastwise.diagnostics.plain_columns import plain_columns
from leastwise.diagnostics.residuals import Residuals
from leastwise.findings import Finding
from leastwise.support.wording import quoted

STRINGS_OF_NINES = {
    sign * float("9" * digits + decimals)
    for sign in (1, -1)
    for digits in range(2, 10)
    for decimals in ("", ".9", ".99")
}
MISSING_CODES = STRINGS_OF_NINES | {-9.0, -888.0, 888.0, -998.0, 998.0, -32768.0}
PLAUSIBLE_NEGATIVE = -9  # this code may well be a real value, even as the only negative one


def check_missing_codes(
    design: Design, ranges: dict[str, ColumnRange], residuals: Residuals
) -> Iterator[Finding]:
    target = design.encoding.target
    slopes = plain_columns(design)
    targets = [] if target.outcome.steps else [target.column]
    for column in [*slopes, *targets]:
        for code in MISSING_CODES & {ranges[column].low, ranges[column].high}:
            if column in slopes:
                values = residuals.features[:, slopes[column]]
            else:
                values = target.restore(residuals.targets)
            is_code = np.isclose(values, code)
            if not _stands_apart(code, np.unique(values[~is_code])):
                continue
            message = (
                f"{quoted(column)} holds {code:.10g}, far from its other values. "
                f"If that is a code for missing, use --na={code:.10g}."
            )
            share = max(float(is_code.mean()), 1 / residuals.sample.table_rows)
            evidence = {"code": code, "share": share}
            yield Finding("missing_code", message, terms=(column,), evidence=evidence)


def _stands_apart(code: float, others: Floats) -> bool:
    """Whether it is further from the others than they span, or the only negative value."""
    if len(others) <= 2:
        return False
    is_far = np.abs(others - code).min() > np.ptp(others)
    return bool(is_far or (code < PLAUSIBLE_NEGATIVE and others.min() >= 0))
