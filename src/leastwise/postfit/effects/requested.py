"""What `fit --effects` and `--contrasts` ask for, as a part of the result."""

from collections.abc import Sequence
from dataclasses import replace

from leastwise.design.dataset import Dataset
from leastwise.postfit.effects.choices import find_variable
from leastwise.postfit.effects.contrasts import pairwise_contrasts
from leastwise.postfit.effects.means import adjusted_means
from leastwise.postfit.effects.population import Population
from leastwise.postfit.effects.slopes import average_effects
from leastwise.results import ContrastRow, MeanRow, Result


def with_effects(
    result: Result, dataset: Dataset | None, effects: Sequence[str], contrasts: Sequence[str]
) -> Result:
    """The result, with these variables' average effects and these categories' means and pairs."""
    population = Population(result, dataset)
    effect_rows: list[ContrastRow] = []
    for variable in dict.fromkeys(find_variable(result.design, name) for name in effects):
        rows = average_effects(population, variable).iter_rows(named=True)
        effect_rows += [ContrastRow(variable=variable, **row) for row in rows]

    mean_rows: list[MeanRow] = []
    contrast_rows: list[ContrastRow] = []
    for variable in dict.fromkeys(find_variable(result.design, name) for name in contrasts):
        rows = pairwise_contrasts(population, variable).iter_rows(named=True)
        contrast_rows += [ContrastRow(variable=variable, **row) for row in rows]
        if result.design.absorbed:  # which leave only the differences
            continue
        means = adjusted_means(population, variable)
        figures = means.drop(means.columns[0]).iter_rows(named=True)
        for level, row in zip(means.to_series(), figures, strict=True):
            mean_rows.append(MeanRow(variable=variable, level=str(level), **row))
    summary = replace(result.summary, effects=effect_rows, means=mean_rows, contrasts=contrast_rows)
    return replace(result, summary=summary)
