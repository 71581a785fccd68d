"""What all the checks ask of their evidence. Each also asks for a size that matters."""

import math

from scipy import special

ALARM_RATE = 0.005  # of each check on clean data, after allowing for how many things it tries
FEWEST_ROWS = 30  # for a check on the pattern of the residuals


def correlation_margin(rows: float, tries: int = 1) -> float:
    """How far chance can move atanh of a correlation one way, at the alarm rate (Fisher's z)."""
    if rows <= 3:
        return math.inf
    return float(-special.ndtri(ALARM_RATE / tries) / math.sqrt(rows - 3))
