"""With no --time, the rows' order stands for time. Any times in the table are held against it."""

from leastwise.core.arrays import Integers
from leastwise.design.dataset import Dataset
from leastwise.findings import Finding, note
from leastwise.fitting.many.rolling.order import Order
from leastwise.tables.witnesses import find_witness

_FOLLOWED = note(
    "row_order", "Windows follow the order of the rows, oldest first. --time sets another."
)


def check_row_order(dataset: Dataset, order: Order, row_numbers: Integers | None) -> Finding:
    """What the windows follow. Rows that run newest first are refused."""
    witness = find_witness(dataset.scan, order.steps, {dataset.formula.target.column}, row_numbers)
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
