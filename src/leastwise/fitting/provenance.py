"""What a model remembers of its data while it is in memory."""

from dataclasses import dataclass
from pathlib import Path

from leastwise.diagnostics.residuals import Residuals


@dataclass(frozen=True, slots=True)
class Provenance:
    """None of it is saved."""

    paths: tuple[Path, ...] = ()
    loaded_from: tuple[Path, ...] = ()  # only `save`, of the same kind of thing, may replace these
    frame_kind: str = "polars"
    rare: frozenset[int] = frozenset()  # columns of the model matrix that few rows fill
    residuals: Residuals | None = None
