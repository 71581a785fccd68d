"""A table with absorbed effects as training data, in as few reads as it can be."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

from leastwise.core.moments import DenseMoments
from leastwise.core.passes import Pass, with_enough_precision
from leastwise.design.absorbed.lower_terms import absorbed_lower_terms
from leastwise.design.absorbed.panel import Panel, find_panel
from leastwise.design.absorbed.solving import find_absorption, first_sums
from leastwise.design.dataset import Dataset
from leastwise.design.derived.definitions import looks_back
from leastwise.design.encoder import FittedEncoder
from leastwise.design.learning import learn_encoder
from leastwise.design.specification import Specification
from leastwise.errors import OptionError
from leastwise.fitting.data.protocol import sets_rows_aside
from leastwise.options import DataOptions, FitOptions, LossOptions, PenaltyOptions, SweepOptions
from leastwise.tables.fusion import fuse_passes
from leastwise.tables.scan import Scan

T = TypeVar("T")

_INSTEAD = "Write the factor as a term instead, as in y ~ x + C(firm)."


class Absorbed(NamedTuple):
    dataset: Dataset  # whose rows have the effects taken out
    encoder: FittedEncoder


def check_method(options: DataOptions) -> None:
    """Refuse any method but plain least squares, which alone can absorb effects."""
    if isinstance(options, SweepOptions):
        raise OptionError(f"A sweep cannot absorb effects. {_INSTEAD}")
    if isinstance(options, FitOptions) and options.descends:
        raise OptionError(f"Descent cannot absorb effects. {_INSTEAD}")
    if isinstance(options, FitOptions) and options.direct_device:
        raise OptionError("--device cannot be used with absorbed effects. Leave it out.")
    if isinstance(options, PenaltyOptions) and (options.penalty or options.positive):
        name = "--penalty" if options.penalty else "--positive"
        raise OptionError(f"{name} cannot be used with absorbed effects. {_INSTEAD}")
    if isinstance(options, LossOptions):
        options.refuse_loss_with("absorbed effects", _INSTEAD)


def read_panel(scan: Scan, specification: Specification, options: DataOptions) -> Absorbed:
    """One read of a large table gives the levels and the group sums, unless it has singletons."""

    def first_passes(first_chunk: Scan) -> None:
        trial = Dataset(first_chunk, specification, options)
        if trial.deals_folds_by_row:
            _ask_for_panel_and_sums(trial)

    has_lags = looks_back(specification.derived)
    if not has_lags:  # one chunk cannot foretell lags, nor folds by group or time
        fuse_passes(scan, first_passes)
    whole = Dataset(scan, specification, options)
    if has_lags or not whole.deals_folds_by_row:
        fuse_passes(scan, lambda first_chunk: _ask_for_panel_and_sums(whole.through(first_chunk)))
    dataset = whole.among(_panel_of(whole))
    if dataset.sources[0].row_filter != whole.sources[0].row_filter:
        fuse_passes(scan, lambda first_chunk: _ask_for_sums(dataset.through(first_chunk)))
    absorbed = with_effects_out(dataset, encoder=None)
    scan.answers.clear()  # they have served, and are as large as the panel
    return absorbed


def with_effects_out(dataset: Dataset, encoder: FittedEncoder | None) -> Absorbed:
    """Find whichever of the levels, the encoder and its columns' effects are not yet known."""
    known = dataset.absorption
    if encoder and known and known.encoding == encoder.encoding.with_instruments:
        return Absorbed(dataset, encoder)
    panel = dataset.panel or _panel_of(dataset)
    dataset = dataset.among(panel).absorbing(None)
    encoder = encoder or learn_encoder(dataset)
    source = dataset.sources[0]
    encoding = encoder.encoding.with_instruments
    absorption = find_absorption(source, panel, encoding, dataset.is_training)
    lower = absorbed_lower_terms(source, panel, encoding, dataset.is_training)
    absorption = replace(absorption, lower_terms=lower.spanned, held=lower.held)
    return Absorbed(dataset.absorbing(absorption), encoder)


def has_known_moments(dataset: Dataset) -> bool:
    """Whether a single key's group sums gave all the moments that are needed.

    They pool the training folds. That serves unless rows are held out, or must be scored one by one
    to undo a transform: no fold's own moments are of use, since every fold trained the effects.
    """
    absorption = dataset.absorption
    if absorption is None or absorption.within is None:
        return False
    return not (sets_rows_aside(dataset) or absorption.encoding.target.is_transformed)


def with_precise_enough_moments(dataset: Dataset, use: Callable[[list[DenseMoments]], T]) -> T:
    """As `with_enough_precision`. The means are put back into the moments, and not the rows."""
    absorption = dataset.absorption
    assert absorption

    def use_with_means(folds: list[DenseMoments]) -> T:
        return use([fold.moved(absorption.means) for fold in folds])

    rows = dataset.absorbing(absorption.about_zero).rows(absorption.encoding)
    known = absorption.known_moments() if has_known_moments(dataset) else None
    plan = Pass.first(rows.shape, dataset.fold_count, may_be_precise=known is None)
    folds = [known, *[known.emptied()] * (dataset.fold_count - 1)] if known else None
    return with_enough_precision(rows, use_with_means, plan, folds)


def _panel_of(dataset: Dataset) -> Panel:
    by_frequency = dataset.options.weight_kind == "frequency"
    return find_panel(dataset.sources[0], dataset.is_training, by_frequency)


def _ask_for_panel_and_sums(trial: Dataset) -> None:
    _panel_of(trial)
    _ask_for_sums(trial)


def _ask_for_sums(trial: Dataset) -> None:
    encoding = learn_encoder(trial).encoding.with_instruments
    if not trial.learns_numbers:
        first_sums(trial.sources[0], encoding, trial.is_training)
