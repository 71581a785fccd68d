"""Checks on the options that callers pass, with one wording for every interface."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from leastwise.errors import OptionError
from leastwise.support.wording import quoted, suggestion

# What other programs call a choice, where the nearest spelling would be another method.
_OTHER_NAMES = {
    **dict.fromkeys(["cr", "cr0", "cr1", "cr1s", "crv1", "vcovcl"], "cluster"),
    **dict.fromkeys(["cr2", "crv3", "jackknife"], "cr3"),
    **dict.fromkeys(["nw", "newey", "newey-west", "neweywest"], "hac"),
    **dict.fromkeys(["dk", "scc", "driscoll", "driscoll_kraay", "vcovscc"], "driscoll-kraay"),
    "iid": "classical",
}

# Of a penalty on standardised slopes. It leaves only the mean, and its square cannot overflow.
LARGEST_STRENGTH = 1e100


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse anything but one of the choices."""
    if not isinstance(value, str) or value not in choices:
        known_as = _OTHER_NAMES.get(str(value).lower(), "")
        hint = suggestion(known_as if known_as in choices else str(value), choices)
        raise OptionError(f"{name} cannot be {quoted(value)}. {hint}")


def check_whole(name: str, value: object, low: int, high: float = math.inf) -> None:
    """Refuse anything but a whole number from `low` to `high`, both included."""
    if _is_whole_between(value, low, high):
        return
    allowed = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
    raise OptionError(f"{name} must be a whole number {allowed}, not {value!r}.")


def check_number(
    name: str, value: object, low: float, high: float = math.inf, ends: str = "[)"
) -> None:
    """Refuse anything but a number between `low` and `high`.

    `ends` says, in interval notation, whether each limit is itself allowed.
    """
    number = _number_or_nan(value)
    if low < number < high:
        return
    allows_low = ends[0] == "["
    allows_high = ends[1] == "]"
    if (allows_low and number == low) or (allows_high and number == high):
        return
    allowed = f"at least {low:g}" if allows_low else f"above {low:g}"
    if high < math.inf:
        allowed += f" and at most {high:g}" if allows_high else f" and below {high:g}"
    raise OptionError(f"{name} must be a number {allowed}, not {value!r}.")


def without_numpy(value: object) -> object:
    """A NumPy scalar as Python's own, which compares and prints plainly. Anything else as it is."""
    is_scalar = getattr(value, "ndim", None) == 0
    return value.item() if is_scalar and hasattr(value, "item") else value


def _is_whole_between(value: object, low: int, high: float) -> bool:
    if isinstance(value, bool) or not isinstance(value, int | Integral):
        return False
    return low <= int(value) <= high


def _number_or_nan(value: object) -> float:
    """What is not a number becomes NaN, which lies in no interval."""
    if isinstance(value, bool) or not isinstance(value, float | Real):
        return math.nan
    return float(value)
