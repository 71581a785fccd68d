"""The second read of the rows: for absolute errors, unusual rows and a sandwich's meat."""

from dataclasses import replace

from leastwise.core.passes import repays_compiling
from leastwise.design.dataset import Dataset
from leastwise.design.sample import Sample
from leastwise.diagnostics.influence import has_dominant_row
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.first_look import FirstLook
from leastwise.fitting.measurements import Measure, Measurements
from leastwise.fitting.screens import choose_screen
from leastwise.fitting.standard_errors.records import StandardErrors
from leastwise.options import ModelOptions
from leastwise.parallel.threads import single_threaded_blas


def read_again(
    data: TrainingData,
    estimate: Estimate,
    first_look: FirstLook | None,
    std_errors: StandardErrors,
    options: ModelOptions,
) -> Measurements | None:
    """Measure every row if that is cheap, needed anyway or likely to name one; else a sample."""
    if first_look is None or data.dataset is None:
        return None
    encoding = data.encoder.encoding
    is_large = repays_compiling(estimate.moments.rows, estimate.design.encoding.width)
    measure = Measure(
        coefficients=estimate.coefficients,
        fold_coefficients=estimate.fold_coefficients,
        restore=encoding.target.restore,
        training_folds=data.splitter.training_folds,
        equations=std_errors.for_sandwich,
        screen=choose_screen(data, estimate, first_look, std_errors.equations, compiled=is_large),
        sandwich=std_errors.sandwich,
        auxiliaries=estimate.instrumented.auxiliaries if estimate.instrumented else (),
    )
    sample = first_look.sample
    if _sample_may_do(data.dataset, first_look, std_errors, options):
        of_sample = replace(measure(sample.block, sample.identity), saw_all_rows=sample.is_whole)
        if sample.is_whole or not _has_unusual_rows(data, estimate, measure, sample, of_sample):
            return of_sample
    rows = replace(data.dataset.rows(encoding), fold_models=estimate.fold_models)
    measure = replace(measure, compiled=repays_compiling(*rows.shape))
    with single_threaded_blas():
        measured = rows.inspect(measure, Measurements.merge, std_errors.keys)
        closer = std_errors.for_another_read(measured)
        if closer is std_errors:
            return measured
        measure = replace(measure, sandwich=closer.sandwich)
        return rows.inspect(measure, Measurements.merge, std_errors.keys)


def _sample_may_do(
    dataset: Dataset, first_look: FirstLook, std_errors: StandardErrors, options: ModelOptions
) -> bool:
    if std_errors.keys or std_errors.cluster_columns:  # which the sample does not hold
        return False
    if first_look.sample.is_whole:
        return True
    is_in_memory = all(scan.table.fits_in_memory for scan, _ in dataset.sources)
    checks_every_row = is_in_memory and not options.no_checks
    lists_light_rows = first_look.by_loss is not None and first_look.by_loss.lists_rows
    return std_errors.sandwich is None and not (checks_every_row or lists_light_rows)


def _has_unusual_rows(
    data: TrainingData,
    estimate: Estimate,
    measure: Measure,
    sample: Sample,
    of_sample: Measurements,
) -> bool:
    """Whether the first read of a streamed table gave a reason to screen all its rows."""
    if measure.screen is None or sample.extremes is None:
        return False
    if of_sample.unusual_rows.is_any:
        return True
    if has_dominant_row(estimate.design, estimate.moments, data.encoder.summary.ranges):
        return True
    return measure(sample.extremes.block, sample.extremes.identity).unusual_rows.is_any
