"""Back substitution, a few rows at a time, so that a large triangle is never copied."""

import numpy as np

from leastwise.core.arrays import Floats

PANEL_ROWS = 96  # so few that NumPy's general solver costs nothing, and SciPy need not be loaded


def solve_upper(triangle: Floats, values: Floats) -> Floats:
    """triangle⁻¹ @ values, for an upper triangle."""
    solution = np.empty(values.shape)
    for first in reversed(range(0, len(triangle), PANEL_ROWS)):
        panel = slice(first, first + PANEL_ROWS)
        remainder = values[panel] - triangle[panel, panel.stop :] @ solution[panel.stop :]
        solution[panel] = np.linalg.solve(triangle[panel, panel], remainder)
    return solution
