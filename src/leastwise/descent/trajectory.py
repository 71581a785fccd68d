"""The record of one run: its epochs, how it ended, and the weights that it keeps."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.descent.batches import StepSettings
from leastwise.figures import EpochRecord, defined

Status = Literal["converged", "completed", "diverged", "epoch_limit"]


class Epoch(NamedTuple):
    """Where a run stood at the end of an epoch."""

    epoch: int  # counted from 1
    train_rmse: float
    validation_rmse: float | None
    seconds: float  # since the first epoch began
    distance: float | None  # from the optimum, in standard errors

    def record(self) -> EpochRecord:
        """For JSON, where a validation error that does not apply is absent."""
        if self.validation_rmse is None:
            return EpochRecord(
                epoch=self.epoch,
                train_rmse=self.train_rmse,
                seconds=self.seconds,
                distance=self.distance,
            )
        return EpochRecord(
            epoch=self.epoch,
            train_rmse=self.train_rmse,
            validation_rmse=self.validation_rmse,
            seconds=self.seconds,
            distance=self.distance,
        )


class FinalSettings(NamedTuple):
    """The settings of a run's last epoch."""

    batch_size: int  # no more than there are rows
    rate: float
    momentum: float

    @classmethod
    def of(cls, settings: StepSettings, run: int, rows: int) -> "FinalSettings":
        return cls(
            batch_size=min(settings.batch_size, rows),
            rate=float(settings.rates[run]),
            momentum=float(settings.momentum),
        )


@dataclass(slots=True)
class Trajectory:
    """One run of descent. The loop fills it in as the epochs pass."""

    adapted: bool  # whether the schedule was free to change the settings
    latest_excess: float
    history: list[Epoch] = field(default_factory=list)

    # Only the stop rule "patience" looks for a best epoch.
    best_epoch: int | None = None
    best_validation_error: float = math.inf

    # The weights of `kept_epoch`, and their excess.
    weights: Floats = field(default_factory=lambda: np.zeros(0))
    excess: float = math.inf

    # Set when the run stops.
    status: Status = "epoch_limit"
    final_settings: FinalSettings | None = None

    @property
    def kept_epoch(self) -> Epoch:
        """The epoch whose weights are the answer: the best, if one was sought, or else the last."""
        if self.best_epoch is None:
            return self.history[-1]
        return self.history[self.best_epoch - 1]

    def note(self, excess: float, weights: Floats, *, is_last: bool) -> None:
        """Take in the latest epoch's excess, and keep its weights if it is the `kept_epoch`."""
        self.latest_excess = excess
        is_kept = is_last if self.best_epoch is None else self.best_epoch == len(self.history)
        if is_kept:
            self.weights = weights.copy()
            self.excess = excess

    def history_records(self) -> list[EpochRecord]:
        """The history for JSON. What overflowed, in the epoch that ended the run, is None."""
        records = [epoch.record() for epoch in self.history]
        last = records[-1]
        last["train_rmse"] = defined(last["train_rmse"])
        last["distance"] = defined(last["distance"])
        if "validation_rmse" in last:
            last["validation_rmse"] = defined(last["validation_rmse"])
        return records
