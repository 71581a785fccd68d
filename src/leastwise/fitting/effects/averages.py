"""How the model matrix changes with each variable, on average over the training rows.

The derivative of x:z by x is z, and the moments know its mean if z is a term too. Other averages,
such as that of 1 / x for log(x), are measured on the rows. That pass also samples the variables.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.sampling import in_sample
from leastwise.design.dataset import Dataset
from leastwise.design.derivatives import changes
from leastwise.design.encoder import Encoding
from leastwise.design.jumps import jumps_of
from leastwise.design.points import PointReader, Points
from leastwise.design.row_filter import table_positions
from leastwise.design.sample import SAMPLE_ROWS
from leastwise.design.terms import Factor, Step, Term, numeric_width
from leastwise.design.variable_uses import constant_slope, spoken_transform
from leastwise.tables.table import Chunk


class ChangeTotals(NamedTuple):
    """Weighted sums of the changes in some training rows, and a sample of those rows."""

    weight: float
    totals: dict[Factor, Floats]
    points: Points
    positions: Integers  # of the points, in the table
    table_rows: int  # so far

    def merge(self, later: "ChangeTotals") -> "ChangeTotals":
        ours = self.points
        values = {
            name: np.append(ours.values[name], later.points.values[name]) for name in ours.values
        }
        points = Points(values, np.append(ours.weights, later.points.weights))
        positions = np.append(self.positions, later.positions)
        kept = np.flatnonzero(in_sample(positions, SAMPLE_ROWS, later.table_rows))
        return ChangeTotals(
            weight=self.weight + later.weight,
            totals={by: total + later.totals[by] for by, total in self.totals.items()},
            points=points.take(kept),
            positions=positions[kept],
            table_rows=later.table_rows,
        )


@dataclass(frozen=True, slots=True)
class _MeasureChanges:
    read_points: PointReader
    summed: tuple[Factor, ...]

    def __call__(self, chunk: Chunk) -> ChangeTotals:
        encoding = self.read_points.encoding
        points, rows = self.read_points(chunk)
        positions = table_positions(chunk, rows)
        table_rows = chunk.first + chunk.count
        sampled = np.flatnonzero(in_sample(positions, SAMPLE_ROWS, table_rows))
        return ChangeTotals(
            weight=float(points.weights.sum()),
            totals={by: changes(encoding, points, by).total(points.weights) for by in self.summed},
            points=points.take(sampled),
            positions=positions[sampled],
            table_rows=table_rows,
        )


def measure_changes(dataset: Dataset, encoding: Encoding) -> ChangeTotals | None:
    """None, and no pass, if every variable is a term by itself and nothing more."""
    variables = tuple(name for name in encoding.variables if not encoding.is_plain(name))
    if not variables:
        return None
    wanted = dict.fromkeys(
        by
        for name in variables
        if name not in encoding.levels or len(encoding.levels[name]) == 2
        for by in _wanted_changes(encoding, name)
    )
    any_means = np.zeros(encoding.width)
    summed = tuple(by for by in wanted if average_from_means(encoding, by, any_means) is None)
    scan, row_filter = dataset.sources[0]
    read_points = PointReader(encoding, row_filter, dataset.is_training, variables)
    measure = _MeasureChanges(read_points, summed)
    return scan.reduce(measure, ChangeTotals.merge)


def _wanted_changes(encoding: Encoding, variable: str) -> list[Factor]:
    if variable in encoding.levels:
        return [Factor(variable)]
    return [Factor(variable), spoken_transform(encoding, variable), *jumps_of(encoding, variable)]


def average_from_means(encoding: Encoding, by: Factor, means: Floats) -> Floats | None:
    """The average change, from the model matrix's means. None if they do not tell."""
    if by.is_condition:
        return None
    average = np.zeros(encoding.width)
    for position in encoding.variables[by.column]:
        term = encoding.terms[position]
        if numeric_width(term) > 1:
            return None
        (factor, *repeats) = (factor for factor in term if by.column in factor.columns)
        derivative = _derivative_as_term(factor, by)
        if repeats or derivative is None:
            return None
        multiple, lowered = derivative
        rest = tuple(other for other in term if other != factor)
        rest_means = _term_means(encoding, (*rest, *lowered), means)
        if rest_means is None:
            return None
        columns = encoding.term_columns[position]
        if by.column in encoding.levels:  # the second level, less the first
            axis = encoding.categories(term).index(by.column)
            signs = np.array([-1.0, 1.0, 0.0])  # the last column is for a new level
            rest_means = np.moveaxis(np.multiply.outer(signs, rest_means), 0, axis)
        average[columns.start : columns.stop] = multiple * rest_means.ravel()
    return average


def _derivative_as_term(factor: Factor, by: Factor) -> tuple[float, Term] | None:
    """k and xᵏ⁻¹ for a power, k and no factor for kx + c, and None for other functions."""
    if (slope := constant_slope(factor, by)) is not None:
        return slope, ()
    if factor.up_to(len(by.steps)) != by:
        return None
    outer, *further = factor.steps[len(by.steps) :]
    if further or outer.function != "power" or outer.argument is None:
        return None
    lowered = by if outer.argument == 2 else by.then(Step("power", outer.argument - 1))
    return outer.argument, (lowered,)


def _term_means(encoding: Encoding, wanted: Term, means: Floats) -> Floats | None:
    """The means of a term's columns, with an axis for each category. None if it is not a term."""
    if not wanted:
        return np.ones(())
    for term, columns in zip(encoding.terms, encoding.term_columns, strict=True):
        if len(term) == len(wanted) and set(term) == set(wanted):
            categories = encoding.categories(term)
            grid = means[columns.start : columns.stop].reshape(
                [encoding.code_count(column) for column in categories]
            )
            return grid.transpose([categories.index(name) for name in encoding.categories(wanted)])
    return None
