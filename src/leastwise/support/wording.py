"""Names and numbers as they appear in messages and tables."""

import difflib
from collections.abc import Iterable


def quoted(text: object, limit: int = 60) -> str:
    """Users' text for a message: in quotes, and short."""
    text = str(text)
    return f'"{text}"' if len(text) <= limit else f'"{text[: limit - 1]}…"'


def listed(names: Iterable[object], limit: int = 8) -> str:
    """The first few names, and how many more there are."""
    names = list(names)
    shown = ", ".join(quoted(name) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def counted(number: int, noun: str) -> str:
    """'1 row' or '1,200 rows'."""
    return f"{number:,} " + (
        noun if number == 1 else noun[:-1] + "ies" if noun.endswith("ry") else noun + "s"
    )


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence with the nearest known name or, failing that, the choices."""
    by_folded = {choice.casefold(): choice for choice in known}
    if nearest := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {quoted(by_folded[nearest[0]])}?"
    return f"The choices are {listed(by_folded.values(), 12)}."


def figure(value: object, digits: int = 4) -> str:
    """To so many significant digits, with thousands marks. A dash stands for what is undefined."""
    if not isinstance(value, int | float):
        return "–"
    if isinstance(value, int) or 10 ** (digits - 1) <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return (
        f"{value:#.{digits}g}"
        if 1e-4 <= abs(value) < 1e9
        else f"{value:.{digits - 1}e}"
        if value
        else "0"
    )


def p_figure(value: float | None) -> str:
    return "–" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def t_figure(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}" if abs(value) < 1e5 else f"{value:.1e}"


def duration(seconds: float) -> str:
    size, unit = next(
        (pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= pair[0]),
        (1e-9, "ns"),
    )
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"


def p_phrase(value: float) -> str:
    return (
        "p < 0.001" if value < 0.001 else f"p = {value:.3f}" if value < 0.1 else f"p = {value:.2f}"
    )


def joined(words: Iterable[str], limit: int = 6) -> str:
    """ "a", "a and b", "a, b and c", or the first few and a count."""
    words = list(words)
    words = (
        words if len(words) <= limit else [*words[: limit - 1], f"{len(words) - limit + 1:,} more"]
    )
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
