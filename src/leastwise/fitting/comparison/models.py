"""Comparing models that were fitted one by one, or loaded."""

from collections.abc import Sequence

from leastwise.core.losses import Cost
from leastwise.fitting.comparison.batches import Batching, HeldOut
from leastwise.fitting.comparison.judgement import judge
from leastwise.fitting.comparison.records import Candidate, ComparisonResult, ErrorsByBatch
from leastwise.fitting.comparison.sameness import Sameness
from leastwise.fitting.comparison.second_pass import Wanted, read_together
from leastwise.fitting.standard_errors.kinds import SERIAL
from leastwise.results import loss_function


def compare_models(candidates: Sequence[Candidate]) -> ComparisonResult:
    for candidate in candidates:
        dataset = candidate.provenance.dataset
        if dataset:
            dataset.check_unchanged(remedy="Fit it again.")
    return judge(candidates, Sameness(shares_rows=False), errors_by_batch)


def errors_by_batch(candidates: Sequence[Candidate]) -> ErrorsByBatch:
    """From each model's own rows. Empty unless all have them, and batch them alike."""
    if any(candidate.result.design.absorbed for candidate in candidates):
        return {}
    is_serial = any(candidate.result.summary.std_errors in SERIAL for candidate in candidates)
    cost = _shared_cost(candidates)
    if cost and cost.scale == 0:
        return {}
    wanted = []
    batchings = set()
    for candidate in candidates:
        dataset = candidate.provenance.dataset
        exposure = candidate.provenance.exposure
        held_out = dataset and exposure and HeldOut.of(dataset, exposure.estimate)
        if not (dataset and held_out):
            return {}
        held_out = held_out._replace(cost=cost)
        encoding = candidate.result.encoding
        wanted.append(Wanted(dataset=dataset, encoding=encoding, held_out=held_out))
        batching = Batching.of(dataset, encoding, held_out, is_serial=is_serial)
        batchings.add(batching)
    if len(batchings) > 1:
        return {}
    found = (read_together([model], batching)[0] for model in wanted)
    return {
        candidate: of_model.errors
        for candidate, of_model in zip(candidates, found, strict=True)
        if of_model.errors
    }


def _shared_cost(candidates: Sequence[Candidate]) -> Cost | None:
    """For models of one loss. It is taken at the least of their scales, if they have any."""
    losses = [loss for candidate in candidates if (loss := candidate.result.summary.loss)]
    if not losses:
        return None
    return Cost(
        loss=loss_function(losses[0]),
        scale=min((loss["scale"] for loss in losses if "scale" in loss), default=None),
        by_frequency=candidates[0].result.summary.is_by_frequency,
    )
