"""A sample of a table for the charts of a model with absorbed effects, which are drawn within."""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.core.arrays import Integers
from leastwise.design.absorbed.panel_rows import FactorSize, PanelRows, Thinning, gather_panel
from leastwise.design.absorbed.within import Within
from leastwise.design.row_filter import Source
from leastwise.design.sample import SAMPLE_CELLS, SAMPLE_ROWS, Sample
from leastwise.postfit.absorbed import for_workers
from leastwise.postfit.absorbed.rows import RowEffects
from leastwise.postfit.estimable_rows import is_predictable
from leastwise.results import Result
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk


def sample_within(result: Result, source: Source) -> Sample:
    """The rows of some whole units that have a prediction.

    A saved model lacks its columns' effects, so these rows' own are taken out. The residuals are
    the model's all the same.
    """
    result = for_workers(result)
    panel = _whole_units(result, source)
    if not len(panel):
        return panel.sample
    absorbed = _effects_at(result, source, panel.sample.positions)
    block = panel.sample.block
    residuals = absorbed.residuals(block, result)
    predictable = np.flatnonzero(is_predictable(result, block, absorbed))
    panel = panel.take(predictable)
    if not len(panel):
        return panel.sample

    within = Within.of(panel.sample.block.features(), panel.factors)
    block = replace(panel.sample.block, dense=within.remainders + within.means, sparse=None)
    targets = result.coefficients.predict(block) + residuals[predictable]
    return replace(panel.sample, block=replace(block, targets=targets[:, None]))


def _whole_units(result: Result, source: Source) -> PanelRows:
    effects = result.fixed_effects
    assert effects
    encoding = result.encoding
    keys = result.design.absorbed
    unit = effects.factors[effects.largest]
    wanted = min(SAMPLE_ROWS, SAMPLE_CELLS // (encoding.width + 1))
    share = wanted / max(source.scan.table.rows, 1)
    thinning = Thinning.to(share, FactorSize(key=unit.key, size=len(unit)))
    row_filter = replace(source.row_filter, absorbed=keys, case_sensitive=encoding.case_sensitive)
    return gather_panel([Source(source.scan, row_filter)], encoding, keys, thinning)


def _effects_at(result: Result, source: Source, positions: Integers) -> RowEffects:
    """Of the rows at these positions in the table, which rise."""
    assert result.fixed_effects
    measure = _SampledCodes(result=result, reader=source.row_filter.reader, positions=positions)
    by_factor = zip(*source.scan.map(measure), strict=True)
    codes = tuple(map(np.concatenate, by_factor))
    # The charts take out these rows' own effects, so what the levels held in training is not asked.
    return RowEffects(effects=result.fixed_effects, codes=codes, signatures={})


@dataclass(frozen=True, slots=True, eq=False)
class _SampledCodes:
    result: Result
    reader: Reader
    positions: Integers

    def __call__(self, chunk: Chunk) -> tuple[Integers, ...]:
        places = self.positions - chunk.first
        rows = places[(places >= 0) & (places < chunk.count)]
        return RowEffects.of(self.result, chunk, self.reader, rows).codes
