"""How well some rows of a panel were predicted, against the absorbed effects alone."""

import math
from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.design.absorbed.panel_rows import PanelRows
from leastwise.figures import Metrics, defined
from leastwise.fitting.within.rounds import Predictions
from leastwise.inference.held_out_gain import Departures, beats_mean
from leastwise.inference.held_out_gap import BatchErrors
from leastwise.tables.keys.integers import ranked

BATCHES = 199  # of units, whose rows share their noise. A prime falls in step with no pattern
FEWEST_BATCHES = 10  # with fewer units, the rows are dealt out instead
ROUNDING = 1e-20  # of the mean's squared error: if the effects leave less, they leave nothing


@dataclass(frozen=True, slots=True)
class Scores:
    """Of one set of rows."""

    metrics: Metrics  # in the target's own units
    within_r_squared: float | None  # on the fitted scale
    beats_effects: bool  # by more than chance
    by_batch: BatchErrors
    converged: bool  # the effects that the predictions came from

    @classmethod
    def of(cls, panel: PanelRows, predictions: Predictions, *, converged: bool) -> "Scores":
        weights = np.ones(len(predictions.rows))
        if panel.factors.weights is not None:
            weights = panel.factors.weights[predictions.rows]
        batches = _batches(panel, predictions.rows)

        def rmse(errors: Floats) -> float | None:
            return defined(math.sqrt(np.average(errors * errors, weights=weights)))

        def share_explained(of_model: Floats, of_effects: Floats) -> float | None:
            """Of the squared error that the effects alone leave."""
            return defined(1 - weights @ of_model**2 / (weights @ of_effects**2))

        errors = predictions.of_model
        with np.errstate(all="ignore"):
            left_by_mean = weights @ predictions.of_mean**2
            leaves_nothing = weights @ predictions.of_effects**2 <= ROUNDING * left_by_mean
            in_own_units = share_explained(errors, predictions.of_effects)
            as_fitted = share_explained(predictions.fitted_of_model, predictions.fitted_of_effects)
            metrics = Metrics(
                rmse=rmse(errors),
                r_squared=None if leaves_nothing else in_own_units,
                baseline_rmse=rmse(predictions.of_effects),
                rows=len(errors),
                r_squared_kind="within",
                mae=defined(np.average(np.abs(errors), weights=weights)),
                mean_rmse=rmse(predictions.of_mean),
            )
            by_batch = BatchErrors(
                losses=np.bincount(batches, weights * errors**2, BATCHES),
                weights=np.bincount(batches, weights, BATCHES),
                rows=len(errors),
            )
        return cls(
            metrics=metrics,
            within_r_squared=None if leaves_nothing else as_fitted,
            beats_effects=not leaves_nothing and _beats_effects(predictions, weights, batches),
            by_batch=by_batch,
            converged=converged,
        )


def _batches(panel: PanelRows, rows: Integers) -> Integers:
    """By cluster if there are any, and else by unit."""
    groups = panel.sample.groups[rows]
    batches = ranked(groups.view(np.int64) if groups.any() else panel.units[rows])
    is_too_few = len(batches.distinct) < FEWEST_BATCHES and not groups.any()
    return (rows if is_too_few else batches.codes) % BATCHES


def _beats_effects(predictions: Predictions, weights: Floats, batches: Integers) -> bool:
    """The test of beating the mean, with each row's effects in the place of the mean."""
    actual = predictions.fitted_of_effects
    predicted = actual - predictions.fitted_of_model
    by_batch = zip(
        np.bincount(batches).tolist(),
        np.bincount(batches, weights * actual * actual).tolist(),
        np.bincount(batches, weights * predicted * predicted).tolist(),
        np.bincount(batches, weights * actual * predicted).tolist(),
        strict=True,
    )
    departures = [Departures(*sums) for sums in by_batch if sums[0]]
    return beats_mean(departures, has_related_rows=True)
