"""Each kind's sandwich, set up for one fit. They are imported only when they are needed."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from leastwise.core.identity import Key
from leastwise.core.moments import DenseMoments
from leastwise.design.dataset import Dataset
from leastwise.errors import OptionError
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.first_look import FirstLook
from leastwise.fitting.standard_errors.kinds import CLUSTERED, MOST_WAYS, NEED_LEVERAGES
from leastwise.fitting.standard_errors.records import StandardErrors
from leastwise.options import ModelOptions
from leastwise.tables.time_order import is_in_order

if TYPE_CHECKING:
    from leastwise.inference.sandwich.absorbed import AbsorbedLevels
    from leastwise.inference.sandwich.clustered import ClusteredSandwich, Indicators
    from leastwise.inference.sandwich.serial import SerialSandwich


def with_sandwich(
    chosen: StandardErrors,
    dataset: Dataset,
    estimate: Estimate,
    first_look: FirstLook,
    cluster_columns: tuple[str, ...],
    options: ModelOptions,
) -> StandardErrors:
    """Errors of a robust kind, with what the second read is to sum for them."""
    if chosen.kind in CLUSTERED:
        return _clustered(chosen, dataset, estimate, cluster_columns, options)
    if chosen.kind == "hac":
        serial = _serial_sandwich(dataset, estimate, first_look, options)
        return replace(chosen, sandwich=serial, lags=serial.lags)
    if chosen.kind == "driscoll-kraay":
        from leastwise.inference.sandwich.serial import DriscollKraaySandwich

        is_absorbed = dataset.absorption is not None
        return replace(chosen, sandwich=DriscollKraaySandwich(options.lags, is_absorbed))
    return _heteroscedastic(chosen, dataset, is_automatic=options.std_errors == "auto")


def _clustered(
    chosen: StandardErrors,
    dataset: Dataset,
    estimate: Estimate,
    columns: tuple[str, ...],
    options: ModelOptions,
) -> StandardErrors:
    """By these columns, and by the times if there are none or the noise is shared both ways."""
    assert chosen.kind
    ways: list[Key | None] = [(column,) for column in columns]
    if not columns or (chosen.shared_by == "both" and len(columns) < MOST_WAYS):
        assert dataset.splitter.time
        ways.append(None)
        columns = (*columns, dataset.splitter.time)
    keys = dict.fromkeys([*filter(None, ways), *dataset.formula.absorbed])
    sandwich = _clustered_sandwich(dataset, estimate, ways, options.std_errors, chosen.kind)
    return replace(chosen, sandwich=sandwich, keys=tuple(keys), cluster_columns=columns)


def _heteroscedastic(
    chosen: StandardErrors, dataset: Dataset, *, is_automatic: bool
) -> StandardErrors:
    """A row's leverage can be had with one absorbed factor, but not with several."""
    from leastwise.inference.sandwich.heteroscedastic import HeteroscedasticSandwich

    assert chosen.kind
    equations = chosen.sandwiched.equations if chosen.sandwiched else chosen.equations
    assert equations
    kind = chosen.kind
    absorbed = _absorbed_levels(dataset)
    if kind in NEED_LEVERAGES and len(absorbed) > 1:
        if not is_automatic:
            raise OptionError(
                f"{kind} needs each row's leverage, which is not known with several absorbed "
                "factors. Use --std-errors hc1 or --cluster, or absorb only one factor."
            )
        kind = "hc1"
    sandwich = HeteroscedasticSandwich(
        kind=kind,
        noise_variance=equations.noise_variance,
        adjusts_tests=is_automatic,
        absorbed=absorbed,
    )
    keys = dataset.formula.absorbed if kind in NEED_LEVERAGES else ()
    return replace(chosen, kind=kind, sandwich=sandwich, keys=tuple(keys))


def _absorbed_levels(dataset: Dataset) -> "tuple[AbsorbedLevels, ...]":
    if dataset.absorption is None:
        return ()
    from leastwise.inference.sandwich.absorbed import AbsorbedLevels

    panel = dataset.absorption.panel
    return tuple(
        AbsorbedLevels(key=key, ids=levels.ids, weights=weights)
        for key, levels, weights in zip(panel.keys, panel.levels, panel.weights, strict=True)
    )


def _clustered_sandwich(
    dataset: Dataset, estimate: Estimate, keys: list[Key | None], asked: str, kind: str
) -> "ClusteredSandwich":
    """A key of None stands for the times. `asked` may be "auto", and `kind` never is."""
    from leastwise.inference.sandwich.clustered import ClusteredSandwich
    from leastwise.inference.sandwich.one_way import Way

    absorbed = _absorbed_levels(dataset)
    ways = tuple(
        Way(key=key, kind=asked, needs_jackknife=kind == "cr3", absorbed=absorbed) for key in keys
    )
    return ClusteredSandwich(ways=ways, levels=_levels(estimate))


def _levels(estimate: Estimate) -> "Indicators":
    """With absorbed effects taken out, no column is an indicator any more."""
    from leastwise.inference.sandwich.clustered import Indicators

    encoding = estimate.design.encoding
    term_of_column = {
        column: position
        for position, term in enumerate(encoding.terms)
        if not (encoding.numeric_factors(term) or estimate.design.absorbed)
        for column in encoding.term_columns[position]
    }
    columns = list(term_of_column)
    assert isinstance(estimate.all_moments, DenseMoments)
    return Indicators(
        columns=columns,
        terms=np.array(list(term_of_column.values()), np.intp),
        cross=estimate.all_moments.select(columns).cross_products(),
    )


def _serial_sandwich(
    dataset: Dataset, estimate: Estimate, first_look: FirstLook, options: ModelOptions
) -> "SerialSandwich":
    """Without a time column, the order of the rows is taken to be that of time."""
    from leastwise.inference.sandwich.serial import (
        SerialSandwich,
        fixed_b_freedom,
        lags_for_tests,
        textbook_lags,
    )

    time = dataset.splitter.time
    is_sorted = time is None or is_in_order(dataset.scan, dataset.reader, time)
    is_absorbed = dataset.absorption is not None
    rows = estimate.moments.rows
    periods = min(dataset.splitter.periods or rows, rows)
    autocorrelation = first_look.autocorrelation.value
    if options.lags is None and options.std_errors == "auto":
        lags = lags_for_tests(periods, autocorrelation)
        freedom = fixed_b_freedom(periods, lags)
        return SerialSandwich(lags, is_sorted, adjusted_freedom=freedom, is_absorbed=is_absorbed)
    lags = textbook_lags(periods, autocorrelation) if options.lags is None else options.lags
    most_freedom = max(1, periods - 1) if periods < rows else math.inf
    return SerialSandwich(
        min(lags, rows), is_sorted, most_freedom=most_freedom, is_absorbed=is_absorbed
    )
