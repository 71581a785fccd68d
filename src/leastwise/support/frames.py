"""The kinds of table that callers hand in and get back."""

from typing import Any, TypeAlias

# A path, a pattern, an address, a list of those, an open file, a dict of columns, or any library's
# frame. Those libraries are optional, so the kind is found out where the table is opened.
TableSource: TypeAlias = object

# A pandas, polars, Arrow or Dask frame: whichever kind the caller gave.
Frame: TypeAlias = Any


def frame_kind(frame: Frame) -> str:
    """The library in whose frames results go back to the caller, found without importing it."""
    packages = {base.__module__.partition(".")[0] for base in type(frame).__mro__}
    if "pandas" in packages:
        return "pandas"
    if "pyarrow" in packages:
        return "pyarrow"
    return "polars"
