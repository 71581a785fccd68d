"""Influence: does one row move the coefficients by more than their uncertainty?"""

from collections.abc import Iterator

from leastwise.core.arrays import Floats, Mask
from leastwise.core.double_double import rounded
from leastwise.core.moments import ColumnMoments
from leastwise.design.model_matrix import Design
from leastwise.design.training_summary import ColumnRange
from leastwise.diagnostics.suspects import Suspects, where_checked
from leastwise.findings import Finding
from leastwise.support.wording import figure

INFLUENTIAL = 1.0  # as Cook's distance
LEAST_RESIDUAL = 2.0  # studentised: a far row that agrees with the others does no harm
FAR = 8.0  # standard deviations from a column's mean
MOST_COLUMNS = 200  # past this, every row's leverage costs more than the fit


def cooks_distance(studentised: Floats, leverages: Floats, coefficients: int) -> Floats:
    """How far leaving out each row would move the fit: r² h / (p (1 − h)) (Cook, 1977)."""
    return studentised**2 * leverages / (1 - leverages) / max(1, coefficients)


def is_influential(distances: Floats, studentised: Floats) -> Mask:
    return (distances > INFLUENTIAL) & (studentised > LEAST_RESIDUAL)


def needs_every_leverage(
    design: Design, moments: ColumnMoments, ranges: dict[str, ColumnRange]
) -> bool:
    """Among many rows, only one that is extreme in some column can have a high leverage."""
    if moments.width > MOST_COLUMNS:
        return False
    means = rounded(moments.mean)
    deviations = moments.deviations
    for term, slopes in zip(design.encoding.terms, design.members, strict=True):
        if not design.encoding.is_numeric(term):
            continue
        if len(term) > 1 or term[0].steps:  # its range is not known
            return True
        values = ranges[term[0].column]
        mean = means[slopes[0]]
        if max(values.high - mean, mean - values.low) > FAR * deviations[slopes[0]]:
            return True
    return False


def check_influence(influential: Suspects, saw_all_rows: bool) -> Iterator[Finding]:
    if not influential.count:
        return
    largest = influential.worst[0].size
    message = (
        f"Influential{where_checked(saw_all_rows)}: {influential.named()}. Cook's distance reaches "
        f"{figure(largest, 2)}, so one row moves the coefficients by more than their uncertainty. "
        "Check it, and fit again without it."
    )
    evidence = {"count": influential.count, "cooks_distance": largest}
    yield Finding("influential", message, evidence=evidence, rows=influential.numbers)
