"""What a fit produces, as plain data. A saved model is this, less what would give away a row."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.coefficients import Coefficients
from leastwise.design.model_matrix import Design
from leastwise.figures import DescentRecord, Metrics, PenaltyRecord, Statistics
from leastwise.findings import Finding
from leastwise.inference.conformal import Conformal
from leastwise.inference.covariance import Covariance


@dataclass(frozen=True, slots=True)
class CoefficientRow:
    """`standardised` is per standard deviation of the term; for the intercept, at the means."""

    term: str
    estimate: float | None  # None for a redundant term
    std_error: float | None = None
    t_value: float | None = None
    p_value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    standardised: float | None = None
    vif: float | None = None


@dataclass(frozen=True, slots=True)
class TermSummary:
    """A term as a whole: a category has one of these, and a coefficient for each level."""

    term: str
    degrees_of_freedom: int
    f_value: float | None
    p_value: float | None
    share: float | None  # of R²


@dataclass(frozen=True, slots=True)
class Summary:
    rows: dict[str, int]
    coefficients: list[CoefficientRow]
    metrics: dict[str, Metrics]
    findings: list[Finding]
    confidence: float
    std_errors: str | None = None
    terms: list[TermSummary] = field(default_factory=list)
    statistics: Statistics = field(default_factory=Statistics)
    weights: dict[str, str] | None = None
    penalty: PenaltyRecord | None = None
    descent: DescentRecord | None = None


@dataclass(frozen=True)
class Result:
    design: Design
    intercept: float
    slopes: Floats  # one for each of the design's coefficients; zero for a redundant one
    covariance: Covariance | None
    conformal: Conformal | None
    summary: Summary

    @cached_property
    def coefficients(self) -> Coefficients:
        """Over all of a block's columns."""
        slopes = np.zeros(self.design.encoding.width)
        slopes[list(self.design.matrix_columns)] = self.slopes
        return Coefficients(slopes, self.intercept, self.design.is_unseen)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. Fields that do not apply are absent."""
        summary = msgspec.json.decode(msgspec.json.encode(self.summary, enc_hook=float))
        document: dict[str, Any] = {"formula": self.design.formula}
        for name, value in summary.items():
            if name == "findings":
                document[name] = [_without_blanks(finding) for finding in value]
            elif value not in (None, {}, []):
                document[name] = value
        if self.design.baselines:
            document["baselines"] = dict(self.design.baselines)
        return document


def _without_blanks(finding: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in finding.items() if value or name == "terms"}


@dataclass(frozen=True)
class SweepResult:
    runs: list[dict[str, Any]]  # by batch size, then by rate
    best: int | None
    result: Result  # of the best run or, if there is none, of the direct solution
    direct: dict[str, float]
    stop: str

    def values(self, setting: str) -> list[Any]:
        return sorted({run[setting] for run in self.runs})

    @cached_property
    def finished(self) -> list[dict[str, Any]]:
        return [run for run in self.runs if run["status"] in ("converged", "completed")]

    @property
    def largest_rates(self) -> dict[int, float | None]:
        largest = {run["batch_size"]: run["learning_rate"] for run in self.finished}
        return {size: largest.get(size) for size in self.values("batch_size")}

    def to_dict(self) -> dict[str, Any]:
        runs = [
            {name: value for name, value in run.items() if name != "history"} for run in self.runs
        ]
        fitted, best = self.result.to_dict(), None
        if self.best is not None:
            tested = (
                {"test_rmse": fitted["metrics"]["test"]["rmse"]}
                if "test" in fitted["metrics"]
                else {}
            )
            best = (
                runs[self.best]
                | tested
                | {name: fitted[name] for name in ("coefficients", "metrics")}
            )
        largest = [
            {"batch_size": size, "learning_rate": rate} for size, rate in self.largest_rates.items()
        ]
        shared = {name: fitted[name] for name in ("formula", "rows", "findings")}
        return {
            "runs": runs,
            "largest_rates": largest,
            "best": best,
            "direct": dict(self.direct),
            "stop": self.stop,
            **shared,
        }
