"""Numbers as people write them: 1.234,5 and (1,234.50) and $159K and 4.6 sec."""

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats

SCALES = {"k": 1e3, "K": 1e3, "m": 1e6, "M": 1e6, "B": 1e9, "b": 1e9, "bn": 1e9}
# Units that may follow a number with no space. Any other letters make a code, such as 1Fam or 2B.
_ATTACHED_UNITS = (
    "mm cm km ft in mi mg kg lb lbs oz ml ms min sec hr hrs yrs mph kph kmh km/h "
    "hp kw kwh kb mb gb tb hz ghz cc m2 m² sqft px"
)
_SHORT_UNITS = "g m l L s h K k M V W"
CURRENCY = (
    r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|SEK|NOK|DKK|PLN|BRL|Rs\.?|kr\.?|zł)"
)
_PARTS = (
    rf"^(?<sign>[-+(]?) ?(?<before>{CURRENCY})? ?(?<inner_sign>[-+(]?)"
    r"(?<digits>[0-9](?:[0-9.,' ]*[0-9])?\.?|[.,][0-9]+)(?<exponent>[eE][-+]?[0-9]+)?(?<end>[-)]?)"
    rf"(?<space> ?)(?:(?<after>{CURRENCY})|(?<unit>[%‰°]|[\p{{L}}°][\p{{L}}/°²³·^.]{{0,11}}[23]?))?(?<outer_end>\)?)$"
)
_LOOKALIKES = {"−": "-", "–": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "’": "'"} | {
    chr(ord(plain) + 0xFEE0): plain for plain in "0123456789.,-+%"
}


def _value(decimal: str) -> pl.Expr:
    """The number if this is the decimal mark, or null if the other marks do not then group thousands."""
    mark = "," if decimal == "." else r"\."
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{mark}' ][0-9]{{3}})+|[1-9][0-9]?(?:{mark}[0-9]{{2}})+{mark}[0-9]{{3}}"
    digits = pl.col("digits")
    fits = digits.str.contains(rf"^(?:[0-9]*|{grouped})(?:[{decimal}][0-9]*)?$")
    bare = digits.str.replace_all(rf"[{mark}' ]", "").str.replace(",", ".", literal=True)
    size = (bare + pl.col("exponent").fill_null("")).cast(pl.Float64, strict=False)
    signs = pl.concat_str("sign", "inner_sign", "end", "outer_end")
    return pl.when(fits).then(
        size * signs.replace_strict({"": 1, "+": 1, "-": -1, "()": -1}, default=None)
    )


def parse_numbers(cells: pl.Series) -> pl.DataFrame:
    """For each cell: its value under either decimal mark ("." and ","), its currency and its unit."""
    unwrapped = cells.str.replace_many(_LOOKALIKES).str.replace(r"""^(?:'(.*)|="(.*)")$""", "$1$2")
    chunks = unwrapped.str.extract_groups(_PARTS).struct.unnest().lazy()
    unit = pl.col("unit").fill_null("")
    currency = pl.coalesce("before", "after", pl.lit(""))
    is_known = unit.str.to_lowercase().is_in(_ATTACHED_UNITS.split()) | unit.is_in(
        _SHORT_UNITS.split()
    )
    is_code = (pl.col("space") == "") & (currency == "") & unit.str.contains(r"^\p{L}") & ~is_known
    columns = {".": _value("."), ",": _value(","), "currency": currency, "unit": unit}
    return chunks.select(**columns, may_be_code=is_code.fill_null(False)).collect()


def either_way(cells: pl.Series) -> Floats:
    """Two rows: the cells' values if the decimal mark is a point, and if it is a comma."""
    if cells.dtype.is_numeric():
        return np.tile(cells.to_numpy(), (2, 1))
    return parse_numbers(cells.str.strip_chars()).select(".", ",").to_numpy().T
