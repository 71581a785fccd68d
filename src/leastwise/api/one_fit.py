"""`fit`: from a table to a `Model`, and to any outputs that were asked for."""

from typing import Unpack

from numpy.typing import ArrayLike

from leastwise.api.keywords import FitKeywords
from leastwise.api.model import Model
from leastwise.api.presentation import (
    check_outputs,
    warn_of_shortfalls,
    write_pages,
)
from leastwise.errors import OptionError
from leastwise.fitting.entry import fit_table
from leastwise.fitting.summary.deferred import DeferredResult
from leastwise.options import (
    FitOptions,
)
from leastwise.parallel.dask_tasks import connected
from leastwise.parallel.forks import safe_after_fork
from leastwise.report.command import repeating_array_call, repeating_command
from leastwise.support.frames import TableSource


@safe_after_fork
def fit(
    data: TableSource, formula: str | ArrayLike | None = None, **options: Unpack[FitKeywords]
) -> Model:
    """Fit, evaluate and explain a linear model, and return it as a `Model`.

    `data` is a path, a folder, a pattern, an address, a dict of columns, a pandas, polars, Arrow or
    Dask frame, a database cursor, or a stream of frames. Say what to explain with `target=`, or
    with a formula such as `"sales ~ youtube * facebook"`.

    Every option of `leastwise fit` is a keyword, with underscores. Those that repeat, such as
    `features` and `drop`, are lists. None stands for an option's default.

    `fit(X, y)` takes arrays, and then `weights`, `cluster`, `group`, `time` and `panel` may be
    arrays too. `validation` and `test` may be pairs (X, y).

    Data that cannot be fitted raises `DataError`, and a bad option or formula `OptionError`.
    """
    if formula is None or isinstance(formula, str):
        settings = FitOptions.of(**options)
        return _fit(data, formula, settings, repeating_command("fit", data, formula, settings))
    from leastwise.api.arrays import array_call

    table, settings, arrays = array_call(data, formula, options)
    return _fit(table, None, settings, repeating_array_call(settings, arrays))


def _fit(data: TableSource, formula: str | None, settings: FitOptions, command: str) -> Model:
    if settings.keep and settings.residuals is None:
        raise OptionError("--keep copies a column to the residuals, so it needs --residuals FILE.")
    sources = [data, settings.validation, settings.test]
    check_outputs(sources, report=settings.report, save=settings.save, residuals=settings.residuals)
    with connected(settings.scheduler, settings.threads):
        result, provenance = fit_table(data, formula, settings)
        if settings.effects or settings.contrasts:
            from leastwise.postfit.effects.requested import with_effects

            dataset = provenance.dataset
            result = DeferredResult(
                with_effects(result.whole, dataset, settings.effects, settings.contrasts)
            )
    if settings.hypothesis:
        from leastwise.postfit.hypotheses.answers import with_hypotheses

        result = DeferredResult(with_hypotheses(result.whole, settings.hypothesis))
    model = Model(result, provenance, command, full=settings.full)
    warn_of_shortfalls(model.findings)
    if settings.residuals is not None:
        model.residuals(output=settings.residuals, keep=settings.keep)
    write_pages(model, settings)
    if settings.save is not None:
        model.save(settings.save)
    return model
