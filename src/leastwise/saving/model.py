"""A result, to and from a model file."""

import msgspec
import numpy as np

from leastwise.design.model_matrix import Design
from leastwise.inference.conformal import Conformal
from leastwise.inference.covariance import Covariance
from leastwise.results import Result, Summary
from leastwise.saving.encoding import (
    restore_column_types,
    restore_encoding,
    save_column_types,
    save_encoding,
)
from leastwise.saving.envelope import FileFormat
from leastwise.saving.schemas import model as schema
from leastwise.support.files import PathLike

MODEL_FILE = FileFormat(name="leastwise-model", version=1, noun="a model", schema=schema.Model)


def encode_model(result: Result) -> bytes:
    saved = schema.Model(
        design=_save_design(result.design),
        intercept=result.intercept,
        slopes=result.slopes.tolist(),
        uncertainty=_save_covariance(result.covariance) if result.covariance else None,
        conformal=_save_conformal(result.conformal) if result.conformal else None,
        summary=_save_summary(result.summary),
    )
    return MODEL_FILE.encode(saved)


def read_model(path: PathLike) -> Result:
    return MODEL_FILE.read(path, _restore)


def _restore(saved: schema.Model) -> Result:
    return Result(
        design=_restore_design(saved.design),
        intercept=saved.intercept,
        slopes=np.array(saved.slopes),
        covariance=_restore_covariance(saved.uncertainty) if saved.uncertainty else None,
        conformal=_restore_conformal(saved.conformal) if saved.conformal else None,
        summary=_restore_summary(saved.summary),
    )


def _save_design(design: Design) -> schema.Design:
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
    )


def _restore_design(saved: schema.Design) -> Design:
    return Design(
        encoding=restore_encoding(saved.encoding),
        column_types=restore_column_types(saved.readings),
        intercept=saved.intercept,
        baselines=saved.baselines,
        matrix_columns=saved.slots,
        unseen=saved.unseen,
        limits=saved.limits,
        weights=saved.weights,
        typical_weight=saved.typical_weight,
        na=saved.na,
    )


def _save_covariance(covariance: Covariance) -> schema.Uncertainty:
    return schema.Uncertainty(
        centre=covariance.centre.tolist(),
        root=covariance.root.tolist(),
        degrees_of_freedom=covariance.degrees_of_freedom,
        row_variance=covariance.row_variance,
        typical_weight=covariance.typical_weight,
        rank=covariance.rank,
        withheld=covariance.withheld,
    )


def _restore_covariance(saved: schema.Uncertainty) -> Covariance:
    return Covariance(
        centre=np.array(saved.centre),
        root=np.array(saved.root),
        degrees_of_freedom=saved.degrees_of_freedom,
        row_variance=saved.row_variance,
        typical_weight=saved.typical_weight,
        rank=saved.rank,
        withheld=saved.withheld,
    )


def _save_conformal(conformal: Conformal) -> schema.Conformal:
    return schema.Conformal(
        knots=conformal.knots.tolist(),
        scales=conformal.scales.tolist(),
        levels=conformal.levels.tolist(),
        quantiles=conformal.quantiles.tolist(),
    )


def _restore_conformal(saved: schema.Conformal) -> Conformal:
    return Conformal(
        knots=np.array(saved.knots),
        scales=np.array(saved.scales),
        levels=np.array(saved.levels),
        quantiles=np.array(saved.quantiles),
    )


# A summary's names are those of `--json`, which are public, so they are matched by name.


def _save_summary(summary: Summary) -> schema.Summary:
    return msgspec.convert(
        msgspec.to_builtins(summary, enc_hook=lambda number: number.item()), schema.Summary
    )


def _restore_summary(saved: schema.Summary) -> Summary:
    return msgspec.convert(msgspec.to_builtins(saved), Summary)
