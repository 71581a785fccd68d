"""The errors of a model with absorbed effects on rows that it was not fitted to.

What is predicted is a new row of known levels. The baseline is a model of the effects alone, so
the slopes get no credit for what the effects explain.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.design.absorbed.panel_rows import (
    FactorSize,
    PanelRows,
    Thinning,
    factors_by_size,
    gather_panel,
)
from leastwise.design.dataset import Dataset
from leastwise.design.encoder import FittedEncoder
from leastwise.design.instruments import places_in_joint
from leastwise.design.learning import learn_encoders
from leastwise.design.row_filter import Source
from leastwise.design.terms import Key, key_name
from leastwise.figures import judged_set
from leastwise.fitting.data.protocol import TrainingData, sets_rows_aside
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.methods.protocol import Method
from leastwise.fitting.validation.cross_validation import must_relearn
from leastwise.fitting.validation.rounds import Round, fold_plan
from leastwise.fitting.within.round_data import RoundData
from leastwise.fitting.within.rounds import Outcome, Predictions, predict_round
from leastwise.fitting.within.scores import Scores

# A larger table is sampled, by whole units. On so many rows an RMSE is good to about 0.3%.
SAMPLED_ROWS = 60_000
SAMPLED_CELLS = 3_000_000  # a wide model gets fewer rows, to bound the time
ROWS_PER_EFFECT = 100  # at least, for each slope and for each level of the smaller factors
ENOUGH_SCORED = 100_000  # where the rows cannot be thinned, later rounds are left out instead
MOST_CELLS = 100_000_000  # bounds the memory, whatever else is asked for


@dataclass(frozen=True, slots=True)
class HeldOutSet:
    """The rounds of cross-validation together, or the validation or test rows."""

    panel: PanelRows
    predictions: Predictions
    rounds: int
    unscored_rows: int
    new_key: Key | None  # if its effects came from the other held-out rows of each level
    is_partial: bool  # whether some rows or rounds were left out, to save time
    converged: bool  # the effects of every round

    def scores(self, name: str) -> Scores:
        scores = Scores.of(self.panel, self.predictions, converged=self.converged)
        if name == "cv":
            scores.metrics["folds"] = self.rounds
        if self.unscored_rows:
            scores.metrics["unscored_rows"] = self.unscored_rows
        if self.new_key:
            scores.metrics["new_levels_of"] = key_name(self.new_key)
        if self.is_partial:
            scores.metrics["is_partial"] = True
        return scores


@dataclass(frozen=True, slots=True)
class WithinEvaluation:
    scores: dict[str, Scores]  # by set of held-out rows
    training: Scores | None  # only for a transformed target, which the moments cannot undo
    unscorable: tuple[str, ...]  # the sets that have rows, of which none could be predicted

    @property
    def judged(self) -> Scores | None:
        name = judged_set(self.scores)
        return self.scores[name] if name else None


def evaluate_within(
    method: Method, data: TrainingData, estimate: Estimate, cross_validates: bool
) -> WithinEvaluation:
    assert data.dataset
    assert data.dataset.panel
    factors = factors_by_size(data.dataset.panel)
    thinning = thinning_for(data.dataset, factors, data.encoder.encoding.width)
    evaluator = Evaluator(method, data, estimate, thinning)
    sets = dict(evaluator.held_out_sets(cross_validates))
    scored = {name: one for name, one in sets.items() if len(one.predictions.rows)}
    is_transformed = estimate.design.encoding.target.is_transformed
    return WithinEvaluation(
        scores={name: one.scores(name) for name, one in scored.items()},
        training=evaluator.training_set().scores("train") if is_transformed else None,
        unscorable=tuple(name for name in sets if name not in scored),
    )


def thinning_for(dataset: Dataset, factors: Sequence[FactorSize], width: int) -> Thinning:
    """No further than leaves the slopes and the effects nearly as precise as in the whole."""
    unit, *others = sorted(factors, key=lambda factor: -factor.size)
    rows = sum(scan.table.rows for scan, _ in dataset.sources)
    shared_effects = width + sum(factor.size for factor in others)
    wanted = max(min(SAMPLED_ROWS, SAMPLED_CELLS / (width + 1)), ROWS_PER_EFFECT * shared_effects)
    if (
        sets_rows_aside(dataset) or 2 * wanted > rows
    ):  # those that the user set aside are all scored
        wanted = rows
    wanted = min(wanted, MOST_CELLS / (width + 1 + len(factors)))
    return Thinning.to(wanted / rows, unit)


class Evaluator:
    """Predicts each set of held-out rows. It reads the rows when they are first needed."""

    def __init__(
        self, method: Method, data: TrainingData, estimate: Estimate, thinning: Thinning
    ) -> None:
        assert data.dataset
        self._method = method
        self._data = data
        self._dataset = data.dataset
        self._estimate = estimate
        self._thinning = thinning
        self._training_folds = list(range(data.splitter.training_folds))

    def held_out_sets(self, cross_validates: bool) -> Iterator[tuple[str, HeldOutSet]]:
        splitter = self._data.splitter
        rounds = fold_plan(self._training_folds, splitter) if cross_validates else []
        if rounds and (outcomes := self._cross_validate(rounds)):
            found = self._joined(outcomes, rounds=len(outcomes))
            if len(found.predictions.rows) >= ENOUGH_SCORED and len(outcomes) < len(rounds):
                found = replace(found, rounds=len(rounds), is_partial=True)
            yield "cv", found
        if sets_rows_aside(self._dataset):
            for name, fold in (("validation", splitter.validation), ("test", splitter.test)):
                if len(self._rows_in([fold])):
                    yield name, self._by_the_model([fold])

    def training_set(self) -> HeldOutSet:
        return self._by_the_model(self._training_folds)

    @cached_property
    def _all_rows(self) -> PanelRows:
        return self._gathered(self._data.encoder)

    @cached_property
    def _distinct_rows(self) -> Integers | None:
        """If there are copies, which would help to estimate each other's effects."""
        repeats_rows = self._data.weights and self._data.by_frequency
        if repeats_rows or not self._all_rows.copies():
            return None
        return self._all_rows.distinct_rows()

    @cached_property
    def _panel(self) -> PanelRows:
        return self._without_copies(self._all_rows)

    def _without_copies(self, panel: PanelRows) -> PanelRows:
        return panel if self._distinct_rows is None else panel.take(self._distinct_rows)

    def _gathered(self, encoder: FittedEncoder) -> PanelRows:
        sources = [Source(scan, rows.with_new_levels()) for scan, rows in self._dataset.sources]
        keys = self._estimate.design.absorbed
        return gather_panel(sources, encoder.encoding.with_instruments, keys, self._thinning)

    def _rows_in(self, folds: list[int]) -> Integers:
        is_listed = np.isin(np.arange(self._data.splitter.test + 1), folds)
        return np.flatnonzero(is_listed[self._panel.sample.block.folds])

    def _by_the_model(self, folds: list[int]) -> HeldOutSet:
        outcome = predict_round(
            self._panel,
            training=self._rows_in(self._training_folds),
            held_out=self._rows_in(folds),
            refit=lambda _: _slopes_of(self._estimate.coefficients, self._data.encoder),
            target=self._data.encoder.encoding.target,
        )
        assert outcome
        return self._joined([outcome], rounds=1)

    def _cross_validate(self, rounds: list[Round]) -> list[Outcome]:
        """From the last round back, since in time order that one trains on the most rows."""
        outcomes: list[Outcome] = []
        for one in reversed(rounds):
            if outcome := self._round(one):
                outcomes.append(outcome)
            if sum(len(outcome.predictions.rows) for outcome in outcomes) >= ENOUGH_SCORED:
                break
        return outcomes

    def _round(self, one: Round) -> Outcome | None:
        training = self._rows_in(one.training)
        held_out = self._rows_in(one.held_out)
        if not (len(training) and len(held_out)):
            return None
        encoder = self._data.encoder
        panel = self._panel
        if must_relearn(self._dataset, self._estimate):
            (encoder,) = learn_encoders(self._dataset, [one.training], encoder.encoding)
            panel = self._without_copies(self._gathered(encoder))

        def refit(block: Block) -> Floats | None:
            coefficients = self._method.refit(RoundData(self._data, encoder, block), [0])
            return None if coefficients is None else _slopes_of(coefficients, encoder)

        return predict_round(panel, training, held_out, refit, encoder.encoding.target)

    def _joined(self, outcomes: list[Outcome], rounds: int) -> HeldOutSet:
        keys = self._estimate.design.absorbed
        new_factors = [one.new_factor for one in outcomes if one.new_factor is not None]
        return HeldOutSet(
            panel=self._panel,
            predictions=Predictions.join([one.predictions for one in outcomes]),
            rounds=rounds,
            unscored_rows=sum(one.unscored_rows for one in outcomes),
            new_key=keys[new_factors[0]] if new_factors else None,
            is_partial=not self._thinning.takes_all,
            converged=all(one.converged for one in outcomes),
        )


def _slopes_of(coefficients: Coefficients, encoder: FittedEncoder) -> Floats:
    """One for every column that is gathered. An instrument's is zero."""
    if encoder.joint is None:
        return coefficients.slopes
    slopes = np.zeros(encoder.joint.encoding.width)
    slopes[places_in_joint(encoder.encoding)[:-1]] = coefficients.slopes
    return slopes
