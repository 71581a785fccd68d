"""A fit for every group, from end to end."""

from dataclasses import replace
from functools import partial

import numpy as np

from leastwise.core.arrays import Mask
from leastwise.design.derived.definitions import looks_back
from leastwise.design.learning import learn_encoder
from leastwise.design.model_matrix import Design
from leastwise.design.specification import Specification
from leastwise.errors import OptionError
from leastwise.fits_result import FitsResult, Shortfall
from leastwise.fitting.many.baselines import Baselines, filled_columns
from leastwise.fitting.many.groups.keys import find_groups
from leastwise.fitting.many.groups.rows import GroupedTableRows
from leastwise.fitting.many.reading import (
    UnsplitDataset,
    open_for_many,
    provenance_of,
    shared_design,
)
from leastwise.fitting.many.result import leave_empty, result_of
from leastwise.fitting.provenance import Provenance
from leastwise.options import ManyOptions
from leastwise.solvers.stacks.fits import SmallFits, Status
from leastwise.solvers.stacks.groups import GroupsProblem
from leastwise.support.frames import TableSource
from leastwise.tables.fusion import fuse_passes
from leastwise.tables.kept import own_cells
from leastwise.tables.scan import Scan


def fit_each_group(
    source: TableSource, formula: str | None, options: ManyOptions
) -> tuple[FitsResult, Provenance]:
    if not options.by:
        raise OptionError("Name the column that gives each row its group, with --by.")
    scan, specification = open_for_many(source, formula, options)
    _check_order_is_needed(specification)

    def first_passes(first_chunk: Scan) -> None:
        trial = UnsplitDataset(first_chunk, specification, options.for_reading())
        find_groups(trial)
        learn_encoder(trial)

    if not looks_back(specification.derived):  # one chunk cannot foretell lags
        fuse_passes(scan, first_passes)
    dataset = UnsplitDataset(scan, specification, options.for_reading())
    encoder = learn_encoder(dataset)
    design = shared_design(dataset, encoder)
    groups = find_groups(dataset)
    rows = GroupedTableRows(
        source=dataset.sources[0],
        encoding=encoder.encoding,
        by=specification.roles.by,
        levels=groups.levels,
    )
    problem = _problem(design, len(groups.levels), options)
    fits = problem.solve(rows)
    if design.levels_stand_for_intercept:  # then R² is about the mean, as it is in `fit`
        means = replace(problem, features=(), intercept=True, errors="classical").solve(rows)
        fits = fits._replace(total_sums=means.total_sums)
    meaningless = _without_baselines(design, rows, fits)

    if groups.order is not None:
        fits = SmallFits(*(figures[groups.order] for figures in fits))
        meaningless = None if meaningless is None else meaningless[groups.order]
    keys = groups.cells.frame
    result = result_of(
        fits, keys=keys, dataset=dataset, encoder=encoder, design=design, options=options
    )
    if meaningless is not None:
        leave_empty(result, meaningless, Shortfall.NO_BASELINE)
    result.findings.extend(groups.findings(case_sensitive=options.case_sensitive))
    own_keys = own_cells(source, keys, scan.table.positions, groups.cells.row_numbers)
    return result, replace(provenance_of(dataset), own_keys=own_keys)


def _check_order_is_needed(specification: Specification) -> None:
    roles = specification.roles
    for flag, column in (("--time", roles.time), ("--panel", roles.panel)):
        if column is not None and not looks_back(specification.derived):
            raise OptionError(
                f"In a fit for each group, {flag} serves only lag() and diff(), and the formula "
                "has neither. Leave it out."
            )


def _problem(design: Design, group_count: int, options: ManyOptions) -> GroupsProblem:
    return GroupsProblem(
        group_count=group_count,
        features=design.matrix_columns,
        intercept=design.intercept,
        by_frequency=options.weight_kind == "frequency",
        ridge=options.strength or 0.0,
        errors=options.std_errors or "classical",
        threads=options.threads,
    )


def _without_baselines(design: Design, rows: GroupedTableRows, fits: SmallFits) -> Mask | None:
    """The estimates that are measured from a baseline which their group lacks, if any may be.

    Such a group has a redundant term, so the rows are read again only if some group has one.
    """
    if (
        not design.baselines
        or not np.isin(fits.statuses, (Status.CONSTANT, Status.COLLINEAR)).any()
    ):
        return None
    baselines = Baselines.of(design)
    measure = partial(
        filled_columns, matrix_columns=baselines.matrix_columns, count=len(rows.levels)
    )
    return baselines.meaningless(rows.reduce(measure, np.logical_or))
