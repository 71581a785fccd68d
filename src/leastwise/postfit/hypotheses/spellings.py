"""Finding a known name at a place in some text, whatever symbols the name holds.

No rule could say where a name such as `zone[north, east]` ends, so the longest known one is taken.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

# Names are compared loosely as a series of these, so that spacing and letter case do not count.
_ATOM = re.compile(r"\s*(?:`(?P<quoted>(?:[^`]|``)+)`|(?P<plain>\w+(?:\.\w+)*|\*\*|\S))")
_INSIDE_A_WORD = re.compile(r"(?<=\w)\.?\w")
_OPERATORS = frozenset("+-*/=,;")

Atoms = tuple[str, ...]


class Match(NamedTuple):
    names: frozenset[str]  # more than one if a loose spelling fits several
    end: int  # in the text


class Spellings:
    """The ways to write each of some names."""

    def __init__(self) -> None:
        self._exact: dict[str, str] = {}
        self._lengths: set[int] = set()  # of the exact spellings
        self._loose: defaultdict[Atoms, set[str]] = defaultdict(set)
        self._most_atoms = 0

    def add(self, name: str, spellings: list[str]) -> None:
        """Some ways to write a name. A spelling that is itself a name stands for that one."""
        for spelling in spellings:
            if spelling == name or spelling not in self._exact:
                self._exact[spelling] = name
            self._lengths.add(len(spelling))
            atoms = tuple(atom for atom, _ in _atoms(spelling, 0))
            if not _reads_as_arithmetic(atoms):  # `a - b` is a difference, though `a-b` is a column
                self._loose[atoms].add(name)
                self._most_atoms = max(self._most_atoms, len(atoms))

    def longest(self, text: str, start: int) -> Match | None:
        """The name that reaches furthest from here. An exact spelling beats a loose one."""
        matches = [*self._exact_matches(text, start), *self._loose_matches(text, start)]
        return max(matches, key=lambda match: match.end, default=None)

    def _exact_matches(self, text: str, start: int) -> Iterator[Match]:
        for length in self._lengths:
            end = start + length
            name = self._exact.get(text[start:end])
            if name is not None and end <= len(text) and not _INSIDE_A_WORD.match(text, end):
                yield Match(frozenset([name]), end)

    def _loose_matches(self, text: str, start: int) -> Iterator[Match]:
        atoms: Atoms = ()
        for atom, end in _atoms(text, start):
            if len(atoms) == self._most_atoms:
                return
            atoms = (*atoms, atom)
            if atoms in self._loose:
                yield Match(frozenset(self._loose[atoms]), end)


def _atoms(text: str, start: int) -> Iterator[tuple[str, int]]:
    """Each word, symbol or stretch in backticks, and where it ends."""
    while match := _ATOM.match(text, start):
        start = match.end()
        atom = match["plain"] or match["quoted"].replace("``", "`")
        yield "^" if atom == "**" else atom.casefold(), start


def _reads_as_arithmetic(atoms: Atoms) -> bool:
    """Whether there is an operator outside all brackets."""
    depth = 0
    for atom in atoms:
        if atom in ("(", "["):
            depth += 1
        elif atom in (")", "]"):
            depth -= 1
        elif atom in _OPERATORS and depth <= 0:
            return True
    return False
