"""Findings: what a reader should know about the data or the fit, as data."""

from dataclasses import dataclass, field
from typing import Literal

# Findings of these kinds describe the file, its unused columns or single rows, so a saved model
# leaves them out.
ABOUT_THE_FILE = ("assumed", "left_out", "outliers", "influential", "bent_by_outliers")

MISSING_TERMS = ("curvature", "interaction")  # the kinds that show that a term should be added

WEAK_INSTRUMENTS = "weak_instruments"  # the kind that says that Wald tests are not safe
OVERIDENTIFICATION = "overidentification"  # and the kind that says that instruments disagree
ABOUT_INSTRUMENTS = (WEAK_INSTRUMENTS, OVERIDENTIFICATION, "uninstrumented")

DYNAMIC_BIAS = "dynamic_bias"  # the kind that says that unit effects bias a lag of the target

NO_ERRORS = "no_std_errors"  # the kind that says why a robust or quantile fit has none
FEW_ROWS = "few_rows"  # and the kind that names the terms of one that have too few rows for a test

EARLIER_RELEASE = "earlier_release"  # the kind of note that a model gets when it is migrated


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing to know: a message for people, and the same facts for programs.

    `kind` names the check, `level` is "note" or "warning", and `message` is the sentence. `terms`
    and `rows` say what it concerns, and `evidence` holds the figures behind it. Where another model
    would do better, `formula` is one to try, which brings in `suggested_term` in place of any
    `replaced_term`.
    """

    kind: str
    message: str
    terms: tuple[str, ...] = ()  # those that it concerns
    level: Literal["note", "warning"] = "warning"
    evidence: dict[str, float] = field(default_factory=dict)  # the figures behind the message
    formula: str | None = None  # one to try
    rows: tuple[int, ...] = ()  # as numbered in the file, the worst first
    suggested_term: str | None = None  # the one that `formula` brings in
    replaced_term: str | None = None  # and the one that it takes the place of, if any


def note(kind: str, message: str, *terms: str) -> Finding:
    """A finding that says what was done, and needs no action."""
    return Finding(kind=kind, message=message, terms=terms, level="note")
