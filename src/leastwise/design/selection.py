"""Which columns are features, when the user names none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.support.wording import counted
from leastwise.tables.cells.text import MISSING_NAME, Text, level_key
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

MAX_DEFAULT_LEVELS = 2_000

_IDENTIFIER = re.compile(
    r"(^|[\W_])(u?u?id|guid|zip|zip_?code|post_?code)$|^id[\W_]|(?-i:[a-z]I[dD])$", re.I
)
_COUNTER = re.compile(
    r"unnamed: ?0|__index_level_0__|#|index|idx|row(\W?n\w*|\W?index)?|obs|record|instant|key|rownames"
    r"|(.*[\W_])?((?-i:[Nn]o)|nr|n°)\.?|(serial|order|case|record|invoice|account|customer)[\W_]?(num|number)?",
    re.I,
)
_UNNAMED = re.compile(r"column_\d+")
_MAY_COUNT = re.compile(
    r"(?-i:X|NO)|n|i|num|number|seq|line|item|entry|sample|subject|.*(index|idx|row|serial).*", re.I
)


@dataclass(frozen=True, slots=True)
class Profile:
    """Enough about a column to tell whether it can be a feature."""

    rows: int
    missing: int
    low: float = np.inf
    high: float = -np.inf
    whole: bool = True
    rising: bool = True
    levels: frozenset[str] = frozenset()  # stops growing past the limit

    def merge(self, later: "Profile") -> "Profile":
        return Profile(
            self.rows + later.rows,
            self.missing + later.missing,
            min(self.low, later.low),
            max(self.high, later.high),
            self.whole and later.whole,
            self.rising and later.rising and self.high < later.low,
            self.levels if len(self.levels) > MAX_DEFAULT_LEVELS else self.levels | later.levels,
        )


@dataclass(frozen=True, slots=True)
class Profiler:
    reader: Reader
    columns: tuple[str, ...]
    case_sensitive: bool

    def __call__(self, chunk: Chunk) -> dict[str, Profile]:
        return {
            name: (self._of_levels if self.reader.is_category(name) else self._of_numbers)(
                chunk, name
            )
            for name in self.columns
        }

    def _of_levels(self, chunk: Chunk, name: str) -> Profile:
        text = Text.of(chunk, name)
        if len(text.distinct) > 10 * MAX_DEFAULT_LEVELS:  # not worth tidying each one
            return Profile(
                chunk.count, 0, levels=frozenset(text.distinct[: 2 * MAX_DEFAULT_LEVELS])
            )
        names = self.reader.levels(chunk, name).names
        missing = int(text.counts @ [level == MISSING_NAME for level in names])
        return Profile(
            chunk.count,
            missing,
            levels=frozenset(level_key(level, self.case_sensitive) for level in names),
        )

    def _of_numbers(self, chunk: Chunk, name: str) -> Profile:
        numbers = self.reader.numbers(chunk, name)
        whole = rising = numbers.missing == chunk.count or numbers.low % 1 == numbers.high % 1 == 0
        if whole:
            present = (
                numbers.values[~np.isnan(numbers.values)] if numbers.missing else numbers.values
            )
            rising = all((some[1:] > some[:-1]).all() for some in (present[:16], present))
            whole = (rising or bool(_IDENTIFIER.search(name))) and bool((present % 1 == 0).all())
        return Profile(chunk.count, numbers.missing, numbers.low, numbers.high, whole, rising)


def why_unusable(name: str, kind: str, profile: Profile, names: Sequence[str]) -> str | None:
    filled = profile.rows - profile.missing
    if not filled:
        return "empty"
    if 2 * profile.missing > profile.rows:
        return f"{profile.missing / profile.rows:.0%} empty"
    if kind == "category":
        return why_not_a_category(name, len(profile.levels), profile.rows)
    if profile.low == profile.high:
        return "constant"
    if kind == "number" and profile.whole:
        counts_rows = (
            profile.rising and profile.low in (0, 1) and profile.high - profile.low == filled - 1
        )
        is_unnamed, has_header = (
            bool(_UNNAMED.fullmatch(name)),
            not all(map(_UNNAMED.fullmatch, names)),
        )
        if profile.rising and ((is_unnamed and has_header) or _COUNTER.fullmatch(name)):
            return "row numbers"
        if (
            counts_rows
            and name == names[0]
            and len(names) > 2
            and filled >= 20
            and (is_unnamed or _MAY_COUNT.fullmatch(name))
        ):
            return "row numbers"
        if _IDENTIFIER.search(name) and profile.high - profile.low > 1:
            return "an identifier"
    return None


def why_not_a_category(name: str, levels: int, rows: int) -> str | None:
    if levels == 1:
        return "constant"
    if levels > MAX_DEFAULT_LEVELS:
        return f"an identifier or free text, with over {MAX_DEFAULT_LEVELS:,} values"
    if (
        levels == rows
        or (2 * levels > rows and levels > 10)
        or (levels > 50 and _IDENTIFIER.search(name))
    ):
        return (
            f"an identifier or free text, with {counted(levels, 'value')} in {counted(rows, 'row')}"
        )
    return None
