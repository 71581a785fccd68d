"""Whether the instruments determine every endogenous slope and, if they do not, why."""

from itertools import compress

from leastwise.core.arrays import Mask
from leastwise.design.model_matrix import Design
from leastwise.errors import DataError
from leastwise.findings import Finding, note
from leastwise.inference.instruments.regressions import InstrumentedFit
from leastwise.support.wording import counted, listed, quoted


def check_identification(joint: Design, fit: InstrumentedFit, kept: Mask) -> list[Finding]:
    """Refuse a model that is not identified. Otherwise, name any instrument that was dropped.

    `joint` names the joint columns, and `kept` marks the regressors that are not redundant.
    """
    stages = fit.stages
    columns = stages.columns
    names = joint.names
    others = "the other terms and the absorbed effects" if joint.absorbed else "the other terms"
    estimable = set(compress(columns.regressors, kept))
    endogenous = [names[column] for column in columns.endogenous if column in estimable]
    if not endogenous:
        raise DataError(
            f"No endogenous term varies once {others} are held equal, so there is nothing to "
            "instrument. Leave out what determines it."
        )
    dropped = [names[column] for column in compress(columns.excluded, ~stages.is_informative)]
    redundancy = ""
    if dropped:
        verb = "adds" if len(dropped) == 1 else "add"
        earlier = ", with the remaining instruments," if stages.is_informative.any() else ""
        redundancy = f"{listed(dropped)} {verb} nothing to what {others}{earlier} hold"
    _check_count(endogenous, int(stages.is_informative.sum()), redundancy)
    if (stages.second.kept != kept).any():
        failure = "explain none of" if len(endogenous) == 1 else "cannot tell apart the effects of"
        raise DataError(
            f"The instruments {failure} {listed(endogenous)} once {others} are held equal: the "
            f"first stage has rank {len(endogenous) - kept.sum() + stages.second.kept.sum()}, "
            f"and needs {len(endogenous)}. Use other instruments."
        )
    for column, first_stage in fit.first_stages.items():
        if not first_stage.residual_sum:
            raise DataError(
                f"The instruments and {others} determine {quoted(names[column])} exactly, so it "
                "would be its own instrument. Use fewer instruments, or write it before the |."
            )
    if not dropped:
        return []
    return [note("redundant_instruments", f"Not used as an instrument: {redundancy}.", *dropped)]


def _check_count(endogenous: list[str], instruments: int, redundancy: str) -> None:
    if instruments >= len(endogenous):
        return
    reason = f", since {redundancy}" if redundancy else ""
    raise DataError(
        f"There are too few instruments: {counted(len(endogenous), 'endogenous coefficient')} "
        f"({listed(endogenous)}) and {counted(instruments, 'instrument')}{reason}. "
        "Give at least one instrument for each."
    )
