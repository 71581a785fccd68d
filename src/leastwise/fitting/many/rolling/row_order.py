"""With no --time, the rows' order stands for time. Any times in the table are held against it."""

from collections.abc import Iterator

import numpy as np

from leastwise.core.arrays import Integers
from leastwise.design.dataset import Dataset
from leastwise.findings import Finding, note
from leastwise.fitting.many.rolling.order import Order
from leastwise.support.frames import Frame
from leastwise.tables.sources.conversion import has_index
from leastwise.tables.witnesses import Times, find_witness

_FOLLOWED = note(
    "row_order", "Windows follow the order of the rows, oldest first. --time sets another."
)


def check_row_order(
    data: Frame, dataset: Dataset, order: Order, row_numbers: Integers | None
) -> Finding:
    """What the windows follow. Rows that run newest first are refused."""
    index = list(_index_levels(data, row_numbers))
    witness = find_witness(dataset.scan, order.steps, {dataset.formula.target.column}, index)
    if witness and witness.is_newest_first:
        raise witness.refusal(dataset.scan.table.label, "each window would hold later rows")
    if witness is None or not witness.falling_share or witness.may_recur:
        return _FOLLOWED
    worst = witness.times
    message = (
        f"Windows follow the order of the rows, which is not that of {worst.name}, so they may "
        f"hold later dates. {worst.remedy}, and give any column that names each series to --by."
    )
    return Finding(kind="row_order", message=message)


def _index_levels(data: Frame, row_numbers: Integers | None) -> Iterator[Times]:
    """Those of a pandas index that hold dates, or numbers under a name."""
    if not has_index(data):
        return
    for level in map(data.index.get_level_values, range(data.index.nlevels)):
        if level.dtype.kind == "M":
            values = level.values
        elif level.dtype.kind in "iuf" and level.name is not None:
            values = level.to_numpy(float, na_value=np.nan)
        else:
            continue
        chosen = values if row_numbers is None else values[row_numbers - 1]
        yield Times(chosen, str(level.name), is_index=True)
