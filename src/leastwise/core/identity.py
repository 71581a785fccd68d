"""Where each row of a block came from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers


class Identity(NamedTuple):
    """Who a block's rows are, beyond their numbers."""

    labels: Any  # of each row's file, where there are several; or None
    numbers: Integers  # as a spreadsheet would show them
    times: Floats | None = None
    clusters: Integers | None = None  # places in `cluster_keys`
    cluster_keys: Any = None

    def place(self, row: int) -> tuple[str, int]:
        return "" if self.labels is None else self.labels[row], int(self.numbers[row])

    def take(self, rows: Integers) -> "Identity":
        labels, times, clusters = (
            None if values is None else values[rows]
            for values in (self.labels, self.times, self.clusters)
        )
        return Identity(labels, self.numbers[rows], times, clusters, self.cluster_keys)

    @classmethod
    def join(cls, pieces: Sequence["Identity"]) -> "Identity":
        """Without the clusters. A piece that lacks times or labels gets blanks."""

        def joined(field: int, blank: Any) -> Any:
            if all(piece[field] is None for piece in pieces):
                return None
            return np.concatenate(
                [np.full(len(p.numbers), blank) if p[field] is None else p[field] for p in pieces]
            )

        return cls(joined(0, ""), joined(1, 0), joined(2, np.nan))
