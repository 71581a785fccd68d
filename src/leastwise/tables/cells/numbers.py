"""Numbers as people write them: 1.234,5 and (1,234.50) and $159K and 4.6 sec."""

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats
from leastwise.options import DecimalMark
from leastwise.tables.printing import as_text

DECIMAL_MARKS: tuple[DecimalMark, ...] = (".", ",")

# What the letters of a short form, such as 159K, multiply by.
SCALES = {"k": 1e3, "K": 1e3, "m": 1e6, "M": 1e6, "B": 1e9, "b": 1e9, "bn": 1e9}

# Units that may follow a number with no space. Any other letters make a code, such as 1Fam or 2B.
_ATTACHED_UNITS = (
    "mm cm km ft in mi mg kg lb lbs oz ml ms min sec hr hrs yrs mph kph kmh km/h "
    "hp kw kwh kb mb gb tb hz ghz cc m2 m² sqft px"
)
# One letter is so often a code that these count only in this very case.
_SHORT_UNITS = "g m l L s h K k M V W"

# The patterns below are for polars, so they are in the syntax of Rust's regex crate.
CURRENCY = (
    r"(?:[A-Z]{0,2}\p{Sc}"  # a symbol, perhaps after its country: €, R$, US$
    r"|USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|SEK|NOK|DKK|PLN|BRL"
    r"|Rs\.?|kr\.?|zł)"
)
_DIGITS = (
    r"[0-9](?:[0-9.,' ]*[0-9])?\.?"  # with any marks among them, which `_value` makes sense of
    r"|[.,][0-9]+"  # or a bare fraction: .5
)
_UNIT = (
    r"[%‰°]"
    r"|[\p{L}°][\p{L}/°²³·^.]{0,11}[23]?"  # or a short word: kg, °C, km/h, m2
)
_NUMBER = (
    r"^(?<sign>[-+(]?) ?"  # accountants put a negative number in brackets
    rf"(?<before>{CURRENCY})? ?"
    r"(?<inner_sign>[-+(]?)"  # the sign may also follow the currency: $-5
    rf"(?<digits>{_DIGITS})"
    r"(?<exponent>[eE][-+]?[0-9]+)?"
    r"(?<end>[-)]?)"  # a trailing minus, or the closing bracket
    r"(?<space> ?)"
    rf"(?:(?<after>{CURRENCY})|(?<unit>{_UNIT}))?"
    r"(?<outer_end>\)?)$"  # the bracket may also close after the unit: (5%)
)
# All of a cell's signs and brackets, joined. Any other combination is no number.
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}

# '123 and ="123", the two ways to make a spreadsheet keep a number as text.
_KEPT_AS_TEXT = r"""^(?:'(.*)|="(.*)")$"""
# What refers a number to a footnote: 22*, 22†, 22[1], 22 [note 3] and 22 (p). Raised digits may be
# a power, and (3) an error in the last digit, so they are not among them.
_FOOTNOTE = r"(?: ?(?:[*#†‡§¶]+|\[(?:[0-9]{1,3}|[a-z]|note [0-9]+)\]|\([bepr]\)|[ᵃᵇᶜᵈᵉᵖʳ]))+$"
_STARTS_WITH_LETTER = r"^\p{L}"

_FULL_WIDTH_OFFSET = 0xFEE0  # from an ASCII character to its twin in East Asian text
_LOOKALIKES = {
    "\N{MINUS SIGN}": "-",
    "\N{EN DASH}": "-",
    "\N{NO-BREAK SPACE}": " ",
    "\N{NARROW NO-BREAK SPACE}": " ",
    "\N{THIN SPACE}": " ",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    **{chr(ord(plain) + _FULL_WIDTH_OFFSET): plain for plain in "0123456789.,-+%"},
}


def parse_numbers(cells: pl.Series) -> pl.DataFrame:
    """A row for each cell, with these columns:

    "." and ",":  its value if that is the decimal mark, or null
    currency:     such as "$", or empty
    unit:         such as "kg", or empty
    may_be_code:  whether the letters after the digits may make a code, and not a unit
    is_spaced:    whether a space comes before its unit
    has_footnote: whether a mark such as * was set aside
    """
    plain = cells.str.replace_many(_LOOKALIKES).str.replace(_KEPT_AS_TEXT, "$1$2")
    unmarked = plain.str.replace(_FOOTNOTE, "")
    pieces = unmarked.str.extract_groups(_NUMBER).struct.unnest().lazy()
    unit = pl.col("unit").fill_null("")
    currency = pl.coalesce("before", "after", pl.lit(""))
    return pieces.select(
        _value(".").alias("."),
        _value(",").alias(","),
        currency=currency,
        unit=unit,
        may_be_code=_may_be_code(currency, unit),
        is_spaced=((pl.col("space") == " ") & (unit != "")).fill_null(False),
        has_footnote=unmarked != plain,
    ).collect()


def either_way(cells: pl.Series) -> Floats:
    """Two rows: the cells' values if the decimal mark is a point, and if it is a comma."""
    if cells.dtype.is_numeric():
        return np.tile(cells.to_numpy(), (2, 1))
    return parse_numbers(as_text(cells).str.strip_chars()).select(".", ",").to_numpy().T


def _value(decimal: DecimalMark) -> pl.Expr:
    """The number if this is the decimal mark, or null if the other marks do not group thousands."""
    other = "," if decimal == "." else r"\."
    group_mark = rf"[{other}' ]"
    in_threes = rf"[1-9][0-9]{{0,2}}(?:{group_mark}[0-9]{{3}})+"  # 1,234,567
    in_lakhs = rf"[1-9][0-9]?(?:{other}[0-9]{{2}})+{other}[0-9]{{3}}"  # 12,34,567, as in India
    fraction = rf"[{decimal}][0-9]*"

    digits = pl.col("digits")
    is_well_formed = digits.str.contains(rf"^(?:[0-9]*|{in_threes}|{in_lakhs})(?:{fraction})?$")
    bare = digits.str.replace_all(group_mark, "").str.replace(",", ".", literal=True)
    magnitude = (bare + pl.col("exponent").fill_null("")).cast(pl.Float64, strict=False)
    signs = pl.concat_str("sign", "inner_sign", "end", "outer_end")
    return pl.when(is_well_formed).then(magnitude * signs.replace_strict(_SIGNS, default=None))


def _may_be_code(currency: pl.Expr, unit: pl.Expr) -> pl.Expr:
    """Whether letters follow the digits directly, and neither a currency nor a list vouches."""
    is_attached = pl.col("space") == ""
    is_word = unit.str.contains(_STARTS_WITH_LETTER)
    is_long_unit = unit.str.to_lowercase().is_in(_ATTACHED_UNITS.split())
    is_short_unit = unit.is_in(_SHORT_UNITS.split())
    is_code = is_attached & (currency == "") & is_word & ~(is_long_unit | is_short_unit)
    return is_code.fill_null(False)
