"""Whether letters right after digits make codes, such as 1Fam and 2B, or are a unit: 31psi."""

from typing import NamedTuple

import polars as pl

# More distinct cells than this, like 12psi, 31psi…, are measurements and not codes.
CODES_AT_MOST = 12


class Suffixed(NamedTuple):
    """Enough of the cells that may be codes to tell, and of their suffixes."""

    cells: frozenset[str] = frozenset()
    suffixes: frozenset[str] = frozenset()

    @classmethod
    def of(cls, distinct: pl.Series, numbers: pl.DataFrame) -> "Suffixed":
        """From a column's distinct cells, and what `parse_numbers` makes of them."""
        may_be_code = numbers["may_be_code"]
        if not may_be_code.any():
            return cls()
        return cls(
            cells=frozenset(distinct.filter(may_be_code).head(CODES_AT_MOST + 1)),
            suffixes=frozenset(numbers["unit"].filter(may_be_code).unique().head(2)),
        )

    def merge(self, later: "Suffixed") -> "Suffixed":
        has_enough = len(self.cells) > CODES_AT_MOST
        return Suffixed(
            cells=self.cells if has_enough else self.cells | later.cells,
            suffixes=self.suffixes | later.suffixes,
        )

    @property
    def are_measurements(self) -> bool:
        """Whether many cells share one word, which must then be a unit."""
        share_a_word = len(self.suffixes) == 1 and len(min(self.suffixes)) > 1
        return share_a_word and len(self.cells) > CODES_AT_MOST
