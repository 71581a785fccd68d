"""From rows of the model matrix to a table of estimates, with what each row is of."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import islice

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats
from leastwise.design.encoder import Encoding
from leastwise.design.terms import term_name
from leastwise.postfit.combinations import RowEstimates, estimate_rows
from leastwise.postfit.effects.choices import Setting
from leastwise.postfit.fitted_statistic import measure_of
from leastwise.postfit.obstacles import Reasons, first_reasons, has_reason
from leastwise.results import Result
from leastwise.support.wording import joined, quoted

NOT_FINITE = "not estimable: a term or its slope has no finite value at some of these points"


def estimate_matrix_rows(result: Result, rows: Floats, *, with_intercept: bool) -> RowEstimates:
    """Each row, of the model matrix's width, times the coefficients."""
    reasons = _why_out_of_reach(result, rows)
    multiples = np.empty((len(rows), 1 + len(result.slopes)))
    multiples[:, 0] = with_intercept
    multiples[:, 1:] = rows[:, list(result.design.matrix_columns)]
    multiples[has_reason(reasons)] = np.nan
    found = estimate_rows(result, multiples)
    return found._replace(notes=first_reasons(reasons, found.notes))


def _why_out_of_reach(result: Result, rows: Floats) -> Reasons:
    reasons: Reasons = [None] * len(rows)
    unseen = result.design.unseen
    uses = rows[:, list(unseen)] != 0
    empty_cell = cache(partial(_empty_cell, result.encoding))
    for at in np.flatnonzero(uses.any(axis=1)):
        reasons[at] = f"not estimable: {empty_cell(unseen[uses[at].argmax()])}"
    for at in np.flatnonzero(~np.isfinite(rows).all(axis=1)):
        reasons[at] = NOT_FINITE
    return reasons


def _empty_cell(encoding: Encoding, column: int) -> str:
    """What it means that no training row filled this column of the model matrix."""
    placed = zip(encoding.terms, encoding.term_columns, strict=True)
    term, columns = next((term, columns) for term, columns in placed if column in columns)
    levels = next(islice(encoding.combinations(term), column - columns.start, None))
    if new := [quoted(name) for name, level in levels.items() if level is None]:
        return f"some rows have a level of {joined(new)} that no training row has"
    cell = joined(f"{name} {quoted(level)}" for name, level in levels.items())
    if encoding.numeric_factors(term):
        return f"no training row with {cell} fills a column of {quoted(term_name(term))}"
    return f"no training row has {cell}"


def note_far_values(result: Result, found: RowEstimates, settings: list[Setting]) -> RowEstimates:
    """With a note on each estimate whose setting is far outside the training range."""
    limits = result.design.limits
    remarks: Reasons = []
    for setting in settings:
        ranges = [(name, *limits[name]) for name in setting if name in limits]
        far = [name for name, low, high in ranges if not low <= setting[name] <= high]
        remarks.append(f"{quoted(far[0])} is far outside the training range" if far else None)
    return found._replace(notes=first_reasons(found.notes, remarks))


def table_of(
    result: Result,
    keys: list[pl.Series],
    found: RowEstimates,
    contrasts: Sequence[str] | None = None,
) -> pl.DataFrame:
    """The keys and any `contrast`, then the figures, the `scale` that they are on, and `note`."""
    table = found.frame()
    name = result.encoding.target.name()
    if loss := result.summary.loss:
        name = measure_of(loss, name)
    scale = pl.lit(name).alias("scale")
    table = table.select(pl.exclude("note"), scale, "note")
    if contrasts is not None:
        table.insert_column(0, pl.Series("contrast", contrasts, pl.String))
    for place, column in enumerate(keys):
        name = column.name
        while name in table.columns:
            name = f"input_{name}"
        table.insert_column(place, column.alias(name))
    return table
