"""How far a fit must single out a row, or a few, to give them away."""

from leastwise.design.rare_columns import FEWEST_ROWS

# At a leverage of h, a row can be worked out to about √(1 − h) of each column's deviation.
TELLING_LEVERAGE = 0.98
LARGEST_GROUP = FEWEST_ROWS - 1  # the mean of more rows gives none of them away
LEAST_FREEDOM_FOR_GROUPS = 2 * FEWEST_ROWS  # with less, any few rows share a combination
ROUNDING = 1e-6  # of a leverage, or of a combination that is about 1 in its own rows
LEAST_IN_GROUP = 1 / LARGEST_GROUP - ROUNDING  # some row of a telling group has this leverage
