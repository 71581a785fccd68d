"""What a sweep produces: a record of every run, and the whole result of the best."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from leastwise.results import Result

if TYPE_CHECKING:
    from leastwise.descent.trajectory import Epoch, Status

FINISHED_STATUSES = ("converged", "completed")  # of a run of descent


class SweepRun(TypedDict):
    """One run of a sweep. All its keys but `history` are those of `--json`."""

    batch_size: int
    learning_rate: float
    status: "Status"
    epochs: int
    seconds: float
    train_rmse: float | None  # None if it overflowed
    validation_rmse: NotRequired[float | None]
    history: list["Epoch"]


def has_finished(run: SweepRun) -> bool:
    """Whether the run ended as its stop rule intends."""
    return run["status"] in FINISHED_STATUSES


def ranks_by_error(stop: str) -> bool:
    """Whether the best run is the one of least error. Otherwise it is the fastest.

    The other stop rules end every run at about the same error.
    """
    return stop in ("never", "patience")


@dataclass(frozen=True)
class SweepResult:
    """The runs of a grid of batch sizes and learning rates."""

    runs: list[SweepRun]  # by batch size, then by rate
    best: int | None  # its place in `runs`; None if no run finished
    result: Result  # of the best run or, if there is none, of the direct solution
    direct: dict[str, float]  # the direct solution's train_rmse and any validation_rmse
    stop: str

    @property
    def batch_sizes(self) -> list[int]:
        return sorted({run["batch_size"] for run in self.runs})

    @property
    def learning_rates(self) -> list[float]:
        return sorted({run["learning_rate"] for run in self.runs})

    @cached_property
    def finished(self) -> list[SweepRun]:
        return [run for run in self.runs if has_finished(run)]

    @property
    def largest_rates(self) -> dict[int, float | None]:
        """For each batch size, the largest rate whose run finished, if any did."""
        largest: dict[int, float | None] = dict.fromkeys(self.batch_sizes)
        for run in self.finished:  # the rates rise, so the last is the largest
            largest[run["batch_size"]] = run["learning_rate"]
        return largest

    def to_dict(self) -> dict[str, Any]:
        """What `leastwise sweep --json` prints."""
        fitted = self.result.to_dict()
        best = None
        if self.best is not None:
            best = _without_history(self.runs[self.best])
            if "test" in fitted["metrics"]:
                best["test_rmse"] = fitted["metrics"]["test"]["rmse"]
            best["coefficients"] = fitted["coefficients"]
            best["metrics"] = fitted["metrics"]
        return {
            "runs": [_without_history(run) for run in self.runs],
            "largest_rates": [
                {"batch_size": size, "learning_rate": rate}
                for size, rate in self.largest_rates.items()
            ],
            "best": best,
            "direct": dict(self.direct),
            "stop": self.stop,
            "formula": fitted["formula"],
            **({"where": fitted["where"]} if "where" in fitted else {}),
            "rows": fitted["rows"],
            "findings": fitted["findings"],
        }


def _without_history(run: SweepRun) -> dict[str, object]:
    return {name: value for name, value in run.items() if name != "history"}
