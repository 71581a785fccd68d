"""Overfitting by the slopes alone.

An effect that was learned from a row or two makes the held-out error far larger than the training
error, whatever the slopes. It does the same to the effects alone, so within R² is free of it.
"""

from collections.abc import Iterator

from scipy import special

from leastwise.diagnostics.generalisation import EXPLAINS_LITTLE, OVERFITTING_RATIO
from leastwise.diagnostics.thresholds import ALARM_RATE
from leastwise.findings import Finding
from leastwise.inference.estimating_equations import EstimatingEquations


def check_overfitting(
    training: float, held_out: float | None, held_out_rows: int, equations: EstimatingEquations
) -> Iterator[Finding]:
    """From the within R² of the training rows and of the held-out ones."""
    freedom = equations.degrees_of_freedom
    if held_out is None or held_out >= 1 or training <= EXPLAINS_LITTLE or freedom <= 0:
        return
    ratio = 1.0 if held_out <= 0 else OVERFITTING_RATIO
    inverse = ratio**2 * (1 - training) / (1 - held_out)
    independent_share = 1 - equations.absorbed / equations.observations
    training_rows = equations.observations * independent_share
    if special.fdtr(training_rows, held_out_rows * independent_share, inverse) < ALARM_RATE:
        yield Finding(
            "overfitting",
            f"The slopes overfit: within R² is {training:.2f} on the training rows but "
            f"{held_out:z.2f} on held-out rows. Try fewer features or more rows.",
        )
