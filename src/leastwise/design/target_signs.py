"""A power of the target is undone by a root, which gives no negative value back."""

import numpy as np

from leastwise.design.terms import Factor
from leastwise.design.training_summary import TrainingSummary
from leastwise.errors import DataError


def check_target_signs(target: Factor, summary: TrainingSummary) -> None:
    """Refuse a power of negative values, since predictions and errors would lose their sign."""
    for count in range(len(target.outcome.steps), len(target.steps)):
        base = target.up_to(count)
        if target.steps[count].function != "power" or not base.is_simple or base.is_learned:
            continue
        values = summary.ranges[target.column]
        with np.errstate(all="ignore"):  # a value outside a domain has an error of its own
            lowest = base.apply(np.array([values.low, values.high])).min()
        if lowest < 0:
            raise DataError(
                f"The target {target.name()} cannot be turned back into {target.column}, because "
                f"{base.spoken_name} goes down to {lowest:g}.\n"
                "Shift it above 0, or write the power as a product, as in I(y * y), which is "
                "predicted as it stands."
            )
