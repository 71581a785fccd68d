"""Absorbed effects in SQL: for each factor, a CASE with a branch for every level."""

from collections.abc import Callable, Iterator

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.design.absorbed.fixed_effects import LINKED, AbsorbedFactor, FixedEffects
from leastwise.design.absorbed.held import alone, factors_by_name, signature_multiples
from leastwise.design.terms import key_name
from leastwise.errors import OptionError
from leastwise.export.sql.dialects import number
from leastwise.export.sql.levels import LevelTests
from leastwise.export.sql.terms import Terms
from leastwise.support.wording import quoted

MOST_LEVELS = 5_000  # in all the factors, as for a category: an engine tries each in every row
MOST_COMBINATIONS = 10**15  # of a product's levels, each numbered by a double
NO_NUMBER = "NULLIF(0, 0)"  # PostgreSQL takes a CASE of nothing but NULL for text

TestsFor = Callable[[str, tuple[str, ...]], LevelTests]  # from a column and its levels


class AbsorbedSums:
    """Each is a sum over a row's levels, which is NULL if one of them is unknown."""

    def __init__(self, effects: FixedEffects, tests_for: TestsFor) -> None:
        level_count = sum(map(len, effects))
        if level_count > MOST_LEVELS:
            raise OptionError(
                f"SQL can express up to {MOST_LEVELS:,} absorbed levels, and this model has "
                f"{level_count:,}. Store model.fixed_effects as a table, and join it to the rows."
            )
        self._effects = effects
        self._tests = [_tests_of(factor, tests_for) for factor in effects]

    def effects(self) -> str:
        return self._summed([factor.effects for factor in self._effects])

    def constant(self, relation: int) -> str:
        """What the relation must come to. It is NULL too where that is withheld."""
        offsets = [factor.offsets for factor in self._effects]
        return self._summed([own[:, relation] for own in offsets if own is not None])

    def unlinked(self) -> Iterator[str]:
        """The condition that no training rows link the row's levels, unless they link all."""
        if links := [factor.links for factor in self._effects if factor.links is not None]:
            yield f"ABS({self._summed(links)}) >= {number(LINKED)}"

    def changes(self, terms: Terms) -> Iterator[str]:
        """A condition for each factor that the levels hold: that the row has another value."""
        encoding = terms.design.encoding
        for name in self._effects.factors[0].held:
            factor = factors_by_name(encoding)[name]
            multiples = signature_multiples(alone(encoding, factor).width)
            signature = terms.addend((factor,), multiples.tolist())
            held = self._summed([one.held[name] for one in self._effects])
            yield f"ABS({signature} - {held}) > {number(self._effects.held_tolerance(name))}"

    def _summed(self, by_factor: list[Floats]) -> str:
        cases = []
        for tests, figures in zip(self._tests, by_factor, strict=True):
            outcomes = ["NULL" if np.isnan(figure) else number(figure) for figure in figures]
            cases.append(tests.case(outcomes) if np.isfinite(figures).any() else NO_NUMBER)
        return "(" + "\n  + ".join(cases) + ")"


def _tests_of(factor: AbsorbedFactor, tests_for: TestsFor) -> LevelTests:
    """A product finds each column's own level first, and then their combination."""
    if len(factor.key) == 1:
        return tests_for(factor.key[0], tuple(factor.levels.labels()))
    places = []
    combinations = np.zeros(len(factor))
    combination_count = 1
    for column, part in zip(factor.key, factor.levels.parts, strict=True):
        coded = part.coded()
        levels = tuple(coded.levels.labels())
        tests = tests_for(column, levels)
        places.append(tests.case([number(code * combination_count) for code in range(len(levels))]))
        combinations += coded.codes * float(combination_count)
        combination_count *= len(levels)
    if combination_count > MOST_COMBINATIONS:
        raise OptionError(
            f"SQL cannot express {quoted(key_name(factor.key))}, a product of so many levels. "
            "Add it to the table as one column, and fit again."
        )
    conditions = dict(enumerate(map(number, combinations)))
    return LevelTests(conditions, checks=[], subject=f"({' + '.join(places)})")
