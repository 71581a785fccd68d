"""An outlier drags the effects of its levels, so their other rows seem to be outliers too."""

import math
from collections.abc import Iterator
from dataclasses import replace

from leastwise.core.arrays import EPSILON
from leastwise.design.model_matrix import Design
from leastwise.diagnostics.outliers import check_outliers
from leastwise.diagnostics.residuals import Residuals
from leastwise.diagnostics.suspects import Suspect, Suspects
from leastwise.findings import Finding

TIED = 1e-6  # relative, between the sizes of the two rows of a level


def check_outliers_within(
    suspects: Suspects, bound: float, design: Design, residuals: Residuals
) -> Iterator[Finding]:
    """Only the rows that would be beyond the bound if no further row had dragged their effects."""
    kept: list[Suspect] = []
    has_pair = False
    for row in suspects.worst:
        pulls = [_pull(further, row) for further in kept]
        is_twin = any(math.isclose(pull, row.size, rel_tol=TIED) for pull in pulls)
        has_pair = has_pair or is_twin
        if is_twin or row.size - sum(pulls) > bound or not any(pulls):
            kept.append(row)
    unexamined = suspects.count - len(suspects.worst)
    outliers = Suspects(count=len(kept) + unexamined, worst=kept)
    for finding in check_outliers(outliers, Suspects(), design, residuals):
        if has_pair:
            doubt = "In a level with only two rows both are named, since either may be at fault."
            finding = replace(finding, message=f"{finding.message} {doubt}")
        yield finding


def _pull(further: Suspect, row: Suspect) -> float:
    """How much of a row's studentised residual a further one explains, by the levels they share.

    With shares a and b of a level's weight, two residuals correlate at −√(ab / ((1 − a)(1 − b))).
    """
    correlation = sum(
        math.sqrt(ours.share * theirs.share / max((1 - ours.share) * (1 - theirs.share), EPSILON))
        for ours, theirs in zip(further.levels, row.levels, strict=True)
        if ours.code == theirs.code
    )
    return further.size * min(correlation, 1.0)
