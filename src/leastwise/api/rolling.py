"""`fit_rolling`."""

from typing import Unpack

from leastwise.api.fits import Fits, write_outputs
from leastwise.api.keywords import RollingKeywords
from leastwise.api.presentation import check_outputs
from leastwise.fitting.many.rolling.route import fit_each_window
from leastwise.options import RollingOptions
from leastwise.parallel.forks import safe_after_fork
from leastwise.report.command import repeating_command
from leastwise.support.frames import TableSource


@safe_after_fork
def fit_rolling(
    data: TableSource, formula: str | None = None, **options: Unpack[RollingKeywords]
) -> Fits:
    """Fit the same model to the window that ends at each row.

    `window` is a count of rows, a span of `time` such as "90d", or "expanding". Or give a
    `half_life`, over which a row's weight halves. With `by`, each group has windows of its own.
    The data and the formula are as for `fit`, and every option of `leastwise rolling` is a keyword.
    """
    settings = RollingOptions.of(**options)
    check_outputs([data], report=settings.report, save=settings.save, table=settings.output)
    result, provenance = fit_each_window(data, formula, settings)
    command = repeating_command("rolling", data, formula, settings)
    fits = Fits(result, provenance, command)
    write_outputs(fits, settings)
    return fits
