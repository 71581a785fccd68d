"""How far back a window reaches, from what the user wrote: a count of rows, or a span of time."""

import math
import re
from typing import Literal, NamedTuple

from leastwise.errors import OptionError
from leastwise.options import RollingOptions
from leastwise.support.arguments import check_number, check_whole
from leastwise.support.wording import quoted

EXPANDING = "expanding"
MOST_ROWS = 2**62  # so that a count is an int64

# Seconds pass evenly. Days and months follow the calendar, and numbers are the time column's own.
Measure = Literal["seconds", "days", "months", "numbers"]

_UNITS: dict[str, tuple[Measure, float]] = {
    "ns nanosecond": ("seconds", 1e-9),
    "us microsecond": ("seconds", 1e-6),
    "ms millisecond": ("seconds", 1e-3),
    "s sec second": ("seconds", 1),
    "min minute": ("seconds", 60),
    "h hour": ("seconds", 3_600),
    "d day": ("days", 1),
    "w week": ("days", 7),
    "mo month": ("months", 1),
    "q quarter": ("months", 3),
    "y year": ("months", 12),
    "u unit": ("numbers", 1),
}
_NUMBER_AND_UNIT = r"(\d+\.?\d*(?:[eE][-+]?\d+)?|\.\d+) *([A-Za-z]*)"


class Span(NamedTuple):
    """A length of time."""

    size: float
    measure: Measure
    text: str  # as it was written


class Reach(NamedTuple):
    """Which earlier rows a window holds. With neither a length nor a half-life, it holds all."""

    length: int | Span | None
    half_life: float | Span | None
    min_rows: int

    @property
    def span(self) -> Span | None:
        """Whichever of the two is a length of time."""
        return next((one for one in (self.length, self.half_life) if isinstance(one, Span)), None)

    @property
    def written_window(self) -> int | str | None:
        if self.half_life is not None:
            return None
        return self.length.text if isinstance(self.length, Span) else self.length or EXPANDING

    @property
    def written_half_life(self) -> float | str | None:
        return self.half_life.text if isinstance(self.half_life, Span) else self.half_life


def reach_of(options: RollingOptions) -> Reach:
    """The options' window or half-life, checked."""
    if (options.window is None) == (options.half_life is None):
        raise OptionError(
            "Give one of --window and --half-life. A window is a count of rows, such as 252, "
            'a span of time, such as "90d", or "expanding".'
        )
    length = None if options.window is None else _length(options.window)
    half_life = None if options.half_life is None else _half_life(options.half_life)
    min_rows = options.min_rows or (length if isinstance(length, int) else 1)
    if isinstance(length, int) and min_rows > length:
        raise OptionError(
            f"min_rows is {min_rows:,}, but a window holds only {length:,}. Lower --min-rows."
        )
    reach = Reach(length=length, half_life=half_life, min_rows=min(min_rows, MOST_ROWS))
    if reach.span and options.time is None:
        raise OptionError(
            f"{quoted(reach.span.text)} is a span of time, so it needs --time. Name that column."
        )
    return reach


def _length(given: object) -> int | Span | None:
    if isinstance(given, str) and given.strip().lower() == EXPANDING:
        return None
    length = _number_or_span("window", given)
    if not isinstance(length, Span):
        check_whole("window, as a count of rows,", length, low=1, high=MOST_ROWS)
        return int(length)
    if length.measure == "months" and not length.size.is_integer():
        raise OptionError(
            f"The window {quoted(length.text)} is not a whole number of months. Write it in days."
        )
    return length


def _half_life(given: object) -> float | Span:
    half_life = _number_or_span("half_life", given)
    if not isinstance(half_life, Span):
        check_number("half_life", half_life, low=0, high=math.inf, ends="()")
    return half_life


def _number_or_span(name: str, given: object) -> float | Span:
    """A bare number counts rows, whatever the time is."""
    if isinstance(given, int | float):
        return given
    text = str(given).strip()
    match = re.fullmatch(_NUMBER_AND_UNIT, text)
    if match is None:
        raise _unreadable(name, text)
    number, unit = match.groups()
    if not unit:
        return int(number) if number.isdecimal() and float(number) <= MOST_ROWS else float(number)
    if unit.lower() == "m" or unit == "MS":  # minutes to polars, and months to pandas
        raise OptionError(
            f"{quoted(text)} could be minutes or months. Write {number}min or {number}mo."
        )
    for spellings, (measure, multiple) in _UNITS.items():
        if {unit.lower(), unit.lower().removesuffix("s")}.intersection(spellings.split()):
            size = float(number) * multiple
            if not 0 < size < math.inf:
                raise OptionError(f"{name} must be longer than zero, and finite, not {text}.")
            return Span(size=size, measure=measure, text=text)
    raise _unreadable(name, text)


def _unreadable(name: str, text: str) -> OptionError:
    units = ", ".join(spellings.split()[0] for spellings in _UNITS)
    return OptionError(
        f"{name} cannot be {quoted(text)}. Give a count of rows, such as 252, or a span of time, "
        f'such as "90d", in one of {units}.'
    )
