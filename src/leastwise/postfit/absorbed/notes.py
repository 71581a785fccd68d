"""Why a row's absorbed effects are missing."""

import numpy as np

from leastwise.core.arrays import Mask
from leastwise.design.terms import key_name
from leastwise.postfit.absorbed.rows import RowEffects
from leastwise.postfit.prediction.notes import Notes, changed_within_levels
from leastwise.support.wording import joined, quoted
from leastwise.tables.keys.integers import NO_LEVEL
from leastwise.tables.keys.levels import Coded
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk


def note_missing_effects(
    notes: Notes, rows: RowEffects, chunk: Chunk, reader: Reader, case_sensitive: bool
) -> None:
    """For a level that is blank or unknown, levels that are not linked, and what they hold."""
    _note_held_factors(notes, rows)
    if rows.is_linked.all():
        return
    names = [quoted(key_name(factor.key)) for factor in rows.effects]
    for name, factor, codes in zip(names, rows.effects, rows.codes, strict=True):
        coded = reader.key(chunk, factor.key, case_sensitive)
        is_blank = coded.codes == NO_LEVEL
        notes.add(is_blank, f"{name} is missing")
        _note_unknown_levels(notes, name, coded, is_unknown=(codes == NO_LEVEL) & ~is_blank)
    notes.add(
        rows.is_known & ~rows.is_linked,
        f"not estimable: no training rows link these levels of {joined(names)}",
    )


def _note_held_factors(notes: Notes, rows: RowEffects) -> None:
    for name in rows.signatures:
        notes.add(rows.changes(name), f"not estimable: {changed_within_levels(name)}")
        notes.add(
            rows.is_estimable & np.isnan(rows.held(name)),
            f"not estimable if {quoted(name)} has changed, which the saved model hides",
        )


def _note_unknown_levels(notes: Notes, name: str, coded: Coded, is_unknown: Mask) -> None:
    """A model does not keep the names of its singletons, so it cannot tell them from new levels."""
    levels, places = np.unique(coded.codes[is_unknown], return_inverse=True)
    messages = [
        f"{name} has the level {quoted(label)}, which is unseen or was dropped as a singleton"
        for label in coded.levels.labels().gather(levels)
    ]
    notes.add(is_unknown, np.array(messages, object)[places])
