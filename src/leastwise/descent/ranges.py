"""The lists and ranges in which a sweep's batch sizes and learning rates are given."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from leastwise.errors import OptionError
from leastwise.support.arguments import check_number, check_whole
from leastwise.support.wording import quoted

T = TypeVar("T")
Number = TypeVar("Number", int, float)

MAX_RUNS = 2_000  # in a grid, and so also the most values in one range
DEFAULT_BATCH_SIZES = (8, 32, 128, 512, "full")
DEFAULT_RATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)

MAX_DOUBLINGS = 63
RATES_PER_DECADE = 2  # in a range that does not say how many it holds

# Steps such as 0.001 are not exact in binary. These keep a range's end, and its round numbers.
STEP_SLACK = 1e-9
STEP_DECIMALS = 12


def batch_sizes(given: object) -> list[int | str]:
    """Batch sizes from a list, or from text such as "8,128,full" or "8..512", which doubles."""
    if given is None:
        given = DEFAULT_BATCH_SIZES
    sizes = _values("batch_sizes", given, _expand_batch_sizes)
    for size in sizes:
        if size != "full":
            check_whole("Each batch size, unless full,", size, 1)
    return sizes


def learning_rates(given: object) -> list[float]:
    """Distinct rates in rising order, from a list or from text.

    "0.01,0.1" lists them, "0.001..1:7" is seven in equal ratios, and "0.005:0.015:0.001" goes in
    equal steps.
    """
    if given is None:
        given = DEFAULT_RATES
    rates = _values("learning_rates", given, _expand_rates)
    for rate in rates:
        check_number("Each learning rate", rate, 0, ends="()")
    return sorted({float(rate) for rate in rates})


def _values(name: str, given: object, expand: Callable[[str], Sequence[T]]) -> list[T]:
    """The entries that were given, with each piece of text expanded. They are not yet checked."""
    values: list[T] = []
    try:
        for entry in _entries(given):
            if isinstance(entry, str):
                values.extend(expand(entry.strip()))
            else:
                values.append(entry)
    except ValueError:
        values = []
    if not values:
        raise OptionError(
            f"{name} cannot be {quoted(given)}. "
            "Give a list like 8,32, or a range like 8..512 or 10:50:10."
        )
    return values


def _entries(given: object) -> Iterable[Any]:
    if isinstance(given, str):
        return given.split(",")
    if isinstance(given, Iterable):
        return given
    return [given]


def _expand_batch_sizes(text: str) -> Sequence[int | str]:
    if text == "full":
        return [text]
    doubling = re.fullmatch(r"(?P<first>\d+)\.\.(?P<last>\d+)", text)
    if not doubling:
        return _expand_steps(text, int)
    first = int(doubling["first"])
    last = int(doubling["last"])
    sizes = (first * 2**power for power in range(MAX_DOUBLINGS))
    return [size for size in sizes if 0 < size <= last]


def _expand_rates(text: str) -> list[float]:
    ratios = re.fullmatch(r"(?P<first>.+?)\.\.(?P<last>[^:]+)(?::(?P<count>\d{1,4}))?", text)
    if not ratios:
        return _expand_steps(text, float)
    first = float(ratios["first"])
    last = float(ratios["last"])
    if not 0 < first < last < np.inf:
        raise ValueError
    if ratios["count"]:
        count = int(ratios["count"])
    else:
        decades = np.log10(last) - np.log10(first)
        count = round(RATES_PER_DECADE * decades) + 1
    return [float(f"{rate:.3g}") for rate in np.geomspace(first, last, count)]


def _expand_steps(text: str, parse: Callable[[str], Number]) -> list[Number]:
    """The values of FIRST:LAST:STEP, or a single number."""
    if ":" not in text:
        return [parse(text)]
    first, last, step = map(parse, text.split(":"))
    if step <= 0:
        raise ValueError
    steps = (last - first) / step
    if not 0 <= steps < MAX_RUNS:
        raise ValueError
    count = int(steps + STEP_SLACK) + 1
    return [round(first + step * taken, STEP_DECIMALS) for taken in range(count)]
