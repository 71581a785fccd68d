"""The kinds of table that callers hand in and get back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, TypeAlias

# A path, a pattern, an address, a list of those, an open file, a dict of columns, any library's
# frame or array, or a stream of frames. Those libraries are optional, so the kind is found out
# where the table is opened.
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


def is_array(data: object) -> bool:
    """Whether it has values but no named columns: an array, a tensor, a Series or plain lists."""
    if isinstance(data, list | tuple | range):
        return not (data and (isinstance(data[0], Mapping | PathLike) or _is_frame(data[0])))
    is_shaped = hasattr(type(data), "__array__") or hasattr(type(data), "shape")
    return not _is_frame(data) and (is_shaped or hasattr(type(data), "__dlpack__"))


def is_cursor(data: object) -> bool:
    return callable(getattr(data, "fetchmany", None))


def is_read_once(data: object) -> bool:
    """Whether its rows come in batches: from an Arrow stream, a cursor or an iterable of frames."""
    kind = type(data)
    if isinstance(data, list | tuple):
        return bool(data) and _is_frame(data[0])
    if isinstance(data, str | bytes | Mapping) or is_array(data):
        return False
    if _is_frame(data):
        is_held = frame_kind(data) != "polars" or hasattr(kind, "lazy")
        return not is_held and hasattr(kind, "__arrow_c_stream__")
    if hasattr(kind, "__arrow_c_stream__") or is_cursor(data):
        return True
    is_file = hasattr(kind, "read") and frame_kind(data) != "pandas"  # as its chunks can `read`
    return isinstance(data, Iterable) and not is_file


def _is_frame(data: object) -> bool:
    return hasattr(type(data), "columns")


@dataclass(eq=False)
class Reopenable:
    """A source that can be read only once, for a call that opens it several times."""

    source: TableSource
    table: object = None  # its rows, once they have been drawn

    def __reduce__(self) -> tuple[type["Reopenable"], tuple[object]]:
        """Options travel to a cluster's workers, who have no use for it."""
        return (Reopenable, (None,))


def reopenable(data: TableSource) -> TableSource:
    return Reopenable(data) if is_read_once(data) else data
