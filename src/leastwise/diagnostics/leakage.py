"""Leakage: is one feature all but a copy of the target?"""

from collections.abc import Iterator

import numpy as np

from leastwise.core.double_double import rounded
from leastwise.core.moments import DenseMoments
from leastwise.design.model_matrix import Design
from leastwise.diagnostics.plain_columns import plain_columns
from leastwise.findings import Finding
from leastwise.support.wording import quoted

NEARLY_EQUAL = 0.99  # as R²


def check_leakage(design: Design, moments: DenseMoments) -> Iterator[Finding]:
    if len(design.encoding.terms) < 2:  # a lone feature that fits so well is a calibration
        return
    lengths = np.sqrt(moments.sums_of_squares)
    scales = lengths * lengths[-1]
    correlations = rounded(moments.cross)[-1] / np.where(scales > 0, scales, np.inf)
    for column, slope in plain_columns(design).items():
        correlation = float(correlations[slope])
        if correlation**2 > NEARLY_EQUAL:
            message = (
                f"{quoted(column)} all but equals the target: their correlation is "
                f"{correlation:.4f}. If it is computed from the target, or is not known when "
                f"predicting, use --drop {quoted(column)}."
            )
            evidence = {"correlation": correlation}
            yield Finding("leakage", message, terms=(column,), evidence=evidence)
