"""What a model remembers of its data while it is in memory."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from leastwise.diagnostics.residuals import Residuals

if TYPE_CHECKING:  # predicting should not wait for the solvers to load
    from leastwise.fitting.exposure import Exposure


@dataclass(frozen=True, slots=True)
class Provenance:
    """None of it is saved."""

    paths: tuple[Path, ...] = ()
    loaded_from: tuple[Path, ...] = ()  # only `save`, of the same kind of thing, may replace these
    frame_kind: str = "polars"
    exposure: "Exposure | None" = None  # a loaded model has hidden its rows already
    residuals: Residuals | None = None
