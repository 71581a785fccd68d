"""What absorbed effects add to a fit: their findings, their figures and the effects themselves."""

from collections.abc import Iterator
from dataclasses import replace

from leastwise.design.absorbed.fixed_effects import AbsorbedFactor, FixedEffects
from leastwise.design.absorbed.held import factors_by_name
from leastwise.design.absorbed.removal import Absorption
from leastwise.design.terms import key_name
from leastwise.figures import AbsorbedRecord
from leastwise.findings import Finding
from leastwise.results import Result


def with_absorbed(result: Result, absorption: Absorption) -> Result:
    """The result with its effects, their counts of levels, and any shortfall of their solver."""
    findings = [*result.summary.findings, *_check_convergence(absorption)]
    summary = replace(result.summary, absorbed=_records(absorption), findings=findings)
    return replace(result, summary=summary, fixed_effects=_fixed_effects(absorption, result))


def _fixed_effects(absorption: Absorption, result: Result) -> FixedEffects:
    """One effect for each level: the target's, less the slopes times the columns'."""
    panel = absorption.panel
    solved = absorption.for_encoding(result.encoding).of_columns(
        [*result.design.matrix_columns, -1]
    )
    used = factors_by_name(result.encoding)  # and not an instrument, nor another model's
    held = {name: absorption.held[one] for name, one in used.items() if one in absorption.held}
    factors = (
        AbsorbedFactor.of(
            key=key,
            levels=panel.levels[at],
            rows=panel.rows[at],
            weights=panel.weights[at],
            solved=solved[at],
            slopes=result.slopes,
            held={name: by_key[at] for name, by_key in held.items()},
        )
        for at, key in enumerate(panel.keys)
    )
    return FixedEffects(factors=tuple(factors), training=panel.factors)


def _records(absorption: Absorption) -> list[AbsorbedRecord]:
    """Each factor, with how many of its levels trained the model."""
    panel = absorption.panel
    return [
        AbsorbedRecord(factor=key_name(key), levels=len(levels))
        for key, levels in zip(panel.keys, panel.levels, strict=True)
    ]


def _check_convergence(absorption: Absorption) -> Iterator[Finding]:
    if absorption.shortfall is not None:
        yield Finding(
            kind="not_converged",
            message="The absorbed effects did not converge: their relative error is still "
            f"{absorption.shortfall:.1g}, so the estimates may be wrong. Few rows link the "
            "levels of the factors. Absorb fewer factors, or coarser ones.",
            terms=tuple(map(key_name, absorption.panel.keys)),
            evidence={"error": absorption.shortfall},
        )
