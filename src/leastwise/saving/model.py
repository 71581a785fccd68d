"""A result, to and from a model file."""

import math

import msgspec
import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.compact_rows import CompactRows
from leastwise.design.model_matrix import Design
from leastwise.findings import Finding
from leastwise.inference.conformal import Conformal
from leastwise.inference.covariance import Covariance
from leastwise.inference.estimability import Estimability
from leastwise.inference.smearing import Smearing
from leastwise.results import Result, Summary
from leastwise.saving.derived import restore_derived, save_derived
from leastwise.saving.encoding import (
    restore_column_types,
    restore_encoding,
    restore_storage,
    save_column_types,
    save_encoding,
    save_storage,
)
from leastwise.saving.envelope import FileFormat, conform
from leastwise.saving.schemas import model as schema
from leastwise.saving.schemas import model_1
from leastwise.saving.validation.model import validate_model
from leastwise.support.files import PathLike

MODEL_FILE = FileFormat(
    name="leastwise-model",
    version=2,
    noun="a model",
    schema=schema.Model,
    validate=validate_model,
    earlier_schemas={1: model_1.Model},
)

# Figures of a summary that are never None in memory, but are null in a file if they overflowed.
PENALTY_FLOATS = {"strength", "path"}
DESCENT_FLOATS = {"learning_rate", "momentum", "direct_train_rmse", "direct_validation_rmse"}


def encode_model(result: Result) -> bytes:
    """The bytes of a model file. It hides nothing: `privacy.shareable` does that, beforehand."""
    saved = schema.Model(
        design=save_design(result.design),
        intercept=result.intercept,
        slopes=result.slopes.tolist(),
        uncertainty=_save_covariance(result.covariance) if result.covariance else None,
        conformal=_save_conformal(result.conformal) if result.conformal else None,
        summary=_save_summary(result.summary),
        estimability=_save_estimability(result.estimability) if result.estimability else None,
        smearing=_save_smearing(result.smearing) if result.smearing else None,
    )
    if result.fixed_effects:
        from leastwise.saving.absorbed import save_absorbed

        saved.absorbed = save_absorbed(result.fixed_effects)
        saved.absorbed_allowance = result.fixed_effects.allowance
    return MODEL_FILE.encode(saved)


def read_model(path: PathLike, document: object = None) -> Result:
    """The result in a model file. Raises ModelFileError if the file is damaged or too new."""
    return MODEL_FILE.read(path, _restore_and_migrate, document)


def read_for_predicting(path: PathLike, document: object = None) -> Result:
    """As `read_model`, but quicker for format 1: predictions need no migration of the summary."""
    return MODEL_FILE.read(path, lambda saved, _version: _restore(saved), document)


def _restore_and_migrate(saved: schema.Model, version: int) -> Result:
    result = _restore(saved)
    if version == 1:
        from leastwise.saving.migration import from_format_1  # which imports SciPy

        return from_format_1(result)
    return result


def _restore(saved: schema.Model) -> Result:
    result = Result(
        design=restore_design(saved.design),
        intercept=_number(saved.intercept),
        slopes=_array(saved.slopes),
        covariance=_restore_covariance(saved.uncertainty) if saved.uncertainty else None,
        conformal=_restore_conformal(saved.conformal) if saved.conformal else None,
        summary=_restore_summary(saved.summary),
        estimability=_restore_estimability(saved.estimability) if saved.estimability else None,
        smearing=_restore_smearing(saved.smearing) if saved.smearing else None,
    )
    if not saved.absorbed:
        return result
    from leastwise.saving.absorbed import with_saved_effects

    return with_saved_effects(result, saved.absorbed, saved.absorbed_allowance)


def save_design(design: Design) -> schema.Design:
    return schema.Design(
        encoding=save_encoding(design.encoding),
        readings=save_column_types(design.column_types),
        intercept=design.intercept,
        baselines=design.baselines,
        slots=design.matrix_columns,
        unseen=design.unseen,
        limits=design.limits,
        weights=design.weights,
        typical_weight=design.typical_weight,
        na=design.na,
        declared=design.declared,
        storage=save_storage(design.storage),
        derived=save_derived(design.derived),
        endogenous=tuple(map(design.encoding.terms.index, design.endogenous)),
        instruments=design.instruments,
        array_columns=design.array_columns,
    )


def restore_design(saved: schema.Design) -> Design:
    encoding = restore_encoding(saved.encoding)
    return Design(
        encoding=encoding,
        column_types=restore_column_types(saved.readings),
        intercept=saved.intercept,
        baselines=saved.baselines,
        matrix_columns=saved.slots,
        unseen=saved.unseen,
        limits=saved.limits,
        weights=saved.weights,
        typical_weight=saved.typical_weight,
        na=saved.na,
        declared=saved.declared,
        storage=restore_storage(saved.storage),
        derived=restore_derived(saved.derived, saved.encoding),
        endogenous=tuple(encoding.terms[at] for at in saved.endogenous),
        instruments=saved.instruments,
        array_columns=saved.array_columns,
    )


def _save_covariance(covariance: Covariance) -> schema.Uncertainty:
    root = covariance.root
    return schema.Uncertainty(
        centre=covariance.centre.tolist(),
        root=[] if isinstance(root, CompactRows) else root.tolist(),
        compact_root=_save_compact(root) if isinstance(root, CompactRows) else msgspec.UNSET,
        degrees_of_freedom=covariance.degrees_of_freedom,
        row_variance=covariance.typical_noise_variance,
        typical_weight=covariance.typical_weight,
        rank=covariance.rank,
        withheld=covariance.withheld,
        even_freedom=covariance.without_reliance().even_freedom,
    )


def _restore_covariance(saved: schema.Uncertainty) -> Covariance:
    return Covariance(
        centre=_array(saved.centre),
        root=_restore_compact(saved.compact_root) if saved.compact_root else _array(saved.root),
        degrees_of_freedom=float(saved.degrees_of_freedom),
        typical_noise_variance=_number(saved.row_variance),
        typical_weight=saved.typical_weight,
        rank=saved.rank,
        withheld=saved.withheld,
        even_freedom=saved.even_freedom,
    )


def _save_compact(root: CompactRows) -> schema.CompactRoot:
    return schema.CompactRoot(
        columns=root.columns.tolist(),
        entries=root.entries.tolist(),
        loadings=root.loadings.tolist(),
        axes=root.axes.tolist(),
    )


def _restore_compact(saved: schema.CompactRoot) -> CompactRows:
    return CompactRows(
        columns=np.array(saved.columns, np.intp),
        entries=_array(saved.entries),
        loadings=_array(saved.loadings),
        axes=_array(saved.axes),
    )


def _save_conformal(conformal: Conformal) -> schema.Conformal:
    return schema.Conformal(
        knots=conformal.knots.tolist(),
        scales=conformal.scales.tolist(),
        levels=conformal.levels.tolist(),
        quantiles=conformal.quantiles.tolist(),
        lower=None if conformal.lower is None else conformal.lower.tolist(),
    )


def _restore_conformal(saved: schema.Conformal) -> Conformal:
    return Conformal(
        knots=_array(saved.knots),
        scales=_array(saved.scales),
        levels=_array(saved.levels),
        quantiles=_array(saved.quantiles),
        lower=None if saved.lower is None else _array(saved.lower),
    )


def _save_estimability(estimability: Estimability) -> schema.Estimability:
    return schema.Estimability(
        relations=estimability.relations.tolist(),
        constants=estimability.constants.tolist(),
        slacks=estimability.slacks.tolist(),
        tolerance=estimability.tolerance,
    )


def _restore_estimability(saved: schema.Estimability) -> Estimability:
    return Estimability(
        relations=_array(saved.relations),
        constants=_array(saved.constants),
        slacks=_array(saved.slacks),
        tolerance=saved.tolerance,
    )


def _save_smearing(smearing: Smearing) -> schema.Smearing:
    return schema.Smearing(nodes=smearing.nodes.tolist(), weights=smearing.weights.tolist())


def _restore_smearing(saved: schema.Smearing) -> Smearing:
    return Smearing(nodes=np.array(saved.nodes), weights=np.array(saved.weights))


# A summary's names are those of `--json`, which are public, so they are matched by name.


def _save_summary(summary: Summary) -> schema.Summary:
    return conform(summary, schema.Summary)


def _restore_summary(saved: schema.Summary) -> Summary:
    summary = msgspec.to_builtins(saved)
    summary["findings"] = _plain_findings(saved.findings)
    for shape in summary["shapes"].values():
        of_jumps = (modifier for jump in shape.get("jumps", ()) for modifier in jump["modifiers"])
        for modifier in (*shape["modifiers"], *of_jumps):
            modifier["effects"] = [_number(effect) for effect in modifier["effects"]]
        if level_gap := shape["level_gap"]:
            level_gap["gap"] = _number(level_gap["gap"])
    if penalty := summary["penalty"]:
        penalty["positive"] = bool(penalty["positive"])
        for name in penalty.keys() & PENALTY_FLOATS:
            penalty[name] = _nulls_as_nan(penalty[name])
    if descent := summary["descent"]:
        for name in descent.keys() & DESCENT_FLOATS:
            descent[name] = _nulls_as_nan(descent[name])
    return msgspec.convert(summary, Summary)


def restore_findings(saved: list[schema.Finding]) -> list[Finding]:
    return msgspec.convert(_plain_findings(saved), list[Finding])


def _plain_findings(saved: list[schema.Finding]) -> list[dict[str, object]]:
    findings = msgspec.to_builtins(saved)
    return [finding | {"evidence": _nulls_as_nan(finding["evidence"])} for finding in findings]


def _nulls_as_nan(figures: object) -> object:
    """A figure, or lists and dictionaries of them to any depth."""
    match figures:
        case None:
            return math.nan
        case list():
            return [_nulls_as_nan(inner) for inner in figures]
        case dict():
            return {name: _nulls_as_nan(inner) for name, inner in figures.items()}
    return figures


def _number(figure: schema.Figure) -> float:
    return math.nan if figure is None else figure


def _array(figures: list[schema.Figure] | list[list[schema.Figure]]) -> Floats:
    return np.array(figures, dtype=np.float64)  # which reads None as NaN
