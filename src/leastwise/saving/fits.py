"""Many fits, to and from their file."""

from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats
from leastwise.fits_result import FitsResult, Lookup, Rolling
from leastwise.saving.encoding import restore_column_types, save_column_types
from leastwise.saving.envelope import FITS_FORMAT, FileFormat, conform
from leastwise.saving.model import restore_design, restore_findings, save_design
from leastwise.saving.packed import as_bytes, as_lines, coded_lines, floats_of
from leastwise.saving.schemas import fits as schema
from leastwise.saving.validation.fits import validate_fits
from leastwise.solvers.stacks.factors import Factors, multiples_of
from leastwise.support.files import PathLike
from leastwise.tables.keys.integers import places_in

FITS_FILE = FileFormat(
    name=FITS_FORMAT,
    version=1,
    noun="a file of many fits",
    schema=schema.Fits,
    validate=validate_fits,
)


def encode_fits(result: FitsResult) -> bytes:
    """The bytes of a file. It hides nothing: `privacy.fits.shareable` does that, beforehand."""
    lookup = result.lookup
    parts = lookup.levels.parts if lookup.levels else ()
    has_errors = not np.isnan(result.std_errors).all()
    saved = schema.Fits(
        design=save_design(result.design),
        by=result.by,
        lags_by=result.design.derived.by,
        count=len(result),
        keys=tuple(as_lines(part.names.gather(places_in(lookup.fits))) for part in parts),
        rows=result.rows.astype(schema.ROWS_TYPE).tobytes(),
        shortfalls=result.shortfalls.astype(schema.SHORTFALLS_TYPE).tobytes(),
        coefficients=as_bytes(_for_predicting(result)),
        empty=np.packbits(np.isnan(result.coefficients).ravel()).tobytes(),
        std_errors=as_bytes(result.std_errors) if has_errors else None,
        degrees_of_freedom=as_bytes(result.degrees_of_freedom),
        r_squared=as_bytes(result.r_squared),
        residual_std_error=as_bytes(result.residual_std_error),
        factors=_save_factors(lookup),
        windows=_save_windows(result.windows, lookup) if result.windows else None,
        std_error_kind=cast(schema.ErrorKind | None, result.std_error_kind),
        row_counts=cast(schema.RowCounts, result.row_counts),
        findings=[conform(finding, schema.Finding) for finding in result.findings],
        confidence=result.confidence,
        weights=cast(schema.Weights | None, result.weights),
        ridge_strength=result.ridge_strength,
        where=result.where,
    )
    return FITS_FILE.encode(saved)


def read_fits(path: PathLike, document: object = None) -> FitsResult:
    """The fits in a file, whose JSON may have been read already."""
    return FITS_FILE.read(path, lambda saved, _version: _restore(saved), document)


def _for_predicting(result: FitsResult) -> Floats:
    """The coefficients that predictions use, which have figures where no estimate is shown."""
    factors = result.lookup.factors
    if factors is None:
        return result.coefficients
    if not result.design.intercept:
        return factors.slopes
    return np.column_stack([factors.intercepts, factors.slopes])


def _save_factors(lookup: Lookup) -> schema.Factors | None:
    factors = lookup.factors
    if factors is None:
        return None
    return schema.Factors(
        weights=as_bytes(factors.weights),
        centres=as_bytes(factors.centres),
        inverses=as_bytes(factors.inverses),
        multiples=as_bytes(factors.multiples),
        input_precision=np.broadcast_to(lookup.input_precision, factors.slopes.shape[1]).tolist(),
    )


def _save_windows(windows: Rolling, lookup: Lookup) -> schema.Windows:
    readings = save_column_types(lookup.time_types)
    return schema.Windows(
        window=windows.window,
        half_life=windows.half_life,
        min_rows=windows.min_rows,
        time=windows.time,
        time_reading=readings[windows.time] if windows.time else None,
        last_times=None if lookup.last_times is None else as_bytes(lookup.last_times),
    )


def _restore(saved: schema.Fits) -> FitsResult:
    design = restore_design(saved.design)
    design = replace(design, derived=replace(design.derived, by=saved.lags_by))
    shape = (saved.count, len(design.matrix_columns) + design.intercept)
    coefficients = floats_of(saved.coefficients).reshape(shape)
    is_empty = np.unpackbits(np.frombuffer(saved.empty, np.uint8), count=coefficients.size)
    std_errors = np.full(shape, np.nan)
    if saved.std_errors is not None:
        std_errors = floats_of(saved.std_errors).reshape(shape)
    keys, lookup = _restore_keys(saved)
    if saved.factors:
        factors = _restore_factors(saved.factors, coefficients, design.intercept)
        precision = np.array(saved.factors.input_precision)
        lookup = replace(lookup, factors=factors, input_precision=precision)
    return FitsResult(
        design=design,
        by=saved.by,
        keys=keys,
        coefficients=np.where(is_empty.reshape(shape), np.nan, coefficients),
        std_errors=std_errors,
        rows=np.frombuffer(saved.rows, schema.ROWS_TYPE),
        degrees_of_freedom=floats_of(saved.degrees_of_freedom),
        r_squared=floats_of(saved.r_squared),
        residual_std_error=floats_of(saved.residual_std_error),
        shortfalls=np.frombuffer(saved.shortfalls, schema.SHORTFALLS_TYPE),
        std_error_kind=saved.std_error_kind,
        row_counts=cast(dict[str, int], saved.row_counts),
        findings=restore_findings(saved.findings),
        confidence=saved.confidence,
        weights=cast(dict[str, str] | None, saved.weights),
        ridge_strength=saved.ridge_strength,
        where=saved.where,
        windows=_restore_windows(saved.windows, saved.count) if saved.windows else None,
        lookup=_with_times(lookup, saved.windows),
        is_loaded=True,
    )


def _restore_keys(saved: schema.Fits) -> tuple[pl.DataFrame, Lookup]:
    """Keys come back as whole numbers if they all are, and otherwise as text."""
    if not saved.by:
        return pl.DataFrame(), Lookup(levels=None, fits=np.zeros(1, np.int32))
    coded = coded_lines("keys", saved.keys, bool(saved.design.encoding.case_sensitive))
    keys = coded.levels.names(saved.by)[coded.codes]
    return keys, Lookup(levels=coded.levels, fits=places_in(coded.codes))


def _restore_factors(saved: schema.Factors, coefficients: Floats, intercept: bool) -> Factors:
    slopes = coefficients[:, int(intercept) :]
    count, width = slopes.shape
    return Factors(
        intercepts=coefficients[:, 0] if intercept else np.zeros(count),
        slopes=slopes,
        weights=floats_of(saved.weights),
        centres=floats_of(saved.centres).reshape(count, width),
        inverses=floats_of(saved.inverses).reshape(count, width),
        multiples=floats_of(saved.multiples).reshape(count, multiples_of(width).start),
    )


def _restore_windows(saved: schema.Windows, count: int) -> Rolling:
    return Rolling(
        window=saved.window,
        half_life=saved.half_life,
        min_rows=saved.min_rows,
        time=saved.time,
        forecasts=np.full(count, np.nan),
        sorted_rows=None,
        edges=np.arange(count + 1),
    )


def _with_times(lookup: Lookup, saved: schema.Windows | None) -> Lookup:
    if not (saved and saved.time and saved.time_reading and saved.last_times):
        return lookup
    return replace(
        lookup,
        time_types=restore_column_types({saved.time: saved.time_reading}),
        last_times=floats_of(saved.last_times),
    )
