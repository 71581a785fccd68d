"""The note beside a prediction, which says why it is missing or should be doubted."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leastwise.core.arrays import Floats, Mask
from leastwise.core.blocks import Block
from leastwise.design.encoder import Encoding
from leastwise.design.model_matrix import Design
from leastwise.design.terms import Factor, columns_of
from leastwise.inference.estimability import Estimability
from leastwise.support.wording import joined, quoted
from leastwise.tables.cells.text import MISSING_NAME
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

    def replace(self, rows: Mask, message: str) -> None:
        """Give these rows this note alone, since it explains any other."""
        if self._texts is not None:
            self._texts[rows] = ""
        self.add(rows, message)

    def series(self) -> pl.Series:
        """The notes as a column, with null for a row that has none."""
        if self._texts is None:
            return pl.Series("note", [None], pl.String).new_from_index(0, self._row_count)
        return pl.Series("note", [text or None for text in self._texts], pl.String)


def notes_on_inputs(chunk: Chunk, reader: Reader, design: Design, is_unseen: Mask) -> Notes:
    """What is amiss in each row's own values. `is_unseen` marks the rows with unseen levels."""
    notes = Notes(chunk.count)
    _note_numbers(notes, chunk, reader, design)
    _note_missing_levels(notes, chunk, reader, design.encoding)
    if (follows_skipped := reader.follows_skipped(chunk)) is not None:
        notes.add(follows_skipped, "lags pass over a row with no data above this one: see --time")
    if is_unseen.any():
        _note_levels(notes, chunk, reader, design.encoding, is_unseen)
    return notes


def note_missing_history(notes: Notes, fitted: Floats, chunk: Chunk, reader: Reader) -> None:
    """Blank the rows that a lag has no earlier row for, and say so."""
    if (lacks_history := reader.lacks_history(chunk)) is not None:
        fitted[lacks_history] = np.nan
        notes.replace(lacks_history, "the table has no earlier period for a lag")
    if (is_skipped := reader.is_skipped(chunk)) is not None:
        notes.replace(is_skipped, "the row is empty, so it is not a period")


def _note_numbers(notes: Notes, chunk: Chunk, reader: Reader, design: Design) -> None:
    for column, (low, high) in design.limits.items():
        numbers = reader.numbers(chunk, column)
        if numbers.missing:
            imputed = " and was imputed" if column in design.encoding.fills else ""
            notes.add(np.isnan(numbers.values), f"{quoted(column)} is missing{imputed}")
        if numbers.low < low or numbers.high > high:
            is_far = (numbers.values < low) | (numbers.values > high)
            notes.add(is_far, f"{quoted(column)} is far outside the training range")


def _note_missing_levels(notes: Notes, chunk: Chunk, reader: Reader, encoding: Encoding) -> None:
    """A comparison of a category has no answer where the level is missing."""
    for column in encoding.levels:
        if any(factor.steps for factor in encoding.factors_using(column)):
            levels = reader.levels(chunk, column)
            is_blank = np.array([name == MISSING_NAME for name in levels.names], bool)
            notes.add(is_blank[levels.codes], f"{quoted(column)} is missing")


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


def note_broken_relations(
    notes: Notes,
    block: Block,
    design: Design,
    estimability: Estimability,
    among: Mask,
    constants: Floats | None,
) -> Mask:
    """Name the columns of each relation that one of these rows breaks, and return such rows.

    With absorbed effects, each row has `constants` of its own.
    """
    by_message: dict[str, Mask] = {}  # a category nested in another makes many relations alike
    is_broken = np.zeros(len(block), bool)
    breaking_rows = estimability.breaking_rows(block, design.matrix_columns, constants)
    for relation, breaks in zip(estimability.relations, breaking_rows, strict=True):
        rows = breaks & among
        if rows.any():
            message = _broken_relation(relation, design)
            by_message[message] = by_message.get(message, rows) | rows
            is_broken |= rows
    for message, rows in by_message.items():
        notes.add(rows, f"not estimable: {message}")
    is_unchecked = estimability.unchecked_rows(block, design.matrix_columns)
    if constants is not None:
        is_unchecked |= np.isnan(constants).any(axis=1)
    notes.add(
        is_unchecked & among & ~is_broken,
        "may not be estimable: to hide a rare level's rows, the saved model lacks a relation",
    )
    return is_broken


def changed_within_levels(name: str) -> str:
    return f"{quoted(name)} has a value that these absorbed levels did not have in training"


def _broken_relation(relation: Floats, design: Design) -> str:
    members = zip(design.encoding.terms, design.members, strict=True)
    terms = [term for term, slopes in members if relation[slopes].any()]
    columns = columns_of(factor for term in terms for factor in term)
    if design.absorbed and len(columns) == 1:
        return changed_within_levels(columns[0])
    if terms == [(Factor(columns[0]),)] and columns[0] not in design.encoding.levels:
        return f"{quoted(columns[0])} was constant in training, and has another value here"
    verb = "breaks" if len(columns) == 1 else "break"
    return f"{joined(map(quoted, columns))} {verb} a relation that held in every training row"
