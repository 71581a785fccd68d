"""Names and numbers as they appear in messages and tables."""

from collections.abc import Iterable

UNDEFINED = "–"  # in place of a figure that there is none of

# Outside this range, a figure is shorter with an exponent.
_SMALLEST_PLAIN = 1e-4
_LARGEST_PLAIN = 1e9

_ORDINAL_ENDINGS = {"1": "st", "2": "nd", "3": "rd"}
_SECONDS_IN = {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}


def shortened(text: str, limit: int) -> str:
    """The text in at most `limit` characters, of which the last is an ellipsis if it was cut."""
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def quoted(text: object, limit: int = 60) -> str:
    """Users' text for a message: in quotes, and cut short if it is long."""
    return f'"{shortened(str(text), limit)}"'


def listed(names: Iterable[object], limit: int = 8) -> str:
    """The first few names, each in quotes, and how many more there are."""
    names = list(names)
    shown = ", ".join(quoted(name) for name in names[:limit])
    if len(names) <= limit:
        return shown
    return f"{shown} and {len(names) - limit:,} more"


def joined(words: Iterable[str], limit: int = 6) -> str:
    """Words as a phrase: 'a', 'a and b', 'a, b and c', or the first few and a count."""
    words = list(words)
    if len(words) > limit:
        shown = words[: limit - 1]
        words = [*shown, f"{len(words) - len(shown):,} more"]
    leading = ", ".join(words[:-1])
    last = words[-1] if words else ""
    if leading and last:
        return f"{leading} and {last}"
    return leading or last


def counted(number: int, noun: str) -> str:
    """A count with its noun: '1 row', '1,200 rows' or '3 categories'."""
    if number == 1:
        return f"{number:,} {noun}"
    plural = noun[:-1] + "ies" if noun.endswith("ry") else noun + "s"
    return f"{number:,} {plural}"


def percentile(quantile: float) -> str:
    """A quantile's name: 'median', '90th percentile' or '2.5th percentile'."""
    if quantile == 0.5:
        return "median"
    number = f"{100 * quantile:.10g}"
    has_own_ending = number.isdigit() and number not in ("11", "12", "13")
    ending = _ORDINAL_ENDINGS.get(number[-1], "th") if has_own_ending else "th"
    return f"{number}{ending} percentile"


def percentage(fraction: float) -> str:
    """A level that the user chose, with just the digits that it needs: '95%' or '97.5%'."""
    return f"{100 * fraction:.10g}%"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence with the nearest known name or, failing that, the choices."""
    import difflib

    by_folded = {choice.casefold(): choice for choice in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {quoted(by_folded[nearest[0]])}?"
    return f"The choices are {listed(by_folded.values(), limit=12)}."


def figure(value: object, digits: int = 4) -> str:
    """A number to so many significant digits, with thousands marks, or a dash if it is none."""
    if not isinstance(value, int | float):
        return UNDEFINED
    needs_no_decimals = isinstance(value, int) or 10 ** (digits - 1) <= abs(value) < _LARGEST_PLAIN
    if needs_no_decimals:
        return f"{value:,.0f}"
    if _SMALLEST_PLAIN <= abs(value) < _LARGEST_PLAIN:
        return f"{value:#.{digits}g}".removesuffix(".")  # which 99.96 leaves, as "100."
    if value == 0:
        return "0"
    return f"{value:.{digits - 1}e}"


def t_figure(value: float | None) -> str:
    """A t statistic for a table."""
    if value is None:
        return UNDEFINED
    return f"{value:.2f}" if abs(value) < 1e5 else f"{value:.1e}"


def p_figure(value: float | None) -> str:
    """A p-value for a table: '0.042' or '<0.001'."""
    if value is None:
        return UNDEFINED
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def p_phrase(value: float) -> str:
    """A p-value for a sentence: 'p = 0.42', 'p = 0.042' or 'p < 0.001'."""
    if value < 0.001:
        return "p < 0.001"
    if value < 0.1:
        return f"p = {value:.3f}"
    return f"p = {value:.2f}"


def duration(seconds: float) -> str:
    """A time to three significant digits, in the largest unit that it fills: '12.3 ms'."""
    filled = (unit for unit, size in _SECONDS_IN.items() if seconds >= size)
    unit = next(filled, "ns")
    amount = seconds / _SECONDS_IN[unit]
    rounded = float(f"{amount:.3g}")  # read back, so that 1000 is not written as 1e+03
    return f"{rounded:g} {unit}"
