"""What is known of a block's rows beyond their values: their files, times and keys."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastwise.core.arrays import Floats, Integers

Key = tuple[str, ...]  # columns, each combination of whose values is a level


class RowLevels(NamedTuple):
    """Each row's level of a key, such as its cluster."""

    codes: Integers  # places in `ids`
    ids: Integers  # distinct; each stands for its level in every block


class Identity(NamedTuple):
    """Which rows of the table a block holds."""

    labels: NDArray[np.object_] | None  # of each row's file, where there are several
    numbers: Integers  # as a spreadsheet would show them
    times: Floats | None = None
    keys: tuple[tuple[Key, RowLevels], ...] = ()  # only those that were asked for

    @classmethod
    def join(cls, pieces: Sequence["Identity"]) -> "Identity":
        """The pieces' rows, one after another, without their keys."""
        lengths = [len(piece.numbers) for piece in pieces]
        return cls(
            labels=_joined([piece.labels for piece in pieces], lengths, blank=""),
            numbers=np.concatenate([piece.numbers for piece in pieces]),
            times=_joined([piece.times for piece in pieces], lengths, blank=np.nan),
        )

    def place(self, row: int) -> tuple[str, int]:
        """The label of a row's file, or "" if there is only one, and the row's number in it."""
        label = "" if self.labels is None else self.labels[row]
        return label, int(self.numbers[row])

    def take(self, rows: Integers) -> "Identity":
        """A copy of these rows."""
        return Identity(
            labels=None if self.labels is None else self.labels[rows],
            numbers=self.numbers[rows],
            times=None if self.times is None else self.times[rows],
            keys=tuple((key, RowLevels(codes[rows], ids)) for key, (codes, ids) in self.keys),
        )


def _joined(
    pieces: Sequence[np.ndarray | None], lengths: Sequence[int], blank: str | float
) -> np.ndarray | None:
    """The pieces end to end, with blanks for those that are missing. None if all are."""
    if all(piece is None for piece in pieces):
        return None
    filled = [
        np.full(length, blank) if piece is None else piece
        for piece, length in zip(pieces, lengths, strict=True)
    ]
    return np.concatenate(filled)
