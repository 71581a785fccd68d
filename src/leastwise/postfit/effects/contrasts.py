"""The difference between each pair of adjusted means, allowing for how many pairs there are."""

from typing import get_args

import numpy as np
import polars as pl

from leastwise.core.arrays import Integers
from leastwise.errors import OptionError
from leastwise.inference.multiplicity import adjust_pairs
from leastwise.options import Adjustment
from leastwise.postfit.combinations import RowEstimates
from leastwise.postfit.effects.choices import At, Names, check_count
from leastwise.postfit.effects.estimates import (
    estimate_matrix_rows,
    note_far_values,
    table_of,
)
from leastwise.postfit.effects.groups import labels_of
from leastwise.postfit.effects.keys import key_columns, key_texts
from leastwise.postfit.effects.means import ReferenceGrid
from leastwise.postfit.effects.population import Population
from leastwise.support.arguments import check_choice
from leastwise.support.wording import listed


def pairwise_contrasts(
    population: Population,
    names: Names,
    adjustment: Adjustment = "tukey",
    by: Names | None = None,
    at: At | None = None,
) -> pl.DataFrame:
    """A row for each pair within each family: the earlier level's mean less the later one's."""
    check_choice("adjust", adjustment, get_args(Adjustment))
    result = population.result
    encoding = result.encoding
    grid = ReferenceGrid.of(population, names, by, at, for_differences=True)
    count = len(grid.cells)
    if count == 1:
        raise OptionError(f"There is only one level of {listed(grid.compared)}, and so no pair.")
    check_count(result.design, len(grid.families) * count * (count - 1) // 2, "pairs")
    pairs = np.column_stack(np.triu_indices(count, 1))

    means = grid.rows().reshape(len(grid.families), count, encoding.width)
    with np.errstate(invalid="ignore"):
        differences = (means[:, pairs[:, 0]] - means[:, pairs[:, 1]]).reshape(-1, encoding.width)
    found = estimate_matrix_rows(result, differences, with_intercept=False)
    found = _adjusted(found, pairs, adjustment, result.summary.confidence)
    families = [family for family in grid.families for _ in pairs]
    found = note_far_values(result, found, families)

    keys = key_columns(grid.dividing, [labels_of(result.design, family) for family in families])
    contrasts = _names_of_pairs(grid, pairs) * len(grid.families)
    return table_of(result, keys, found, contrasts)


def _adjusted(
    found: RowEstimates, pairs: Integers, adjustment: Adjustment, level: float
) -> RowEstimates:
    """Each family by itself."""
    t_values = found.t_values.reshape(-1, len(pairs))
    freedom = found.freedoms.reshape(t_values.shape)
    adjusted = adjust_pairs(adjustment, t_values, freedom, pairs, level)
    margins = adjusted.critical_values.ravel() * found.std_errors
    return found._replace(
        p_values=adjusted.p_values.ravel(),
        lows=found.estimates - margins,
        highs=found.estimates + margins,
    )


def _names_of_pairs(grid: ReferenceGrid, pairs: Integers) -> list[str]:
    design = grid.population.result.design
    texts = key_texts(grid.compared, [labels_of(design, cell) for cell in grid.cells])
    names = [" ".join(parts) for parts in texts]
    return [f"{names[first]} - {names[second]}" for first, second in pairs]
