"""Leakage: is one feature all but a copy of the target?"""

import math
from collections.abc import Iterator

import numpy as np

from leastwise.core.moments import DenseMoments
from leastwise.design.model_matrix import Design
from leastwise.diagnostics.plain_columns import plain_columns
from leastwise.diagnostics.thresholds import correlation_margin
from leastwise.findings import Finding
from leastwise.support.wording import quoted

NEARLY_EQUAL = 0.99  # as R², which the rows must show to be exceeded


def check_leakage(design: Design, moments: DenseMoments) -> Iterator[Finding]:
    if len(design.encoding.variables) < 2:  # a lone feature that fits so well is a calibration
        return
    lengths = np.sqrt(moments.sums_of_squares)
    scales = lengths * lengths[-1]
    with_target = moments.cross_columns(moments.width - 1)[:, 0]
    correlations = with_target / np.where(scales > 0, scales, np.inf)
    # What is past cannot leak, however much a series resembles its own lag.
    lags = [name for name, one in design.derived.definitions.items() if one.function == "lag"]
    columns = {name: at for name, at in plain_columns(design).items() if name not in lags}
    margin = correlation_margin(moments.rows, tries=max(len(columns), 1))
    least_correlation = math.tanh(math.atanh(NEARLY_EQUAL**0.5) + margin)
    proviso = ", apart from the absorbed effects" if design.absorbed else ""
    for column, slope in columns.items():
        correlation = float(correlations[slope])
        if min(abs(correlation), 1.0) > least_correlation:
            message = (
                f"{quoted(column)} all but equals the target{proviso}: their correlation is "
                f"{correlation:.4f}. If it is computed from the target, or is not known when "
                f"predicting, use --drop {quoted(column)}."
            )
            evidence = {"correlation": correlation}
            yield Finding("leakage", message, terms=(column,), evidence=evidence)
