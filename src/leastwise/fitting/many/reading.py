"""A table made ready for many fits: its rows, and the columns that all the fits share."""

from collections.abc import Callable
from typing import TypeVar

from leastwise.design.dataset import Dataset
from leastwise.design.derived.definitions import looks_back
from leastwise.design.encoder import Encoding, FittedEncoder
from leastwise.design.folds.copies import Copies
from leastwise.design.folds.splits import Splitter
from leastwise.design.model_matrix import Design, coded_columns
from leastwise.design.opening import open_and_specify
from leastwise.design.rare_columns import combination_rows
from leastwise.design.specification import Specification
from leastwise.design.terms import key_name, numeric_width
from leastwise.errors import OptionError
from leastwise.fitting.data.records import limits_of
from leastwise.options import ManyOptions
from leastwise.support.frames import TableSource
from leastwise.tables.fusion import fuse_passes
from leastwise.tables.scan import Scan

T = TypeVar("T")


class UnsplitDataset(Dataset):
    """No row is held out, so no pass is spent on dealing folds or on looking for copies."""

    def _following_roles(self, splitter: Splitter) -> Splitter:
        return splitter

    def _keep_copies_together(self) -> Copies | None:
        return None

    def keeps_rows(self, encoding: Encoding) -> bool:
        return False


def open_for_many(
    source: TableSource, formula: str | None, options: ManyOptions
) -> tuple[Scan, Specification]:
    """A scan and what to fit to it, for an `UnsplitDataset`."""
    _check_penalty(options)
    scan, specification = open_and_specify(source, formula, options.for_reading(), options.by)
    written = specification.formula
    if written.absorbed:
        raise OptionError(
            "Effects cannot be absorbed in a fit for each group or window. Give "
            f"{key_name(written.absorbed[0])} to --by, or write it before the bar, in factor()."
        )
    if written.instruments:
        raise OptionError(
            "Instruments cannot be used in a fit for each group or window. "
            "Leave them out, or use fit with --where on the rows of one."
        )
    return scan, specification


def in_one_read(passes: Callable[[Scan], T], scan: Scan, specification: Specification) -> T:
    """What the passes give. A large file is read once for them all, unless there are lags."""
    if not looks_back(specification.derived):  # one chunk cannot foretell lags
        fuse_passes(scan, passes)
    return passes(scan)


def _check_penalty(options: ManyOptions) -> None:
    if options.penalty is None:
        if options.strength is not None:
            raise OptionError("strength needs a penalty. Add --penalty ridge.")
        return
    if options.strength is None:
        raise OptionError("No folds are made to choose a strength from. Give one, with --strength.")
    if options.std_errors is not None:
        raise OptionError("std_errors has no meaning after a penalty, which leaves no errors.")


def shared_design(dataset: Dataset, encoder: FittedEncoder) -> Design:
    """The terms that `fit` would give all the rows together. `column_types` has the keys' too."""
    encoding = encoder.encoding
    options = dataset.options
    roles = dataset.specification.roles
    intercept = dataset.formula.intercept
    baselines = {} if options.penalty else encoder.baselines
    unseen = _unseen_columns(encoder)
    coded = coded_columns(encoding, intercept, baselines, absorbed=())
    needed = [*encoding.variables, *roles.by]
    column_types = {column: dataset.reader.column_types[column] for column in needed}
    return Design(
        encoding=encoding,
        column_types=column_types,
        intercept=intercept,
        baselines=baselines,
        matrix_columns=tuple(column for column in coded if column not in unseen),
        unseen=tuple(sorted(unseen)),
        limits=limits_of(encoder, column_types),
        weights=roles.weights if options.weight_kind == "precision" else None,
        na=options.na,
        declared=encoder.declared,
        derived=dataset.derived,
    )


def _unseen_columns(encoder: FittedEncoder) -> set[int]:
    """The model matrix's columns for levels, or combinations of them, that no row has."""
    encoding = encoder.encoding
    unseen: set[int] = set()
    for term, columns in zip(encoding.terms, encoding.term_columns, strict=True):
        if not encoding.is_numeric(term):
            filled = combination_rows(term, encoder)
            width = numeric_width(term)
            for start in range(0, len(columns), width):  # of each combination's own columns
                if start not in filled:
                    unseen.update(columns[start : start + width])
    return unseen
