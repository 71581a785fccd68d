"""Held-out errors of formulas of which some absorb effects, on the rows that all can predict."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from leastwise.design.absorbed.panel_rows import factors_by_size
from leastwise.fitting.methods.protocol import Method
from leastwise.fitting.pipeline import Examined
from leastwise.fitting.within.evaluation import Evaluator, HeldOutSet, thinning_for
from leastwise.fitting.within.scores import Scores


def score_together(
    models: Sequence[Examined], methods: Sequence[Method], cross_validates: bool
) -> list[dict[str, Scores]]:
    """For each model, its scores on the first set of held-out rows, if it has any.

    A model without effects is taken to have one, its intercept. With neither it gets no scores.
    """
    datasets = [model.data.dataset for model in models if model.data.dataset]
    panels = [dataset.panel for dataset in datasets if dataset.panel]
    factors = list(dict.fromkeys(one for panel in panels for one in factors_by_size(panel)))
    width = max(model.data.encoder.encoding.width for model in models)
    thinning = thinning_for(datasets[0], factors, width)

    found: dict[int, tuple[str, HeldOutSet]] = {}
    for at, model in enumerate(models):
        evaluator = Evaluator(methods[at], model.data, model.estimate, thinning)
        first = next(evaluator.held_out_sets(cross_validates), None)
        if first and len(first[1].predictions.rows) and model.data.intercept:
            found[at] = first
    alike = _on_shared_rows([one for _, one in found.values()])
    scores = {
        at: {name: one.scores(name)}
        for (at, (name, _)), one in zip(found.items(), alike, strict=False)
    }
    return [scores.get(at, {}) for at in range(len(models))]


def _on_shared_rows(sets: list[HeldOutSet]) -> list[HeldOutSet]:
    """In one order, in the batches of the model with the most units. Empty with no such rows."""
    if not sets:
        return []
    positions = [one.panel.sample.positions[one.predictions.rows] for one in sets]
    shared = reduce(np.intersect1d, positions)
    if not len(shared):
        return []
    narrowed = [
        one.predictions.take(np.intersect1d(own, shared, return_indices=True)[1])
        for one, own in zip(sets, positions, strict=True)
    ]
    finest = int(np.argmax([max(one.panel.factors.level_counts) for one in sets]))
    return [
        replace(
            one,
            panel=sets[finest].panel,
            predictions=predictions._replace(rows=narrowed[finest].rows),
            unscored_rows=one.unscored_rows + len(one.predictions.rows) - len(shared),
        )
        for one, predictions in zip(sets, narrowed, strict=True)
    ]
