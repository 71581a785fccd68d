"""What a rolling fit cannot do, each refused by name."""

from leastwise.design.derived.definitions import looks_back
from leastwise.design.model_matrix import Design
from leastwise.design.specification import Specification
from leastwise.design.terms import Factor
from leastwise.errors import DataError, OptionError
from leastwise.options import RollingOptions
from leastwise.support.wording import counted
from leastwise.tables.table import Table

MAX_COEFFICIENTS = 100  # each row's fit takes a time that grows as their cube
MAX_ESTIMATES = 500_000_000  # in all the rows, at 24 bytes each, with their features and errors

_INSTEAD = {
    "scale": "Leave it out, which changes no forecast, or write in a mean and a deviation.",
    "poly": "Add raw=TRUE, which changes no forecast.",
    "spline": "Use poly() with raw=TRUE, or bend the line at a fixed place, as I(x > 5):I(x - 5).",
    "boxcox": "Write in its power, as in boxcox(y, 0.5), or use log().",
}

_NOT_ON_DASK = (
    "A window needs earlier rows, which Dask's workers cannot see. "
    "Give a file or a frame, without --scheduler: a large file is streamed."
)


def check_options(options: RollingOptions) -> None:
    if options.scheduler is not None:
        raise OptionError(_NOT_ON_DASK)
    if options.missing == "impute":
        raise OptionError(
            "--missing impute would fill a gap with a mean that later rows are part of. "
            "Leave it out, and lower --min-rows to fit the windows that have gaps."
        )
    if options.std_errors not in (None, "classical"):
        raise OptionError(
            f"Rolling fits have only classical standard errors, not {options.std_errors}. "
            "For one window's, use fit with --where."
        )


def check_specification(table: Table, specification: Specification) -> None:
    if table.is_distributed:
        raise OptionError(_NOT_ON_DASK)
    if specification.roles.panel is not None and not looks_back(specification.derived):
        raise OptionError(
            "In a rolling fit, --panel serves only lag() and diff(), and the formula has neither. "
            "To give each series windows of its own, use --by."
        )
    formula = specification.formula
    features = (factor for term in formula.terms for factor in term)
    sources = (derivation.source for derivation in specification.derived.values())
    for factor in (formula.target, *features, *sources):
        _check_learns_nothing(factor)


def _check_learns_nothing(factor: Factor) -> None:
    for step in factor.every_step():
        if step.fitted or step.learns_basis:
            raise OptionError(
                f"{factor.name()} learns from all the rows, so later rows would change earlier "
                f"windows. A rolling fit cannot use that {step.function}(). "
                f"{_INSTEAD[step.function]}"
            )


def check_size(design: Design, rows: int) -> None:
    coefficients = len(design.matrix_columns) + design.intercept
    if coefficients > MAX_COEFFICIENTS:
        raise DataError(
            f"Each window would have {coefficients:,} coefficients, and the limit is "
            f"{MAX_COEFFICIENTS}. Give a category with many levels to --by, or leave it out."
        )
    if rows * coefficients > MAX_ESTIMATES:
        raise DataError(
            f"{counted(rows, 'row')} with {counted(coefficients, 'coefficient')} each are past the "
            f"limit of {MAX_ESTIMATES:,} estimates. Fit some of the groups at a time, with --where."
        )
