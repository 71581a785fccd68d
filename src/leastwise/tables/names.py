"""Column names: tidied once, and matched forgivingly."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from leastwise.errors import DataError
from leastwise.support.wording import listed, quoted, suggestion


def tidy_names(header: Iterable[object]) -> tuple[list[str], list[str]]:
    """Distinct, non-empty names, and a note if any had to be changed to make them distinct."""
    given = [
        unicodedata.normalize("NFC", str(cell)).strip().strip("\ufeff\u200b") for cell in header
    ]
    names, taken, renamed = [], set(given), []
    seen: Counter[str] = Counter()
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
    return names, [f"repeated names became {listed(renamed)}"] if renamed else []


def loose(name: str) -> str:
    """What is left of a name when spacing, letter case and Unicode form do not count."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").casefold().split())


def find_column(name: str, names: Sequence[str], label: str) -> str:
    """The table's own spelling of a name."""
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
