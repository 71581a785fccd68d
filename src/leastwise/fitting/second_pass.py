"""The second read of the rows: for absolute errors, unusual rows and a sandwich's meat."""

from dataclasses import replace

from leastwise.core.passes import repays_compiling
from leastwise.design.sample import Sample
from leastwise.diagnostics.bulk import LEAST_FREEDOM
from leastwise.diagnostics.influence import has_dominant_row, needs_every_leverage
from leastwise.diagnostics.levers import least_leverage
from leastwise.diagnostics.outliers import BulkRule, OutlierRule, outlier_rule
from leastwise.diagnostics.row_screen import RowScreen
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.first_look import FirstLook
from leastwise.fitting.measurements import Measure, Measurements, Screen
from leastwise.fitting.standard_errors.records import StandardErrors
from leastwise.inference.estimating_equations import EstimatingEquations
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
    measure = Measure(
        coefficients=estimate.coefficients,
        fold_coefficients=estimate.fold_coefficients,
        restore=encoding.target.restore,
        training_folds=data.splitter.training_folds,
        equations=std_errors.for_sandwich,
        screen=_screen(data, estimate, first_look, std_errors.equations),
        sandwich=std_errors.sandwich,
        auxiliaries=estimate.instrumented.auxiliaries if estimate.instrumented else (),
    )
    sample = first_look.sample
    needs_keys = std_errors.keys or std_errors.cluster_columns  # which the sample does not hold
    is_in_memory = all(scan.table.fits_in_memory for scan, _ in data.dataset.sources)
    wants_all_rows = std_errors.sandwich is not None or (is_in_memory and not options.no_checks)
    if first_look.by_loss and first_look.by_loss.lists_rows:
        wants_all_rows = True
    if not needs_keys and (sample.is_whole or not wants_all_rows):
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


def _screen(
    data: TrainingData,
    estimate: Estimate,
    first_look: FirstLook,
    equations: EstimatingEquations | None,
) -> Screen | None:
    look = first_look.by_loss
    if look is None:
        return _row_screen(data, estimate, first_look, equations)
    from leastwise.fitting.by_loss.look import loss_screen

    return loss_screen(look, _row_screen(data, estimate, first_look, look.plain), first_look.bulk)


def _row_screen(
    data: TrainingData,
    estimate: Estimate,
    first_look: FirstLook,
    equations: EstimatingEquations | None,
) -> RowScreen | None:
    if (
        not first_look.is_checked
        or equations is None
        or equations.classical is None
        or equations.degrees_of_freedom < LEAST_FREEDOM
    ):
        return None
    residuals = first_look.residuals
    moments = estimate.moments
    if first_look.sample.is_whole:
        every_leverage = len(residuals) == moments.rows
    else:
        ranges = data.encoder.summary.ranges
        every_leverage = needs_every_leverage(estimate.design, moments, ranges)
    compiled = repays_compiling(moments.rows, estimate.design.encoding.width)
    if within := first_look.within:
        panel = data.dataset and data.dataset.panel
        assert panel
        return RowScreen(
            equations=equations,
            outlier_rule=OutlierRule(within.outlier_bound),
            bulk_rule=None,
            least_variance=within.least_variance,
            least_lever=least_leverage(equations),
            every_leverage=every_leverage,
            level_weights=panel.weights,
            compiled=compiled,
        )
    uneven = first_look.heteroscedasticity
    bulk = first_look.bulk
    ordinary = bulk.residuals if bulk else residuals
    return RowScreen(
        equations=equations,
        outlier_rule=outlier_rule(ordinary, uneven, moments.rows, equations.degrees_of_freedom - 1),
        bulk_rule=BulkRule.of(bulk, uneven, moments.rows) if bulk else None,
        least_variance=residuals.least_variance,
        least_lever=least_leverage(equations),
        every_leverage=every_leverage,
        compiled=compiled,
    )
