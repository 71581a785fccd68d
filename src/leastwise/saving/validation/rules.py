"""The few kinds of rule that every format's validation is written in. A null passes any range."""

import sys
from collections.abc import Collection, Hashable, Iterable, Sized

LARGEST_FLOAT = sys.float_info.max
LARGEST_COUNT = 2**63 - 1  # NumPy's integers hold no more


class InconsistentError(ValueError):
    """A file's content cannot be right. The message says why, as a clause without a full stop."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise InconsistentError(complaint)


def require_length(field: str, entries: Sized, length: int) -> None:
    require(len(entries) == length, f"`{field}` has length {len(entries)}, not {length}")


def require_distinct(field: str, entries: Collection[Hashable]) -> None:
    require(len(set(entries)) == len(entries), f"`{field}` holds the same entry twice")


def require_between(field: str, figures: Iterable[float | None], low: float, high: float) -> None:
    for figure in figures:
        if figure is not None and not low <= figure <= high:
            raise InconsistentError(f"`{field}` holds {figure}, which is out of range")


def require_not_negative(field: str, figures: Iterable[float | None]) -> None:
    require_between(field, figures, 0, LARGEST_FLOAT)


def require_positive(field: str, figure: float) -> None:
    require(figure > 0, f"`{field}` is {figure}, but must be above 0")


def require_counts(field: str, counts: Iterable[int | None]) -> None:
    require_between(field, counts, 0, LARGEST_COUNT)


def require_indices(field: str, indices: Collection[int], size: int) -> None:
    """That they are distinct positions in something of this size."""
    require_between(field, indices, 0, size - 1)
    require_distinct(field, indices)


def require_ascending(field: str, figures: Iterable[float | None]) -> None:
    known = [figure for figure in figures if figure is not None]
    require(known == sorted(known), f"`{field}` is not in ascending order")
