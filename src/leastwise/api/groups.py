"""`fit_groups`."""

from typing import Unpack

from leastwise.api.fits import Fits, write_outputs
from leastwise.api.keywords import ManyKeywords
from leastwise.api.presentation import check_outputs
from leastwise.fitting.many.groups.route import fit_each_group
from leastwise.options import ManyOptions
from leastwise.parallel.dask_tasks import connected
from leastwise.parallel.forks import safe_after_fork
from leastwise.report.command import repeating_command
from leastwise.support.frames import TableSource


@safe_after_fork
def fit_groups(
    data: TableSource, formula: str | None = None, **options: Unpack[ManyKeywords]
) -> Fits:
    """Fit the same model to each group of rows.

    `by` names the groups: a column, a call such as "year(d)", or a list of those. The rows may be
    in any order. The data and the formula are as for `fit`, and every option of `leastwise groups`
    is a keyword. Unless `std_errors` names a kind, the standard errors are classical, or HC3 if the
    residuals show uneven noise.
    """
    settings = ManyOptions.of(**options)
    check_outputs([data], report=settings.report, save=settings.save, table=settings.output)
    with connected(settings.scheduler, settings.threads):
        result, provenance = fit_each_group(data, formula, settings)
    command = repeating_command("groups", data, formula, settings)
    fits = Fits(result, provenance, command)
    write_outputs(fits, settings)
    return fits
