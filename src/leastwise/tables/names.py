"""Column names: tidied once, and matched forgivingly."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from leastwise.errors import DataError
from leastwise.support.wording import listed, quoted, suggestion

# The byte-order mark and the zero-width space, which `str.strip` does not count as space.
_INVISIBLE = "\ufeff\u200b"

_STORED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


class TidyNames(NamedTuple):
    names: list[str]
    assumptions: list[str]  # a note, if any name had to change to be distinct


def tidy_names(header: Iterable[object]) -> TidyNames:
    """Distinct, non-empty names: a second "x" becomes x_2, and a blank third cell column_3."""
    given = [_tidied(cell) for cell in header]
    taken = set(given)
    seen: Counter[str] = Counter()
    names = []
    renamed = []
    for position, name in enumerate(given, 1):
        seen[name] += 1
        if name and seen[name] == 1:
            names.append(name)
            continue
        fresh = f"{name}_{seen[name]}" if name else f"column_{position}"
        while fresh in taken:
            fresh += "_"
        taken.add(fresh)
        names.append(fresh)
        if name:
            renamed.append(fresh)
    assumptions = [f"repeated names became {listed(renamed)}"] if renamed else []
    return TidyNames(names=names, assumptions=assumptions)


def is_stored_index(name: str) -> bool:
    """Whether pandas or Dask made this name up, to store an index that had none."""
    return _STORED_INDEX.fullmatch(name) is not None


def untidy_names(header: Sequence[object]) -> dict[str, str]:
    """The header's cells that tidying changes, by their tidy names."""
    first_cells = {_tidied(cell): str(cell) for cell in reversed(header)}
    return {name: cell for name, cell in first_cells.items() if name != cell}


def _tidied(cell: object) -> str:
    return unicodedata.normalize("NFC", str(cell)).strip().strip(_INVISIBLE)


def loose(name: str) -> str:
    """What is left of a name when spacing, letter case and Unicode form do not count."""
    folded = unicodedata.normalize("NFKC", name).replace("_", " ").casefold()
    return " ".join(folded.split())


def find_column(name: str, names: Sequence[str], label: str) -> str:
    """The table's own spelling of a name: an exact match, or else the only loose one."""
    if name in names:
        return name
    wanted = loose(name)
    matches = [known for known in names if loose(known) == wanted]
    if len(matches) > 1:
        raise DataError(
            f"{label}: {quoted(name)} could be any of {listed(matches)}. Spell it exactly."
        )
    if not matches:
        raise DataError(f"{label} has no column {quoted(name)}. {suggestion(name, names)}")
    return matches[0]
