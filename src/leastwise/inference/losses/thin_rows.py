"""Finding the rows that are too few for the coefficients that they decide."""

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.compact_rows import as_matrix
from leastwise.core.row_lengths import squared_lengths
from leastwise.inference.losses.equations import SINGULAR, LossEquations, Spectrum
from leastwise.inference.losses.fitted_rows import Noise, cross_products
from leastwise.inference.reliance import MOST_KEPT_CELLS
from leastwise.inference.thin import ThinRows

ROUNDING = 1e-7  # of a leverage, or of a share of one


def find_thin_rows(equations: LossEquations, sample: Block) -> ThinRows | None:
    """No pass is needed if the sample's other rows are enough to estimate every coefficient."""
    bread = equations.bread
    width = bread.root.shape[1]
    least = max(equations.thin_leverage, width**2 / MOST_KEPT_CELLS) * (1 - ROUNDING)
    sampled = equations.whitened(equations.rows.noise(sample))
    light = sampled[squared_lengths(sampled) < least]
    if (Spectrum.of(light.T @ light, bread).values > SINGULAR).all():
        return None

    def heavy_rows(noise: Noise) -> Floats:
        """Each with its number of copies last."""
        whitened = equations.whitened(noise)
        is_heavy = squared_lengths(whitened) >= least
        copies = noise.counted(np.ones(len(whitened)))
        return np.column_stack([whitened[is_heavy], copies[is_heavy]])

    heavy = equations.rows.total(heavy_rows, lambda first, later: np.vstack([first, later]))
    rows = heavy[:, :-1]
    copies = heavy[:, -1]
    held = Spectrum.of(cross_products(rows, copies), bread)
    own = held.vectors[:, held.values > 1 - ROUNDING]  # the directions that no other row has
    if not own.size:
        return None
    root = as_matrix(bread.root)
    return ThinRows(bread_root=root, rows=rows @ own @ own.T, copies=copies, leverage=least)
