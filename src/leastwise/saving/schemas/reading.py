"""How a column is read, in format 2 of models and moments, as what it adds to format 1.

The fields are those of `ColumnType`. Each default is how format 1 read the column, so that an
older file keeps its own reading, and still does once it is saved again.
"""

from typing import Literal

from leastwise.saving.schemas import encoding


class Reading(encoding.Reading):
    duration: Literal["", "days", "sixtieths"] = ""
    period: Literal["", "yyyymm", "season"] = ""
    footnoted: bool = False
    na_is_level: bool = False
    scales_any_letter: bool = True
    as_stored: bool = True
