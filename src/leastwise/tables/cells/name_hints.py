"""What a column's name suggests, where its digits could mean either of two things."""

import re

# The words of wind_dir, WindDir and "WIND DIR" alike.
_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")

_CALENDAR_FIELDS = "year month week day hour minute second time yr mo wk hr yy mm dd hh doy"
_QUANTITIES = (
    "age amount angle azimuth bearing count deg degree depth dir direction distance duration "
    "heading height length pct percent price qty quantity score speed temp temperature weight width"
)
_CODES = (
    "area branch category class code country county department dept district fips group id key no "
    "postcode province region site sku state station store type zip zipcode zone"
)
_PERIODS = (
    "date dt month mon mth period quarter time ym yyyymm yearmon yearmonth yrmo cohort vintage "
    "datum fecha mes mese mois monat periode periodo"
)


def names_number(name: str) -> bool:
    """Whether the name is that of a quantity, or of a part of a date or a time."""
    is_quantity = _has_any(name, _QUANTITIES) and not names_code(name)
    return is_quantity or _has_any(name, _CALENDAR_FIELDS)


def names_code(name: str) -> bool:
    return _has_any(name, _CODES)


def names_period(name: str) -> bool:
    """Whether the name is that of a date or a period. In rent_per_month, the month is a unit."""
    return _has_any(name, _PERIODS) and not _has_any(name, "per")


def _has_any(name: str, words: str) -> bool:
    """Whether the name has one of these words, or its plural."""
    own = {word.lower() for word in _WORD.findall(name)}
    return any(word in own or f"{word}s" in own for word in words.split())
