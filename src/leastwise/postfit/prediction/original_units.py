"""Predictions of a transformed target, in the column's own units."""

from collections.abc import Callable
from functools import partial

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.design.terms import Factor
from leastwise.errors import OptionError
from leastwise.postfit.fitted_statistic import what_is_predicted
from leastwise.postfit.prediction.notes import Notes
from leastwise.results import Result

ROUNDING = 1e-12  # of the fit's own sizes: a fitted value this near the range's end is within it

Restore = Callable[[Floats], Floats]


def choose_back_transform(result: Result, asked: str) -> Restore:
    """What turns a fitted value into the target's median or, by smearing, its mean."""
    target = result.encoding.target
    if asked == "mean" and result.summary.loss:
        raise OptionError(
            f"--back-transform mean cannot be used with a model of {what_is_predicted(result)}, "
            "which says nothing of the mean. Leave it out, or fit by least squares."
        )
    if asked == "median" or not target.is_transformed:
        return target.restore
    if result.smearing is None:
        raise OptionError(
            "--back-transform mean needs a summary of the residuals, which this model lacks: "
            "an earlier release saved it. Fit it again, or use median."
        )
    return partial(result.smearing.means, restore=target.restore)


def in_original_units(
    columns: dict[str, Floats], target: Factor, back_transform: Restore, interval_kind: str | None
) -> dict[str, Floats]:
    """The prediction and any limits, with the transform undone.

    Limits for a new row are quantiles, and stay so. Limits for the mean go with the prediction.
    """
    restore_limit = back_transform if interval_kind == "mean" else target.restore
    restored = {
        name: back_transform(values) if name == "prediction" else restore_limit(values)
        for name, values in columns.items()
    }
    if target.is_reversed and "lower" in restored:
        return restored | {"lower": restored["upper"], "upper": restored["lower"]}
    return restored


def flag_beyond_range(
    fitted: dict[str, Floats],
    restored: dict[str, Floats],
    target: Factor,
    size: Floats | float,
    notes: Notes,
) -> None:
    """Note the fitted values that no target could have, and blank what says nothing of one.

    `size` is that of the fit's own figures, which sets what may be rounding.
    """
    slack = ROUNDING * size
    is_beyond = _is_beyond_range(fitted["prediction"], target, slack)
    notes.add(is_beyond, "the fit has left the range of the target's transform")

    is_infinite = np.isinf(restored["prediction"])
    notes.add(
        is_infinite & ~is_beyond, "the prediction is beyond the range of the target's transform"
    )
    restored["prediction"][is_infinite] = np.nan

    if "lower" in fitted:
        is_collapsed = is_beyond & _is_beyond_range(fitted["lower"], target, slack)
        is_collapsed &= _is_beyond_range(fitted["upper"], target, slack)
        notes.add(is_collapsed, "no interval: all of it is outside that range")
        restored["lower"][is_collapsed] = np.nan
        restored["upper"][is_collapsed] = np.nan


def _is_beyond_range(values: Floats, target: Factor, slack: Floats | float) -> Mask:
    return target.is_beyond_range(values - slack) & target.is_beyond_range(values + slack)
