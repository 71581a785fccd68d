"""From a table to the moments that can be saved, if its formula needs no rows later."""

from leastwise.core.moments import merge_foldwise
from leastwise.core.passes import Pass
from leastwise.design.dataset import Dataset
from leastwise.design.opening import open_and_specify
from leastwise.errors import OptionError
from leastwise.fitting.data.moments import SavedMoments
from leastwise.fitting.data.table import TableData
from leastwise.fitting.data.units import units_of
from leastwise.fitting.provenance import Provenance
from leastwise.options import DataOptions
from leastwise.support.frames import TableSource
from leastwise.tables.fusion import fuse_passes
from leastwise.tables.scan import Scan


def compute_moments(
    source: TableSource, formula: str | None, options: DataOptions
) -> tuple[SavedMoments, Provenance]:
    """The moments of every fold, from one read of the table."""
    scan, specification = open_and_specify(source, formula, options)
    if specification.formula.absorbed:
        raise OptionError(
            "Moments cannot hold absorbed effects: a level's rows may be in another piece of the "
            "table. Use lw.fit, which streams a large file."
        )
    for name, derivation in specification.derived.items():
        if derivation.rule.looks_back:
            raise OptionError(
                f"Moments cannot hold {name}: it needs earlier rows, which may be in another "
                "piece of the table. Use lw.fit, which streams a large file."
            )

    def reduce(scan: Scan) -> SavedMoments:
        return _moments_of(Dataset(scan, specification, options))

    fuse_passes(scan, reduce)
    provenance = Provenance(paths=tuple(scan.table.paths), frame_kind=scan.table.frame_kind)
    return reduce(scan), provenance


def _moments_of(dataset: Dataset) -> SavedMoments:
    if dataset.formula.instruments:
        raise OptionError(
            "Moments cannot hold instruments. Use lw.fit, which streams a large file."
        )
    if dataset.learns_numbers or dataset.formula.target.steps:
        raise OptionError(
            "Moments cannot hold imputed values, a fitted boxcox(), scale(), poly(), spline() or a "
            "transformed target: those need the rows. powers(x, 3) gives the fit of poly(x, 3)."
        )
    data = TableData(dataset)
    precise = Pass.first(data.rows.shape, dataset.fold_count).refined(data.rows.shape)
    used = dataset.specification.columns
    table = dataset.scan.table
    below_header = {name: unit for name, unit in table.units.items() if name in used}
    in_cells = units_of({name: dataset.reader.column_types[name] for name in used})
    return SavedMoments(
        encoding=data.encoder.encoding,
        column_types=data.column_types,
        units=below_header | in_cells,
        na=data.na,
        conditions=(data.where,),
        intercept=data.intercept,
        declared=data.encoder.declared,
        weights=data.weights,
        weight_kind=data.weight_kind,
        summary=data.encoder.summary,
        folds=data.rows.reduce(precise, merge_foldwise),
        derived=data.derived,
    )
