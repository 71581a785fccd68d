"""A model's held-out errors, summed in batches of rows that are nearly independent."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.core.losses import Cost
from leastwise.design.dataset import Dataset
from leastwise.design.encoder import Encoding
from leastwise.design.fingerprints import fingerprints
from leastwise.design.folds.fold_models import FoldModel
from leastwise.design.folds.splits import OneFold
from leastwise.design.row_filter import RowFilter, table_positions, take_rows
from leastwise.design.sample import draw_sample
from leastwise.fitting.estimate import Estimate
from leastwise.inference.held_out_gap import BatchErrors
from leastwise.tables.table import Chunk

BATCHES = 1009  # so many lose no power, and a prime falls in step with no pattern of the rows
STRETCHES = 12  # of rows in order: few, so that each is long beside the memory of the noise


class HeldOut(NamedTuple):
    """The rows that a model is judged on, and the fit that predicts each fold of them."""

    name: str  # "cv", "validation" or "test"
    fits: dict[int, Coefficients]
    source: int  # which of the dataset's tables they are in
    own_bases: tuple[FoldModel, ...] = ()  # if there are any, they stand in for `fits`
    cost: Cost | None = None  # None for the squared error

    @classmethod
    def of(cls, dataset: Dataset, estimate: Estimate) -> "HeldOut | None":
        """The first set that there is, as in `HELD_OUT_SETS`."""
        if estimate.fold_fits and dataset.options.folds != 0:
            return cls(
                name="cv", fits=estimate.fold_coefficients, source=0, own_bases=estimate.fold_models
            )
        splitter = dataset.splitter
        tables = [row_filter.splitter for _, row_filter in dataset.sources]
        for name, fold, share in (
            ("validation", splitter.validation, splitter.shares.validation),
            ("test", splitter.test, splitter.shares.test),
        ):
            if share or OneFold(fold) in tables:
                source = 0 if share else tables.index(OneFold(fold))
                return cls(name=name, fits={fold: estimate.coefficients}, source=source)
        return None


@dataclass(frozen=True, slots=True)
class Batching:
    """Rows that may share their noise go in one batch: those of a cluster, a stretch or a copy."""

    cluster: str | None = None
    edges: tuple[float, ...] = ()  # between stretches of time, or else of rows
    copied_columns: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, dataset: Dataset, encoding: Encoding, held_out: HeldOut, *, is_serial: bool
    ) -> "Batching":
        """`is_serial` says that the noise is correlated along the rows, even with no --time."""
        cluster = dataset.specification.roles.clustering
        if cluster and not held_out.source:  # a separate table need not have that column
            return cls(cluster=cluster)
        if is_serial or cluster or dataset.splitter.time:
            sample = draw_sample([dataset.sources[held_out.source]], encoding)
            order = sample.positions if sample.identity.times is None else sample.identity.times
            scored = order[np.isin(np.asarray(sample.block.folds), list(held_out.fits))]
            if len(scored):
                shares = np.arange(1, STRETCHES) / STRETCHES
                return cls(edges=tuple(np.quantile(scored, shares).tolist()))
        return cls(copied_columns=dataset.splitter.copied_columns)

    def label(self, chunk: Chunk, row_filter: RowFilter) -> Integers:
        """The batch of each usable row."""
        rows = row_filter(chunk).rows
        if self.cluster:
            key = row_filter.key(chunk, self.cluster)
            texts = key.levels.parts[0].as_text().keys.to_list()
            checksums = [zlib.crc32(text.encode()) for text in texts]
            codes = key.codes if rows is None else key.codes[rows]
            return (np.array(checksums, np.intp) % BATCHES)[codes]
        if self.copied_columns:
            prints = fingerprints(chunk, row_filter.reader, self.copied_columns)
            return take_rows(prints % np.uint64(BATCHES), rows).astype(np.intp)
        if not self.edges:
            return table_positions(chunk, rows) % BATCHES
        times = row_filter.identity(chunk, rows).times
        return np.searchsorted(self.edges, table_positions(chunk, rows) if times is None else times)


def batch_errors(
    block: Block, batches: Integers, encoding: Encoding, predicted: Floats, cost: Cost | None
) -> BatchErrors:
    """Of the rows that have a prediction. Squared errors are in the target's own units."""
    is_scored = ~np.isnan(predicted)
    scored = None if is_scored.all() else np.flatnonzero(is_scored)
    batches = take_rows(batches, scored)
    restore = encoding.target.restore
    with np.errstate(over="ignore", invalid="ignore"):
        if cost:
            losses = cost.of(block, block.targets[:, 0] - predicted)
            weights = cost.counts(block)
        else:
            losses = np.square(restore(block.targets[:, 0]) - restore(predicted))
            weights = block.weights
        losses = take_rows(losses, scored)
        if weights is not None:
            weights = take_rows(weights, scored)
            losses *= weights
    return BatchErrors(
        losses=np.bincount(batches, losses, BATCHES),
        weights=np.bincount(batches, weights, BATCHES).astype(np.float64),
        rows=len(batches),
    )
