"""The rows that a check singles out, and how a message names them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from leastwise.core.arrays import Floats
from leastwise.figures import WeightedRow
from leastwise.support.wording import counted, figure

if TYPE_CHECKING:
    from leastwise.diagnostics.leaving_out import RowSet

MOST_KEPT = 100
MOST_NAMED = 20  # in a message
LARGEST_TOLD = 1e6  # times the noise; past this, rounding blurs the figure


class InLevel(NamedTuple):
    """A row's place in an absorbed factor."""

    code: int
    share: float  # of the level's weight


class Suspect(NamedTuple):
    size: float  # of the check's statistic
    file: str  # empty unless the table has several
    number: int  # as a spreadsheet would show it
    values: Floats  # of its numeric terms
    levels: tuple[InLevel, ...] = ()


@dataclass(frozen=True, slots=True)
class Suspects:
    count: int = 0
    worst: list[Suspect] = field(default_factory=list)  # the largest first
    together: "RowSet | None" = None  # all of them, where their effect on the fit is wanted

    def merge(self, other: "Suspects") -> "Suspects":
        worst = sorted(self.worst + other.worst, key=lambda row: -row.size)
        together = self.together or other.together
        if self.together and other.together:
            together = self.together.merge(other.together)
        return Suspects(count=self.count + other.count, worst=worst[:MOST_KEPT], together=together)

    @property
    def numbers(self) -> tuple[int, ...]:
        return tuple(row.number for row in self.worst)

    def extent(self, written_size: str | None = None) -> str:
        """Such as "They lie up to 12.3", for a unit to follow. The size is the furthest row's."""
        largest = self.worst[0].size
        distance = written_size or figure(largest, 3)
        if largest > LARGEST_TOLD:
            distance = "over a million"
        return f"They lie up to {distance}" if self.count > 1 else f"It lies {distance}"

    def named(self) -> str:
        """Such as "rows 4, 17 of a.csv; 9 of b.csv"."""
        shown = self.worst[:MOST_NAMED]
        by_file: dict[str, list[int]] = {}
        for row in shown:
            by_file.setdefault(row.file, []).append(row.number)
        places = "; ".join(_in_file(numbers, file) for file, numbers in by_file.items())
        if self.count > len(shown):
            return f"{counted(self.count, 'row')}, of which the furthest are rows {places}"
        return f"rows {places}" if len(shown) > 1 else f"row {places}"


@dataclass(frozen=True, slots=True)
class LightRows:
    """Those that a Huber or MM fit gives less than half the full weight."""

    count: int = 0
    outliers: int = 0
    furthest: list[tuple[float, WeightedRow]] = field(default_factory=list)  # each with its size

    def merge(self, other: "LightRows") -> "LightRows":
        furthest = sorted(self.furthest + other.furthest, key=_furthest_first)
        return LightRows(
            count=self.count + other.count,
            outliers=self.outliers + other.outliers,
            furthest=furthest[:MOST_KEPT],
        )


def _furthest_first(entry: tuple[float, WeightedRow]) -> tuple[float, float]:
    size, row = entry
    return -size, -abs(row["residual"])


def _in_file(numbers: list[int], file: str) -> str:
    text = ", ".join(map(str, sorted(numbers)))
    return f"{text} of {file}" if file else text
