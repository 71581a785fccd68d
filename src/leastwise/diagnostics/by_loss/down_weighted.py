"""The rows that a Huber or MM fit gives little weight, and which of them are outliers.

Normal noise alone gives 18% of the rows less than Huber's full weight, and one in a hundred less
than half. So a light row is called an outlier only past the bound that least squares would use.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.identity import Identity
from leastwise.diagnostics.by_loss.scores import Scoring
from leastwise.diagnostics.suspects import MOST_KEPT, LightRows, Suspect, Suspects
from leastwise.figures import SET_ASIDE, DownWeighted, WeightedRow
from leastwise.findings import Finding

SIZES = np.linspace(0, 5, 5_001)  # in scales: among these is the one whose weight is a half


class WeightScreen(NamedTuple):
    """Finds a block's light rows."""

    scoring: Scoring
    bound: float  # in scales, past which a row is an outlier

    def __call__(self, block: Block, identity: Identity, residuals: Floats) -> LightRows:
        sizes = np.abs(self.scoring.in_scales(block, residuals))
        weights = self.scoring.loss.weight(sizes)
        rows = np.flatnonzero(weights < SET_ASIDE)
        # At a scale of zero the sizes are all infinite, and the residuals break the tie.
        furthest_first = np.lexsort([-np.abs(residuals[rows]), -sizes[rows]])
        furthest = []
        for row in rows[furthest_first[:MOST_KEPT]]:
            file, number = identity.place(row)
            record = WeightedRow(
                row=number,
                file=file or None,
                residual=float(residuals[row]),
                weight=float(weights[row]),
            )
            furthest.append((float(sizes[row]), record))
        outliers = int(np.count_nonzero(sizes[rows] > self.bound))
        return LightRows(count=len(rows), outliers=outliers, furthest=furthest)


def down_weighted_record(found: LightRows, scoring: Scoring, training_rows: int) -> DownWeighted:
    least_size = SIZES[np.argmax(scoring.loss.weight(SIZES) < SET_ASIDE)]
    return DownWeighted(
        count=found.count,
        expected=float(2 * special.ndtr(-least_size) * training_rows),
        outliers=found.outliers,
        rows=[row for _, row in found.furthest],
    )


def outlier_note(found: LightRows) -> Iterator[Finding]:
    """A note and no warning, since the fit has allowed for them."""
    if not found.outliers:
        return
    furthest = found.furthest[: found.outliers]
    suspects = [
        Suspect(size, file=row["file"] or "", number=row["row"], values=np.zeros(0))
        for size, row in furthest
    ]
    outliers = Suspects(count=found.outliers, worst=suspects)
    largest = suspects[0].size
    evidence: dict[str, float] = {"count": outliers.count}
    as_what = "outliers" if outliers.count > 1 else "an outlier"
    if np.isinf(largest):
        extent = "The other rows are fitted exactly."
        as_what = "off the fit"  # with no noise to judge by, they may be ordinary rows
    else:
        extent = f"{outliers.extent()} times the noise's scale from the fit."
        evidence["largest"] = largest
    action = "Set aside" if furthest[-1][1]["weight"] == 0 else "Down-weighted"
    message = f"{action} as {as_what}: {outliers.named()}. {extent}"
    yield Finding("outliers", message, level="note", evidence=evidence, rows=outliers.numbers)
