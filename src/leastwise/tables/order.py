"""Whether a table's rows are in time order."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from leastwise.errors import DataError
from leastwise.tables.cells.column_types import decide, likely_kind
from leastwise.tables.cells.evidence import gather
from leastwise.tables.scan import Reader, Scan
from leastwise.tables.table import Chunk, Request

Stretch = tuple[bool, float, float]  # whether it never decreases, and its least and greatest value


@dataclass(frozen=True, slots=True)
class _Order:
    reader: Reader
    column: str

    def __call__(self, chunk: Chunk) -> Stretch:
        numbers = self.reader.numbers(chunk, self.column)
        values = numbers.values[~np.isnan(numbers.values)] if numbers.missing else numbers.values
        return bool((values[1:] >= values[:-1]).all()), numbers.low, numbers.high


def _merge(first: Stretch, second: Stretch) -> Stretch:
    return (
        first[0] and second[0] and first[2] <= second[1],
        min(first[1], second[1]),
        max(first[2], second[2]),
    )


def never_decreases(scan: Scan, reader: Reader, column: str) -> bool:
    is_sorted, low, high = scan.reduce(_Order(reader, column), _merge)
    return is_sorted and low < high


def find_clock(scan: Scan) -> str | None:
    """A date column that never decreases, whether or not the model uses it."""
    sample, na = scan.table.sample(), scan.options.na
    for name in (
        name for name in sample.columns if likely_kind(gather(sample, name, na)) == "date"
    ):
        with suppress(DataError):  # dates that cannot be read say nothing of the order
            own = (
                scan
                if name in scan.request.columns
                else Scan(scan.table, Request((name,)), scan.options)
            )
            column_type = decide(
                "date",
                name,
                own.evidence([name])[name],
                replace(own.conventions, assume=lambda _: None),
            )
            if never_decreases(own, Reader({name: column_type}, {name: name}, na), name):
                return name
    return None
