"""What a column's cells could be.

Evidence merges, so a cell far down a file counts like one at the top.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeVar

from leastwise.tables.cells.dates import ORDERS
from leastwise.tables.cells.numbers import DECIMAL_MARKS
from leastwise.tables.cells.periods import Months
from leastwise.tables.cells.suffixes import Suffixed
from leastwise.tables.cells.traits import Traits
from leastwise.tables.table import Cell

# A style is a way to read a cell: "boolean", "duration", "time of day", "yyyymm", "season", or one
# of these.
NUMBER_STYLES = ("number", *DECIMAL_MARKS)  # with either decimal mark, and with each
DATE_STYLES = ("date", *ORDERS)  # with its fields in any order, and in each

# How a cell can have two meanings: 1,234 and 01/02/2024 and 31/12/49.
Ambiguity = Literal["number", "date", "short year"]

_Part = TypeVar("_Part", Suffixed, Traits, Months)

# A few words among numbers are slips, to be pointed out. More distinct words than this mark codes,
# such as ticket numbers.
STRAY_WORDS_AT_MOST = 20


class Affix(NamedTuple):
    """What is written around a number. Either may be empty."""

    currency: str
    unit: str


# What typed numbers leave as it is. Sharing these makes their evidence quick to build and to merge.
_NO_SUFFIXES = Suffixed()
_NO_TRAITS = Traits()
_NO_MONTHS = Months()


@dataclass(frozen=True, slots=True)
class Evidence:
    """How many cells of a column fit each style, with cells to point at if it must be refused."""

    rows: int = 0
    filled: int = 0  # the rows that are not missing
    fits: Counter[str] = field(default_factory=Counter)  # how many cells fit each style
    misfits: dict[str, Cell] = field(default_factory=dict)  # the first that does not
    ambiguous: dict[Ambiguity, Cell] = field(default_factory=dict)  # the first of each kind
    affixes: Counter[Affix] = field(default_factory=Counter)  # of the numbers other than zero
    affix_cells: dict[Affix, Cell] = field(default_factory=dict)  # the first with each
    words: frozenset[str] = frozenset()  # neither numbers nor dates; stops growing past the limit
    suffixed: Suffixed = _NO_SUFFIXES
    unusable: str = ""  # a dtype that cannot be a feature
    is_declared: bool = False  # whether its dtype makes it a category
    traits: Traits = _NO_TRAITS
    months: Months = _NO_MONTHS

    def merge(self, later: "Evidence") -> "Evidence":
        """The evidence of both stretches of rows. Where each has an example, the earlier stays."""
        return Evidence(
            rows=self.rows + later.rows,
            filled=self.filled + later.filled,
            fits=self.fits + later.fits,
            misfits=later.misfits | self.misfits,
            ambiguous=later.ambiguous | self.ambiguous,
            affixes=self.affixes + later.affixes,
            affix_cells=later.affix_cells | self.affix_cells,
            words=self.words if self.has_many_words else self.words | later.words,
            suffixed=_merged(self.suffixed, later.suffixed, _NO_SUFFIXES),
            unusable=self.unusable or later.unusable,
            is_declared=self.is_declared or later.is_declared,
            traits=_merged(self.traits, later.traits, _NO_TRAITS),
            months=_merged(self.months, later.months, _NO_MONTHS),
        )

    @property
    def has_many_words(self) -> bool:
        return len(self.words) > STRAY_WORDS_AT_MOST

    def all_fit(self, style: str) -> bool:
        return self.fits[style] == self.filled


def _merged(earlier: _Part, later: _Part, nothing: _Part) -> _Part:
    return earlier if later is nothing else earlier.merge(later)
