"""A fit for every group, from end to end."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from leastwise.core.stacks.piles import GroupSums
from leastwise.design.dataset import Dataset
from leastwise.design.derived.definitions import looks_back
from leastwise.design.encoder import FittedEncoder
from leastwise.design.learning import learn_encoder
from leastwise.design.model_matrix import Design
from leastwise.design.row_filter import take_rows
from leastwise.design.specification import Specification
from leastwise.errors import OptionError
from leastwise.fits_result import FitsResult, Lookup, Shortfall
from leastwise.fitting.many.baselines import Baselines, filled_columns
from leastwise.fitting.many.groups.first_read import sum_by_levels
from leastwise.fitting.many.groups.noise import with_chosen_errors
from leastwise.fitting.many.groups.rows import GroupedTableRows
from leastwise.fitting.many.keys import Groups, find_groups
from leastwise.fitting.many.reading import (
    UnsplitDataset,
    in_one_read,
    open_for_many,
    shared_design,
)
from leastwise.fitting.many.result import explain_lacking_levels, result_of
from leastwise.fitting.provenance import Provenance
from leastwise.options import ManyOptions
from leastwise.solvers.stacks.fits import SmallFits
from leastwise.solvers.stacks.groups import FactorisedFits, GroupsProblem
from leastwise.solvers.stacks.robust import NoiseEvidence
from leastwise.support.frames import TableSource
from leastwise.tables.kept import own_cells
from leastwise.tables.keys.integers import places_in
from leastwise.tables.scan import Scan


class _Prepared(NamedTuple):
    """All that the first read of a table gives."""

    dataset: Dataset
    encoder: FittedEncoder
    design: Design
    groups: Groups
    rows: GroupedTableRows
    stack: GroupSums | None  # None for a table in memory, which is quicker to sum by codes


def fit_each_group(
    source: TableSource, formula: str | None, options: ManyOptions
) -> tuple[FitsResult, Provenance]:
    if not options.by:
        raise OptionError("Name the column that gives each row its group, with --by.")
    scan, specification = open_for_many(source, formula, options)
    _check_order_is_needed(specification)
    prepared = in_one_read(partial(_prepare, specification, options), scan, specification)
    result = _result(prepared, _solve(prepared, options), options)
    cells = prepared.groups.cells
    own_keys = own_cells(source, cells.frame, scan.table.positions, cells.row_numbers)
    provenance = Provenance.of(prepared.dataset)
    return result, replace(provenance, own_keys=own_keys, grouped_rows=prepared.rows)


def _prepare(specification: Specification, options: ManyOptions, scan: Scan) -> _Prepared:
    dataset = UnsplitDataset(scan, specification, options.for_reading())
    groups = find_groups(dataset)
    encoder = learn_encoder(dataset)
    design = shared_design(dataset, encoder)
    rows = GroupedTableRows(
        source=dataset.sources[0],
        encoding=encoder.encoding,
        by=specification.roles.by,
        levels=groups.levels,
    )
    stack = None
    if not (scan.table.fits_in_memory or dataset.learns_numbers or dataset.derived.looks_back):
        stack = sum_by_levels(rows, design.matrix_columns, options.threads)
    return _Prepared(
        dataset=dataset, encoder=encoder, design=design, groups=groups, rows=rows, stack=stack
    )


def _solve(prepared: _Prepared, options: ManyOptions) -> FactorisedFits:
    design = prepared.design
    problem = GroupsProblem(
        group_count=len(prepared.groups.levels),
        features=design.matrix_columns,
        intercept=design.intercept,
        centres_total=design.levels_stand_for_intercept,
        by_frequency=options.weight_kind == "frequency",
        ridge=options.strength or 0.0,
        errors="classical" if options.penalty else options.std_errors or "auto",
        threads=options.threads,
    )
    return problem.factorise(prepared.rows, prepared.stack)


def _result(prepared: _Prepared, solved: FactorisedFits, options: ManyOptions) -> FitsResult:
    """From the fits in the order of their codes, to the result in the order of the keys."""
    groups = prepared.groups
    result = result_of(
        SmallFits(*(take_rows(figures, groups.order) for figures in solved.fits)),
        keys=groups.cells.frame,
        dataset=prepared.dataset,
        encoder=prepared.encoder,
        design=prepared.design,
        options=options,
    )
    # A group that lacks a level has a redundant term, so only then are the rows read again.
    if result.has(Shortfall.REDUNDANT).any():
        _explain_redundancy(result, prepared)
    result.findings.extend(groups.findings(case_sensitive=options.case_sensitive))
    lookup = Lookup(
        levels=groups.levels,
        fits=np.arange(len(result)) if groups.order is None else places_in(groups.order),
        factors=solved.factors if groups.order is None else solved.factors.take(groups.order),
        input_precision=solved.precision,
    )
    if solved.classical_errors is not None:
        classical = take_rows(solved.classical_errors, groups.order)
        result = replace(result, classical_std_errors=classical)
    if solved.evidence is not None:
        evidence = NoiseEvidence(*(take_rows(figures, groups.order) for figures in solved.evidence))
        result = with_chosen_errors(result, evidence)
    return replace(result, lookup=lookup)


def _explain_redundancy(result: FitsResult, prepared: _Prepared) -> None:
    """Find which levels each group has, if the model has any."""
    baselines = Baselines.of(prepared.design)
    levels = [prepared.design.matrix_columns[at] for at in baselines.level_features]
    if not levels:
        return
    columns = (*baselines.matrix_columns, *levels)
    measure = partial(filled_columns, matrix_columns=columns, count=len(prepared.rows.levels))
    is_filled = take_rows(prepared.rows.reduce(measure, np.logical_or), prepared.groups.order)
    has_baselines, has_levels = np.hsplit(is_filled, [len(baselines.matrix_columns)])
    explain_lacking_levels(result, baselines, has_baselines=has_baselines, has_levels=has_levels)


def _check_order_is_needed(specification: Specification) -> None:
    roles = specification.roles
    for flag, column in (("--time", roles.time), ("--panel", roles.panel)):
        if column is not None and not looks_back(specification.derived):
            raise OptionError(
                f"In a fit for each group, {flag} serves only lag() and diff(), and the formula "
                "has neither. Leave it out."
            )
