"""Which columns are features, when the user names none.

A column is left out if it is empty or constant, or if it only names or numbers the rows.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.support.wording import counted
from leastwise.tables.cells.column_types import Kind
from leastwise.tables.cells.text import MISSING_NAME, Text, level_key
from leastwise.tables.names import is_stored_index
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

MAX_DEFAULT_LEVELS = 2_000  # a category with more is a feature only if the user names it
MAX_SPARSE_LEVELS = 10  # with more, and under two rows for each, it is taken for free text
MAX_IDENTIFIER_LEVELS = 50  # with more, a name such as "shop_id" is taken at its word
MIN_COUNTED_ROWS = 20  # in fewer rows, 1, 2, 3 and so on may well be measurements
MAX_TIDIED_TEXTS = 10 * MAX_DEFAULT_LEVELS  # more distinct cells are surely too many levels
MAX_EMPTY_SHARE = 0.99  # in a message, so that a column with values is never 100% empty
QUICK_LOOK_ROWS = 16  # enough to show that most columns do not rise, without reading them

# Names that mark an identifier: "id", "user_id", "customerId", "zip".
_IDENTIFIER = re.compile(
    r"(^|[\W_])(u?u?id|guid|zip|zip_?code|post_?code)$"
    r"|^id[\W_]"
    r"|(?-i:[a-z]I[dD])$",
    re.IGNORECASE,
)
# Names that mark row numbers, if the values rise: "Unnamed: 0", "index", "Sl. No.".
_COUNTER = re.compile(
    r"unnamed: ?0|#|index|idx|row(\W?n\w*|\W?index)?"
    r"|obs|record|instant|key|rownames"
    r"|(.*[\W_])?((?-i:[Nn]o)|nr|n°)\.?"
    r"|(serial|order|case|record|invoice|account|customer)[\W_]?(num|number)?",
    re.IGNORECASE,
)
# Names that mark row numbers only in a first column that counts the rows exactly.
_MAY_COUNT = re.compile(
    r"(?-i:X|NO)|n|i|num|number|seq|line|item|entry|sample|subject|.*(index|idx|row|serial).*",
    re.IGNORECASE,
)
# The name that a column is given when the file has none for it.
_UNNAMED = re.compile(r"column_\d+")


class Profile(NamedTuple):
    """Enough about a column to tell whether it can be a feature."""

    rows: int
    missing: int
    low: float = np.inf
    high: float = -np.inf
    whole: bool = True  # all whole numbers; False, unchecked, where it could not matter
    rising: bool = True  # each above the last; False, unchecked, if either end is not whole
    levels: frozenset[str] = frozenset()  # stops growing past the limit

    @property
    def filled(self) -> int:
        return self.rows - self.missing

    def merge(self, later: "Profile") -> "Profile":
        has_too_many_levels = len(self.levels) > MAX_DEFAULT_LEVELS
        return Profile(
            rows=self.rows + later.rows,
            missing=self.missing + later.missing,
            low=min(self.low, later.low),
            high=max(self.high, later.high),
            whole=self.whole and later.whole,
            rising=self.rising and later.rising and self.high < later.low,
            levels=self.levels if has_too_many_levels else self.levels | later.levels,
        )


@dataclass(frozen=True, slots=True)
class Profiler:
    """Gives the profile of each of some columns in a chunk."""

    reader: Reader
    columns: tuple[str, ...]
    case_sensitive: bool

    def __call__(self, chunk: Chunk) -> dict[str, Profile]:
        profiles = {}
        for name in self.columns:
            if self.reader.is_category(name):
                profiles[name] = self._profile_category(chunk, name)
            else:
                profiles[name] = self._profile_numbers(chunk, name)
        return profiles

    def _profile_category(self, chunk: Chunk, name: str) -> Profile:
        text = Text.of(chunk, name)
        if len(text.distinct) > MAX_TIDIED_TEXTS:
            # So far past the limit, it is not worth tidying each one. A few suffice to show it.
            too_many = frozenset(text.distinct[: 2 * MAX_DEFAULT_LEVELS])
            return Profile(rows=chunk.count, missing=0, levels=too_many)
        names = self.reader.levels(chunk, name).names
        is_missing = np.array([level == MISSING_NAME for level in names], bool)
        return Profile(
            rows=chunk.count,
            missing=int(text.counts[is_missing].sum()),
            levels=frozenset(level_key(level, self.case_sensitive) for level in names),
        )

    def _profile_numbers(self, chunk: Chunk, name: str) -> Profile:
        numbers = self.reader.numbers(chunk, name)
        is_empty = numbers.missing == chunk.count
        whole = False
        rising = False
        if is_empty or (numbers.low % 1 == 0 and numbers.high % 1 == 0):
            values = numbers.values
            if numbers.missing:
                values = values[~np.isnan(values)]
            rising = _is_rising(values[:QUICK_LOOK_ROWS]) and _is_rising(values)
            if rising or _IDENTIFIER.search(name):
                whole = bool((values % 1 == 0).all())
        return Profile(
            rows=chunk.count,
            missing=numbers.missing,
            low=numbers.low,
            high=numbers.high,
            whole=whole,
            rising=rising,
        )


def _is_rising(values: Floats) -> bool:
    return bool((values[1:] > values[:-1]).all())


def why_unusable(name: str, kind: Kind, profile: Profile, names: Sequence[str]) -> str | None:
    """Why a column should not be a feature, if it should not. `names` are all the table's."""
    if is_stored_index(name):
        return "a frame's index"
    if profile.filled == 0:
        return "empty"
    if profile.missing > profile.filled:
        share = min(profile.missing / profile.rows, MAX_EMPTY_SHARE)
        return f"{share:.0%} empty"
    if kind == "category":
        return why_not_a_category(name, len(profile.levels), profile.rows)
    if profile.low == profile.high:
        return "constant"
    if kind == "number" and profile.whole:
        if profile.rising and _numbers_the_rows(name, profile, names):
            return "row numbers"
        if _IDENTIFIER.search(name) and profile.high - profile.low > 1:
            return "an identifier"
    return None


def _numbers_the_rows(name: str, profile: Profile, names: Sequence[str]) -> bool:
    """Whether a column of rising whole numbers is only the rows' numbers."""
    is_unnamed = _UNNAMED.fullmatch(name) is not None
    has_header = not all(map(_UNNAMED.fullmatch, names))
    if (is_unnamed and has_header) or _COUNTER.fullmatch(name):
        return True
    # A name that says less needs more from the values, and from the column's place.
    may_count = is_unnamed or _MAY_COUNT.fullmatch(name) is not None
    counts_exactly = profile.low in (0, 1) and profile.high - profile.low == profile.filled - 1
    is_first_of_several = name == names[0] and len(names) > 2
    is_long_enough = profile.filled >= MIN_COUNTED_ROWS
    return may_count and counts_exactly and is_first_of_several and is_long_enough


def why_not_a_category(name: str, levels: int, rows: int) -> str | None:
    """Why text with so many levels in so many rows is no use as a category, if it is not."""
    if levels == 1:
        return "constant"
    if levels > MAX_DEFAULT_LEVELS:
        return f"an identifier or free text, with over {MAX_DEFAULT_LEVELS:,} values"
    rarely_repeats = 2 * levels > rows and levels > MAX_SPARSE_LEVELS
    is_identifier = levels > MAX_IDENTIFIER_LEVELS and _IDENTIFIER.search(name)
    if levels == rows or rarely_repeats or is_identifier:
        counts = f"{counted(levels, 'value')} in {counted(rows, 'row')}"
        return f"an identifier or free text, with {counts}"
    return None
