"""What a model remembers of its data while it is in memory."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

from leastwise.diagnostics.residuals import Residuals
from leastwise.support.frames import Frame

if TYPE_CHECKING:  # predicting should not wait for the solvers to load
    from leastwise.core.stacks.piles import GroupedRows
    from leastwise.design.dataset import Dataset
    from leastwise.fitting.exposure import Exposure


@dataclass(frozen=True)
class Provenance:
    """None of it is saved."""

    paths: tuple[Path, ...] = ()
    loaded_from: tuple[Path, ...] = ()  # only `save`, of the same kind of thing, may replace these
    frame_kind: str = "polars"
    own_keys: Frame | None = None  # of many fits, in the caller's kind of frame and its own types
    exposure: "Exposure | None" = None  # a loaded model has hidden its rows already
    residuals: Residuals | None = None
    dataset: "Dataset | None" = None  # to read the training rows again
    grouped_rows: "GroupedRows | None" = None  # likewise, of a fit for each group

    @classmethod
    def of(cls, dataset: "Dataset") -> "Provenance":
        """The files or the kind of frame that the rows came from, and nothing else yet."""
        return cls(paths=tuple(dataset.paths), frame_kind=dataset.scan.table.frame_kind)

    def __getstate__(self) -> dict[str, object]:
        """A pickle leaves the training table behind. Unlike a saved model, it keeps the sample."""
        state = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        return state | {"dataset": None, "grouped_rows": None}
