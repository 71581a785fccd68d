"""What a result records of its rows, for one fit or for many."""

from leastwise.design.encoder import FittedEncoder
from leastwise.design.training_summary import far_limits
from leastwise.tables.cells.column_types import ColumnType


def row_counts(encoder: FittedEncoder) -> dict[str, int]:
    summary = encoder.summary
    return {"read": summary.read, "used": summary.used, "dropped": summary.read - summary.used}


def weights_record(column: str | None, kind: str) -> dict[str, str] | None:
    return None if column is None else {"column": column, "kind": kind}


def limits_of(
    encoder: FittedEncoder, column_types: dict[str, ColumnType]
) -> dict[str, tuple[float, float]]:
    """For each number among these columns, the values past which a new row is far out."""
    ranges = encoder.summary.ranges
    return {name: far_limits(ranges[name]) for name in ranges if name in column_types}
