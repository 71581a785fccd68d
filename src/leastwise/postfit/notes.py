"""The note beside a prediction, which says why it is missing or should be doubted."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leastwise.core.arrays import Mask
from leastwise.design.encoder import Encoding
from leastwise.design.model_matrix import Design
from leastwise.support.wording import quoted
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk


class Notes:
    """A note for each row. Most rows have none, so nothing is allocated until one does."""

    def __init__(self, row_count: int) -> None:
        self._row_count = row_count
        self._texts: NDArray[np.object_] | None = None

    def add(self, rows: Mask, message: str | NDArray[np.object_]) -> None:
        """Append to these rows' notes one message, or a message for each."""
        if not rows.any():
            return
        if self._texts is None:
            self._texts = np.full(self._row_count, "", object)
        separators = np.where(self._texts[rows] == "", "", "; ").astype(object)
        self._texts[rows] += separators + message

    def series(self) -> pl.Series:
        """The notes as a column, with null for a row that has none."""
        if self._texts is None:
            return pl.Series("note", [], pl.String).clear(self._row_count)
        return pl.Series("note", [text or None for text in self._texts], pl.String)


def notes_on_inputs(chunk: Chunk, reader: Reader, design: Design, is_unseen: Mask) -> Notes:
    """What is amiss in each row's own values. `is_unseen` marks the rows with unseen levels."""
    notes = Notes(chunk.count)
    _note_numbers(notes, chunk, reader, design)
    if is_unseen.any():
        _note_levels(notes, chunk, reader, design.encoding, is_unseen)
    return notes


def _note_numbers(notes: Notes, chunk: Chunk, reader: Reader, design: Design) -> None:
    for column, (low, high) in design.limits.items():
        numbers = reader.numbers(chunk, column)
        if numbers.missing:
            imputed = " and was imputed" if column in design.encoding.fills else ""
            notes.add(np.isnan(numbers.values), f"{quoted(column)} is missing{imputed}")
        if numbers.low < low or numbers.high > high:
            is_far = (numbers.values < low) | (numbers.values > high)
            notes.add(is_far, f"{quoted(column)} is far outside the training range")


def _note_levels(
    notes: Notes, chunk: Chunk, reader: Reader, encoding: Encoding, is_unseen: Mask
) -> None:
    is_unexplained = is_unseen.copy()
    for column, known in encoding.levels.items():
        levels = reader.levels(chunk, column)
        is_new_level = np.array(
            [encoding.code(column, name) == len(known) for name in levels.names]
        )
        messages = np.array(
            [f"{quoted(column)} has the unseen level {quoted(name)}" for name in levels.names],
            object,
        )
        has_new_level = is_new_level[levels.codes]
        notes.add(has_new_level, messages[levels.codes[has_new_level]])
        is_unexplained &= ~has_new_level
    notes.add(is_unexplained, "no training row had this combination of levels")
