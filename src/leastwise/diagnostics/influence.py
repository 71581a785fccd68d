"""Influence: does one row move the coefficients by more than their uncertainty?"""

from collections.abc import Iterator

from scipy import special

from leastwise.core.arrays import Floats, Mask
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.double_double import rounded
from leastwise.design.model_matrix import Design
from leastwise.design.training_summary import ColumnRange
from leastwise.diagnostics.outliers import externally_studentised
from leastwise.diagnostics.plain_columns import plain_columns
from leastwise.diagnostics.suspects import Suspects
from leastwise.diagnostics.thresholds import ALARM_RATE
from leastwise.findings import Finding
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.support.wording import figure

INFLUENTIAL = 1.0  # as Cook's distance
INFLUENCE_RATE = 0.6 * ALARM_RATE  # the rest is for `levers`
HIGH_LEVERAGE = 0.5  # a row with less is only an outlier, unless it has:
TIMES_MEAN_LEVERAGE = 10
DOMINANT = 0.1  # of a column's sum of squares
FAR = 8.0  # standard deviations from a column's mean
MOST_COLUMNS = 200  # past this, every row's leverage costs more than the fit


def cooks_distance(studentised: Floats, leverages: Floats, coefficients: int) -> Floats:
    """How far leaving out each row would move the fit: r² h / (p (1 − h)) (Cook, 1977)."""
    return studentised**2 * leverages / (1 - leverages) / max(1, coefficients)


def is_influential(studentised: Floats, leverages: Floats, equations: EstimatingEquations) -> Mask:
    """The rows that are far in their features, that move the fit, and that the others contradict.

    Among a few rows, one often has a large Cook's distance by chance. So its externally
    studentised residual must be significant too, at a share of the rate in proportion to its
    leverage: the leverages sum to the rank.
    """
    rank = max(1, equations.bread.rank)
    freedom = equations.degrees_of_freedom
    is_far = leverages > min(HIGH_LEVERAGE, TIMES_MEAN_LEVERAGE * rank / equations.observations)
    is_flagged = is_far & (cooks_distance(studentised, leverages, rank) > INFLUENTIAL)
    external = externally_studentised(studentised[is_flagged], freedom)
    p_values = 2 * special.stdtr(freedom - 1, -external)
    is_flagged[is_flagged] = p_values < INFLUENCE_RATE * leverages[is_flagged] / rank
    return is_flagged


def has_dominant_row(
    design: Design, moments: ColumnMoments, ranges: dict[str, ColumnRange]
) -> bool:
    """Whether one row, the furthest in a plain column, has much of that column's variation."""
    return max(_reaches(design, moments, ranges), default=0) ** 2 > DOMINANT * moments.rows


def is_flag_for_one_row(values: ColumnRange) -> bool:
    return (values.low, values.high, values.nonzero) == (0, 1, 1)


def _reaches(design: Design, moments: ColumnMoments, ranges: dict[str, ColumnRange]) -> list[float]:
    """For each plain column, how many standard deviations its furthest value is from its mean."""
    means = rounded(moments.mean)
    deviations = moments.deviations
    return [
        max(ranges[column].high - means[slope], means[slope] - ranges[column].low)
        / deviations[slope]
        for column, slope in plain_columns(design).items()
        if deviations[slope] and not is_flag_for_one_row(ranges[column])
    ]


def needs_every_leverage(
    design: Design, moments: ColumnMoments, ranges: dict[str, ColumnRange]
) -> bool:
    """Among many rows, only one that is extreme in some column can have a high leverage."""
    if moments.width > MOST_COLUMNS:
        return False
    numeric_terms = sum(map(design.encoding.is_numeric, design.encoding.terms))
    if numeric_terms > len(plain_columns(design)):  # the others' ranges are not known
        return True
    return max(_reaches(design, moments, ranges), default=0) > FAR


def check_influence(influential: Suspects) -> Iterator[Finding]:
    if not influential.count:
        return
    largest = influential.worst[0].size
    message = (
        f"Influential: {influential.named()}. Cook's distance reaches "
        f"{figure(largest, 2)}, so one row moves the coefficients by more than their uncertainty. "
        "Check it, and fit again without it."
    )
    evidence = {"count": influential.count, "cooks_distance": largest}
    yield Finding("influential", message, evidence=evidence, rows=influential.numbers)
